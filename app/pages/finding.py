"""A report's finding in plain sentences, for the page and the terminal.

The finding is the comparison of two groups that a report opens with. It is clear if chance is
unlikely to explain it. It compares their rates of the favorable outcome, or their mean scores if
the model gives "scores alone", with no decisions.
"""

from app.pages.numbers import percent, points, ratio, score_units, span, whole, with_interval
from app.pages.terms import Terms
from core.datasets.summary import is_about_unused_column
from core.fairness.estimate import Estimate
from core.report.report import Report
from core.report.sections.finding import LeadFinding


def _sentence(text: str) -> str:
    """Return the text with a capital letter and a full stop."""
    return f"{text[0].upper()}{text[1:]}."


def headline(report: Report) -> str:
    """Return the report's opening sentence, which never leads with a difference that noise alone
    could give."""
    terms = Terms(report)
    finding = report.finding
    if report.groups[0].count is None:
        return _headline_from_gap(report)
    if finding is None:
        return (
            f"No two groups that each have {terms.min_share} of the {terms.people} are large "
            "enough to compare."
        )
    if terms.scores_alone:
        return _headline_for_scores(terms, finding)
    among = ""
    if finding.among != "everyone":
        among = f"among those whose true outcome is “{terms.label(finding.among == 'positive')}”, "
    if not finding.is_clear:
        largest = points(min(finding.largest_difference or 1, 1))
        return _sentence(
            f"{among}these rows show no clear difference in how often groups "
            f"{terms.favored.rstrip(',')}. The largest may be anywhere from 0 to {largest} points "
            "(95% interval)"
        )
    subject = f"{among}{terms.who(finding.group)}"
    other_rate = terms.figure_of(finding.against, "rate")
    if finding.ratio.value is None:
        amount = with_interval(finding.difference.negated(), points, " points")
        return _sentence(f"{subject} {terms.favored} at {amount} below {other_rate}")
    return _sentence(
        f"{subject} {terms.favored} at {with_interval(finding.ratio, ratio, f' of {other_rate}')}"
    )


def _headline_for_scores(terms: Terms, finding: LeadFinding) -> str:
    """Return the opening sentence of a report that compares mean scores."""
    _, show = score_units(terms.report)
    unit = " points" if show is points else ""
    if not finding.is_clear:
        return (
            f"These rows show no clear difference between the groups' mean {terms.score}. The "
            f"largest may be anywhere from 0 to {show(finding.largest_difference)}{unit} "
            "(95% interval)."
        )
    is_lower = (finding.difference.value or 0) < 0
    size = finding.difference.negated() if is_lower else finding.difference
    side = f"{unit} {'below' if is_lower else 'above'} {terms.figure_of(finding.against, 'mean')}"
    return _sentence(
        f"the mean {terms.score} of {terms.who(finding.group)} is {with_interval(size, show, side)}"
    )


def _headline_from_gap(report: Report) -> str:
    """Return the opening sentence of a report of release 0.1.0, which has a gap but no finding."""
    gap = report.gaps.of(report.constraint)
    subject = f"The {report.constraint.replace('_', ' ')} gap for “{Terms(report).decision()}”"
    if gap.value is None:
        return f"{subject} could not be measured. {gap.reason}"
    if gap.low == 0:
        return f"{subject} may be anywhere from {span(gap)} points (95% interval)."
    return f"{subject} is {with_interval(gap, points, ' points')}."


def support(report: Report) -> str | None:
    """Return the figures behind the finding and how sure it is, or None if it is not clear."""
    terms = Terms(report)
    finding = report.finding
    if finding is None or not finding.is_clear:
        return None
    sentences = []
    show = score_units(report)[0] if terms.scores_alone else percent
    if finding.own.value is not None and finding.other.value is not None:
        both_figures = f"That is {show(finding.own.value)} against {show(finding.other.value)}"
        if not terms.scores_alone:
            both_figures += f", or {points(-(finding.difference.value or 0))} points less"
        sentences.append(f"{both_figures}.")
    group = next(group for group in report.groups if group.name == finding.group)
    if finding.against == report.reference_group and finding.among == "everyone":
        shortfall = group.shortfall if report.knows_favorable_decision else None
        if shortfall and group.count and shortfall.value is not None:
            sentences.append(
                f"At {terms.figure_of(finding.against, 'rate')}, about "
                f"{whole(shortfall.value)} more of these {whole(group.count.value)} "
                f"{terms.people} would have that outcome."
            )
        if (adjusted := group.adjusted_difference) and adjusted.value is not None:
            sentences.append(_adjusted_sentence(terms, adjusted))
    allowance = ""
    if len(report.groups) > 2:
        allowance = ", even allowing for the number of groups compared"
    sentences.append(f"Chance is unlikely to explain the difference{allowance}.")
    small_ratios = [other.impact_ratio.value for other in report.groups if other.small]
    if any(value is not None and value < (group.impact_ratio.value or 0) for value in small_ratios):
        further = "fare worse" if report.knows_favorable_decision else "differ more"
        sentences.append(f"Some groups under {terms.min_share} may {further} still.")
    return " ".join(sentences)


def _adjusted_sentence(terms: Terms, adjusted: Estimate) -> str:
    """Return the sentence on the difference that remains among people who are alike in the
    *controls*, which are the columns that the user asked to hold equal."""
    show = score_units(terms.report)[1] if terms.scores_alone else points
    controls = ", ".join(terms.report.run.settings["controls"]).replace("_", " ")
    unit = " points" if show is points else ""
    is_lower = (adjusted.value or 0) < 0
    size = adjusted.negated() if is_lower else adjusted
    side = f"{unit} {'less' if is_lower else 'more'}"
    amount = with_interval(size, show, side)
    return f"Among {terms.people} who are alike in {controls}, it is {amount}."


def measured_on(report: Report) -> str:
    """Return a sentence on how many rows were measured, and how they were sampled."""
    rows = report.run.measured_rows
    sampling = report.sampling
    text = f"Measured on {rows:,} {'held-out rows' if report.kind == 'train' else 'rows'}"
    if sampling is None:
        return f"{text}."
    if sampling.people != rows:
        text += f" of {sampling.people:,} people"
    if sampling.clusters:
        text += f" in {sampling.clusters:,} clusters"
    if sampling.weighted:
        text += ", with sampling weights"
    return f"{text}. The intervals allow for that."


def estimated_how(report: Report) -> str:
    """Return a sentence on how groups were estimated from probabilities, or "" if none were.

    Some datasets give each row a probability of each group, such as from names and addresses. The
    people who "answered" also reported their group, which shows the probabilities' bias.
    """
    if report.probabilities is None or not report.privacy.measured_counts.estimated:
        return ""
    if report.probabilities.method == "regression":
        return "The groups are estimated by a regression on probabilities."
    return "The groups are estimated from probabilities, corrected by those who answered."


def sort_warnings(report: Report) -> tuple[list[str], list[str]]:
    """Split the report's warnings into those that may change how it is read, and those that only
    say that a column was not used."""
    unused = list(filter(is_about_unused_column, report.warnings))
    return [warning for warning in report.warnings if warning not in unused], unused
