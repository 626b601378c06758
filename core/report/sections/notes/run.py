"""The section that records how a job was run, so that it can be repeated."""

from importlib.metadata import version
from typing import Any

from core.datasets.summary import Column
from core.fields import Documented
from core.report.subject import Subject


class Run(Documented):
    """What is needed to repeat the job."""

    method: str
    """The training method, or `audit`."""
    settings: dict[str, Any]
    """The request, with its defaults filled in."""
    seed: int | None
    version: str
    """The release of FairSP that ran it."""
    dataset: dict[str, Any]
    """The upload's fields."""
    training_rows: int | None
    measured_rows: int
    columns_used: list[str]
    columns_left_out: list[Column]


def describe_run(subject: Subject) -> Run:
    """Return the record of the job's settings, rows and columns."""
    spec, summary = subject.all_rows.description
    settings, used = subject.plan.settings, subject.predictions.columns
    return Run(
        method=settings.get("method", "audit"),
        settings=settings,
        seed=settings.get("seed"),
        version=version("fairsp"),
        dataset=spec.model_dump(exclude_defaults=True),
        training_rows=subject.training.training_rows if subject.training else None,
        measured_rows=subject.decided_rows.rows.sampling.count_rows(),
        columns_used=used,
        columns_left_out=[
            column
            for column in summary.columns
            if column.role != "feature" and column.name not in used
        ],
    )
