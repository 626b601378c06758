"""Choose among the rules between equal rates and no limit (statistics.md, "A useful model").

A rule's *distance* from parity is its gap, or 1 minus its lowest impact ratio.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.fairness.performance import gain_over_constant, predicts_one_class
from core.fairness.target import Target
from core.methods.calibrated.dual import Dual, Limit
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


@dataclass(frozen=True)
class Choice:
    distance: float
    prices: Floats
    obstacle: str | None
    """What ruled out the distance that was asked for."""


@dataclass(frozen=True)
class Path:
    dual: Dual
    task: Task
    threshold: float
    by_ratio: bool

    def nearest_useful(self, wanted: float) -> Choice:
        prices = self._solve(wanted)
        obstacle = self._obstacle(prices, wanted)
        if not self._free_rule_is_useful():
            return Choice(wanted, prices, NOTHING_USEFUL)
        if obstacle is None:
            return Choice(wanted, prices, None)
        tight, loose, best = wanted, self._distance(self.dual.no_prices), self.dual.no_prices
        if loose <= wanted:
            return Choice(wanted, best, None)
        for _ in range(_HALVINGS):
            middle = (tight + loose) / 2
            prices = self._solve(middle)
            if self._obstacle(prices, middle):
                tight = middle
            else:
                loose, best = middle, prices
        return Choice(loose, best, obstacle)

    def _free_rule_is_useful(self) -> bool:
        """Whether, with no limit, it beats the better constant by more than one standard error."""
        labels, sampling = self.task.labels, self.task.sampling
        decisions = self.dual.margins(self.dual.no_prices) >= 0
        if predicts_one_class(labels, decisions, sampling):
            return False
        constant = sampling.mean(labels) > self.threshold
        gains = (labels - self.threshold) * (decisions * 1.0 - constant) * sampling.relative_weights
        return bool(gains.sum() > np.sqrt(sampling.variance_of_sum(gains - gains.mean())))

    def frontier(self, choice: Choice) -> list[tuple[Target, Floats | None]]:
        """Other limits and their prices, tightest first. The choice itself has None."""
        loosest = self._distance(self.dual.no_prices)
        points: dict[float, Floats | None] = {choice.distance: None}
        for distance in (share * loosest for share in _FRONTIER):
            self.task.progress("tracing the frontier", 1)
            prices = self._solve(distance) if distance < loosest else self.dual.no_prices
            points.setdefault(distance, prices)
        return [(self.target(distance), points[distance]) for distance in sorted(points)]

    def target(self, distance: float) -> Target:
        distance = round(distance, 6)
        if self.by_ratio:
            return Target(min_ratio=max(1 - distance, 1e-6))
        return Target(max_gap=distance)

    def _solve(self, distance: float) -> Floats:
        # Noise will widen the gap on new rows, so aim inside it, but never by more than half.
        aim = distance - min(self.dual.widening_by_noise, distance / 2)
        if self.by_ratio:
            return self.dual.solve(Limit.of_ratio(1 - aim, self.task.positive_is_favorable))
        return self.dual.solve(Limit(aim))

    def _distance(self, prices: Floats) -> float:
        rates = self.dual.rates(prices).clip(0, 1)
        if self.by_ratio and not self.task.positive_is_favorable:
            rates = 1 - rates
        spans = (
            np.ptp(rates[own]) / (max(rates[own].max(), 1e-9) if self.by_ratio else 1)
            for own in self.dual.compared
        )
        return float(max(spans, default=0))

    def _obstacle(self, prices: Floats, distance: float) -> str | None:
        """Why this rule must not be the answer."""
        labels, sampling = self.task.labels, self.task.sampling
        decisions, free = (self.dual.margins(own) >= 0 for own in (prices, self.dual.no_prices))
        rarer = sampling.mean(free) < 0.5
        kept, before = (sampling.mean(own == rarer) for own in (decisions, free))
        if predicts_one_class(labels, decisions, sampling) or kept < _KEPT_DECISIONS * before:
            return "a model that meets it gives nearly everyone the same decision"
        gain, free_gain = (
            gain_over_constant(labels, own, sampling, self.threshold) for own in (decisions, free)
        )
        if gain <= max(_KEPT_GAIN * free_gain, 0):
            return "a model that meets it is hardly better than a constant"
        if self._distance(prices) > distance + _REACHED:
            return "the features say too little about the groups to move their rates that far"
        return None
