"""Choose how each column is encoded, from the training rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from core.arrays import Floats, Ints, sample_rows
from core.datasets.sensitive_column import SensitiveColumn
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.cells import Rule, read_category
from core.tables.columns import Table, spellings

_FITTED_ROWS = 100_000
_MOST_CATEGORIES = 250
_DENSE_WIDTH = 1_000
"""Roughly the most inputs that a network gets, shared among the features."""
_WEEK, _YEAR = 7.0, 365.2425


@dataclass(frozen=True)
class NumberFeature:
    name: str
    rule: Rule
    knots: Floats
    """A network gets one ramp from 0 to 1 between each pair of neighbouring knots."""
    fill: float
    flag_missing: bool = False
    period: float = 0
    """If set, the feature is a date's place in a cycle of this many days."""
    middle: float | None = None
    """Of its range, where `fill` is not its median."""

    @property
    def width(self) -> int:
        return len(self.knots) - 1 + self.flag_missing

    @property
    def typical(self) -> float:
        return self.fill if self.middle is None else self.middle

    @property
    def familiar_range(self) -> tuple[float, float]:
        """The knots' range, widened by its own length on each side, and rounded so that it shows
        nobody's value. An amount is also far at a tenth of the least, as one given in thousands is.
        """
        least, most = float(self.knots[0]), float(self.knots[-1])
        span = most - least
        step = 10.0 ** math.floor(math.log10(span))
        low, high = step * math.floor((least - span) / step), step * math.ceil((most + span) / step)
        if self.rule.kind == "number" and least >= 0:
            low = max(low, 10.0 ** math.floor(math.log10(least / 10)) if least else 0)
        return low, high


@dataclass(frozen=True)
class CategoryFeature:
    name: str
    rule: Rule
    codes: dict[str, int] = field(repr=False)
    """By spelling, from 1. Any other spelling is rare or unseen, and has code 0."""
    width: int
    """A network gets one input for each code from 1 to this."""

    @property
    def typical(self) -> str:
        """The first, which is the commonest wherever the counts may be used."""
        return next(iter(self.codes), "")


Feature = NumberFeature | CategoryFeature


def category_feature(
    name: str, rule: Rule, keys: list[str], known_spellings: Iterable[str], width: int
) -> CategoryFeature:
    """The graph cannot fold text, so it lists the known spellings of each key beside the key."""
    codes = {key: code for code, key in enumerate(keys, 1)}
    spelt = {text: codes.get(read_category(text, rule), 0) for text in sorted(known_spellings)}
    codes |= {text: code for text, code in spelt.items() if code}
    return CategoryFeature(name, rule, codes, max(1, min(len(keys), width)))


def fit_schema(
    table: Table, rules: dict[str, Rule], rows: Ints, sampling: Sampling
) -> list[Feature]:
    """`sampling` covers the whole table."""
    rows = rows[sample_rows(len(rows), _FITTED_ROWS)]
    sampling = sampling.take(rows)
    share = _DENSE_WIDTH // len(rules)
    ramps = int(np.clip(min(len(rows) // 1_000, share), 2, 24))
    features: list[Feature] = []
    for name, rule in rules.items():
        if rule.kind == "category":
            features.append(_fit_category(name, rule, table[name], rows, sampling, max(share, 16)))
            continue
        values = table[name].gather(rows).to_numpy()
        features.append(_fit_number(name, rule, values, ramps))
        if rule.kind == "date":
            features += [
                NumberFeature(name, rule, np.linspace(0, days, parts + 1), days / 2, period=days)
                for days, parts in ((_WEEK, 7), (_YEAR, 6))
            ]
    return features


def answer_features(columns: list[SensitiveColumn]) -> list[Feature]:
    """The sensitive columns as inputs. A merged group answers to each of its values."""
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
    """The file lists its categories, so it leaves out any that only a few people have."""
    texts, places = spellings(cells.gather(rows))
    keys, key_of_text = np.unique(
        np.array([read_category(text, rule) for text in texts], dtype=object), return_inverse=True
    )
    people = sampling.count_people_by(key_of_text[places])
    commonest = np.argsort(-people, kind="stable")[:_MOST_CATEGORIES]
    kept = keys[commonest[people[commonest] >= FEWEST_PEOPLE]].tolist()
    return category_feature(name, rule, kept, cells.unique().drop_nulls(), width)


def _fit_number(name: str, rule: Rule, values: Floats, ramps: int) -> Feature:
    present = np.clip(values[~np.isnan(values)], -1e30, 1e30).astype(np.float32)
    distinct, counts = np.unique(present, return_counts=True)
    if len(distinct) < 2:
        distinct, counts = np.array([0, 1], dtype=np.float32), np.ones(2, dtype=np.intp)
    # Roots of counts keep one common value, such as zero, from taking most of the quantiles.
    levels = np.linspace(0, 1, ramps + 1)
    knots = np.quantile(distinct, levels, weights=np.sqrt(counts), method="inverted_cdf")
    fill = np.quantile(distinct, 0.5, weights=counts, method="inverted_cdf")
    return NumberFeature(name, rule, np.unique(knots), float(fill), len(present) < len(values))
