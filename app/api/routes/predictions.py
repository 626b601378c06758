"""The routes that use a trained model: to score rows or a file, or to download it."""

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
from core.jobs.scoring.request import FileFields, ReasonCount
from core.jobs.scoring.rows import predict_rows
from core.store import records

router = keyed_router("models")
WARNINGS_HEADER = "FairSP-Warnings"
"""The response header that carries a scored file's warnings, as a JSON list."""
_MAX_WARNING_BYTES = 3_000
"""The most bytes of warnings in that header. Proxies refuse a response whose headers pass 4 kB."""
_MAX_INLINE_CELLS = 500
"""The most cells (rows times features) that are scored on the event loop itself. Up to this, a
thread would cost more than the prediction."""


JsonCell = Annotated[str, Field(max_length=100_000)] | int | float | bool | None
"""The value of one feature in one row. None means that it is missing."""


class Rows(Closed):
    """A request to score rows with a model."""

    rows: Annotated[list[Annotated[dict[str, JsonCell], at_most(100_000)]], at_most(10_000)]
    """The rows, each as an object from feature names to values. Send null for a missing value."""
    reasons: ReasonCount = 0
    """How many reasons to give for each row. A reason is one feature's part in the row's score."""


class Reason(Documented):
    """One feature's part in a row's score, compared with a made-up reference row."""

    feature: str
    value: JsonCell
    """The row's value for the feature."""
    contribution: float
    """What the feature adds to the score. The contributions of all the features add up to the row's
    score minus the reference's."""


class Prediction(Documented):
    """What the model says about one row."""

    label: str
    """The model's decision, spelt as the label was in the training data."""
    score: float
    """The number behind the decision, which is positive from 0.5 up. It is not a probability."""
    probability: float | None
    """The chance of the positive label. Null for `dp_margin`, and for models of release 0.1.0."""
    reasons: list[Reason] = []
    """The row's reasons, if any were asked for. The one that counts most against the favorable
    outcome is first. If the model has no `favorable_label`, the first is the one that pushes most
    towards the row's own decision."""


class Reference(Documented):
    """The made-up row that reasons compare with, which has each feature's typical value."""

    score: float
    row: dict[str, JsonCell]


class Predictions(Documented):
    """The model's predictions, in the order of the rows that were sent."""

    predictions: list[Prediction]
    warnings: list[str]
    """Notes on cells that were missing, unreadable, or unlike the training data."""
    reference: Reference | None = None
    """The row that each row is compared with, if reasons were asked for."""


class FileToScore(FileFields, FormFields):
    """A file to score, with the options for reading it."""

    file: UploadFile
    """A table with the model's features, in any format that uploads take."""


@router.post("/v1/jobs/{job_id}/predict", response_model=Predictions, openapi_extra=ALSO_PREDICTORS)
async def predict(
    call: Call, job_id: Id, body: Annotated[Rows, Body(openapi_examples=examples.PREDICTIONS)]
) -> Response:
    """Score rows with a trained model.

    The label is positive from a score of 0.5 up. The gaps in the model's report hold only at that
    threshold.
    """
    model = await call.service.model(call.caller, job_id)
    work = partial(predict_rows, model, body.rows, body.reasons)
    inline = len(body.rows) * len(model.card.rules) <= _MAX_INLINE_CELLS and not body.reasons
    content = work() if inline else await run_sync(work)
    return Response(content, media_type="application/json")


def _warnings_that_fit(warnings: list[str]) -> list[str]:
    """Return the first warnings that fit in a header, followed by a count of any left out."""
    sizes = accumulate(len(json.dumps(warning)) for warning in warnings)
    shown = sum(size <= _MAX_WARNING_BYTES for size in sizes)
    left_out = len(warnings) - shown
    if not left_out:
        return warnings
    return [*warnings[:shown], f"Further warnings that do not fit here: {left_out:,}."]


@router.post(
    "/v1/jobs/{job_id}/predict-file",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
    openapi_extra=ALSO_PREDICTORS,
)
async def predict_file(
    call: Call, job_id: Id, form: Annotated[FileToScore, Form(media_type="multipart/form-data")]
) -> StreamingResponse:
    """Score a file with a trained model, and get CSV with a line for each row, in order.

    The `FairSP-Warnings` header has any warnings, as a JSON list.
    """
    model = await call.service.model(call.caller, job_id)
    # The result is spooled, so that a fault in the last line is an error and not a short file.
    output = tempfile.TemporaryFile()  # noqa: SIM115
    fields = FileFields(**form.model_dump(exclude={"file"}))
    warnings = await call.service.scoring_pool.score(
        model.content, fields, form.file.file, form.file.size or 0, output
    )

    def chunks() -> Iterator[bytes]:
        with output:
            output.seek(0)
            yield from iter(lambda: output.read(1024**2), b"")

    headers = {
        "Content-Disposition": 'attachment; filename="predictions.csv"',
        "Content-Length": str(output.seek(0, io.SEEK_END)),
        WARNINGS_HEADER: json.dumps(_warnings_that_fit(warnings)),
    }
    return StreamingResponse(chunks(), media_type="text/csv", headers=headers)


@router.get(
    "/v1/jobs/{job_id}/model.onnx",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def download_model(call: Call, job_id: Id) -> Response:
    """Download a trained model as an ONNX file.

    It has one input for each feature, and the outputs `label` and `score`.
    """
    job = await call.service.read(
        lambda session: records.find_model(session, call.project_id, job_id)
    )
    headers = {"Content-Disposition": f'attachment; filename="{call.note_resource(job.id)}.onnx"'}
    content = await run_sync(records.read_file, call.store, job)
    return Response(content, media_type="application/octet-stream", headers=headers)
