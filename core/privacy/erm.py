"""The losses, input and output that the private learners `amp`, `psgd` and `dpsgd` share.

Each learner does empirical risk minimization (ERM) under (ε, δ)-differential privacy: it finds the
coefficients θ of a linear classifier, and adds enough noise to hide the replacement of any one
training row. A row has features x, with ‖x‖ ≤ 1, and a label y of +1 or -1. Its *margin* is
y · θ·x, which is positive if the row is classified correctly.

The *release* is the noisy θ, which may be published. Its *twin* is the θ that the same learner
would give with no noise, and shows the data's owner what the noise changed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy

from core.arrays import Floats
from core.privacy.noise import Uniform

ALPHA = 0.05
"""α: the largest chance that a release is further from its twin than the reported radius. It
matches the 95% level of the report's intervals."""


class MarginLoss(Protocol):
    """A convex loss of a row's margin, whose slope is never steeper than 1.

    The learners rely on that bound to limit the influence of one row.
    """

    smoothness: float
    """β, the largest second derivative."""

    def slope(self, margins: Floats) -> Floats:
        """Return the loss's first derivative at each margin."""

    def curvature(self, margins: Floats) -> Floats:
        """Return the loss's second derivative at each margin."""


class Logistic:
    """The loss of logistic regression: log(1 + exp(-margin))."""

    smoothness = 0.25
    """The largest second derivative, which is at a margin of zero."""

    def slope(self, margins: Floats) -> Floats:
        """Return the loss's first derivative at each margin."""
        return -np.asarray(scipy.special.expit(-margins))

    def curvature(self, margins: Floats) -> Floats:
        """Return the loss's second derivative at each margin."""
        chance = np.asarray(scipy.special.expit(margins))
        return chance * (1 - chance)


class Huber:
    """The hinge loss max(1 - margin, 0), rounded off by a parabola within h = 0.5 of its corner."""

    smoothness = 1.0
    """The largest second derivative, which is the parabola's: 1 / 2h."""

    def slope(self, margins: Floats) -> Floats:
        """Return the loss's first derivative, which rises from -1 to 0 across the parabola."""
        return (margins - 1.5).clip(-1, 0)

    def curvature(self, margins: Floats) -> Floats:
        """Return the loss's second derivative: 1 on the parabola, and 0 elsewhere."""
        return (np.abs(1 - margins) <= 0.5).astype(np.float64)


@dataclass(frozen=True)
class Analysis:
    """How far the noise can move a release from its noise-free twin.

    None of this is private, so it is for the data's owner only.
    """

    twin: Floats
    """The coefficients that the learner gives with no noise."""
    radius: float
    """λ: the release is further than this from the twin with a chance of at most ALPHA."""
    source: str
    """A phrase for the report, which says how the radius was found."""
    positive_chance: Callable[[Floats, float], Floats]
    """A function of a matrix of rows x and a cut. It returns each row's chance of a positive
    decision, θ·x ≥ cut, if the noise were drawn again."""


@dataclass(frozen=True)
class Release:
    """A private learner's result."""

    coefficients: Floats
    """The noisy θ, which may be published."""
    noise: dict[str, float]
    """The noise scales and other settings that the learner chose, by name, for the report."""
    analyse: Callable[[], Analysis]
    """A function that returns the comparison with the twin. It may train again, so it is called
    only when a report needs it."""


@dataclass(frozen=True)
class Problem:
    """A private learner's input: the training rows, the loss, and the budget (ε, δ) to spend."""

    signed: Floats
    """The training rows, each multiplied by its label: row i is yᵢxᵢ. So `signed @ θ` gives the
    margins."""
    loss: MarginLoss
    epsilon: float
    delta: float
    uniform: Uniform
    """The source of all the learner's random numbers."""
    threads: int = 1
    tick: Callable[[float], None] = lambda fraction: None
    """A callback that takes the share of the work that is done. It may raise to stop the job."""


def chi_quantile(dimensions: int, tail: float) -> float:
    """Return the length that a standard normal vector exceeds with chance `tail`."""
    return math.sqrt(2 * scipy.special.gammainccinv(dimensions / 2, tail))
