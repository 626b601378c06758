"""How often a model that is just past its limit is called `met`, in files that invite it."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import heading, row
from tests.support.situations import HONEST, SITUATIONS, outcome_of

DRAWS, EXCESS = 400, 0.002
OUTCOMES = ("met", "inconclusive", "not_met", "refused")


def count(situation):
    return Counter(outcome_of(situation, seed, EXCESS) for seed in range(1_000, 1_000 + DRAWS))


def main():
    heading(f"{DRAWS} draws each, {100 * EXCESS:g} points past the limit", "Situation", *OUTCOMES)
    with ProcessPoolExecutor() as pool:
        for situation, counts in zip(
            SITUATIONS + HONEST, pool.map(count, SITUATIONS + HONEST), strict=True
        ):
            name = situation.__name__.replace("_", " ").capitalize()
            row(name, *(f"{counts[outcome] / DRAWS:.1%}" for outcome in OUTCOMES))
