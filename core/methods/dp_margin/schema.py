"""What a private model may know of its features without paying for it."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from core.datasets.dataset import Description
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Summary
from core.errors import InputError
from core.fields import Name, Strict, at_most
from core.model.schema import Feature, NumberFeature, category_feature
from core.tables.cells import Rule, fold, read_category
from core.tables.columns import Table, spellings
from core.tables.headings import names_code, names_postcode
from core.tables.infer import CONSTANT, EMPTY
from core.tables.names import by_column, quote, quote_all

_KNOTS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
"""Shares of a number's range. Amounts and counts crowd at the low end, so it is cut finer there."""
_MOST_INPUTS = 2_500
MOST_CATEGORIES = 100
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

    categories: Annotated[list[Name], at_most(1_000)] = Field(min_length=1)


def number_feature(name: str, rule: Rule, low: float, high: float) -> NumberFeature:
    knots = np.unique((low + (high - low) * _KNOTS).astype(np.float32))
    knots = knots if len(knots) > 1 else np.array([low, low + 1 + abs(low)])
    return NumberFeature(name, rule, knots, fill=low, middle=float(low + high) / 2)


def within_limit(features: list[Feature]) -> list[Feature]:
    inputs = sum(feature.width for feature in features)
    if inputs > _MOST_INPUTS:
        raise InputError(
            f"public_schema gives {inputs:,} inputs, past dp_margin's limit of {_MOST_INPUTS:,}. "
            "Noise grows with each, so exclude some columns or declare fewer categories."
        )
    return features


@dataclass(frozen=True)
class PublicRules:
    """How cells are read, from the upload's fields and the columns' names alone."""

    spec: DatasetSpec

    @property
    def number(self) -> Rule:
        return Rule("number", decimal=self.spec.decimal or ".", bounds=True)

    @property
    def date(self) -> Rule:
        return Rule("date", day_first=bool(self.spec.day_first))

    def is_category(self, name: str) -> bool:
        stated = fold(name) in map(fold, self.spec.categorical)
        return stated or names_postcode(name) or names_code(name)

    def require_stated(self, name: str, read_as: Rule) -> None:
        """Where the rows showed another convention than the stated one, cells would be misread."""
        if read_as.kind == "number" and read_as.decimal != self.number.decimal:
            field = "decimal"
        elif read_as.kind == "date" and read_as.day_first != self.date.day_first:
            field = "day_first"
        else:
            return
        raise InputError(
            f"public_schema: how to read column {quote(name)} was inferred from its rows, which "
            f"the guarantee cannot cover. Upload the table with {field} stated."
        )


def usable_columns(summary: Summary, features: list[str]) -> list[str]:
    """The features, and the columns that one more person could make into features."""
    return [
        column.name
        for column in summary.columns
        if column.name in features or column.reason in (EMPTY, CONSTANT)
    ]


def declared_features(
    schema: dict[str, Bounds | Categories], features: list[str], description: Description
) -> list[Feature]:
    """Features made from the user's words alone. The dataset is only checked against them."""
    rules, names = PublicRules(description.spec), usable_columns(description.summary, features)
    declared = by_column(schema, names, "public_schema must name features")
    if missing := [name for name in features if name not in declared]:
        raise InputError(
            f"public_schema has no entry for {quote_all(missing)}. Give each its min and max or "
            "its categories, or upload the table with those columns in exclude."
        )
    found: list[Feature] = []
    for name in filter(declared.__contains__, names):
        entry, read_as = declared[name], description.summary.rules[name]
        if isinstance(entry, Categories):
            rule = Rule("category", na_is_value="NA" in entry.categories)
            keys = list(dict.fromkeys(read_category(text, rule) for text in entry.categories))
            found.append(category_feature(name, rule, keys, entry.categories, len(keys)))
            continue
        rule = rules.date if isinstance(entry.min, date) else rules.number
        rules.require_stated(name, read_as)
        if read_as.unit or {rule.kind, read_as.kind} == {"number", "date"}:
            raise InputError(
                f"public_schema: column {quote(name)} does not hold plain {rule.kind}s. Bound a "
                "date column with dates, and keep units out of the cells."
            )
        found.append(number_feature(name, rule, *entry.numbers))
    return within_limit(found)


def observed_features(table: Table, rules: dict[str, Rule]) -> list[Feature]:
    features: list[Feature] = []
    for name, rule in rules.items():
        cells = table[name]
        if rule.kind == "category":
            # The categories are public, and their counts are not. Too many are cut by name.
            texts, _ = spellings(cells)
            keys = sorted({read_category(text, rule) for text in texts})[:MOST_CATEGORIES]
            features.append(category_feature(name, rule, keys, texts, len(keys)))
        else:
            numbers = np.clip(cells.to_numpy(), -1e30, 1e30)
            features.append(number_feature(name, rule, np.nanmin(numbers), np.nanmax(numbers)))
    return within_limit(features)
