"""The finding that a report opens with."""

from typing import Literal

import numpy as np

from core.fairness.estimation.reference import Reference
from core.fairness.measures.headline import best_supported
from core.fairness.target import EVERYONE, NEGATIVES, POSITIVES, Constraint, Labels, conditions_of
from core.report.sections.groups import View
from core.report.types import Finding

_AMONG: dict[Labels, Literal["everyone", "positive", "negative"]] = {
    EVERYONE: "everyone",
    POSITIVES: "positive",
    NEGATIVES: "negative",
}


def find_lead(view: View, constraint: Constraint) -> Finding | None:
    """None if fewer than two groups are large enough to lead with."""
    grouped, predictions = view.grouped, view.predictions
    scores = view.grouped_scores if predictions.scores_alone else None
    conditions: list[Labels] = [EVERYONE]
    if not (scores or grouped.unlabelled):
        conditions = conditions_of(constraint, grouped.positive_is_favorable)
    kinds = [grouped.rates(own, grouped.positive_is_favorable) for own in conditions]
    kinds = [scores.means] if scores else kinds

    among = grouped.large.copy() if grouped.large.any() else np.ones_like(grouped.large)
    if (stated := grouped.comparing.stated) is not None:
        among[stated] = True
    if (lead := best_supported(kinds, among, stated)) is None:
        return None
    group, against = lead.lower, lead.higher
    if scores and not predictions.high_is_favorable:
        group, against = against, group
    means, reference = kinds[lead.kind], Reference(against, None, grouped.reference.comparisons)
    values = means.estimates()
    return Finding(
        group=grouped.names[group],
        against=grouped.names[against],
        is_clear=lead.is_clear,
        among=_AMONG[conditions[lead.kind]],
        own=values[group],
        other=values[against],
        difference=reference.differences(means)[group],
        ratio=reference.ratios(means)[group],
        largest_difference=lead.largest if np.isfinite(lead.largest) else None,
    )
