"""Names for NumPy array types, and helpers for sampling rows and counting integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def sample_rows(rows: int, max_rows: int, seed: int = 0) -> Ints:
    """Return the indices of at most `max_rows` out of `rows` rows, in rising order.

    If there are too many rows, the choice is random, and the same for the same seed.
    """
    if rows <= max_rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, max_rows, replace=False))


def cross_count(first: Ints, second: Ints, columns: int) -> Ints:
    """Return the contingency table of two arrays of non-negative integer codes.

    It has a row for each code of `first`. `columns` is the number of codes that `second` can take.
    """
    rows = int(first.max(initial=0)) + 1
    pairs = first.astype(np.int64) * columns + second
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def number_by_first_row(codes: Ints) -> Ints:
    """Renumber codes as 0, 1, 2 and so on, in the order in which they first appear."""
    _, first_rows, indices = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows)).astype(np.int32)[indices]
