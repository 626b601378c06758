"""Which job goes next.

Uploads come first, since they may hold true values. Projects take turns. Within a project, jobs
form one line, and an experiment goes to the back of it each time one of its runs starts.
"""

from sqlalchemy import ColumnElement, bindparam, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from core.store.database import Clock, take_lock
from core.store.models import ACTIVE, Job, Kind, Project, Status, is_raw_upload
from core.store.queue import transitions


def _is_due(job: type[Job]) -> ColumnElement[bool]:
    return (job.status == Status.QUEUED) & (job.turn <= Clock())


def _can_start(job: type[Job]) -> ColumnElement[bool]:
    run, other = aliased(Job), aliased(Job)
    waits_for_runs = exists().where(run.parent_id == job.id, run.status.in_(ACTIVE))
    # Two at once would each draw noise for rows that may be the same.
    waits_for_upload = is_raw_upload(job) & exists().where(
        other.status == Status.RUNNING, other.project_id == job.project_id, is_raw_upload(other)
    )
    return _is_due(job) & ~waits_for_runs & ~waits_for_upload


_run = aliased(Job)
_FRONT = (
    select(Job.id, Job.kind, Job.project_id)
    .join(Project)
    .where(Job.status == Status.QUEUED, Job.rank == 0)
    .where(_can_start(Job) | exists().where(_run.parent_id == Job.id, _is_due(_run)))
    .order_by(Job.kind != Kind.PREPARE, Project.turn, Job.turn, Job.id)
    .limit(1)
)
_NEXT_RUN = (
    select(Job.id)
    .where(Job.parent_id == bindparam("own"), _is_due(Job))
    .order_by(Job.rank)
    .limit(1)
)
_PROJECT_TO_BACK, _JOB_TO_BACK = (
    update(table).where(table.id == bindparam("own")).values(turn=Clock())
    for table in (Project, Job)
)


def claim_next(session: Session) -> transitions.Claim | None:
    """Call it first in its transaction."""
    take_lock(session)
    connection = session.connection()
    while front := connection.execute(_FRONT).first():
        connection.execute(_PROJECT_TO_BACK, {"own": front.project_id})
        run_id = None
        if front.kind == Kind.EXPERIMENT:
            connection.execute(_JOB_TO_BACK, {"own": front.id})
            run_id = connection.scalar(_NEXT_RUN, {"own": front.id})
        if claim := transitions.start(session, run_id or front.id):
            return claim
    return None


def count_waiting(session: Session) -> int:
    """The jobs that a worker could start now."""
    return session.scalar(select(func.count()).where(_can_start(Job))) or 0
