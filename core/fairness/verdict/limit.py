"""A limit, and the groups that are held to it."""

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
    measure: Measure
    value: float
    constraint: Constraint
    judged: list[int]
    """The places of the groups that are held to it."""
    names: list[str]
    """Theirs."""
    reference: int | None
    """Its place among them, if each is judged against that group alone."""

    @classmethod
    def of(
        cls, measure: Measure, value: float, constraint: Constraint, grouped: GroupedDecisions
    ) -> Self:
        stated, min_share = grouped.comparing.stated, grouped.comparing.min_share
        judged = list(range(len(grouped.names)))
        if min_share:
            excused = surely_under(grouped.membership, grouped.sampling, min_share)
            judged = [place for place in judged if place == stated or not excused[place]]
        names = [grouped.names[place] for place in judged]
        reference = None if stated is None else judged.index(stated)
        return cls(measure, value, constraint, judged, names, reference)

    def rates(self, grouped: GroupedDecisions) -> list[Means]:
        """Of all the groups."""
        if self.measure == "gap":
            return grouped.constrained_rates(self.constraint)
        return [grouped.favorable_rates()]

    def _judged_rates(self, grouped: GroupedDecisions) -> list[Means]:
        return [rates.of(self.judged) for rates in self.rates(grouped)]

    def compare(self, kinds: Sequence[Means]) -> Gap:
        """From the rates of the judged groups."""
        if self.measure == "gap":
            return gap(kinds, self.names, self.reference)
        return lowest_impact_ratio(kinds[0], self.names, self.reference)

    def measured(self, grouped: GroupedDecisions) -> Gap:
        if grouped.unlabelled and self.constraint != "demographic_parity":
            return Gap(reason=NO_LABELS)
        return self.compare(self._judged_rates(grouped))

    def is_within(self, found: Gap) -> bool:
        if found.low is None or found.high is None:
            return False
        return found.high <= self.value if self.measure == "gap" else found.low >= self.value

    def is_beyond(self, found: Gap) -> bool:
        if found.low is None or found.high is None:
            return False
        return found.low > self.value if self.measure == "gap" else found.high < self.value

    def furthest(self, grouped: GroupedDecisions) -> tuple[str, str] | None:
        """The pair that is most clearly apart, with the less favored group first."""
        kinds = self._judged_rates(grouped)
        if self.measure == "impact_ratio":
            pairs = pairs_of(kinds[0], self.reference)
            highs = np.where(pairs, ratio_ends(kinds[0], pairs.sum() / 2)[2], np.inf)
            lower, higher = np.unravel_index(highs.argmin(), highs.shape)
            return self.names[lower], self.names[higher]
        if lead := best_supported(kinds, np.ones(len(self.names), dtype=bool), self.reference):
            first, second = self.names[lead.lower], self.names[lead.higher]
            return (first, second) if grouped.positive_is_favorable else (second, first)
        return None

    def rows_to_settle(self, grouped: GroupedDecisions, measured: Gap) -> int | None:
        kinds, is_gap = self._judged_rates(grouped), self.measure == "gap"
        return rows_to_settle(
            kinds,
            grouped.sampling.count_rows(),
            pairs=pairs_of(kinds[0], self.reference),
            ratio=1 if is_gap else self.value,
            slack=self.value if is_gap else 0,
            may_be_equal=measured.low == 0 if is_gap else measured.high == 1,
        )
