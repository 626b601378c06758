"""Read predictions that were made elsewhere, from a column of the dataset."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Bools, Floats
from core.datasets.dataset import Dataset
from core.datasets.outcome import MOST_OUTCOMES, ClassOutcome, name_sides
from core.datasets.rereading import as_written
from core.datasets.values import NO, YES, filled_places, find_value, quote_values
from core.errors import InputError
from core.fairness.measures.performance import area_under_curve, chance_spread_of_area
from core.fairness.measures.score_bins import quantile_of
from core.jobs.checks import refusal_of_identifier
from core.jobs.requests import AuditRequest
from core.report.measured import Predictions
from core.tables.cells import Rule, fold, read_number, split_bound
from core.tables.columns import Values, read_numbers, read_values, roughly_distinct, spellings
from core.tables.infer import numbers_identify
from core.tables.names import quote

_CLEARLY_BACKWARDS = 3
"""Standard errors below an AUC of 0.5. A useless score gets there once in 740 audits."""
_ASK_DIRECTION = "Give higher_score_means, the label value that high scores predict."


class _UnknownMeaningError(InputError):
    """The column's values are no labels that we know."""


def read_predictions(dataset: Dataset, request: AuditRequest) -> Predictions:
    name = dataset.summary.find_stored(request.prediction_column or "", "prediction_column")
    if request.threshold is not None or request.higher_score_means:
        predictions = _read_scores(dataset, name, request)
    else:
        try:
            predictions = _read_labels(dataset, name, request)
        except _UnknownMeaningError:
            if request.positive_prediction or not _holds_many_numbers(dataset, name):
                raise
            predictions = _read_scores(dataset, name, request)
    if predictions.undecided is None or not predictions.undecided.any():
        return replace(predictions, undecided=None)
    left_out = (
        f"Rows with no readable prediction in {quote(name)} were left out: "
        f"{dataset.sampling.count_rows(predictions.undecided):,}."
    )
    return replace(predictions, warnings=[*predictions.warnings, left_out])


def _holds_many_numbers(dataset: Dataset, name: str) -> bool:
    is_number = dataset.summary.rules[name].kind == "number"
    return is_number and roughly_distinct(dataset.table[name].drop_nans()) > 2


def _favorable(dataset: Dataset, request: AuditRequest) -> str | None:
    return request.favorable_label or dataset.spec.favorable_label


def _read_scores(dataset: Dataset, name: str, request: AuditRequest) -> Predictions:
    rule = Rule("number", decimal=dataset.spec.decimal or ".", bounds=True)
    cells = dataset.table[name]
    scores = read_numbers(cells, rule).values
    text = cells if cells.dtype == pl.String else dataset.spelt.get(name)
    undecided = np.isnan(scores)
    if undecided.all():
        raise InputError(f"prediction_column: {quote(name)} has no readable values.")
    is_included = name in dataset.spec.included_columns([name])
    if not is_included and numbers_identify(name, scores):
        raise refusal_of_identifier(name)
    threshold = request.threshold
    if threshold is None or threshold == "median":
        read = np.flatnonzero(~undecided)
        median = quantile_of(scores[read], dataset.sampling.take(read), 0.5)
        threshold = math.nextafter(median, math.inf)
    if text is not None and request.threshold is not None:
        undecided |= _spans_threshold(text, rule, threshold)
    low, high = np.nanmin(scores), np.nanmax(scores)
    span = f"The scores in {quote(name)} run from {low:.6g} to {high:.6g}."
    if request.threshold is not None and not low < threshold <= high:
        raise InputError(f"threshold: {threshold:g} gives everyone the same decision. {span}")

    outcome, high_is_positive = _outcome_of_scores(dataset, request)
    predictions = Predictions(
        outcome,
        (scores >= threshold) == high_is_positive,
        scores,
        [name],
        undecided=undecided,
        one_class_advice=f"{span} Check threshold.",
        high_is_positive=high_is_positive,
        scores_alone=request.threshold is None,
    )
    if request.higher_score_means is None and _may_run_backwards(dataset, name, scores, undecided):
        return replace(predictions, open_direction=_ASK_DIRECTION)
    return predictions


def _spans_threshold(text: pl.Series, rule: Rule, threshold: float) -> Bools:
    """Whether each cell is a bound, such as `<400`, that leaves its side of the threshold open."""
    texts, codes = spellings(
        text.set(~text.str.contains(r"[<>≤≥+]|(?i)over").fill_null(False), None)
    )
    spans = [
        bool(bound := split_bound(own))
        and (read_number(own, rule) >= threshold) == (bound is not None and bound[0] in "<≤")
        for own in texts
    ]
    return np.array(spans)[codes]


def _outcome_of_scores(dataset: Dataset, request: AuditRequest) -> tuple[ClassOutcome, bool]:
    """The outcome, and whether high scores predict its positive side."""
    summary, meaning = dataset.summary, request.higher_score_means
    favorable = _favorable(dataset, request)
    if outcome := summary.outcome:
        values = summary.label_values
        high_is_positive = not meaning or outcome.require_side(
            meaning, values, "higher_score_means"
        )
        return outcome.favoring(favorable, values), high_is_positive
    if meaning is None:
        outcome = ClassOutcome("1", "0")
        favorable = {"high": "1", "low": "0"}.get(fold(favorable or ""), favorable)
        if favorable and outcome.side_of(favorable, None) is None:
            raise InputError(
                f"favorable_label: the dataset has no label to say what {quote(favorable)} is. "
                "Give higher_score_means too, or `high` or `low` for the scores that people want."
            )
    else:
        is_other = favorable is not None and find_value(favorable, [meaning]) is None
        outcome = name_sides([meaning], [favorable] if favorable and is_other else [])
    return outcome.favoring(favorable), True


def _may_run_backwards(dataset: Dataset, name: str, scores: Floats, undecided: Bools) -> bool:
    """Scores that clearly do are refused."""
    rows = dataset.sampling.one_row_a_person()
    rows = rows[~undecided[rows]]
    rows = rows[:: max(len(rows) // 50_000, 1)]  # These give the AUC to a quarter of a point.
    labels, sampling = dataset.labels[rows], dataset.sampling.take(rows)
    area = area_under_curve(labels, scores[rows], sampling)
    if area is None or area >= 0.5:
        return False
    if 0.5 - area > _CLEARLY_BACKWARDS * chance_spread_of_area(labels, sampling):
        positive = dataset.summary.outcome.positive if dataset.summary.outcome else ""
        raise InputError(
            f"higher_score_means: high scores in {quote(name)} seem to predict the opposite of "
            f"{quote(positive)}, since their AUC is {area:.2f}. {_ASK_DIRECTION}"
        )
    return True


def _read_labels(dataset: Dataset, name: str, request: AuditRequest) -> Predictions:
    cells = dataset.table[name]
    if roughly_distinct(cells) > 100 * MOST_OUTCOMES:  # Before every spelling is looked at.
        raise _ask_meaning(name, "many values")
    values = read_values(as_written(dataset, name) if name in dataset.spelt else cells)
    filled = filled_places(values)
    if not filled:
        raise InputError(f"prediction_column: {quote(name)} has no readable values.")
    sides = _sides(dataset, name, values, filled, request)

    outcome, warnings = dataset.summary.outcome, []
    if outcome is None:
        positives, negatives = (
            [values.names[at] for at, own in sides.items() if own == side] for side in (True, False)
        )
        outcome = name_sides(positives or request.positive_prediction or ["1"], negatives)
    if len(filled) == len(sides) == 1 < len(values.keys):  # Ticks, such as "Yes" or nothing.
        (ticked,) = sides.values()
        sides = dict.fromkeys(range(len(values.keys)), not ticked) | sides
        warnings.append(
            f"Column {quote(name)} has one value and blanks, so the blanks were read as the other "
            "decision."
        )
    places = range(len(values.keys))
    return Predictions(
        outcome.favoring(_favorable(dataset, request), dataset.summary.label_values),
        np.array([sides.get(place, False) for place in places])[values.codes],
        None,
        [name],
        warnings,
        undecided=np.array([place not in sides for place in places])[values.codes],
        one_class_advice="Check positive_prediction.",
    )


def _sides(
    dataset: Dataset, name: str, values: Values, filled: list[int], request: AuditRequest
) -> dict[int, bool]:
    """For the place of each value that is a decision: whether it is the positive one."""
    names, summary = [values.names[place] for place in filled], dataset.summary
    held = quote_values(values, filled, dataset.sampling)
    given = request.positive_prediction or ([] if summary.outcome else dataset.spec.positive_label)
    if given and len(filled) <= MOST_OUTCOMES:
        chosen = [find_value(text, names) for text in given]
        if None in chosen and len(filled) > 1:
            missing = quote(given[chosen.index(None)])
            raise InputError(f"positive_prediction: {missing} is not one of the values {held}.")
        return {place: at in chosen for at, place in enumerate(filled)}

    if summary.outcome:  # They may be spelt like the labels.
        ignored = summary.label_values.ignored if summary.label_values else []
        sides = {
            place: summary.outcome.side_of(text, summary.label_values)
            for place, text in zip(filled, names, strict=True)
            if find_value(text, ignored) is None
        }
        if sides and None not in sides.values():
            return {place: bool(side) for place, side in sides.items()}
    if all(values.keys[place] in YES | NO for place in filled):
        return {place: values.keys[place] in YES for place in filled}
    raise _ask_meaning(name, held)


def _ask_meaning(name: str, held: str) -> InputError:
    return _UnknownMeaningError(
        f"prediction_column: {quote(name)} holds {held}. For scores, give threshold. For labels "
        "of its own, give positive_prediction."
    )
