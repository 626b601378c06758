"""Read the label column: which of its values are positive, and which people want."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel

from core.datasets.values import find_value
from core.errors import InputError
from core.tables.names import quote, quote_all

MOST_OUTCOMES = 64
"""A column with more values is a score or an identifier, named by mistake."""


class LabelValues(BaseModel):
    """Which of the label column's values count as which."""

    positive: list[str]
    negative: list[str]
    ignored: list[str] = []


@dataclass(frozen=True)
class ClassOutcome:
    """The names of a label's two sides, spelt as in the upload."""

    positive: str
    negative: str
    positive_is_favorable: bool = True
    favorable_is_stated: bool = False
    """Otherwise the positive side is only taken to be the favorable one."""

    @property
    def favorable(self) -> str:
        return self.positive if self.positive_is_favorable else self.negative

    @property
    def knows_favorable(self) -> bool:
        """Release 0.1.0 kept no record of it, but the negative side was never its default."""
        return self.favorable_is_stated or not self.positive_is_favorable

    def side_of(self, text: str, values: LabelValues | None) -> bool | None:
        """True for a positive value or that side's name, False for a negative one."""
        positives = [self.positive, *(values.positive if values else ())]
        place = find_value(text, [*positives, self.negative, *(values.negative if values else ())])
        return None if place is None else place < len(positives)

    def require_side(self, text: str, values: LabelValues | None, field: str) -> bool:
        if (side := self.side_of(text, values)) is None:
            names = (
                [*values.positive, *values.negative] if values else [self.positive, self.negative]
            )
            raise InputError(f"{field}: {quote(text)} is not one of the values {quote_all(names)}.")
        return side

    def favoring(self, text: str | None, values: LabelValues | None = None) -> Self:
        if text is None:
            return self
        side = self.require_side(text, values, "favorable_label")
        return replace(self, positive_is_favorable=side, favorable_is_stated=True)


def name_sides(positives: list[str], negatives: list[str]) -> ClassOutcome:
    positive = " or ".join(positives)
    if len(negatives) == 1:
        return ClassOutcome(positive, negatives[0])
    other = {"1": "0", "Yes": "No", "yes": "no"}.get(positive) if not negatives else None
    return ClassOutcome(positive, other or f"not {positive}")
