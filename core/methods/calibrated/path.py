"""Choose among the rules between equal rates and no limit (statistics.md, "A useful model")."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.measures.performance import gain_over_constant, predicts_one_class
from core.fairness.target import Target
from core.methods.calibrated.aim import Aim
from core.methods.calibrated.dual import Bounds, Dual
from core.methods.calibrated.rates import Rates
from core.methods.task import Task

_FRONTIER = (0, 0.2, 0.4, 0.6, 0.8, 1)
"""Shares of the way from equal rates to the unconstrained model."""
_KEPT_GAIN, _KEPT_DECISIONS = 0.1, 0.25
"""Any limit can be met by giving everyone one decision. A useful model keeps these shares of the
unconstrained one's gain over a constant, and of its rarer decision."""
_REACHED = 0.005
"""The solver works on smoothed decisions, and ends within half a point of a limit that it can
reach."""
NOTHING_USEFUL = "even with no limit, the model is hardly better than a constant"
_HALVINGS = 6
"""They find the nearest useful distance to a 64th of the way."""
_FEW_PEOPLE = 75
"""A rule can move the measured rate of so few people by luck, which new rows will not share.
Randomized people count for less."""
_SOME_SKILL, _CLEAR_MOVE = 1, 2.5
"""In standard errors. The first is low, since randomization hides much real skill. The second is
high, since the prices were chosen on the same rows."""


@dataclass(frozen=True)
class Choice:
    distance: float
    prices: Floats
    obstacle: str | None
    """What ruled out the distance that was asked for."""


@dataclass(frozen=True)
class Path:
    dual: Dual
    rates: Rates
    aim: Aim
    task: Task
    threshold: float
    """The chance of a positive label at which a positive decision breaks even."""
    selection_rate: float | None

    def prices_within(self, bounds: Bounds) -> Floats:
        if (bounds.rows @ self.free_rates <= bounds.slacks).all():
            return self.dual.no_prices
        return self.dual.solve(bounds.holding_last(self.selection_rate))

    def keeps_to(self, bounds: Bounds, prices: Floats) -> bool:
        return bool((bounds.rows @ self.dual.rates(prices) <= bounds.slacks + _REACHED).all())

    def decisions(self, prices: Floats) -> Bools:
        return self.dual.margins(prices) >= 0

    @cached_property
    def _free(self) -> Bools:
        return self.decisions(self.dual.no_prices)

    @cached_property
    def free_rates(self) -> Floats:
        return self.dual.rates(self.dual.no_prices)

    @property
    def free_distance(self) -> float:
        return self.aim.distance_of(self.free_rates)

    def choose(self, wanted: float) -> tuple["Path", Choice]:
        """The nearest useful rule. Groups that it would move by luck alone are let go, and the
        path that is returned does not hold them."""
        path = self
        while True:
            choice = path.nearest_useful(wanted)
            if (column := path._moved_by_luck(choice)) is None:
                return path, choice
            path = replace(path, aim=path.aim.without(column))

    def nearest_useful(self, wanted: float) -> Choice:
        prices = self._prices_for(wanted)
        obstacle = self.obstacle(prices, wanted)
        if not self._free_rule_is_useful():
            return Choice(wanted, prices, NOTHING_USEFUL)
        if obstacle is None:
            return Choice(wanted, prices, None)
        tight, loose, best = wanted, self.free_distance, self.dual.no_prices
        if loose <= wanted:
            return Choice(wanted, best, None)
        for _ in range(_HALVINGS):
            middle = (tight + loose) / 2
            prices = self._prices_for(middle)
            if self.obstacle(prices, middle):
                tight = middle
            else:
                loose, best = middle, prices
        return Choice(loose, best, obstacle)

    def _moved_by_luck(self, choice: Choice) -> int | None:
        """The noisiest priced column whose rate the rule does not clearly move, if its people are
        few or the features show no skill at telling them from the rest."""
        variances, changes = (
            self.aim.inverse_people,
            self.decisions(choice.prices) * 1.0 - self._free,
        )
        priced = [
            (column, own) for own in self.aim.compared for column in own if choice.prices[column]
        ]
        for column, own in sorted(priced, key=lambda entry: -variances[entry[0]]):
            others = [other for other in own if other != column]
            precisions, contrast = (
                1 / np.maximum(variances[others], 1e-12),
                np.zeros(len(variances)),
            )
            contrast[others], contrast[column] = -precisions / precisions.sum(), 1
            skill = self.rates.standard_errors_above_zero(self.rates.phi @ contrast, contrast)
            if variances[column] < 1 / _FEW_PEOPLE and skill > _SOME_SKILL:
                continue
            lowering = -np.sign(choice.prices[column]) * changes  # A price lowers its rate.
            if self.rates.standard_errors_above_zero(lowering, contrast) < _CLEAR_MOVE:
                return column
        return None

    def _free_rule_is_useful(self) -> bool:
        """Whether, with no limit, it beats the better constant by more than one standard error."""
        labels, sampling = self.task.labels, self.task.sampling
        if predicts_one_class(labels, self._free, sampling):
            return False
        constant = sampling.mean(labels) > self.threshold
        gains = (
            (labels - self.threshold) * (self._free * 1.0 - constant) * sampling.relative_weights
        )
        return bool(gains.sum() > np.sqrt(sampling.variance_of_sum(gains - gains.mean())))

    def frontier(self, choice: Choice) -> list[tuple[Target, Floats | None]]:
        """Other limits and their prices, tightest first. The choice itself has None."""
        points: dict[float, Floats | None] = {choice.distance: None}
        for distance in (share * self.free_distance for share in _FRONTIER):
            self.task.progress("tracing the frontier", 1)
            is_free = distance >= self.free_distance
            prices = self.dual.no_prices if is_free else self._prices_for(distance)
            points.setdefault(distance, prices)
        return [(self.target(distance), points[distance]) for distance in sorted(points)]

    def target(self, distance: float) -> Target:
        distance = round(distance, 6)
        if self.aim.by_ratio:
            return Target(min_ratio=max(1 - distance, 1e-6))
        return Target(max_gap=distance)

    def _prices_for(self, distance: float) -> Floats:
        return self.prices_within(self.aim.bounds(distance))

    def obstacle(self, prices: Floats, distance: float) -> str | None:
        """Why this rule must not be the answer."""
        labels, sampling, decisions = self.task.labels, self.task.sampling, self.decisions(prices)
        rarer = sampling.mean(self._free) < 0.5
        kept, before = (sampling.mean(own == rarer) for own in (decisions, self._free))
        if predicts_one_class(labels, decisions, sampling) or kept < _KEPT_DECISIONS * before:
            return "a model that meets it gives nearly everyone the same decision"
        gain, free_gain = (
            gain_over_constant(labels, own, sampling, self.threshold)
            for own in (decisions, self._free)
        )
        if gain <= max(_KEPT_GAIN * free_gain, 0):
            return "a model that meets it is hardly better than a constant"
        if self.aim.distance_of(self.dual.rates(prices)) > distance + _REACHED:
            return "the features say too little about the groups to move their rates that far"
        return None
