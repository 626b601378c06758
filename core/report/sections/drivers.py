"""The section on drivers: each feature's part in a group's difference from the reference group."""

from core.fairness.estimate import Estimate
from core.fairness.measures.drivers import split_differences
from core.fields import Documented
from core.report.sections.groups import whole_breakdown
from core.report.subject import Subject


class Driver(Documented):
    """One feature's part in one group's difference."""

    group: str
    feature: str
    """Its name, or `(unexplained)` for what a stand-in model leaves, or `(other features)`."""
    contribution: Estimate
    """Its part of the group's `score_difference`, or with no scores of its `difference`."""


def list_drivers(subject: Subject) -> list[Driver] | None:
    """Return the drivers of each group but the reference, largest first, if they were asked for."""
    attribution, view = subject.predictions.attribution, subject.view
    if attribution is None:
        return None
    groups, reference = subject.once(whole_breakdown).groups, view.grouped.reference
    differences = [group.score_difference or group.difference or Estimate() for group in groups]
    by_group = split_differences(
        attribution, differences, view.membership, view.measured.rows.sampling, reference
    )
    drivers = []
    for index, (group, contributions) in enumerate(zip(groups, by_group, strict=True)):
        if index != reference.index:
            of_group = [
                Driver(group=group.name, feature=feature, contribution=contribution)
                for feature, contribution in zip(attribution.names, contributions, strict=True)
            ]
            drivers += sorted(of_group, key=lambda driver: -abs(driver.contribution.value or 0))
    return drivers
