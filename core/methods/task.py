"""What every method is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from core.arrays import Bools, Floats, Ints, sample_rows
from core.datasets.attribute import Attribute
from core.fairness.target import Target
from core.methods.settings import MethodSettings
from core.model.encoder import Features
from core.model.scorers import Scorer
from core.report.build import Measured
from core.report.types import ModelPrivacy

Progress = Callable[[str, float], None]
"""Takes a stage's name and the share of the work that is done. It raises to stop the job."""
Margins = Callable[[Features], Floats]
"""Scores rows so that the decision is positive from zero up."""


def no_progress(stage: str, fraction: float) -> None:
    """For work that nobody watches."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Progress through one stretch of a larger piece of work."""
    return lambda stage, fraction: progress(stage, start + fraction * (end - start))


@dataclass(frozen=True)
class Task:
    """The training rows. The held-out rows never reach a method's fit."""

    features: Features
    labels: Ints
    attribute: Attribute
    positive_is_favorable: bool
    seed: int
    progress: Progress = no_progress

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def threads(self) -> int:
        return self.features.threads

    def take(self, places: Ints) -> Self:
        return replace(
            self,
            features=self.features.take(places),
            labels=self.labels[places],
            attribute=self.attribute.take(places),
        )

    def sample(self, most: int) -> Self:
        return self if len(self) <= most else self.take(sample_rows(len(self), most, self.seed))

    def threshold(self, settings: MethodSettings) -> float:
        balanced = settings.threshold == "balanced"
        return float(np.mean(self.labels) if balanced else settings.threshold)


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    baseline: Callable[[], Margins] | None
    """Trains the same learner with no fairness term. None if the model is that already."""
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    frontier: Callable[[Features], list[tuple[Target, Bools | None]]] | None = None
    """Other limits, with the decisions that each would have given. None marks the model's own."""
    sits_on_limit: bool = False
    """The model was trained to the job's limit, and would have passed it otherwise."""
    model_privacy: Callable[[Features, Measured, Bools], ModelPrivacy] | None = None
