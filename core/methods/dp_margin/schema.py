"""What a private model may know of its features without paying for it."""

from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fields import Name, Strict
from core.model.schema import Feature, NumberFeature, category_feature
from core.tables.cells import Rule, read_category
from core.tables.columns import Table, spellings
from core.tables.names import by_column, quote, quote_all

_KNOTS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
"""Shares of a number's range. Amounts and counts crowd at the low end, so it is cut finer there."""
_MOST_INPUTS = 2_500
_MOST_OBSERVED_CATEGORIES = 100
Bound = Annotated[float, Field(ge=-1e30, le=1e30)] | date


class Bounds(Strict):
    """A number's or a date's public range. Values outside it are clamped."""

    min: Bound
    max: Bound

    @property
    def numbers(self) -> list[float]:
        ends = (self.min, self.max)
        return [(end - date(1970, 1, 1)).days if isinstance(end, date) else end for end in ends]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if (
            isinstance(self.min, date) != isinstance(self.max, date)
            or self.numbers[0] >= self.numbers[1]
        ):
            raise ValueError("min must be less than max, and both numbers or both dates")
        return self


class Categories(Strict):
    """A category's public values. Any other value counts as none of them."""

    categories: list[Name] = Field(min_length=1, max_length=1_000)


def _number(name: str, rule: Rule, low: float, high: float) -> NumberFeature:
    knots = np.unique((low + (high - low) * _KNOTS).astype(np.float32))
    return NumberFeature(
        name, rule, knots if len(knots) > 1 else np.array([low, low + 1 + abs(low)]), fill=low
    )


def _within_limit(features: list[Feature]) -> list[Feature]:
    inputs = sum(feature.width for feature in features)
    if inputs > _MOST_INPUTS:
        raise InputError(
            f"public_schema gives {inputs:,} inputs, past dp_margin's limit of {_MOST_INPUTS:,}. "
            "Noise grows with each, so exclude some columns or declare fewer categories."
        )
    return features


def declared_features(
    schema: dict[str, Bounds | Categories],
    names: list[str],
    spec: DatasetSpec,
    read_as: dict[str, Rule],
) -> list[Feature]:
    """Features made from the user's words alone. `read_as` is only checked against them."""
    declared = by_column(schema, names, "public_schema must name features")
    if missing := [name for name in names if name not in declared]:
        raise InputError(
            f"public_schema has no entry for {quote_all(missing)}. Give each its min and max or "
            "its categories, or upload the table with those columns in exclude."
        )
    features: list[Feature] = []
    for name in names:
        entry = declared[name]
        if isinstance(entry, Categories):
            rule = Rule("category", na_is_value="NA" in entry.categories)
            keys = list(dict.fromkeys(read_category(text, rule) for text in entry.categories))
            features.append(category_feature(name, rule, keys, entry.categories, len(keys)))
            continue
        rule = Rule("number", decimal=spec.decimal or ".", bounds=read_as[name].bounds)
        if isinstance(entry.min, date):
            rule = Rule("date", day_first=bool(spec.day_first))
        if read_as[name].kind != "category" and read_as[name] != rule:
            raise InputError(
                f"public_schema: how to read column {quote(name)} was inferred from its rows, "
                "which the guarantee cannot cover. Bound a date column with dates, upload with "
                "decimal or day_first stated, and keep units out of the cells."
            )
        features.append(_number(name, rule, *entry.numbers))
    return _within_limit(features)


def observed_features(table: Table, rules: dict[str, Rule]) -> list[Feature]:
    features: list[Feature] = []
    for name, rule in rules.items():
        cells = table[name]
        if rule.kind == "category":
            # The categories are public, and their counts are not. Too many are cut by name.
            texts, _ = spellings(cells)
            keys = sorted({read_category(text, rule) for text in texts})[:_MOST_OBSERVED_CATEGORIES]
            features.append(category_feature(name, rule, keys, texts, len(keys)))
        else:
            numbers = np.clip(cells.to_numpy(), -1e30, 1e30)
            features.append(_number(name, rule, np.nanmin(numbers), np.nanmax(numbers)))
    return _within_limit(features)
