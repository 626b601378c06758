"""Start an audit, or a search for an alternative."""

from typing import Any

from fastapi import Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.api.routes import jobs, submissions
from app.api.routing import Call, Id
from app.api.views import JobView, dataset_name
from app.console import forms
from app.console.routing import console_router, go_to, page
from core.datasets.dataset import Description
from core.errors import InputError
from core.jobs.requests import AuditRequest, JobRequest
from core.jobs.validation import validated
from core.store import records
from core.store.models import Status

router = console_router("/datasets/{dataset_id}")
_WAIT_SECONDS = 1.5
"""Most mistakes show by then, and can be put right on the form."""
_OF_ANY_JOB = ("name", "favorable_label", "favorable_name", "higher_score_means", "segment_column")


async def _about(call: Call, dataset_id: str) -> dict[str, Any]:
    def read(session: Session) -> dict[str, Any]:
        record = records.find_dataset(session, call.project_id, dataset_id)
        spec, summary = Description.read(*records.describe_dataset(record))
        usable = [
            c for c in summary.columns if c.name in summary.rules.keys() - summary.identifiers
        ]
        about = {"id": record.id, "name": dataset_name(record.spec)}
        return {"dataset": about, "spec": spec, "summary": summary, "columns": usable}

    return await call.service.read(read)


def _shared_fields(form: FormData, dataset_id: str) -> dict[str, Any]:
    lists = ("reference_group", "controls", "positive_prediction")
    fields = forms.filled(form, *_OF_ANY_JOB, "drivers", lists=lists) | forms.limit(form)
    if share := forms.text(form, "min_share"):
        fields["min_share"] = forms.fraction(share, "The smallest group")
    return fields | {"dataset_id": dataset_id}


async def _follow(call: Call, job: JobView) -> Response:
    if job.status == Status.FAILED:
        await jobs.delete_job(call, job.id)
        raise InputError(job.error)
    return go_to(call, f"/console/jobs/{job.id}")


@router.get("/audit")
async def audit_form(call: Call, dataset_id: Id) -> Response:
    about = await _about(call, dataset_id)
    models = await jobs.list_jobs(call, kind="train", status=Status.SUCCEEDED)
    return page(call, "audit", models=models.items, **about)


@router.post("/audit")
async def start_audit(call: Call, dataset_id: Id) -> Response:
    form = await call.form()
    fields = _shared_fields(form, dataset_id) | forms.filled(form, "threshold")
    kind, _, source = forms.text(form, "source").partition(":")
    fields |= {"job_id" if kind == "model" else "prediction_column": source or None}
    request = validated(AuditRequest, **fields)
    return await _follow(call, await submissions.create_audit(call, request, _WAIT_SECONDS))


@router.get("/search")
async def search_form(call: Call, dataset_id: Id) -> Response:
    return page(call, "search", **await _about(call, dataset_id))


@router.post("/search")
async def start_search(call: Call, dataset_id: Id) -> Response:
    form = await call.form()
    fields = _shared_fields(form, dataset_id) | {"method": "calibrated"}
    fields |= forms.filled(form, "champion_column", "champion_threshold", "assurance")
    if "assurance" in fields:
        fields["test_fraction"] = 0.5  # It needs the fewest rows.
    request = validated(JobRequest.model_validate, fields)
    return await _follow(call, await submissions.create_job(call, request, _WAIT_SECONDS))
