"""Read a column of scores that were made elsewhere, and cut them into decisions."""

import math

import numpy as np
import polars as pl

from core.arrays import Bools, Floats
from core.datasets.dataset import Dataset
from core.datasets.outcome import ClassOutcome, name_sides
from core.datasets.values import find_value
from core.errors import InputError
from core.fairness.measures.performance import area_under_curve, auc_error_by_chance
from core.fairness.measures.score_bins import quantile_of
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.cells import Rule, fold, read_number, split_bound
from core.tables.columns import read_numbers, spellings
from core.tables.names import quote

_USELESS_AUC = 0.5
"""The area under the ROC curve (AUC) of a score that says nothing about the label."""
_CLEARLY_BACKWARDS = 3
"""How many standard errors below a useless AUC a score must be, to be refused as running against
the label. A useless score gets that low once in 740 audits."""
_PEOPLE_FOR_AUC = 50_000
"""About how many people that check uses. They give the AUC to a quarter of a point."""
_ASK_DIRECTION = "Give higher_score_means, the label value that high scores predict."


def read_scores(dataset: Dataset, source: ColumnSource) -> Predictions:
    """Return the column's scores with their decisions. With no threshold, cut at the median."""
    name = source.column
    rule = Rule("number", decimal=dataset.spec.decimal or ".", bounds=True)
    cells = dataset.table[name]
    scores = read_numbers(cells, rule).values
    undecided = np.isnan(scores)
    if undecided.all():
        raise source.unreadable()

    threshold = source.threshold
    if threshold is None or threshold == "median":
        scored = np.flatnonzero(~undecided)
        median = quantile_of(scores[scored], dataset.sampling.take(scored), 0.5)
        threshold = math.nextafter(median, math.inf)  # The median itself is below the cut.
    low, high = np.nanmin(scores), np.nanmax(scores)
    span = f"The scores in {quote(name)} run from {low:.6g} to {high:.6g}."
    if source.threshold is not None:
        if not low < threshold <= high:
            raise InputError(
                f"{source.threshold_field}: {threshold:g} gives everyone the same decision. {span}"
            )
        text = cells if cells.dtype == pl.String else dataset.spelt.get(name)
        if text is not None:
            undecided |= _spans_threshold(text, rule, threshold)

    outcome, high_is_positive = _outcome_of_scores(dataset, source)
    is_in_doubt = source.higher_score_means is None and _may_run_backwards(
        dataset, name, scores, undecided
    )
    return Predictions(
        outcome,
        (scores >= threshold) == high_is_positive,
        scores,
        [name],
        undecided=undecided,
        open_direction=_ASK_DIRECTION if is_in_doubt else None,
        one_class_advice=f"{span} Check {source.threshold_field}.",
        high_is_positive=high_is_positive,
        scores_alone=source.threshold is None,
        is_outside=True,
    )


def _spans_threshold(text: pl.Series, rule: Rule, threshold: float) -> Bools:
    """Return, for each cell, whether it is a bound such as `<700` that may lie on either side of
    the threshold. Such a row has no decision."""

    def spans(spelling: str) -> bool:
        bound = split_bound(spelling)
        if not bound:
            return False
        is_upper_bound = bound[0] in "<≤"
        return (read_number(spelling, rule) >= threshold) == is_upper_bound

    may_be_bound = text.str.contains(r"[<>≤≥+]|(?i)over").fill_null(False)
    distinct, codes = spellings(text.set(~may_be_bound, None))
    return np.array([spans(spelling) for spelling in distinct])[codes]


def _outcome_of_scores(dataset: Dataset, source: ColumnSource) -> tuple[ClassOutcome, bool]:
    """Return the outcome that the scores predict, and whether high ones predict its positive class.

    A dataset with no label has no classes, so they are named after what the request says.
    """
    meaning, favorable = source.higher_score_means, source.direction.favorable
    if outcome := dataset.summary.class_outcome():
        values = dataset.summary.label_values
        high_is_positive = not meaning or outcome.require_side(
            meaning, values, "higher_score_means"
        )
        return source.direction.orient(outcome, values), high_is_positive
    if meaning is not None:
        is_other_class = favorable is not None and find_value(favorable, [meaning]) is None
        negatives = [favorable] if favorable and is_other_class else []
        return source.direction.orient(name_sides([meaning], negatives)), True
    outcome = ClassOutcome("1", "0")
    favorable = {"high": "1", "low": "0"}.get(fold(favorable or ""), favorable)
    if favorable and outcome.side_of(favorable, None) is None:
        raise InputError(
            f"favorable_label: the dataset has no label to say what {quote(favorable)} is. "
            "Give higher_score_means too, or `high` or `low` for the scores that people want."
        )
    return outcome.favoring(favorable), True


def _may_run_backwards(dataset: Dataset, name: str, scores: Floats, undecided: Bools) -> bool:
    """Return whether high scores seem to go with the negative label. If they clearly do, refuse."""
    rows = dataset.sampling.one_row_per_person()
    rows = rows[~undecided[rows]]
    rows = rows[:: max(len(rows) // _PEOPLE_FOR_AUC, 1)]
    labels, sampling = dataset.labels[rows], dataset.sampling.take(rows)
    area = area_under_curve(labels, scores[rows], sampling)
    if area is None or area >= _USELESS_AUC:
        return False
    if _USELESS_AUC - area > _CLEARLY_BACKWARDS * auc_error_by_chance(labels, sampling):
        outcome = dataset.summary.class_outcome()
        positive = outcome.positive if outcome else ""
        raise InputError(
            f"higher_score_means: high scores in {quote(name)} seem to predict the opposite of "
            f"{quote(positive)}, since their AUC is {area:.2f}. {_ASK_DIRECTION}"
        )
    return True
