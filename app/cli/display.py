"""A report in the terminal."""

from typing import Any

from rich.console import Console
from rich.table import Table

from app.pages import finding, numbers, search
from app.pages.numbers import Show, percent, points, ratio, whole
from app.pages.terms import GAP_NAMES, Terms
from app.pages.verdict import explain_verdict
from core.fairness.estimate import Estimate
from core.monitors.types import MonitorSummary
from core.report.types import Report

console = Console(markup=False, emoji=False, highlight=False)


def plain(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)


def estimate(found: Estimate | None, show: Show) -> str:
    if found is None or found.value is None:
        return numbers.ABSENT
    interval = f" ({numbers.span(found, show)})" * (found.low != found.high)
    return f"{show(found.value)}{interval}"


def _groups(report: Report) -> Table:
    terms, (score, score_difference) = Terms(report), numbers.score_units(report)
    columns: list[tuple[str, str, Show]] = [
        ("count", terms.people.capitalize(), whole),
        ("mean_score", f"Mean {terms.score}", score)
        if terms.scores_alone
        else ("favorable_rate", f"Rate of {terms.decision()}", percent),
        ("impact_ratio", "Impact ratio", ratio),
    ]
    if report.lowest_opposite_ratio:
        columns.append(("opposite_impact_ratio", f"Ratio of {terms.decision(False)}", ratio))
    if report.groups[0].adjusted_difference:
        show = score_difference if terms.scores_alone else points
        columns.append(("adjusted_difference", "Adjusted difference", show))
    table = Table("Group", *(plain(heading) for _, heading, _ in columns))
    for group in report.groups:
        cells = (estimate(getattr(group, field), show) for field, _, show in columns)
        table.add_row(plain(group.name), *cells)
    return table


def _gaps(report: Report) -> Table:
    others = {}
    if report.privacy.measured_counts.private:
        others["Naive"] = report.naive_gaps
    if report.probabilities:
        others["Weighted"] = report.probabilities.weighted_gaps
    heading = "Corrected" if others else "Measured"
    if report.privacy.estimator == "regression":
        heading = "Regression"
    if report.baseline:
        others["Unconstrained"] = report.baseline.gaps
    table = Table("Gap in points", heading, *others)
    for key, name in GAP_NAMES.items():
        beside = (points(gaps.of(key).value) for gaps in others.values())
        table.add_row(name, estimate(report.gaps.of(key), points), *beside)
    return table


def show_report(fields: dict[str, Any]) -> None:
    report = Report.model_validate(fields)
    sentences = [finding.headline(report), explain_verdict(report), search.rate_moved(report)]
    if own := report.comparison:
        sentences[:0] = search.headline(report, own), search.cost(report, own)
    for sentence in filter(None, sentences):
        console.print(plain(sentence), style="bold")
    console.print(finding.measured_on(report), _groups(report))
    if not Terms(report).scores_alone:
        console.print(_gaps(report))
    if report.performance.accuracy is not None:
        line = (
            f"Accuracy {percent(report.performance.accuracy)}, F1 {percent(report.performance.f1)}"
        )
        if report.baseline:
            line += f"; unconstrained accuracy {percent(report.baseline.performance.accuracy)}"
        console.print(f"{line}.")
    for warning in report.warnings:
        console.print(f"Note: {plain(warning)}")


def show_monitor(fields: dict[str, Any]) -> None:
    monitor = MonitorSummary.model_validate(fields)
    state = "is in alarm" if monitor.state == "alarm" else "has no alarm"
    console.print(f"The monitor {state}. Batches: {monitor.batch_count:,}.", style="bold")
    for alarm in monitor.alarms:
        if alarm.status != "closed":
            began = f"From {alarm.began}" if alarm.began != alarm.batch else f"In {alarm.batch}"
            console.print(plain(f"{began}: {alarm.message} ({alarm.status})"))
    if pooled := monitor.pooled:
        table = Table("Group", f"Favorable rate, newest {pooled.batches}")
        for group in pooled.groups:
            table.add_row(plain(group.name), estimate(group.rate, percent))
        console.print(table, f"Gap in points: {estimate(pooled.gap, points)}")
    for warning in monitor.warnings:
        console.print(f"Note: {plain(warning)}")
    print(f"\nMonitor: {monitor.id}\nLink: {monitor.report_url}")
