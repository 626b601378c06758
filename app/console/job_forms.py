"""The console's forms that start a job on a dataset.

An audit measures how a model's decisions differ between groups. A search trains a fairer
alternative to the model in use, which the API calls the champion.
"""

from typing import Any

from fastapi import Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.api.routes import jobs, submissions
from app.api.routing import Call, Id
from app.api.views import dataset_name
from app.console import forms
from app.console.answers import with_answers
from app.console.routing import console_router, go_to, page, raise_failure
from core.datasets.dataset import Description
from core.jobs.audit.request import AuditRequest
from core.jobs.training.request import JobRequest
from core.jobs.validation import validated
from core.store import records
from core.store.models import Kind, Status

router = console_router("/datasets/{dataset_id}")
_WAIT_SECONDS = 1.5
"""How long a form waits for its job. Most mistakes show by then, and can be put right on the
form."""
_SHARED_INPUTS = (
    "name",
    "favorable_label",
    "favorable_name",
    "segment_column",
)
"""The inputs of both forms that pass to the API as they are."""


async def _form_context(call: Call, dataset_id: str) -> dict[str, Any]:
    """Return what both forms show: the dataset's name, upload fields and summary, and the columns
    to choose from."""

    def read(session: Session) -> dict[str, Any]:
        record = records.find_dataset(session, call.project_id, dataset_id)
        spec, summary = Description.read(*records.describe_dataset(record))
        usable_names = summary.rules.keys() - summary.identifiers
        usable = [column for column in summary.columns if column.name in usable_names]
        dataset = {"id": record.id, "name": dataset_name(record.spec)}
        return {"dataset": dataset, "spec": spec, "summary": summary, "columns": usable}

    return await call.service.read(read)


def _shared_fields(form: FormData, dataset_id: str) -> dict[str, Any]:
    """Return the API's fields for the questions that both forms ask."""
    lists = ("reference_group", "controls", "favorable_prediction")
    fields = forms.filled(form, *_SHARED_INPUTS, "drivers", lists=lists) | forms.limit(form)
    if share := forms.text(form, "min_share"):
        fields["min_share"] = forms.fraction(share, "The smallest group")
    return fields | {"dataset_id": dataset_id}


async def start_job(call: Call, kind: str, fields: dict[str, Any]) -> Response:
    """Start an audit or a training job, with the form's answers to any questions, and go to it.

    If it fails at once it is deleted, and its error or questions are raised for the form to show.
    """
    fields = with_answers(fields, await call.form())
    if kind == Kind.AUDIT:
        audit = validated(AuditRequest.model_validate, fields)
        job = await submissions.create_audit(call, audit, _WAIT_SECONDS)
    else:
        training = validated(JobRequest.model_validate, fields)
        job = await submissions.create_job(call, training, _WAIT_SECONDS)
    if job.status == Status.FAILED:
        await jobs.delete_job(call, job.id)
        raise_failure(job.error, job.findings)
    return go_to(call, f"/console/jobs/{job.id}")


@router.get("/audit")
async def audit_form(call: Call, dataset_id: Id) -> Response:
    """Show the form that starts an audit of a column or a stored model."""
    context = await _form_context(call, dataset_id)
    models = await jobs.list_jobs(call, kind="train", status=Status.SUCCEEDED)
    return page(call, "job_forms/audit", models=models.items, **context)


@router.post("/audit")
async def start_audit(call: Call, dataset_id: Id) -> Response:
    """Start an audit. The form's `source` is "column:NAME" or "model:JOB_ID"."""
    form = await call.form()
    fields = _shared_fields(form, dataset_id) | forms.filled(form, "threshold")
    kind, _, source = forms.text(form, "source").partition(":")
    fields |= {"job_id" if kind == "model" else "prediction_column": source or None}
    return await start_job(call, Kind.AUDIT, fields)


@router.get("/search")
async def search_form(call: Call, dataset_id: Id) -> Response:
    """Show the form that starts a search for a fairer model."""
    return page(call, "job_forms/search", **await _form_context(call, dataset_id))


@router.post("/search")
async def start_search(call: Call, dataset_id: Id) -> Response:
    """Start a search, which is a training job with the method `calibrated`.

    The form's `assurance` is the wanted chance that the held-out rows show the new model to keep to
    its fairness limit.
    """
    form = await call.form()
    fields = _shared_fields(form, dataset_id) | {"method": "calibrated"}
    fields |= forms.filled(
        form, "champion_column", "champion_threshold", "assurance", lists=["drop_features"]
    )
    if "assurance" in fields:
        fields["test_fraction"] = 0.5  # An even split needs the fewest rows.
    return await start_job(call, Kind.TRAIN, fields)
