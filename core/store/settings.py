"""The service's settings, each read from a `FAIRSP_` environment variable."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.limits import Limits
from core.store.machine import usable_cores, usable_memory

MEMORY_FOR_JOBS = usable_memory() * 3 // 4
"""The rest is for the API, the workers at rest and the system."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FAIRSP_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Path = user_data_path("fairsp")
    database_url: str = Field("", repr=False)
    broker_url: str = Field("", repr=False)
    storage_url: str = ""
    api_key: SecretStr | None = None

    max_bytes: PositiveInt = Limits.bytes
    max_rows: PositiveInt = Limits.rows
    max_columns: PositiveInt = Limits.columns
    max_groups: PositiveInt = Limits.groups
    max_experiment_runs: PositiveInt = 2_000
    max_queued_jobs: PositiveInt = 500
    max_stored_bytes: PositiveInt = 50 * 1024**3

    job_seconds: PositiveFloat = 3_600
    job_memory_bytes: PositiveInt = MEMORY_FOR_JOBS
    scoring_memory_bytes: PositiveInt = max(usable_memory() // 8, 1024**3)
    upload_idle_seconds: PositiveFloat = 30
    max_attempts: PositiveInt = 3
    stale_seconds: float = Field(15, ge=2)
    link_seconds: PositiveInt = 900
    threads: PositiveInt = usable_cores()

    @model_validator(mode="after")
    def _embedded_defaults(self) -> "Settings":
        self.home = self.home.expanduser().resolve()
        self.database_url = self.database_url or f"sqlite:///{self.home / 'fairsp.db'}"
        self.broker_url = self.broker_url or f"sqla+sqlite:///{self.home / 'broker.db'}"
        self.storage_url = self.storage_url or str(self.home / "files")
        return self

    @property
    def limits(self) -> Limits:
        return Limits(self.max_bytes, self.max_rows, self.max_columns, self.max_groups)
