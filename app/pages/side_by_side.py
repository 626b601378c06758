"""Line up two reports figure by figure, for the console's comparison page."""

from dataclasses import dataclass

from app.pages import numbers
from app.pages.render import Filed
from app.pages.terms import GAP_NAMES, Terms
from core.errors import InputError
from core.fairness.estimate import Estimate
from core.report.report import Report
from core.tables.names import quote_all


@dataclass(frozen=True)
class Line:
    """One row of a table: a figure's name, and its estimate in each report."""

    name: str
    figures: list[Estimate]
    show: numbers.Show
    """The function that formats the estimates."""


@dataclass(frozen=True)
class SideBySide:
    """Everything that the comparison page shows."""

    filed: list[Filed]
    """The two reports, each with its job."""
    overall: list[Line]
    """The lowest impact ratio, the gaps and the model's performance."""
    rates: list[Line]
    """Each group's rate of the favorable outcome."""
    ratios: list[Line]
    """Each group's impact ratio: its rate over the reference group's."""
    cautions: list[str]
    """Reasons that the figures may not be comparable."""


def _without_interval(value: float | None) -> Estimate:
    """Wrap a plain number as an estimate whose interval has no width. None shows as a dash."""
    return Estimate(value=value, low=value, high=value, reason=numbers.ABSENT)


def _by_group(reports: list[Report], figure: str, show: numbers.Show) -> list[Line]:
    """Return a line for each group of either report, with the group's field named `figure`."""
    first, second = (
        {group.name: getattr(group, figure) for group in report.groups} for report in reports
    )
    return [
        Line(
            name,
            [figures.get(name) or _without_interval(None) for figures in (first, second)],
            show,
        )
        for name in first | second
    ]


def _cautions(reports: list[Report], *, same_dataset: bool) -> list[str]:
    """Return a sentence for each reason that the two reports' figures may not be comparable."""
    first, second = reports
    cautions = []
    first_left_out = set(first.gaps.demographic_parity.left_out)
    second_left_out = set(second.gaps.demographic_parity.left_out)
    if measured_by_one := first_left_out ^ second_left_out:
        cautions.append(
            "Their overall gaps and ratios cannot be compared, because only one of them could "
            f"measure {quote_all(sorted(measured_by_one))}. Go by each group's own figures."
        )
    if not same_dataset or first.run.measured_rows != second.run.measured_rows:
        cautions.append(
            "They were measured on different rows, so part of any difference is chance, or the "
            "data."
        )
    if first.outcome.favorable != second.outcome.favorable:
        outcomes = " and ".join(f"“{Terms(report).decision()}”" for report in reports)
        cautions.append(f"Their favorable outcomes differ: {outcomes}.")
    if first.reference_group != second.reference_group:
        cautions.append("Their impact ratios are against different reference groups.")
    return cautions


def side_by_side(*filed: Filed) -> SideBySide:
    """Line up two reports of audits or models. Refuse an experiment's."""
    reports = [entry.report for entry in filed if isinstance(entry.report, Report)]
    if len(reports) < len(filed):
        raise InputError("An experiment compares its methods itself. Choose audits or models.")
    overall = [
        Line(
            "Lowest impact ratio", [report.lowest_impact_ratio for report in reports], numbers.ratio
        ),
        *(
            Line(
                f"{name} gap, in points",
                [report.gaps.of(key) for report in reports],
                numbers.points,
            )
            for key, name in GAP_NAMES.items()
        ),
        *(
            Line(
                name,
                [_without_interval(getattr(report.performance, key)) for report in reports],
                numbers.percent,
            )
            for key, name in (
                ("selection_rate", "Selection rate"),
                ("accuracy", "Accuracy"),
                ("auc", "AUC"),
            )
        ),
    ]
    return SideBySide(
        list(filed),
        overall,
        _by_group(reports, "favorable_rate", numbers.percent),
        _by_group(reports, "impact_ratio", numbers.ratio),
        _cautions(reports, same_dataset=filed[0].dataset_id == filed[1].dataset_id),
    )
