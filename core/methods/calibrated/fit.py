"""`calibrated`, step by step: cross-fit η and π, find λ, and distil the rule into one model."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logit

from core.arrays import Bools, Floats
from core.fairness.measure import CONDITIONS
from core.fairness.rates import Tally
from core.fairness.target import Target
from core.fairness.weights import row_weights
from core.methods.calibrated.boosting import distil, fit_labels
from core.methods.calibrated.dual import Dual, Limit
from core.methods.calibrated.membership import MembershipModel
from core.methods.settings import CalibratedSettings
from core.methods.task import Fit, Task, part
from core.model.encoder import Features
from core.report.performance import gain_over_constant, predicts_one_class
from core.tables.columns import height
from core.tables.names import quote_all

_MOST_ROWS, _MOST_CELLS, _MOST_DISTILLED = 500_000, 25_000_000, 150_000
_FOLDS = ((12_000, 8), (60_000, 4), (np.inf, 2))
"""By rows, which count for more past 50 features. With few rows, a fold's models must see nearly
all of them to stand for the final one."""
_FRONTIER = (0, 0.2, 0.4, 0.6, 0.8, 1)
"""Shares of the way from equal rates to the unconstrained model."""
_KEPT_GAIN, _KEPT_DECISIONS = 0.1, 0.25
"""A useful model keeps these shares of the unconstrained one's gain over a constant, and of its
rarer decision."""
_REACHED = 0.005


@dataclass(frozen=True)
class _Path:
    """The rules between equal rates and no constraint, by distance: the gap, or 1 - ratio."""

    dual: Dual
    task: Task
    threshold: float
    by_ratio: bool
    free: Floats

    def limit(self, distance: float) -> Limit:
        distance -= min(self.dual.expected_excess, distance / 2)
        favorable = self.task.positive_is_favorable
        return Limit.of_ratio(1 - distance, favorable) if self.by_ratio else Limit(distance)

    def target(self, distance: float) -> Target:
        distance = round(distance, 6)
        return (
            Target(min_ratio=max(1 - distance, 1e-6)) if self.by_ratio else Target(max_gap=distance)
        )

    def distance(self, multipliers: Floats) -> float:
        rates = self.dual.rates(multipliers).clip(0, 1)
        if self.by_ratio and not self.task.positive_is_favorable:
            rates = 1 - rates
        spans = (
            np.ptp(rates[own]) / (max(rates[own].max(), 1e-9) if self.by_ratio else 1)
            for own in self.dual.conditions
        )
        return float(max(spans, default=0))

    def fault(self, multipliers: Floats, distance: float) -> str | None:
        """Why this rule must not be the answer."""
        labels = self.task.labels
        decisions, free = (self.dual.margins(own) >= 0 for own in (multipliers, self.free))
        gain, free_gain = (
            gain_over_constant(labels, own, self.threshold) for own in (decisions, free)
        )
        rarer = free.mean() < 0.5
        if predicts_one_class(labels, decisions) or (
            (decisions == rarer).mean() < _KEPT_DECISIONS * (free == rarer).mean()
        ):
            return "a model that meets it gives nearly everyone the same decision"
        if gain <= max(_KEPT_GAIN * free_gain, 0):
            return "a model that meets it is hardly better than a constant"
        if self.distance(multipliers) > distance + _REACHED:
            return "the features say too little about the groups to move their rates that far"
        return None

    def nearest_useful(self, wanted: float) -> tuple[float, Floats, str | None]:
        """The distance, its λ, and what ruled out the wanted one."""
        loose, best = self.distance(self.free), self.free
        multipliers = self.dual.solve(self.limit(wanted))
        fault = self.fault(multipliers, wanted)
        if fault is None:
            return wanted, multipliers, None
        if loose <= wanted:
            return wanted, best, None
        tight = wanted
        for _ in range(6):
            middle = (tight + loose) / 2
            multipliers = self.dual.solve(self.limit(middle))
            if self.fault(multipliers, middle):
                tight = middle
            else:
                loose, best = middle, multipliers
        return loose, best, fault


def fit_calibrated(task: Task, settings: CalibratedSettings) -> Fit:
    threshold, conditions = task.threshold(settings), CONDITIONS[settings.constraint]
    groups, progress = task.attribute.groups, task.progress
    width = len(task.features.encoder.features) + 4 * len(groups)
    task = task.sample(min(_MOST_ROWS, max(_MOST_CELLS // width, 50_000)))
    labels = task.labels

    # Step 1: η and π, each predicted for rows that it did not see.
    effort = len(task) * max(len(task.features.encoder.features) / 50, 1)
    count = next(count for most, count in _FOLDS if effort <= most)
    folds = np.random.default_rng(task.seed).permutation(len(task)) % count
    fold_of_row = np.zeros(height(task.features.table), dtype=np.int8)
    fold_of_row[task.features.rows] = folds
    label_model = fit_labels(task, folds, part(progress, 0, 0.45))
    membership = MembershipModel(task, fold_of_row, part(progress, 0.45, 0.7))
    eta, pi = label_model.out_of_fold(task.features, folds), membership.out_of_fold(task.features)

    # Step 2: φ(x) = P(group, condition | x) / P(group, condition).
    def joint(eta: Floats, pi: Floats) -> Floats:
        by_label = pi * np.stack([1 - eta, eta], axis=1)[:, :, None]
        return np.hstack([by_label[:, np.isin((0, 1), own)].sum(axis=1) for own in conditions])

    spread = 2 * threshold * (1 - threshold)
    gains = (eta - threshold) / spread  # 2η - 1 at the default threshold.
    phi = joint(eta, pi)
    sizes = np.maximum(phi.mean(axis=0), 1e-9)
    phi /= sizes

    # Step 3: λ, from the rates as the report would measure them.
    progress("calibrating", 0.7)
    weights, weighted = row_weights(
        task.attribute, labels, gains >= 0, pi[np.arange(len(task)), labels]
    )
    tally, estimator = Tally.of(weighted), weighted.estimator
    measurable = np.array([tally.rates(own).measurable for own in conditions])
    weights = np.hstack([weights * np.isin(labels, own)[:, None] for own in conditions])
    weights /= np.where(measurable.ravel(), weights.sum(axis=0), np.inf)
    compared = [
        (np.flatnonzero(row) + at * len(groups)).tolist() for at, row in enumerate(measurable)
    ]
    dual = Dual(gains, phi, weights, [own for own in compared if own])
    path = _Path(dual, task, threshold, settings.min_ratio is not None, np.zeros(len(sizes)))
    wanted = settings.max_gap or 0 if settings.min_ratio is None else 1 - settings.min_ratio
    reached, multipliers, fault = path.nearest_useful(wanted)

    # Step 4: distil the rule of the folds' mean, which is smoother than any one fold's.
    @lru_cache(maxsize=1)
    def predict(features: Features) -> tuple[Floats, Floats]:
        eta = label_model.mean(features)
        return eta, joint(eta, membership.mean(features)) / sizes

    def rule(features: Features, multipliers: Floats) -> Floats:
        """λ·φ moves each row's threshold. Trees follow the rule best as log-odds above that."""
        eta, phi = predict(features)
        moved = threshold + spread * (phi @ multipliers.astype(np.float32))
        bounded = moved.clip(threshold / 50, 1 - (1 - threshold) / 50)
        return np.asarray(
            np.copysign(logit(eta.clip(1e-6, 1 - 1e-6)) - logit(bounded), eta - moved)
        )

    taught, _ = task.features.sample(_MOST_DISTILLED)
    trees = distil(task, taught, rule(taught, multipliers), part(progress, 0.8, 1))

    def frontier(features: Features) -> list[tuple[Target, Bools | None]]:
        loosest = path.distance(path.free)
        points: dict[float, Bools | None] = {reached: None}
        for distance in (share * loosest for share in _FRONTIER):
            progress("tracing the frontier", 1)
            own = dual.solve(path.limit(distance)) if distance < loosest else path.free
            points.setdefault(distance, rule(features, own) >= 0)
        return [(path.target(distance), points[distance]) for distance in sorted(points)]

    warnings = []
    if fault:
        nearest = (
            f"an impact ratio of {1 - reached:.2f}" if path.by_ratio else f"a gap of {reached:.3f}"
        )
        warnings.append(
            f"The target cannot be reached usefully on this data: {fault}. This is the nearest "
            f"useful model, trained to {nearest}."
        )
    if unheld := [name for name, held in zip(groups, measurable.T, strict=True) if not held.all()]:
        warnings.append(
            f"Groups too small to measure were not held to the limit: {quote_all(unheld)}."
        )
    details = {
        "target_reached": fault is None and not unheld,
        "trained_to": path.target(reached).model_dump(
            include={"max_gap", "min_ratio"}, exclude_none=True
        ),
        "estimator": estimator,
        "threshold": threshold,
    }
    return Fit(
        trees,
        baseline=lambda: lambda features: rule(features, path.free),
        details=details,
        warnings=warnings,
        frontier=frontier,
        sits_on_limit=fault is None and bool(multipliers.any()),
    )
