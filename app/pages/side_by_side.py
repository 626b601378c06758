"""Two reports, figure by figure."""

from dataclasses import dataclass
from typing import Any

from app.pages import numbers
from app.pages.render import Filed
from app.pages.terms import GAP_NAMES, Terms
from core.errors import InputError
from core.fairness.estimate import Estimate
from core.report.types import Report
from core.tables.names import quote_all


@dataclass(frozen=True)
class Line:
    name: str
    figures: list[Estimate]
    show: numbers.Show


@dataclass(frozen=True)
class SideBySide:
    filed: list[Filed]
    overall: list[Line]
    rates: list[Line]
    ratios: list[Line]
    cautions: list[str]


def _exact(value: float | None) -> Estimate:
    return Estimate(value=value, low=value, high=value, reason=numbers.ABSENT)


def _by_group(reports: list[Report], figure: str, show: numbers.Show) -> list[Line]:
    found: list[dict[str, Any]] = [
        {g.name: getattr(g, figure) for g in own.groups} for own in reports
    ]
    return [
        Line(name, [own.get(name) or _exact(None) for own in found], show)
        for name in found[0] | found[1]
    ]


def side_by_side(*filed: Filed) -> SideBySide:
    reports = [own.report for own in filed if isinstance(own.report, Report)]
    if len(reports) < len(filed):
        raise InputError("An experiment compares its methods itself. Choose audits or models.")
    first, second = reports
    overall = [
        Line("Lowest impact ratio", [own.lowest_impact_ratio for own in reports], numbers.ratio),
        *(
            Line(f"{name} gap, in points", [own.gaps.of(key) for own in reports], numbers.points)
            for key, name in GAP_NAMES.items()
        ),
        *(
            Line(name, [_exact(getattr(own.performance, key)) for own in reports], numbers.percent)
            for key, name in (
                ("selection_rate", "Selection rate"),
                ("accuracy", "Accuracy"),
                ("auc", "AUC"),
            )
        ),
    ]
    outcomes = " and ".join(f"“{Terms(own).decision()}”" for own in reports)
    left_out = [set(own.gaps.demographic_parity.left_out) for own in reports]
    cautions = {
        "Their overall gaps and ratios cannot be compared, because only one of them could measure "
        f"{quote_all(sorted(left_out[0] ^ left_out[1]))}. Go by each group's own figures.": (
            left_out[0] != left_out[1]
        ),
        "They were measured on different rows, so part of any difference is chance, or the data.": (
            filed[0].dataset_id != filed[1].dataset_id
            or first.run.measured_rows != second.run.measured_rows
        ),
        f"Their favorable outcomes differ: {outcomes}.": (
            first.outcome.favorable != second.outcome.favorable
        ),
        "Their impact ratios are against different reference groups.": (
            first.reference_group != second.reference_group
        ),
    }
    return SideBySide(
        list(filed),
        overall,
        _by_group(reports, "favorable_rate", numbers.percent),
        _by_group(reports, "impact_ratio", numbers.ratio),
        [caution for caution, holds in cautions.items() if holds],
    )
