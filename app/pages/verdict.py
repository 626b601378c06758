"""A report's verdict in plain sentences, for the page and the terminal.

The *verdict* says whether a model keeps to its limit: met, not met or inconclusive. The *limit* is
either the largest allowed *gap* (the highest group's rate minus the lowest's), or the lowest
allowed *impact ratio* (one group's rate over another's). A `Judgement` holds the limit, the figure
that was measured against it, and the reasons. A *tolerance* is a gap that the verdict is judged by,
in place of the one that was asked for.
"""

from app.pages.numbers import points, ratio, span, with_interval
from app.pages.terms import Terms
from core.fairness.estimate import Estimate
from core.fairness.verdict.decide import Judgement
from core.report.report import Report
from core.tables.names import quote_all


def explain_verdict(report: Report) -> str | None:
    """Return a paragraph that explains the verdict, or None if the job had no limit."""
    judgement = report.judgement
    if judgement is None:
        return None
    sentences = [
        _verdict_sentence(report, judgement),
        _measured_sentences(report, judgement),
        *judgement.reasons,
    ]
    if judgement.max_gap is not None:
        sentences.insert(0, f"A gap of {points(judgement.max_gap)} points was asked for.")
    if judgement.rows_to_settle:
        rows = report.run.measured_rows
        sentences.append(
            f"About {judgement.rows_to_settle:,} rows would settle it half of the time; "
            f"{rows:,} were measured."
        )
    if judgement.reference_group:
        sentences.append(
            f"Each group was judged against {judgement.reference_group}, in both directions."
        )
    segments = report.segments or {}
    inconclusive = [name for name, segment in segments.items() if segment.verdict == "inconclusive"]
    if inconclusive:
        column = report.run.settings["segment_column"]
        sentences.append(f"It is inconclusive where {column} is {quote_all(inconclusive)}.")
    if judgement.not_judged:
        sentences.append(
            f"As asked, groups under {Terms(report).min_share} were not judged: "
            f"{quote_all(judgement.not_judged)}."
        )
    return " ".join(filter(None, sentences))


def _verdict_sentence(report: Report, judgement: Judgement) -> str:
    """Return the sentence that states the limit and whether it is met."""
    limit = f"a gap of at most {points(judgement.limit)} points between groups"
    if judgement.max_gap is not None:
        limit = f"the tolerance of {points(judgement.limit)} points"
    if judgement.measure == "impact_ratio":
        limit = (
            "an impact ratio (one group's rate over another's) of at least "
            f"{ratio(judgement.limit)}"
        )
    if report.verdict == "met":
        return f"The limit, {limit}, is met, even allowing for chance. That is no legal finding."
    if report.verdict == "not_met":
        return f"The limit, {limit}, is not met, even allowing for chance."
    return f"These rows cannot show whether the model keeps to {limit}."


def _measured_sentences(report: Report, judgement: Judgement) -> str | None:
    """Return the sentences on the gap or ratio that was judged, or None if it has no value."""
    estimate = judgement.measured
    if estimate.value is None:
        return None
    if judgement.measure == "gap":
        anywhere = f"may be anywhere from {span(estimate)} points"
        size = anywhere if estimate.low == 0 else f"is {with_interval(estimate, points, ' points')}"
        sentence = f"The largest gap {size}."
    elif (opposite := report.lowest_opposite_ratio) and opposite.value is not None:
        favorable = Terms(report).decision()
        other = Terms(report).decision(favorable=False)
        sentence = (
            f"The lowest ratio {_describe_ratio(estimate)} if people want “{favorable}”, and "
            f"{_describe_ratio(opposite)} if they want “{other}”."
        )
    else:
        sentence = f"The lowest ratio {_describe_ratio(estimate)}."
    if len(report.groups) == 2:
        return sentence
    continued = sentence[0].lower() + sentence[1:]
    sentence = f"Over all the groups at once, which widens the interval, {continued}"
    if small := _small_extremes(report, judgement):
        sentence += f" That figure rests on few people, in {quote_all(small)}."
    if judgement.furthest:
        sentence += " The clearest case is {} against {}.".format(*judgement.furthest)
    return sentence


def _small_extremes(report: Report, judgement: Judgement) -> list[str]:
    """Return the names of the groups with the lowest and highest selection rates, if they are
    small.

    The list is empty unless the verdict rests on those two, as it does for demographic parity with
    no named reference group.
    """
    groups = [group for group in report.groups if group.name not in judgement.not_judged]
    groups = [group for group in groups if group.selection_rate.value is not None]
    if report.constraint != "demographic_parity" or judgement.reference_group or not groups:
        return []
    ranked = sorted(groups, key=lambda group: group.selection_rate.value or 0)
    return [group.name for group in (ranked[0], ranked[-1]) if group.small]


def _describe_ratio(estimate: Estimate) -> str:
    """Return the words that follow "The lowest ratio". If its interval reaches 1, they give only
    that interval."""
    if estimate.high == 1:
        return f"may be anywhere from {span(estimate, ratio)}"
    return f"is {with_interval(estimate, ratio)}"
