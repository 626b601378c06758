"""Numbers as people read them."""

import math
from collections.abc import Callable

from core.fairness.estimate import Estimate
from core.report.types import Band, Report

ABSENT = "\N{EN DASH}"
Show = Callable[[float | None], str]


def _fixed(number: float | None, decimals: int) -> str:
    return ABSENT if number is None else f"{number:z,.{decimals}f}"


def points(fraction: float | None) -> str:
    return ABSENT if fraction is None else _fixed(100 * fraction, 1)


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{points(fraction)}%"


def ratio(value: float | None) -> str:
    return _fixed(value, 2)


def whole(number: float | None) -> str:
    return _fixed(number, 0)


def exact(number: float) -> str:
    """A threshold, which people may type in again."""
    return f"{number:,.10g}"


def score_units(report: Report) -> tuple[Show, Show]:
    """For scores, and for their differences. Chances are in percent and points."""
    if report.scores is None or report.scores.are_chances:
        return percent, points
    # Three digits of the deviation show any difference that matters.
    decimals = max(2 - math.floor(math.log10(report.scores.standard_deviation or 1)), 0)

    def show(number: float | None) -> str:
        return _fixed(number, decimals)

    return show, show


def band(scores: Band, show: Show) -> str:
    if scores.start is None:
        return f"Under {show(scores.end)}"
    return f"From {show(scores.start)}" + (
        f" to under {show(scores.end)}" if scores.end is not None else ""
    )


def span(estimate: Estimate, show: Show = points) -> str:
    return f"{show(estimate.low)} to {show(estimate.high)}".replace("%", "")


def with_interval(estimate: Estimate, show: Show, unit: str = "") -> str:
    return f"{show(estimate.value)}{unit} (95% interval {span(estimate, show)})"
