"""The one function that decides a verdict (statistics.md, "The verdict")."""

import math
from dataclasses import dataclass
from typing import Literal

from core.fairness.decisions import GroupedDecisions
from core.fairness.estimate import Gap
from core.fairness.target import Measure, Target
from core.fields import Documented

Verdict = Literal["met", "not_met", "inconclusive"]
_MOST_USEFUL_ROWS = 100_000_000
"""Advice to collect more rows than this is no advice."""


class Judgement(Documented):
    measure: Measure
    limit: float
    measured: Gap
    """The constraint's gap, or the lowest impact ratio."""
    rows_to_settle: int | None = None
    """For an inconclusive verdict, about how many measured rows would settle it. Null if no
    number would."""
    reasons: list[str] = []
    """For an inconclusive verdict, everything that stands in the way of `met`."""

    def whole_interval_is(self, side: Literal["within", "beyond"], found: Gap) -> bool:
        if found.low is None or found.high is None:
            return False
        if self.measure == "gap":
            return found.high <= self.limit if side == "within" else found.low > self.limit
        return found.low >= self.limit if side == "within" else found.high < self.limit


@dataclass(frozen=True)
class Evidence:
    """All that a verdict rests on."""

    grouped: GroupedDecisions
    positive_is_favorable: bool
    one_class: bool = False
    worse_than_constant: bool = False
    sits_on_limit: bool = False
    """The model was trained to the very limit that it is judged by."""


def decide(target: Target, evidence: Evidence) -> tuple[Verdict, Judgement] | tuple[None, None]:
    """`not_met` needs the whole interval beyond the limit. `met` needs all of it within, and no
    reason for doubt. Anything else is `inconclusive`."""
    if target.judged_by is None:
        return None, None
    measure, limit = target.judged_by
    if measure == "gap":
        measured = evidence.grouped.gap(target.constraint)
    else:
        measured = evidence.grouped.lowest_ratio(evidence.positive_is_favorable)
    judgement = Judgement(measure=measure, limit=limit, measured=measured)
    if judgement.whole_interval_is("beyond", measured):
        return "not_met", judgement

    judgement.reasons = _doubts(evidence, measured)
    if measured.reason:
        judgement.reasons.append(measured.reason)
    elif not judgement.whole_interval_is("within", measured):
        if not (evidence.one_class or evidence.worse_than_constant or evidence.sits_on_limit):
            judgement.rows_to_settle = rows_needed(
                judgement, evidence.grouped.sampling.count_rows()
            )
        judgement.reasons.append(
            "The interval reaches both sides of the limit."
            if judgement.rows_to_settle or judgement.reasons
            else "No number of rows would settle it, because the model sits on the limit. Train "
            "to a tighter limit than the tolerance that it is judged by."
        )
    return "inconclusive" if judgement.reasons else "met", judgement


def _doubts(evidence: Evidence, measured: Gap) -> list[str]:
    """What rules out `met`, however narrow the interval."""
    doubts = {
        "The model predicts nearly one class, which makes any gap small.": evidence.one_class,
        "The model does worse than giving everyone the same decision.": (
            evidence.worse_than_constant
        ),
        "Some groups could not be measured. Collect rows from them, or merge them with others.": (
            bool(measured.left_out)
        ),
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def rows_needed(judgement: Judgement, rows: int) -> int | None:
    """Intervals narrow with the root of the rows. This assumes that the estimate stays put."""
    limit, measured = judgement.limit, judgement.measured
    value, low, high = measured.value, measured.low, measured.high
    if value is None or low is None or high is None or not low <= limit <= high:
        return None
    reach = high - value if limit > value else value - low
    needed = rows * (reach / max(abs(limit - value), 1e-12)) ** 2
    if not rows <= needed <= _MOST_USEFUL_ROWS:
        return None
    step = 10 ** max(int(math.log10(needed)) - 1, 0)  # Two digits are all that it is good for.
    return int(math.ceil(needed / step) * step)
