"""Give each row a weight per group whose expectation is its true membership."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.datasets.attribute import Attribute

Estimator = Literal["exact", "inverse", "efficient"]
CELLS = 6
"""Rows are tallied by label (0, 1 or none) and decision. The cell is 2 · label + decision."""
_DISAGREEMENT_CHANCE = 0.002


@dataclass(frozen=True)
class Weighted:
    """Sets of rows that share their weights and their cell."""

    weights: Floats
    counts: Array
    cells: Ints
    channels: Ints
    estimator: Estimator = "inverse"
    fell_back: bool = False
    """Disclosure was declared random, and the data says otherwise."""


def weigh(
    attribute: Attribute, labels: Ints, decisions: Bools, prior: Floats | None = None
) -> Weighted:
    """The best weights that the disclosure allows, for the rows whose attribute is known.

    `prior` is P(group | features) for each row, from a model that saw none of these rows.
    """
    patterns, cells = attribute.patterns, 2 * labels.astype(np.int32) + decisions
    known = np.asarray(patterns.inverse.any(axis=1))
    blend = attribute.random_disclosure and len(np.unique(patterns.channel[known])) > 1
    counts: Array
    if blend and prior is not None:
        pattern, cells = patterns.of_row[attribute.known], cells[attribute.known]
        counts, prior = np.ones(len(pattern)), prior[attribute.known]
    else:
        counts = np.bincount(patterns.of_row * CELLS + cells, minlength=len(known) * CELLS)
        filled = np.flatnonzero((counts > 0) & known.repeat(CELLS))
        (pattern, cells), counts = np.divmod(filled, CELLS), counts[filled]
    estimator: Estimator = "inverse" if attribute.private_rows.any() else "exact"
    rows = Weighted(patterns.inverse[pattern], counts, cells, patterns.channel[pattern], estimator)
    if not blend:
        return rows
    blended = efficient(rows, prior)
    if attribute.disclosure == "random" and _disagree(rows, blended):
        return Weighted(rows.weights, counts, cells, rows.channels, fell_back=True)
    return blended


def row_weights(
    attribute: Attribute, labels: Ints, decisions: Bools, prior: Floats | None
) -> tuple[Floats, Weighted]:
    """Every row's own weights, zero where its attribute is unknown, beside `weigh`'s result."""
    weighted = weigh(attribute, labels, decisions, prior)
    weights = attribute.inverse_weights()
    if weighted.estimator == "efficient":
        known = attribute.known
        channels = attribute.patterns.channel[attribute.patterns.of_row[known]]
        each = Weighted(weights[known], np.ones(len(channels)), labels[known], channels)
        weights[known] = efficient(each, None if prior is None else prior[known]).weights
    return weights, weighted


def efficient(rows: Weighted, prior: Floats | None) -> Weighted:
    """w = π + c · (inverse - π), where c is the inverse variance of the row's channel, with mean 1.

    This leans on the clean rows, and is unbiased only if they are a random sample.
    """
    if prior is None:
        shares = np.average(rows.weights, axis=0, weights=rows.counts * _trust(rows, 0.0))
        prior = np.clip(shares, 0, 1)
    weights = prior + _trust(rows, prior)[:, None] * (rows.weights - prior)
    return Weighted(weights, rows.counts, rows.cells, rows.channels, "efficient")


def _trust(rows: Weighted, prior: Floats | float) -> Floats:
    squares = ((rows.weights - prior) ** 2).sum(axis=1)
    people = np.bincount(rows.channels, rows.counts)
    # One more row of unit variance keeps a handful of well-predicted rows from taking over.
    precision = (people + 1) / (np.bincount(rows.channels, rows.counts * squares) + 1)
    return np.asarray(precision[rows.channels] / np.average(precision, weights=people))


def _disagree(inverse: Weighted, blended: Weighted) -> bool:
    """Whether the two give different group sizes, beyond chance, in any cell or overall."""
    difference = blended.weights - inverse.weights
    member = np.vstack([np.eye(CELLS)[:, inverse.cells], np.ones(len(difference))]) * inverse.counts
    totals, variances = member @ difference, member @ difference**2
    tests = max(int(np.count_nonzero(variances)), 1)
    z = NormalDist().inv_cdf(1 - _DISAGREEMENT_CHANCE / 2 / tests)
    return bool((totals**2 > z**2 * variances).any())
