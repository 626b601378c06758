"""Score a user's file batch by batch, and write the result as CSV.

A *reason* is one feature's part in a row's score, measured against the score of a made-up
*reference row* of typical values.
"""

from collections import Counter
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from core.arrays import Floats
from core.datasets.spec import split_names
from core.jobs.scoring.request import FileFields
from core.limits import Limits
from core.model.inputs import Oddities, describe_oddities, read_table
from core.model.reasons import Explainer, Reasons
from core.model.runtime import Model
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_column, find_columns
from core.tables.reader import TableFile
from core.tables.writer import csv_header, csv_rows, escape_formulas


def predict_table(
    model: Model, file: IO[bytes], form: FileFields, limits: Limits, output: IO[bytes]
) -> list[str]:
    """Write a line of CSV to `output` for each row of the file, and return any warnings."""
    features = list(model.card.rules)
    explainer = Explainer(model) if form.reasons else None
    source = TableFile(file, features, column_names=split_names(form.column_names), limits=limits)
    feature_columns = find_columns(features, source.names, "The model needs a feature")
    copied = [find_column(form.id_column, source.names, "id_column")] if form.id_column else []
    output.write(csv_header(_header(copied, min(form.reasons, len(features)))))

    stated = Conventions(source.separator, form.decimal, form.day_first)
    rules = None  # The first batch shows how the file writes its numbers and dates.
    oddities: Oddities = Counter()
    for batch in source.batches():
        rules = rules or rules_for_file(batch, model.card.rules, stated)
        inputs, batch_oddities = read_table(batch, rules, model.familiar)
        oddities += batch_oddities
        scores = model.score_inputs(inputs)
        columns = [
            *(escape_formulas(batch[name]) for name in copied),
            *_prediction_columns(model, scores),
        ]
        if explainer:
            cells = [batch[name] for name in feature_columns]
            columns.append(pl.Series(np.full(len(scores), explainer.reference_score, np.float32)))
            reasons = explainer.explain(inputs, scores, form.reasons)
            columns += _reason_columns(model, reasons, cells)
        output.write(csv_rows(columns))
    return source.notes + describe_oddities(oddities)


def _header(copied: list[str], reasons: int) -> list[str]:
    """Return the result's column names. A copied name that clashes with ours gets an underscore."""
    names = ["label", "score", "probability"]
    if reasons:
        names.append("reference_score")
    for rank in range(1, reasons + 1):
        names += [f"reason_{rank}_{part}" for part in ("feature", "value", "contribution")]
    return [*(f"{name}_" if name in names else name for name in copied), *names]


def _prediction_columns(model: Model, scores: Floats) -> list[pl.Series]:
    """Return the columns label, score and probability. The last is blank if the model has none."""
    outcome, curve = model.card.outcome, model.card.probability
    labels = escape_formulas(pl.Series([outcome.negative, outcome.positive]))
    chances = curve.of(scores) if curve else np.full(len(scores), np.nan)
    return [
        labels.gather(model.decide(scores).astype(int)),
        pl.Series(scores),
        pl.Series(chances, dtype=pl.Float32, nan_to_null=True),
    ]


def _reason_columns(model: Model, reasons: Reasons, cells: list[pl.Series]) -> Iterator[pl.Series]:
    """Yield three columns for each rank of reason: the feature, its cell, and its contribution.

    `cells` has a column for each feature. A sensitive one is blanked, since no response holds it.
    """
    names, rows = list(model.card.rules), len(reasons.features)
    # With the columns end to end, feature f's cell in row r is at f * rows + r.
    stacked = pl.concat(
        (column.clear(rows) if name in model.card.sensitive else column).cast(pl.String).alias("")
        for name, column in zip(names, cells, strict=True)
    ).rechunk()
    for features, contributions in zip(reasons.features.T, reasons.contributions.T, strict=True):
        yield escape_formulas(pl.Series(names)).gather(features)
        yield escape_formulas(stacked.gather(features * rows + np.arange(rows)))
        yield pl.Series(contributions)
