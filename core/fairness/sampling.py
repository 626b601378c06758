"""How the rows were sampled (statistics.md, "Weights, counts, people and clusters")."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It loads `sparse` on first use, which keeps the command line quick.

from core.arrays import Array, Bools, Floats, Ints, number_by_first_row, sample_rows

_CLUSTERS_TO_KEEP_WHOLE = 150
"""With this many, a fifth of them is 30, which is enough to give the held-out rows an interval."""


@dataclass(frozen=True)
class Units:
    """Sets of rows that were sampled together. A variance adds up the squares of their totals."""

    members: "scipy.sparse.csr_array"
    """By unit and row: 1 where the row is in the unit."""
    factor: float
    """What the sum of squares is multiplied by."""

    @classmethod
    def of(cls, codes: Ints, sign: int = 1) -> "Units":
        rows = np.arange(len(codes), dtype=np.int32)
        members = scipy.sparse.csr_array((np.ones(len(codes), np.float32), (codes, rows)))
        count = int(np.count_nonzero(np.diff(members.indptr)))
        # The usual m / (m - 1), since the totals are taken about their own mean.
        return cls(members, sign * count / max(count - 1, 1))


@dataclass(frozen=True)
class Sampling:
    """With every field left out, the rows are independent people of equal weight."""

    rows: int
    weights: Floats | None = None
    """By row: how much of the population it stands for. Only the proportions matter."""
    counts: Array | None = None
    """By row: how many identical rows it stands for."""
    people: Ints | None = None
    """By row: a number from 0, shared by the rows of one person."""
    clusters: Ints | None = None
    """By row: a number from 0, shared by rows that were sampled together."""

    def take(self, places: Ints) -> "Sampling":
        fields: list[Array | None] = [self.weights, self.counts, self.people, self.clusters]
        return Sampling(len(places), *(None if own is None else own[places] for own in fields))

    def simplified(self) -> "Sampling":
        """Return this without the fields that change nothing, such as weights that are equal."""
        weights, counts, people = self.weights, self.counts, self.people
        if weights is not None and weights.min() == weights.max():
            weights = None
        if counts is not None and counts.max() == 1:
            counts = None
        if self.count_people() == self.count_rows():
            people = None
        return Sampling(self.rows, weights, counts, people, self.clusters)

    @property
    def independent(self) -> bool:
        return self.people is None and self.clusters is None

    @cached_property
    def mass(self) -> Array | None:
        """By row: its weight times its count. None where all are 1, as numpy's sums take it."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def is_plain(self) -> bool:
        """The rows are independent, and of equal weight. They may have counts."""
        return self.independent and self.weights is None

    @cached_property
    def relative_weights(self) -> Floats:
        """For learners: with a mean of 1, in single precision."""
        if self.weights is None or not self.rows:
            return np.ones(self.rows, dtype=np.float32)
        return np.asarray(self.weights / self.weights.mean(), dtype=np.float32)

    def weighted(self, values: Array) -> Floats:
        return np.multiply(values, 1.0 if self.mass is None else self.mass, dtype=np.float64)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.mass))

    def count_rows(self, among: Bools | None = None) -> int:
        """A counted row is as many rows as it stands for."""
        if self.counts is None:
            return self.rows if among is None else int(np.count_nonzero(among))
        return round(float(self.counts.sum(where=True if among is None else among)))

    def count_people(self, among: Bools | None = None) -> int:
        return self.count_rows(among) if self.people is None else _distinct(self.people, among)

    def count_people_by(self, codes: Ints) -> Array:
        """For each code from 0 up, the people who have it on some row."""
        if self.people is None:
            return np.bincount(codes, self.counts)
        width = int(codes.max(initial=0)) + 1
        return np.bincount(np.unique(self.people.astype(np.int64) * width + codes) % width)

    def count_clusters(self) -> int | None:
        return None if self.clusters is None else _distinct(self.clusters, None)

    def headcount(self, among: Bools) -> Floats:
        """By row: the people that it adds. One person's rows among these add up to 1."""
        rows = np.multiply(among, 1.0 if self.counts is None else self.counts)
        if self.people is None:
            return rows
        return np.asarray(rows / np.maximum(np.bincount(self.people, rows), 1)[self.people])

    def squared_mass(self, among: Bools) -> Floats:
        """By row: its part of Σ (a person's mass)². A count c gives c, and a weight s gives s²."""
        mass = self.weighted(among)
        if self.people is not None:
            return np.asarray(mass * np.bincount(self.people, mass)[self.people])
        return mass if self.weights is None else mass * self.weights

    @cached_property
    def _people_cross_clusters(self) -> bool:
        if self.people is None or self.clusters is None:
            return False
        cluster_of_person = np.zeros(int(self.people.max(initial=0)) + 1, self.clusters.dtype)
        cluster_of_person[self.people] = self.clusters
        return bool((cluster_of_person[self.people] != self.clusters).any())

    @cached_property
    def units(self) -> list[Units]:
        """The terms of a variance, with the coarsest units first. Empty for independent rows."""
        people, clusters = self.people, self.clusters
        if people is not None and clusters is not None and self._people_cross_clusters:
            # Two rows are related if they share either, so take away those that share both.
            both = number_by_first_row(people.astype(np.int64) * (clusters.max() + 1) + clusters)
            return [Units.of(clusters), Units.of(people), Units.of(both, sign=-1)]
        coarsest = people if clusters is None else clusters
        return [] if coarsest is None or not self.rows else [Units.of(coarsest)]

    def variance_of_sum(self, terms: Floats) -> Floats:
        """For each column of terms with mean zero, which hold their rows' weights already."""
        if self.independent:
            return np.asarray((terms**2).sum(axis=0))
        parts = (own.factor * ((own.members @ terms) ** 2).sum(axis=0) for own in self.units)
        return np.asarray(np.maximum(sum(parts), 0))

    def covariance_of_people(self, terms: Floats) -> Floats:
        """Of Σ term · v, where each person has one value v, of unit variance."""
        totals = terms if self.people is None else Units.of(self.people).members @ terms
        return np.asarray(totals.T @ totals, dtype=np.float64)

    def variance_of_total(self, influences: Floats) -> float:
        """Of Σ mass · influence, for influences with mean zero."""
        if not self.independent:
            return float(self.variance_of_sum(self.weighted(influences)))
        return float(self.squared_mass(np.ones(self.rows, dtype=bool)) @ influences**2)

    def shuffled_places(self, seed: int) -> tuple[Ints, int]:
        """For splits and folds: each row's place in a random order, and the number of places.

        A person's rows share a place. So do a cluster's, where there are many clusters.
        """
        together = self.people
        many = (self.count_clusters() or 0) >= _CLUSTERS_TO_KEEP_WHOLE
        if many and not self._people_cross_clusters:
            together = self.clusters
        generator = np.random.default_rng(seed)
        if together is None:
            return generator.permutation(self.rows), self.rows
        together = number_by_first_row(together)
        places = int(together.max(initial=-1)) + 1
        return generator.permutation(places)[together], places

    def one_row_a_person(self, seed: int = 0) -> Ints:
        """A random row of each person, in rising order."""
        if self.people is None:
            return np.arange(self.rows)
        shuffled = np.random.default_rng(seed).permutation(self.rows)
        chosen = np.full(int(self.people.max(initial=0)) + 1, -1)
        chosen[self.people[shuffled]] = shuffled
        return np.sort(chosen[chosen >= 0])

    def expand(self, most: int, seed: int = 0) -> Ints:
        """Each row's number as often as its count says, or a random `most` of those."""
        chosen = sample_rows(self.count_rows(), most, seed)
        return chosen if self.counts is None else self.counts.cumsum().searchsorted(chosen, "right")

    def in_proportion(self, size: int, seed: int = 0) -> Ints:
        """About `size` row numbers that can be used without weights.

        This is systematic sampling: a row's number of copies is within 1 of its due.
        """
        if self.mass is None:
            return sample_rows(self.rows, size, seed)
        generator = np.random.default_rng(seed)
        shuffled = generator.permutation(self.rows)
        ends = self.mass[shuffled].cumsum()
        marks = (np.arange(size) + generator.random()) * (ends[-1] / size)
        return np.sort(shuffled[ends[:-1].searchsorted(marks, "right")])


def _distinct(codes: Ints, among: Bools | None) -> int:
    return int(np.count_nonzero(np.bincount(codes if among is None else codes[among])))
