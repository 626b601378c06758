"""Array types, and the one way that rows are sampled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def sample_rows(rows: int, most: int, seed: int = 0) -> Ints:
    """All of `rows` row numbers, or a repeatable random `most` of them, in rising order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def cross_count(first: Ints, second: Ints, columns: int) -> Ints:
    """How often each pair of non-negative codes occurs, with one row per code of `first`."""
    rows = int(first.max(initial=0)) + 1
    pairs = first.astype(np.int64) * columns + second
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def number_by_first_row(codes: Ints) -> Ints:
    """New codes 0, 1, 2 and so on, in the order in which the old ones first appear."""
    _, first_rows, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows)).astype(np.int32)[places]
