"""The service's settings, each read from a `FAIRSP_` environment variable."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.limits import Limits
from core.store.machine import usable_cores, usable_memory

MEMORY_FOR_JOBS = usable_memory() * 3 // 4
"""The bytes of memory that one worker's jobs may share. The remaining quarter is for the API, idle
workers and the operating system."""


class Settings(BaseSettings):
    """What an operator can configure (operations.md, "Settings")."""

    model_config = SettingsConfigDict(
        env_prefix="FAIRSP_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Path = user_data_path("fairsp")
    """The folder for the database, broker and files, unless the three URLs below say otherwise."""
    database_url: str = Field("", repr=False)
    broker_url: str = Field("", repr=False)
    storage_url: str = ""
    api_key: SecretStr | None = None
    """The operator's key: an admin key for the default project, which is never stored."""

    max_bytes: PositiveInt = Limits.bytes
    """The size limit of one uploaded file. The next three also apply to each upload."""
    max_rows: PositiveInt = Limits.rows
    max_columns: PositiveInt = Limits.columns
    max_groups: PositiveInt = Limits.groups
    max_experiment_runs: PositiveInt = 2_000
    """The most training runs that one experiment may have."""
    max_queued_jobs: PositiveInt = 500
    """The most unfinished jobs and uploads that one project may have."""
    max_stored_bytes: PositiveInt = 50 * 1024**3
    """The most bytes of uploads, tables and models that one project may store."""

    job_seconds: PositiveFloat = 3_600
    """The time limit of one job, and of scoring or previewing one file."""
    job_memory_bytes: PositiveInt = MEMORY_FOR_JOBS
    """The memory limit of one job."""
    scoring_memory_bytes: PositiveInt = max(usable_memory() // 8, 1024**3)
    """The most memory that scoring or previewing one file may use."""
    upload_idle_seconds: PositiveFloat = 30
    """How long a request's body may stall before the request is refused."""
    max_attempts: PositiveInt = 3
    """How many attempts at a job may be lost to faults before the job fails."""
    stale_seconds: float = Field(15, ge=2)
    """How long a worker may send no heartbeat before its job is given to another."""
    link_seconds: PositiveInt = 900
    """How long a link to a report stays valid."""
    threads: PositiveInt = usable_cores()
    """The number of threads that one worker's jobs share."""

    @model_validator(mode="after")
    def _embedded_defaults(self) -> "Settings":
        """Point each URL that was left empty at a SQLite file or a folder in `home`."""
        self.home = self.home.expanduser().resolve()
        self.database_url = self.database_url or f"sqlite:///{self.home / 'fairsp.db'}"
        self.broker_url = self.broker_url or f"sqla+sqlite:///{self.home / 'broker.db'}"
        self.storage_url = self.storage_url or str(self.home / "files")
        return self

    @property
    def limits(self) -> Limits:
        """The four limits on an upload, as one object."""
        return Limits(self.max_bytes, self.max_rows, self.max_columns, self.max_groups)
