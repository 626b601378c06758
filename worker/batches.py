"""Audit a monitor's batch, and give the monitor its aggregates.

They are saved before the job ends. If the worker dies in between, the next attempt saves the same
row again, so nothing is lost or doubled.
"""

from contextlib import suppress

from sqlalchemy.orm import Session

from core.datasets.dataset import Dataset
from core.errors import InputError, NotFoundError
from core.jobs.monitoring.batch import Audited, audit_batch, describe_batch
from core.jobs.requests import AuditRequest
from core.model.runtime import Model
from core.monitors.drift import Profile
from core.monitors.types import Definition
from core.report.types import Report
from core.store import monitors, records
from core.store.models import Monitor
from worker.attempt import Attempt
from worker.loading import load_dataset


def audit_for_monitor(
    attempt: Attempt, dataset: Dataset, request: AuditRequest, model: Model | None
) -> Report | None:
    """None if the job is no monitor's batch."""
    with attempt.store.database.transaction() as session:
        if (found := monitors.batch_of_job(session, attempt.claim.id)) is None:
            return None
        monitor, stored = found[1], found[1].reference
    definition = Definition.model_validate(monitor.definition)
    reference = Profile.model_validate(stored) if stored else _jobs_reference(attempt, monitor)
    try:
        audited = audit_batch(dataset, request, model, definition)
    except InputError:
        if reference:
            _save(attempt, dataset, None, reference, definition)
        raise
    reference = reference or _adopt(attempt, Profile.of(dataset, audited.report), is_own=True)
    _save(attempt, dataset, audited, reference, definition)
    return audited.report


def _jobs_reference(attempt: Attempt, monitor: Monitor) -> Profile | None:
    """From the dataset of the monitor's job, unless that has been erased."""
    if monitor.reference_from is None:
        return None
    with suppress(NotFoundError):
        with attempt.store.database.transaction() as session:
            report = Report.model_validate(
                records.find_job(session, monitor.project_id, monitor.job_id).result
            )
        dataset = load_dataset(attempt.store, monitor.project_id, monitor.reference_from)
        return _adopt(attempt, Profile.of(dataset, report), is_own=False)
    return None


def _adopt(attempt: Attempt, profile: Profile, *, is_own: bool) -> Profile:
    """The monitor's reference: this one, unless another worker was first."""
    adopted = [profile]

    def write(session: Session) -> None:
        if found := monitors.batch_of_job(session, attempt.claim.id):
            batch, monitor = found
            if monitor.reference is None:
                monitor.reference = profile.model_dump(mode="json")
                monitor.reference_from = batch.id if is_own else None
            adopted[0] = Profile.model_validate(monitor.reference)

    attempt.change(write)
    return adopted[0]


def _save(
    attempt: Attempt,
    dataset: Dataset,
    audited: Audited | None,
    reference: Profile,
    definition: Definition,
) -> None:
    measured = describe_batch(dataset, audited, reference, definition)
    if audited is None and not measured.found["faults"]:
        return
    columns = vars(measured) | {"figures": measured.figures.model_dump_json()}

    def write(session: Session) -> None:
        if found := monitors.batch_of_job(session, attempt.claim.id):  # It may have been withdrawn.
            monitors.save_measured(session, found[0], **columns)

    attempt.change(write)
