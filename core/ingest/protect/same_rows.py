"""Recognise that two datasets hold the same rows, in any order, by their stored cells.

The service adds random noise to people's groups, such as their sex. Fresh noise for the same people
would give more away, so a repeated upload reuses the earlier noisy values. The groups play no part
in the matching. A row's *count*, if it has one, is the number of identical people that it stands
for.
"""

from functools import cached_property

import numpy as np
import polars as pl

from core.arrays import Array, Ints
from core.datasets.dataset import Rows
from core.datasets.summary import Summary
from core.tables.cells import fold
from core.tables.columns import Table

_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""The hash's multiplier, an odd number with well-spread bits: 2⁶⁴ over the golden ratio."""


def hash_bits(bits: Array) -> Array:
    """Return a 64-bit hash of each 64-bit integer."""
    spread = (bits ^ (bits >> np.uint64(32))) * _MIXER
    return np.asarray(spread ^ (spread >> np.uint64(29)))


class RowMatcher:
    """Matches the rows of a new upload against those of earlier datasets.

    `identifiers` names the upload's identifier columns, which alone are no evidence of a match.
    """

    def __init__(self, rows: Rows, identifiers: list[str]) -> None:
        self._rows = rows
        self._identifiers = set(map(fold, identifiers))
        self._cells = {fold(name): cells for name, cells in rows.table.items()}
        self._hashes: dict[tuple[str, ...], Array] = {}

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of each numeric column that does not depend on the order of the rows.

        Comparing digests rules out most datasets without loading them. Unlike polars' hashes, these
        are the same in every version, so they can be stored.
        """
        digests = {}
        for name, cells in self._cells.items():
            if cells.dtype.is_float():
                bits = hash_bits(cells.to_numpy().view(np.uint64))
                digests[name] = f"{_order_free_sum(bits, self._rows):016x}"
        return digests

    def may_match(self, summary: Summary) -> bool:
        """Return whether a dataset's digests agree with these in every column that both have."""
        shared = self.digests.keys() & summary.digests.keys()
        return all(self.digests[name] == summary.digests[name] for name in shared)

    def indices_in(self, other: Rows, summary: Summary) -> Ints | None:
        """Return each row's index in the other table, or None if the tables hold different rows.

        Only the columns that both have are compared, since different upload fields may have stored
        different ones. The index is -1 for a row that has an identical twin, and for every row if
        either table has counts.
        """
        other_cells = {fold(name): cells for name, cells in other.table.items()}
        shared = tuple(
            name
            for name, cells in self._cells.items()
            if name in other_cells and other_cells[name].dtype == cells.dtype
        )
        # Identifiers alone prove nothing: any two tables of one length may share row numbers.
        if (
            2 * len(shared) < min(len(other_cells), len(self._cells))
            or set(shared) <= self._identifiers
        ):
            return None
        if shared not in self._hashes:
            self._hashes[shared] = _row_hashes(self._cells, shared)
        hashes = self._hashes[shared]
        other_hashes = _row_hashes(other_cells, shared)
        if _order_free_sum(hashes, self._rows) != _order_free_sum(other_hashes, other):
            return None
        indices = np.full(len(hashes), -1)
        if self._rows.sampling.counts is None and other.sampling.counts is None:
            order, other_order = hashes.argsort(), other_hashes.argsort()
            differs = np.diff(hashes[order]) != 0
            is_unique = np.append(differs, True) & np.append(True, differs)
            indices[order[is_unique]] = other_order[is_unique]
        return indices


def _row_hashes(table: Table, names: tuple[str, ...]) -> Array:
    """Return a hash of each row's cells in the named columns."""
    return (
        pl.DataFrame({str(index): table[name] for index, name in enumerate(names)})
        .hash_rows()
        .to_numpy()
    )


def _order_free_sum(hashes: Array, rows: Rows) -> int:
    """Add up the rows' hashes modulo 2⁶⁴, taking each as many times as its row's count."""
    counts = rows.sampling.counts
    return int((hashes if counts is None else hashes * counts.astype(np.uint64)).sum())
