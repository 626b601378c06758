"""A report's verdict in plain sentences, for the page and the terminal."""

from app.pages.numbers import points, ratio, span, with_interval
from app.pages.terms import Terms
from core.fairness.estimate import Estimate
from core.fairness.verdict.decide import Judgement
from core.report.types import Report
from core.tables.names import quote_all


def explain_verdict(report: Report) -> str | None:
    judged = report.judgement
    if judged is None:
        return None
    sentences = [_outcome(report, judged), _measured(report, judged), *judged.reasons]
    if judged.max_gap is not None:
        sentences.insert(0, f"A gap of {points(judged.max_gap)} points was asked for.")
    if judged.rows_to_settle:
        rows = report.run.measured_rows
        sentences.append(
            f"About {judged.rows_to_settle:,} rows would settle it half of the time; {rows:,} were "
            "measured."
        )
    if judged.reference_group:
        sentences.append(
            f"Each group was judged against {judged.reference_group}, in both directions."
        )
    if open_segments := [
        n for n, own in (report.segments or {}).items() if own.verdict == "inconclusive"
    ]:
        column = report.run.settings["segment_column"]
        sentences.append(f"It is inconclusive where {column} is {quote_all(open_segments)}.")
    if judged.not_judged:
        sentences.append(
            f"As asked, groups under {Terms(report).min_share} were not judged: "
            f"{quote_all(judged.not_judged)}."
        )
    return " ".join(filter(None, sentences))


def _outcome(report: Report, judged: Judgement) -> str:
    limit = f"a gap of at most {points(judged.limit)} points between groups"
    if judged.max_gap is not None:
        limit = f"the tolerance of {points(judged.limit)} points"
    if judged.measure == "impact_ratio":
        limit = (
            f"an impact ratio (one group's rate over another's) of at least {ratio(judged.limit)}"
        )
    if report.verdict == "met":
        return f"The limit, {limit}, is met, even allowing for chance. That is no legal finding."
    if report.verdict == "not_met":
        return f"The limit, {limit}, is not met, even allowing for chance."
    return f"These rows cannot show whether the model keeps to {limit}."


def _measured(report: Report, judged: Judgement) -> str | None:
    found = judged.measured
    if found.value is None:
        return None
    if judged.measure == "gap":
        anywhere = f"may be anywhere from {span(found)} points"
        size = anywhere if found.low == 0 else f"is {with_interval(found, points, ' points')}"
        sentence = f"The largest gap {size}."
    elif (opposite := report.lowest_opposite_ratio) and opposite.value is not None:
        favorable, other = (Terms(report).decision(side) for side in (True, False))
        sentence = (
            f"The lowest ratio {_ratio(found)} if people want “{favorable}”, and "
            f"{_ratio(opposite)} if they want “{other}”."
        )
    else:
        sentence = f"The lowest ratio {_ratio(found)}."
    if len(report.groups) == 2:
        return sentence
    sentence = f"Over all the groups at once, which widens the interval, t{sentence[1:]}"
    if small := _small_extremes(report, judged):
        sentence += f" That figure rests on few people, in {quote_all(small)}."
    if judged.furthest:
        sentence += " The clearest case is {} against {}.".format(*judged.furthest)
    return sentence


def _small_extremes(report: Report, judged: Judgement) -> list[str]:
    """Those of the groups with the highest and the lowest selection rate that are small."""
    groups = [own for own in report.groups if own.name not in judged.not_judged]
    groups = [own for own in groups if own.selection_rate.value is not None]
    if report.constraint != "demographic_parity" or judged.reference_group or not groups:
        return []
    ranked = sorted(groups, key=lambda own: own.selection_rate.value or 0)
    return [own.name for own in (ranked[0], ranked[-1]) if own.small]


def _ratio(found: Estimate) -> str:
    if found.high == 1:
        return f"may be anywhere from {span(found, ratio)}"
    return f"is {with_interval(found, ratio)}"
