"""Audit a monitor's batch, and save the figures and sums that the monitor keeps of it.

A *monitor* follows a model's fairness over *batches*: datasets of new rows, each of which a job
audits. A batch's figures are saved before its job ends. If the worker dies in between, the next
attempt saves the same row again, so nothing is lost or doubled. A monitor's *reference* is a
*profile* (a summary of the features) that each batch is compared with, to find *drift*: a change in
the features.
"""

from contextlib import suppress
from functools import partial

from sqlalchemy.orm import Session

from core.datasets.dataset import Dataset
from core.errors import InputError, NotFoundError
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.monitoring.batch import (
    AuditedBatch,
    audit_batch,
    describe_batch,
    with_monitors_outcome,
)
from core.monitors.drift import Profile
from core.monitors.types import Definition
from core.report.report import Report
from core.store import monitors, records
from core.store.models import Monitor
from worker.attempt import Attempt
from worker.loading import load_dataset, load_model


def monitor_of(attempt: Attempt) -> Monitor | None:
    """Return the monitor that this audit is a batch of, if there is one."""
    with attempt.store.database.transaction() as session:
        pair = monitors.batch_of_job(session, attempt.claim.id)
        if pair is None:
            return None
        _, monitor = pair
        _ = monitor.reference  # This column loads on first use, so read it while the session lasts.
        return monitor


def audit_for_monitor(
    attempt: Attempt, monitor: Monitor, dataset: Dataset, request: AuditRequest
) -> Report:
    """Audit the batch, save what the monitor keeps of it, and return its report."""
    definition = Definition.model_validate(monitor.definition)
    if monitor.reference:
        reference: Profile | None = Profile.model_validate(monitor.reference)
    else:
        reference = _reference_from_source_job(attempt, monitor)
    try:
        batch = with_monitors_outcome(dataset, definition)
        plan = plan_audit(batch.description, request)
        audited = audit_batch(batch, plan, partial(load_model, attempt), definition)
    except InputError:
        if reference:  # The batch's drift may show why it could not be audited.
            _save(attempt, dataset, None, reference, definition)
        raise
    if reference is None:
        reference = _adopt_reference(
            attempt, Profile.of(dataset, audited.report), is_this_batch=True
        )
    _save(attempt, dataset, audited, reference, definition)
    return audited.report


def _reference_from_source_job(attempt: Attempt, monitor: Monitor) -> Profile | None:
    """Make the reference from the dataset of the job that the monitor was created from.

    Return None if the monitor names no such dataset, or if it or the job was erased.
    """
    if monitor.reference_from is None:
        return None
    with suppress(NotFoundError):
        with attempt.store.database.transaction() as session:
            report = Report.model_validate(
                records.find_job(session, monitor.project_id, monitor.job_id).result
            )
        dataset = load_dataset(attempt.store, monitor.project_id, monitor.reference_from)
        return _adopt_reference(attempt, Profile.of(dataset, report), is_this_batch=False)
    return None


def _adopt_reference(attempt: Attempt, profile: Profile, *, is_this_batch: bool) -> Profile:
    """Save the profile as the monitor's reference, unless another worker saved one first.

    Return the reference that the monitor ends up with.
    """
    adopted = [profile]

    def write(session: Session) -> None:
        if pair := monitors.batch_of_job(session, attempt.claim.id):
            batch, monitor = pair
            if monitor.reference is None:
                monitor.reference = profile.model_dump(mode="json")
                monitor.reference_from = batch.id if is_this_batch else None
            adopted[0] = Profile.model_validate(monitor.reference)

    attempt.change(write)
    return adopted[0]


def _save(
    attempt: Attempt,
    dataset: Dataset,
    audited: AuditedBatch | None,
    reference: Profile,
    definition: Definition,
) -> None:
    """Save what the monitor keeps of the batch. One with no audit is saved only if it drifted."""
    measured = describe_batch(dataset, audited, reference, definition)
    if audited is None and not measured.found["faults"]:
        return
    columns = vars(measured) | {"figures": measured.figures.model_dump_json()}

    def write(session: Session) -> None:
        if pair := monitors.batch_of_job(session, attempt.claim.id):  # It may have been withdrawn.
            monitors.save_measured(session, pair[0], **columns)

    attempt.change(write)
