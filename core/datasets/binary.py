"""Columns with two values: labels, predictions and yes/no flags."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Bools, Ints
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.tables.cells import category_key, value_key
from core.tables.columns import Values, read_values
from core.tables.names import quote, quote_all

YES = frozenset({"1", "true", "yes", "y", "t"})
NO = frozenset({"0", "false", "no", "n", "f"})


@dataclass(frozen=True)
class Outcome:
    """The two values of a label, spelt as in the upload."""

    positive: str
    negative: str
    positive_is_favorable: bool = True

    @property
    def favorable(self) -> str:
        return self.positive if self.positive_is_favorable else self.negative


def quote_values(values: Values, places: list[int], sampling: Sampling) -> str:
    """Name some values in an error, but none that would point to a few people's rows."""
    people = sampling.count_people_by(values.codes)
    common = [values.names[place] for place in places if people[place] >= FEWEST_PEOPLE]
    rare = len(places) - len(common)
    holders = "rows" if sampling.people is None else "people"
    rest = [f"{rare:,} held by fewer than {FEWEST_PEOPLE} {holders}"] if rare else []
    return ", and ".join([quote_all(common), *rest] if common else rest)


def read_labels(
    name: str, cells: pl.Series, positive: str | None, favorable: str | None, sampling: Sampling
) -> tuple[Outcome, Ints]:
    """Each row's label: 1, 0, or NO_LABEL where the cell is missing."""
    values = read_values(cells)
    places = [place for place, key in enumerate(values.keys) if category_key(key)]
    if len(places) != 2:
        listed = f": {quote_values(values, places, sampling)}" if places else ""
        count = "only one value" if len(places) == 1 else f"{len(places):,} values"
        raise InputError(
            f"label: column {quote(name)} must have exactly two values, and has {count}{listed}."
        )
    keys, names = [values.keys[at] for at in places], [values.names[at] for at in places]
    if positive is None:
        if not (YES & set(keys) and (NO | {"-1"}) & set(keys)):
            raise InputError(
                f"positive_label: say which value of {quote(name)} is positive: {quote_all(names)}."
            )
        positive = "yes"
    chosen = match_value(positive, names, "positive_label")
    wanted = match_value(favorable, names, "favorable_label") if favorable else chosen
    recode = np.full(len(values.keys), NO_LABEL, dtype=np.int8)
    recode[places[chosen]], recode[places[1 - chosen]] = 1, 0
    return Outcome(names[chosen], names[1 - chosen], wanted == chosen), recode[values.codes]


def find_value(text: str, names: list[str]) -> int | None:
    """The place of the same value. Failing that, 1, true and yes match, as do 0, false and no."""
    key, keys = value_key(text), [value_key(name) for name in names]
    synonyms = next((words for words in (YES, NO) if key in words), frozenset())
    return next(
        (at for wanted in ({key}, synonyms) for at, own in enumerate(keys) if own in wanted), None
    )


def match_value(text: str, names: list[str], field: str) -> int:
    if (place := find_value(text, names)) is None:
        raise InputError(f"{field}: {quote(text)} is not one of the values {quote_all(names)}.")
    return place


def read_flags(name: str, cells: pl.Series, field: str, sampling: Sampling) -> Bools:
    """A yes/no column, in which a missing cell means no."""
    values = read_values(cells)
    odd = [at for at, key in enumerate(values.keys) if category_key(key) and key not in YES | NO]
    if odd:
        raise InputError(
            f"{field}: column {quote(name)} must hold yes/no, true/false or 1/0. "
            f"It has other values: {quote_values(values, odd, sampling)}."
        )
    return np.array([key in YES for key in values.keys])[values.codes]
