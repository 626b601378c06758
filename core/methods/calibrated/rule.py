"""The best rule under a limit: decide positive when gain(x) - λ · φ(x) ≥ 0.

statistics.md, "The rule", derives it. λ has a *price* for each group's rate.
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

_FURTHEST_MOVE = 50
"""A price can move a row's threshold outside 0 to 1, where it has no log-odds. It is then taken
as this many times nearer to that end. The decision stays the same."""


def _gain_scale(threshold: float) -> float:
    """Makes the gain 2η - 1 at a threshold of 0.5, and keeps it of that order for rare outcomes."""
    return 2 * threshold * (1 - threshold)


def gains(eta: Floats, threshold: float) -> Floats:
    """What a positive decision is worth, against a negative one."""
    return (eta - threshold) / _gain_scale(threshold)


def joint_chances(eta: Floats, pi: Floats, conditions: list[Labels]) -> Floats:
    """P(group, condition | x), with a column for each group within each condition. A last column of
    ones is for everyone, so that the selection rate has a price too."""
    by_label = pi * np.stack([1 - eta, eta], axis=1)[:, :, None]
    columns = [by_label[:, np.isin((0, 1), own)].sum(axis=1) for own in conditions]
    return np.hstack([*columns, np.ones_like(eta)[:, None]])


@dataclass(frozen=True)
class Predicted:
    """By row."""

    eta: Floats
    phi: Floats


@dataclass(frozen=True)
class Rule:
    """The rule for new rows, from the mean of the folds' models."""

    label_model: LabelModel
    group_model: GroupModel
    conditions: list[Labels]
    sizes: Floats
    """P(group, condition)."""
    threshold: float

    def predict(self, features: Features) -> Predicted:
        eta = self.label_model.mean(features)
        joint = joint_chances(eta, self.group_model.mean(features), self.conditions)
        return Predicted(eta, joint / self.sizes)

    def log_odds(self, predicted: Predicted, prices: Floats) -> Floats:
        """How far η is above the row's own threshold, which λ · φ has moved.

        Trees follow the rule best on this scale.
        """
        eta, threshold = predicted.eta, self.threshold
        moved = threshold + _gain_scale(threshold) * (predicted.phi @ prices.astype(np.float32))
        bounded = moved.clip(threshold / _FURTHEST_MOVE, 1 - (1 - threshold) / _FURTHEST_MOVE)
        return np.asarray(
            np.copysign(logit(eta.clip(1e-6, 1 - 1e-6)) - logit(bounded), eta - moved)
        )


@dataclass(frozen=True)
class Priced:
    prices: Floats
    cut: float
    """In log-odds. It is zero unless the selection rate is held."""


@dataclass(frozen=True)
class OtherLimits:
    """The rule with no limit, and at each limit of the frontier. None stands for the released
    model, which is its own baseline if it needed no prices."""

    rule: Rule
    frontier: list[tuple[Target, Priced | None]]
    baseline: Priced | None

    def score(self, features: Features) -> CompanionScores:
        predicted = self.rule.predict(features)

        def margins(own: Priced) -> Floats:
            return self.rule.log_odds(predicted, own.prices) - own.cut

        frontier = [
            FrontierDecisions(limit, margins(own) >= 0 if own else None)
            for limit, own in self.frontier
        ]
        return CompanionScores(margins(self.baseline) if self.baseline else None, frontier)
