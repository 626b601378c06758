"""The routes that start training jobs, audits and experiments, and the one that plans a study.

Each job is checked against its dataset's description before it is queued. A job that trains a
differentially private model has a privacy *cost*, which is then charged to the dataset's *ledger*,
the record of how much of its privacy budget has been spent.
"""

from collections.abc import Callable
from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import Body
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.api import examples
from app.api.routes.jobs import read_job
from app.api.routing import Call, IdempotencyKey, Wait, keyed_router
from app.api.views import JobView
from core.datasets.dataset import Description
from core.fairness.planning.planner import Plan, PlanRequest, make_plan
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.experiment.plan import complete_experiment
from core.jobs.experiment.request import ExperimentRequest
from core.jobs.requests import as_stored, inherited_target
from core.jobs.training.plan import complete_settings, plan_training
from core.jobs.training.request import JobRequest
from core.store import ledger, records
from core.store.models import DatasetRecord, Job, Kind, new_id
from core.store.queue import admission

router = keyed_router("start work")


async def start(
    call: Call,
    request: BaseModel,
    dataset_id: str,
    idempotency_key: str | None,
    wait: float,
    build: Callable[[Session, DatasetRecord], list[Job]],
) -> JobView:
    """Queue the jobs that `build` makes for the dataset, and answer with the first of them.

    A request that repeats an idempotency key gets its earlier job. `wait` is how many seconds to
    wait for the job to end before answering.
    """

    def on_dataset(session: Session) -> list[Job]:
        return build(session, records.find_dataset(session, call.project_id, dataset_id))

    await call.service.require_ready()
    submission = call.submission(idempotency_key, request)
    job_id = await run_sync(admission.submit, call.store, submission, on_dataset)
    return await read_job(call, job_id, wait)


def _describe(dataset: DatasetRecord) -> Description:
    """Return the upload's fields and the dataset's summary. Refuse a dataset that is not ready."""
    return Description.read(*records.describe_dataset(dataset))


def _job(dataset: DatasetRecord, kind: Kind, request: dict[str, Any], **columns: Any) -> Job:
    """Return the database row of a new job, with the dataset's real id in place of `latest`."""
    project_id = dataset.job.project_id
    if kind != Kind.RUN:
        request["dataset_id"] = dataset.id
    return Job(
        id=new_id(),
        project_id=project_id,
        kind=kind,
        dataset_id=dataset.id,
        request=request,
        **columns,
    )


def audit_job(session: Session, dataset: DatasetRecord, request: AuditRequest) -> Job:
    """Check an audit, and return the database row of its job.

    An audit of a stored model takes the fairness limit of that model's training job, unless the
    request gives one.
    """
    stored = as_stored(request)
    if request.job_id:
        model = records.find_model(session, dataset.job.project_id, request.job_id)
        stored |= inherited_target(request, model.request) | {"job_id": model.id}
    plan_audit(_describe(dataset), request)  # It refuses what the dataset cannot answer.
    return _job(dataset, Kind.AUDIT, stored)


@router.post("/v1/jobs", status_code=202)
async def create_job(
    call: Call,
    body: Annotated[JobRequest, Body(openapi_examples=examples.JOBS)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Train a model, and report on held-out rows."""
    request = body.root

    def build(session: Session, dataset: DatasetRecord) -> list[Job]:
        description = _describe(dataset)
        plan = plan_training(description, request)
        completed = complete_settings(description, request, plan.fit)
        if cost := completed.cost():
            ledger.charge(session, dataset, *cost)
        return [_job(dataset, Kind.TRAIN, as_stored(completed))]

    return await start(call, request, request.dataset_id, idempotency_key, wait, build)


@router.post("/v1/audits", status_code=202)
async def create_audit(
    call: Call,
    request: Annotated[AuditRequest, Body(openapi_examples=examples.AUDITS)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Report on predictions made elsewhere, or on a stored model, over all of a dataset's rows."""

    def build(session: Session, dataset: DatasetRecord) -> list[Job]:
        return [audit_job(session, dataset, request)]

    return await start(call, request, request.dataset_id, idempotency_key, wait, build)


@router.post("/v1/experiments", status_code=202)
async def create_experiment(
    call: Call,
    request: Annotated[ExperimentRequest, Body(openapi_examples=examples.EXPERIMENTS)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Compare training methods on a `simulate` dataset.

    A model is trained for every combination of a method, an epsilon, a clean ratio and a seed.
    """

    def build(_: Session, dataset: DatasetRecord) -> list[Job]:
        max_runs = call.store.settings.max_experiment_runs
        description = _describe(dataset)
        grid = complete_experiment(description, request, max_runs)
        parent = _job(dataset, Kind.EXPERIMENT, as_stored(grid))
        runs = [
            _job(dataset, Kind.RUN, as_stored(run), parent_id=parent.id, rank=rank)
            for rank, run in enumerate(grid.runs(description.spec.epsilon), 1)
        ]
        return [parent, *runs]

    return await start(call, request, request.dataset_id, idempotency_key, wait, build)


@router.post("/v1/plans")
def create_plan(request: Annotated[PlanRequest, Body(openapi_examples=examples.PLANS)]) -> Plan:
    """Plan a study: find the interval that it would give for the demographic parity gap, or the
    number of rows that it needs."""
    return make_plan(request)
