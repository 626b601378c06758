"""Read the predictions of the *champion*: the model that is in use today.

A training job can search for an *alternative*, a fairer model that makes as many positive decisions
as the champion does. The champion is known only by a column of its scores or decisions.
"""

from dataclasses import replace

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.levels import Levels, screened_rows
from core.errors import InputError
from core.ingest.inspect.copies import Original
from core.predictions.outside_column import OutsideColumn
from core.predictions.predictions import Predictions
from core.tables.names import quote_all


class Champion(OutsideColumn):
    """The champion's column. It must give yes/no decisions, since the alternative is trained to
    match their rate."""

    def _read(self, dataset: Dataset) -> Predictions:
        """Read the column, refuse scores that have no cut, and warn of features that repeat it."""
        predictions = super()._read(dataset)
        if predictions.scores_alone:
            raise InputError(
                f"{self.source.column_field}: it holds scores. Give "
                f"{self.source.threshold_field}, the cut in use."
            )
        if not predictions.knows_favorable_label:
            # Both models must favor the same label, so the one that stands in for training does.
            predictions = replace(
                predictions, outcome=dataset.summary.class_outcome() or predictions.outcome
            )
        names = _features_that_repeat(dataset, predictions)
        if not names:
            return predictions
        warning = (
            f"These features give the champion's decision by themselves: {quote_all(names)}. If "
            "they are made from it, the alternative rests on the champion. For a replacement, "
            "name them in drop_features."
        )
        return predictions.with_warnings([warning])


def _features_that_repeat(dataset: Dataset, champion: Predictions) -> list[str]:
    """Return the features that each give the champion's decision alone.

    A band or a rounding of its score would bring the champion into the alternative unnoticed. If
    its column is itself a feature, the user means to adjust it, and there is nothing to warn of.
    """
    features = dataset.summary.named("feature")
    if champion.columns[0] in features:
        return []
    rows = screened_rows(dataset.sampling, len(features), noisy=False)
    if champion.undecided is not None:
        rows = rows[~champion.undecided[rows]]
    decisions = Original(champion.decisions[rows].astype(np.int64))
    return [
        name
        for name in features
        if decisions.follows_from(
            Levels.of(dataset.table[name].gather(rows), dataset.summary.rules[name])
        )
    ]
