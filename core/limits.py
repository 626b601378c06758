"""The size of the largest table that is accepted."""

from dataclasses import dataclass
from typing import Literal

from core.errors import LimitError


@dataclass(frozen=True)
class Limits:
    """The largest table that is accepted. The operator sets each limit as `FAIRSP_MAX_...`."""

    bytes: int = 2 * 1024**3
    """The size of the file, both as it is sent and when it is decompressed."""
    rows: int = 20_000_000
    columns: int = 2_000
    groups: int = 64
    """The number of groups of people, such as races, that the sensitive columns may define."""

    def check(
        self,
        unit: Literal["bytes", "rows", "columns", "groups"],
        count: int,
        what: str = "The file",
        advice: str = "",
    ) -> None:
        """Refuse a `count` that is over the limit for `unit`.

        The error's message starts with `what`, the thing that was counted, and ends with `advice`.
        """
        limit: int = getattr(self, unit)
        if count > limit:
            setting = f"FAIRSP_MAX_{unit.upper()}"
            message = f"{what} has more than the limit of {limit:,} {unit} ({setting}). {advice}"
            raise LimitError(message.strip())
