"""The fairness target of a request: which rates should match between groups, and how closely.

A *constraint* names the rates. The limit is on their *gap*, the highest group's rate minus the
lowest's, or on their *impact ratio*, the lowest rate of the favorable outcome over the highest. A
*condition* is the set of labels whose rows a rate is taken over, so that the true positive rate has
the condition POSITIVES. The *favorable* outcome is the one that people want, which need not be the
positive one.
"""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from core.fields import Fraction, Name, Strict

Constraint = Literal["demographic_parity", "equal_opportunity", "equalized_odds"]
"""Which rates should match: the selection rates, the rates among those whose label is the favorable
one, or both the true and the false positive rates."""
Measure = Literal["gap", "impact_ratio"]
"""What a limit is set on: the largest difference between groups' rates, or their lowest ratio."""

NO_LABEL = 2
"""The code of a row that has no label. The others are 1 (positive) and 0 (negative)."""
Labels = tuple[int, ...]
"""A condition: the label codes of the rows that a rate is taken over."""
EVERYONE = (0, 1, NO_LABEL)
"""The condition that every row meets. It also lists all the label codes, in order."""
POSITIVES = (1,)
"""The condition of a true positive rate."""
NEGATIVES = (0,)
"""The condition of a false positive rate."""


def conditions_of(constraint: Constraint, positive_is_favorable: bool) -> list[Labels]:
    """Return the labels of each set of rows in which the groups' rates should match."""
    if constraint == "equal_opportunity":  # Those who deserve the favorable outcome.
        return [POSITIVES if positive_is_favorable else NEGATIVES]
    return [EVERYONE] if constraint == "demographic_parity" else [POSITIVES, NEGATIVES]


class Target(Strict):
    """The rates that should match between groups, and the limit on how far they may differ."""

    constraint: Constraint = "demographic_parity"
    max_gap: Fraction | None = None
    """The largest gap allowed, as a fraction: 0.02 is two points."""
    min_ratio: float | None = Field(None, gt=0, le=1)
    """The lowest impact ratio allowed, in place of `max_gap`, for demographic parity."""
    tolerance: Fraction | None = None
    """The gap that the verdict is judged by, in place of `max_gap`."""
    favorable_label: Name | None = None
    """The outcome that people want, in place of the dataset's."""

    @field_validator("max_gap", "tolerance", "min_ratio", mode="wrap")
    @classmethod
    def _is_no_percentage(
        cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        """Validate a limit, and explain the mistake if it looks like a percentage, such as 80."""
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] != "less_than_equal" or float(value) > 100:
                raise
            unit = "%" if info.field_name == "min_ratio" else " points"
            raise ValueError(
                f"it is a fraction from 0 to 1, so {float(value):g}{unit} is {float(value) / 100:g}"
            ) from None

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        """Refuse limits that conflict with each other or with the constraint."""
        if self.min_ratio is not None and self.max_gap is not None:
            raise ValueError("give max_gap or min_ratio, not both")
        if self.min_ratio is not None and self.tolerance is not None:
            raise ValueError(
                "give min_ratio or tolerance, not both: tolerance is a gap, and low rates can be "
                "within it at any ratio"
            )
        if self.min_ratio is not None and self.constraint != "demographic_parity":
            raise ValueError(
                f"min_ratio is for demographic_parity; use max_gap for {self.constraint}"
            )
        return self

    def distance_from_parity(self) -> float:
        """Return the limit on a scale on which 0 is equal rates: the gap, or 1 minus the ratio."""
        if self.min_ratio is not None:
            return 1 - self.min_ratio
        return self.max_gap or 0

    @property
    def judged_by(self) -> tuple[Measure, float] | None:
        """Return the measure and the limit that the verdict uses, or None if there is no limit."""
        if self.tolerance is not None:
            return "gap", self.tolerance
        if self.min_ratio is not None:
            return "impact_ratio", self.min_ratio
        return None if self.max_gap is None else ("gap", self.max_gap)
