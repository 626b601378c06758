"""The fairness measures of one set of yes/no decisions."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
from pydantic import BaseModel

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import Estimate, Gap
from core.fairness.estimation.cells import Cells
from core.fairness.estimation.gaps import gap, impact_ratios, lowest_impact_ratio
from core.fairness.estimation.means import Means, expected_rates, group_means
from core.fairness.estimation.reference import Comparing, Reference, choose_reference, shortfalls
from core.fairness.estimation.shares import group_counts, group_shares, possible_shares
from core.fairness.membership.efficient import (
    contradicts_random_disclosure,
    efficient,
    has_several_noise_classes,
)
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.target import (
    EVERYONE,
    NEGATIVES,
    NO_LABEL,
    POSITIVES,
    Constraint,
    Labels,
    conditions_of,
)
from core.fields import Documented

Disclosure = Literal["self_selected", "random", "drawn"]
"""How rows came to be clean. `random` is the uploader's word; `drawn` is the service's own draw."""
Estimator = Literal["exact", "inverse", "efficient", "corrected", "regression"]
NO_LABELS = "The dataset has no label column."


class Gaps(BaseModel):
    demographic_parity: Gap
    equal_opportunity: Gap
    equalized_odds: Gap

    def of(self, constraint: Constraint) -> Gap:
        found: Gap = getattr(self, constraint)
        return found


class Group(Documented):
    name: str
    share: Estimate
    small: bool
    """The group is under `min_share` of the rows."""
    selection_rate: Estimate
    """The rate of positive decisions."""
    true_positive_rate: Estimate
    false_positive_rate: Estimate
    impact_ratio: Estimate
    favorable_rate: Estimate | None = None
    opposite_impact_ratio: Estimate | None = None
    """With no `favorable_label`: the ratio, were the other outcome the favorable one."""
    count: Estimate | None = None
    """Its people among the measured rows, without sampling weights."""
    difference: Estimate | None = None
    """Its favorable rate minus the reference group's."""
    shortfall: Estimate | None = None
    """How many more of its people would get the favorable outcome at the reference's rate."""
    adjusted_difference: Estimate | None = None
    """`difference` with the `controls` held equal. For scores alone, that of the mean score."""
    mean_score: Estimate | None = None
    score_difference: Estimate | None = None
    """Its mean score minus the reference group's."""
    standardized_difference: Estimate | None = None
    """That, over the standard deviation of all the scores."""
    adjusted_score_difference: Estimate | None = None
    scoring_rate: Estimate | None = None
    """The rate of scores above the median of all."""
    auc: Estimate | None = None
    calibration_error: Estimate | None = None
    """For scores from 0 to 1: its mean chance of the positive label, minus its rate of it."""


@dataclass(frozen=True)
class GroupedDecisions:
    """Decisions, with the labels, membership and sampling of their rows."""

    names: list[str]
    membership: Membership
    labels: Ints
    decisions: Bools
    sampling: Sampling
    positive_is_favorable: bool = True
    chances: Floats | None = None
    """For decisions made from the answers: by pattern and group, the chance of a positive one."""
    is_efficient: bool = False
    disclosure_contradicted: bool = False
    """Disclosure was declared random, and the data says otherwise."""
    comparing: Comparing = field(default_factory=Comparing)
    _rates: dict[tuple[Labels, bool], Means] = field(default_factory=dict, init=False)

    @property
    def _cells(self) -> Ints:
        return 2 * self.labels.astype(np.int32) + self.decisions

    def merged(self) -> Self:
        """The fast path: rows that agree in pattern and cell become one row with a count."""
        if not self.sampling.independent:
            return self
        cells = Cells.of(self.membership, self.sampling, self._cells)
        return replace(
            self,
            membership=cells.membership,
            labels=cells.codes // 2,
            decisions=cells.codes % 2 == 1,
            sampling=cells.sampling,
        )

    def tightened(self, disclosure: Disclosure, prior: Floats | None = None) -> Self:
        """With the efficient weights, where the disclosure allows them. `prior` is by row."""
        if disclosure == "self_selected" or not has_several_noise_classes(self.membership):
            return self
        if self.chances is not None:  # Clean rows then get other decisions than private ones do.
            return self
        inverse = self.membership if prior is None else self.membership.one_pattern_a_row()
        tighter = efficient(inverse, self.sampling, prior)
        if disclosure == "random" and contradicts_random_disclosure(
            inverse, tighter, self.sampling, self._cells
        ):
            return replace(self, disclosure_contradicted=True)
        return replace(self, membership=tighter, is_efficient=True)

    def estimator(self, any_private: bool) -> Estimator:
        return "efficient" if self.is_efficient else "inverse" if any_private else "exact"

    def rates(self, labels: Labels = EVERYONE, decision: bool = True) -> Means:
        """Each group's rate of this decision, among the rows with one of these labels."""
        if (labels, decision) not in self._rates:
            among = np.isin(EVERYONE, labels)[self.labels]
            if self.chances is None:
                found = group_means(
                    self.membership, self.decisions == decision, among, self.sampling
                )
            else:
                chances = self.chances if decision else 1 - self.chances
                found = expected_rates(self.membership, chances, among, self.sampling)
            self._rates[labels, decision] = found
        return self._rates[labels, decision]

    def favorable_rates(self) -> Means:
        return self.rates(decision=self.positive_is_favorable)

    def constrained_rates(self, constraint: Constraint) -> list[Means]:
        return [self.rates(own) for own in conditions_of(constraint, self.positive_is_favorable)]

    def reversed(self) -> Self:
        """With the other decision as the favorable one."""
        other = replace(self, positive_is_favorable=not self.positive_is_favorable)
        object.__setattr__(other, "_rates", self._rates)  # The rates themselves are the same.
        return other

    def beside_unknown(self) -> Self:
        """With each group a second time, joined by every unknown row that could belong to it."""
        own = self.membership
        weights = np.hstack([own.weights, own.weights + own.unknown_weights])
        chances = None if self.chances is None else np.tile(self.chances, 2)
        return replace(
            self, names=self.names * 2, membership=replace(own, weights=weights), chances=chances
        )

    @property
    def unknown_share(self) -> float:
        unknown = self.membership.of_unknown().total(self.sampling.mass)[0]
        return float(unknown / self.membership.by_pattern(self.sampling.mass).sum())

    @property
    def unlabelled(self) -> bool:
        return bool(len(self.labels) and self.labels.min() == NO_LABEL)

    def gap(self, constraint: Constraint) -> Gap:
        if self.unlabelled and constraint != "demographic_parity":
            return Gap(reason=NO_LABELS)
        return gap(self.constrained_rates(constraint), self.names)

    def gaps(self) -> Gaps:
        return Gaps(**{constraint: self.gap(constraint) for constraint in get_args(Constraint)})

    def lowest_ratio(self) -> Gap:
        return lowest_impact_ratio(self.favorable_rates(), self.names)

    def _rates_among(self, labels: Labels, people: str) -> list[Estimate]:
        if self.unlabelled:
            return [Estimate(reason=NO_LABELS) for _ in self.names]
        return self.rates(labels).estimates(people)

    @cached_property
    def large(self) -> Bools:
        """By group: it has at least `min_share` of the rows."""
        shares = np.nan_to_num(possible_shares(self.membership, self.sampling))
        return shares >= self.comparing.smallest_share

    @cached_property
    def reference(self) -> Reference:
        return choose_reference(self.favorable_rates(), self.large, self.comparing)

    @property
    def reference_name(self) -> str | None:
        place = self.reference.place
        return self.names[place] if self.favorable_rates().measurable[place] else None

    def impact_ratios(self) -> list[Estimate]:
        return impact_ratios(self.favorable_rates(), self.reference)

    def groups(self, both_ways: bool = False) -> list[Group]:
        counts = group_counts(self.membership, self.sampling)
        differences = self.reference.differences(self.favorable_rates())
        figures = {
            "share": group_shares(self.membership, self.sampling),
            "selection_rate": self.rates().estimates(),
            "true_positive_rate": self._rates_among(POSITIVES, "rows with a positive label"),
            "false_positive_rate": self._rates_among(NEGATIVES, "rows with a negative label"),
            "impact_ratio": self.impact_ratios(),
            "favorable_rate": self.favorable_rates().estimates(),
            "count": counts,
            "difference": differences,
            "shortfall": shortfalls(counts, differences),
        }
        if both_ways:
            figures["opposite_impact_ratio"] = self.reversed().impact_ratios()
        return [
            Group(
                name=name,
                small=not self.large[place],
                **{figure: estimates[place] for figure, estimates in figures.items()},
            )
            for place, name in enumerate(self.names)
        ]

    def design_effect(self) -> float | None:
        """The selection rates' variance, over that from as many independent people of equal
        weight. It is the mean over the groups, and 1 for such people themselves."""
        sampling = self.sampling
        plain = replace(self, sampling=Sampling(sampling.rows, counts=sampling.counts)).merged()
        errors, plain_errors = self.rates().standard_error, plain.rates().standard_error
        usable = self.rates().measurable & (plain_errors > 0)
        if not usable.any():
            return None
        rows_per_person = sampling.count_rows() / sampling.count_people()
        return float(np.mean((errors[usable] / plain_errors[usable]) ** 2) / rows_per_person)
