"""Use a trained model."""

import io
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import Body, Form, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api import examples
from app.api.routing import ALSO_PREDICTORS, Call, FormFields, Id, keyed_router
from core.fields import Closed, Documented, at_most
from core.jobs.scoring.run import FileFields, ReasonCount, predict_rows
from core.store import records

router = keyed_router("models")
WARNINGS_HEADER = "FairSP-Warnings"
_HEADER_BYTES = 3_000
_INLINE_CELLS = 500
"""Up to this, a thread would cost more than the prediction."""


JsonCell = Annotated[str, Field(max_length=100_000)] | int | float | bool | None


class Rows(Closed):
    rows: Annotated[list[Annotated[dict[str, JsonCell], at_most(100_000)]], at_most(10_000)]
    reasons: ReasonCount = 0
    """How many reasons to give for each row."""


class Reason(Documented):
    feature: str
    value: JsonCell
    contribution: float
    """What it adds to the score. Those of all the features add up to the score less the
    reference's."""


class Prediction(Documented):
    label: str
    score: float
    probability: float | None
    """The chance of the positive label. Null for `dp_margin`, and for models of release 0.1.0."""
    reasons: list[Reason] = []
    """If asked for. The one that counts most against the favorable outcome is first."""


class Reference(Documented):
    """A made-up applicant with each feature's typical value."""

    score: float
    row: dict[str, JsonCell]


class Predictions(Documented):
    predictions: list[Prediction]
    warnings: list[str]
    reference: Reference | None = None
    """With reasons: what they compare each row with."""


class FileToScore(FileFields, FormFields):
    file: UploadFile
    """A table with the model's features, in any format that uploads take."""


@router.post("/v1/jobs/{job_id}/predict", response_model=Predictions, openapi_extra=ALSO_PREDICTORS)
async def predict(
    call: Call, job_id: Id, body: Annotated[Rows, Body(openapi_examples=examples.PREDICTIONS)]
) -> Response:
    """The label is positive from a score of 0.5 up. The reported gaps hold at that cut only."""
    model = await call.service.model(call.caller, job_id)
    work = partial(predict_rows, model, body.rows, body.reasons)
    inline = len(body.rows) * len(model.card.rules) <= _INLINE_CELLS and not body.reasons
    content = work() if inline else await run_sync(work)
    return Response(content, media_type="application/json")


def _first_warnings(warnings: list[str]) -> list[str]:
    """Proxies refuse a response whose headers pass 4 kB."""
    sizes = accumulate(len(json.dumps(warning)) for warning in warnings)
    shown = sum(size <= _HEADER_BYTES for size in sizes)
    rest = len(warnings) - shown
    return warnings[:shown] + [f"Further warnings that do not fit here: {rest:,}."] * bool(rest)


@router.post(
    "/v1/jobs/{job_id}/predict-file",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
    openapi_extra=ALSO_PREDICTORS,
)
async def predict_file(
    call: Call, job_id: Id, form: Annotated[FileToScore, Form(media_type="multipart/form-data")]
) -> StreamingResponse:
    """CSV with a line for each row, in order. The `FairSP-Warnings` header has any notes."""
    model = await call.service.model(call.caller, job_id)
    # The result is spooled, so that a fault in the last line is an error and not a short file.
    output = tempfile.TemporaryFile()  # noqa: SIM115
    fields = FileFields(**form.model_dump(exclude={"file"}))
    warnings = await call.service.scorers.score(
        model.content, fields, form.file.file, form.file.size or 0, output
    )

    def chunks() -> Iterator[bytes]:
        with output:
            output.seek(0)
            yield from iter(lambda: output.read(1024**2), b"")

    headers = {
        "Content-Disposition": 'attachment; filename="predictions.csv"',
        "Content-Length": str(output.seek(0, io.SEEK_END)),
        WARNINGS_HEADER: json.dumps(_first_warnings(warnings)),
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
