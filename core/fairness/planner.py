"""The interval to expect from a study, by running the report's own estimator on expected counts."""

from bisect import bisect_left
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from core.datasets.attribute import Attribute, SensitiveColumn
from core.datasets.spec import Disclosure, Epsilon, Fraction, Strict
from core.fairness.comparisons import gap_ends
from core.fairness.estimate import Estimate, Gap
from core.fairness.measure import EVERYONE, Measurement
from core.fairness.weights import Weighted, efficient

MOST_ROWS = 10**10


class PlanRequest(Strict):
    group_shares: list[Annotated[float, Field(ge=1e-6, lt=1)]] = Field(min_length=2, max_length=64)
    """Each group's share of the people. They add up to 1."""
    epsilon: Epsilon
    clean_ratio: Fraction = 0
    """The share of people who disclose their group."""
    disclosure: Disclosure = "self_selected"
    selection_rates: list[Fraction] | None = None
    """Each group's expected rate. Left out, all are 0.5, which gives the widest interval."""
    rows: int | None = Field(None, ge=1, le=MOST_ROWS)
    """The rows that will be measured. For equal opportunity, count those with a positive label."""
    width: float | None = Field(None, gt=0, le=1)
    """In place of `rows`: the wanted width, high minus low, of the gap's 95% interval."""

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


def _one_person(request: PlanRequest, column: SensitiveColumn) -> Weighted:
    """The chance of each report, clean flag and decision."""
    k = len(column.groups)
    shares = np.array(request.group_shares) / sum(request.group_shares)
    rates = np.array(request.selection_rates or [0.5] * k)
    by_decision = np.stack([shares * (1 - rates), shares * rates])
    chances = np.stack(
        [
            (1 - request.clean_ratio) * by_decision @ column.channel,
            request.clean_ratio * by_decision,
        ]
    )
    clean, decisions, reports = np.nonzero(chances)
    attribute = Attribute([column], reports[:, None], clean[:, None].astype(bool))
    return Weighted(
        attribute.inverse_weights(), chances[clean, decisions, reports], decisions, clean
    )


def make_plan(request: PlanRequest) -> Plan:
    names = [f"group {place + 1}" for place in range(len(request.group_shares))]
    column = SensitiveColumn("", names, [[name] for name in names], request.epsilon)
    person = _one_person(request, column)

    def expect(rows: int) -> tuple[Measurement, float | None]:
        weighted = Weighted(person.weights, person.counts * rows, person.cells, person.channels)
        if request.disclosure == "random" and 0 < request.clean_ratio < 1:
            weighted = efficient(weighted, None)
        measured = Measurement(names, weighted)
        rates = measured.tally.rates(EVERYONE)
        if not rates.measurable.all():
            return measured, None
        low, _, high = gap_ends([rates])
        return measured, high - low

    rows = request.rows or 1 + bisect_left(
        range(1, MOST_ROWS),
        True,
        key=lambda rows: (expect(rows)[1] or np.inf) <= (request.width or 0),
    )
    measured, width = expect(rows)
    reason = None if width else "The smallest group could not be told from noise with so few rows."
    unreachable = request.rows is None and rows >= MOST_ROWS
    if unreachable:
        reason = f"Even {MOST_ROWS:,} rows would not give this width. Raise epsilon or clean_ratio."
    return Plan(
        rows=None if unreachable else rows,
        width=None if unreachable else width,
        gap=measured.gap("demographic_parity"),
        selection_rates=measured.tally.rates(EVERYONE).estimates(),
        flip_probability=column.flip_probability,
        estimator=measured.rows.estimator,
        reason=reason,
    )
