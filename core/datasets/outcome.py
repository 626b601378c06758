"""What a dataset's label measures: one of two classes, or an amount.

The *label* is the column that records what really happened to each person. Its *favorable* side is
the one that people want, which need not be the positive one: nobody wants to default on a loan.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from core.arrays import Array, Bools
from core.datasets.values import find_value
from core.errors import InputError
from core.fairness.target import NO_LABEL
from core.tables.names import quote, quote_all

MAX_OUTCOMES = 64
"""The most distinct values that a column of classes may have. A column with more is a score or an
identifier that was named by mistake."""
_USUAL_OPPOSITES = {"1": "0", "Yes": "No", "yes": "no"}
"""The name of the negative class, for a column that shows only this positive value."""


class LabelValues(BaseModel):
    """The values of the label column that count as positive, as negative, and as no label."""

    positive: list[str]
    negative: list[str]
    ignored: list[str] = []


@dataclass(frozen=True)
class ClassOutcome:
    """A label with two classes. Their names are spelt as in the upload."""

    positive: str
    negative: str
    positive_is_favorable: bool = True
    favorable_is_stated: bool = False
    """Whether the user said which class people want. If not, the positive one stands in."""

    @property
    def favorable(self) -> str:
        """The name of the class that people want."""
        return self.positive if self.positive_is_favorable else self.negative

    @property
    def knows_favorable(self) -> bool:
        """Whether the favorable class is the user's choice, and no default.

        Release 0.1.0 did not store `favorable_is_stated`. Its default was the positive class, so a
        favorable negative class was always stated.
        """
        return self.favorable_is_stated or not self.positive_is_favorable

    def side_of(self, text: str, values: LabelValues | None) -> bool | None:
        """Return True if the text names the positive class or one of its values, False if it names
        the negative class or one of its values, and None if it names neither."""
        positives = [self.positive, *(values.positive if values else ())]
        negatives = [self.negative, *(values.negative if values else ())]
        index = find_value(text, positives + negatives)
        return None if index is None else index < len(positives)

    def require_side(self, text: str, values: LabelValues | None, field: str) -> bool:
        """Return whether the text is positive. Refuse the request's `field` if it is neither."""
        side = self.side_of(text, values)
        if side is None:
            names = (
                [*values.positive, *values.negative] if values else [self.positive, self.negative]
            )
            raise InputError(f"{field}: {quote(text)} is not one of the values {quote_all(names)}.")
        return side

    def favoring(self, text: str | None, values: LabelValues | None = None) -> Self:
        """Return this outcome with the class of `text` as the favorable one, if a text is given."""
        if text is None:
            return self
        side = self.require_side(text, values, "favorable_label")
        return replace(self, positive_is_favorable=side, favorable_is_stated=True)


@dataclass(frozen=True)
class AmountOutcome:
    """A label that is a quantity, such as a salary or the cost of a claim."""

    name: str
    high_is_favorable: bool | None = None
    """Whether people want a high amount. It is None if nobody has said."""


Outcome = ClassOutcome | AmountOutcome


def has_label(labels: Array) -> Bools:
    """Return, for each row, whether its label is known.

    Classes are stored as the integers 1, 0 and NO_LABEL. Amounts are stored as floats, with NaN for
    a row that has none.
    """
    is_amount = np.issubdtype(labels.dtype, np.floating)
    return np.asarray(~np.isnan(labels) if is_amount else labels != NO_LABEL)


def name_sides(positives: list[str], negatives: list[str]) -> ClassOutcome:
    """Name the two classes of a column, from the values that count as positive and as negative."""
    positive = " or ".join(positives)
    if len(negatives) == 1:
        return ClassOutcome(positive, negatives[0])
    if not negatives and positive in _USUAL_OPPOSITES:
        return ClassOutcome(positive, _USUAL_OPPOSITES[positive])
    return ClassOutcome(positive, f"not {positive}")
