"""From rows with true values to rows with answers. Each person is randomized once."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from core.arrays import Array, Ints, number_by_first_row
from core.datasets.dataset import MOST_EXPANDED_ROWS, Rows
from core.datasets.parquet import to_frame
from core.datasets.spec import for_column
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.ingest.protect.joint import randomize_jointly
from core.privacy.noise import Uniform, binomial, secret_order
from core.privacy.randomized_response import randomize, randomize_counts, randomize_people

R = TypeVar("R", bound=Rows)


def randomize_rows(rows: R, uniform: Uniform) -> R:
    """Randomize the cells that are neither clean nor unknown."""
    if rows.attribute.is_joint:
        return _randomize_jointly(rows, uniform)
    if _counts_people(rows):
        return _randomize_counted(rows, uniform)
    attribute, people = rows.attribute, rows.sampling.people
    answers = attribute.answers.copy()
    for place, column in enumerate(attribute.columns):
        truth, values = attribute.answers[:, place], len(column.groups)
        known, epsilon = np.maximum(truth, 0), column.epsilon or np.inf
        if people is None:
            drawn = randomize(known, values, epsilon, uniform)
        else:
            drawn = randomize_people(known, people, values, epsilon, uniform)
        answers[:, place] = np.where(attribute.clean[:, place] | (truth == UNKNOWN), truth, drawn)
    return replace(rows, attribute=replace(attribute, answers=answers))


def shuffled(rows: R) -> R:
    """In a secret order, with new codes for people and clusters. A file may be sorted by group."""
    rows = rows.take(secret_order(rows.sampling.rows))
    people, clusters = (
        None if codes is None else number_by_first_row(codes)
        for codes in (rows.sampling.people, rows.sampling.clusters)
    )
    return replace(rows, sampling=replace(rows.sampling, people=people, clusters=clusters))


def simulate(rows: R, seed: int | None, clean_ratio: float | None) -> R:
    """For public data: keep the truth, draw the clean people if asked to, and randomize."""
    # A stream of its own keeps the draw independent of a split that has the same seed.
    generator = np.random.default_rng(None if seed is None else [seed, 1])
    rows = replace(rows, truth=rows.attribute.taken_as_true())
    if clean_ratio is not None:
        rows = _draw_clean(rows, clean_ratio, generator)
    return randomize_rows(rows, generator.random)


def simulate_again(rows: R, epsilons: list[float], clean_ratio: float, seed: int) -> R:
    """With another clean share, and other budgets: one for all the columns, or one each."""
    if rows.truth is None:
        raise ValueError("Only a simulation keeps the truth.")
    columns = [
        replace(own, epsilon=for_column(epsilons, at)) for at, own in enumerate(rows.truth.columns)
    ]
    truth = replace(rows.truth, columns=columns)
    return simulate(replace(rows, attribute=truth), seed, clean_ratio)


def _counts_people(rows: Rows) -> bool:
    """Beside a person column, a count repeats that one person's row."""
    return rows.sampling.counts is not None and rows.sampling.people is None


def _counts(rows: Rows) -> Ints:
    return np.asarray(rows.sampling.counts)


def _parts(rows: R, sources: Ints, counts: Array) -> R:
    """Rows that stand for some of the people of these sources."""
    filled = counts > 0
    rows = rows.take(sources[filled])
    return replace(rows, sampling=replace(rows.sampling, counts=counts[filled]))


def _draw_clean(rows: R, ratio: float, generator: np.random.Generator) -> R:
    size, people = rows.sampling.rows, rows.sampling.people
    if _counts_people(rows):
        clean = binomial(_counts(rows), ratio, generator.random)
        counts = np.concatenate([clean, _counts(rows) - clean])
        chosen = (np.arange(2 * size) < size)[counts > 0]
        rows = _parts(rows, np.tile(np.arange(size), 2), counts)
    else:
        count = rows.sampling.count_people()
        chosen = generator.permutation(count) < round(ratio * count)
        chosen = chosen if people is None else chosen[number_by_first_row(people)]
    flags = np.repeat(chosen[:, None], len(rows.attribute.columns), axis=1)
    return replace(rows, attribute=replace(rows.attribute, clean=flags, disclosure="drawn"))


def _randomize_counted(rows: R, uniform: Uniform) -> R:
    for place, column in enumerate(rows.attribute.columns):
        truth, counts = rows.attribute.answers[:, place], _counts(rows)
        is_kept = rows.attribute.clean[:, place] | (truth == UNKNOWN)
        kept, private = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
        sources, drawn, sizes = randomize_counts(
            truth[private], counts[private], len(column.groups), column.epsilon or np.inf, uniform
        )
        rows = _parts(
            rows, np.concatenate([kept, private[sources]]), np.concatenate([counts[kept], sizes])
        )
        answers = rows.attribute.answers.copy()
        answers[len(kept) :, place] = drawn
        rows = _pool(replace(rows, attribute=replace(rows.attribute, answers=answers)))
    return rows


def _randomize_jointly(rows: R, uniform: Uniform) -> R:
    if not _counts_people(rows):
        attribute = randomize_jointly(rows.attribute, rows.sampling.people, uniform)
        return replace(rows, attribute=attribute)
    if rows.sampling.count_rows() > MOST_EXPANDED_ROWS:
        raise InputError(
            "mechanism: joint draws a set for each person, and takes counts that add up to at most "
            f"{MOST_EXPANDED_ROWS:,}."
        )
    people = _randomize_jointly(rows.expanded(seed=0), uniform)
    ones = np.ones(people.sampling.rows, dtype=np.int64)
    return _pool(replace(people, sampling=replace(people.sampling, counts=ones)))


def _pool(rows: R) -> R:
    """Join the rows that are alike in every cell, and sort them. Nothing then shows which people
    shared a row, and so a true value."""
    frame = to_frame(rows)
    cells = [name for name in frame.columns if name != "counts"]
    pooled = (
        frame.with_row_index("source")
        .group_by(cells)
        .agg(pl.col("source").first(), pl.col("counts").sum())
        .sort(cells)
    )
    return _parts(rows, pooled["source"].to_numpy(), pooled["counts"].to_numpy())
