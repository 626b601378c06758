"""The sections that only the report of a training job has."""
