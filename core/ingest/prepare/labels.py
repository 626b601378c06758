"""Read the label column, which records each row's outcome, as positive, negative or no label."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.outcome import MAX_OUTCOMES, ClassOutcome, LabelValues, name_sides
from core.datasets.spec import DatasetSpec
from core.datasets.values import NO, YES, filled_indices, find_value, quote_values
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.findings import QuestionsError, choice, question
from core.ingest.prepare.sheet import Sheet
from core.tables.columns import Values, read_values, roughly_distinct
from core.tables.names import find_column, quote, quote_all


@dataclass(frozen=True)
class Labels:
    """A table's labels, and how they were read."""

    outcome: ClassOutcome | None
    """The names of the positive and negative sides, and which one people want. None with no label
    column."""
    values: LabelValues | None
    """Which of the file's values count as positive, negative and ignored. None with no label
    column."""
    by_row: Ints
    """Each row's label: 1 for positive, 0 for negative, or NO_LABEL."""
    warnings: list[str]


def read_labels(sheet: Sheet, spec: DatasetSpec, sampling: Sampling) -> Labels:
    """Read the label column as the upload's fields say. With none, every row is unlabelled.

    Ask which value is positive if the fields do not say, and refuse a column with one side.
    """
    if not spec.label:
        return Labels(None, None, np.full(sampling.rows, NO_LABEL, dtype=np.int8), [])
    name = find_column(spec.label, sheet.table, "label")
    values = sheet.once(("values", name), lambda: _read_few_values(name, sheet.table[name]))
    return _read_sides(name, values, spec, sampling)


def _read_few_values(name: str, cells: pl.Series) -> Values:
    """Return a column's distinct values. Refuse one with far too many to be a label."""
    # This cheap check comes first, because reading the values visits every spelling.
    if roughly_distinct(cells) > 100 * MAX_OUTCOMES:
        raise _too_many(name)
    return read_values(cells)


def _read_sides(name: str, values: Values, spec: DatasetSpec, sampling: Sampling) -> Labels:
    """Sort the label's values into positive, negative and ignored ones, and code each row."""
    filled = filled_indices(values)
    if len(filled) > MAX_OUTCOMES:
        raise _too_many(name)
    ignored = _find_indices(spec.ignore_label, values, filled, "ignore_label", sampling)
    counted = [index for index in filled if index not in ignored]
    # In a column of ticks, such as "Yes" or nothing, the blanks are the other value.
    blanks = [index for index in range(len(values.keys)) if index not in filled]
    has_ticks = len(filled) == 1 and bool(blanks) and bool(spec.positive_label)
    if not has_ticks:
        _require_two_sides(name, values, counted, spec, sampling)
    positive_names = spec.positive_label or [_default_positive(name, values, counted)]
    positives = _find_indices(positive_names, values, counted, "positive_label", sampling)
    negatives = [index for index in counted if index not in positives]
    if not negatives and not has_ticks:
        raise InputError(f"positive_label: it lists every value of {quote(name)}.")

    recode = np.full(len(values.keys), NO_LABEL, dtype=np.int8)
    recode[positives] = 1
    recode[blanks if has_ticks else negatives] = 0
    sides = LabelValues(
        positive=[values.names[index] for index in positives],
        negative=[values.names[index] for index in negatives],
        ignored=[values.names[index] for index in ignored],
    )
    outcome = name_sides(sides.positive, sides.negative).favoring(spec.favorable_label, sides)
    labels = recode[values.codes]
    warnings = []
    if has_ticks:
        warnings.append(f"Blanks in {quote(name)} were read as negative.")
    if unlabelled := sampling.count_rows(labels == NO_LABEL):
        or_ignored = " or an ignored one" if ignored else ""
        warnings.append(
            f"Rows with no value{or_ignored} in {quote(name)}: "
            f"{unlabelled:,}. Audits of other columns count them in selection rates. Training "
            "leaves them out."
        )
    return Labels(outcome, sides, labels, warnings)


def _too_many(name: str) -> InputError:
    """Return the error for a column that has too many values to be a label."""
    return InputError(
        f"label: column {quote(name)} has more than {MAX_OUTCOMES} values. A label is one of a "
        "few outcomes. To audit a score, name it as prediction_column."
    )


def _find_indices(
    texts: list[str], values: Values, among: list[int], field: str, sampling: Sampling
) -> list[int]:
    """Return the sorted indices of the values that `texts` name. Refuse any outside `among`.

    `field` is the upload field that the texts came from, for the error message.
    """
    names = [values.names[index] for index in among]
    indices = set()
    for text in texts:
        if (position := find_value(text, names)) is None:
            held = quote_values(values, among, sampling)
            raise InputError(f"{field}: {quote(text)} is not one of the values {held}.")
        indices.add(among[position])
    return sorted(indices)


def _require_two_sides(
    name: str, values: Values, counted: list[int], spec: DatasetSpec, sampling: Sampling
) -> None:
    """Refuse a label unless it has two values, or has more and the positive ones are stated.

    `counted` has the indices of the values that are neither blank nor ignored.
    """
    if len(counted) == 2 or (len(counted) > 2 and spec.positive_label):
        return
    listed = f": {quote_values(values, counted, sampling)}" if counted else ""
    count = "only one value" if len(counted) == 1 else f"{len(counted):,} values"
    advice = "If a blank means the other outcome, give that value as positive_label."
    if len(counted) > 2:
        advice = (
            "List the positive ones in positive_label, and any that are no outcome in ignore_label."
        )
    raise InputError(f"label: column {quote(name)} has {count}{listed}. {advice}")


def _default_positive(name: str, values: Values, counted: list[int]) -> str:
    """Return "yes", which also matches 1 and true, for a yes/no label. Ask about any other."""
    keys = {values.keys[index] for index in counted}
    if YES & keys and (NO | {"-1"}) & keys:
        return "yes"
    names = [values.names[index] for index in counted]
    message = f"positive_label: say which value of {quote(name)} is positive: {quote_all(names)}."
    choices = (choice(f"{quote(text)} is positive", positive_label=[text]) for text in names)
    raise QuestionsError([question("which_label_is_positive", [name], message, *choices)])
