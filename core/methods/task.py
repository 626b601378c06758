"""What every training method is given (a `Task`), and what it returns (a `Fit`).

The *attribute* is what people are compared by, such as sex, and each of its values is a *group*. A
row's *answer* is the group that the person reported, either truthfully or with random noise added
for privacy. The report's *verdict* says whether the groups' rates of positive decisions are as
close as the job's fairness *limit* demands.

A job trains on some rows, and reports on the *held-out* others. The model that it saves is the
*released* one. *Companions* are models that are fitted beside it, only for the report to compare it
with. A *margin* is a model's score for a row, shifted so that the decision is positive from zero
up.
"""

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
"""A callback that takes a stage's name and the share of the work that is done. It raises to stop
the job."""


def no_progress(stage: str, fraction: float) -> None:
    """Ignore a report of progress, for work that nobody watches."""


def progress_between(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that maps one step's progress onto `start` to `end` of the whole."""
    return lambda stage, fraction: progress(stage, start + fraction * (end - start))


@dataclass(frozen=True)
class Task:
    """The training rows, and what else a method needs to know of its job.

    The held-out rows never reach a method's fit.
    """

    features: Features
    labels: Ints
    """Each row's outcome: 1 for positive, and 0 for negative."""
    attribute: Attribute
    """Each row's answer for the sensitive attribute, and how it was randomized."""
    sampling: Sampling
    """The rows' sampling weights, and which rows share a person or a cluster. Every row is one
    observation: an uploaded row that stood for several people has been repeated for each."""
    positive_is_favorable: bool
    """Whether the positive label is the outcome that people want."""
    seed: int
    progress: Progress = no_progress
    wants_companions: bool = True
    """Whether to fit companions too. It is false for an experiment's run, which has no report."""
    held_out_rows: int = 0
    """The number of rows that the report will be measured on."""
    excused: Bools | None = None
    """For each group, whether the report's verdict leaves it out, because its share of the people
    is under the request's `min_share`. None excuses no group."""

    @property
    def judged(self) -> Bools:
        """Return, for each group, whether the report's verdict holds it to the fairness limit."""
        return np.ones(len(self.attribute.groups), bool) if self.excused is None else ~self.excused

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def threads(self) -> int:
        """Return the number of threads that the job may use."""
        return self.features.threads

    def take(self, rows: Ints) -> Self:
        """Return the task with only the rows at these indices."""
        return replace(
            self,
            features=self.features.take(rows),
            labels=self.labels[rows],
            attribute=self.attribute.take(rows),
            sampling=self.sampling.take(rows),
        )

    def sample(self, max_rows: int) -> Self:
        """Return the task with at most `max_rows` rows, drawn at random by its seed."""
        return (
            self
            if len(self) <= max_rows
            else self.take(sample_rows(len(self), max_rows, self.seed))
        )

    def unweighted(self, size: int) -> Self:
        """Return the task with at most `size` rows, and no sampling weights.

        Weighted rows are drawn, and repeated, in proportion to their weights.
        """
        if self.sampling.weights is None:
            return self.sample(size)
        rows = self.sampling.in_proportion(size, self.seed)
        people = rows if self.sampling.people is None else self.sampling.people[rows]
        taken = self.take(rows)  # A row's copies are still one person.
        return replace(taken, sampling=replace(taken.sampling, weights=None, people=people))

    def conditions(self, constraint: Constraint) -> list[Labels]:
        """Return the labels of each set of rows in which the groups' rates should match.

        The `constraint` is the job's definition of fairness. For example, equalized odds has two
        sets: the positive rows and the negative rows.
        """
        return conditions_of(constraint, self.positive_is_favorable)

    def threshold(self, settings: MethodSettings) -> float:
        """Return the chance of a positive label above which a model with no limit says positive."""
        if settings.threshold == "balanced":
            return self.sampling.mean(self.labels)
        return settings.threshold


@dataclass(frozen=True)
class FrontierDecisions:
    """The decisions that training to one fairness limit would give.

    The *frontier* is a series of these, which shows the trade-off between accuracy and fairness.
    """

    limit: Target
    decisions: Bools | None
    """Whether each scored row is decided positive. It is None for the released model's limit."""


@dataclass(frozen=True)
class TwinScores:
    """The scores of a differentially private model's *twin*: the same training with no noise."""

    margins: Floats
    """The twin's margin for each scored row."""
    positive_chances: Floats
    """Each row's chance of a positive decision, if the private model's noise were drawn again."""
    radius: float
    """A bound, at 95% confidence, on how far the noise moves the coefficients from the twin's."""
    radius_source: str
    """A phrase for the report, which says how the radius was found."""
    distance: float
    """The actual distance between the released coefficients and the twin's."""


@dataclass(frozen=True)
class CompanionScores:
    """What the companions give for the rows that the report measures."""

    baseline_margins: Floats | None
    """Each row's margin under the *baseline*: the same learner with no fairness term or noise. It
    is None if that is the released model."""
    frontier: list[FrontierDecisions] = field(default_factory=list)
    twin: TwinScores | None = None


class Companions(Protocol):
    """Models that were fitted beside the released one, for its report to compare it with."""

    def score(self, features: Features) -> CompanionScores:
        """Return the companions' margins and decisions for these rows."""


@dataclass(frozen=True)
class Guarantee:
    """The (ε, δ)-differential privacy that a model's file gives each training row."""

    epsilon: float
    delta: float
    public_schema: str
    """Where the features' ranges and categories came from: `private`, `declared` or `observed`."""
    noise: dict[str, float]
    """The noise scales and other settings that the private learner chose, by name."""


@dataclass(frozen=True)
class UnseenMargins:
    """Margins of training rows as if the model had not seen them, with those rows' labels.

    The curve that turns the model's score into a probability is fitted to these.
    """

    margins: Floats
    labels: Ints
    sampling: Sampling


@dataclass(frozen=True)
class Fit:
    """A trained model, and what its report needs to know of the training."""

    scorer: Scorer
    """The released model: the part of its file that turns encoded features into a score."""
    companions: Companions | None = None
    """The models to compare it with. None if they were not wanted, or if it is its own baseline."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts that are particular to the method, for the report's section on training."""
    warnings: list[str] = field(default_factory=list)
    sits_on_limit: bool = False
    """Whether the model was trained right up to the job's fairness limit, and would have broken it
    otherwise. Its measured gap is then expected to be about the limit."""
    guarantee: Guarantee | None = None
    """The model's differential privacy, if it has any."""
    threshold: float | None = None
    """The chance of a positive label at which a positive decision breaks even, for judging the
    model against one that gives everyone the same decision. None means the job's threshold."""
    unseen: UnseenMargins | None = None
    """The margins to fit the probability curve to. With None, the held-out rows are used."""
