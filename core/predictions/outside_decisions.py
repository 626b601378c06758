"""Read a column of decisions that were made elsewhere, such as `approved` and `declined`."""

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.outcome import MAX_OUTCOMES, ClassOutcome, name_sides
from core.datasets.rereading import as_written
from core.datasets.values import NO, YES, filled_indices, find_value, quote_values
from core.errors import InputError
from core.predictions.predictions import Predictions
from core.predictions.sources import ColumnSource
from core.tables.columns import Values, read_values, roughly_distinct
from core.tables.names import quote

_MAX_SPELLINGS = 100 * MAX_OUTCOMES
"""The most distinct cells that are read one by one. It leaves room for many spellings of each
decision, and turns a column of scores away before that slow step."""

Sides = dict[int, bool]
"""For the index of each distinct value that is a decision, whether it is the positive one."""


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
    filled = filled_indices(values)
    if not filled:
        raise source.unreadable()
    sides = _find_sides(dataset, source, values, filled)
    outcome = dataset.summary.class_outcome() or _name_outcome(source, values, sides)

    indices, warnings = range(len(values.keys)), []
    has_blanks = len(filled) < len(values.keys)
    if has_blanks and len(filled) == len(sides) == 1:  # A column of ticks: "Yes", or nothing.
        (ticked_side,) = sides.values()
        sides = dict.fromkeys(indices, not ticked_side) | sides
        warnings.append(
            f"Column {quote(name)} has one value and blanks, so the blanks were read as the other "
            "decision."
        )
    return Predictions(
        source.direction.orient(outcome, dataset.summary.label_values),
        np.array([sides.get(index, False) for index in indices])[values.codes],
        columns=[name],
        warnings=warnings,
        undecided=np.array([index not in sides for index in indices])[values.codes],
        one_class_advice="Check positive_prediction.",
        is_outside=True,
    )


def _find_sides(dataset: Dataset, source: ColumnSource, values: Values, filled: list[int]) -> Sides:
    """Work out which values are positive. `filled` has the indices of those that are not blank.

    The user's list of positive values is tried first. Next the values are matched with those of the
    dataset's label column, and last with words for yes and no.
    """
    outcome, label_values = dataset.summary.class_outcome(), dataset.summary.label_values
    names = [values.names[index] for index in filled]
    quoted = quote_values(values, filled, dataset.sampling)

    positives = source.positive_prediction or ([] if outcome else dataset.spec.positive_label)
    if positives and len(filled) <= MAX_OUTCOMES:
        matches = [find_value(text, names) for text in positives]
        if None in matches and len(filled) > 1:
            missing = quote(positives[matches.index(None)])
            raise InputError(f"positive_prediction: {missing} is not one of the values {quoted}.")
        return {index: position in matches for position, index in enumerate(filled)}

    if outcome:
        ignored = label_values.ignored if label_values else []
        sides = {
            index: outcome.side_of(text, label_values)
            for index, text in zip(filled, names, strict=True)
            if find_value(text, ignored) is None
        }
        if sides and None not in sides.values():
            return {index: bool(side) for index, side in sides.items()}

    if all(values.keys[index] in YES | NO for index in filled):
        return {index: values.keys[index] in YES for index in filled}
    raise _unknown_meaning(source, quoted)


def _name_outcome(source: ColumnSource, values: Values, sides: Sides) -> ClassOutcome:
    """Name the two decisions after the column's values, for a dataset that has no label."""
    positives = [values.names[index] for index, is_positive in sides.items() if is_positive]
    negatives = [values.names[index] for index, is_positive in sides.items() if not is_positive]
    return name_sides(positives or source.positive_prediction or ["1"], negatives)


def _unknown_meaning(source: ColumnSource, contents: str) -> UnknownMeaningError:
    """Return the refusal that asks the user what the column's contents mean."""
    return UnknownMeaningError(
        source.fault(
            f"holds {contents}. For scores, give {source.threshold_field}. For labels of its "
            "own, give positive_prediction."
        )
    )
