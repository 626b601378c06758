"""A report's findings in plain sentences, for the HTML page and the terminal."""

from core.fairness.estimate import Estimate
from core.fairness.target import Constraint
from core.report.experiment import Cell, ExperimentReport, describe_settings
from core.report.types import Report

GAP_NAMES: dict[Constraint, str] = {
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "equalized_odds": "Equalized odds",
}
_RATE_NAMES: dict[Constraint, str] = {
    "demographic_parity": "selection rate",
    "equal_opportunity": "true positive rate",
    "equalized_odds": "true or false positive rate",
}
ABSENT = "\N{EN DASH}"


def points(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{100 * fraction:.1f}"


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{100 * fraction:.1f}%"


def ratio(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2f}"


def span(estimate: Estimate, as_ratio: bool = False) -> str:
    show = ratio if as_ratio else points
    return f"{show(estimate.low)} to {show(estimate.high)}"


def finding(report: Report) -> str:
    """The gap and its uncertainty. Where the interval reaches zero, the interval leads."""
    gap, rate = report.gaps.of(report.constraint), _RATE_NAMES[report.constraint]
    field = rate.replace(" ", "_")
    if report.constraint == "equal_opportunity" and report.deserving_label == "negative":
        rate, field = "false positive rate", "false_positive_rate"
    if gap.value is None:
        return f"The gap in {rate} between groups could not be measured. {gap.reason}"
    if gap.low == 0:
        return (
            f"The gap in {rate} between groups is anywhere from {span(gap)} points (95% interval), "
            f"so these rows cannot tell it from zero. The estimate is {points(gap.value)}."
        )
    extremes = ""
    if report.constraint != "equalized_odds":
        rates = {
            g.name: value for g in report.groups if (value := getattr(g, field).value) is not None
        }
        if len(rates) == len(report.groups) - len(gap.left_out):
            high, low = max(rates, key=rates.__getitem__), min(rates, key=rates.__getitem__)
            extremes = (
                f": {percent(rates[high])} for {high} against {percent(rates[low])} for {low}"
            )
    return (
        f"The {rate} differs between groups by {points(gap.value)} points "
        f"(95% interval {span(gap)}){extremes}."
    )


def verdict(report: Report) -> str | None:
    judged = report.judgement
    if judged is None:
        return None
    limit, lead = f"a gap of at most {points(judged.limit)} points", ""
    if judged.max_gap is not None:
        limit = f"the tolerance of {points(judged.limit)} points"
        lead = f"A gap of {points(judged.max_gap)} points was asked for. "
    if judged.measure == "impact_ratio":
        limit = f"an impact ratio of at least {ratio(judged.limit)}"
        if judged.measured.value is not None:
            lead = _lowest_ratios(report, judged.measured)
    if report.verdict == "met":
        return f"{lead}The limit, {limit}, is met: the whole interval is within it."
    if report.verdict == "not_met":
        sentence = f"{lead}The limit, {limit}, is not met: the whole interval is beyond it."
        return " ".join([sentence, *judged.reasons])
    sentences = [f"{lead}Whether the model keeps to {limit} is inconclusive.", *judged.reasons]
    if judged.rows_to_settle:
        rows = report.run.measured_rows
        sentences.append(
            f"About {judged.rows_to_settle:,} rows would settle it; {rows:,} were measured."
        )
    return " ".join(sentences)


def _lowest_ratios(report: Report, lowest: Estimate) -> str:
    def shown(found: Estimate) -> str:
        return f"{ratio(found.value)} (95% interval {span(found, as_ratio=True)})"

    if (opposite := report.lowest_opposite_ratio) is None or opposite.value is None:
        return f"The lowest impact ratio is {shown(lowest)}. "
    favorable, other = report.outcome.favorable, report.outcome.unfavorable
    return (
        f"The lowest impact ratio is {shown(lowest)} if people want “{favorable}”, and "
        f"{shown(opposite)} if they want “{other}”. "
    )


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


def cell_name(cell: Cell, hidden: tuple[str, ...] = ()) -> str:
    settings = describe_settings({k: v for k, v in cell.settings.items() if k not in hidden})
    return f"{cell.method} ({settings})" if settings else cell.method


def experiment_finding(report: ExperimentReport) -> str:
    cells = [cell for cell in report.cells if cell.demographic_parity.mean is not None]
    useful = [cell for cell in cells if not cell.one_class_runs] or cells
    if not useful:
        return "No run gave a gap that could be measured."

    def described(cell: Cell) -> str:
        gap = cell.demographic_parity
        spread = "one seed" if gap.std is None else f"standard deviation {points(gap.std)}"
        return (
            f"{cell_name(cell)} at epsilon {cell.epsilon:g} and {100 * cell.clean_ratio:g}% "
            f"clean: a gap of {points(gap.mean)} points ({spread}) "
            f"at {percent(cell.accuracy.mean)} accuracy"
        )

    smallest = min(useful, key=lambda cell: cell.demographic_parity.mean or 0)
    best = max(useful, key=lambda cell: cell.accuracy.mean or 0)
    rest = "" if best is smallest else f" The most accurate was {described(best)}."
    return f"The smallest demographic parity gap came from {described(smallest)}.{rest}"
