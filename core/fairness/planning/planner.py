"""The interval to expect from a study, by running the report's own estimator on expected counts."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from core.arrays import Floats
from core.fairness.estimate import Estimate, Gap
from core.fairness.estimation.gaps import gap_ends
from core.fairness.measures.decisions import Disclosure, GroupedDecisions
from core.fairness.membership.correction import FEWEST_ANSWERS
from core.fairness.planning.studies import (
    Learnt,
    beside_probabilities,
    joint,
    one_person,
    per_column,
)
from core.fairness.sampling import Sampling
from core.fields import Documented, Epsilon, Fraction, Strict, at_most
from core.privacy.subset_selection import Mechanism, SubsetSelection

_MECHANISMS: dict[Mechanism, Callable[[list[int], float], Learnt]] = {
    "per_column": per_column,
    "joint": joint,
}
_NO_NOISE = 1_000
"""As an epsilon."""
MOST_ROWS = 10**10
Share = Annotated[float, Field(ge=1e-6, lt=1)]


class PlanRequest(Strict):
    group_shares: Annotated[list[Share], at_most(64)] = Field(min_length=2)
    """Each group's share of the people. They add up to 1."""
    column_sizes: Annotated[list[Annotated[int, Field(ge=2, le=64)]], at_most(6)] = []
    """For several sensitive columns: how many values each has. The groups are then their
    intersections, with the last column changing fastest."""
    epsilon: Epsilon | None = None
    """The total, over all the columns. Only a plan with `probability_strength` may leave it out."""
    mechanism: Mechanism = "per_column"
    probability_strength: Fraction | None = None
    """For probabilities: the share of the groups' variance that they explain. A report gives it, as
    `probabilities.strength`. Give both `rows` and `width`, to learn how many people to ask."""
    clean_ratio: Fraction = 0
    """The share of people who disclose their group."""
    disclosure: Literal["self_selected", "random"] = "self_selected"
    selection_rates: Annotated[list[Fraction], at_most(64)] | None = None
    """Each group's expected rate. Left out, all are 0.5, which gives the widest interval."""
    rows: int | None = Field(None, ge=1, le=MOST_ROWS)
    """The rows that will be measured. For equal opportunity, count those with a positive label."""
    width: float | None = Field(None, gt=0, le=1)
    """In place of `rows`: the wanted width, high minus low, of the gap's 95% interval."""
    rows_per_person: float = Field(1, ge=1, le=1e6)
    """The mean number of rows of one person. They count as one row, which is the worst case."""
    design_effect: float = Field(1, ge=1e-6, le=1e6)
    """How many times weights and clusters multiply the variance. A report on similar data gives
    it, as `sampling.design_effect`."""

    @property
    def sizes(self) -> list[int]:
        return self.column_sizes or [len(self.group_shares)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.probability_strength is not None:
            if self.rows is None or self.width is None:
                raise ValueError("with probability_strength, give both rows and width")
        elif self.epsilon is None:
            raise ValueError("epsilon is required, unless there is a probability_strength")
        elif (self.rows is None) == (self.width is None):
            raise ValueError("give either rows or width")
        if math.prod(self.sizes) != len(self.group_shares):
            raise ValueError(f"give group_shares for all {math.prod(self.sizes)} intersections")
        if abs(sum(self.group_shares) - 1) > 0.02:
            raise ValueError(f"group_shares add up to {sum(self.group_shares):g}, not to 1")
        if self.selection_rates is not None and len(self.selection_rates) != len(self.group_shares):
            raise ValueError("give one of selection_rates for each of group_shares")
        return self


class Size(Documented):
    """Both are null if the groups cannot be measured."""

    rows: int | None
    width: float | None
    """Of the gap's interval, before it is cut off at zero."""


class MechanismPlan(Documented):
    mechanism: Mechanism
    intersections: Size
    columns: list[Size]
    """For each column's groups alone."""


class Plan(Size):
    gap: Gap
    selection_rates: list[Estimate]
    flip_probability: float
    estimator: str
    reason: str | None
    """Why there is no width."""
    people_to_ask: int | None = None
    """With `probability_strength`: how many, chosen at random, must give their group."""
    mechanisms: list[MechanismPlan] = []
    """Both, at the same total epsilon."""
    recommended: Mechanism | None = None
    """The one that measures the intersections better."""


@dataclass(frozen=True)
class _Study:
    request: PlanRequest
    person: GroupedDecisions

    @classmethod
    def of(cls, request: PlanRequest, learnt: Learnt) -> Self:
        rates = np.array(request.selection_rates or [0.5] * len(request.group_shares))
        return cls(request, one_person(learnt, _shares(request), rates))

    def expect(self, rows: int) -> GroupedDecisions:
        request, chances = self.request, self.person.sampling
        people = rows / request.rows_per_person / request.design_effect
        sampling = Sampling(chances.rows, counts=chances.weighted(np.full(chances.rows, people)))
        disclosure: Disclosure = "drawn" if request.disclosure == "random" else "self_selected"
        return replace(self.person, sampling=sampling).tightened(disclosure)

    def width(self, rows: int) -> float | None:
        rates = self.expect(rows).rates()
        if not rates.measurable.all():
            return None
        low, _, high = gap_ends([rates])
        return high - low

    def is_enough(self, rows: int) -> bool:
        return (self.width(rows) or np.inf) <= (self.request.width or 0)

    def size(self) -> Size:
        rows = self.request.rows or _least(1, MOST_ROWS, self.is_enough)
        return Size(rows=rows, width=self.width(rows) if rows else None)


def _shares(request: PlanRequest) -> Floats:
    return np.asarray(np.divide(request.group_shares, sum(request.group_shares)))


def _least(first: int, last: int, is_enough: Callable[[int], bool]) -> int | None:
    found = first + bisect_left(range(first, last + 1), True, key=is_enough)
    return found if found <= last else None


def _answers(request: PlanRequest, mechanism: Mechanism) -> Learnt:
    private = _MECHANISMS[mechanism](request.sizes, request.epsilon or _NO_NOISE)
    return private.or_disclosed(request.clean_ratio)


def _compare(request: PlanRequest, mechanism: Mechanism) -> MechanismPlan:
    learnt, sizes = _answers(request, mechanism), request.sizes
    whole = _Study.of(request, learnt).size()
    alone = (_Study.of(request, learnt.of_column(sizes, at)).size() for at in range(len(sizes)))
    return MechanismPlan(
        mechanism=mechanism, intersections=whole, columns=list(alone) if sizes[1:] else [whole]
    )


def _recommend(request: PlanRequest) -> Mechanism:
    """By the variance of the weights, which decides even where neither can measure the groups."""

    def variance(mechanism: Mechanism) -> float:
        learnt = _answers(request, mechanism)
        return round(float(_shares(request) @ learnt.chances @ (learnt.weights**2).sum(axis=1)), 6)

    return min(_MECHANISMS, key=variance)


def _plan(study: _Study, size: Size, reason: str | None) -> Plan:
    request, expected = study.request, study.expect(size.rows or MOST_ROWS)
    sizes, epsilon = request.sizes, request.epsilon or _NO_NOISE
    kept = per_column(sizes, epsilon).chances[0, 0]
    if request.mechanism == "joint":
        kept = SubsetSelection(math.prod(sizes), epsilon).truth_chance
    return Plan(
        **dict(size),
        gap=expected.gap("demographic_parity"),
        selection_rates=expected.rates().estimates(),
        flip_probability=1 - kept,
        estimator=expected.estimator(any_private=True),
        reason=reason,
    )


def _plan_asking(request: PlanRequest, rows: int, strength: float) -> Plan:
    answers, people = (
        _answers(request, request.mechanism),
        math.ceil(rows / request.rows_per_person),
    )

    def asking(count: int) -> _Study:
        learnt = beside_probabilities(answers, _shares(request), strength, count / people)
        return _Study.of(request, learnt)

    count = _least(min(FEWEST_ANSWERS, people), people, lambda own: asking(own).is_enough(rows))
    study = asking(count or people)
    reason = (
        None if count else "Even asking everyone would not give this width. It takes more rows."
    )
    found = _plan(study, study.size(), reason)
    return found.model_copy(update={"people_to_ask": count, "estimator": "corrected"})


def make_plan(request: PlanRequest) -> Plan:
    if request.probability_strength is not None and request.rows:
        return _plan_asking(request, request.rows, request.probability_strength)
    compared = {mechanism: _compare(request, mechanism) for mechanism in _MECHANISMS}
    size, reason = compared[request.mechanism].intersections, None
    if size.rows is None:
        reason = f"Even {MOST_ROWS:,} rows would not give this width. Raise epsilon or clean_ratio."
    elif size.width is None:
        reason = "The smallest group could not be told from noise with so few rows."
    found = _plan(_Study.of(request, _answers(request, request.mechanism)), size, reason)
    return found.model_copy(
        update={"mechanisms": list(compared.values()), "recommended": _recommend(request)}
    )
