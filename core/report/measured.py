"""What a report is made from. Nothing in this package trains or runs a model."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.dataset import Description, Rows
from core.datasets.outcome import ClassOutcome
from core.datasets.segments import Segments
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.estimation.regression import Design
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.drivers import Attribution
from core.fairness.measures.performance import Performance, measure_performance
from core.fairness.measures.score_bins import ScoreBins
from core.fairness.measures.scores import Scores
from core.fairness.membership.dependence import average_through_channel
from core.fairness.membership.interface import Membership
from core.methods.auxiliary.inference import Inference
from core.methods.task import CompanionScores, Fit
from core.report.options import comparing_of


@dataclass(frozen=True)
class Predictions:
    """By row."""

    outcome: ClassOutcome
    decisions: Bools
    scores: Floats | None = None
    """As the model gave them."""
    columns: list[str] = field(default_factory=list)
    """Those that they were made from."""
    warnings: list[str] = field(default_factory=list)
    undecided: Bools | None = None
    """The rows that have no prediction, if any."""
    under_each_answer: Bools | None = None
    """For a model that is given randomized answers: its decision under each combination of them."""
    open_direction: str | None = None
    """If the scores may run the other way: the sentence that asks."""
    one_class_advice: str = ""
    high_is_positive: bool = True
    scores_alone: bool = False
    """Nothing was decided, and `decisions` are those of a cut at the median."""
    attribution: Attribution | None = None

    @property
    def sees_answers(self) -> bool:
        return self.under_each_answer is not None

    @property
    def favored(self) -> Bools:
        return np.asarray(self.decisions == self.outcome.positive_is_favorable)

    @property
    def high_is_favorable(self) -> bool:
        return self.high_is_positive == self.outcome.positive_is_favorable

    @property
    def scores_toward_positive(self) -> Floats | None:
        return self.scores if self.scores is None or self.high_is_positive else -self.scores

    @property
    def explained_values(self) -> Floats:
        """What drivers are found for."""
        return self.favored * 1.0 if self.scores is None else self.scores

    def take(self, places: Ints) -> "Predictions":
        """`places` must rise, and hold those of any attribution."""
        by_row: dict[str, Any] = {
            name: own[places]
            for name in ("decisions", "scores", "undecided", "under_each_answer")
            if (own := getattr(self, name)) is not None
        }
        if own := self.attribution:
            by_row["attribution"] = replace(own, places=places.searchsorted(own.places))
        return replace(self, **by_row)

    def deciding(self, decisions: Bools, scores: Floats | None = None) -> "Predictions":
        """Another model's, of the same outcome."""
        return Predictions(self.outcome, decisions, scores)


@dataclass(frozen=True)
class MeasuredRows:
    """The rows that a report is about."""

    description: Description
    rows: Rows
    prior: Floats | None = None
    """P(group | features), from a model that saw none of these rows."""
    references: dict[str, int] = field(default_factory=dict)
    """By sensitive column: the place of the group that `reference_group` names."""
    min_share: float | None = None
    controls: "Design | None" = None
    segments: Segments | None = None

    def take(self, places: Ints) -> "MeasuredRows":
        return replace(
            self,
            rows=self.rows.take(places),
            prior=None if self.prior is None else self.prior[places],
            controls=None if self.controls is None else self.controls[places],
            segments=None if self.segments is None else self.segments.take(places),
        )

    def decided(self, predictions: Predictions) -> tuple["MeasuredRows", Predictions]:
        """The rows that have a prediction, and theirs."""
        if predictions.undecided is None:
            return self, predictions
        places = np.flatnonzero(~predictions.undecided)
        return self.take(places), predictions.take(places)

    def without_small_groups(self) -> "MeasuredRows":
        return replace(self, rows=self.rows.without(self.rows.in_small_groups()))

    def without_remainders_of_segments(self) -> "MeasuredRows":
        """Without the few people of a group who would be left if its figures in the segments were
        subtracted from those of the whole."""
        if self.segments is None:
            return self
        sampling, attribute = self.rows.sampling, self.rows.attribute
        answered = attribute.answered_group + 1  # 0 for none.
        cells = self.segments.codes * (len(attribute.groups) + 1) + answered
        unlisted = (sampling.count_people_by(cells) < FEWEST_PEOPLE)[cells] & attribute.clean_rows
        left = np.bincount(answered, sampling.headcount(unlisted))
        is_given_away = (left < FEWEST_PEOPLE - 0.5) & (
            sampling.count_people_by(answered) >= FEWEST_PEOPLE
        )
        return replace(self, rows=self.rows.without(unlisted & is_given_away[answered]))

    def membership(
        self, predictions: Predictions, attribute: Attribute | None = None
    ) -> Membership:
        """By row, for values that do not depend on the answers. It has few patterns."""
        attribute = attribute or self.rows.attribute
        if not attribute.random_disclosure:
            return attribute.membership
        tighter = self.grouped_by(attribute, predictions).membership
        return replace(tighter, pattern=attribute.membership.pattern)

    def scores(self, predictions: Predictions) -> Scores | None:
        if predictions.scores is None:
            return None
        rows, values = self.rows, predictions.scores.astype(np.float64, copy=False)
        known = rows.attribute.known | rows.attribute.estimated_rows
        bins = ScoreBins.of(values, rows.sampling, known, predictions.decisions)
        return Scores(values, predictions.high_is_positive, bins, rows.labels, rows.sampling)

    def grouped(self, predictions: Predictions) -> GroupedDecisions:
        """With the best weights that the disclosure allows."""
        attribute = self.rows.attribute
        if self.prior is None or not attribute.random_disclosure:
            return self.grouped_by(attribute, predictions)
        return self.grouped_by_row(predictions)

    def grouped_by_row(self, predictions: Predictions) -> GroupedDecisions:
        """The same, with no rows merged, so that its membership serves for other values too."""
        attribute = self.rows.attribute
        return self._inverse(attribute, predictions).tightened(
            attribute.usable_disclosure, self.prior
        )

    def grouped_by(self, attribute: Attribute, predictions: Predictions) -> GroupedDecisions:
        """By another view of the attribute, such as the truth or one column alone."""
        return self._inverse(attribute, predictions).merged().tightened(attribute.usable_disclosure)

    def grouped_if_given_the_truth(self, predictions: Predictions) -> GroupedDecisions:
        """For a model that is given the answers."""
        return self._inverse(self.rows.attribute, predictions, without_noise=True).merged()

    def _inverse(
        self, attribute: Attribute, predictions: Predictions, without_noise: bool = False
    ) -> GroupedDecisions:
        membership, chances = attribute.membership, None
        if predictions.under_each_answer is not None and attribute.private_rows.any():
            channels = (
                (np.eye(len(own.full_channel)) if without_noise else own.full_channel)[
                    : len(own.groups)
                ]
                for own in attribute.columns
            )
            under_each = self._varying(attribute, predictions.under_each_answer)
            membership, chances = average_through_channel(
                membership, under_each, reduce(np.kron, channels)
            )
        return GroupedDecisions(
            attribute.groups,
            membership,
            self.rows.labels,
            predictions.decisions,
            self.rows.sampling,
            predictions.outcome.positive_is_favorable,
            chances,
            comparing=comparing_of(attribute.columns, self.references, self.min_share),
        )

    def _varying(self, view: Attribute, under_each_answer: Bools) -> Bools:
        """The decisions under each answer in the view's columns, with the others as they were."""
        whole = self.rows.attribute
        if len(view.columns) == len(whole.columns):
            return under_each_answer
        sizes = [len(column.full_channel) for column in whole.columns]
        chosen = [
            np.arange(size)[None, :]
            if column is view.columns[0]
            else np.maximum(answers, 0)[:, None]
            for column, size, answers in zip(whole.columns, sizes, whole.answers.T, strict=True)
        ]
        return np.take_along_axis(under_each_answer, np.ravel_multi_index(chosen, sizes), axis=1)

    def performance(self, predictions: Predictions) -> Performance:
        rows, scores = self.rows, predictions.scores_toward_positive
        found = measure_performance(rows.labels, predictions.decisions, rows.sampling, scores)
        return Performance(auc=found.auc) if predictions.scores_alone else found


@dataclass(frozen=True)
class TrainingResults:
    """What only a model that was just trained has."""

    fit: Fit
    training_rows: int
    threshold: float
    companions: CompanionScores | None
    inference: Inference
    champion: Predictions | None = None
