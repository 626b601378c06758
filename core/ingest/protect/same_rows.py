"""Recognise rows by their stored cells, in any order. The attribute plays no part in it."""

from functools import cached_property

import numpy as np
import polars as pl

from core.arrays import Array, Ints
from core.datasets.dataset import Rows
from core.datasets.summary import Summary
from core.tables.cells import fold
from core.tables.columns import Table

_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""An odd number with well-spread bits: 2⁶⁴ over the golden ratio."""


def mixed(bits: Array) -> Array:
    """A hash of each 64 bits."""
    spread = (bits ^ (bits >> np.uint64(32))) * _MIXER
    return np.asarray(spread ^ (spread >> np.uint64(29)))


class RowMatcher:
    def __init__(self, rows: Rows, identifiers: list[str]) -> None:
        self._rows, self._identifiers = rows, set(map(fold, identifiers))
        self._cells = {fold(name): cells for name, cells in rows.table.items()}
        self._hashes: dict[tuple[str, ...], Array] = {}

    @cached_property
    def digests(self) -> dict[str, str]:
        """An order-free digest of each column of numbers. They spare the loading of other tables.

        Unlike polars' hashes, these are the same in every version, so they can be stored.
        """
        found = {}
        for name, cells in self._cells.items():
            if cells.dtype.is_float():
                bits = mixed(cells.to_numpy().view(np.uint64))
                found[name] = f"{_order_free(bits, self._rows):016x}"
        return found

    def may_match(self, summary: Summary) -> bool:
        shared = self.digests.keys() & summary.digests.keys()
        return all(self.digests[name] == summary.digests[name] for name in shared)

    def places_in(self, other: Rows, summary: Summary) -> Ints | None:
        """Each row's place in the other table, or -1 if some other row has all the same cells.

        None unless the columns that both have hold the same rows. Other fields may have made the
        two store other columns.
        """
        theirs = {fold(name): cells for name, cells in other.table.items()}
        shared = tuple(
            n for n, cells in self._cells.items() if n in theirs and theirs[n].dtype == cells.dtype
        )
        # Any two tables of one length may have the same row numbers.
        if 2 * len(shared) < min(len(theirs), len(self._cells)) or set(shared) <= self._identifiers:
            return None
        if shared not in self._hashes:
            self._hashes[shared] = _row_hashes(self._cells, shared)
        own, their = self._hashes[shared], _row_hashes(theirs, shared)
        if _order_free(own, self._rows) != _order_free(their, other):
            return None
        places = np.full(len(own), -1)
        if self._rows.sampling.counts is None and other.sampling.counts is None:
            own_order, their_order = own.argsort(), their.argsort()
            differs = np.diff(own[own_order]) != 0
            is_alone = np.append(differs, True) & np.append(True, differs)
            places[own_order[is_alone]] = their_order[is_alone]
        return places


def _row_hashes(table: Table, names: tuple[str, ...]) -> Array:
    return (
        pl.DataFrame({str(at): table[name] for at, name in enumerate(names)}).hash_rows().to_numpy()
    )


def _order_free(hashes: Array, rows: Rows) -> int:
    """Their sum, with a counted row as often as it counts."""
    counts = rows.sampling.counts
    return int((hashes if counts is None else hashes * counts.astype(np.uint64)).sum())
