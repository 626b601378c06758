"""The fairness measures of one set of yes/no decisions.

People are compared by an *attribute*, such as sex, whose values are the groups. A person's *answer*
is the group that they report. A *clean* row disclosed the truth, and a *private* row's answer was
randomized, by adding noise. A row's *membership* gives it a weight for each group, whose
expectation is 1 for a member and 0 otherwise. Rows that share a *pattern* have the same weights.

The *favorable* decision is the one that people want, and an *impact ratio* is one group's rate of
it over another's. A *constraint* names the rates that should match between groups.
"""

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
from core.fairness.estimation.reference import (
    ComparisonSettings,
    Reference,
    choose_reference,
    shortfalls,
)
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
"""How rows came to be clean: by each person's choice, at random on the uploader's word, or by the
service's own draw."""
Estimator = Literal["exact", "inverse", "efficient", "corrected", "regression"]
"""Where the membership weights came from.

`exact` uses true answers, and `inverse` undoes the randomization. `efficient` does so too, but
gives clean rows more say. `corrected` uses outside estimates of each group's probability together
with some answers, and `regression` uses those estimates alone.
"""
NO_LABELS = "The dataset has no label column."
"""The reason given for a figure that needs labels."""


class Gaps(BaseModel):
    """The highest group's rate minus the lowest's, for the rates of each constraint."""

    demographic_parity: Gap
    equal_opportunity: Gap
    equalized_odds: Gap

    def of(self, constraint: Constraint) -> Gap:
        """Return the gap of this constraint."""
        estimate: Gap = getattr(self, constraint)
        return estimate


class Group(Documented):
    """One group's figures, each with its 95% interval."""

    name: str
    share: Estimate
    """Its share of the people whose attribute is known."""
    small: bool
    """Whether the group is under `min_share` of the rows."""
    selection_rate: Estimate
    """The rate of positive decisions."""
    true_positive_rate: Estimate
    false_positive_rate: Estimate
    impact_ratio: Estimate
    """Its rate of the favorable outcome, over the reference group's."""
    favorable_rate: Estimate | None = None
    """The rate of the decision that people want."""
    opposite_impact_ratio: Estimate | None = None
    """The impact ratio if the other outcome were the favorable one. It is given if it is not
    known which one people want."""
    count: Estimate | None = None
    """The number of its people among the measured rows, without sampling weights."""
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
    """`score_difference` over the standard deviation of all the scores."""
    adjusted_score_difference: Estimate | None = None
    """`score_difference` with the `controls` held equal."""
    scoring_rate: Estimate | None = None
    """The rate of scores above the median of all."""
    auc: Estimate | None = None
    """The chance that one of its positives outscores one of its negatives."""
    calibration_error: Estimate | None = None
    """For scores from 0 to 1: its mean chance of the positive label, minus its rate of it."""


@dataclass(frozen=True)
class GroupedDecisions:
    """Decisions, with the labels, membership and sampling of their rows."""

    names: list[str]
    """The name of each group."""
    membership: Membership
    labels: Ints
    """Each row's label: 1, 0 or NO_LABEL."""
    decisions: Bools
    """For each row, whether its decision is the positive one."""
    sampling: Sampling
    positive_is_favorable: bool = True
    chances: Floats | None = None
    """For decisions made from the randomized answers, the chance of a positive one if the row is in
    each group. It has a row for each pattern and a column for each group. Rates then use it in
    place of `decisions`."""
    is_efficient: bool = False
    """Whether the weights give clean rows more say, which needs random disclosure."""
    disclosure_contradicted: bool = False
    """Whether disclosure was declared random, and the data says otherwise."""
    comparing: ComparisonSettings = field(default_factory=ComparisonSettings)
    """The user's reference group and `min_share`."""
    _rates: dict[tuple[Labels, bool], Means] = field(default_factory=dict, init=False)
    """The cache of `rates`, by its arguments."""

    @property
    def _cells(self) -> Ints:
        """Return each row's label and decision as one number."""
        return 2 * self.labels.astype(np.int32) + self.decisions

    def merged(self) -> Self:
        """Return this with alike rows merged into one with a count, which is quicker to measure."""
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

    def with_efficient_weights(self, disclosure: Disclosure, prior: Floats | None = None) -> Self:
        """Return this with the efficient weights, which give clean rows more say, if that is valid.

        It is valid only if the clean rows are a random sample. `prior` is P(group | features), with
        a column for each group.
        """
        if disclosure == "self_selected" or not has_several_noise_classes(self.membership):
            return self
        if self.chances is not None:  # Clean rows then get other decisions than private ones do.
            return self
        inverse = self.membership if prior is None else self.membership.one_pattern_per_row()
        tighter = efficient(inverse, self.sampling, prior)
        if disclosure == "random" and contradicts_random_disclosure(
            inverse, tighter, self.sampling, self._cells
        ):
            return replace(self, disclosure_contradicted=True)
        return replace(self, membership=tighter, is_efficient=True)

    def estimator(self, any_private: bool) -> Estimator:
        """Return the name of the weights in use, given whether any row was randomized."""
        if self.is_efficient:
            return "efficient"
        return "inverse" if any_private else "exact"

    def rates(self, labels: Labels = EVERYONE, decision: bool = True) -> Means:
        """Return each group's rate of this decision, among the rows with one of these labels."""
        if (labels, decision) not in self._rates:
            among = np.isin(EVERYONE, labels)[self.labels]
            if self.chances is None:
                rates = group_means(
                    self.membership, self.decisions == decision, among, self.sampling
                )
            else:
                chances = self.chances if decision else 1 - self.chances
                rates = expected_rates(self.membership, chances, among, self.sampling)
            self._rates[labels, decision] = rates
        return self._rates[labels, decision]

    def favorable_rates(self) -> Means:
        """Return each group's rate of the decision that people want."""
        return self.rates(decision=self.positive_is_favorable)

    def constrained_rates(self, constraint: Constraint) -> list[Means]:
        """Return each kind of rate that the constraint says should match between groups."""
        return [
            self.rates(labels) for labels in conditions_of(constraint, self.positive_is_favorable)
        ]

    def reversed(self) -> Self:
        """Return this with the other decision as the favorable one."""
        other = replace(self, positive_is_favorable=not self.positive_is_favorable)
        object.__setattr__(other, "_rates", self._rates)  # The rates themselves are the same.
        return other

    def with_unknown_joined(self) -> Self:
        """Return this with a second copy of each group, which has the unknown rows added.

        Each copy takes every row with no answer that could be in that group. The verdict uses the
        copies to check that those rows cannot overturn it.
        """
        membership = self.membership
        weights = np.hstack([membership.weights, membership.weights + membership.unknown_weights])
        chances = None if self.chances is None else np.tile(self.chances, 2)
        return replace(
            self,
            names=self.names * 2,
            membership=replace(membership, weights=weights),
            chances=chances,
        )

    @property
    def unknown_share(self) -> float:
        """Return the weighted share of the rows whose attribute is unknown."""
        unknown = self.membership.of_unknown().total(self.sampling.mass)[0]
        return float(unknown / self.membership.by_pattern(self.sampling.mass).sum())

    @property
    def unlabelled(self) -> bool:
        """Return whether no row has a label."""
        return bool(len(self.labels) and self.labels.min() == NO_LABEL)

    def gap(self, constraint: Constraint) -> Gap:
        """Return the highest group's rate minus the lowest's, for this constraint's rates."""
        if self.unlabelled and constraint != "demographic_parity":
            return Gap(reason=NO_LABELS)
        return gap(self.constrained_rates(constraint), self.names)

    def gaps(self) -> Gaps:
        """Return the gap of every constraint."""
        return Gaps(**{constraint: self.gap(constraint) for constraint in get_args(Constraint)})

    def lowest_ratio(self) -> Gap:
        """Return the lowest group's rate of the favorable decision, over the highest's."""
        return lowest_impact_ratio(self.favorable_rates(), self.names)

    def _rates_among(self, labels: Labels, people: str) -> list[Estimate]:
        """Return each group's rate of positive decisions among rows with these labels.

        `people` is what a message calls those rows.
        """
        if self.unlabelled:
            return [Estimate(reason=NO_LABELS) for _ in self.names]
        return self.rates(labels).estimates(people)

    @cached_property
    def large(self) -> Bools:
        """Return whether each group has at least `min_share` of the rows."""
        shares = np.nan_to_num(possible_shares(self.membership, self.sampling))
        return shares >= self.comparing.smallest_share

    @cached_property
    def reference(self) -> Reference:
        """Return the group to measure the others against: the user's, or the most favored."""
        return choose_reference(self.favorable_rates(), self.large, self.comparing)

    @property
    def reference_name(self) -> str | None:
        """Return the reference group's name, or None if it is too small to measure."""
        index = self.reference.index
        return self.names[index] if self.favorable_rates().measurable[index] else None

    def impact_ratios(self) -> list[Estimate]:
        """Return each group's rate of the favorable decision, over the reference group's."""
        return impact_ratios(self.favorable_rates(), self.reference)

    def groups(self, both_ways: bool = False) -> list[Group]:
        """Return each group's figures. `both_ways` adds the impact ratio of the other decision."""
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
                small=not self.large[index],
                **{figure: estimates[index] for figure, estimates in figures.items()},
            )
            for index, name in enumerate(self.names)
        ]

    def design_effect(self) -> float | None:
        """Return the selection rates' variance, over that from independent people of equal weight.

        It is the mean over the groups, and 1 for such people themselves. It is None if no group has
        a rate with any variance.
        """
        sampling = self.sampling
        plain = replace(self, sampling=Sampling(sampling.rows, counts=sampling.counts)).merged()
        errors, plain_errors = self.rates().standard_error, plain.rates().standard_error
        usable = self.rates().measurable & (plain_errors > 0)
        if not usable.any():
            return None
        rows_per_person = sampling.count_rows() / sampling.count_people()
        return float(np.mean((errors[usable] / plain_errors[usable]) ** 2) / rows_per_person)
