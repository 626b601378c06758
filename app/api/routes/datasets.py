"""The routes that inspect a file, and that upload, list, read and erase datasets.

An upload is stored as it was sent, and a job with the dataset's id is queued to read it.

Its *mode* says what happens to the sensitive columns, such as sex. In `randomized` mode they arrive
with random noise added for privacy. In `raw` mode they arrive true, and the service adds the noise.
`clean` adds none, and `simulate` adds noise but keeps the truth too.
"""

import hashlib
import io
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Literal

from anyio.to_thread import run_sync
from fastapi import Form, UploadFile
from pydantic import Field
from sqlalchemy.orm import Session

from app.api.paging import Page, read_page
from app.api.routing import (
    ALSO_READERS,
    Call,
    Cursor,
    ExactId,
    FormFields,
    Id,
    IdempotencyKey,
    NamePart,
    PageLimit,
    Wait,
    keyed_router,
)
from app.api.views import DatasetView
from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.datasets.spec import DatasetSpec, Mode
from core.errors import InputError, UnavailableError
from core.ingest.inherited_fields import with_defaults
from core.ingest.inspection import Inspection, InspectionFields
from core.jobs.validation import validated
from core.store import monitors, records
from core.store.files import upload_folder
from core.store.models import ACTIVE, DatasetRecord, Job, Kind, Status, new_id, now
from core.store.queue import admission

router = keyed_router("datasets")
_JOB_STATUSES = {"pending": ACTIVE, "ready": [Status.SUCCEEDED], "failed": [Status.FAILED]}
"""For each status of a dataset, the statuses that the job which reads it may have."""
_MAX_FILE_NAME_LENGTH = 200
"""The most characters of an uploaded file's name to keep. The end is kept, with its extension."""


class TableForm(DatasetSpec, FormFields):
    """A table, with the fields that say what its columns mean. Only the file is required."""

    file: UploadFile = Field(exclude=True)
    """The table: CSV with any separator, gzip, Parquet or xlsx."""
    mode: Mode | None = Field(None, description=DatasetSpec.model_fields["mode"].description)  # type: ignore[assignment]

    def check_fields(self) -> None:
        """Check nothing yet. That waits until `like`, or a default, has filled in the rest."""

    def stated_fields(self) -> dict[str, Any]:
        """Return the fields that the form gave a value, apart from the file."""
        fields = self.model_dump(mode="json", exclude_unset=True)
        return {name: value for name, value in fields.items() if value not in (None, [])}


class Upload(TableForm):
    """A table to upload, with the fields that say what its columns mean."""

    def check_fields(self) -> None:
        """Refuse fields that are missing or that conflict.

        With `like`, the check waits until the other dataset's fields have been filled in.
        """
        if self.like is not None:
            return
        if self.mode is None:
            raise ValueError("mode is required: randomized, raw, clean or simulate")
        DatasetSpec.check_fields(self)


def _with_inherited_fields(session: Session, call: Call, upload: TableForm) -> DatasetSpec:
    """Return the upload's fields, filled in from the dataset or monitor that `like` names."""
    if upload.like is None:
        return upload
    fields = upload.stated_fields()
    if upload.like != records.LATEST:  # Here `latest` means a dataset, and never a monitor.
        monitor = monitors.get(session, call.project_id, upload.like)
        if monitor:
            return validated(with_defaults, fields, monitor.definition["upload"])
    dataset = records.find_dataset(session, call.project_id, upload.like)
    return validated(with_defaults, fields | {"like": dataset.id}, dataset.spec)


def _checked_size(call: Call, file: UploadFile) -> int:
    """Return a file's size in bytes. Refuse one that is empty or past the limit."""
    call.store.settings.limits.check("bytes", file.size or 0)
    if not file.size:
        raise InputError("file: the file is empty.")
    return file.size


def _store_upload(call: Call, upload: Upload, idempotency_key: str | None) -> str:
    """Store an upload, queue the job that reads it, and return the dataset's id.

    A repeat of an earlier request stores nothing, and returns the earlier dataset's id.
    """
    store = call.store
    size = _checked_size(call, upload.file)
    with store.database.transaction() as session:
        spec = _with_inherited_fields(session, call, upload)
    sent_name = "".join(filter(str.isprintable, upload.file.filename or ""))[
        -_MAX_FILE_NAME_LENGTH:
    ]
    spec = spec.model_copy(update={"file_name": spec.file_name or sent_name or None})
    # A digest of true values would let someone who knows the rest of the file test guesses.
    file_digest = ""
    if idempotency_key is not None and spec.mode != "raw":
        file_digest = hashlib.file_digest(upload.file.file, "sha256").hexdigest()  # type: ignore[call-overload]
    submission = call.submission(idempotency_key, upload, file_digest)
    with store.database.transaction() as session:
        if earlier := submission.earlier(session):
            return earlier.id
        admission.check_quotas(session, store.settings, call.project_id, size)

    dataset_id = new_id()
    accepted_id = None
    folder = upload_folder(call.project_id, dataset_id)

    def build(session: Session) -> list[Job]:
        """Return the job that will read the upload, having added its dataset to the session."""
        job = Job(
            id=dataset_id,
            project_id=call.project_id,
            kind=Kind.PREPARE,
            dataset_id=dataset_id,
            request=spec.model_dump(mode="json"),
            size=size,
        )
        expiry = now() + timedelta(seconds=spec.expires_in) if spec.expires_in else None
        session.add(DatasetRecord(job=job, expires_at=expiry))
        return [job]

    try:
        store.files.put_upload(folder, upload.file.file)
        accepted_id = admission.submit(store, submission, build)
    finally:
        if accepted_id != dataset_id:  # It was refused, or a repeat of the request came first.
            with suppress(UnavailableError):  # The sweeper deletes what this cannot.
                store.files.delete_folder(folder)
    return accepted_id


@router.post("/v1/datasets", status_code=202)
async def create_dataset(
    call: Call,
    upload: Annotated[Upload, Form(media_type="multipart/form-data")],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> DatasetView:
    """Upload a table. A worker reads and prepares it.

    Give `file`, `mode` and `sensitive`, and usually `label`. Every mode but `clean` also needs
    `epsilon`. Leave the rest empty unless you need them.
    """
    await call.service.require_ready()
    dataset_id = await run_sync(_store_upload, call, upload, idempotency_key)
    await upload.file.close()  # The spooled copy must not outlast the wait.
    return await read_dataset(call, dataset_id, wait)


@router.post("/v1/inspections")
async def inspect_table(
    call: Call, form: Annotated[TableForm, Form(media_type="multipart/form-data")]
) -> Inspection:
    """Find what an upload of a table would find and ask, and store nothing.

    It takes an upload's fields, of which only `file` is needed.
    """
    size = _checked_size(call, form.file)
    stated = form.stated_fields()
    if form.like:
        spec = await call.service.read(lambda session: _with_inherited_fields(session, call, form))
        stated = spec.model_dump(mode="json")
    fields = validated(InspectionFields.model_validate, stated)
    try:
        return await call.service.scoring_pool.inspect(form.file.file, size, fields)
    finally:
        await form.file.close()  # The spooled copy is gone before the answer is sent.


@router.post("/v1/datasets/sample", status_code=202)
async def add_sample(
    call: Call, wait: Wait = 0, idempotency_key: IdempotencyKey = None
) -> DatasetView:
    """Add [the made-up loan applications](/sample.csv) as a dataset, to try the examples on."""
    content = await run_sync(sample_csv)
    file = UploadFile(io.BytesIO(content), size=len(content), filename="sample.csv")
    fields = SAMPLE_FIELDS | {"name": "Sample loan applications", "favorable_label": "yes"}
    return await create_dataset(call, Upload(file=file, seed=1, **fields), wait, idempotency_key)


@router.get("/v1/datasets", openapi_extra=ALSO_READERS)
async def list_datasets(
    call: Call,
    limit: PageLimit = 50,
    cursor: Cursor = None,
    status: Literal["pending", "ready", "failed"] | None = None,
    mode: Mode | None = None,
    name: NamePart = None,
) -> Page[DatasetView]:
    """List the project's datasets, newest first."""
    query = records.datasets_of(call.project_id)
    if status:
        query = query.where(Job.status.in_(_JOB_STATUSES[status]))
    if mode:
        query = query.where(Job.request["mode"].as_string() == mode)
    if name:
        query = query.where(records.named_like(name))
    return await call.service.read(
        lambda session: read_page(session, query, limit, cursor, DatasetView.of)
    )


@router.get("/v1/datasets/{dataset_id}", openapi_extra=ALSO_READERS)
async def read_dataset(call: Call, dataset_id: Id, wait: Wait = 0) -> DatasetView:
    """Get a dataset's status, and once it is ready a summary of its columns and groups."""

    def view(session: Session, wanted_id: str) -> DatasetView:
        return DatasetView.of(records.find_dataset(session, call.project_id, wanted_id))

    return await call.read_when_ended(view, dataset_id, wait)


@router.delete("/v1/datasets/{dataset_id}", status_code=204)
async def delete_dataset(call: Call, dataset_id: ExactId) -> None:
    """Erase a dataset's rows, and fail any job that still needs them. Models and reports stay."""
    record = await call.service.read(
        lambda session: records.find_dataset(session, call.project_id, dataset_id)
    )
    await run_sync(records.erase, call.store, record.job)
    call.note_resource(record.id)
