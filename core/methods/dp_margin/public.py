"""What a private model may know without paying for it: its schema, and the number of rows."""

from datetime import date

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.methods.settings import Bounds, Categories, DpMarginSettings
from core.model.schema import Feature, NumberFeature, category_feature
from core.tables.cells import Rule, read_category
from core.tables.columns import spellings
from core.tables.names import by_column, quote, quote_all

_KNOTS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
"""Shares of a number's range. Amounts and counts crowd at the low end, so it is cut finer there."""
_MOST_INPUTS = 2_500
_MOST_OBSERVED_CATEGORIES = 100


def resolve_delta(settings: DpMarginSettings, training_rows: int) -> float:
    if settings.delta is None:
        return min(1e-5, 0.1 / training_rows)
    if settings.delta > 1 / training_rows:
        raise InputError(
            f"delta: {settings.delta:g} is above 1 / {training_rows:,} training rows, which would "
            f"allow a whole row to be published. Use {1 / training_rows:.1e} or less."
        )
    return settings.delta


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
        rule = Rule("number", decimal=spec.decimal or ".")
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


def public_features(
    settings: DpMarginSettings, rules: dict[str, Rule], dataset: Dataset
) -> list[Feature]:
    if settings.public_schema != "observed":
        return declared_features(settings.public_schema, list(rules), dataset.spec, rules)
    features: list[Feature] = []
    for name, rule in rules.items():
        cells = dataset.table[name]
        if rule.kind == "category":
            # The categories are public, and their counts are not. Too many are cut by name.
            texts, _ = spellings(cells)
            keys = sorted({read_category(text, rule) for text in texts})[:_MOST_OBSERVED_CATEGORIES]
            features.append(category_feature(name, rule, keys, texts, len(keys)))
        else:
            numbers = np.clip(cells.to_numpy(), -1e30, 1e30)
            features.append(_number(name, rule, np.nanmin(numbers), np.nanmax(numbers)))
    return _within_limit(features)
