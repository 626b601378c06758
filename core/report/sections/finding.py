"""The finding that a report opens with: the two groups that most clearly differ."""

from typing import Literal

import numpy as np

from core.fairness.estimate import Estimate
from core.fairness.estimation.reference import Reference
from core.fairness.measures.headline import best_supported
from core.fairness.target import EVERYONE, NEGATIVES, POSITIVES, Labels, conditions_of
from core.fields import Documented
from core.report.subject import Subject

Among = Literal["everyone", "positive", "negative"]
_AMONG: dict[Labels, Among] = {EVERYONE: "everyone", POSITIVES: "positive", NEGATIVES: "negative"}
"""The report's word for each set of labels that rates can be compared among."""


class LeadFinding(Documented):
    """The comparison of two groups that the data supports best. It compares their rates of the
    decision that people want, or their mean scores if there are no decisions."""

    group: str
    """The group that gets less of what counts as favorable."""
    against: str
    """The group that gets more of it."""
    is_clear: bool
    """They differ beyond chance, with every comparison that was made allowed for."""
    among: Among
    """Which rows were compared: all of them, or those with a positive or a negative label."""
    own: Estimate
    """The rate or mean of `group`."""
    other: Estimate
    """The rate or mean of `against`."""
    difference: Estimate
    """`own` minus `other`."""
    ratio: Estimate
    """`own` divided by `other`."""
    largest_difference: float | None
    """The most that any two of the compared groups may differ by."""


def lead_finding(subject: Subject) -> LeadFinding | None:
    """Return the finding, or None if fewer than two groups are large enough to lead with."""
    grouped, predictions = subject.view.grouped, subject.predictions
    scores = subject.view.grouped_scores if predictions.scores_alone else None
    # A condition is the set of labels that rates are compared among. Equalized odds has two.
    conditions: list[Labels] = [EVERYONE]
    if not (scores or grouped.unlabelled):
        conditions = conditions_of(subject.plan.target.constraint, grouped.positive_is_favorable)
    if scores:
        by_condition = [scores.means]
    else:
        favorable = grouped.positive_is_favorable
        by_condition = [grouped.rates(labels, favorable) for labels in conditions]

    eligible = grouped.large.copy() if grouped.large.any() else np.ones_like(grouped.large)
    named_reference = grouped.comparing.stated_reference
    if named_reference is not None:
        eligible[named_reference] = True
    lead = best_supported(by_condition, eligible, named_reference)
    if lead is None:
        return None

    worse, better = lead.lower, lead.higher
    if scores and not predictions.high_is_favorable:
        worse, better = better, worse
    means = by_condition[lead.kind]
    reference = Reference(better, None, grouped.reference.comparisons)
    estimates = means.estimates()
    return LeadFinding(
        group=grouped.names[worse],
        against=grouped.names[better],
        is_clear=lead.is_clear,
        among=_AMONG[conditions[lead.kind]],
        own=estimates[worse],
        other=estimates[better],
        difference=reference.differences(means)[worse],
        ratio=reference.ratios(means)[worse],
        largest_difference=lead.largest if np.isfinite(lead.largest) else None,
    )
