"""Upload a file, and see what was understood of it."""

import json
from typing import Any

from fastapi import Response
from starlette.datastructures import FormData

from app.api.routes import datasets as api
from app.api.routes.jobs import list_jobs
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id
from app.api.views import DatasetView
from app.console import forms
from app.console.routing import console_router, go_to, page, part
from core.datasets.values import NO, YES
from core.errors import InputError
from core.jobs.validation import validated
from core.tables.cells import value_key

router = console_router("/datasets")
_WAIT_SECONDS = 30
_SINGLE = (
    *("name", "mode", "label", "favorable_label", "person_column", "weight_column", "count_column"),
    *("column_names", "decimal", "day_first", "groups", "merge_groups", "bands"),
)
_SEVERAL = ("sensitive", "exclude", "include", "categorical", "cluster_column")


def _upload_fields(form: FormData) -> dict[str, Any]:
    fields = forms.filled(form, *_SINGLE, lists=_SEVERAL)
    if fields.get("mode") != "clean":
        fields |= forms.filled(form, "mechanism", "disclosure", lists=["epsilon", "clean_column"])
    if "sensitive" not in fields and not forms.texts(form, "probability_column"):
        raise InputError("Tick the column that holds the attribute, such as sex or race.")
    if "label" not in fields:
        fields.pop("favorable_label", None)
    elif (wanted := fields.get("favorable_label")) and value_key(wanted) not in YES | NO:
        fields["positive_label"] = [wanted]  # Either side would do, so nobody need be asked.
    if words := forms.text(form, "unknown_values"):
        fields["unknown_values"] = [word.strip() for word in words.split(",") if word.strip()]
    groups, columns = form.getlist("probability_group"), form.getlist("probability_column")
    if named := {str(g).strip(): str(c) for g, c in zip(groups, columns, strict=False) if g and c}:
        fields["probability_columns"] = json.dumps(named)
    return fields


async def upload(call: Call, form: FormData, fields: dict[str, Any], wait: float) -> DatasetView:
    """A refusal is shown on the form, so no failed dataset is left behind."""
    given = validated(api.Upload, file=forms.chosen_file(form), **fields)
    dataset = await api.create_dataset(call, given, wait)
    if dataset.error:
        await api.delete_dataset(call, dataset.id)
        raise InputError(dataset.error)
    return dataset


@router.get("", openapi_extra=ALSO_READERS)
async def list_datasets(call: Call, cursor: Cursor = None, name: str = "") -> Response:
    listed = await api.list_datasets(call, cursor=cursor, name=forms.search(name))
    return page(call, "datasets", listed=listed, filters={"name": name})


@router.get("/new")
async def upload_form(call: Call) -> Response:
    return page(call, "upload")


@router.post("/preview")
async def preview(call: Call) -> Response:
    form = await call.form()
    file, names = forms.chosen_file(form), forms.text(form, "column_names") or None
    found = await call.service.scorers.preview(file.file, file.size or 0, names)
    return part(call, "upload_questions", preview=found)


@router.post("")
async def create_dataset(call: Call) -> Response:
    form = await call.form()
    dataset = await upload(call, form, _upload_fields(form), _WAIT_SECONDS)
    return go_to(call, f"/console/datasets/{dataset.id}")


@router.post("/sample")
async def add_sample(call: Call) -> Response:
    return go_to(call, f"/console/datasets/{(await api.add_sample(call, _WAIT_SECONDS)).id}")


@router.get("/{dataset_id}", openapi_extra=ALSO_READERS)
async def show_dataset(call: Call, dataset_id: Id) -> Response:
    dataset = await api.read_dataset(call, dataset_id)
    jobs = await list_jobs(call, dataset_id=dataset.id)
    return page(call, "dataset", dataset=dataset, jobs=jobs.items)


@router.get("/{dataset_id}/progress", openapi_extra=ALSO_READERS)
async def follow_dataset(call: Call, dataset_id: Id) -> Response:
    dataset = await api.read_dataset(call, dataset_id, _WAIT_SECONDS)
    return go_to(call, f"/console/datasets/{dataset.id}")


@router.post("/{dataset_id}/erase")
async def erase_dataset(call: Call, dataset_id: ExactId) -> Response:
    await api.delete_dataset(call, dataset_id)
    return go_to(call, "/console/datasets")
