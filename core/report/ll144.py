"""The tables of New York City's hiring audits (Local Law 144; 6 RCNY § 5-301 and § 5-303)."""

from datetime import date

from core.errors import ConflictError
from core.fairness.estimate import Estimate
from core.report.experiment import ExperimentReport
from core.report.tables import Record, columns_of
from core.report.types import Breakdown, Category, Report
from core.tables.writer import records_to_csv

DETAILS = {
    "tool": "Tool",
    "distribution_date": "In use since",
    "auditor": "Auditor",
    "data_source": "Source of the data",
}
"""The request's fields that the city's summary asks for, and their headings."""


def require_categories(report: Report | ExperimentReport) -> Report:
    if isinstance(report, ExperimentReport):
        raise ConflictError("layout: an experiment has no ll144 layout.")
    if not report.categories:
        raise ConflictError(
            "layout: this report of release 0.1.0 has no ll144 tables. Run the job again."
        )
    return report


def corrected_tables(report: Report) -> dict[str, list[Category]]:
    """The same figures with the randomized rows too. Empty if there are none."""
    if report.privacy.estimator == "exact":
        return {}
    everything = " & ".join(column.name for column in report.privacy.columns)
    breakdowns: dict[str, Breakdown] = {**(report.by_attribute or {}), everything: report}
    return {name: _categories(report, own) for name, own in breakdowns.items()}


def _categories(report: Report, breakdown: Breakdown) -> list[Category]:
    alone, found = report.scores if report.scores and report.scores.alone else None, []
    for group in breakdown.groups:
        rate = (group.scoring_rate if alone else group.favorable_rate) or Estimate()
        if alone and not alone.high_is_favorable:
            rate = rate.complement()
        count = group.count.value if group.count else None
        found.append(
            Category(
                name=group.name,
                applicants=None if count is None else round(count),
                rate=rate,
                impact_ratio=group.impact_ratio,
            )
        )
    return found


def _record(basis: str, table: str, category: Category, rate_name: str) -> Record:
    return {
        "basis": basis,
        "table": table,
        "category": category.name,
        "applicants": category.applicants,
        "selected": category.selected,
        **columns_of(**{rate_name: category.rate}, impact_ratio=category.impact_ratio),
        "note": category.impact_ratio.reason,
    }


def ll144_csv(report: Report, day: date) -> bytes:
    rate_name = "scoring_rate" if report.scores and report.scores.alone else "selection_rate"
    records = []
    for table in report.categories:
        unknown = Category(
            name="Unknown", applicants=table.unknown, rate=Estimate(), impact_ratio=Estimate()
        )
        records += [
            _record("disclosed", " & ".join(table.columns), category, rate_name)
            for category in (*table.categories, unknown)
        ]
    records += [
        _record("corrected", name, category, rate_name)
        for name, categories in corrected_tables(report).items()
        for category in categories
    ]
    details = {"date": day.isoformat()} | {name: report.run.settings.get(name) for name in DETAILS}
    return records_to_csv([record | details for record in records])
