"""The section on scores: the impact ratios at other thresholds, and each group's calibration.

A group's *impact ratio* is its rate of the decision that people want, over the reference group's.
"""

from core.fairness.estimate import Estimate
from core.fields import Documented
from core.report.subject import Subject


class Cut(Documented):
    """One threshold that the scores could be cut at."""

    threshold: float
    impact_ratios: dict[str, Estimate]
    """Each group's impact ratio, if the scores were cut here."""


class Band(Documented):
    """The scores from `start` up to but not including `end`. A null end is open."""

    start: float | None
    end: float | None
    positive_rates: dict[str, Estimate]
    """Each group's rate of the positive label, among its rows with such scores."""


class ScoreSummary(Documented):
    """The scores of all the measured rows."""

    median: float
    standard_deviation: float | None
    high_is_favorable: bool
    are_chances: bool
    """The scores all lie from 0 to 1."""
    alone: bool
    """There are no decisions. Impact ratios are those of a cut at the median."""
    curve: list[Cut]
    """The impact ratios at each of several thresholds."""
    calibration: list[Band]
    """Each group's rate of the positive label in each band of scores. Empty with no labels."""


def summarise_scores(subject: Subject) -> ScoreSummary | None:
    """Return the section, or None if there are no scores that can be measured by group."""
    grouped, by_group = subject.view.grouped, subject.view.grouped_scores
    if by_group is None:
        return None
    bins, high_is_favorable = by_group.scores.bins, subject.predictions.high_is_favorable

    def by_name(estimates: list[Estimate]) -> dict[str, Estimate]:
        return dict(zip(grouped.names, estimates, strict=True))

    curve = []
    for cut in bins.cuts:
        ratios = grouped.reference.ratios(by_group.rates_from(cut, high_is_favorable))
        curve.append(Cut(threshold=bins.starts[cut], impact_ratios=by_name(ratios)))
    calibration = []
    if not grouped.unlabelled:
        edges = [None, *bins.starts[bins.bands], None]
        calibration = [
            Band(start=start, end=end, positive_rates=by_name(rates.estimates("rows here")))
            for start, end, rates in zip(
                edges, edges[1:], by_group.positive_rates_by_band(), strict=False
            )
        ]
    return ScoreSummary(
        median=bins.median,
        standard_deviation=by_group.scores.deviation.value,
        high_is_favorable=high_is_favorable,
        are_chances=by_group.scores.are_chances,
        alone=subject.predictions.scores_alone,
        curve=curve,
        calibration=calibration,
    )
