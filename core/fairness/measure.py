"""The fairness measures of one set of decisions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.binary import NO_LABEL
from core.fairness.comparisons import gap, impact_ratios, lowest_impact_ratio
from core.fairness.estimate import Constraint, Estimate, Gap
from core.fairness.rates import Rates, Tally
from core.fairness.weights import Weighted, weigh

EVERYONE, POSITIVES, NEGATIVES = (0, 1, NO_LABEL), (1,), (0,)
CONDITIONS: dict[Constraint, list[tuple[int, ...]]] = {
    "demographic_parity": [EVERYONE],
    "equal_opportunity": [POSITIVES],
    "equalized_odds": [POSITIVES, NEGATIVES],
}
"""For each constraint, the labels of each set of rows in which the groups' rates should match."""
SMALL_SHARE = 0.02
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
class Measurement:
    names: list[str]
    rows: Weighted

    @classmethod
    def of(
        cls, attribute: Attribute, labels: Ints, decisions: Bools, prior: Floats | None = None
    ) -> Self:
        return cls(attribute.groups, weigh(attribute, labels, decisions, prior))

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.rows)

    @property
    def _unlabelled(self) -> bool:
        return bool(self.tally.rows.any() and not self.tally.rows[: 2 * NO_LABEL].any())

    def favorable_rates(self, positive_is_favorable: bool) -> Rates:
        selection = self.tally.rates(EVERYONE)
        return selection if positive_is_favorable else selection.opposite()

    def gap(self, constraint: Constraint) -> Gap:
        if self._unlabelled and constraint != "demographic_parity":
            return Gap(reason=_NO_LABELS)
        return gap([self.tally.rates(labels) for labels in CONDITIONS[constraint]], self.names)

    def gaps(self) -> Gaps:
        return Gaps(**{constraint: self.gap(constraint) for constraint in CONDITIONS})

    def lowest_ratio(self, positive_is_favorable: bool) -> Gap:
        return lowest_impact_ratio(self.favorable_rates(positive_is_favorable), self.names)

    def _rates_among(self, labels: tuple[int, ...], people: str) -> list[Estimate]:
        if self._unlabelled:
            return [Estimate(reason=_NO_LABELS) for _ in self.names]
        return self.tally.rates(labels).estimates(people)

    def groups(self, positive_is_favorable: bool) -> list[Group]:
        columns = zip(
            self.names,
            self.tally.shares(),
            self.tally.rates(EVERYONE).estimates(),
            self._rates_among(POSITIVES, "rows with a positive label"),
            self._rates_among(NEGATIVES, "rows with a negative label"),
            impact_ratios(self.favorable_rates(positive_is_favorable)),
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
