"""Read the label column: which of its values are positive, and which people want."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.outcome import MOST_OUTCOMES, ClassOutcome, LabelValues, name_sides
from core.datasets.spec import DatasetSpec
from core.datasets.values import NO, YES, filled_places, find_value, quote_values
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.tables.columns import Values, read_values
from core.tables.names import quote, quote_all


@dataclass(frozen=True)
class Labels:
    outcome: ClassOutcome | None
    values: LabelValues | None
    by_row: Ints
    """1, 0 or NO_LABEL."""
    warnings: list[str]


def read_labels(name: str, cells: pl.Series, spec: DatasetSpec, sampling: Sampling) -> Labels:
    if cells.n_unique() > 100 * MOST_OUTCOMES:  # Before every spelling is looked at.
        raise _too_many(name)
    values = read_values(cells)
    filled = filled_places(values)
    if len(filled) > MOST_OUTCOMES:
        raise _too_many(name)
    ignored = _places(spec.ignore_label, values, filled, "ignore_label", sampling)
    counted = [place for place in filled if place not in ignored]
    # In a column of ticks, such as "Yes" or nothing, the blanks are the other value.
    blanks = [place for place in range(len(values.keys)) if place not in filled]
    has_ticks = len(filled) == 1 and bool(blanks) and bool(spec.positive_label)
    if not has_ticks:
        _require_two_sides(name, values, counted, spec, sampling)
    given = spec.positive_label or [_default_positive(name, values, counted)]
    positives = _places(given, values, counted, "positive_label", sampling)
    negatives = [place for place in counted if place not in positives]
    if not negatives and not has_ticks:
        raise InputError(f"positive_label: it lists every value of {quote(name)}.")

    recode = np.full(len(values.keys), NO_LABEL, dtype=np.int8)
    recode[positives], recode[blanks if has_ticks else negatives] = 1, 0
    sides = LabelValues(
        positive=[values.names[place] for place in positives],
        negative=[values.names[place] for place in negatives],
        ignored=[values.names[place] for place in ignored],
    )
    outcome = name_sides(sides.positive, sides.negative).favoring(spec.favorable_label, sides)
    labels, warnings = recode[values.codes], []
    if has_ticks:
        warnings.append(f"Blanks in {quote(name)} were read as negative.")
    if unlabelled := sampling.count_rows(labels == NO_LABEL):
        warnings.append(
            f"Rows with no value{' or an ignored one' * bool(ignored)} in {quote(name)}: "
            f"{unlabelled:,}. Audits count them in selection rates. Training leaves them out."
        )
    return Labels(outcome, sides, labels, warnings)


def _too_many(name: str) -> InputError:
    return InputError(
        f"label: column {quote(name)} has more than {MOST_OUTCOMES} values. A label is one of a "
        "few outcomes. To audit a score, name it as prediction_column."
    )


def _places(
    given: list[str], values: Values, among: list[int], field: str, sampling: Sampling
) -> list[int]:
    names, places = [values.names[place] for place in among], set()
    for text in given:
        if (found := find_value(text, names)) is None:
            held = quote_values(values, among, sampling)
            raise InputError(f"{field}: {quote(text)} is not one of the values {held}.")
        places.add(among[found])
    return sorted(places)


def _require_two_sides(
    name: str, values: Values, counted: list[int], spec: DatasetSpec, sampling: Sampling
) -> None:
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
    keys = {values.keys[place] for place in counted}
    if YES & keys and (NO | {"-1"}) & keys:
        return "yes"
    names = quote_all(values.names[place] for place in counted)
    raise InputError(f"positive_label: say which value of {quote(name)} is positive: {names}.")
