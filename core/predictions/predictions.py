"""The scores and decisions that a model gave to a dataset's rows, whatever their source.

A *decision* is positive or negative, and a *score* is the number behind it. The *favorable*
decision is the one that people want, which need not be the positive one.

An *answer* is the group, such as sex, that a person reported. A *randomized* one had random noise
added for privacy. *Drivers* say what each feature adds to the scores.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.outcome import ClassOutcome
from core.fairness.measures.drivers import Attribution
from core.findings import Finding
from core.predictions.direction import (
    AuditedColumn,
    knows_favorable_decision,
    knows_favorable_label,
)


@dataclass(frozen=True)
class Predictions:
    """One model's output for each row, and what is needed to read it the right way round."""

    outcome: ClassOutcome
    """The names of the two decisions, and which of them people want."""
    decisions: Bools
    """For each row, whether its decision is positive."""
    scores: Floats | None = None
    """Each row's score as the model gave it. It is None if only the decisions are known."""
    columns: list[str] = field(default_factory=list)
    """The dataset's columns that were read: a model's inputs, or the column of predictions."""
    warnings: list[str] = field(default_factory=list)
    undecided: Bools | None = None
    """For each row, whether it lacks a prediction. It is None if no row does."""
    under_each_answer: Bools | None = None
    """The decisions that the model would have made had the answers been different. The array has a
    row for each row of data and a column for each possible answer. It is None unless the model has
    a randomized answer among its inputs."""
    column: AuditedColumn | None = None
    """How the column of predictions was read. It is None for a model that FairSP trained."""
    findings: list[Finding] = field(default_factory=list)
    """The notes on how the predictions were read."""
    one_class_advice: str = ""
    """What to tell the user if nearly every row gets the same decision."""
    high_is_positive: bool = True
    """Whether high scores lead to the positive decision."""
    scores_alone: bool = False
    """Whether there are scores and no real decisions. `decisions` then cut them at the median."""
    attribution: Attribution | None = None
    """What each feature adds to the scores of a sample of the rows, if drivers were asked for."""

    @property
    def is_outside(self) -> bool:
        """Whether the predictions were read from a column, so that their model cannot be run."""
        return self.column is not None

    @property
    def are_the_label(self) -> bool:
        """Whether the decisions are the label itself, so that nothing says if they were right."""
        return self.column is not None and self.column.is_label

    @property
    def knows_favorable_decision(self) -> bool:
        """Whether it is known which decision people want. If not, one of them stands in."""
        return knows_favorable_decision(self.outcome, self.column)

    @property
    def knows_favorable_label(self) -> bool:
        """Whether it is known which label people want. If not, one of them stands in."""
        return knows_favorable_label(self.outcome, self.column)

    @property
    def sees_answers(self) -> bool:
        """Whether the model has a randomized answer among its inputs."""
        return self.under_each_answer is not None

    @property
    def favored(self) -> Bools:
        """For each row, whether it got the decision that people want."""
        return np.asarray(self.decisions == self.outcome.positive_is_favorable)

    @property
    def high_is_favorable(self) -> bool:
        """Whether people want a high score."""
        return self.high_is_positive == self.outcome.positive_is_favorable

    @property
    def scores_toward_positive(self) -> Floats | None:
        """The scores, negated if need be so that they rise towards the positive decision."""
        return self.scores if self.scores is None or self.high_is_positive else -self.scores

    @property
    def explained_values(self) -> Floats:
        """The values that drivers explain: the scores, or else 1 for each favorable decision."""
        return self.favored.astype(np.float64) if self.scores is None else self.scores

    def take(self, indices: Ints) -> "Predictions":
        """Return the predictions of the rows at these indices.

        The indices must rise, and must include every row that the attribution covers.
        """
        taken: dict[str, Any] = {
            name: values[indices]
            for name in ("decisions", "scores", "undecided", "under_each_answer")
            if (values := getattr(self, name)) is not None
        }
        if attribution := self.attribution:
            covered = indices.searchsorted(attribution.rows)
            taken["attribution"] = replace(attribution, rows=covered)
        return replace(self, **taken)

    def without_attribution(self) -> "Predictions":
        """Return the predictions without their drivers, so that any rows can be taken."""
        return replace(self, attribution=None)

    def with_warnings(self, warnings: list[str]) -> "Predictions":
        """Return the predictions with these warnings after their own."""
        return replace(self, warnings=self.warnings + warnings)

    def deciding(self, decisions: Bools, scores: Floats | None = None) -> "Predictions":
        """Return another model's predictions of the same outcome, for the same rows."""
        return Predictions(self.outcome, decisions, scores)
