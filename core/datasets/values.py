"""Match and quote the values of labels, predictions and yes/no flags."""

import numpy as np
import polars as pl

from core.arrays import Bools
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.cells import SQL_NULL, category_key, value_key
from core.tables.columns import Values, read_values
from core.tables.names import quote, quote_all

YES = frozenset({"1", "true", "yes", "y", "t"})
NO = frozenset({"0", "false", "no", "n", "f"})


def filled_places(values: Values) -> list[int]:
    return [at for at, key in enumerate(values.keys) if category_key(key) and key != SQL_NULL]


def quote_values(values: Values, places: list[int], sampling: Sampling) -> str:
    """Name some values in an error, but none that would point to a few people's rows."""
    people = sampling.count_people_by(values.codes)
    common = [values.names[place] for place in places if people[place] >= FEWEST_PEOPLE]
    rare = len(places) - len(common)
    holders = "rows" if sampling.people is None else "people"
    rest = [f"{rare:,} held by fewer than {FEWEST_PEOPLE} {holders}"] if rare else []
    return ", and ".join([quote_all(common), *rest] if common else rest)


def find_value(text: str, names: list[str]) -> int | None:
    """The place of the same value. Failing that, 1, true and yes match, as do 0, false and no."""
    key, keys = value_key(text), [value_key(name) for name in names]
    synonyms = next((words for words in (YES, NO) if key in words), frozenset())
    return next(
        (at for wanted in ({key}, synonyms) for at, own in enumerate(keys) if own in wanted), None
    )


def read_flags(name: str, cells: pl.Series, field: str, sampling: Sampling) -> Bools:
    """A yes/no column, in which a missing cell means no."""
    values = read_values(cells)
    odd = [at for at in filled_places(values) if values.keys[at] not in YES | NO]
    if odd:
        raise InputError(
            f"{field}: column {quote(name)} must hold yes/no, true/false or 1/0. "
            f"It has other values: {quote_values(values, odd, sampling)}."
        )
    return np.array([key in YES for key in values.keys])[values.codes]
