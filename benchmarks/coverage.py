"""How often the 95% intervals hold the truth, in simulated populations."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat
from multiprocessing import get_context

import numpy as np

from benchmarks.harness import heading, row
from tests.support.alternatives import RIVALS, tally_changes
from tests.support.designs import DESIGNS
from tests.support.population import Population, coverage, tally
from tests.support.scored import STUDIES, tally_scores

KINDS = ("rate", "gap", "ratio", "share")


def independent_rows(draws=300):
    grid = product(
        (2, 5), (0.5, 1, 3), (0, 0.02, 0.2), (500, 5_000, 50_000), (0, 0.2), (False, True)
    )
    populations = [Population(*cell) for cell in grid if cell[2] or not cell[5]]
    generators = np.random.default_rng(0).spawn(len(populations))
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(tally, populations, repeat(draws), generators))
    total = sum(results, Counter())
    heading(
        f"{len(populations)} settings, {draws} draws each",
        "Estimate",
        "Coverage",
        "Null",
        "Lowest setting",
        "Settings under 93%",
    )
    for kind in KINDS:
        every = sum(total[kind, outcome] for outcome in ("covered", "missed", "null"))
        each = [
            coverage(counts, kind)
            for counts in results
            if counts[kind, "covered"] + counts[kind, "missed"] >= draws / 2
        ]
        shares = (coverage(total, kind), total[kind, "null"] / every, min(each))
        row(
            kind,
            *(f"{share:.1%}" for share in shares),
            f"{sum(c < 0.93 for c in each)} of {len(each)}",
        )


def designs(draws=1_000):
    heading(f"{draws:,} draws each: mean coverage, and the lowest", "Design", "Studies", *KINDS)
    with ProcessPoolExecutor() as pool:
        for name, studies in DESIGNS.items():
            generators = np.random.default_rng(2).spawn(len(studies))
            results = list(pool.map(tally, studies, repeat(draws), generators))
            each = [[coverage(counts, kind) for counts in results] for kind in KINDS]
            row(
                name,
                len(studies),
                *(f"{np.mean(shares):.1%}, {min(shares):.1%}" for shares in each),
            )


def _by_figure(tally_one, studies, draws):
    generators = np.random.default_rng(3).spawn(len(studies))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:  # polars hangs in a fork.
        results = pool.map(tally_one, studies.values(), repeat(draws), generators)
        by_study = dict(zip(studies, results, strict=True))
    heading(f"{len(studies)} studies, {draws:,} draws each", "Figure", "Mean", "Lowest", "In")
    for kind in dict.fromkeys(kind for counts in by_study.values() for kind, _ in counts):
        each = {
            name: coverage(counts, kind)
            for name, counts in by_study.items()
            if counts[kind, "covered"] + counts[kind, "missed"] >= draws / 2
        }
        worst = min(each, key=each.get)
        row(kind, f"{np.mean(list(each.values())):.1%}", f"{each[worst]:.1%}", worst)


def scores():
    """The figures against a reference, those of scores, adjusted differences and drivers."""
    _by_figure(tally_scores, STUDIES, draws=600)


def changes():
    """From a champion to its alternative."""
    _by_figure(tally_changes, RIVALS, draws=1_000)


def main():
    independent_rows()
    designs()
    scores()
    changes()
