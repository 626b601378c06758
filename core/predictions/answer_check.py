"""Refuse predictions, made outside FairSP, that used people's randomized answers as an input.

An *answer* is the group, such as sex, that a person reported. A *private* answer was randomized: it
had random noise added for privacy, with less noise at a larger epsilon. Predictions that were made
from such answers share their noise, so it cannot be removed from the groups' rates.

The test rests on what local differential privacy promises: in any subgroup that was chosen without
seeing the answers, every possible answer has at least a known chance. So we form subgroups from the
predictions, and look for an answer that is too rare in one (statistics.md, "Models that see the
answer").
"""

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.levels import Levels, screened_rows
from core.errors import InputError
from core.fairness.membership.plausibility import FALSE_REFUSALS, find_shortfall
from core.ingest.protect.randomization_check import private_answers
from core.methods.auxiliary.stand_in import stand_in_residuals
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.names import quote_all

_TAIL_SHARES = (0.002, 0.01, 0.03, 0.1, 0.25, 0.5)
"""The shares of the rows that each tail of the residuals holds. They run from tiny to half, since a
model that adds to the score for one answer may change a few rows' decisions or many."""


def require_blind_to_answers(
    dataset: Dataset, predictions: Predictions, source: ColumnSource
) -> None:
    """Refuse predictions that reveal more about the private answers than their epsilon allows.

    Only `randomized` mode, in which the answers were randomized before the upload, needs this. In
    the other modes any noise was drawn by the service, after the predictions were made.
    """
    if dataset.spec.mode != "randomized":
        return
    features = [name for name in dataset.summary.named("feature") if name != source.column]
    usable = dataset.attribute.private_rows
    if predictions.undecided is not None:
        usable = usable & ~predictions.undecided
    rows = np.flatnonzero(usable)
    if not len(rows):
        return
    rows = rows[screened_rows(dataset.sampling.take(rows), len(features), noisy=True)]
    subgroups = _subgroups(dataset, predictions, features, rows)
    checked = private_answers(dataset.attribute.take(rows))
    for answers in checked:
        if find_shortfall(answers, subgroups, FALSE_REFUSALS / len(checked)) is not None:
            raise InputError(
                source.fault(
                    "seems to have been made from the randomized answers in "
                    f"{quote_all(answers.columns)}: together with the features, it tells them "
                    "better than their epsilon allows. The noise cannot then be removed. Audit "
                    "predictions made without those answers, or a stored model by job_id. If "
                    "these were, check epsilon."
                )
            )


def _subgroups(
    dataset: Dataset, predictions: Predictions, features: list[str], rows: Ints
) -> dict[str, Ints]:
    """Return several ways to divide the rows, each as the code of every row's subgroup.

    They are the decision, each feature crossed with the decision, and the tails of what the
    features leave unexplained. Rows in those tails are the ones that the answer may have decided.
    """
    decisions = predictions.decisions[rows]
    cells = [dataset.table[name].gather(rows) for name in features]
    levels = [
        Levels.of(column, dataset.summary.rules[name])
        for name, column in zip(features, cells, strict=True)
    ]
    subgroups = {
        f"feature {index}": 2 * feature.subgroups() + decisions
        for index, feature in enumerate(levels)
    }
    subgroups["decision"] = decisions.astype(np.int8)
    if features:
        inputs = np.column_stack(list(map(_as_numbers, cells, levels)))
        is_category = [not feature.ordered for feature in levels]
        outputs = decisions if predictions.scores is None else predictions.scores[rows]
        subgroups |= _tails(stand_in_residuals(inputs, is_category, outputs.astype(np.float64)))
    return subgroups


def _as_numbers(cells: pl.Series, levels: Levels) -> Floats:
    """Return a feature as a model's input: its numbers, or the codes of its common categories."""
    return cells.to_numpy() if levels.ordered else levels.subgroups().astype(np.float64)


def _tails(residuals: Floats) -> dict[str, Ints]:
    """For each size of tail, code each row as 0 in the low tail, 2 in the high one, or else 1."""
    return {
        f"tail {share}": np.quantile(residuals, [share, 1 - share]).searchsorted(residuals)
        for share in _TAIL_SHARES
    }
