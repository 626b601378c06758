"""The one function that decides a verdict (statistics.md, "The verdict")."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from core.fairness.estimate import Gap
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.target import Measure, Target
from core.fairness.verdict.limit import Limit
from core.fields import Documented

Verdict = Literal["met", "not_met", "inconclusive"]
NO_DECISIONS = "There are scores and no decisions. Give threshold: the cut in use, or `median`."


class Judgement(Documented):
    measure: Measure
    limit: float
    max_gap: float | None = None
    """The gap that was asked for, where `limit` is the `tolerance` in its place."""
    measured: Gap
    """The constraint's gap, or the lowest impact ratio, among the groups that were judged."""
    reference_group: str | None = None
    """If one was given: each group was judged against it, in both directions."""
    not_judged: list[str] = []
    """The groups under `min_share`, if that was given."""
    furthest: tuple[str, str] | None = None
    """For `not_met`: the two groups that are most clearly past the limit, the lower rate first."""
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
    has_no_decisions: bool = False
    """There are only scores, and `grouped` has them cut at their median."""
    sits_on_limit: bool = False
    """The model was trained to the very limit that it is judged by."""
    open_direction: str | None = None
    """If it is not known which decision people want: the sentence that asks."""
    alternatives: dict[str, GroupedDecisions] = field(default_factory=dict)
    """Other ways that the decisions may have gone, each under a clause that says how."""
    doubts: list[str] = field(default_factory=list)
    """About who is in which group. Each rules out `met`."""


def decide(target: Target, evidence: Evidence) -> tuple[Verdict, Judgement] | tuple[None, None]:
    """`not_met` needs the whole interval beyond the limit. `met` needs all of it within, under
    every reading of the rows, and no reason for doubt. Anything else is `inconclusive`."""
    if target.judged_by is None:
        return None, None
    grouped = evidence.grouped
    limit = Limit.of(*target.judged_by, target.constraint, grouped)
    measured, stated = limit.measured(grouped), grouped.comparing.stated
    judgement = Judgement(
        measure=limit.measure,
        limit=limit.value,
        max_gap=None if target.tolerance is None else target.max_gap,
        measured=measured,
        reference_group=None if stated is None else grouped.names[stated],
        not_judged=[name for name in grouped.names if name not in limit.names],
    )
    if evidence.has_no_decisions:
        judgement.measured, judgement.reasons = Gap(reason=NO_DECISIONS), [NO_DECISIONS]
        return "inconclusive", judgement
    # A gap is the same whichever decision is the wanted one. A ratio is not.
    ask = evidence.open_direction if limit.measure == "impact_ratio" else None
    if limit.is_beyond(measured):
        judgement.furthest = limit.furthest(grouped)
        if ask and not limit.is_beyond(limit.measured(grouped.reversed())):
            judgement.reasons = [f"The other way round, the ratio may be within the limit. {ask}"]
        return "not_met", judgement

    judgement.reasons = _doubts(evidence, measured)
    if limit.is_within(measured):
        judgement.reasons += _failed_readings(limit, evidence, ask)
    elif measured.value is not None:
        if not (judgement.reasons or evidence.sits_on_limit):
            judgement.rows_to_settle = limit.rows_to_settle(grouped, measured)
        judgement.reasons.append(
            "The interval reaches both sides of the limit."
            if judgement.rows_to_settle or judgement.reasons
            else "No number of rows would settle it, because the model sits on the limit. Train "
            "with assurance, which aims inside it."
        )
        judgement.reasons += filter(None, [ask])
    return "inconclusive" if judgement.reasons else "met", judgement


def _doubts(evidence: Evidence, measured: Gap) -> list[str]:
    """What rules out `met`, however narrow the interval, and what would settle it."""
    doubts = {
        measured.reason or "": bool(measured.reason),
        "The model predicts nearly one class, which makes any gap small. Judge it at a threshold "
        "that gives both decisions.": evidence.one_class,
        "The model does worse than giving everyone the same decision. Check which of its values "
        "is the positive one.": evidence.worse_than_constant,
        "Some groups could not be measured. Collect rows from them, merge them with others, or "
        "give min_share to leave the smallest out.": bool(measured.left_out),
        "The attribute is unknown for most of the rows. Ask more people for it.": (
            evidence.grouped.unknown_share > 0.5
        ),
    }
    return [doubt for doubt, holds in doubts.items() if holds] + evidence.doubts


def _failed_readings(limit: Limit, evidence: Evidence, ask: str | None) -> list[str]:
    """A sentence for each way of reading the rows under which the limit may be passed."""
    readings = {"": evidence.grouped, **evidence.alternatives}
    if ask and not limit.is_within(limit.measured(evidence.grouped.reversed())):
        return [f"The ratio is within the limit one way round, and may not be the other. {ask}"]
    reasons = []
    for clause, grouped in readings.items():
        directions = [grouped, grouped.reversed()] if ask else [grouped]
        failures = (failure for own in directions for failure in _failures(limit, own))
        if (failure := next(failures, None)) is not None:
            reasons.append(
                f"The limit may be passed if {' and '.join(filter(None, [clause, failure]))}."
                + " Asking those people for it would settle that." * bool(failure)
            )
            if not clause:
                break  # It would be the cause in every other reading too.
    return reasons


def _failures(limit: Limit, grouped: GroupedDecisions) -> Iterator[str]:
    """Try the rows as they stand, and then with all the unknown ones in each group in turn."""
    if not limit.is_within(limit.measured(grouped)):
        yield ""
    if not grouped.membership.unknown_weights[grouped.membership.by_pattern(None) > 0].any():
        return
    both = limit.rates(grouped.beside_unknown())
    for place, name in zip(limit.judged, limit.names, strict=True):
        columns = [own + len(grouped.names) * (own == place) for own in limit.judged]
        if not limit.is_within(limit.compare([rates.of(columns) for rates in both])):
            yield f"the rows with an unknown attribute belong to {name!r}"
