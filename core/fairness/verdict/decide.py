"""The one function that decides a verdict (statistics.md, "The verdict").

A verdict compares a limit with the 95% interval of the groups' gap (highest rate minus lowest) or
lowest impact ratio (lowest rate of the favorable decision over highest). The *favorable* decision
is the one that people want.

Some facts may be missing, such as the *attribute* (the group, such as a sex) of people who did not
report it. A *reading* is one way to fill them in, such as putting all those people in one group.
"""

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
_ONE_CLASS = (
    "The model predicts nearly one class, which makes any gap small. Judge it at a threshold "
    "that gives both decisions."
)
_WORSE_THAN_CONSTANT = (
    "The model does worse than giving everyone the same decision. Check which of its values "
    "is the positive one."
)
_GROUPS_LEFT_OUT = (
    "Some groups could not be measured. Collect rows from them, merge them with others, or "
    "give min_share to leave the smallest out."
)
_MOSTLY_UNKNOWN = "The attribute is unknown for most of the rows. Ask more people for it."
_STRADDLES_LIMIT = "The interval reaches both sides of the limit."
_SITS_ON_LIMIT = (
    "No number of rows would settle it, because the model sits on the limit. A new model that is "
    "trained with assurance aims inside it."
)


class Judgement(Documented):
    """What a verdict rests on: the limit, the figure that was held to it, and any doubts."""

    measure: Measure
    limit: float
    max_gap: float | None = None
    """The gap that was asked for, where `limit` is the `tolerance` in its place."""
    measured: Gap
    """The constraint's gap, or the lowest impact ratio, among the groups that were judged."""
    reference_group: str | None = None
    """The reference group, if one was given. Each group was judged against it, in both
    directions."""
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
    """The decisions, with each row's evidence of its group."""
    one_class: bool = False
    """Whether nearly everyone gets the same decision, which makes any gap small."""
    worse_than_constant: bool = False
    """Whether giving everyone the same decision would match the labels better."""
    has_no_decisions: bool = False
    """Whether there are only scores. `grouped` then has them cut at their median."""
    sits_on_limit: bool = False
    """Whether the model was trained to the very limit that it is judged by."""
    open_direction: str | None = None
    """A sentence that asks the user which decision people want, or None if that is known."""
    open_label: str | None = None
    """A sentence that asks the user which label people want, or None if that is known."""
    alternatives: dict[str, GroupedDecisions] = field(default_factory=dict)
    """Other readings of the decisions, under which `met` must also hold. Each key is a clause that
    completes "The limit may be passed if ..."."""
    doubts: list[str] = field(default_factory=list)
    """Sentences that each give a reason to distrust the evidence of who is in which group. Each
    rules out `met`."""


def decide(target: Target, evidence: Evidence) -> tuple[Verdict, Judgement] | tuple[None, None]:
    """Return the verdict and its grounds, or two Nones if the target has no limit.

    `not_met` needs the whole interval beyond the limit. `met` needs all of it within, under every
    reading of the rows, and no reason for doubt. Anything else is `inconclusive`.
    """
    if target.judged_by is None:
        return None, None
    grouped = evidence.grouped
    limit = Limit.of(*target.judged_by, target.constraint, grouped)
    measured = limit.measured(grouped)
    reference = grouped.comparing.stated_reference
    judgement = Judgement(
        measure=limit.measure,
        limit=limit.value,
        max_gap=None if target.tolerance is None else target.max_gap,
        measured=measured,
        reference_group=None if reference is None else grouped.names[reference],
        not_judged=[name for name in grouped.names if name not in limit.names],
    )
    if evidence.has_no_decisions:
        judgement.measured = Gap(reason=NO_DECISIONS)
        judgement.reasons = [NO_DECISIONS]
        return "inconclusive", judgement
    direction_request = _direction_request(limit, evidence)
    if limit.is_beyond(measured):
        judgement.furthest = limit.furthest(grouped)
        if direction_request and not limit.is_beyond(limit.measured(grouped.reversed())):
            judgement.reasons = [
                f"The other way round, the {limit.noun} may be within the limit. "
                f"{direction_request}"
            ]
        return "not_met", judgement

    judgement.reasons = _doubts(evidence, measured)
    if limit.is_within(measured):
        judgement.reasons += _failed_readings(limit, evidence, direction_request)
    elif measured.value is not None:
        if not (judgement.reasons or evidence.sits_on_limit):
            judgement.rows_to_settle = limit.rows_to_settle(grouped, measured)
        if judgement.rows_to_settle or judgement.reasons:
            judgement.reasons.append(_STRADDLES_LIMIT)
        else:
            judgement.reasons.append(_SITS_ON_LIMIT)
        if direction_request:
            judgement.reasons.append(direction_request)
    return "inconclusive" if judgement.reasons else "met", judgement


def _direction_request(limit: Limit, evidence: Evidence) -> str | None:
    """Return the sentence that asks for the direction that the limit rests on, if that is unknown.

    A ratio rests on which decision people want, and equal opportunity on which label they want. The
    other gaps are the same both ways round.
    """
    if limit.measure == "impact_ratio":
        return evidence.open_direction
    return evidence.open_label if limit.constraint == "equal_opportunity" else None


def _doubts(evidence: Evidence, measured: Gap) -> list[str]:
    """Return a sentence for each thing that rules out `met`, however narrow the interval is."""
    doubts = [measured.reason] if measured.reason else []
    if evidence.one_class:
        doubts.append(_ONE_CLASS)
    if evidence.worse_than_constant:
        doubts.append(_WORSE_THAN_CONSTANT)
    if measured.left_out:
        doubts.append(_GROUPS_LEFT_OUT)
    if evidence.grouped.unknown_share > 0.5:
        doubts.append(_MOSTLY_UNKNOWN)
    return doubts + evidence.doubts


def _failed_readings(limit: Limit, evidence: Evidence, direction_request: str | None) -> list[str]:
    """Return a sentence for each reading of the rows under which the limit may be broken.

    With a `direction_request`, it is not known which outcome is favorable, so both are tried.
    """
    readings = {"": evidence.grouped, **evidence.alternatives}
    if direction_request:
        opposite = limit.measured(evidence.grouped.reversed())
        if opposite.left_out or not limit.is_within(opposite):
            doubt = f"The {limit.noun} is within the limit one way round, and may not be the other."
            return [f"{doubt} {direction_request}"]
    reasons = []
    for clause, grouped in readings.items():
        directions = [grouped, grouped.reversed()] if direction_request else [grouped]
        failures = (failure for direction in directions for failure in _failures(limit, direction))
        if (failure := next(failures, None)) is not None:
            reason = f"The limit may be passed if {' and '.join(filter(None, [clause, failure]))}."
            if failure:
                reason += " Asking those people for it would settle that."
            reasons.append(reason)
            if not clause:
                break  # It would be the cause in every other reading too.
    return reasons


def _failures(limit: Limit, grouped: GroupedDecisions) -> Iterator[str]:
    """Yield a clause for each way of assigning the unknown rows that may break the limit.

    The rows are first tried as they stand, for which the clause is empty. Then all the rows with an
    unknown attribute join each group in turn (statistics.md, "Unknown rows").
    """
    if not limit.is_within(limit.measured(grouped)):
        yield ""
    if not grouped.membership.unknown_weights[grouped.membership.by_pattern(None) > 0].any():
        return
    # These rates have every group twice: as it is, and then joined by the unknown rows.
    doubled_rates = limit.rates(grouped.with_unknown_joined())
    for joined, name in zip(limit.judged, limit.names, strict=True):
        columns = [
            group + len(grouped.names) if group == joined else group for group in limit.judged
        ]
        if not limit.is_within(limit.compare([rates.of(columns) for rates in doubled_rates])):
            yield f"the rows with an unknown attribute belong to {name!r}"
