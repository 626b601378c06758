"""What a report is made from. Nothing in this package trains or runs a model."""

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.dataset import Description, Rows
from core.datasets.outcome import Outcome
from core.fairness.decisions import GroupedDecisions
from core.fairness.dependence import average_through_channel
from core.fairness.performance import Performance, measure_performance
from core.methods.inference import Inference
from core.methods.task import CompanionScores, Fit


@dataclass(frozen=True)
class Predictions:
    """By row."""

    outcome: Outcome
    decisions: Bools
    scores: Floats | None = None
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

    def take(self, places: Ints) -> "Predictions":
        scores = None if self.scores is None else self.scores[places]
        return replace(self, decisions=self.decisions[places], scores=scores)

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

    def without_small_groups(self) -> "MeasuredRows":
        return replace(self, rows=self.rows.without_small_groups())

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
        rows = self.rows
        return measure_performance(
            rows.labels, predictions.decisions, rows.sampling, predictions.scores
        )


@dataclass(frozen=True)
class TrainingResults:
    """What only a model that was just trained has."""

    fit: Fit
    training_rows: int
    threshold: float
    companions: CompanionScores | None
    inference: Inference
