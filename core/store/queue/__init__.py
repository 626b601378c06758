"""The queue of jobs: admitting them, ordering them, and changing their state."""
