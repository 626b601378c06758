"""Learn each feature's range or categories under differential privacy.

Those make up the model's *schema*, which its file publishes. So every choice here is made from
counts with Gaussian noise, never from the rows (statistics.md, "A private schema").

The *first round* finds whether each column holds numbers, dates or categories, and its categories
or a rough range. Each *zoom* then narrows the ranges with a noisy histogram. Throughout, `sigma` is
the standard deviation of the noise in one count.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from core.arrays import Floats
from core.datasets.spec import DatasetSpec
from core.methods.dp_margin.schema import MAX_CATEGORIES, PublicRules, number_feature
from core.model.schema import Feature, category_feature
from core.privacy.gaussian import analytic_sigma
from core.privacy.noise import Uniform, gaussian
from core.tables.cells import Rule, read_category
from core.tables.columns import read_numbers, spellings

_FIRST_ROUND_SHARE = 0.6
"""The share of the noise's budget that the first round gets. It finds the categories, and so needs
the most. The zooms share the remainder."""
_ZOOMS = 2
"""The number of zooms. Each narrows a range up to 32 times, and takes a part of the budget."""
_MAGNITUDES = 16.0 ** np.arange(-4, 14)
"""The upper ends of the first round's bins for a number's absolute value. They are few, so each is
well filled."""
_DATE_RANGE = (-25_567.0, 47_482.0)
"""The range that the zooms start from for a date: 1900 to 2100, in days since 1970."""
_ZOOM_BINS = 32
"""The number of bins in a zoom's histogram. More narrow a range faster, but each holds fewer people
against the same noise."""
_REAL_COUNT_SIGMAS = 3
"""The standard deviations of noise that a count must pass to be taken as real. An empty bin does so
once in 740 times."""

AddNoise = Callable[[Floats], Floats]
"""A function that returns counts with fresh noise added."""


@dataclass(frozen=True)
class _Range:
    """A column of numbers or dates, with the rough range that the first round found for it."""

    rule: Rule
    """How the column's cells are parsed."""
    low: float
    high: float
    values: Floats
    """Each person's exact value, or NaN. Only noisy counts of these may shape the result."""


def learn_features(
    columns: dict[str, Callable[[], pl.Series]],
    spec: DatasetSpec,
    *,
    epsilon: float,
    delta: float,
    uniform: Uniform,
) -> list[Feature]:
    """Return how to encode each column, learnt within the budget (`epsilon`, `delta`).

    `columns` maps each name to a function that reads its text, with a row for each person. A column
    that shows nothing through the noise is left out.
    """
    unit_sigma = analytic_sigma(epsilon, delta / 2)

    def noise(share: float, column_count: int) -> tuple[float, AddNoise]:
        """Return sigma, and a function that adds it, for a round with this share of the budget.

        Replacing a person takes 1 from a count of each column, and adds 1 to another.
        """
        sigma = unit_sigma * math.sqrt(2 * column_count / share)
        return sigma, lambda counts: counts + gaussian(len(counts), sigma, uniform)

    sigma, add_noise = noise(_FIRST_ROUND_SHARE, len(columns))
    # Publishing a category that only one person has would show that they are in the data. The
    # threshold is set so that the other half of delta bounds the chance of that.
    chance = delta / 2 / (1 + math.exp(epsilon)) / len(columns)
    threshold = 1 - sigma * float(ndtri(chance))
    rough_features = {
        name: _first_round(read_cells(), PublicRules(spec, name), add_noise, sigma, threshold)
        for name, read_cells in columns.items()
    }

    range_count = sum(isinstance(rough, _Range) for rough in rough_features.values())
    sigma, add_noise = noise((1 - _FIRST_ROUND_SHARE) / _ZOOMS, range_count)
    features: list[Feature] = []
    for name, rough in rough_features.items():
        if isinstance(rough, _Range):
            low, high = rough.low, rough.high
            for _ in range(_ZOOMS):
                low, high = _zoom(rough.values, low, high, add_noise, sigma)
            features.append(number_feature(name, rough.rule, low, high))
        elif rough is not None:
            features.append(rough)
    return features


def _first_round(
    cells: pl.Series,
    rules: PublicRules,
    add_noise: AddNoise,
    sigma: float,
    threshold: float,
) -> Feature | _Range | None:
    """Return a column's categories as a feature, or its rough range, or None if nothing shows.

    Each cell adds 1 to one count: that of its number's magnitude, that of all dates, or that of its
    exact text. A text is published only if its noisy count is above `threshold`.
    """
    numbers = dates = np.full(len(cells), np.nan)
    if not rules.is_category:
        numbers = read_numbers(cells, rules.number).values
        dates = read_numbers(cells.set(pl.Series(~np.isnan(numbers)), None), rules.date).values
    is_number = ~np.isnan(numbers)
    is_date = ~np.isnan(dates)

    # Take the noisy counts.
    magnitude_bins = _MAGNITUDES[:-1].searchsorted(np.abs(numbers[is_number]))
    by_magnitude = add_noise(np.bincount(magnitude_bins, minlength=len(_MAGNITUDES)).astype(float))
    (date_count,) = add_noise(np.array([np.count_nonzero(is_date)], dtype=float))
    texts, codes = spellings(cells.filter(pl.Series(~is_number & ~is_date)))
    by_text = add_noise(np.bincount(codes, minlength=len(texts)).astype(float))

    # Total each kind of cell, over the counts that stand clear of the noise.
    category = rules.category
    commonest = np.argsort(-by_text)[:MAX_CATEGORIES]
    published = [index for index in commonest if by_text[index] > threshold]
    # A text that stands for a missing value reads as empty, and is no evidence of a category.
    text_count = sum(by_text[index] for index in published if read_category(texts[index], category))
    filled_bins = np.flatnonzero(by_magnitude > _REAL_COUNT_SIGMAS * sigma)
    number_count = by_magnitude[filled_bins].sum()
    if date_count <= _REAL_COUNT_SIGMAS * sigma:
        date_count = 0

    # The commonest kind gives the column's type.
    if rules.is_category or text_count > max(number_count, date_count):
        if not text_count:
            return None
        published_texts = sorted(texts[index] for index in published)
        keys = sorted({read_category(text, category) for text in published_texts})
        return category_feature(rules.name, category, keys, published_texts, len(keys))
    if date_count > number_count:
        return _Range(rules.date, *_DATE_RANGE, dates)
    if not len(filled_bins) or filled_bins[-1] == 0:  # The first bin is that of zero.
        return None
    largest = _MAGNITUDES[filled_bins[-1]]
    return _Range(rules.number, -largest, largest, numbers)


def _zoom(
    values: Floats, low: float, high: float, add_noise: AddNoise, sigma: float
) -> tuple[float, float]:
    """Return a narrower range, by dropping the bins at each end whose counts could be all noise."""
    edges = np.linspace(low, high, _ZOOM_BINS + 1)
    exact_counts, _ = np.histogram(values[~np.isnan(values)].clip(low, high), edges)
    counts = add_noise(exact_counts.astype(float))
    noise_in_sums = _REAL_COUNT_SIGMAS * sigma * np.sqrt(np.arange(1, _ZOOM_BINS + 1))

    def empty_leading_bins(counts: Floats) -> int:
        """Count the bins before the running sum, or one bin alone, stands clear of the noise."""
        is_clear = (counts.cumsum() > noise_in_sums) | (counts > (_REAL_COUNT_SIGMAS + 0.5) * sigma)
        return int(is_clear.argmax())

    first = empty_leading_bins(counts)
    last = _ZOOM_BINS - empty_leading_bins(counts[::-1])
    return (float(edges[first]), float(edges[last])) if first < last else (low, high)
