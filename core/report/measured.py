"""The rows that a report is about, and the ways to put their predictions into groups.

The *attribute* is what people are compared by, such as sex, and its values are *groups*. A person's
*answer* is the group that they report: either truthfully (*disclosed*, or *clean*), or with random
noise added for privacy (*randomized*, or *private*).

A row's *membership* is its evidence of which group it is in: a weight for each group, chosen so
that the noise cancels on average. *Inverse* weights are always unbiased. *Efficient* weights give
narrower intervals, and are unbiased only where the people who disclosed are a random sample
(statistics.md, "Membership").
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.dataset import Dataset, Description, Rows
from core.datasets.regressors import control_design
from core.datasets.segments import Segments
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.estimation.regression import Design
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.performance import Performance, measure_performance
from core.fairness.measures.score_bins import ScoreBins
from core.fairness.measures.scores import Scores
from core.fairness.membership.dependence import average_through_channel
from core.fairness.membership.interface import Membership
from core.predictions.predictions import Predictions
from core.report.plan import GroupPlan, ReportPlan


@dataclass(frozen=True)
class MeasuredRows:
    """The rows that a report's figures are computed from, with what is needed to compare their
    groups.

    They are all of a dataset's rows in an audit, and the held-out ones in a training job.
    """

    dataset: Dataset
    """The whole dataset. A section that needs a column gathers it from here, at `indices`."""
    indices: Ints
    """Where each measured row is in the dataset."""
    rows: Rows
    """The labels, attribute and sampling of the measured rows, without their cells."""
    groups: GroupPlan
    """How the groups are compared."""
    controls: "Design | None" = None
    """The columns that are held equal, as the terms of a regression."""
    segments: Segments | None = None
    """Which segment each row is in, if the report is repeated within segments."""
    prior: Floats | None = None
    """Each row's chance of being in each group, given its features. It comes from a model that was
    fitted on other rows, and makes the efficient weights more precise."""

    @classmethod
    def of(cls, dataset: Dataset, plan: ReportPlan | None = None) -> "MeasuredRows":
        """Return all of a dataset's rows. With no plan, all groups are compared alike."""
        indices, rows = np.arange(dataset.sampling.rows), dataset.without_table()
        if plan is None:
            return cls(dataset, indices, rows, GroupPlan({}, min_share=None))
        controls = control_design(dataset, plan.controls) if plan.controls else None
        segments = Segments.of(dataset, plan.segment_column) if plan.segment_column else None
        return cls(dataset, indices, rows, plan.groups, controls, segments)

    @property
    def description(self) -> Description:
        """The upload's fields and the summary of the whole dataset."""
        return self.dataset.description

    def take(self, positions: Ints) -> "MeasuredRows":
        """Return the rows at these positions among the measured ones."""
        return replace(
            self,
            indices=self.indices[positions],
            rows=self.rows.take(positions),
            prior=None if self.prior is None else self.prior[positions],
            controls=None if self.controls is None else self.controls[positions],
            segments=None if self.segments is None else self.segments.take(positions),
        )

    def decided(self, predictions: Predictions) -> tuple["MeasuredRows", Predictions]:
        """Return the rows that have a prediction, and their predictions."""
        if predictions.undecided is None:
            return self, predictions
        positions = np.flatnonzero(~predictions.undecided)
        return self.take(positions), predictions.take(positions)

    def without_small_groups(self) -> "MeasuredRows":
        """Hide the people who disclosed a group of fewer than 5, so that no total shows them."""
        return replace(self, rows=self.rows.without(self.rows.in_small_groups()))

    def without_remainders_of_segments(self) -> "MeasuredRows":
        """Hide the few people of a group who would be left over if the group's figures in the
        segments were subtracted from its figures in the whole."""
        if self.segments is None:
            return self
        sampling, attribute = self.rows.sampling, self.rows.attribute
        answered = attribute.answered_group + 1  # Code 0 is for the rows with no answer.
        cells = self.segments.codes * (len(attribute.groups) + 1) + answered
        # A segment shows no figure for a group that has too few people in it.
        unlisted = (sampling.count_people_by(cells) < MIN_PEOPLE)[cells] & attribute.clean_rows
        left_over = np.bincount(answered, sampling.headcount(unlisted))
        is_shown = sampling.count_people_by(answered) >= MIN_PEOPLE
        # Headcounts are sums of fractions, so the half allows for their rounding errors.
        is_given_away = is_shown & (left_over < MIN_PEOPLE - 0.5)
        return replace(self, rows=self.rows.without(unlisted & is_given_away[answered]))

    def membership(
        self, predictions: Predictions, attribute: Attribute | None = None
    ) -> Membership:
        """Return each row's membership, for taking each group's mean of a value such as a score.

        The value must not depend on the answers. The prior is ignored, so rows with the same answer
        share their weights, which is quick. `attribute` gives other groups to use, such as those of
        one sensitive column alone.
        """
        attribute = attribute or self.rows.attribute
        if not attribute.random_disclosure:
            return attribute.membership
        efficient = self.grouped_by(attribute, predictions).membership
        return replace(efficient, pattern=attribute.membership.pattern)

    def scores(self, predictions: Predictions) -> Scores | None:
        """Return the predictions' scores, binned and ready to measure, if there are any."""
        if predictions.scores is None:
            return None
        rows, values = self.rows, predictions.scores.astype(np.float64, copy=False)
        in_some_group = rows.attribute.known | rows.attribute.estimated_rows
        bins = ScoreBins.of(values, rows.sampling, in_some_group, predictions.decisions)
        return Scores(values, predictions.high_is_positive, bins, rows.labels, rows.sampling)

    def grouped(self, predictions: Predictions) -> GroupedDecisions:
        """Return the decisions in their groups, with the best weights that can be used."""
        attribute = self.rows.attribute
        if self.prior is None or not attribute.random_disclosure:
            return self.grouped_by(attribute, predictions)
        return self.grouped_by_row(predictions)

    def grouped_by_row(self, predictions: Predictions) -> GroupedDecisions:
        """Return what `grouped` does, but without merging rows that are alike. That is slower, and
        lets its membership serve for other values of the same rows."""
        attribute = self.rows.attribute
        inverse = self._with_inverse_weights(attribute, predictions)
        return inverse.with_efficient_weights(attribute.usable_disclosure, self.prior)

    def grouped_by(self, attribute: Attribute, predictions: Predictions) -> GroupedDecisions:
        """Return the decisions in the groups of another attribute, such as the true one in a
        simulation, or one sensitive column alone."""
        inverse = self._with_inverse_weights(attribute, predictions)
        return inverse.merged().with_efficient_weights(attribute.usable_disclosure)

    def grouped_if_given_the_truth(self, predictions: Predictions) -> GroupedDecisions:
        """Return, in their groups, the decisions that a model which takes the answers as an input
        would make if it were given everyone's true group."""
        attribute = self.rows.attribute
        return self._with_inverse_weights(attribute, predictions, without_noise=True).merged()

    def performance(self, predictions: Predictions) -> Performance:
        """Return how well the predictions match the labels. Scores alone have only an AUC."""
        rows, scores = self.rows, predictions.scores_toward_positive
        figures = measure_performance(rows.labels, predictions.decisions, rows.sampling, scores)
        return Performance(auc=figures.auc) if predictions.scores_alone else figures

    def _with_inverse_weights(
        self, attribute: Attribute, predictions: Predictions, without_noise: bool = False
    ) -> GroupedDecisions:
        """Return the decisions in the attribute's groups.

        If the model uses the randomized answers, each row's decision is averaged over the
        *channel*: the chance that a member of each group gives each answer.
        """
        membership, chances = attribute.membership, None
        if predictions.under_each_answer is not None and attribute.private_rows.any():
            channels = []
            for column in attribute.columns:
                channel = np.eye(len(column.full_channel)) if without_noise else column.full_channel
                channels.append(channel[: len(column.groups)])
            under_each = self._under_each_answer_in(attribute, predictions.under_each_answer)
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
            comparing=self.groups.for_columns(attribute.columns),
        )

    def _under_each_answer_in(self, view: Attribute, under_each_answer: Bools) -> Bools:
        """Narrow the decisions under every combination of answers down to one sensitive column.

        The result has a row for each row of data, and a column for each answer to the one sensitive
        column in `view`. The other sensitive columns keep the answer that the row gave. If `view`
        has all the sensitive columns, nothing changes.
        """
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
