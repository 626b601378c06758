"""Format numbers as people read them. A point is one percentage point, and a missing number is
shown as a dash."""

import math
from collections.abc import Callable

from core.fairness.estimate import Estimate
from core.report.report import Report
from core.report.sections.scores import Band

ABSENT = "\N{EN DASH}"
"""What is shown in place of a missing number."""
_MAX_WRITTEN_OUT = 1e15
"""The size from which a number is shown with an exponent, since its last digits are not exact."""
Show = Callable[[float | None], str]
"""A function that formats a number, such as `percent` or `ratio`."""


def _fixed(number: float | None, decimals: int) -> str:
    """Format a number with thousands separators, this many decimals, and no sign on zero."""
    if number is None:
        return ABSENT
    return f"{number:z,.{decimals}f}" if abs(number) < _MAX_WRITTEN_OUT else f"{number:.3g}"


def points(fraction: float | None) -> str:
    """Format a fraction as points, with no unit: 0.123 is "12.3"."""
    return ABSENT if fraction is None else _fixed(100 * fraction, 1)


def percent(fraction: float | None) -> str:
    """Format a fraction as a percentage: 0.123 is "12.3%"."""
    return ABSENT if fraction is None else f"{points(fraction)}%"


def ratio(value: float | None) -> str:
    """Format a number to two decimals."""
    return _fixed(value, 2)


def whole(number: float | None) -> str:
    """Format a number with no decimals."""
    return _fixed(number, 0)


def exact(number: float) -> str:
    """Format a number to ten significant digits, for a threshold that people may type in again."""
    return f"{number:,.10g}"


def score_units(report: Report) -> tuple[Show, Show]:
    """Return the functions that format the report's scores and their differences.

    Scores that are probabilities are shown in percent, and their differences in points.
    """
    if report.scores is None or report.scores.are_chances:
        return percent, points
    # Three digits of the deviation show any difference that matters.
    deviation = report.scores.standard_deviation or 1
    decimals = max(2 - math.floor(math.log10(deviation)), 0)
    if deviation > _MAX_WRITTEN_OUT:
        decimals = 2  # Infinite scores hide the scale of the others.

    def show(number: float | None) -> str:
        return _fixed(number, decimals)

    return show, show


def band(scores: Band, show: Show) -> str:
    """Describe a range of scores that may be open at one end, such as "From 600 to under 700"."""
    if scores.start is None:
        return f"Under {show(scores.end)}"
    if scores.end is None:
        return f"From {show(scores.start)}"
    return f"From {show(scores.start)} to under {show(scores.end)}"


def span(estimate: Estimate, show: Show = points) -> str:
    """Format an estimate's interval as "LOW to HIGH", with no percent signs."""
    return f"{show(estimate.low)} to {show(estimate.high)}".replace("%", "")


def with_interval(estimate: Estimate, show: Show, unit: str = "") -> str:
    """Format an estimate's value, then `unit`, then its 95% interval in brackets."""
    return f"{show(estimate.value)}{unit} (95% interval {span(estimate, show)})"
