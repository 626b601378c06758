"""Read a column of decisions that were made elsewhere, such as `approved` and `declined`."""

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.outcome import MAX_OUTCOMES, ClassOutcome, name_sides
from core.datasets.rereading import as_written
from core.datasets.values import NO, YES, filled_indices, find_value, quote_values
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.findings import stop_for_questions
from core.predictions.column_direction import Sides, orient_column
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.cells import value_key
from core.tables.columns import Values, read_values, roughly_distinct
from core.tables.names import quote

_MAX_SPELLINGS = 100 * MAX_OUTCOMES
"""The most distinct cells that are read one by one. It leaves room for many spellings of each
decision, and turns a column of scores away before that slow step."""

_Split = dict[int, bool]
"""For the index of each distinct value that is a decision, whether it is on the *upper side*: a
yes, a value that the request lists, or one that is spelt like the positive label."""


class UnknownMeaningError(InputError):
    """Nothing says which of the column's values are positive. They may be scores."""


def read_decisions(dataset: Dataset, source: ColumnSource) -> Predictions:
    """Return the column's decisions. A row whose value is neither decision is undecided.

    Where the dataset kept the column's original text (in `spelt`), that text is read.
    """
    name = source.column
    cells = dataset.table[name]
    if roughly_distinct(cells) > _MAX_SPELLINGS:
        raise _unknown_meaning(source, "many values")
    values = read_values(as_written(dataset, name) if name in dataset.spelt else cells)
    written = filled_indices(values)
    codes = {value_key(str(code)) for code in source.no_score_values}
    filled = [index for index in written if values.keys[index] not in codes]
    if not filled:
        raise source.unreadable()
    split, is_tied = _split_values(dataset, source, values, filled)
    outcome = dataset.summary.class_outcome() or _name_outcome(source, values, split)
    upper, lower = (_names_on_side(dataset, values, split, side) for side in (True, False))
    upper_is_wanted = _wanted_side(dataset, source, values, split)

    indices, warnings = range(len(values.keys)), []
    has_blanks = len(written) < len(values.keys)
    if has_blanks and len(written) == len(split) == 1:  # A column of ticks: "Yes", or nothing.
        (ticked_side,) = split.values()
        split = dict.fromkeys(indices, not ticked_side) | split
        warnings.append(
            f"Column {quote(name)} has one value and blanks, so the blanks were read as the other "
            "decision."
        )
    is_upper = np.array([split.get(index, False) for index in indices])[values.codes]
    decided = np.array([index in split for index in indices])[values.codes]
    if _are_yes_or_no(values, filled):  # The file may have only one of the two words.
        upper, lower = upper or [_opposite_word(lower)], lower or [_opposite_word(upper)]
    tie = True if is_tied or dataset.summary.outcome is None else None
    sides = Sides(upper, lower, is_upper.astype(np.float64), decided, tie, upper_is_wanted)
    outcome = source.direction.orient(outcome, dataset.summary.label_values)
    orientation = orient_column(dataset, source, outcome, sides)
    stop_for_questions(orientation.findings)
    return Predictions(
        orientation.outcome,
        is_upper == orientation.upper_is_positive,
        columns=[name],
        warnings=warnings,
        undecided=~decided,
        column=orientation.column,
        findings=orientation.findings,
        one_class_advice="Check favorable_prediction and positive_prediction.",
    )


def read_label(dataset: Dataset, source: ColumnSource) -> Predictions:
    """Return the label as the decisions that were really made. A row with no label is undecided."""
    outcome, values = dataset.summary.class_outcome(), dataset.summary.label_values
    assert outcome is not None  # The plan found a label.
    for text in source.positive_prediction:
        if not outcome.require_side(text, values, "positive_prediction"):
            raise InputError(
                f"positive_prediction: {quote(text)} is not the label's positive value. For the "
                "value that people want, give favorable_prediction."
            )
    wanted = {
        outcome.require_side(text, values, "favorable_prediction")
        for text in source.favorable_prediction
    }
    if len(wanted) > 1:
        raise InputError("favorable_prediction: it has both positive and negative labels.")
    is_positive = dataset.labels == 1
    sides = Sides(
        [outcome.positive],
        [outcome.negative],
        is_positive.astype(np.float64),
        dataset.labelled,
        upper_is_positive=True,
        upper_is_wanted=wanted.pop() if wanted else None,
    )
    orientation = orient_column(dataset, source, source.direction.orient(outcome, values), sides)
    return Predictions(
        orientation.outcome,
        is_positive,
        columns=[source.column],
        undecided=~dataset.labelled,
        column=orientation.column.model_copy(update={"is_label": True}),
        findings=orientation.findings,
    )


def _split_values(
    dataset: Dataset, source: ColumnSource, values: Values, filled: list[int]
) -> tuple[_Split, bool]:
    """Divide the values into two sides. Also return whether the upper side is known to predict the
    positive label. `filled` has the indices of the values that are not blank.

    The user's list of positive values is tried first. Next the values are matched with those of the
    dataset's label, then with words for yes and no, and last with `favorable_prediction`. A yes
    that matches the label's yes says nothing, since `approved` and `defaulted` are both spelt so.
    """
    outcome, label_values = dataset.summary.class_outcome(), dataset.summary.label_values
    positives = source.positive_prediction or ([] if outcome else dataset.spec.positive_label)
    if positives and len(filled) <= MAX_OUTCOMES:
        return _split_by_list(dataset, values, filled, positives, "positive_prediction"), True

    if outcome:
        ignored = label_values.ignored if label_values else []
        sides = {
            index: outcome.side_of(values.names[index], label_values)
            for index in filled
            if find_value(values.names[index], ignored) is None
        }
        if sides and None not in sides.values():
            split = {index: bool(side) for index, side in sides.items()}
            return split, not _are_yes_or_no(values, list(split))

    if _are_yes_or_no(values, filled):
        return {index: values.keys[index] in YES for index in filled}, False
    wanted = source.favorable_prediction
    is_about_scores = source.wanted_end and dataset.summary.rules[source.column].kind == "number"
    if wanted and not is_about_scores and len(filled) <= MAX_OUTCOMES:
        return _split_by_list(dataset, values, filled, wanted, "favorable_prediction"), False
    raise _unknown_meaning(source, quote_values(values, filled, dataset.sampling))


def _split_by_list(
    dataset: Dataset, values: Values, indices: list[int], texts: list[str], field: str
) -> _Split:
    """Return, for each of these values, whether the request's `field` lists it in `texts`.

    Refuse a text that is none of them, unless the column has only one value.
    """
    names = [values.names[index] for index in indices]
    matches = [find_value(text, names) for text in texts]
    if None in matches and len(indices) > 1:
        missing, held = texts[matches.index(None)], quote_values(values, indices, dataset.sampling)
        raise InputError(f"{field}: {quote(missing)} is not one of the values {held}.")
    return {index: position in matches for position, index in enumerate(indices)}


def _wanted_side(
    dataset: Dataset, source: ColumnSource, values: Values, split: _Split
) -> bool | None:
    """Return whether `favorable_prediction` names the upper side, or None if it was not given.

    Refuse a list that has values from both sides, or that leaves out a common value of its own.
    """
    wanted, indices = source.favorable_prediction, list(split)
    if not wanted:
        return None
    if source.wanted_end and _are_yes_or_no(values, indices):
        wanted = ["yes" if source.wanted_end == "high" else "no"]
    listed = _split_by_list(dataset, values, indices, wanted, "favorable_prediction")
    people = dataset.sampling.count_people_by(values.codes)
    checked = [index for index in indices if listed[index] or people[index] >= MIN_PEOPLE]
    agreements = {listed[index] == split[index] for index in checked or indices}
    if len(agreements) > 1:
        positives = [index for index in indices if split[index]]
        raise InputError(
            "favorable_prediction: it must list either all the positive values, or all the others. "
            f"The positive ones are {quote_values(values, positives, dataset.sampling)}."
        )
    return agreements.pop()


def _are_yes_or_no(values: Values, indices: list[int]) -> bool:
    """Return whether each of these values is a word or a digit for yes or no."""
    return all(values.keys[index] in YES | NO for index in indices)


def _opposite_word(names: list[str]) -> str:
    """Return "no" for words that mean yes, and "yes" for words that mean no."""
    return "yes" if find_value("yes", names) is None else "no"


def _names_on_side(dataset: Dataset, values: Values, split: _Split, is_upper: bool) -> list[str]:
    """Return the names of the values on one side, in alphabetical order.

    Where it has several, those that only a few people have are left out, since they could identify
    those people.
    """
    indices = [index for index, side in split.items() if side == is_upper]
    if len(indices) > 1:
        people = dataset.sampling.count_people_by(values.codes)
        indices = [index for index in indices if people[index] >= MIN_PEOPLE]
    return sorted(values.names[index] for index in indices)


def _name_outcome(source: ColumnSource, values: Values, split: _Split) -> ClassOutcome:
    """Name the two decisions after the column's values, for a dataset that has no label."""
    positives, negatives = (
        [values.names[index] for index, side in split.items() if side == is_upper]
        for is_upper in (True, False)
    )
    return name_sides(positives or source.positive_prediction or ["1"], negatives)


def _unknown_meaning(source: ColumnSource, contents: str) -> UnknownMeaningError:
    """Return the refusal that asks the user what the column's contents mean."""
    return UnknownMeaningError(
        source.fault(
            f"holds {contents}. For scores, give {source.threshold_field}. For decisions, "
            "give favorable_prediction, the values that people want, or give positive_prediction."
        )
    )
