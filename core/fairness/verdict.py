"""The one function that decides a verdict (statistics.md, "The verdict")."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from core.fairness.decisions import GroupedDecisions
from core.fairness.estimate import Gap
from core.fairness.gaps import gap, lowest_impact_ratio
from core.fairness.means import Means
from core.fairness.settling import rows_to_settle
from core.fairness.target import Constraint, Measure, Target
from core.fields import Documented

Verdict = Literal["met", "not_met", "inconclusive"]


class Judgement(Documented):
    measure: Measure
    limit: float
    max_gap: float | None = None
    """The gap that was asked for, where `limit` is the `tolerance` in its place."""
    measured: Gap
    """The constraint's gap, or the lowest impact ratio."""
    rows_to_settle: int | None = None
    """For an inconclusive verdict, about how many measured rows would settle it. Null if no
    number would."""
    reasons: list[str] = []
    """Everything that stands in the way of `met`, beyond an interval that is past the limit."""


@dataclass(frozen=True)
class Evidence:
    """All that a verdict rests on."""

    grouped: GroupedDecisions
    one_class: bool = False
    worse_than_constant: bool = False
    sits_on_limit: bool = False
    """The model was trained to the very limit that it is judged by."""
    open_direction: str | None = None
    """If it is not known which decision people want: the sentence that asks."""
    alternatives: dict[str, GroupedDecisions] = field(default_factory=dict)
    """Other ways that the decisions may have gone, each under a clause that says how."""


@dataclass(frozen=True)
class _Limit:
    measure: Measure
    value: float
    constraint: Constraint

    def rates(self, grouped: GroupedDecisions) -> list[Means]:
        if self.measure == "gap":
            return grouped.constrained_rates(self.constraint)
        return [grouped.favorable_rates()]

    def compare(self, kinds: Sequence[Means], names: list[str]) -> Gap:
        return gap(kinds, names) if self.measure == "gap" else lowest_impact_ratio(kinds[0], names)

    def is_within(self, found: Gap) -> bool:
        if found.low is None or found.high is None:
            return False
        return found.high <= self.value if self.measure == "gap" else found.low >= self.value

    def is_beyond(self, found: Gap) -> bool:
        if found.low is None or found.high is None:
            return False
        return found.low > self.value if self.measure == "gap" else found.high < self.value


def decide(target: Target, evidence: Evidence) -> tuple[Verdict, Judgement] | tuple[None, None]:
    """`not_met` needs the whole interval beyond the limit. `met` needs all of it within, under
    every reading of the rows, and no reason for doubt. Anything else is `inconclusive`."""
    if target.judged_by is None:
        return None, None
    limit, grouped = _Limit(*target.judged_by, target.constraint), evidence.grouped
    measured = grouped.gap(target.constraint) if limit.measure == "gap" else grouped.lowest_ratio()
    judgement = Judgement(
        measure=limit.measure,
        limit=limit.value,
        max_gap=None if target.tolerance is None else target.max_gap,
        measured=measured,
    )
    # A gap is the same whichever decision is the wanted one. A ratio is not.
    ask = evidence.open_direction if limit.measure == "impact_ratio" else None
    if limit.is_beyond(measured):
        if ask and not limit.is_beyond(grouped.reversed().lowest_ratio()):
            judgement.reasons = [f"The other way round, the ratio may be within the limit. {ask}"]
        return "not_met", judgement

    judgement.reasons = _doubts(evidence, measured)
    if limit.is_within(measured):
        judgement.reasons += _failed_readings(limit, evidence, ask)
    elif measured.value is not None:
        if not (judgement.reasons or evidence.sits_on_limit):
            judgement.rows_to_settle = _rows_to_settle(limit, grouped, measured)
        judgement.reasons.append(
            "The interval reaches both sides of the limit."
            if judgement.rows_to_settle or judgement.reasons
            else "No number of rows would settle it, because the model sits on the limit. Train "
            "to a tighter limit than the tolerance that it is judged by."
        )
        judgement.reasons += filter(None, [ask])
    return "inconclusive" if judgement.reasons else "met", judgement


def _doubts(evidence: Evidence, measured: Gap) -> list[str]:
    """What rules out `met`, however narrow the interval."""
    doubts = {
        measured.reason or "": bool(measured.reason),
        "The model predicts nearly one class, which makes any gap small.": evidence.one_class,
        "The model does worse than giving everyone the same decision.": (
            evidence.worse_than_constant
        ),
        "Some groups could not be measured. Collect rows from them, or merge them with others.": (
            bool(measured.left_out)
        ),
        "The attribute is unknown for most of the rows.": evidence.grouped.unknown_share > 0.5,
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def _failed_readings(limit: _Limit, evidence: Evidence, ask: str | None) -> list[str]:
    """A sentence for each way of reading the rows under which the limit may be passed."""
    readings = {"": evidence.grouped, **evidence.alternatives}
    if ask and not limit.is_within(evidence.grouped.reversed().lowest_ratio()):
        return [f"The ratio is within the limit one way round, and may not be the other. {ask}"]
    reasons = []
    for clause, grouped in readings.items():
        directions = [grouped, grouped.reversed()] if ask else [grouped]
        failures = (failure for own in directions for failure in _failures(limit, own))
        if (failure := next(failures, None)) is not None:
            reasons.append(
                f"The limit may be passed if {' and '.join(filter(None, [clause, failure]))}."
            )
            if not clause:
                break  # It would be the cause in every other reading too.
    return reasons


def _failures(limit: _Limit, grouped: GroupedDecisions) -> Iterator[str]:
    """Try the rows as they stand, and then with all the unknown ones in each group in turn."""
    names = grouped.names
    if not limit.is_within(limit.compare(limit.rates(grouped), names)):
        yield ""
    if not grouped.membership.unknown_weights[grouped.membership.by_pattern(None) > 0].any():
        return
    both = limit.rates(grouped.beside_unknown())
    for place, name in enumerate(names):
        columns = [own + len(names) * (own == place) for own in range(len(names))]
        if not limit.is_within(limit.compare([rates.of(columns) for rates in both], names)):
            yield f"the rows with an unknown attribute belong to {name!r}"


def _rows_to_settle(limit: _Limit, grouped: GroupedDecisions, measured: Gap) -> int | None:
    is_gap = limit.measure == "gap"
    return rows_to_settle(
        limit.rates(grouped),
        grouped.sampling.count_rows(),
        ratio=1 if is_gap else limit.value,
        slack=limit.value if is_gap else 0,
        may_be_equal=measured.low == 0 if is_gap else measured.high == 1,
    )
