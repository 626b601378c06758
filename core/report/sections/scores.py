"""The sections on scores: their curve, their calibration, and what drives them."""

from core.fairness.estimate import Estimate
from core.fairness.measures.decisions import Group
from core.fairness.measures.drivers import split_differences
from core.report.sections.groups import View
from core.report.types import Band, Cut, Driver, ScoreSummary


def summarise_scores(view: View) -> ScoreSummary | None:
    if (own := view.grouped_scores) is None:
        return None
    bins, names, reference = own.scores.bins, view.grouped.names, view.grouped.reference
    high_is_favorable = view.predictions.high_is_favorable

    def by_name(estimates: list[Estimate]) -> dict[str, Estimate]:
        return dict(zip(names, estimates, strict=True))

    curve = [
        Cut(
            threshold=bins.starts[cut],
            impact_ratios=by_name(reference.ratios(own.rates_from(cut, high_is_favorable))),
        )
        for cut in bins.cuts
    ]
    calibration = []
    if not view.grouped.unlabelled:
        edges = [None, *bins.starts[bins.bands], None]
        calibration = [
            Band(start=start, end=end, positive_rates=by_name(rates.estimates("rows here")))
            for start, end, rates in zip(
                edges, edges[1:], own.positive_rates_by_band(), strict=False
            )
        ]
    return ScoreSummary(
        median=bins.median,
        standard_deviation=own.scores.deviation.value,
        high_is_favorable=high_is_favorable,
        are_chances=own.scores.are_chances,
        alone=view.predictions.scores_alone,
        curve=curve,
        calibration=calibration,
    )


def list_drivers(view: View, groups: list[Group]) -> list[Driver] | None:
    """For each group but the reference, with the largest part first."""
    if (attribution := view.predictions.attribution) is None:
        return None
    reference = view.grouped.reference
    differences = [group.score_difference or group.difference or Estimate() for group in groups]
    by_group = split_differences(
        attribution, differences, view.membership, view.measured.rows.sampling, reference
    )
    return [
        Driver(group=group.name, feature=feature, contribution=part)
        for place, (group, parts) in enumerate(zip(groups, by_group, strict=True))
        if place != reference.place
        for feature, part in sorted(
            zip(attribution.names, parts, strict=True), key=lambda own: -abs(own[1].value or 0)
        )
    ]
