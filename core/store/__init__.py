"""Settings, the database, job state, the broker and file storage."""
