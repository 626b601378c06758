"""Simulated studies whose rows are not independent people of equal weight, with a known truth.

Each has `shares`, `rates` and `draw`, as `population.tally` needs.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl
from scipy.special import ndtri

from core.datasets.attribute import Attribute
from core.datasets.sensitive_column import SensitiveColumn
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.intersections import intersect
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.methods.auxiliary.proxies import AttributeModel
from core.model.encoder import Encoder, Features
from core.model.schema import fit_schema
from core.privacy.randomized_response import channel, randomize
from core.tables.cells import Rule


def answered(truth, groups, epsilon, clean, rng):
    return np.where(clean, truth, randomize(truth, groups, epsilon, rng.random))


@dataclass(frozen=True)
class Design:
    people: int
    epsilon: float = 1
    clean_ratio: float = 0.2
    random_disclosure: bool = False
    sizes: tuple = (2,)
    """The groups of each attribute."""
    gap: float = 0.2
    lowest_rate: float = 0.3
    oversampling: float = 1
    """How many times likelier the first group is to be sampled, and so is a positive decision."""
    weight_spread: float = 0
    """The deviation of a further log-normal factor in the weights."""
    rows_per_person: int = 1
    person_share: float = 1
    """The share of a decision's latent variance that comes from its person."""
    clusters: int = 0
    cluster_share: float = 0
    first_group_clusters: int = 0
    """If set, the first group is in this many of the clusters only, and is alone there."""
    people_move: bool = False
    """Each of a person's rows is in a cluster of its own."""

    @property
    def shares(self):
        rising = [np.arange(2, size + 2) for size in self.sizes]
        return reduce(np.kron, (parts / parts.sum() for parts in rising))

    @property
    def rates(self):
        return self.lowest_rate + np.linspace(0, self.gap, len(self.shares))

    def draw(self, rng):
        truth, decisions, sampling = self._weighted(rng) if self._has_weights else self._nested(rng)
        person = np.arange(sampling.rows) if sampling.people is None else sampling.people
        clean = rng.random(len(truth)) < self.clean_ratio
        by_attribute = [
            randomized(
                answered(values, size, self.epsilon, clean, rng)[person],
                clean[person],
                channel(self.epsilon, [1] * size),
            )
            for values, size in zip(np.unravel_index(truth, self.sizes), self.sizes, strict=True)
        ]
        labels = (rng.random(sampling.rows) < 0.45).astype(np.int8)
        names = [f"g{group}" for group in range(len(self.shares))]
        grouped = GroupedDecisions(
            names, reduce(intersect, by_attribute), labels, decisions, sampling
        )
        return grouped.merged().with_efficient_weights(
            "drawn" if self.random_disclosure else "self_selected"
        )

    @property
    def _has_weights(self):
        return self.oversampling != 1 or self.weight_spread

    def _weighted(self, rng):
        in_population = self.shares[:, None] * np.stack([1 - self.rates, self.rates], axis=1)
        first_group = np.arange(len(self.shares))[:, None] == 0
        chances = self.oversampling ** (first_group + np.arange(2))
        in_sample = (in_population * chances).ravel()
        cells = rng.choice(len(in_sample), self.people, p=in_sample / in_sample.sum())
        weights = rng.lognormal(0, self.weight_spread, self.people) / chances.ravel()[cells]
        return cells // 2, cells % 2 == 1, Sampling(self.people, weights)

    def _nested(self, rng):
        truth = rng.choice(len(self.shares), self.people, p=self.shares)
        person = np.repeat(np.arange(self.people), self.rows_per_person)
        between_people = self.person_share * (1 - self.cluster_share)
        latent = np.sqrt(between_people) * rng.normal(size=self.people)[person]
        latent += np.sqrt(max(1 - between_people - self.cluster_share, 0)) * rng.normal(
            size=len(person)
        )
        cluster = None
        if self.clusters:  # They differ in size, and each treats each group in its own way.
            sizes = rng.dirichlet([3] * self.clusters)
            cluster = rng.choice(self.clusters, len(person), p=sizes)
            cluster = cluster if self.people_move else cluster[person * self.rows_per_person]
            if self.first_group_clusters:
                reserved = rng.integers(self.first_group_clusters, size=len(person))
                cluster = np.where(
                    truth[person] == 0, reserved, cluster + self.first_group_clusters
                )
            effects = rng.normal(size=(cluster.max() + 1, len(self.shares)))
            latent += np.sqrt(self.cluster_share) * effects[cluster, truth[person]]
        people = person if self.rows_per_person > 1 else None
        sampling = Sampling(len(person), people=people, clusters=cluster)
        return truth, latent < ndtri(self.rates)[truth[person]], sampling


@dataclass(frozen=True)
class LearnedPrior:
    """As in a training report: the prior is learnt on other rows, from a proxy for the group that
    also drives the decision."""

    rows: int
    epsilon: float
    clean_ratio: float
    groups: int = 2
    shift: float = 1.5

    @property
    def shares(self):
        return Design(0, sizes=(self.groups,)).shares

    @property
    def rates(self):
        return np.linspace(0.3, 0.5, self.groups)

    def draw(self, rng):
        size = 2 * self.rows
        truth = rng.choice(self.groups, size, p=self.shares)
        chance = rng.normal(size=size)
        table = {"proxy": pl.Series(self.shift * truth - chance)}
        decisions = chance < ndtri(self.rates)[truth]
        clean = rng.random(size) < self.clean_ratio
        names = [f"g{group}" for group in range(self.groups)]
        column = SensitiveColumn("group", names, [[name] for name in names], self.epsilon)
        answers = answered(truth, self.groups, self.epsilon, clean, rng)
        attribute = Attribute([column], answers[:, None], clean[:, None], "drawn")

        training, held_out = np.split(np.arange(size), 2)
        encoder = Encoder(fit_schema(table, {"proxy": Rule("number")}, training, Sampling(size)))
        half = Sampling(self.rows)
        guesser = AttributeModel(Features(encoder, table, training), attribute.take(training), half)
        labels = (rng.random(self.rows) < 0.45).astype(np.int8)
        return GroupedDecisions(
            names, attribute.take(held_out).membership, labels, decisions[held_out], half
        ).with_efficient_weights("drawn", guesser.prior(Features(encoder, table, held_out)))


DESIGNS = {
    "Weights that depend on group and decision": [
        Design(2_000, oversampling=4),
        Design(5_000, oversampling=0.25, random_disclosure=True),
        Design(300, oversampling=0.25, clean_ratio=1),
        Design(2_000, oversampling=10, lowest_rate=0.02, gap=0.03, clean_ratio=1),
        Design(2_000, oversampling=0.2, lowest_rate=0.03, gap=0.05, clean_ratio=1),
        Design(3_000, oversampling=3, weight_spread=1.5, gap=0, sizes=(4,), epsilon=2),
    ],
    "12 rows a person": [
        Design(500, rows_per_person=12),
        Design(500, rows_per_person=12, person_share=0.5, random_disclosure=True),
        Design(150, rows_per_person=12, person_share=0, clean_ratio=0),
        Design(30, rows_per_person=12, person_share=0.3, clean_ratio=1),
        Design(200, rows_per_person=12, person_share=0.7, clean_ratio=1, lowest_rate=0.02),
        Design(1_000, rows_per_person=12, sizes=(5,), gap=0, epsilon=2),
    ],
    "4 to 43 clusters": [
        Design(3_000, clusters=30, cluster_share=0.1),
        Design(
            6_000, clusters=40, cluster_share=0.1, sizes=(4,), epsilon=2, first_group_clusters=3
        ),
        Design(
            600,
            rows_per_person=5,
            person_share=0.6,
            clusters=30,
            cluster_share=0.05,
            people_move=True,
        ),
        Design(3_000, clusters=8, cluster_share=0.1, clean_ratio=1),
        Design(3_000, clusters=4, cluster_share=0.1, clean_ratio=1),
        Design(3_000, clusters=15, cluster_share=0.3, clean_ratio=1, lowest_rate=0.05, gap=0.05),
    ],
    "Intersections": [
        Design(5_000, sizes=(2, 3), epsilon=2),
        Design(1_000, sizes=(2, 2, 2), random_disclosure=True),
        Design(1_000, sizes=(2, 2), clean_ratio=0, gap=0),
        Design(20_000, sizes=(2, 5), clean_ratio=0.02, random_disclosure=True, gap=0),
    ],
    "A learned prior": [
        LearnedPrior(2_000, epsilon=0.5, clean_ratio=0.2),
        LearnedPrior(1_000, epsilon=1, clean_ratio=0.2, groups=4),
        LearnedPrior(300, epsilon=0.5, clean_ratio=0.2),
        LearnedPrior(2_000, epsilon=1, clean_ratio=0.02, shift=3),
    ],
}
"""The tests run the first two of each kind, and the benchmark all."""
