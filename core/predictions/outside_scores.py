"""Read a column of scores that were made elsewhere, and cut them into decisions."""

import math

import numpy as np
import polars as pl

from core.arrays import Bools
from core.datasets.dataset import Dataset
from core.datasets.outcome import ClassOutcome, name_sides
from core.errors import InputError
from core.fairness.measures.score_bins import quantile_of
from core.findings import stop_for_questions
from core.predictions.column_direction import Sides, orient_column
from core.predictions.piles import ask_about_piles, find_piles
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.cells import Rule, fold, read_number, split_bound
from core.tables.columns import read_numbers, spellings
from core.tables.names import quote


def read_scores(dataset: Dataset, source: ColumnSource) -> Predictions:
    """Return the column's scores with their decisions. With no threshold, cut at the median.

    Stop with questions if some value may stand for no score, or if the direction is in doubt.
    """
    name = source.column
    rule = Rule("number", decimal=dataset.spec.decimal or ".", bounds=True)
    cells = dataset.table[name]
    numbers = read_numbers(cells, rule).values
    scores = np.where(np.isin(numbers, source.no_score_values), np.nan, numbers)
    undecided = np.isnan(scores)
    if undecided.all():
        raise source.unreadable()
    if source.favorable_prediction and not source.wanted_end:
        raise InputError("favorable_prediction: for scores, it is `high` or `low`.")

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

    piles = find_piles(numbers, dataset.sampling)
    outcome, high_is_positive = _outcome_of_scores(dataset, source)
    sides = Sides(
        ["high"],
        ["low"],
        scores,
        usable=~np.isnan(scores) & ~np.isin(scores, piles),
        upper_is_positive=high_is_positive,
        upper_is_wanted=source.wanted_end == "high" if source.wanted_end else None,
        are_scores=True,
    )
    orientation = orient_column(dataset, source, outcome, sides)
    stop_for_questions(ask_about_piles(source, piles) + orientation.findings)
    return Predictions(
        orientation.outcome,
        (scores >= threshold) == orientation.upper_is_positive,
        scores,
        [name],
        undecided=undecided,
        column=orientation.column,
        findings=orientation.findings,
        one_class_advice=f"{span} Check {source.threshold_field}.",
        high_is_positive=orientation.upper_is_positive,
        scores_alone=source.threshold is None,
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


def _outcome_of_scores(dataset: Dataset, source: ColumnSource) -> tuple[ClassOutcome, bool | None]:
    """Return the outcome that the scores predict, and whether high ones predict its positive class,
    which is None if nothing says so.

    A dataset with no label has no classes, so they are named after what the request says.
    """
    meaning, favorable = source.higher_score_means, source.direction.favorable
    if outcome := dataset.summary.class_outcome():
        values = dataset.summary.label_values
        high_is_positive = None
        if meaning:
            high_is_positive = outcome.require_side(meaning, values, "higher_score_means")
        return source.direction.orient(outcome, values), high_is_positive

    outcome = ClassOutcome("1", "0") if meaning is None else name_sides([meaning], [])
    if favorable is None or outcome.side_of(favorable, None) is not None:
        return outcome.favoring(favorable), True
    if fold(favorable) in ("high", "low"):
        wanted_class = outcome.positive if fold(favorable) == "high" else outcome.negative
        return outcome.favoring(wanted_class), True
    if meaning is None:
        raise InputError(
            f"favorable_label: the dataset has no label to say what {quote(favorable)} is. "
            "Give higher_score_means too, or `high` or `low` for the scores that people want."
        )
    return name_sides([meaning], [favorable]).favoring(favorable), True
