"""Plan a study: the interval that a number of rows would give, or the rows that an interval needs.

In the study, each person's *answer* is the group that they report, such as their sex. They either
*disclose* it truthfully, or *randomize* it for privacy, with more noise at a smaller epsilon. A
*mechanism* is how answers are randomized: each sensitive column on its own, or all jointly. A study
may also have *probabilities*: outside guesses at each person's group, such as from names.

A plan runs the report's own estimator on the expected count of each answer and decision
(statistics.md, "Plans"). The *gap* is the highest group's rate of positive decisions minus the
lowest's.
"""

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
from core.fairness.membership.correction import MIN_ANSWERS
from core.fairness.planning.studies import (
    AnswerModel,
    beside_probabilities,
    joint,
    one_person,
    per_column,
)
from core.fairness.sampling import Sampling
from core.fields import Documented, Epsilon, Fraction, Strict, at_most
from core.privacy.subset_selection import Mechanism, SubsetSelection

_MECHANISMS: dict[Mechanism, Callable[[list[int], float], AnswerModel]] = {
    "per_column": per_column,
    "joint": joint,
}
"""For each mechanism, the function that models its answers from the columns' sizes and epsilon."""
_NO_NOISE = 1_000
"""The epsilon that stands for answers that are not randomized. At this size none is ever
changed."""
_MAX_ROWS = 10**10
"""The largest study that is considered. It is more rows than there are people."""
Share = Annotated[float, Field(ge=1e-6, lt=1)]
"""One group's share of the people. No group may be empty, or be everyone."""


class PlanRequest(Strict):
    """A study to plan: its groups, its randomization, and either its rows or the precision
    wanted."""

    group_shares: Annotated[list[Share], at_most(64)] = Field(min_length=2)
    """Each group's share of the people. They add up to 1."""
    column_sizes: Annotated[list[Annotated[int, Field(ge=2, le=64)]], at_most(6)] = []
    """For several sensitive columns: how many values each has. The groups are then their
    intersections, with the last column changing fastest."""
    epsilon: Epsilon | None = None
    """The total epsilon, over all the columns. Only a plan with `probability_strength` may leave it
    out."""
    mechanism: Mechanism = "per_column"
    probability_strength: Fraction | None = None
    """For a study with outside probabilities of each group: the share of the variance of group
    membership that they explain. A report gives it, as `probabilities.strength`. Give both `rows`
    and `width`, to learn how many people to ask."""
    clean_ratio: Fraction = 0
    """The share of people who disclose their group."""
    disclosure: Literal["self_selected", "random"] = "self_selected"
    selection_rates: Annotated[list[Fraction], at_most(64)] | None = None
    """Each group's expected rate. Left out, all are 0.5, which gives the widest interval."""
    rows: int | None = Field(None, ge=1, le=_MAX_ROWS)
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
        """Return the number of values of each sensitive column."""
        return self.column_sizes or [len(self.group_shares)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """Refuse fields that are missing, or that contradict each other."""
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
    """A study's number of rows, and the precision that they give. Both are null if the groups
    cannot be measured."""

    rows: int | None
    width: float | None
    """The width of the gap's 95% interval, before it is cut off at zero."""


class MechanismPlan(Documented):
    """What one way of randomizing the answers would give."""

    mechanism: Mechanism
    intersections: Size
    """The size for comparing all combinations of the columns' values."""
    columns: list[Size]
    """The size for comparing each column's groups alone."""


class Plan(Size):
    """The figures and intervals to expect from a study."""

    gap: Gap
    selection_rates: list[Estimate]
    flip_probability: float
    """The chance that a randomized answer is not the truth, or that a joint answer lacks it."""
    estimator: str
    """The kind of membership weights that a report would use."""
    reason: str | None
    """Why there is no width."""
    people_to_ask: int | None = None
    """With `probability_strength`: how many, chosen at random, must give their group."""
    mechanisms: list[MechanismPlan] = []
    """The plans of both mechanisms, at the same total epsilon."""
    recommended: Mechanism | None = None
    """The mechanism that measures the intersections better."""


@dataclass(frozen=True)
class _Study:
    """A planned study, which can be evaluated at any number of rows."""

    request: PlanRequest
    person: GroupedDecisions
    """The expected data of a study of one person. It has a row for each possible answer and
    decision, whose count of people is the chance of that pair. `expect` scales it up."""

    @classmethod
    def of(cls, request: PlanRequest, model: AnswerModel) -> Self:
        """Build the study whose answers follow this model."""
        rates = np.array(request.selection_rates or [0.5] * len(request.group_shares))
        return cls(request, one_person(model, _shares(request), rates))

    def expect(self, rows: int) -> GroupedDecisions:
        """Return the expected data of a study of this many rows."""
        request, chances = self.request, self.person.sampling
        people = rows / request.rows_per_person / request.design_effect
        sampling = Sampling(chances.rows, counts=chances.weighted(np.full(chances.rows, people)))
        disclosure: Disclosure = "drawn" if request.disclosure == "random" else "self_selected"
        return replace(self.person, sampling=sampling).with_efficient_weights(disclosure)

    def width(self, rows: int) -> float | None:
        """Return the width of the gap's interval at this many rows, or None if a group is too
        small."""
        rates = self.expect(rows).rates()
        if not rates.measurable.all():
            return None
        low, _, high = gap_ends([rates])
        return high - low

    def is_enough(self, rows: int) -> bool:
        """Return whether this many rows give the requested width."""
        return (self.width(rows) or np.inf) <= (self.request.width or 0)

    def size(self) -> Size:
        """Return the requested rows, or else the fewest that are enough, with their width."""
        rows = self.request.rows or _smallest_enough(1, _MAX_ROWS, self.is_enough)
        return Size(rows=rows, width=self.width(rows) if rows else None)


def _shares(request: PlanRequest) -> Floats:
    """Return the groups' shares, scaled to add up to exactly 1."""
    return np.asarray(np.divide(request.group_shares, sum(request.group_shares)))


def _smallest_enough(first: int, last: int, is_enough: Callable[[int], bool]) -> int | None:
    """Return the smallest number from `first` to `last` that is enough, if any, by bisection."""
    smallest = first + bisect_left(range(first, last + 1), True, key=is_enough)
    return smallest if smallest <= last else None


def _answer_model(request: PlanRequest, mechanism: Mechanism) -> AnswerModel:
    """Return the model of the study's answers under this mechanism, disclosed ones included."""
    private = _MECHANISMS[mechanism](request.sizes, request.epsilon or _NO_NOISE)
    return private.or_disclosed(request.clean_ratio)


def _compare(request: PlanRequest, mechanism: Mechanism) -> MechanismPlan:
    """Return the study's size under this mechanism, for the intersections and for each column."""
    model, sizes = _answer_model(request, mechanism), request.sizes
    whole = _Study.of(request, model).size()
    columns = [whole]
    if len(sizes) > 1:
        models = (model.of_column(sizes, column) for column in range(len(sizes)))
        columns = [_Study.of(request, column_model).size() for column_model in models]
    return MechanismPlan(mechanism=mechanism, intersections=whole, columns=columns)


def _recommend(request: PlanRequest) -> Mechanism:
    """Return the mechanism whose membership weights have the smaller variance.

    A membership weight is a row's unbiased estimate of whether it is in a group. Its variance ranks
    the mechanisms even where neither can measure the groups.
    """

    def variance(mechanism: Mechanism) -> float:
        model = _answer_model(request, mechanism)
        return round(float(_shares(request) @ model.chances @ (model.weights**2).sum(axis=1)), 6)

    return min(_MECHANISMS, key=variance)


def _plan(study: _Study, size: Size, reason: str | None) -> Plan:
    """Return the figures to expect from the study at this size."""
    request, expected = study.request, study.expect(size.rows or _MAX_ROWS)
    sizes, epsilon = request.sizes, request.epsilon or _NO_NOISE
    truth_chance = per_column(sizes, epsilon).chances[0, 0]
    if request.mechanism == "joint":
        truth_chance = SubsetSelection(math.prod(sizes), epsilon).truth_chance
    return Plan(
        **dict(size),
        gap=expected.gap("demographic_parity"),
        selection_rates=expected.rates().estimates(),
        flip_probability=1 - truth_chance,
        estimator=expected.estimator(any_private=True),
        reason=reason,
    )


def _plan_asking(request: PlanRequest, rows: int, strength: float) -> Plan:
    """Plan a study with outside probabilities: find the fewest people to ask for their group."""
    answers = _answer_model(request, request.mechanism)
    people = math.ceil(rows / request.rows_per_person)

    def asking(count: int) -> _Study:
        model = beside_probabilities(answers, _shares(request), strength, count / people)
        return _Study.of(request, model)

    count = _smallest_enough(
        min(MIN_ANSWERS, people), people, lambda asked: asking(asked).is_enough(rows)
    )
    study = asking(count or people)
    reason = (
        None if count else "Even asking everyone would not give this width. It takes more rows."
    )
    plan = _plan(study, study.size(), reason)
    return plan.model_copy(update={"people_to_ask": count, "estimator": "corrected"})


def make_plan(request: PlanRequest) -> Plan:
    """Return the plan for a study, with both mechanisms compared unless it has probabilities."""
    if request.probability_strength is not None and request.rows:
        return _plan_asking(request, request.rows, request.probability_strength)
    compared = {mechanism: _compare(request, mechanism) for mechanism in _MECHANISMS}
    size = compared[request.mechanism].intersections
    reason = None
    if size.rows is None:
        reason = f"Even {_MAX_ROWS:,} rows would not give this width. Raise epsilon or clean_ratio."
    elif size.width is None:
        reason = "The smallest group could not be told from noise with so few rows."
    plan = _plan(_Study.of(request, _answer_model(request, request.mechanism)), size, reason)
    return plan.model_copy(
        update={"mechanisms": list(compared.values()), "recommended": _recommend(request)}
    )
