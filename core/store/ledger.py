"""What private models have spent on a dataset's people. Change it only under the project's lock."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import ConflictError
from core.store.models import DatasetRecord

_ROUNDING = 1e-12
_FIGURES = ("spent_epsilon", "spent_delta", "charged_jobs")


def _sharers(session: Session, record: DatasetRecord) -> list[DatasetRecord]:
    if record.ledger_id is None:
        return [record]
    return list(session.scalars(select(DatasetRecord).filter_by(ledger_id=record.ledger_id)))


def charge(session: Session, record: DatasetRecord, epsilon: float, delta: float) -> None:
    budget = record.model_budget
    if budget is not None and record.spent_epsilon + epsilon > budget * (1 + _ROUNDING):
        raise ConflictError(
            f"model_epsilon: {epsilon:g} would overdraw the dataset's model_budget of {budget:g}. "
            f"{max(budget - record.spent_epsilon, 0):g} is left."
        )
    for own in _sharers(session, record):
        own.spent_epsilon += epsilon
        own.spent_delta += delta
        own.charged_jobs += 1


def join(session: Session, dataset_ids: list[str]) -> None:
    """Make one ledger of these datasets' ledgers. To do it a second time changes nothing."""
    records = session.scalars(select(DatasetRecord).where(DatasetRecord.id.in_(dataset_ids)))
    ledgers = {own.ledger_id or own.id: own for own in records}
    sharers = [sharer for own in ledgers.values() for sharer in _sharers(session, own)]
    totals = {name: sum(getattr(own, name) for own in ledgers.values()) for name in _FIGURES}
    budget = min(filter(None, (own.model_budget for own in sharers)), default=None)
    for own in sharers:
        own.ledger_id, own.inherited_budget = min(ledgers), budget
        for name, total in totals.items():
            setattr(own, name, total)
