"""Recognise a batch that is sent again, in any order and with or without its labels."""

import hashlib

import numpy as np
import polars as pl

from core.arrays import Array
from core.datasets.dataset import Dataset
from core.ingest.protect.same_rows import mixed
from core.tables.cells import fold
from core.tables.columns import spellings

_DISTINCT_ROWS = 50
"""Two real batches with fewer kinds of row could have the same number of each by chance."""


def digest_of(dataset: Dataset, columns: list[str]) -> str | None:
    """Of these columns. None if the rows cannot be told from another batch's."""
    cells = {fold(name): own for name, own in dataset.table.items()}
    hashes = np.zeros(dataset.sampling.rows, dtype=np.uint64)
    for name in sorted(cells.keys() & set(map(fold, columns))):
        hashes = mixed(hashes + _bits(cells[name]) + np.uint64(1))
    if pl.Series(hashes).n_unique() < _DISTINCT_ROWS:
        if dataset.spec.is_protected:
            return None
        # The other modes keep the file's order and its true values, and those tell batches apart.
        for own in (np.arange(len(hashes)), *(dataset.truth or dataset.attribute).answers.T):
            hashes = mixed(hashes + own.astype(np.uint64))
    counts = dataset.sampling.counts
    total = (hashes if counts is None else hashes * counts.astype(np.uint64)).sum()
    return f"{dataset.sampling.count_rows()}-{total:016x}"


def _bits(cells: pl.Series) -> Array:
    """Unlike polars' hashes, these are the same in every version."""
    if cells.dtype.is_float():
        return cells.cast(pl.Float64).fill_nan(None).to_numpy().view(np.uint64)
    texts, codes = spellings(cells)
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype=np.uint64)[codes]
