"""The most accurate decision rule under a fairness limit: positive when gain(x) ≥ λ · φ(x).

- η(x), `eta`, is the chance of a positive label given a row's features x.
- gain(x) is what a positive decision is worth. It is zero where η equals the *threshold*.
- π(group | x, y), `pi`, is the chance of each group, given the features and the label. A *group* is
  one value of a sensitive attribute, such as sex.
- A *condition* is a set of rows, named by their labels, in which the groups' rates of positive
  decisions should match.
- φ(x), `phi`, is P(group, condition | x) / P(group, condition): how much a positive decision for
  the row adds to that group's rate. It has a column for each group within each condition.
- λ has a *price* for each column of φ. A higher price lowers that rate.

The rule solves a linear program, whose Lagrange multipliers give λ (statistics.md, "The rule").
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from core.arrays import Floats
from core.fairness.target import Labels, Target
from core.methods.calibrated.boosting import LabelModel
from core.methods.calibrated.group_model import GroupModel
from core.methods.task import CompanionScores, FrontierDecisions
from core.model.encoder import Features

_MAX_THRESHOLD_FACTOR = 50
"""How many times nearer to 0 or 1 the prices may bring a row's threshold, when its log-odds are
taken. Prices can move a threshold outside 0 to 1, where it has no log-odds, so it is clipped. That
never changes the decision."""


def _gain_scale(threshold: float) -> float:
    """Return the divisor that makes the gain 2η - 1 at a threshold of 0.5.

    It keeps the gain of that order for the low thresholds of rare outcomes too.
    """
    return 2 * threshold * (1 - threshold)


def gains(eta: Floats, threshold: float) -> Floats:
    """Return what a positive decision is worth for each row, against a negative one."""
    return (eta - threshold) / _gain_scale(threshold)


def joint_chances(eta: Floats, pi: Floats, conditions: list[Labels]) -> Floats:
    """Return P(group, condition | x) for each row, with a column per group within each condition.

    `pi` has axes for the row, the label and the group. A last column of ones is for everyone, so
    that the overall share of positive decisions can have a price too.
    """
    by_label = pi * np.stack([1 - eta, eta], axis=1)[:, :, None]
    columns = [by_label[:, np.isin((0, 1), labels)].sum(axis=1) for labels in conditions]
    return np.hstack([*columns, np.ones_like(eta)[:, None]])


@dataclass(frozen=True)
class Predicted:
    """What the models predict for some rows, which is all that the rule needs to decide them."""

    eta: Floats
    """η: each row's chance of a positive label."""
    phi: Floats
    """φ: what each row's positive decision adds to each rate, with a column per rate."""


@dataclass(frozen=True)
class Rule:
    """The rule without its prices: the cross-fitted models of η and π, and the threshold."""

    label_model: LabelModel
    group_model: GroupModel
    conditions: list[Labels]
    sizes: Floats
    """P(group, condition) on the training rows, for each column of φ."""
    threshold: float
    """The η from which the decision is positive when there are no prices."""

    def predict(self, features: Features) -> Predicted:
        """Return η and φ for any rows, from the mean of the folds' models."""
        eta = self.label_model.mean(features)
        joint = joint_chances(eta, self.group_model.mean(features), self.conditions)
        return Predicted(eta, joint / self.sizes)

    def log_odds(self, predicted: Predicted, prices: Floats) -> Floats:
        """Return how far each row's η is above its threshold, which λ · φ has moved, in log-odds.

        The decision is positive from zero up. Trees imitate the rule best on this scale.
        """
        eta = predicted.eta
        threshold = self.threshold
        row_thresholds = threshold + _gain_scale(threshold) * (
            predicted.phi @ prices.astype(np.float32)
        )
        bounded = row_thresholds.clip(
            threshold / _MAX_THRESHOLD_FACTOR, 1 - (1 - threshold) / _MAX_THRESHOLD_FACTOR
        )
        return np.asarray(
            np.copysign(logit(eta.clip(1e-6, 1 - 1e-6)) - logit(bounded), eta - row_thresholds)
        )


@dataclass(frozen=True)
class Priced:
    """The prices and the cut that complete the rule for one limit."""

    prices: Floats
    cut: float
    """The log-odds from which the decision is positive. It is zero unless the overall share of
    positive decisions is held."""


@dataclass(frozen=True)
class OtherLimits:
    """The rules at other limits, which the report compares the released model with."""

    rule: Rule
    frontier: list[tuple[Target, Priced | None]]
    """Tighter and looser limits, each with its prices. None stands for the released model."""
    baseline: Priced | None
    """The rule with no limit. It is None if the released model needed no prices, and so is that
    rule."""

    def score(self, features: Features) -> CompanionScores:
        """Return the rows' margins with no limit, and their decisions at each of the other limits.

        A *margin* is a score whose decision is positive from zero up.
        """
        predicted = self.rule.predict(features)

        def margins(point: Priced) -> Floats:
            return self.rule.log_odds(predicted, point.prices) - point.cut

        frontier = [
            FrontierDecisions(limit, None if point is None else margins(point) >= 0)
            for limit, point in self.frontier
        ]
        return CompanionScores(None if self.baseline is None else margins(self.baseline), frontier)
