"""A report's finding in plain sentences, for the page and the terminal."""

from app.pages.numbers import percent, points, ratio, score_units, span, whole, with_interval
from app.pages.terms import Terms
from core.datasets.summary import is_about_unused_column
from core.report.types import Finding, Report


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def headline(report: Report) -> str:
    """It never leads with a difference that noise alone could give."""
    terms, found = Terms(report), report.finding
    if report.groups[0].count is None:
        return _from_gap_alone(report)
    if found is None:
        return (
            f"No two groups that each have {terms.min_share} of the {terms.people} are large "
            "enough to compare."
        )
    if terms.scores_alone:
        return _of_scores(terms, found)
    among = ""
    if found.among != "everyone":
        among = f"among those whose true outcome is “{terms.label(found.among == 'positive')}”, "
    if not found.is_clear:
        most = points(min(found.largest_difference or 1, 1))
        return _sentence(
            f"{among}these rows show no clear difference in how often groups "
            f"{terms.favored.rstrip(',')}. The largest may be anywhere from 0 to {most} points "
            "(95% interval)"
        )
    subject, rate = f"{among}{terms.who(found.group)}", terms.figure_of(found.against, "rate")
    if found.ratio.value is None:
        less = found.difference.negated()
        return _sentence(
            f"{subject} {terms.favored} at {with_interval(less, points, ' points')} below {rate}"
        )
    return _sentence(
        f"{subject} {terms.favored} at {with_interval(found.ratio, ratio, f' of {rate}')}"
    )


def _of_scores(terms: Terms, found: Finding) -> str:
    _, show = score_units(terms.report)
    unit = " points" * (show is points)
    if not found.is_clear:
        return (
            f"These rows show no clear difference between the groups' mean {terms.score}. The "
            f"largest may be anywhere from 0 to {show(found.largest_difference)}{unit} "
            "(95% interval)."
        )
    is_lower = (found.difference.value or 0) < 0
    size = found.difference.negated() if is_lower else found.difference
    side = f"{unit} {'below' if is_lower else 'above'} {terms.figure_of(found.against, 'mean')}"
    return _sentence(
        f"the mean {terms.score} of {terms.who(found.group)} is {with_interval(size, show, side)}"
    )


def _from_gap_alone(report: Report) -> str:
    """Reports of release 0.1.0 hold no comparison of two groups."""
    gap = report.gaps.of(report.constraint)
    subject = f"The {report.constraint.replace('_', ' ')} gap for “{Terms(report).decision()}”"
    if gap.value is None:
        return f"{subject} could not be measured. {gap.reason}"
    if gap.low == 0:
        return f"{subject} may be anywhere from {span(gap)} points (95% interval)."
    return f"{subject} is {with_interval(gap, points, ' points')}."


def support(report: Report) -> str | None:
    """The figures behind a clear finding, and how sure it is."""
    terms, found = Terms(report), report.finding
    if found is None or not found.is_clear:
        return None
    sentences = []
    show = score_units(report)[0] if terms.scores_alone else percent
    if found.own.value is not None and found.other.value is not None:
        apart = f", or {points(-(found.difference.value or 0))} points less"
        sentences.append(
            f"That is {show(found.own.value)} against {show(found.other.value)}"
            f"{apart * (not terms.scores_alone)}."
        )
    group = next(group for group in report.groups if group.name == found.group)
    if found.against == report.reference_group and found.among == "everyone":
        if group.shortfall and group.count and group.shortfall.value is not None:
            sentences.append(
                f"At {terms.figure_of(found.against, 'rate')}, about "
                f"{whole(group.shortfall.value)} more of these {whole(group.count.value)} "
                f"{terms.people} would have that outcome."
            )
        if (adjusted := group.adjusted_difference) and adjusted.value is not None:
            unit = score_units(report)[1] if terms.scores_alone else points
            alike = ", ".join(report.run.settings["controls"]).replace("_", " ")
            side = f"{' points' * (unit is points)} {'less' if adjusted.value < 0 else 'more'}"
            size = adjusted.negated() if adjusted.value < 0 else adjusted
            sentences.append(
                f"Among {terms.people} who are alike in {alike}, it is "
                f"{with_interval(size, unit, side)}."
            )
    several = ", even allowing for the number of groups compared" * (len(report.groups) > 2)
    sentences.append(f"Chance is unlikely to explain the difference{several}.")
    ratios = [own.impact_ratio.value for own in report.groups if own.small]
    if any(own is not None and own < (group.impact_ratio.value or 0) for own in ratios):
        sentences.append(f"Some groups under {terms.min_share} may fare worse still.")
    return " ".join(sentences)


def measured_on(report: Report) -> str:
    rows, sampled = report.run.measured_rows, report.sampling
    text = f"Measured on {rows:,} {'held-out rows' if report.kind == 'train' else 'rows'}"
    if sampled is None:
        return f"{text}."
    if sampled.people != rows:
        text += f" of {sampled.people:,} people"
    if sampled.clusters:
        text += f" in {sampled.clusters:,} clusters"
    if sampled.weighted:
        text += ", with sampling weights"
    return f"{text}. The intervals allow for that."


def estimated_how(report: Report) -> str:
    if report.probabilities is None or not report.privacy.measured_counts.estimated:
        return ""
    if report.probabilities.method == "regression":
        return "The groups are estimated by a regression on probabilities."
    return "The groups are estimated from probabilities, corrected by those who answered."


def sort_warnings(report: Report) -> tuple[list[str], list[str]]:
    """Those that may change the reading, and those that only say that a column was not used."""
    unused = list(filter(is_about_unused_column, report.warnings))
    return [warning for warning in report.warnings if warning not in unused], unused
