"""Score a user's rows, or a file, with a trained model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import IO, Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field
from pydantic_core import to_json

from core.datasets.spec import split_names
from core.errors import LimitError
from core.fields import Strict
from core.limits import Limits
from core.model.inputs import Oddities, describe_oddities, read_rows, read_table
from core.model.reasons import Explainer, Reasons
from core.model.runtime import Model
from core.tables.cells import Cell, DecimalMark
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_column, find_columns
from core.tables.reader import TableFile
from core.tables.writer import as_text, csv_header, csv_rows

_MOST_EXPLAINED_CELLS = 100_000_000
"""For `predict`, which the API answers itself: about ten seconds' worth."""
ReasonCount = Annotated[int, Field(ge=0, le=Limits.columns)]


class FileFields(Strict):
    reasons: ReasonCount = 0
    """How many reasons to give for each row."""
    id_column: str | None = None
    """A column to copy into the result."""
    column_names: str | None = None
    """Comma-separated names, for a file with no header."""
    decimal: DecimalMark | None = None
    """The file's decimal mark, where it is not the training file's."""
    day_first: bool | None = None
    """The file's order of day and month, where it is not the training file's."""


def predict_rows(model: Model, given: list[dict[str, Cell]], reasons: int = 0) -> bytes:
    """The answer as JSON."""
    rows, curve = model.with_own_names(given), model.card.probability
    inputs, oddities = read_rows(rows, model.card.rules, model.familiar)
    scores = model.score_inputs(inputs)
    chances = curve.of(scores).tolist() if curve else [None] * len(rows)
    predictions: list[dict[str, Any]] = [
        {"label": model.label(score), "score": score, "probability": chance}
        for score, chance in zip(scores.tolist(), chances, strict=True)
    ]
    answer: dict[str, Any] = {"predictions": predictions, "warnings": describe_oddities(oddities)}
    if reasons:
        explainer = Explainer(model)
        if len(rows) > (most := max(_MOST_EXPLAINED_CELLS // explainer.cells_a_row, 1)):
            raise LimitError(
                f"reasons: this model can explain {most:,} rows in one call. Use predict-file."
            )
        for prediction, own in zip(
            predictions, _listed(model, explainer.explain(inputs, reasons), rows), strict=True
        ):
            prediction["reasons"] = own
        answer["reference"] = {"score": explainer.reference_score, "row": _reference_row(model)}
    return to_json(answer, inf_nan_mode="null")


def _listed(
    model: Model, reasons: Reasons, rows: list[Mapping[str, Cell]]
) -> Iterator[list[dict[str, Any]]]:
    """No response holds a row's attribute, so its value is null."""
    names, sensitive = list(model.card.rules), model.card.sensitive
    for row, places, parts in zip(
        rows, reasons.features.tolist(), reasons.contributions.tolist(), strict=True
    ):
        yield [
            {
                "feature": name,
                "value": None if name in sensitive else row[name],
                "contribution": part,
            }
            for name, part in zip((names[place] for place in places), parts, strict=True)
        ]


def _reference_row(model: Model) -> dict[str, Cell]:
    """In a form that can be sent to `predict`."""
    row: dict[str, Cell] = dict(model.card.reference or {})
    for name, value in row.items():
        if model.card.rules[name].kind == "date" and isinstance(value, float):
            row[name] = f"{datetime(1970, 1, 1) + timedelta(days=value):%Y-%m-%d %H:%M:%S}"
    return row


def predict_table(
    model: Model, file: IO[bytes], form: FileFields, limits: Limits, output: IO[bytes]
) -> list[str]:
    """Write CSV to `output`, and return any warnings."""
    features, outcome = list(model.card.rules), model.card.outcome
    explainer = Explainer(model) if form.reasons else None
    source = TableFile(file, features, column_names=split_names(form.column_names), limits=limits)
    spelt = find_columns(features, source.names, "The model needs a feature")
    copied = [find_column(form.id_column, source.names, "id_column")] if form.id_column else []
    header = ["label", "score", "probability", *_reason_header(min(form.reasons, len(features)))]
    output.write(
        csv_header([*(f"{name}_" if name in header else name for name in copied), *header])
    )

    labels, curve = as_text(pl.Series([outcome.negative, outcome.positive])), model.card.probability
    oddities: Oddities = Counter()
    stated, rules = Conventions(source.separator, form.decimal, form.day_first), None
    for batch in source.batches():
        rules = rules or rules_for_file(batch, model.card.rules, stated)
        inputs, in_batch = read_table(batch, rules, model.familiar)
        scores, oddities = model.score_inputs(inputs), oddities + in_batch
        columns = [
            *(as_text(batch[name]) for name in copied),
            labels.gather((scores >= 0.5).astype(int)),
            pl.Series(scores),
            pl.Series(
                curve.of(scores) if curve else np.full(len(scores), np.nan),
                dtype=pl.Float32,
                nan_to_null=True,
            ),
        ]
        if explainer:
            cells = [batch[name] for name in spelt]
            columns.append(pl.Series(np.full(len(scores), explainer.reference_score, np.float32)))
            columns += _reason_columns(model, explainer.explain(inputs, form.reasons), cells)
        output.write(csv_rows(columns))
    return source.notes + describe_oddities(oddities)


def _reason_header(count: int) -> list[str]:
    ranks, parts = range(1, count + 1), ("feature", "value", "contribution")
    return ["reference_score"] * bool(count) + [
        f"reason_{rank}_{part}" for rank in ranks for part in parts
    ]


def _reason_columns(model: Model, reasons: Reasons, cells: list[pl.Series]) -> Iterator[pl.Series]:
    names, rows = list(model.card.rules), len(reasons.features)
    texts = pl.concat(
        (own.clear(rows) if name in model.card.sensitive else own).cast(pl.String).alias("")
        for name, own in zip(names, cells, strict=True)
    ).rechunk()
    for places, parts in zip(reasons.features.T, reasons.contributions.T, strict=True):
        yield as_text(pl.Series(names)).gather(places)
        yield as_text(texts.gather(places * rows + np.arange(rows)))
        yield pl.Series(parts)
