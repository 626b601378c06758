"""The interval to expect from a study, by running the report's own estimator on expected counts."""

from bisect import bisect_left
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from core.fairness.decisions import GroupedDecisions
from core.fairness.estimate import Estimate, Gap
from core.fairness.gaps import gap_ends
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.fields import Epsilon, Fraction, Strict, at_most
from core.privacy.randomized_response import channel, flip_probability

MOST_ROWS = 10**10
Share = Annotated[float, Field(ge=1e-6, lt=1)]


class PlanRequest(Strict):
    group_shares: Annotated[list[Share], at_most(64)] = Field(min_length=2)
    """Each group's share of the people. They add up to 1."""
    epsilon: Epsilon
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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rows is None) == (self.width is None):
            raise ValueError("give either rows or width")
        if abs(sum(self.group_shares) - 1) > 0.02:
            raise ValueError(f"group_shares add up to {sum(self.group_shares):g}, not to 1")
        if self.selection_rates is not None and len(self.selection_rates) != len(self.group_shares):
            raise ValueError("give one of selection_rates for each of group_shares")
        return self


class Plan(BaseModel):
    rows: int | None
    width: float | None = Field(description="Of the gap's interval, before it is cut off at zero.")
    gap: Gap
    selection_rates: list[Estimate]
    flip_probability: float
    estimator: str
    reason: str | None = Field(description="Why there is no width.")


def _one_person(request: PlanRequest) -> GroupedDecisions:
    """A row for each answer, clean flag and decision, with its chance as its count."""
    groups = len(request.group_shares)
    noise = channel(request.epsilon, [1] * groups)
    shares = np.array(request.group_shares) / sum(request.group_shares)
    rates = np.array(request.selection_rates or [0.5] * groups)
    by_decision = np.stack([shares * (1 - rates), shares * rates])
    chances = np.stack(
        [(1 - request.clean_ratio) * by_decision @ noise, request.clean_ratio * by_decision]
    )
    clean, decisions, answers = np.nonzero(chances)
    return GroupedDecisions(
        [f"group {place + 1}" for place in range(groups)],
        randomized(answers, clean.astype(bool), noise),
        labels=np.zeros_like(answers),
        decisions=decisions.astype(bool),
        sampling=Sampling(len(answers), counts=chances[clean, decisions, answers]),
    )


def make_plan(request: PlanRequest) -> Plan:
    person = _one_person(request)
    chances = person.sampling.weighted(np.ones(person.sampling.rows))

    def expect(rows: int) -> tuple[GroupedDecisions, float | None]:
        effective_people = rows / request.rows_per_person / request.design_effect
        study = replace(person, sampling=Sampling(len(chances), counts=chances * effective_people))
        study = study.tightened("drawn" if request.disclosure == "random" else "self_selected")
        if not study.rates().measurable.all():
            return study, None
        low, _, high = gap_ends([study.rates()])
        return study, high - low

    rows = request.rows or 1 + bisect_left(
        range(1, MOST_ROWS),
        True,
        key=lambda rows: (expect(rows)[1] or np.inf) <= (request.width or 0),
    )
    study, width = expect(rows)
    reason = None if width else "The smallest group could not be told from noise with so few rows."
    unreachable = request.rows is None and rows >= MOST_ROWS
    if unreachable:
        reason = f"Even {MOST_ROWS:,} rows would not give this width. Raise epsilon or clean_ratio."
    return Plan(
        rows=None if unreachable else rows,
        width=None if unreachable else width,
        gap=study.gap("demographic_parity"),
        selection_rates=study.rates().estimates(),
        flip_probability=flip_probability(request.epsilon, len(request.group_shares)),
        estimator=study.estimator(any_private=True),
        reason=reason,
    )
