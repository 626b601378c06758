"""Recognise a batch of rows that is sent to a monitor again, so that it counts only once.

A monitor follows a model over batches of new rows. A repeated batch may come in another order, and
with or without its labels.
"""

import hashlib

import numpy as np
import polars as pl

from core.arrays import Array
from core.datasets.dataset import Dataset
from core.ingest.protect.same_rows import hash_bits
from core.tables.cells import fold
from core.tables.columns import spellings

_MIN_DISTINCT_ROWS = 50
"""The fewest distinct rows that identify a batch in any order. Two real batches with fewer kinds of
row could have the same number of each by chance."""


def digest_of(dataset: Dataset, columns: list[str], *, with_labels: bool = False) -> str | None:
    """Return a fingerprint of the dataset's rows in these columns.

    `with_labels` adds the label, for a monitor whose decisions are the labels themselves.

    It is a sum of the rows' hashes, so their order does not matter. With few distinct rows, the
    order and each person's true group, such as their sex, are hashed too. A *protected* dataset has
    its groups randomized for privacy, and keeps neither the order nor the true groups. With few
    distinct rows it cannot be told from another batch, so the result is None.
    """
    cells = {fold(name): column for name, column in dataset.table.items()}
    hashes = np.zeros(dataset.sampling.rows, dtype=np.uint64)
    if with_labels:
        hashes = hash_bits(dataset.labels.astype(np.uint64))
    for name in sorted(cells.keys() & set(map(fold, columns))):
        hashes = hash_bits(hashes + _cell_bits(cells[name]) + np.uint64(1))
    if pl.Series(hashes).n_unique() < _MIN_DISTINCT_ROWS:
        if dataset.spec.is_protected:
            return None
        # An unprotected dataset keeps the file's order and true groups, which tell batches apart.
        true_answers = (dataset.truth or dataset.attribute).answers
        for values in (np.arange(len(hashes)), *true_answers.T):
            hashes = hash_bits(hashes + values.astype(np.uint64))
    counts = dataset.sampling.counts
    total = (hashes if counts is None else hashes * counts.astype(np.uint64)).sum()
    return f"{dataset.sampling.count_rows()}-{total:016x}"


def _cell_bits(cells: pl.Series) -> Array:
    """Return 64 bits for each cell: a float's bits, or a hash of any other cell's text.

    Unlike polars' hashes, these are the same in every version.
    """
    if cells.dtype.is_float():
        return cells.cast(pl.Float64).fill_nan(None).to_numpy().view(np.uint64)
    texts, codes = spellings(cells)
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype=np.uint64)[codes]
