"""Write a report's tables as CSV. Each estimate takes three columns: its value and its interval."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel

from core.errors import NotFoundError
from core.fairness.estimate import Estimate
from core.report.report import Report
from core.report.sections.groups import Breakdown
from core.tables.writer import records_to_csv

TableName = Literal["groups", "attributes", "drivers", "curve", "calibration"]
Record = dict[str, Any]
"""One line of a table, by column name."""


def columns_of(**estimates: Estimate) -> Record:
    """Return the columns `NAME`, `NAME_low` and `NAME_high` for each estimate."""
    return {
        name if part == "value" else f"{name}_{part}": number
        for name, estimate in estimates.items()
        for part, number in estimate.model_dump(include={"value", "low", "high"}).items()
    }


def _figures(row: BaseModel) -> Record:
    """Return the columns for every field of the row that is an estimate."""
    return columns_of(**{name: value for name, value in row if isinstance(value, Estimate)})


def _group_records(breakdown: Breakdown, **where: str) -> list[Record]:
    """Return a line for each group. `where` adds columns that say which breakdown it is."""
    against = {"reference_group": breakdown.reference_group} if breakdown.reference_group else {}
    return [{"group": group.name} | _figures(group) | against | where for group in breakdown.groups]


def _groups(report: Report) -> list[Record]:
    """Return the groups of the whole dataset, and then those within each segment."""
    return _group_records(report) + [
        record
        for name, segment in (report.segments or {}).items()
        for record in _group_records(segment, segment=name)
    ]


def _attributes(report: Report) -> list[Record]:
    """Return the groups of each sensitive column alone."""
    return [
        record
        for name, alone in (report.by_attribute or {}).items()
        for record in _group_records(alone, attribute=name)
    ]


def _drivers(report: Report) -> list[Record]:
    """Return each feature's part in each group's difference."""
    return [
        {"group": driver.group, "feature": driver.feature} | _figures(driver)
        for driver in report.drivers or []
    ]


def _curve(report: Report) -> list[Record]:
    """Return each group's impact ratio at each threshold."""
    return [
        {"group": name, "threshold": cut.threshold} | columns_of(impact_ratio=ratio)
        for cut in (report.scores.curve if report.scores else [])
        for name, ratio in cut.impact_ratios.items()
    ]


def _calibration(report: Report) -> list[Record]:
    """Return each group's rate of the positive label in each band of scores."""
    return [
        {"group": name, "start": band.start, "end": band.end} | columns_of(positive_rate=rate)
        for band in (report.scores.calibration if report.scores else [])
        for name, rate in band.positive_rates.items()
    ]


_TABLES: dict[TableName, tuple[Callable[[Report], list[Record]], str]] = {
    "groups": (_groups, "groups"),
    "attributes": (_attributes, "several sensitive columns"),
    "drivers": (_drivers, "drivers set to true"),
    "curve": (_curve, "scores of at least 100 people"),
    "calibration": (_calibration, "scores and a label"),
}
"""For each table, the function that lists its lines, and what a job needs in order to have it."""


def report_csv(report: Report, table: TableName = "groups") -> bytes:
    """Return one of the report's tables as CSV. If it has none, say what would give it one."""
    list_records, needs = _TABLES[table]
    records = list_records(report)
    if not records:
        raise NotFoundError(f"This report has no {table} table. That takes a job with {needs}.")
    return records_to_csv(records)
