"""What a trained model changes, in plain sentences, for the page and the terminal.

A search trains an alternative to the champion, which is the model in use, and compares the two on
the same rows. A group's swap counts its people whose decisions differ between them.

The *limit* is on the *gap* (the highest group's rate minus the lowest's) or on the lowest *impact
ratio* (one group's rate over another's). A *selection rate* is a share of positive decisions. The
*unconstrained* model is one that was trained with no regard to fairness.
"""

from app.pages.numbers import Show, percent, points, ratio, span
from app.pages.terms import Terms
from core.fairness.estimate import Estimate
from core.report.report import Report
from core.report.sections.training.comparison import Comparison, Swap

_MIN_NOTABLE_MOVE = 0.01
"""The smallest change in the selection rate that is pointed out. A rate that training was asked to
hold stays about this close."""


def headline(report: Report, comparison: Comparison) -> str:
    """Return a sentence on whether the alternative is fairer, by the figure that the limit is
    on."""
    champion, alternative = comparison.champion, comparison.alternative
    swaps = _measured_swaps(comparison)
    if all(swap.swapped_in.value == swap.swapped_out.value == 0 for swap in swaps):
        return (
            "The search found no alternative: its model makes the same decisions as the one in use."
        )
    show: Show
    if "min_ratio" in report.run.settings:
        name = "lowest impact ratio"
        show = ratio
        unit = ""
        gain = comparison.change.lowest_impact_ratio
        before, after = champion.lowest_impact_ratio, alternative.lowest_impact_ratio
    else:
        name = "gap between groups"
        show = points
        unit = " points"
        gain = comparison.change.gap.negated()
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
    """Return the swaps of the groups that have an impact ratio, or all the swaps if none has."""
    measured = [swap for swap in comparison.swaps if swap.champion_ratio.value is not None]
    return measured or comparison.swaps


def cost(report: Report, comparison: Comparison) -> str:
    """Return the sentences that compare the two models' selection rates and accuracies."""
    champion, alternative = comparison.champion, comparison.alternative
    return (
        f"It gives “{Terms(report).label(True)}” to {percent(alternative.selection_rate.value)}, "
        f"against {percent(champion.selection_rate.value)}. Its accuracy is "
        f"{percent(alternative.accuracy.value)}, against {percent(champion.accuracy.value)}: "
        f"{_describe_change(comparison.change.accuracy)}."
    )


def _describe_change(change: Estimate) -> str:
    """Describe a change in points, with its interval."""
    return f"a change of {points(change.value)} points (95% interval {span(change)})"


def rate_moved(report: Report) -> str | None:
    """Return a caution if the model's selection rate differs from the unconstrained model's, and
    otherwise None.

    Deciding more people one way narrows a gap by itself, so the reader must know. A job that asked
    for a rate, or that has a champion, gets no caution.
    """
    before = report.baseline.performance.selection_rate if report.baseline else None
    after = report.performance.selection_rate
    if (
        before is None
        or after is None
        or report.run.settings.get("selection_rate")
        or report.comparison
    ):
        return None
    if abs(after - before) < _MIN_NOTABLE_MOVE:
        return None
    advice = " To rule that out, give selection_rate." if report.run.method == "calibrated" else ""
    return (
        f"This model gives “{Terms(report).label(True)}” to {percent(after)}, where the "
        f"unconstrained one gives it to {percent(before)}. Part of any change in the gaps and "
        f"ratios may come from that alone.{advice}"
    )
