"""The rates that should match, and how closely."""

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
Measure = Literal["gap", "impact_ratio"]

NO_LABEL = 2
"""A row's label is 1 (positive), 0 (negative) or this."""
Labels = tuple[int, ...]
EVERYONE, POSITIVES, NEGATIVES = (0, 1, NO_LABEL), (1,), (0,)


def conditions_of(constraint: Constraint, positive_is_favorable: bool) -> list[Labels]:
    """The labels of each set of rows in which the groups' rates should match."""
    if constraint == "equal_opportunity":  # Those who deserve the favorable outcome.
        return [POSITIVES if positive_is_favorable else NEGATIVES]
    return [EVERYONE] if constraint == "demographic_parity" else [POSITIVES, NEGATIVES]


class Target(Strict):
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
        cls, given: Any, read: ValidatorFunctionWrapHandler, about: ValidationInfo
    ) -> Any:
        try:
            return read(given)
        except ValidationError as error:
            if error.errors()[0]["type"] != "less_than_equal" or float(given) > 100:
                raise
            unit = "%" if about.field_name == "min_ratio" else " points"
            raise ValueError(
                f"it is a fraction from 0 to 1, so {float(given):g}{unit} is {float(given) / 100:g}"
            ) from None

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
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
        """The limit on one scale, on which 0 is equal rates: the gap, or 1 - the ratio."""
        if self.min_ratio is not None:
            return 1 - self.min_ratio
        return self.max_gap or 0

    @property
    def judged_by(self) -> tuple[Measure, float] | None:
        if self.tolerance is not None:
            return "gap", self.tolerance
        if self.min_ratio is not None:
            return "impact_ratio", self.min_ratio
        return None if self.max_gap is None else ("gap", self.max_gap)
