"""Measure whether rows that share a value of one column are alike in another.

The first column's values are *keys*. Rows that share a key are compared with each other, and with
the rows of the next key. Where a column measures something, such as age, the two comparisons come
out the same. Where its values only name something, such as a person or a branch, they differ
(statistics.md, "People and codes").
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints, cross_count

_STANDARD_ERRORS = 4
"""How clearly the two comparisons must differ. A table has many pairs of columns, so chance must
pass only once in many thousand tries."""
_MIN_EFFECT = 0.1
"""How much of the way to complete agreement the rows of one key must go, beyond their neighbours.
In a large table even first names say a little about age, and that must not count."""


@dataclass(frozen=True)
class Likeness:
    """How often two rows agree in a column. Each array has an entry for each key that recurs."""

    within: Floats
    """The chance that two rows of this key agree."""
    shares: Floats
    """The share of this key's rows that have each value, with a column for each value."""
    repeats: int
    """How many rows are not the first of their key."""

    @classmethod
    def of(cls, keys: Ints, codes: Ints) -> Self | None:
        """Compare the rows' `codes`, with the keys in rising order. A negative one is a blank.

        The result is None if fewer than two keys recur.
        """
        filled = (keys >= 0) & (codes >= 0)
        counts = cross_count(keys[filled], codes[filled], int(codes.max(initial=0)) + 1)
        counts = counts[counts.sum(axis=1) > 1]
        if len(counts) < 2:
            return None
        sizes = counts.sum(axis=1)
        within = (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1))
        return cls(within, counts / sizes[:, None], int(sizes.sum()) - len(sizes))

    @property
    def by_chance(self) -> float:
        """The chance that the rows of two random keys agree."""
        return float((self.shares.mean(axis=0) ** 2).sum())

    @property
    def with_next(self) -> Floats:
        """For each key but the last, the chance that its row agrees with one of the next key."""
        return np.asarray((self.shares[:-1] * self.shares[1:]).sum(axis=1))

    def standard_error(self, by_key: Floats) -> float:
        """Return the error of a mean over keys. One more disagreement keeps it above zero."""
        return float(np.sqrt(by_key.var() / len(by_key) + 1 / self.repeats**2))

    def stands_out(self) -> bool:
        """Return whether a key's rows are clearly more alike than neighbours are, or clearly less
        alike, as one person's months are."""
        within, with_next = (self.within[:-1] + self.within[1:]) / 2, self.with_next
        excess, neighbours = (within - with_next).mean(), with_next.mean()
        is_large = excess > _MIN_EFFECT * (1 - neighbours) or excess < -neighbours / 2
        error = self.standard_error(within - with_next)
        return bool(is_large and abs(excess) > _STANDARD_ERRORS * error)
