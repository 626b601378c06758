"""The console's pages for datasets: upload a file, and see what was understood of it."""

import json
from typing import Any

from fastapi import Response
from starlette.datastructures import FormData

from app.api.routes import datasets as api
from app.api.routes.jobs import list_jobs
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id
from app.api.views import DatasetView
from app.console import forms
from app.console.answers import with_answers
from app.console.routing import console_router, go_to, page, part, raise_failure
from core.datasets.values import NO, YES
from core.errors import InputError
from core.jobs.validation import validated
from core.store import records
from core.store.models import Status
from core.tables.cells import value_key

router = console_router("/datasets")
_WAIT_SECONDS = 30
"""How long a request waits for a file to be read. A longer wait shows more failures on the form,
and keeps the person longer from the page that shows progress."""
_SINGLE_FIELDS = (
    *("name", "mode", "label", "favorable_label", "person_column", "weight_column", "count_column"),
    "outcome_count_column",
    *("column_names", "decimal", "day_first", "groups", "merge_groups", "bands", "missing_values"),
)
"""The upload form's inputs that pass to the API as they are, with one value each."""
_LIST_FIELDS = ("sensitive", "exclude", "include", "categorical", "numeric", "cluster_column")
"""The upload form's inputs that pass to the API as lists."""


def _upload_fields(form: FormData) -> dict[str, Any]:
    """Turn the upload form's inputs into the fields of the API's upload."""
    fields = forms.filled(form, *_SINGLE_FIELDS, lists=_LIST_FIELDS)
    if fields.get("mode") != "clean":
        fields |= forms.filled(form, "mechanism", "disclosure", lists=["epsilon", "clean_column"])
    if "sensitive" not in fields and not forms.texts(form, "probability_column"):
        raise InputError("Tick the column that holds the attribute, such as sex or race.")
    if "label" not in fields:
        fields.pop("favorable_label", None)
    elif (favorable := fields.get("favorable_label")) and value_key(favorable) not in YES | NO:
        # Either value would do as the positive one, so the form does not ask.
        fields["positive_label"] = [favorable]
    if words := forms.text(form, "unknown_values"):
        fields["unknown_values"] = [word.strip() for word in words.split(",") if word.strip()]
    groups, columns = form.getlist("probability_group"), form.getlist("probability_column")
    column_by_group = {
        str(group).strip(): str(column)
        for group, column in zip(groups, columns, strict=False)
        if group and column
    }
    if column_by_group:
        fields["probability_columns"] = json.dumps(column_by_group)
    return fields


async def upload(call: Call, form: FormData, fields: dict[str, Any], wait: float) -> DatasetView:
    """Create a dataset from the form's file, waiting up to `wait` seconds for it to be read.

    The form's answers to any questions are set in `fields`. If the upload fails in that time it is
    deleted, and its error or questions are raised for the form to show.
    """
    fields = with_answers(fields, form) | {"file": forms.chosen_file(form)}
    request = validated(api.Upload.model_validate, fields)
    dataset = await api.create_dataset(call, request, wait)
    if dataset.error:
        await api.delete_dataset(call, dataset.id)
        raise_failure(dataset.error, dataset.findings)
    return dataset


@router.get("", openapi_extra=ALSO_READERS)
async def list_datasets(call: Call, cursor: Cursor = None, name: str = "") -> Response:
    """Show one page of the project's datasets, filtered by name."""
    listed = await api.list_datasets(call, cursor=cursor, name=forms.search(name))
    return page(call, "datasets/list", listed=listed, filters={"name": name})


@router.get("/new")
async def upload_form(call: Call) -> Response:
    """Show the form that uploads a file."""
    return page(call, "datasets/upload")


@router.post("/preview")
async def preview(call: Call) -> Response:
    """Read the chosen file without keeping it, and show the questions about its columns."""
    form = await call.form()
    file = forms.chosen_file(form)
    column_names = forms.text(form, "column_names") or None
    file_preview = await call.service.scoring_pool.preview(file.file, file.size or 0, column_names)
    return part(call, "datasets/upload_questions", preview=file_preview)


@router.post("")
async def create_dataset(call: Call) -> Response:
    """Upload the form's file, and go to the new dataset."""
    form = await call.form()
    dataset = await upload(call, form, _upload_fields(form), _WAIT_SECONDS)
    return go_to(call, f"/console/datasets/{dataset.id}")


@router.post("/sample")
async def add_sample(call: Call) -> Response:
    """Add the service's made-up loan applications as a dataset, and go to it."""
    return go_to(call, f"/console/datasets/{(await api.add_sample(call, _WAIT_SECONDS)).id}")


@router.get("/{dataset_id}", openapi_extra=ALSO_READERS)
async def show_dataset(call: Call, dataset_id: Id) -> Response:
    """Show a dataset and its jobs."""
    dataset = await api.read_dataset(call, dataset_id)
    jobs = await list_jobs(call, dataset_id=dataset.id)
    return page(call, "datasets/dataset", dataset=dataset, jobs=jobs.items)


@router.get("/{dataset_id}/progress", openapi_extra=ALSO_READERS)
async def follow_dataset(call: Call, dataset_id: Id) -> Response:
    """Wait for a dataset's file to be read, and then send the browser back to its page."""
    dataset = await api.read_dataset(call, dataset_id, _WAIT_SECONDS)
    return go_to(call, f"/console/datasets/{dataset.id}")


@router.post("/{dataset_id}/again")
async def upload_again(call: Call, dataset_id: Id) -> Response:
    """Upload the form's file with a dataset's fields and the form's answers, and go to the result.

    A dataset that had failed is then erased, since the new one takes its place.
    """
    form = await call.form()
    earlier = await call.service.read(
        lambda session: records.find_dataset(session, call.project_id, dataset_id)
    )
    dataset = await upload(call, form, earlier.spec | {"file_name": None}, _WAIT_SECONDS)
    if earlier.job.status == Status.FAILED:
        await api.delete_dataset(call, earlier.id)
    return go_to(call, f"/console/datasets/{dataset.id}")


@router.post("/{dataset_id}/erase")
async def erase_dataset(call: Call, dataset_id: ExactId) -> Response:
    """Delete a dataset, and go to the list."""
    await api.delete_dataset(call, dataset_id)
    return go_to(call, "/console/datasets")
