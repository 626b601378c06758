"""Choose from the training rows how each column is encoded as a model's feature.

Trees take one number for each feature. Networks and linear models take several *dense* inputs from
0 to 1: one-hot inputs for a category, and for a number *ramps*, each of which rises from 0 to 1
between two neighbouring *knots*. A category's *key* is its text in normal form, so `Yes` and ` yes`
are two *spellings* of one key.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from core.arrays import Floats, Ints, sample_rows
from core.datasets.sensitive_column import SensitiveColumn
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.cells import LARGEST, Rule, read_category
from core.tables.columns import Table, spellings

_MAX_FITTED_ROWS = 100_000
"""The most rows that knots and categories are chosen from. More would be finer, and slower."""
_MAX_CATEGORIES = 250
"""The most categories of a feature that get a code. It bounds the model's size, at the cost of
treating the rarer ones alike."""
_DENSE_WIDTH = 1_000
"""Roughly the most dense inputs that a network gets, shared among the features."""
_MAX_KNOT = np.float32(1e30)
"""The largest size of a knot. It leaves room in single precision for distances between knots."""
_DAYS_PER_WEEK = 7.0
"""The period of a date's weekly cycle."""
_DAYS_PER_YEAR = 365.2425
"""The period of a date's yearly cycle: the mean length of a Gregorian year."""


@dataclass(frozen=True)
class NumberFeature:
    """How a column of numbers, or of dates as days since 1970, is encoded."""

    name: str
    rule: Rule
    """How the column's cells are read."""
    knots: Floats
    """The ends of the ramps, in rising order."""
    fill: float
    """The value that stands in for a missing one. It is usually the median."""
    flag_missing: bool = False
    """Whether one more dense input says that the value was missing."""
    period: float = 0
    """The days in a week or year, if the feature is a date's day within one. Otherwise 0."""
    middle: float | None = None
    """The middle of the feature's range. It is set only where `fill` is not the median."""

    @property
    def width(self) -> int:
        """The number of dense inputs."""
        ramps = len(self.knots) - 1
        return ramps + 1 if self.flag_missing else ramps

    @property
    def typical(self) -> float:
        """A typical value, for the reference row that scores are explained against."""
        return self.fill if self.middle is None else self.middle

    @property
    def familiar_range(self) -> tuple[float, float]:
        """The range outside which a value is reported as far from the training rows.

        It is the knots' range, widened by its length on each side, and rounded so that it shows
        nobody's value. If the training numbers were never negative, a value under about a tenth of
        their minimum also counts as far. That catches an amount that is given in thousands by
        mistake.
        """
        minimum, maximum = float(self.knots[0]), float(self.knots[-1])
        span = maximum - minimum
        step = 10.0 ** math.floor(math.log10(span))
        low, high = (
            step * math.floor((minimum - span) / step),
            step * math.ceil((maximum + span) / step),
        )
        if self.rule.kind == "number" and minimum >= 0:
            low = max(low, 10.0 ** math.floor(math.log10(minimum / 10)) if minimum else 0)
        return (-LARGEST if minimum <= -_MAX_KNOT else low), (
            LARGEST if maximum >= _MAX_KNOT else high
        )


@dataclass(frozen=True)
class CategoryFeature:
    """How a column of categories is encoded."""

    name: str
    rule: Rule
    """How the column's cells are read."""
    codes: dict[str, int] = field(repr=False)
    """The code of each known spelling, from 1. Any other is rare or unseen, and has code 0."""
    width: int
    """The number of dense inputs. There is one for each code from 1 to this."""

    @property
    def typical(self) -> str:
        """A typical category, for the reference row that scores are explained against.

        It is the first category. That is the commonest, except in a differentially private model,
        whose categories are not ordered by their counts.
        """
        return next(iter(self.codes), "")


Feature = NumberFeature | CategoryFeature


def category_feature(
    name: str, rule: Rule, keys: list[str], known_spellings: Iterable[str], width: int
) -> CategoryFeature:
    """Return a feature that numbers `keys` from 1, and has at most `width` dense inputs.

    An ONNX graph cannot normalize text, so each known spelling of a key gets that key's code too.
    """
    codes = {key: code for code, key in enumerate(keys, 1)}
    spelling_codes = {
        text: codes.get(read_category(text, rule), 0) for text in sorted(known_spellings)
    }
    codes |= {text: code for text, code in spelling_codes.items() if code}
    return CategoryFeature(name, rule, codes, max(1, min(len(keys), width)))


def fit_schema(
    table: Table, rules: dict[str, Rule], rows: Ints, sampling: Sampling
) -> list[Feature]:
    """Return the features for the columns in `rules`, fitted to the training `rows`.

    A date gives three: itself, and its positions in the week and the year. `sampling` says which
    rows belong to which people, and covers the whole table.
    """
    rows = rows[sample_rows(len(rows), _MAX_FITTED_ROWS)]
    sampling = sampling.take(rows)
    width_per_column = _DENSE_WIDTH // len(rules)
    ramps = int(np.clip(min(len(rows) // 1_000, width_per_column), 2, 24))
    features: list[Feature] = []
    for name, rule in rules.items():
        if rule.kind == "category":
            features.append(
                _fit_category(name, rule, table[name], rows, sampling, max(width_per_column, 16))
            )
            continue
        values = table[name].gather(rows).to_numpy()
        features.append(_fit_number(name, rule, values, ramps))
        if rule.kind == "date":
            features += [
                NumberFeature(name, rule, np.linspace(0, days, parts + 1), days / 2, period=days)
                for days, parts in ((_DAYS_PER_WEEK, 7), (_DAYS_PER_YEAR, 6))
            ]
    return features


def answer_features(columns: list[SensitiveColumn]) -> list[Feature]:
    """Return features for the sensitive columns, for a model that takes them as inputs.

    A sensitive column holds the group, such as the sex, that each person reported. A group that was
    merged from several values has one code, which each of those values gets.
    """
    features: list[Feature] = []
    for column in columns:
        rule = Rule("category", na_is_value=True)
        codes = {
            spelling: code
            for code, (group, values) in enumerate(
                zip(column.groups, column.members, strict=True), 1
            )
            for text in (group, *values)
            for spelling in (text, read_category(text, rule))
        }
        features.append(CategoryFeature(column.name, rule, codes, len(column.groups)))
    return features


def _fit_category(
    name: str, rule: Rule, cells: pl.Series, rows: Ints, sampling: Sampling, width: int
) -> Feature:
    """Return the feature for a column of categories, with a code for each common one.

    The model's file lists its categories, so any that only a few people have is left out.
    """
    texts, text_of_row = spellings(cells.gather(rows))
    keys, key_of_text = np.unique(
        np.array([read_category(text, rule) for text in texts], dtype=object), return_inverse=True
    )
    people = sampling.count_people_by(key_of_text[text_of_row])
    commonest = np.argsort(-people, kind="stable")[:_MAX_CATEGORIES]
    kept = keys[commonest[people[commonest] >= MIN_PEOPLE]].tolist()
    return category_feature(name, rule, kept, cells.unique().drop_nulls(), width)


def _fit_number(name: str, rule: Rule, values: Floats, ramps: int) -> Feature:
    """Return the feature for a column of numbers, with up to `ramps` ramps between quantiles."""
    present = np.clip(values[~np.isnan(values)], -_MAX_KNOT, _MAX_KNOT).astype(np.float32)
    distinct, counts = np.unique(present, return_counts=True)
    if len(distinct) < 2:
        distinct, counts = np.array([0, 1], dtype=np.float32), np.ones(2, dtype=np.intp)
    # Roots of counts keep one common value, such as zero, from taking most of the quantiles.
    levels = np.linspace(0, 1, ramps + 1)
    # Infinity gets a knot of its own, since a ramp that ends there is flat over all other values.
    is_infinite = np.abs(distinct) == _MAX_KNOT
    knots = distinct[is_infinite]
    if not is_infinite.all():
        weights = np.sqrt(counts[~is_infinite])
        quantiles = np.quantile(
            distinct[~is_infinite], levels, weights=weights, method="inverted_cdf"
        )
        knots = np.concatenate([knots, quantiles])
    fill = np.quantile(distinct, 0.5, weights=counts, method="inverted_cdf")
    return NumberFeature(name, rule, np.unique(knots), float(fill), len(present) < len(values))
