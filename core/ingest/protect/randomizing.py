"""Add random noise to the sensitive columns, such as sex, once for each person.

The *attribute* is those columns together, and a person's *answer* is the value that is stored for
them. A *clean* cell stays true, an unknown one stays unknown, and any other is *private* and is
randomized, with less noise at a larger epsilon. Each column is randomized separately by randomized
response, unless the *joint* mechanism randomizes them together into a set of possible values.

A row's *count* is the number of identical people that it stands for. Each of them gets a separate
draw, so a *counted* row splits into a row for each answer drawn.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from core.arrays import Array, Ints, number_by_first_row
from core.datasets.dataset import MAX_EXPANDED_ROWS, Rows
from core.datasets.parquet import to_frame
from core.datasets.spec import for_column
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.ingest.protect.joint import randomize_jointly
from core.privacy.noise import Uniform, binomial, secret_order
from core.privacy.randomized_response import randomize, randomize_counts, randomize_people

R = TypeVar("R", bound=Rows)


def randomize_rows(rows: R, uniform: Uniform) -> R:
    """Return the rows with every cell randomized that is neither clean nor unknown.

    `uniform` is the source of random numbers.
    """
    if rows.attribute.is_joint:
        return _randomize_jointly(rows, uniform)
    if _has_counted_people(rows):
        return _randomize_counted(rows, uniform)
    attribute = rows.attribute
    people = rows.sampling.people
    answers = attribute.answers.copy()
    for index, column in enumerate(attribute.columns):
        truth = attribute.answers[:, index]
        group_count = len(column.groups)
        epsilon = column.epsilon or np.inf
        # An unknown cell is drawn as if in the first group, and the draw is discarded below.
        true_groups = np.maximum(truth, 0)
        if people is None:
            drawn = randomize(true_groups, group_count, epsilon, uniform)
        else:
            drawn = randomize_people(true_groups, people, group_count, epsilon, uniform)
        answers[:, index] = np.where(attribute.clean[:, index] | (truth == UNKNOWN), truth, drawn)
    return replace(rows, attribute=replace(attribute, answers=answers))


def shuffled(rows: R) -> R:
    """Return the rows in a secret order, with their people and clusters numbered afresh.

    The file may be sorted by group, so its order and its codes could give the attribute away.
    """
    rows = rows.take(secret_order(rows.sampling.rows))
    people, clusters = (
        None if codes is None else number_by_first_row(codes)
        for codes in (rows.sampling.people, rows.sampling.clusters)
    )
    return replace(rows, sampling=replace(rows.sampling, people=people, clusters=clusters))


def simulate(rows: R, seed: int | None, clean_ratio: float | None) -> R:
    """Randomize public data, and keep its true attribute to score against.

    `clean_ratio` is the share of people who are drawn to stay clean. None keeps the file's clean
    flags.
    """
    # A separate stream keeps the draw independent of a split that has the same seed.
    generator = np.random.default_rng(None if seed is None else [seed, 1])
    rows = replace(rows, truth=rows.attribute.taken_as_true())
    if clean_ratio is not None:
        rows = _draw_clean(rows, clean_ratio, generator)
    return randomize_rows(rows, generator.random)


def simulate_again(rows: R, epsilons: list[float], clean_ratio: float, seed: int) -> R:
    """Simulate afresh from the kept truth, with another clean share and other epsilons.

    `epsilons` has one value for all the columns, or one for each.
    """
    if rows.truth is None:
        raise ValueError("Only a simulation keeps the truth.")
    columns = [
        replace(column, epsilon=for_column(epsilons, index))
        for index, column in enumerate(rows.truth.columns)
    ]
    truth = replace(rows.truth, columns=columns)
    return simulate(replace(rows, attribute=truth), seed, clean_ratio)


def _has_counted_people(rows: Rows) -> bool:
    """Return whether a row's count is a number of different people.

    If a column says which person each row is about, a count only repeats that one person's row.
    """
    return rows.sampling.counts is not None and rows.sampling.people is None


def _counts(rows: Rows) -> Ints:
    """Return the rows' counts, which the caller knows to be present."""
    return np.asarray(rows.sampling.counts)


def _with_counts(rows: R, sources: Ints, counts: Array) -> R:
    """Return a copy of the row at each index in `sources`, with a new count. Zeros are dropped."""
    nonzero = counts > 0
    rows = rows.take(sources[nonzero])
    return replace(rows, sampling=replace(rows.sampling, counts=counts[nonzero]))


def _draw_clean(rows: R, ratio: float, generator: np.random.Generator) -> R:
    """Mark a random share `ratio` of the people as clean, and the others as private.

    A counted row splits into a clean row and a private one.
    """
    size = rows.sampling.rows
    people = rows.sampling.people
    if _has_counted_people(rows):
        clean = binomial(_counts(rows), ratio, generator.random)
        counts = np.concatenate([clean, _counts(rows) - clean])
        chosen = (np.arange(2 * size) < size)[counts > 0]
        rows = _with_counts(rows, np.tile(np.arange(size), 2), counts)
    else:
        count = rows.sampling.count_people()
        chosen = generator.permutation(count) < round(ratio * count)
        chosen = chosen if people is None else chosen[number_by_first_row(people)]
    flags = np.repeat(chosen[:, None], len(rows.attribute.columns), axis=1)
    return replace(rows, attribute=replace(rows.attribute, clean=flags, disclosure="drawn"))


def _randomize_counted(rows: R, uniform: Uniform) -> R:
    """Randomize each person of each counted row, one sensitive column at a time."""
    for index, column in enumerate(rows.attribute.columns):
        truth = rows.attribute.answers[:, index]
        counts = _counts(rows)
        is_kept = rows.attribute.clean[:, index] | (truth == UNKNOWN)
        kept, private = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
        sources, drawn, sizes = randomize_counts(
            truth[private], counts[private], len(column.groups), column.epsilon or np.inf, uniform
        )
        rows = _with_counts(
            rows, np.concatenate([kept, private[sources]]), np.concatenate([counts[kept], sizes])
        )
        answers = rows.attribute.answers.copy()
        answers[len(kept) :, index] = drawn
        rows = _merge_equal_rows(replace(rows, attribute=replace(rows.attribute, answers=answers)))
    return rows


def _randomize_jointly(rows: R, uniform: Uniform) -> R:
    """Randomize by the joint mechanism. Counted rows are expanded into people, and merged again."""
    if not _has_counted_people(rows):
        attribute = randomize_jointly(rows.attribute, rows.sampling.people, uniform)
        return replace(rows, attribute=attribute)
    if rows.sampling.count_rows() > MAX_EXPANDED_ROWS:
        raise InputError(
            "mechanism: joint draws a set for each person, and takes counts that add up to at most "
            f"{MAX_EXPANDED_ROWS:,}."
        )
    people = _randomize_jointly(rows.expanded(seed=0), uniform)
    ones = np.ones(people.sampling.rows, dtype=np.int64)
    return _merge_equal_rows(replace(people, sampling=replace(people.sampling, counts=ones)))


def _merge_equal_rows(rows: R) -> R:
    """Merge the rows that are equal in every cell, adding up their counts, and sort them.

    Nothing then shows which people shared a row in the file, and so shared a true value.
    """
    frame = to_frame(rows)
    cells = [name for name in frame.columns if name != "counts"]
    pooled = (
        frame.with_row_index("source")
        .group_by(cells)
        .agg(pl.col("source").first(), pl.col("counts").sum())
        .sort(cells)
    )
    return _with_counts(rows, pooled["source"].to_numpy(), pooled["counts"].to_numpy())
