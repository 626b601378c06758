"""The sections that tell a reader how far to trust the figures, and how they were made."""
