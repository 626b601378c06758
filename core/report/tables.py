"""A report's tables as CSV."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel

from core.errors import NotFoundError
from core.fairness.estimate import Estimate
from core.report.types import Breakdown, Report
from core.tables.writer import records_to_csv

TableName = Literal["groups", "attributes", "drivers", "curve", "calibration"]
Record = dict[str, Any]


def columns_of(**estimates: Estimate) -> Record:
    """Three for each: the value, and the ends of its interval."""
    return {
        name if part == "value" else f"{name}_{part}": number
        for name, estimate in estimates.items()
        for part, number in estimate.model_dump(include={"value", "low", "high"}).items()
    }


def _figures(row: BaseModel) -> Record:
    return columns_of(**{name: own for name, own in row if isinstance(own, Estimate)})


def _group_records(breakdown: Breakdown, **where: str) -> list[Record]:
    against = {"reference_group": breakdown.reference_group} if breakdown.reference_group else {}
    return [{"group": own.name} | _figures(own) | against | where for own in breakdown.groups]


def _groups(report: Report) -> list[Record]:
    """Those of the whole come first, and have no segment."""
    return _group_records(report) + [
        record
        for name, segment in (report.segments or {}).items()
        for record in _group_records(segment, segment=name)
    ]


def _attributes(report: Report) -> list[Record]:
    return [
        record
        for name, alone in (report.by_attribute or {}).items()
        for record in _group_records(alone, attribute=name)
    ]


def _drivers(report: Report) -> list[Record]:
    return [
        {"group": own.group, "feature": own.feature} | _figures(own) for own in report.drivers or []
    ]


def _curve(report: Report) -> list[Record]:
    return [
        {"group": name, "threshold": cut.threshold} | columns_of(impact_ratio=ratio)
        for cut in (report.scores.curve if report.scores else [])
        for name, ratio in cut.impact_ratios.items()
    ]


def _calibration(report: Report) -> list[Record]:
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


def report_csv(report: Report, table: TableName = "groups") -> bytes:
    records, needs = _TABLES[table]
    if not (found := records(report)):
        raise NotFoundError(f"This report has no {table} table. That takes a job with {needs}.")
    return records_to_csv(found)
