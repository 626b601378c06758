"""A fairness limit, and the groups that are held to it.

The limit is either a maximum *gap*, which is the highest group's rate minus the lowest's, or a
minimum *impact ratio*, which is the lowest rate of the favorable decision over the highest. A `Gap`
holds either figure with its interval. `rate_sets` has the groups' rates of each kind that must
match, such as the true and the false positive rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.fairness.estimate import Gap
from core.fairness.estimation.gaps import gap, lowest_impact_ratio, pairs_of, ratio_ends
from core.fairness.estimation.means import Means
from core.fairness.estimation.shares import surely_under
from core.fairness.measures.decisions import NO_LABELS, GroupedDecisions
from core.fairness.measures.headline import best_supported
from core.fairness.target import Constraint, Measure
from core.fairness.verdict.sample_size import rows_to_settle


@dataclass(frozen=True)
class Limit:
    """A limit on a gap or a ratio, which can measure decisions and say whether they keep to it."""

    measure: Measure
    value: float
    """The maximum gap, or the minimum ratio."""
    constraint: Constraint
    """Which rates should match between groups, such as those of positive decisions."""
    judged: list[int]
    """The indices of the groups that are held to the limit."""
    names: list[str]
    """The names of those groups."""
    reference: int | None
    """The reference group's index within `judged`, if each group is judged against it alone."""

    @classmethod
    def of(
        cls, measure: Measure, value: float, constraint: Constraint, grouped: GroupedDecisions
    ) -> Self:
        """Build the limit for these groups, leaving out any whose share is surely under
        `min_share`."""
        stated_reference, min_share = (
            grouped.comparing.stated_reference,
            grouped.comparing.min_share,
        )
        judged = list(range(len(grouped.names)))
        if min_share:
            excused = surely_under(grouped.membership, grouped.sampling, min_share)
            judged = [group for group in judged if group == stated_reference or not excused[group]]
        names = [grouped.names[group] for group in judged]
        reference = None if stated_reference is None else judged.index(stated_reference)
        return cls(measure, value, constraint, judged, names, reference)

    @property
    def noun(self) -> str:
        """What a sentence calls the limited figure."""
        return "gap" if self.measure == "gap" else "ratio"

    def rates(self, grouped: GroupedDecisions) -> list[Means]:
        """Return each kind of rate that the limit is about, for all groups, judged or not."""
        if self.measure == "gap":
            return grouped.constrained_rates(self.constraint)
        return [grouped.favorable_rates()]

    def _judged_rates(self, grouped: GroupedDecisions) -> list[Means]:
        """Return each kind of rate that the limit is about, for the judged groups alone."""
        return [rates.of(self.judged) for rates in self.rates(grouped)]

    def compare(self, rate_sets: Sequence[Means]) -> Gap:
        """Return the gap or the lowest ratio, from the rates of the judged groups."""
        if self.measure == "gap":
            return gap(rate_sets, self.names, self.reference)
        return lowest_impact_ratio(rate_sets[0], self.names, self.reference)

    def measured(self, grouped: GroupedDecisions) -> Gap:
        """Return the gap or the lowest ratio of these decisions, among the judged groups."""
        if grouped.unlabelled and self.constraint != "demographic_parity":
            return Gap(reason=NO_LABELS)
        return self.compare(self._judged_rates(grouped))

    def is_within(self, figure: Gap) -> bool:
        """Return whether the figure's whole interval keeps to the limit."""
        if figure.low is None or figure.high is None:
            return False
        return figure.high <= self.value if self.measure == "gap" else figure.low >= self.value

    def is_beyond(self, figure: Gap) -> bool:
        """Return whether the figure's whole interval is past the limit."""
        if figure.low is None or figure.high is None:
            return False
        return figure.low > self.value if self.measure == "gap" else figure.high < self.value

    def furthest(self, grouped: GroupedDecisions) -> tuple[str, str] | None:
        """Return the two groups that are most clearly apart, with the less favored first."""
        rate_sets = self._judged_rates(grouped)
        if self.measure == "impact_ratio":
            pairs = pairs_of(rate_sets[0], self.reference)
            highs = np.where(pairs, ratio_ends(rate_sets[0], pairs.sum() / 2)[2], np.inf)
            lower, higher = np.unravel_index(highs.argmin(), highs.shape)
            return self.names[lower], self.names[higher]
        if lead := best_supported(rate_sets, np.ones(len(self.names), dtype=bool), self.reference):
            first, second = self.names[lead.lower], self.names[lead.higher]
            return (first, second) if grouped.positive_is_favorable else (second, first)
        return None

    def rows_to_settle(self, grouped: GroupedDecisions, measured: Gap) -> int | None:
        """Return about how many rows would give a definite verdict, or None if it is too many."""
        rate_sets, is_gap = self._judged_rates(grouped), self.measure == "gap"
        return rows_to_settle(
            rate_sets,
            grouped.sampling.count_rows(),
            pairs=pairs_of(rate_sets[0], self.reference),
            ratio=1 if is_gap else self.value,
            slack=self.value if is_gap else 0,
            may_be_equal=measured.low == 0 if is_gap else measured.high == 1,
        )
