"""The report's account of how well the features give the sensitive attribute away.

The *attribute* is what people are compared by, such as sex, and each of its values is a *group*.
Many people reported their group with random noise added for privacy, and the figures are corrected
for that noise.

The module `proxies` computes the figures. These types stand apart so that reading a report loads no
model code.
"""

from pydantic import BaseModel

from core.fairness.estimate import Estimate


class Proxy(BaseModel):
    """A feature that says something about the sensitive attribute."""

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
    """The columns that say the most about the attribute, strongest first."""
