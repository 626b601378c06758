"""Learn each feature's range or categories under differential privacy (statistics.md, "A private
schema"). Every choice here is made from noisy counts, never from the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from core.arrays import Floats
from core.methods.dp_margin.schema import MOST_CATEGORIES, PublicRules, number_feature
from core.model.schema import Feature, category_feature
from core.privacy.gaussian import analytic_sigma
from core.privacy.noise import Uniform, gaussian
from core.tables.cells import Rule, read_category
from core.tables.columns import read_numbers, spellings

_FIRST_ROUND, _ZOOMS = 0.6, 2
"""The first round finds the categories, and needs the most: this share of the noise's budget. Each
zoom then narrows a range up to 32 times, and they share the rest."""
_MAGNITUDES = 16.0 ** np.arange(-4, 14)
"""The upper ends of the first round's bins for a number's size. They are few, so each is well
filled."""
_DATES = (-25_567.0, 47_482.0)
"""1900 to 2100, in days since 1970."""
_ZOOM_BINS = 32
_CLEAR = 3
"""Deviations of the noise. An empty bin reaches that once in 740 times."""

Noisy = Callable[[Floats], Floats]


@dataclass(frozen=True)
class _Range:
    rule: Rule
    low: float
    high: float
    values: Floats


def learn_features(
    columns: dict[str, Callable[[], pl.Series]],
    rules: PublicRules,
    *,
    epsilon: float,
    delta: float,
    uniform: Uniform,
) -> list[Feature]:
    """`columns` gives each one's text, with a row for each person. One that shows nothing through
    the noise is left out."""
    unit = analytic_sigma(epsilon, delta / 2)

    def noise(share: float, count: int) -> tuple[float, Noisy]:
        """Replacing a person takes 1 from a count of each column, and adds 1 to another."""
        sigma = unit * math.sqrt(2 * count / share)
        return sigma, lambda counts: counts + gaussian(len(counts), sigma, uniform)

    sigma, noisy = noise(_FIRST_ROUND, len(columns))
    # A category of one person's shows that they are here. The other half of delta bounds that.
    chance = delta / 2 / (1 + math.exp(epsilon)) / len(columns)
    threshold = 1 - sigma * float(ndtri(chance))
    found = {
        name: _first_round(name, cells(), rules, noisy, sigma, threshold)
        for name, cells in columns.items()
    }

    ranges = {name: own for name, own in found.items() if isinstance(own, _Range)}
    sigma, noisy = noise((1 - _FIRST_ROUND) / _ZOOMS, len(ranges))
    features: list[Feature] = []
    for name, own in found.items():
        if isinstance(own, _Range):
            low, high = own.low, own.high
            for _ in range(_ZOOMS):
                low, high = _zoom(own.values, low, high, noisy, sigma)
            features.append(number_feature(name, own.rule, low, high))
        elif own is not None:
            features.append(own)
    return features


def _first_round(
    name: str, cells: pl.Series, rules: PublicRules, noisy: Noisy, sigma: float, threshold: float
) -> Feature | _Range | None:
    """Each cell adds 1 to one count: its number's size, the dates, or its own text."""
    numbers = dates = np.full(len(cells), np.nan)
    if not rules.is_category(name):
        numbers = read_numbers(cells, rules.number).values
        dates = read_numbers(cells.set(pl.Series(~np.isnan(numbers)), None), rules.date).values
    sizes = np.abs(numbers[~np.isnan(numbers)])
    by_size = noisy(
        np.bincount(_MAGNITUDES[:-1].searchsorted(sizes), minlength=len(_MAGNITUDES)) * 1.0
    )
    (dated,) = noisy(np.array([np.count_nonzero(~np.isnan(dates))]) * 1.0)
    texts, codes = spellings(cells.filter(pl.Series(np.isnan(numbers) & np.isnan(dates))))
    by_text = noisy(np.bincount(codes, minlength=len(texts)) * 1.0)

    category = Rule("category")
    common = [at for at in np.argsort(-by_text)[:MOST_CATEGORIES] if by_text[at] > threshold]
    worded = sum(by_text[at] for at in common if read_category(texts[at], category))
    filled = np.flatnonzero(by_size > _CLEAR * sigma)
    numbered, dated = by_size[filled].sum(), dated * (dated > _CLEAR * sigma)
    if rules.is_category(name) or worded > max(numbered, dated):
        known = sorted(texts[at] for at in common)
        keys = sorted({read_category(text, category) for text in known})
        return category_feature(name, category, keys, known, len(keys)) if worded else None
    if dated > numbered:
        return _Range(rules.date, *_DATES, dates)
    if not len(filled) or not filled[-1]:  # The first bin is that of zero.
        return None
    return _Range(rules.number, -_MAGNITUDES[filled[-1]], _MAGNITUDES[filled[-1]], numbers)


def _zoom(
    values: Floats, low: float, high: float, noisy: Noisy, sigma: float
) -> tuple[float, float]:
    """Cut off each end for as long as all that it holds could be noise."""
    edges = np.linspace(low, high, _ZOOM_BINS + 1)
    counts = noisy(np.histogram(values[~np.isnan(values)].clip(low, high), edges)[0] * 1.0)
    reach = _CLEAR * sigma * np.sqrt(np.arange(1, _ZOOM_BINS + 1))
    from_low, from_high = (
        (own.cumsum() > reach) | (own > (_CLEAR + 0.5) * sigma) for own in (counts, counts[::-1])
    )
    first, last = from_low.argmax(), _ZOOM_BINS - from_high.argmax()
    return (float(edges[first]), float(edges[last])) if first < last else (low, high)
