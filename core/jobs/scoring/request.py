"""What a user may ask for when they send rows or a file to a stored model."""

from typing import Annotated

from pydantic import Field

from core.fields import Strict
from core.limits import Limits
from core.tables.cells import DecimalMark

ReasonCount = Annotated[int, Field(ge=0, le=Limits.columns)]
"""How many reasons to give for a row. A reason is one feature's part in that row's score."""


class FileFields(Strict):
    """The fields that come with a file to score."""

    reasons: ReasonCount = 0
    """How many reasons to give for each row."""
    id_column: str | None = None
    """A column to copy into the result."""
    column_names: str | None = None
    """Comma-separated names, for a file with no header."""
    decimal: DecimalMark | None = None
    """The file's decimal mark, where it is not the training file's."""
    day_first: bool | None = None
    """The file's order of day and month, where it is not the training file's."""
