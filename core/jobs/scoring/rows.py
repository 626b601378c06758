"""Score rows that were sent as JSON, and answer in JSON.

A *reason* is one feature's part in a row's score, measured against a made-up *reference row* of
typical values.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import to_json

from core.errors import LimitError
from core.model.inputs import describe_oddities, read_rows
from core.model.reasons import Explainer, Reasons
from core.model.runtime import Model
from core.tables.cells import Cell

_MAX_EXPLAINED_CELLS = 100_000_000
"""The most cells that one call may score in order to find its reasons. The API answers such a call
itself, and this many take about ten seconds."""


def predict_rows(model: Model, sent: list[dict[str, Cell]], reasons: int = 0) -> bytes:
    """Return the response's body: each row's decision, score, probability and any reasons."""
    rows = model.with_input_names(sent)
    inputs, oddities = read_rows(rows, model.card.rules, model.familiar)
    scores = model.score_inputs(inputs)
    outcome, curve = model.card.outcome, model.card.probability
    chances = curve.of(scores).tolist() if curve else [None] * len(rows)
    predictions: list[dict[str, Any]] = [
        {
            "label": outcome.positive if is_positive else outcome.negative,
            "score": score,
            "probability": chance,
        }
        for is_positive, score, chance in zip(
            model.decide(scores).tolist(), scores.tolist(), chances, strict=True
        )
    ]
    answer: dict[str, Any] = {"predictions": predictions, "warnings": describe_oddities(oddities)}
    if reasons:
        explainer = Explainer(model)
        max_rows = max(_MAX_EXPLAINED_CELLS // explainer.cells_per_row, 1)
        if len(rows) > max_rows:
            raise LimitError(
                f"reasons: this model can explain {max_rows:,} rows in one call. Use predict-file."
            )
        listed = _list_reasons(model, explainer.explain(inputs, scores, reasons), rows)
        for prediction, row_reasons in zip(predictions, listed, strict=True):
            prediction["reasons"] = row_reasons
        answer["reference"] = {"score": explainer.reference_score, "row": _reference_row(model)}
    return to_json(answer, inf_nan_mode="strings")


def _list_reasons(
    model: Model, reasons: Reasons, rows: list[Mapping[str, Cell]]
) -> Iterator[list[dict[str, Any]]]:
    """Yield each row's reasons. A sensitive column's value is null, since no response holds one."""
    names, sensitive = list(model.card.rules), model.card.sensitive
    for row, features, contributions in zip(
        rows, reasons.features.tolist(), reasons.contributions.tolist(), strict=True
    ):
        yield [
            {
                "feature": names[feature],
                "value": None if names[feature] in sensitive else row[names[feature]],
                "contribution": contribution,
            }
            for feature, contribution in zip(features, contributions, strict=True)
        ]


def _reference_row(model: Model) -> dict[str, Cell]:
    """Return the reference row with its dates as text, so that it can itself be sent to be scored.

    The model's card holds a date as the number of days since 1970.
    """
    row: dict[str, Cell] = dict(model.card.reference or {})
    for name, value in row.items():
        if model.card.rules[name].kind == "date" and isinstance(value, float):
            row[name] = f"{datetime(1970, 1, 1) + timedelta(days=value):%Y-%m-%d %H:%M:%S}"
    return row
