"""The privacy ledger: the epsilon and delta that private models have spent on a dataset's people.

Epsilon and delta measure how much a differentially private model can reveal about a training row.
They add up over the models that are trained on the same people, and a dataset's `model_budget` caps
the total epsilon.

Datasets that hold the same rows share one ledger, and each keeps a copy of its totals. Change a
ledger only in a transaction that has called `admission.lock_project`.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import ConflictError
from core.store.models import DatasetRecord

_BUDGET_TOLERANCE = 1e-12
"""The relative amount by which spending may pass the budget, to allow for rounding in sums."""
_SPENDING_COLUMNS = ("spent_epsilon", "spent_delta", "charged_jobs")
"""The columns of a dataset that hold its ledger's totals."""


def _datasets_on_ledger(session: Session, record: DatasetRecord) -> list[DatasetRecord]:
    """Return the datasets that share this one's ledger, itself included."""
    if record.ledger_id is None:
        return [record]
    return list(session.scalars(select(DatasetRecord).filter_by(ledger_id=record.ledger_id)))


def charge(session: Session, record: DatasetRecord, epsilon: float, delta: float) -> None:
    """Add one model's privacy cost to a dataset's ledger.

    Refuse it if that would overdraw the dataset's budget for epsilon.
    """
    budget = record.model_budget
    if budget is not None and record.spent_epsilon + epsilon > budget * (1 + _BUDGET_TOLERANCE):
        raise ConflictError(
            f"model_epsilon: {epsilon:g} would overdraw the dataset's model_budget of {budget:g}. "
            f"{max(budget - record.spent_epsilon, 0):g} is left."
        )
    for dataset in _datasets_on_ledger(session, record):
        dataset.spent_epsilon += epsilon
        dataset.spent_delta += delta
        dataset.charged_jobs += 1


def join(session: Session, dataset_ids: list[str]) -> None:
    """Merge these datasets' ledgers into one, with their summed spending and lowest budget.

    Doing it a second time changes nothing.
    """
    records = session.scalars(select(DatasetRecord).where(DatasetRecord.id.in_(dataset_ids)))
    # Every dataset on a ledger holds the same figures, so one of them stands for it.
    ledgers = {record.ledger_id or record.id: record for record in records}
    datasets = [
        dataset for record in ledgers.values() for dataset in _datasets_on_ledger(session, record)
    ]
    totals = {
        name: sum(getattr(record, name) for record in ledgers.values())
        for name in _SPENDING_COLUMNS
    }
    budget = min(filter(None, (dataset.model_budget for dataset in datasets)), default=None)
    for dataset in datasets:
        dataset.ledger_id = min(ledgers)
        dataset.inherited_budget = budget
        for name, total in totals.items():
            setattr(dataset, name, total)
