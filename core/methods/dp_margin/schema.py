"""Build a differentially private model's features from public facts, spending none of its budget.

The model's file publishes its *schema*: each feature's range or categories. The setting
`public_schema` may *declare* them, or have them *observed* from the dataset with no protection.

A `Rule` says how a column's text is parsed. The dataset's own rules were inferred from its rows,
and could leak something about them, so `PublicRules` gives rules that do not depend on the rows.
"""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from core.datasets.dataset import Description
from core.datasets.spec import DatasetSpec
from core.datasets.summary import CONSTANT, EMPTY, Summary
from core.errors import InputError
from core.fields import Name, Strict, at_most
from core.model.schema import Feature, NumberFeature, category_feature
from core.tables.cells import Rule, fold, read_category
from core.tables.columns import Table, spellings
from core.tables.names import quote, quote_all, rekey_by_column

_KNOTS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
"""Where a number's range is cut, as shares of it. Each piece becomes one input, a ramp from 0 to 1.
Amounts and counts crowd at the low end, so the range is cut finer there."""
_MAX_INPUTS = 2_500
"""The most inputs that a private model may have. The noise and the training time grow with each."""
MAX_CATEGORIES = 100
"""The most categories that are kept of a column that was not declared. Each is one more input, and
adds noise."""
Bound = Annotated[float, Field(ge=-1e30, le=1e30)] | date
"""One end of a declared range: a date, or a number that fits in single precision."""


class Bounds(Strict):
    """A number's or a date's public range. Values outside it are clamped."""

    min: Bound
    max: Bound

    @property
    def numbers(self) -> list[float]:
        """Return the two ends as numbers. A date becomes its days since 1970."""
        ends = (self.min, self.max)
        return [(end - date(1970, 1, 1)).days if isinstance(end, date) else end for end in ends]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        """Refuse ends that are out of order, or of different kinds."""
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
    """Return the encoding of a number or date with this range. A missing value counts as `low`."""
    knots = np.unique((low + (high - low) * _KNOTS).astype(np.float32))
    if len(knots) == 1:  # The range is a single value, and a ramp needs two ends.
        knots = np.array([low, low + 1 + abs(low)])
    return NumberFeature(name, rule, knots, fill=low, middle=float(low + high) / 2)


def require_few_inputs(features: list[Feature]) -> list[Feature]:
    """Return the features unchanged, or refuse them if they give the model too many inputs."""
    inputs = sum(feature.width for feature in features)
    if inputs > _MAX_INPUTS:
        raise InputError(
            f"public_schema gives {inputs:,} inputs, past dp_margin's limit of {_MAX_INPUTS:,}. "
            "Noise grows with each, so exclude some columns or declare fewer categories."
        )
    return features


@dataclass(frozen=True)
class PublicRules:
    """Rules for parsing one column's cells, which follow from the upload's fields alone."""

    spec: DatasetSpec
    """The fields that the dataset was uploaded with."""
    name: str
    """The column's name."""

    @property
    def _missing(self) -> tuple[str, ...]:
        stated = {fold(name): values for name, values in self.spec.missing_values.items()}
        return tuple(stated.get(fold(self.name), ()))

    @property
    def category(self) -> Rule:
        """Return the rule for categories."""
        return Rule("category", missing=self._missing)

    @property
    def number(self) -> Rule:
        """Return the rule for numbers, with the stated decimal mark or else a point."""
        return Rule("number", decimal=self.spec.decimal or ".", bounds=True, missing=self._missing)

    @property
    def date(self) -> Rule:
        """Return the rule for dates, with the day first only if the upload said so."""
        return Rule("date", day_first=bool(self.spec.day_first), missing=self._missing)

    @property
    def is_category(self) -> bool:
        """Return whether the column is stated to be categorical."""
        return fold(self.name) in map(fold, self.spec.categorical)

    def require_stated(self, inferred_rule: Rule) -> None:
        """Refuse a column whose rows showed another decimal mark or date order than the stated one.

        The public rules would misread its cells.
        """
        if inferred_rule.kind == "number" and inferred_rule.decimal != self.number.decimal:
            field = "decimal"
        elif inferred_rule.kind == "date" and inferred_rule.day_first != self.date.day_first:
            field = "day_first"
        else:
            return
        raise InputError(
            f"public_schema: how to read column {quote(self.name)} was inferred from its rows, "
            f"which the guarantee cannot cover. Upload the table with {field} stated."
        )


def usable_columns(summary: Summary, features: list[str]) -> list[str]:
    """Return the names of the features, and of the columns left out as empty or constant.

    One more person could turn such a column into a feature, so leaving it out would reveal
    something about the rows.
    """
    return [
        column.name
        for column in summary.columns
        if column.name in features or column.reason in (EMPTY, CONSTANT)
    ]


def declared_features(
    schema: dict[str, Bounds | Categories], features: list[str], description: Description
) -> list[Feature]:
    """Return the features' encodings, made from the user's declared `schema` alone.

    The dataset is only checked against it, and a missing or unsuitable entry is refused.
    """
    names = usable_columns(description.summary, features)
    declared = rekey_by_column(schema, names, "public_schema must name features")
    if missing := [name for name in features if name not in declared]:
        raise InputError(
            f"public_schema has no entry for {quote_all(missing)}. Give each its min and max or "
            "its categories, or upload the table with those columns in exclude."
        )
    encodings: list[Feature] = []
    for name in names:
        if name not in declared:
            continue
        entry, rules = declared[name], PublicRules(description.spec, name)
        inferred_rule = description.summary.rules[name]
        if isinstance(entry, Categories):
            rule = replace(rules.category, na_is_value="NA" in entry.categories)
            keys = list(dict.fromkeys(read_category(text, rule) for text in entry.categories))
            encodings.append(category_feature(name, rule, keys, entry.categories, len(keys)))
            continue
        rule = rules.date if isinstance(entry.min, date) else rules.number
        rules.require_stated(inferred_rule)
        if inferred_rule.unit or {rule.kind, inferred_rule.kind} == {"number", "date"}:
            raise InputError(
                f"public_schema: column {quote(name)} does not hold plain {rule.kind}s. Bound a "
                "date column with dates, and keep units out of the cells."
            )
        encodings.append(number_feature(name, rule, *entry.numbers))
    return require_few_inputs(encodings)


def observed_features(table: Table, rules: dict[str, Rule]) -> list[Feature]:
    """Return encodings with the table's exact ranges and categories, which get no protection."""
    features: list[Feature] = []
    for name, rule in rules.items():
        cells = table[name]
        if rule.kind == "category":
            # The categories are public, but their counts are not. So if there are too many, the
            # first in sorted order are kept, and not the commonest.
            texts, _ = spellings(cells)
            keys = sorted({read_category(text, rule) for text in texts})[:MAX_CATEGORIES]
            features.append(category_feature(name, rule, keys, texts, len(keys)))
        else:
            numbers = np.clip(cells.to_numpy(), -1e30, 1e30)
            features.append(number_feature(name, rule, np.nanmin(numbers), np.nanmax(numbers)))
    return require_few_inputs(features)
