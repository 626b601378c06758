"""The predictor for a column of the dataset, which holds predictions that were made elsewhere."""

from dataclasses import dataclass, replace

from core.datasets.dataset import Dataset
from core.fairness.membership.interface import Membership
from core.predictions.answer_check import require_blind_to_answers
from core.predictions.drivers import with_stand_in_drivers
from core.predictions.outside_decisions import UnknownMeaningError, read_decisions, read_label
from core.predictions.outside_scores import read_scores
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.columns import roughly_distinct
from core.tables.names import quote


@dataclass(frozen=True)
class OutsideColumn:
    """A model of which only the output is known: a column of scores or of decisions."""

    source: ColumnSource
    """The column's name, and what the user said about its values."""

    def predict(self, dataset: Dataset) -> Predictions:
        """Read the column. Refuse it if its model used the groups that people reported with random
        noise added, since that noise could not then be removed from the figures."""
        predictions = self._read(dataset)
        require_blind_to_answers(dataset, predictions, self.source)
        return predictions

    def explain(
        self, dataset: Dataset, predictions: Predictions, membership: Membership
    ) -> Predictions:
        """Add the *drivers*, which say what each feature adds to the scores.

        The real model cannot be run, so they come from a simple one that is fitted to the column.
        """
        return with_stand_in_drivers(predictions, dataset, membership)

    def _read(self, dataset: Dataset) -> Predictions:
        """Read the column, with a warning if some rows have no prediction."""
        predictions = _read_scores_or_decisions(dataset, self.source)
        if predictions.undecided is None or not predictions.undecided.any():
            return replace(predictions, undecided=None)
        left_out = (
            f"Rows with no readable prediction in {quote(self.source.column)} were left out: "
            f"{dataset.sampling.count_rows(predictions.undecided):,}."
        )
        return predictions.with_warnings([left_out])


def _read_scores_or_decisions(dataset: Dataset, source: ColumnSource) -> Predictions:
    """Read the column as scores if the request has a field for scores. Otherwise read it as
    decisions, and fall back on scores if it holds many numbers whose meaning is not known."""
    if source.is_label:
        return read_label(dataset, source)
    if source.threshold is not None or source.higher_score_means or source.real_score_values:
        return read_scores(dataset, source)
    try:
        return read_decisions(dataset, source)
    except UnknownMeaningError:
        if source.positive_prediction or not _may_hold_scores(dataset, source):
            raise
    return read_scores(dataset, source)


def _may_hold_scores(dataset: Dataset, source: ColumnSource) -> bool:
    """Return whether the column is numeric, and either has more values than two decisions would
    have, or is said to have an end that people want."""
    if dataset.summary.rules[source.column].kind != "number":
        return False
    return bool(source.wanted_end) or roughly_distinct(dataset.table[source.column].drop_nans()) > 2
