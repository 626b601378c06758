"""Use a trained model."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import IO, Annotated

import polars as pl
from anyio.to_thread import run_sync
from fastapi import Body, Form, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from app.api import examples
from app.api.routing import Call, FormFields, Id, keyed_router
from core.datasets.spec import split_names
from core.limits import Limits
from core.model.runtime import Model, stray_warnings
from core.store import records
from core.tables.cells import Cell, DecimalMark
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_column, find_columns
from core.tables.reader import TableFile
from core.tables.writer import as_text, csv_header, csv_rows

router = keyed_router("models")
WARNINGS_HEADER = "FairSP-Warnings"
_INLINE_CELLS = 500
"""Up to this, a thread would cost more than the prediction."""


JsonCell = Annotated[str, Field(max_length=100_000)] | int | float | bool | None


class Rows(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[dict[str, JsonCell]] = Field(max_length=10_000, fail_fast=True)


class Prediction(BaseModel):
    label: str
    score: float


class Predictions(BaseModel):
    predictions: list[Prediction]
    warnings: list[str]


class FileToScore(FormFields):
    file: UploadFile
    """A table with the model's features, in any format that uploads take."""
    id_column: str | None = None
    """A column to copy into the result."""
    column_names: str | None = None
    """Comma-separated names, for a file with no header."""
    decimal: DecimalMark | None = None
    """The file's decimal mark, where it is not the training file's."""
    day_first: bool | None = None
    """The file's order of day and month, where it is not the training file's."""


def _predict_rows(model: Model, rows: list[dict[str, Cell]]) -> bytes:
    scores, strays = model.score_rows(rows)
    predictions = [{"label": model.label(score), "score": score} for score in scores]
    return to_json({"predictions": predictions, "warnings": stray_warnings(strays)})


@router.post("/v1/jobs/{job_id}/predict", response_model=Predictions)
async def predict(
    call: Call, job_id: Id, body: Annotated[Rows, Body(openapi_examples=examples.PREDICTIONS)]
) -> Response:
    """The label is positive from a score of 0.5 up. The reported gaps hold at that cut only."""
    model = await call.service.model(call.caller, job_id)
    inline = len(body.rows) * len(model.card.rules) <= _INLINE_CELLS
    content = (
        _predict_rows(model, body.rows)
        if inline
        else await run_sync(_predict_rows, model, body.rows)
    )
    return Response(content, media_type="application/json")


def _predict_table(model: Model, form: FileToScore, limits: Limits, output: IO[bytes]) -> list[str]:
    features, outcome = list(model.card.rules), model.card.outcome
    source = TableFile(
        form.file.file, features, column_names=split_names(form.column_names), limits=limits
    )
    find_columns(features, source.names, "The model needs a feature")
    copied = [find_column(form.id_column, source.names, "id_column")] if form.id_column else []
    output.write(
        csv_header([*(f"{n}_" if n in ("label", "score") else n for n in copied), "label", "score"])
    )
    labels = as_text(pl.Series([outcome.negative, outcome.positive]))
    strays: Counter[str] = Counter()
    stated, rules = Conventions(source.separator, form.decimal, form.day_first), None
    for batch in source.batches():
        rules = rules or rules_for_file(batch, model.card.rules, stated)
        scores, unreadable = model.score_table(batch, rules)
        strays += unreadable
        ids = [as_text(batch[name]) for name in copied]
        output.write(
            csv_rows([*ids, labels.gather((scores >= 0.5).astype(int)), pl.Series(scores)])
        )
    return source.notes + stray_warnings(strays)


@router.post(
    "/v1/jobs/{job_id}/predict-file",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
)
async def predict_file(
    call: Call, job_id: Id, form: Annotated[FileToScore, Form(media_type="multipart/form-data")]
) -> StreamingResponse:
    """CSV with `label` and `score`, in row order. The `FairSP-Warnings` header has any notes."""
    model = await call.service.model(call.caller, job_id)
    # The result is spooled, so that a fault in the last line is an error and not a short file.
    output = tempfile.SpooledTemporaryFile(1024**2)  # noqa: SIM115
    warnings = await run_sync(_predict_table, model, form, call.store.settings.limits, output)

    def chunks() -> Iterator[bytes]:
        with output:
            output.seek(0)
            yield from iter(lambda: output.read(1024**2), b"")

    headers = {
        "Content-Disposition": 'attachment; filename="predictions.csv"',
        "Content-Length": str(output.tell()),
        WARNINGS_HEADER: json.dumps(warnings[:10]),
    }
    return StreamingResponse(chunks(), media_type="text/csv", headers=headers)


@router.get(
    "/v1/jobs/{job_id}/model.onnx",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def download_model(call: Call, job_id: Id) -> Response:
    """One input per feature, and the outputs `label` and `score`."""
    job = await call.service.read(
        lambda session: records.find_model(session, call.project_id, job_id)
    )
    headers = {"Content-Disposition": f'attachment; filename="{call.touches(job.id)}.onnx"'}
    content = await run_sync(records.read_file, call.store, job)
    return Response(content, media_type="application/octet-stream", headers=headers)
