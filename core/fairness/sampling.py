"""How the rows were sampled (statistics.md, "Weights, counts, people and clusters").

A sampling *weight* says how much of the population a row stands for, and adds no evidence. A
*count* says how many identical people it stands for, each of whom is evidence. A row's *mass* is
its weight times its count. A *unit* is a set of rows that is independent of the rest: a cluster, or
failing that a person, or failing that a single row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It loads `sparse` on first use, which keeps the command line quick.

from core.arrays import Array, Bools, Floats, Ints, number_by_first_row, sample_rows

_MIN_CLUSTERS_TO_KEEP_WHOLE = 150
"""The number of clusters from which splits and folds keep each cluster whole. A fifth of them is
then 30, which is enough to give the held-out rows an interval."""


@dataclass(frozen=True)
class Units:
    """Sets of rows that were sampled together. A variance adds up the squares of their totals."""

    members: "scipy.sparse.csr_array"
    """A sparse matrix with a row for each unit and a column for each data row. It is 1 where the
    data row is in the unit."""
    factor: float
    """The multiplier of the sum of squares: m / (m - 1) for m units, or minus that for a term that
    is subtracted."""

    @classmethod
    def of(cls, codes: Ints, sign: int = 1) -> "Units":
        """Build the units from each row's unit number. A `sign` of -1 subtracts their term."""
        rows = np.arange(len(codes), dtype=np.int32)
        members = scipy.sparse.csr_array((np.ones(len(codes), np.float32), (codes, rows)))
        count = int(np.count_nonzero(np.diff(members.indptr)))
        # The usual m / (m - 1), since the totals are taken about their own mean.
        return cls(members, sign * count / max(count - 1, 1))


@dataclass(frozen=True)
class Sampling:
    """The design of a sample: each row's weight, count, person and cluster. With every field left
    out, the rows are independent people of equal weight."""

    rows: int
    """The number of rows."""
    weights: Floats | None = None
    """For each row, how much of the population it stands for. Only the proportions matter."""
    counts: Array | None = None
    """For each row, how many identical rows it stands for."""
    people: Ints | None = None
    """For each row, a number from 0 that is shared by the rows of one person."""
    clusters: Ints | None = None
    """For each row, a number from 0 that is shared by rows that were sampled together."""

    def take(self, indices: Ints) -> "Sampling":
        """Return the design of the rows at these indices."""
        fields: list[Array | None] = [self.weights, self.counts, self.people, self.clusters]
        return Sampling(
            len(indices), *(None if field is None else field[indices] for field in fields)
        )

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
        """Return whether the rows are independent: no person or cluster links any two."""
        return self.people is None and self.clusters is None

    @cached_property
    def mass(self) -> Array | None:
        """Return each row's weight times its count. If all are 1, return None, which `np.bincount`
        takes to mean the same."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def is_plain(self) -> bool:
        """Return whether the rows are independent and of equal weight. They may have counts."""
        return self.independent and self.weights is None

    @cached_property
    def relative_weights(self) -> Floats:
        """Return the weights as learners take them: with a mean of 1, in single precision."""
        if self.weights is None or not self.rows:
            return np.ones(self.rows, dtype=np.float32)
        return np.asarray(self.weights / self.weights.mean(), dtype=np.float32)

    def weighted(self, values: Array) -> Floats:
        """Return each row's value times its mass, in double precision."""
        return np.multiply(values, 1.0 if self.mass is None else self.mass, dtype=np.float64)

    def mean(self, values: Array) -> float:
        """Return the mean of the rows' values, weighted by their mass."""
        return float(np.average(values, weights=self.mass))

    def count_rows(self, among: Bools | None = None) -> int:
        """Count all the rows, or those marked by `among`. A row with a count of n is n rows."""
        if self.counts is None:
            return self.rows if among is None else int(np.count_nonzero(among))
        return round(float(self.counts.sum(where=True if among is None else among)))

    def count_people(self, among: Bools | None = None) -> int:
        """Count the distinct people in all the rows, or in those marked by `among`."""
        return (
            self.count_rows(among) if self.people is None else _count_distinct(self.people, among)
        )

    def count_people_by(self, codes: Ints) -> Array:
        """Return, for each code from 0 up, the number of people who have it on some row."""
        if self.people is None:
            return np.bincount(codes, self.counts)
        width = int(codes.max(initial=0)) + 1
        return np.bincount(np.unique(self.people.astype(np.int64) * width + codes) % width)

    def count_clusters(self) -> int | None:
        """Count the distinct clusters, or return None if the design has none."""
        return None if self.clusters is None else _count_distinct(self.clusters, None)

    def headcount(self, among: Bools) -> Floats:
        """Return how many people each row stands for, with 0 for rows that are not in `among`.

        A person's rows in `among` add up to 1.
        """
        rows = np.multiply(among, 1.0 if self.counts is None else self.counts)
        if self.people is None:
            return rows
        return np.asarray(rows / np.maximum(np.bincount(self.people, rows), 1)[self.people])

    def squared_mass(self, among: Bools) -> Floats:
        """Return each row's part of Σ (a person's mass)², over the rows in `among`.

        That sum is the variance of a total to which each person adds independent noise of variance
        1. A count c gives c, since it is c people, and a weight s gives s².
        """
        mass = self.weighted(among)
        if self.people is not None:
            return np.asarray(mass * np.bincount(self.people, mass)[self.people])
        return mass if self.weights is None else mass * self.weights

    @cached_property
    def _people_cross_clusters(self) -> bool:
        """Return whether some person has rows in more than one cluster."""
        if self.people is None or self.clusters is None:
            return False
        cluster_of_person = np.zeros(int(self.people.max(initial=0)) + 1, self.clusters.dtype)
        cluster_of_person[self.people] = self.clusters
        return bool((cluster_of_person[self.people] != self.clusters).any())

    @cached_property
    def units(self) -> list[Units]:
        """Return each way of dividing the rows into units that a variance needs, the coarsest
        first.

        There is none for independent rows, and usually one otherwise. Where people cross clusters
        there are three, for the two-way clustered variance of Cameron, Gelbach and Miller (2011).
        """
        people, clusters = self.people, self.clusters
        if people is not None and clusters is not None and self._people_cross_clusters:
            # Two rows are related if they share either, so take away those that share both.
            both = number_by_first_row(people.astype(np.int64) * (clusters.max() + 1) + clusters)
            return [Units.of(clusters), Units.of(people), Units.of(both, sign=-1)]
        coarsest = people if clusters is None else clusters
        return [] if coarsest is None or not self.rows else [Units.of(coarsest)]

    def variance_of_sum(self, terms: Floats) -> Floats:
        """Estimate the variance of the sum over the rows of each column of `terms`.

        The terms must have mean zero, and must already be multiplied by their rows' weights.
        """
        if self.independent:
            return np.asarray((terms**2).sum(axis=0))
        parts = (units.factor * ((units.members @ terms) ** 2).sum(axis=0) for units in self.units)
        return np.asarray(np.maximum(sum(parts), 0))

    def covariance_of_people(self, terms: Floats) -> Floats:
        """Return the covariance matrix of the sums Σ term · v, one for each column of `terms`.

        Here v is a random value of variance 1 that is drawn once for each person.
        """
        totals = terms if self.people is None else Units.of(self.people).members @ terms
        return np.asarray(totals.T @ totals, dtype=np.float64)

    def variance_of_total(self, influences: Floats) -> float:
        """Estimate the variance of Σ mass · influence, where the influences have a mean of zero.

        A row's *influence* is what one unit of its mass adds to the error of an estimate.
        """
        if not self.independent:
            return float(self.variance_of_sum(self.weighted(influences)))
        return float(self.squared_mass(np.ones(self.rows, dtype=bool)) @ influences**2)

    def shuffled_positions(self, seed: int) -> tuple[Ints, int]:
        """Return each row's position in a random order, and the number of positions.

        Splits and folds are made from the positions. A person's rows share a position. So do a
        cluster's, where there are many clusters.
        """
        blocks = self.people
        has_many_clusters = (self.count_clusters() or 0) >= _MIN_CLUSTERS_TO_KEEP_WHOLE
        if has_many_clusters and not self._people_cross_clusters:
            blocks = self.clusters
        generator = np.random.default_rng(seed)
        if blocks is None:
            return generator.permutation(self.rows), self.rows
        blocks = number_by_first_row(blocks)
        position_count = int(blocks.max(initial=-1)) + 1
        return generator.permutation(position_count)[blocks], position_count

    def one_row_per_person(self, seed: int = 0) -> Ints:
        """Return the index of one random row of each person, in rising order."""
        if self.people is None:
            return np.arange(self.rows)
        shuffled = np.random.default_rng(seed).permutation(self.rows)
        chosen = np.full(int(self.people.max(initial=0)) + 1, -1)
        chosen[self.people[shuffled]] = shuffled
        return np.sort(chosen[chosen >= 0])

    def expand(self, most: int, seed: int = 0) -> Ints:
        """Return each row's index, repeated by its count, so that the result needs no counts.

        If that would be more than `most` indices, a random `most` of them are returned.
        """
        chosen = sample_rows(self.count_rows(), most, seed)
        return chosen if self.counts is None else self.counts.cumsum().searchsorted(chosen, "right")

    def in_proportion(self, size: int, seed: int = 0) -> Ints:
        """Draw about `size` row indices in proportion to mass, so that they need no weights.

        This is systematic sampling: a row's number of copies is within 1 of its expected number.
        """
        if self.mass is None:
            return sample_rows(self.rows, size, seed)
        generator = np.random.default_rng(seed)
        shuffled = generator.permutation(self.rows)
        ends = self.mass[shuffled].cumsum()
        marks = (np.arange(size) + generator.random()) * (ends[-1] / size)
        return np.sort(shuffled[ends[:-1].searchsorted(marks, "right")])


def _count_distinct(codes: Ints, among: Bools | None) -> int:
    """Count the distinct codes of all the rows, or of those marked by `among`."""
    return int(np.count_nonzero(np.bincount(codes if among is None else codes[among])))
