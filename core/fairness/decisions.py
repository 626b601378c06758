"""The fairness measures of one set of yes/no decisions."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import Estimate, Gap
from core.fairness.gaps import gap, impact_ratios, lowest_impact_ratio
from core.fairness.means import Means, group_means
from core.fairness.membership.efficient import (
    contradicts_random_disclosure,
    efficient,
    has_several_noise_classes,
)
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.shares import group_shares
from core.fairness.target import (
    CONDITIONS,
    EVERYONE,
    NEGATIVES,
    NO_LABEL,
    POSITIVES,
    Constraint,
    Labels,
)

Disclosure = Literal["self_selected", "random", "drawn"]
"""How rows came to be clean. `random` is the uploader's word; `drawn` is the service's own draw."""
Estimator = Literal["exact", "inverse", "efficient"]
SMALL_SHARE = 0.02
"""New York City's hiring audits may leave out groups under this share."""
_CELLS = 6
"""A row's cell is 2 · label + decision."""
_NO_LABELS = "The dataset has no label column."


class Gaps(BaseModel):
    demographic_parity: Gap
    equal_opportunity: Gap
    equalized_odds: Gap

    def of(self, constraint: Constraint) -> Gap:
        found: Gap = getattr(self, constraint)
        return found


class Group(BaseModel):
    name: str
    share: Estimate
    small: bool
    """The group is under 2% of the rows."""
    selection_rate: Estimate
    """The rate of positive decisions."""
    true_positive_rate: Estimate
    false_positive_rate: Estimate
    impact_ratio: Estimate


@dataclass(frozen=True)
class GroupedDecisions:
    """Decisions, with the labels, membership and sampling of their rows."""

    names: list[str]
    membership: Membership
    labels: Ints
    decisions: Bools
    sampling: Sampling
    is_efficient: bool = False
    disclosure_contradicted: bool = False
    """Disclosure was declared random, and the data says otherwise."""
    _rates: dict[tuple[Labels, bool], Means] = field(default_factory=dict, init=False)

    @property
    def _cells(self) -> Ints:
        return 2 * self.labels.astype(np.int32) + self.decisions

    def merged(self) -> Self:
        """The fast path: rows that agree in pattern and cell become one row with a count."""
        if not self.sampling.is_plain:
            return self
        kinds = self.membership.pattern * _CELLS + self._cells
        counts = np.bincount(kinds, self.sampling.counts)
        occurring = np.flatnonzero(counts)
        pattern, cells = np.divmod(occurring, _CELLS)
        return replace(
            self,
            membership=replace(self.membership, pattern=pattern),
            labels=cells // 2,
            decisions=cells % 2 == 1,
            sampling=Sampling(len(occurring), counts=counts[occurring]),
        )

    def tightened(self, disclosure: Disclosure, prior: Floats | None = None) -> Self:
        """With the efficient weights, where the disclosure allows them. `prior` is by row."""
        if disclosure == "self_selected" or not has_several_noise_classes(self.membership):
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
            self._rates[labels, decision] = group_means(
                self.membership, self.decisions == decision, among, self.sampling
            )
        return self._rates[labels, decision]

    @property
    def _unlabelled(self) -> bool:
        return bool(len(self.labels) and self.labels.min() == NO_LABEL)

    def gap(self, constraint: Constraint) -> Gap:
        if self._unlabelled and constraint != "demographic_parity":
            return Gap(reason=_NO_LABELS)
        return gap([self.rates(labels) for labels in CONDITIONS[constraint]], self.names)

    def gaps(self) -> Gaps:
        return Gaps(**{constraint: self.gap(constraint) for constraint in CONDITIONS})

    def lowest_ratio(self, positive_is_favorable: bool) -> Gap:
        return lowest_impact_ratio(self.rates(decision=positive_is_favorable), self.names)

    def _rates_among(self, labels: Labels, people: str) -> list[Estimate]:
        if self._unlabelled:
            return [Estimate(reason=_NO_LABELS) for _ in self.names]
        return self.rates(labels).estimates(people)

    def groups(self, positive_is_favorable: bool) -> list[Group]:
        columns = zip(
            self.names,
            group_shares(self.membership, self.sampling),
            self.rates().estimates(),
            self._rates_among(POSITIVES, "rows with a positive label"),
            self._rates_among(NEGATIVES, "rows with a negative label"),
            impact_ratios(self.rates(decision=positive_is_favorable)),
            strict=True,
        )
        return [
            Group(
                name=name,
                share=share,
                small=(share.value or 0) < SMALL_SHARE,
                selection_rate=selection,
                true_positive_rate=true_positive,
                false_positive_rate=false_positive,
                impact_ratio=ratio,
            )
            for name, share, selection, true_positive, false_positive, ratio in columns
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
