"""The size of the largest table that is accepted."""

from dataclasses import dataclass
from typing import Literal

from core.errors import LimitError


@dataclass(frozen=True)
class Limits:
    bytes: int = 2 * 1024**3
    rows: int = 20_000_000
    columns: int = 2_000
    groups: int = 64

    def check(
        self,
        unit: Literal["bytes", "rows", "columns", "groups"],
        count: int,
        what: str = "The file",
        advice: str = "",
    ) -> None:
        limit: int = getattr(self, unit)
        if count > limit:
            setting = f"FAIRSP_MAX_{unit.upper()}"
            message = f"{what} has more than the limit of {limit:,} {unit} ({setting}). {advice}"
            raise LimitError(message.strip())
