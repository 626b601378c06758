"""A report in the terminal."""

from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.table import Table

from app.pages import wording
from app.pages.wording import percent, points, ratio
from core.fairness.estimate import Estimate
from core.report.types import Report

console = Console(markup=False, emoji=False, highlight=False)


def plain(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)


def estimate(found: Estimate, show: Callable[[float | None], str]) -> str:
    if found.value is None:
        return wording.ABSENT
    return f"{show(found.value)} ({wording.span(found, as_ratio=show is ratio)})"


def show_report(fields: dict[str, Any]) -> None:
    report = Report.model_validate(fields)
    for sentence in filter(None, (wording.finding(report), wording.verdict(report))):
        console.print(plain(sentence), style="bold")
    console.print(wording.measured_on(report))
    ways = {"impact_ratio": "Impact ratio"}
    if report.lowest_opposite_ratio:
        ways = {
            "impact_ratio": f"Ratio of {plain(report.outcome.favorable)}",
            "opposite_impact_ratio": f"Ratio of {plain(report.outcome.unfavorable)}",
        }
    groups = Table("Group", "Share", "Selection rate", *ways.values())
    for group in report.groups:
        groups.add_row(
            plain(group.name),
            percent(group.share.value),
            estimate(group.selection_rate, percent),
            *(estimate(getattr(group, way), ratio) for way in ways),
        )
    gaps = Table("Gap in points", "Corrected", "Naive", *["Unconstrained"] * bool(report.baseline))
    for key, name in wording.GAP_NAMES.items():
        before = [points(report.baseline.gaps.of(key).value)] if report.baseline else []
        gaps.add_row(
            name,
            estimate(report.gaps.of(key), points),
            points(report.naive_gaps.of(key).value),
            *before,
        )
    console.print(groups, gaps)
    if report.performance.accuracy is not None:
        line = (
            f"Accuracy {percent(report.performance.accuracy)}, F1 {percent(report.performance.f1)}"
        )
        if report.baseline:
            line += f"; unconstrained accuracy {percent(report.baseline.performance.accuracy)}"
        console.print(f"{line}.")
    for warning in report.warnings:
        console.print(f"Note: {plain(warning)}")
