"""Refuse outside predictions that were made from the randomized answers (statistics.md, "Models
that see the answer"). Their noise is the weights' own, so it cannot be removed."""

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.levels import Levels, screened_rows
from core.errors import InputError
from core.ingest.protect.randomization_check import FALSE_REFUSALS, find_shortfall, private_answers
from core.methods.auxiliary.stand_in import unexplained
from core.report.measured import Predictions
from core.tables.names import quote, quote_all

_TAILS = (0.002, 0.01, 0.03, 0.1, 0.25, 0.5)
"""Shares of the rows. A bonus for one answer may decide a few rows, or many."""


def require_blind_to_answers(dataset: Dataset, predictions: Predictions) -> None:
    """In the other modes the service drew the noise itself, after the predictions were made."""
    if dataset.spec.mode != "randomized":
        return
    features = [
        name for name in dataset.summary.named("feature") if name not in predictions.columns
    ]
    usable = dataset.attribute.private_rows
    if predictions.undecided is not None:
        usable = usable & ~predictions.undecided
    rows = np.flatnonzero(usable)
    if not len(rows):
        return
    rows = rows[screened_rows(dataset.sampling.take(rows), len(features), noisy=True)]
    decisions = predictions.decisions[rows]
    levels = {
        name: Levels.of(dataset.table[name].gather(rows), dataset.summary.rules[name])
        for name in features
    }

    subgroups = {f"{at}": 2 * own.subgroups() + decisions for at, own in enumerate(levels.values())}
    subgroups["decision"] = decisions.astype(np.int8)
    if features:
        # Rows whose prediction the features do not explain are those that the answer decided.
        inputs = np.column_stack([_numbers(dataset.table[n], rows, levels[n]) for n in features])
        is_category = [not own.ordered for own in levels.values()]
        outputs = decisions if predictions.scores is None else predictions.scores[rows]
        subgroups |= _tails(unexplained(inputs, is_category, outputs.astype(np.float64)))

    checked = private_answers(dataset.attribute.take(rows))
    for answers in checked:
        if find_shortfall(answers, subgroups, FALSE_REFUSALS / len(checked)) is not None:
            raise InputError(
                f"prediction_column: {quote(predictions.columns[0])} seems to have been made from "
                f"the randomized answers in {quote_all(answers.columns)}: together with the "
                "features, it tells them better than their epsilon allows. The noise cannot then "
                "be removed. Audit predictions made without those answers, or a stored model by "
                "job_id. If these were, check epsilon."
            )


def _numbers(cells: pl.Series, rows: Ints, levels: Levels) -> Floats:
    return (
        cells.gather(rows).to_numpy() if levels.ordered else levels.subgroups().astype(np.float64)
    )


def _tails(residuals: Floats) -> dict[str, Ints]:
    ends = {f"tail {share}": np.quantile(residuals, [share, 1 - share]) for share in _TAILS}
    return {name: own.searchsorted(residuals) for name, own in ends.items()}
