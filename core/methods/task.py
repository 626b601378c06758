"""What every method is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from core.arrays import Bools, Floats, Ints, sample_rows
from core.datasets.attribute import Attribute
from core.fairness.sampling import Sampling
from core.fairness.target import Constraint, Labels, Target, conditions_of
from core.methods.settings import MethodSettings
from core.model.encoder import Features
from core.model.scorers import Scorer

Progress = Callable[[str, float], None]
"""Takes a stage's name and the share of the work that is done. It raises to stop the job."""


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
    sampling: Sampling
    """It has no counts: each counted person has a row."""
    positive_is_favorable: bool
    seed: int
    progress: Progress = no_progress
    wants_companions: bool = True
    """False for an experiment's run, which has no report."""
    held_out_rows: int = 0
    excused: Bools | None = None
    """By group: the verdict will not judge it, since it is under `min_share`."""

    @property
    def judged(self) -> Bools:
        return np.ones(len(self.attribute.groups), bool) if self.excused is None else ~self.excused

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
            sampling=self.sampling.take(places),
        )

    def sample(self, most: int) -> Self:
        return self if len(self) <= most else self.take(sample_rows(len(self), most, self.seed))

    def unweighted(self, size: int) -> Self:
        """At most `size` rows of equal weight. Weighted rows are repeated in proportion."""
        if self.sampling.weights is None:
            return self.sample(size)
        places = self.sampling.in_proportion(size, self.seed)
        people = places if self.sampling.people is None else self.sampling.people[places]
        taken = self.take(places)  # A row's copies are still one person.
        return replace(taken, sampling=replace(taken.sampling, weights=None, people=people))

    def conditions(self, constraint: Constraint) -> list[Labels]:
        return conditions_of(constraint, self.positive_is_favorable)

    def threshold(self, settings: MethodSettings) -> float:
        if settings.threshold == "balanced":
            return self.sampling.mean(self.labels)
        return settings.threshold


@dataclass(frozen=True)
class FrontierDecisions:
    """What another limit would have given."""

    limit: Target
    decisions: Bools | None
    """None for the limit of the released model itself."""


@dataclass(frozen=True)
class TwinScores:
    """A private model's twin has its penalty and steps, and none of its noise."""

    margins: Floats
    positive_chances: Floats
    """By row: the chance, over the noise, that a private model decides positive."""
    radius: float
    radius_source: str
    distance: float
    """Between the released coefficients and the twin's."""


@dataclass(frozen=True)
class CompanionScores:
    baseline_margins: Floats | None
    """Of the same learner with no fairness term or noise. A decision is positive from zero up.
    None if that is the released model."""
    frontier: list[FrontierDecisions] = field(default_factory=list)
    twin: TwinScores | None = None


class Companions(Protocol):
    """Models that were fitted beside the released one, for its report to compare it with."""

    def score(self, features: Features) -> CompanionScores: ...


@dataclass(frozen=True)
class Guarantee:
    """The differential privacy of a model's file."""

    epsilon: float
    delta: float
    public_schema: str
    noise: dict[str, float]


@dataclass(frozen=True)
class UnseenMargins:
    """Of training rows, as if the model had not seen them."""

    margins: Floats
    labels: Ints
    sampling: Sampling


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    companions: Companions | None = None
    """None if they were not wanted, or if the model is its own baseline."""
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    sits_on_limit: bool = False
    """The model was trained to the job's limit, and would have passed it otherwise."""
    guarantee: Guarantee | None = None
    threshold: float | None = None
    """The break-even chance to judge it against a constant by, if not the job's threshold."""
    unseen: UnseenMargins | None = None
