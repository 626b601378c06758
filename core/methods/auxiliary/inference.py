"""What `proxies` finds. It stands apart so that reading a report loads no model code."""

from pydantic import BaseModel

from core.fairness.estimate import Estimate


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
