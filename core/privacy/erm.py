"""What the three private learners share: their losses, their input and their output.

Each takes `signed`, whose row i is yᵢxᵢ with ‖xᵢ‖ ≤ 1, and neighbours replace one row. Each also
gives its noise-free twin, and how far from it the release can be.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, gammainccinv

from core.arrays import Floats
from core.privacy.noise import Uniform

ALPHA = 0.05


class MarginLoss(Protocol):
    """A loss of z = y · θ·x, whose slope is never steeper than 1."""

    smoothness: float
    """β, the largest second derivative."""

    def slope(self, z: Floats) -> Floats: ...

    def curvature(self, z: Floats) -> Floats: ...


class Logistic:
    smoothness = 0.25

    def slope(self, z: Floats) -> Floats:
        return -np.asarray(expit(-z))

    def curvature(self, z: Floats) -> Floats:
        chance = np.asarray(expit(z))
        return chance * (1 - chance)


class Huber:
    """The hinge loss, rounded off within h = 0.5 of its corner."""

    smoothness = 1.0

    def slope(self, z: Floats) -> Floats:
        return (z - 1.5).clip(-1, 0)

    def curvature(self, z: Floats) -> Floats:
        return (np.abs(1 - z) <= 0.5).astype(np.float64)


@dataclass(frozen=True)
class Analysis:
    """For the data's owner only: none of this is private."""

    twin: Floats
    radius: float
    """λ: the release is further than this from the twin with a chance of at most ALPHA."""
    source: str
    positive_chance: Callable[[Floats, float], Floats]
    """For rows x and a cut: the chance, over the noise, that the release has θ·x ≥ cut."""


@dataclass(frozen=True)
class Release:
    coefficients: Floats
    noise: dict[str, float]
    analyse: Callable[[], Analysis]


@dataclass(frozen=True)
class Problem:
    signed: Floats
    loss: MarginLoss
    epsilon: float
    delta: float
    uniform: Uniform
    threads: int = 1
    tick: Callable[[float], None] = lambda fraction: None


def chi_quantile(dimensions: int, tail: float) -> float:
    """The length that a standard normal vector exceeds with chance `tail`."""
    return math.sqrt(2 * gammainccinv(dimensions / 2, tail))
