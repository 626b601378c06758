"""Print a report, a monitor or a file's columns in the terminal.

A *report* compares a model's decisions between groups, such as the sexes. A *monitor* follows those
figures over batches of new rows. A group's *impact ratio* is its rate of the decision that people
want, over the reference group's. A *point* is one percentage point.
"""

from typing import Any

from rich.console import Console
from rich.table import Table

from app.cli.findings import printable
from app.pages import finding, numbers, search
from app.pages.numbers import Show, percent, points, ratio, whole
from app.pages.terms import GAP_NAMES, Terms
from app.pages.verdict import explain_verdict
from core.fairness.estimate import Estimate
from core.monitors.types import MonitorSummary
from core.report.report import Report

console = Console(markup=False, emoji=False, highlight=False)
"""The terminal. It reads no markup, because the text holds users' column and group names."""


def format_estimate(estimate: Estimate | None, show: Show) -> str:
    """Format an estimate with `show`, and add its interval in brackets if that has any width."""
    if estimate is None or estimate.value is None:
        return numbers.ABSENT
    if estimate.low == estimate.high:
        return show(estimate.value)
    return f"{show(estimate.value)} ({numbers.span(estimate, show)})"


def _groups_table(report: Report) -> Table:
    """Return a table of each group's size, rate or mean score, and impact ratio."""
    terms = Terms(report)
    show_score, show_score_difference = numbers.score_units(report)
    # Each column is a field of the group, its heading, and the function that formats it.
    columns: list[tuple[str, str, Show]] = [
        ("count", terms.people.capitalize(), whole),
        ("mean_score", f"Mean {terms.score}", show_score)
        if terms.scores_alone
        else ("favorable_rate", f"Rate of {terms.decision()}", percent),
        ("impact_ratio", "Impact ratio", ratio),
    ]
    if report.lowest_opposite_ratio:
        columns.append(("opposite_impact_ratio", f"Ratio of {terms.decision(False)}", ratio))
    if report.groups[0].adjusted_difference:
        show = show_score_difference if terms.scores_alone else points
        columns.append(("adjusted_difference", "Adjusted difference", show))
    table = Table("Group", *(printable(heading) for _, heading, _ in columns))
    for group in report.groups:
        cells = (format_estimate(getattr(group, field), show) for field, _, show in columns)
        table.add_row(printable(group.name), *cells)
    return table


def _gaps_table(report: Report) -> Table:
    """Return a table of each kind of gap, which is the highest group's rate minus the lowest's.

    Where they apply, further columns give three figures for comparison. The *naive* gap ignores the
    random noise that was added to people's reported groups. The *weighted* gap uses estimated
    probabilities of each group without correcting them. The *unconstrained* gap is that of a model
    trained with no regard to fairness.
    """
    other_gaps = {}
    if report.privacy.measured_counts.private:
        other_gaps["Naive"] = report.naive_gaps
    if report.probabilities:
        other_gaps["Weighted"] = report.probabilities.weighted_gaps
    heading = "Corrected" if other_gaps else "Measured"
    if report.privacy.estimator == "regression":
        heading = "Regression"
    if report.baseline:
        other_gaps["Unconstrained"] = report.baseline.gaps
    table = Table("Gap in points", heading, *other_gaps)
    for key, name in GAP_NAMES.items():
        beside = (points(gaps.of(key).value) for gaps in other_gaps.values())
        table.add_row(name, format_estimate(report.gaps.of(key), points), *beside)
    return table


def show_report(fields: dict[str, Any]) -> None:
    """Print a report's finding, verdict, tables and warnings, from the API's JSON."""
    report = Report.model_validate(fields)
    sentences = [finding.headline(report), explain_verdict(report), search.rate_moved(report)]
    if comparison := report.comparison:
        sentences = [
            search.headline(report, comparison),
            search.cost(report, comparison),
            *sentences,
        ]
    for sentence in filter(None, sentences):
        console.print(printable(sentence), style="bold")
    console.print(finding.measured_on(report), _groups_table(report))
    if not Terms(report).scores_alone:
        console.print(_gaps_table(report))
    if report.performance.accuracy is not None:
        line = (
            f"Accuracy {percent(report.performance.accuracy)}, F1 {percent(report.performance.f1)}"
        )
        if report.baseline:
            line += f"; unconstrained accuracy {percent(report.baseline.performance.accuracy)}"
        console.print(f"{line}.")
    for warning in report.warnings:
        console.print(f"Note: {printable(warning)}")


def show_columns(inspection: dict[str, Any]) -> None:
    """Print a file's size, and each column's type and role, from the API's JSON."""
    table = Table("Column", "Type", "Role")
    for column in inspection["columns"]:
        table.add_row(printable(column["name"]), column["type"], column["role"])
    console.print(f"The file has {inspection['rows']:,} rows.", table)


def show_monitor(fields: dict[str, Any]) -> None:
    """Print a monitor's state, alarms and recent rates, from the API's JSON."""
    monitor = MonitorSummary.model_validate(fields)
    state = "is in alarm" if monitor.state == "alarm" else "has no alarm"
    console.print(f"The monitor {state}. Batches: {monitor.batch_count:,}.", style="bold")
    for alarm in monitor.alarms:
        if alarm.status != "closed":
            began = f"From {alarm.began}" if alarm.began != alarm.batch else f"In {alarm.batch}"
            console.print(printable(f"{began}: {alarm.message} ({alarm.status})"))
    if pooled := monitor.pooled:
        table = Table("Group", f"{monitor.decision.capitalize()} rate, newest {pooled.batches}")
        for group in pooled.groups:
            table.add_row(printable(group.name), format_estimate(group.rate, percent))
        console.print(table, f"Gap in points: {format_estimate(pooled.gap, points)}")
    for batch in fields.get("unfinished", []):
        if batch["error"]:
            console.print(printable(f"{batch['name']} was not audited. {batch['error']}"))
    for warning in monitor.warnings:
        console.print(f"Note: {printable(warning)}")
    print(f"\nMonitor: {monitor.id}\nLink: {monitor.report_url}")
