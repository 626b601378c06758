"""The Celery worker: claim a job, call core, save the result."""
