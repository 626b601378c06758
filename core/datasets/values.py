"""Match and quote the values of columns that have only a few: labels, predictions and flags.

Such a column is read into `Values`, which lists its distinct values. Each has a *key*, the
normalized text by which values are compared, and a *name*, its spelling in the file.
"""

import numpy as np
import polars as pl

from core.arrays import Bools
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.cells import SQL_NULL, category_key, value_key
from core.tables.columns import Values, read_values
from core.tables.names import quote, quote_all

YES = frozenset({"1", "true", "yes", "y", "t"})
"""The keys that mean yes."""
NO = frozenset({"0", "false", "no", "n", "f"})
"""The keys that mean no."""


def filled_indices(values: Values) -> list[int]:
    """Return the indices of the values that are neither blank nor a word for a missing cell."""
    return [index for index, key in enumerate(values.keys) if category_key(key) and key != SQL_NULL]


def quote_values(values: Values, indices: list[int], sampling: Sampling) -> str:
    """List the values at these indices for an error message.

    A value that only a few people have could identify them, so it is counted and not quoted.
    """
    people = sampling.count_people_by(values.codes)
    common = [values.names[index] for index in indices if people[index] >= MIN_PEOPLE]
    rare_count = len(indices) - len(common)
    parts = [quote_all(common)] if common else []
    if rare_count:
        holders = "rows" if sampling.people is None else "people"
        parts.append(f"{rare_count:,} held by fewer than {MIN_PEOPLE} {holders}")
    return ", and ".join(parts)


def find_value(text: str, names: list[str]) -> int | None:
    """Return the index of the name that means the same as `text`, or None.

    An equal value comes first. Failing that, 1, true and yes match, as do 0, false and no.
    """
    key = value_key(text)
    keys = [value_key(name) for name in names]
    if key in keys:
        return keys.index(key)
    synonyms = next((words for words in (YES, NO) if key in words), frozenset())
    return next((index for index, other in enumerate(keys) if other in synonyms), None)


def read_flags(name: str, cells: pl.Series, field: str, sampling: Sampling) -> Bools:
    """Read a yes/no column as a mask, in which a missing cell means no. Refuse any other value.

    `field` is the upload field that named the column, for the error message.
    """
    values = read_values(cells)
    invalid = [index for index in filled_indices(values) if values.keys[index] not in YES | NO]
    if invalid:
        raise InputError(
            f"{field}: column {quote(name)} must hold yes/no, true/false or 1/0. "
            f"It has other values: {quote_values(values, invalid, sampling)}."
        )
    return np.array([key in YES for key in values.keys])[values.codes]
