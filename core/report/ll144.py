"""The tables of New York City's hiring audits (Local Law 144; 6 RCNY § 5-301 and § 5-303).

People report their group, such as sex, either truthfully (they *disclose* it) or with random noise
added for privacy. The city's rules count only those who disclosed. The *corrected* tables beside
the city's also use the noisy reports, with the noise removed. A *category* is the city's word for a
group.
"""

from datetime import date

from core.errors import ConflictError
from core.fairness.estimate import Estimate
from core.report.experiment import ExperimentReport
from core.report.report import Report
from core.report.sections.disclosed import Category
from core.report.sections.groups import Breakdown
from core.report.tables import Record, columns_of
from core.tables.writer import records_to_csv

DETAILS = {
    "tool": "Tool",
    "distribution_date": "In use since",
    "auditor": "Auditor",
    "data_source": "Source of the data",
}
"""The request's fields that the city's summary asks for, and their headings."""


def require_categories(report: Report | ExperimentReport) -> Report:
    """Return the report, or refuse one that has no tables for this layout."""
    if isinstance(report, ExperimentReport):
        raise ConflictError("layout: an experiment has no ll144 layout.")
    if not report.categories:
        raise ConflictError(
            "layout: this report of release 0.1.0 has no ll144 tables. Run the job again."
        )
    return report


def corrected_tables(report: Report) -> dict[str, list[Category]]:
    """Return the corrected tables, by the name of their columns. With no noise there are none."""
    if report.privacy.estimator == "exact":
        return {}
    everything = " & ".join(column.name for column in report.privacy.columns)
    breakdowns: dict[str, Breakdown] = {**(report.by_attribute or {}), everything: report}
    return {name: _categories(report, breakdown) for name, breakdown in breakdowns.items()}


def _categories(report: Report, breakdown: Breakdown) -> list[Category]:
    """Return each group's line. For scores with no decisions, its rate is that of a score on the
    favorable side of the median."""
    scores_alone = report.scores if report.scores and report.scores.alone else None
    categories = []
    for group in breakdown.groups:
        rate = (group.scoring_rate if scores_alone else group.favorable_rate) or Estimate()
        if scores_alone and not scores_alone.high_is_favorable:
            rate = rate.complement()
        count = group.count.value if group.count else None
        categories.append(
            Category(
                name=group.name,
                applicants=None if count is None else round(count),
                rate=rate,
                impact_ratio=group.impact_ratio,
            )
        )
    return categories


def _record(basis: str, table: str, category: Category, rate_name: str) -> Record:
    """Return one category's line of CSV. `basis` is `disclosed` or `corrected`."""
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
    """Return all the tables as one CSV, with the audit's date and details on every line."""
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
