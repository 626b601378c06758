"""What a trained model changes, in plain sentences, for the page and the terminal."""

from app.pages.numbers import Show, percent, points, ratio, span
from app.pages.terms import Terms
from core.fairness.estimate import Estimate
from core.report.types import Comparison, Report, Swap

_NOTABLE_MOVE = 0.01
"""Of the selection rate. A held rate stays about this close."""


def headline(report: Report, comparison: Comparison) -> str:
    """By the figure that the limit is on."""
    champion, alternative, change = comparison.champion, comparison.alternative, comparison.change
    if all(
        own.swapped_in.value == own.swapped_out.value == 0 for own in _measured_swaps(comparison)
    ):
        return (
            "The search found no alternative: its model makes the same decisions as the one in use."
        )
    show: Show
    if "min_ratio" in report.run.settings:
        name, show, unit, gain = "lowest impact ratio", ratio, "", change.lowest_impact_ratio
        before, after = champion.lowest_impact_ratio, alternative.lowest_impact_ratio
    else:
        name, show, unit, gain = "gap between groups", points, " points", change.gap.negated()
        before, after = champion.gap, alternative.gap
    if gain.low is None or gain.high is None:
        return "The groups are too small to say whether the alternative is fairer."
    verdict = "is not clearly fairer than"
    if gain.low > 0 or gain.high < 0:
        verdict = "is fairer than" if gain.low > 0 else "is less fair than"
    return (
        f"The alternative {verdict} the model in use: the {name} goes from {show(before.value)} to "
        f"{show(after.value)}{unit} (95% interval of the gain {span(gain, show)})."
    )


def _measured_swaps(comparison: Comparison) -> list[Swap]:
    """All of them, if none is of a group that has a rate."""
    return [
        own for own in comparison.swaps if own.champion_ratio.value is not None
    ] or comparison.swaps


def cost(report: Report, comparison: Comparison) -> str:
    champion, alternative = comparison.champion, comparison.alternative
    return (
        f"It gives “{Terms(report).label(True)}” to {percent(alternative.selection_rate.value)}, "
        f"against {percent(champion.selection_rate.value)}. Its accuracy is "
        f"{percent(alternative.accuracy.value)}, against {percent(champion.accuracy.value)}: "
        f"{_change(comparison.change.accuracy)}."
    )


def _change(found: Estimate) -> str:
    return f"a change of {points(found.value)} points (95% interval {span(found)})"


def rate_moved(report: Report) -> str | None:
    """Deciding more people one way narrows a gap by itself, so the reader must know."""
    before = report.baseline.performance.selection_rate if report.baseline else None
    after = report.performance.selection_rate
    if (
        before is None
        or after is None
        or report.run.settings.get("selection_rate")
        or report.comparison
    ):
        return None
    if abs(after - before) < _NOTABLE_MOVE:
        return None
    advice = " To rule that out, give selection_rate." * (report.run.method == "calibrated")
    return (
        f"This model gives “{Terms(report).label(True)}” to {percent(after)}, where the "
        f"unconstrained one gives it to {percent(before)}. Part of any change in the gaps and "
        f"ratios may come from that alone.{advice}"
    )
