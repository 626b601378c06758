"""Choose a useful decision rule on the path between equal rates and no fairness limit.

A *group* is one value of a sensitive attribute, such as sex. People report their group either
truthfully or with random noise added for privacy, and a *measured* rate is estimated from those
reports.

A *rule* decides positive where a row's gain in accuracy is at least λ · φ. Here φ has a *column*
for each group's rate of positive decisions, and says how much the row adds to it. λ has a *price*
for each column. The *free* rule has no prices, and so no limit. A limit is a *distance* from
parity: the largest gap between rates, or 1 minus their lowest ratio.

Any limit can be met by giving everyone one decision. So a rule must also be *useful*, which
`Path.obstacle` tests (statistics.md, "A useful model").
"""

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

_FRONTIER_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)
"""The limits at which the report shows the trade-off with accuracy, as shares of the way from equal
rates to the free rule's distance. Each costs one more solve."""
_MIN_GAIN_SHARE = 0.1
"""The share that a useful rule must keep of the free rule's gain over a constant decision. It is a
judgement, and is low on purpose."""
_MIN_RARER_DECISION_SHARE = 0.25
"""How often a useful rule must give the rarer decision, as a share of how often the free rule does.
It is a judgement, and is low on purpose."""
_LIMIT_TOLERANCE = 0.005
"""How far past a limit a rule's rates may be, and still count as reaching it. The solver works on
smoothed decisions, and ends within half a percentage point of a limit that it can reach."""
NOTHING_USEFUL = "even with no limit, the model is hardly better than a constant"
"""The obstacle when the free rule itself is not useful, so that no limit would be."""
_BISECTION_STEPS = 6
"""The halvings in the search for the nearest useful distance. They find it to a 64th of the way."""
_FEW_PEOPLE = 75
"""The effective size under which a group is checked for luck. A rule can move the measured rate of
so few people by chance, which new rows will not share. A person who reported their group with noise
counts for less than one."""
_SOME_SKILL = 1
"""The standard errors by which φ must tell a group from the others to count as informative. It is
low, since the noise in the reported groups hides much real skill."""
_CLEAR_MOVE = 2.5
"""The standard errors by which a rule must move a doubtful group's rate for the move to count as
real. It is high, since the prices were chosen on the same rows."""


@dataclass(frozen=True)
class Choice:
    """A chosen rule: its prices, and the distance from parity that they were found for."""

    distance: float
    prices: Floats
    obstacle: str | None
    """Why the distance that was asked for is ruled out, as a clause for a warning. None if it is
    not."""


@dataclass(frozen=True)
class Path:
    """The rules for every limit on one set of training rows, and the tests to choose among them."""

    dual: Dual
    """The solver, which turns bounds on the rates into prices."""
    rates: Rates
    """The estimator of the columns' rates under any decisions."""
    aim: Aim
    """Which columns' rates should match, and how precisely they are measured."""
    task: Task
    threshold: float
    """The chance of a positive label at which a positive decision breaks even."""
    selection_rate: float | None
    """The share of positive decisions that every rule must keep, if there is one."""

    def prices_within(self, bounds: Bounds) -> Floats:
        """Return the prices of the best rule within the bounds: zeros, if that is the free rule."""
        if (bounds.rows @ self.free_rates <= bounds.slacks).all():
            return self.dual.no_prices
        return self.dual.solve(bounds.holding_last(self.selection_rate))

    def keeps_to(self, bounds: Bounds, prices: Floats) -> bool:
        """Return whether the rule with these prices is within the bounds, up to the tolerance."""
        return bool(
            (bounds.rows @ self.dual.rates(prices) <= bounds.slacks + _LIMIT_TOLERANCE).all()
        )

    def decisions(self, prices: Floats) -> Bools:
        """Return whether the rule with these prices decides each training row positive."""
        return self.dual.margins(prices) >= 0

    @cached_property
    def _free_decisions(self) -> Bools:
        """Return the free rule's decision for each training row."""
        return self.decisions(self.dual.no_prices)

    @cached_property
    def free_rates(self) -> Floats:
        """Return each column's rate under the free rule."""
        return self.dual.rates(self.dual.no_prices)

    @property
    def free_distance(self) -> float:
        """Return the free rule's distance from parity."""
        return self.aim.distance_of(self.free_rates)

    def choose(self, wanted: float) -> tuple["Path", Choice]:
        """Return the useful rule nearest to the `wanted` distance, and the path that it is on.

        A group whose rate the rule would move by luck alone is freed from the limit, and the search
        is repeated. The returned path does not compare such groups.
        """
        path = self
        while True:
            choice = path.nearest_useful(wanted)
            if (column := path._moved_by_luck(choice)) is None:
                return path, choice
            path = replace(path, aim=path.aim.without(column))

    def nearest_useful(self, wanted: float) -> Choice:
        """Return the rule at the `wanted` distance if it is useful, or else the nearest that is.

        If even the free rule is not useful, the rule at the wanted distance is returned, with the
        obstacle `NOTHING_USEFUL`.
        """
        prices = self._prices_for(wanted)
        obstacle = self.obstacle(prices, wanted)
        if not self._free_rule_is_useful():
            return Choice(wanted, prices, NOTHING_USEFUL)
        if obstacle is None:
            return Choice(wanted, prices, None)
        # Bisect between a distance that is too tight to be useful and one that is loose enough.
        tight, loose = wanted, self.free_distance
        loose_prices = self.dual.no_prices
        if loose <= wanted:
            return Choice(wanted, loose_prices, None)
        for _ in range(_BISECTION_STEPS):
            middle = (tight + loose) / 2
            prices = self._prices_for(middle)
            if self.obstacle(prices, middle):
                tight = middle
            else:
                loose = middle
                loose_prices = prices
        return Choice(loose, loose_prices, obstacle)

    def _moved_by_luck(self, choice: Choice) -> int | None:
        """Return the noisiest priced column whose rate the rule may move only by luck, or None.

        A column is in doubt if its people are few, or if the features show no skill at telling them
        from the others. It is cleared if the rule clearly moves its measured rate.
        """
        variances = self.aim.inverse_people
        changes = self.decisions(choice.prices).astype(float) - self._free_decisions
        others_of_priced = {
            column: [other for other in columns if other != column]
            for columns in self.aim.compared
            for column in columns
            if choice.prices[column]
        }
        for column in sorted(others_of_priced, key=lambda column: -variances[column]):
            # The contrast is this column, minus the others' mean weighted by their precision.
            others = others_of_priced[column]
            precisions = 1 / np.maximum(variances[others], 1e-12)
            contrast = np.zeros(len(variances))
            contrast[others] = -precisions / precisions.sum()
            contrast[column] = 1
            skill = self.rates.standard_errors_above_zero(self.rates.phi @ contrast, contrast)
            if variances[column] < 1 / _FEW_PEOPLE and skill > _SOME_SKILL:
                continue
            lowering = -np.sign(choice.prices[column]) * changes  # A price lowers its rate.
            if self.rates.standard_errors_above_zero(lowering, contrast) < _CLEAR_MOVE:
                return column
        return None

    def _free_rule_is_useful(self) -> bool:
        """Return whether the free rule beats the better constant decision by a standard error."""
        labels = self.task.labels
        sampling = self.task.sampling
        if predicts_one_class(labels, self._free_decisions, sampling):
            return False
        constant_decision = sampling.mean(labels) > self.threshold
        changes = self._free_decisions.astype(float) - constant_decision
        gains = (labels - self.threshold) * changes * sampling.relative_weights
        return bool(gains.sum() > np.sqrt(sampling.variance_of_sum(gains - gains.mean())))

    def frontier(self, choice: Choice) -> list[tuple[Target, Floats | None]]:
        """Return a series of limits with their prices, tightest first, for the report.

        The chosen limit is among them, with None for its prices, since the released model stands
        for it.
        """
        points: dict[float, Floats | None] = {choice.distance: None}
        for distance in (share * self.free_distance for share in _FRONTIER_SHARES):
            self.task.progress("tracing the frontier", 1)
            is_free = distance >= self.free_distance
            prices = self.dual.no_prices if is_free else self._prices_for(distance)
            points.setdefault(distance, prices)
        return [(self.target(distance), points[distance]) for distance in sorted(points)]

    def target(self, distance: float) -> Target:
        """Return a distance from parity in a request's terms: as `max_gap` or `min_ratio`."""
        distance = round(distance, 6)
        if self.aim.by_ratio:
            return Target(min_ratio=max(1 - distance, 1e-6))
        return Target(max_gap=distance)

    def _prices_for(self, distance: float) -> Floats:
        """Return the prices of the best rule within this distance from parity."""
        return self.prices_within(self.aim.bounds(distance))

    def obstacle(self, prices: Floats, distance: float) -> str | None:
        """Return why the rule with these prices is not useful or misses `distance`, or None."""
        labels = self.task.labels
        sampling = self.task.sampling
        decisions = self.decisions(prices)
        rarer_decision = sampling.mean(self._free_decisions) < 0.5
        rarer_share = sampling.mean(decisions == rarer_decision)
        free_rarer_share = sampling.mean(self._free_decisions == rarer_decision)
        is_too_rare = rarer_share < _MIN_RARER_DECISION_SHARE * free_rarer_share
        if predicts_one_class(labels, decisions, sampling) or is_too_rare:
            return "a model that meets it gives nearly everyone the same decision"
        gain = gain_over_constant(labels, decisions, sampling, self.threshold)
        free_gain = gain_over_constant(labels, self._free_decisions, sampling, self.threshold)
        if gain <= max(_MIN_GAIN_SHARE * free_gain, 0):
            return "a model that meets it is hardly better than a constant"
        if self.aim.distance_of(self.dual.rates(prices)) > distance + _LIMIT_TOLERANCE:
            return "the features say too little about the groups to move their rates that far"
        return None
