"""A number with its 95% interval, or the reason that there is none."""

from typing import Literal, Self

from pydantic import BaseModel

Constraint = Literal["demographic_parity", "equal_opportunity", "equalized_odds"]


class Estimate(BaseModel):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def between(cls, low: float, value: float, high: float) -> Self:
        """A share, gap or ratio: all lie from 0 to 1."""
        value = min(max(value, 0), 1)
        return cls(value=value, low=min(max(low, 0), value), high=max(min(high, 1), value))


class Gap(Estimate):
    """A comparison of all groups."""

    left_out: list[str] = []
    """Groups that have no rate. The estimate compares the others."""


class Proxy(BaseModel):
    column: str
    explained: float
    """The share of the attribute's variance that this column alone explains."""


class Inference(BaseModel):
    """How well the features alone give the attribute away."""

    accuracy: Estimate
    """How often a guess from the features is right, with the noise removed."""
    accuracy_without_features: Estimate
    """How often guessing the largest group is right."""
    proxies: list[Proxy]
