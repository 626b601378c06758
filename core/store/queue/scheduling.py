"""Choose which queued job a worker runs next.

Jobs that read an upload come first. A `raw` upload holds people's true sensitive values, such as
their sex, and stays in storage until its job has added random noise to them for privacy.

After that, projects (the service's tenants) take turns. An *experiment* is a job that sums up many
training jobs, its *runs*. Within a project, jobs form one line, and an experiment goes to the back
of it each time one of its runs starts. The column `turn`, of a project or a job, is the time when
it joined the back of its line.
"""

from sqlalchemy import ColumnElement, bindparam, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from core.store.database import Clock, take_lock
from core.store.models import ACTIVE, Job, Kind, Project, Status, is_raw_upload
from core.store.queue import transitions


def _is_due(job: type[Job]) -> ColumnElement[bool]:
    """Return the SQL condition that a job is queued, and that any delay on it has passed."""
    return (job.status == Status.QUEUED) & (job.turn <= Clock())


def _can_start(job: type[Job]) -> ColumnElement[bool]:
    """Return the SQL condition that a job is due, and waits for no other job.

    An experiment waits until all its runs have ended. A job that reads a `raw` upload waits while
    another job of the same project is reading one.
    """
    run = aliased(Job)
    other = aliased(Job)
    waits_for_runs = exists().where(run.parent_id == job.id, run.status.in_(ACTIVE))
    # Two raw uploads may hold the same people. Read in turn, the second reuses the first one's
    # noisy values. Read at once, each would draw its own noise, and two draws reveal more than one.
    waits_for_upload = is_raw_upload(job) & exists().where(
        other.status == Status.RUNNING, other.project_id == job.project_id, is_raw_upload(other)
    )
    return _is_due(job) & ~waits_for_runs & ~waits_for_upload


_run = aliased(Job)
_FRONT_OF_QUEUE = (
    select(Job.id, Job.kind, Job.project_id)
    .join(Project)
    .where(Job.status == Status.QUEUED, Job.rank == 0)
    .where(_can_start(Job) | exists().where(_run.parent_id == Job.id, _is_due(_run)))
    .order_by(Job.kind != Kind.PREPARE, Project.turn, Job.turn, Job.id)
    .limit(1)
)
"""The query for the job whose turn it is. Runs have a rank above 0 and are left out: their
experiment stands in line for them."""
_NEXT_RUN = (
    select(Job.id)
    .where(Job.parent_id == bindparam("experiment_id"), _is_due(Job))
    .order_by(Job.rank)
    .limit(1)
)
"""The query for the first of an experiment's runs that is due."""
_PROJECT_TO_BACK = update(Project).where(Project.id == bindparam("row_id")).values(turn=Clock())
"""The statement that sends a project to the back of the line of projects."""
_JOB_TO_BACK = update(Job).where(Job.id == bindparam("row_id")).values(turn=Clock())
"""The statement that sends a job to the back of its project's line."""


def claim_next(session: Session) -> transitions.Claim | None:
    """Mark the next job as running and return the claim on it, or None if no job can start.

    The *claim* is the worker's hold on the job, which it needs to write the job's result.

    Call it first in its transaction, because it takes the service-wide lock.
    """
    take_lock(session)
    connection = session.connection()
    while front := connection.execute(_FRONT_OF_QUEUE).first():
        connection.execute(_PROJECT_TO_BACK, {"row_id": front.project_id})
        run_id = None
        if front.kind == Kind.EXPERIMENT:
            connection.execute(_JOB_TO_BACK, {"row_id": front.id})
            run_id = connection.scalar(_NEXT_RUN, {"experiment_id": front.id})
        if claim := transitions.start(session, run_id or front.id):
            return claim
    return None


def count_waiting(session: Session) -> int:
    """Return how many jobs a worker could start now."""
    return session.scalar(select(func.count()).where(_can_start(Job))) or 0
