"""`calibrated`, in four steps.

1. Learn η(x) = P(y = 1 | x) and π(group | x, y), and predict them for rows that they did not see.
2. From those, find what each row adds to each group's rate: φ(x).
3. Find the prices λ at which "positive when gain(x) ≥ λ · φ(x)" keeps to the limit.
4. Distil that rule into one set of trees, and match their rates to the rule's.
"""

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.measures.score_bins import quantile_of
from core.methods.calibrated.boosting import LabelModel, fit_labels
from core.methods.calibrated.calibration import Calibration, calibrate, require_rows_for_assurance
from core.methods.calibrated.distilling import Lesson, distil
from core.methods.calibrated.group_model import GroupModel
from core.methods.calibrated.rule import OtherLimits, Predicted, Priced, Rule, joint_chances
from core.methods.settings import CalibratedSettings
from core.methods.task import Fit, Task, part
from core.tables.columns import height
from core.threads import together

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 50_000, 500_000, 25_000_000
"""Larger tables are sampled. At 500,000 rows a rate's sampling error is a tenth of a point."""
_FOLDS = ((12_000, 8), (60_000, 4), (np.inf, 2))
"""By rows, which count for more past 50 features. With few rows, a fold's models must see nearly
all of them to stand for the final one."""
_EXTREME_THRESHOLD = 1e-4
_HELD_RATE = 0.03
"""A point of the frontier that misses the selection rate by more is no fair comparison."""


def fit_calibrated(task: Task, settings: CalibratedSettings) -> Fit:
    require_rows_for_assurance(task, settings)
    task = _affordable(task)
    rule, out_of_fold, own_pi = _cross_fit(task, settings)
    task.progress("calibrating", 0.7)
    calibration = calibrate(task, settings, rule, out_of_fold, own_pi)
    path, prices = calibration.path, calibration.choice.prices

    lesson, everyone = Lesson.of(task, rule), len(prices) - 1
    trees, unseen = distil(
        task,
        lesson,
        rule.log_odds(lesson.predicted, prices),
        rule.log_odds(out_of_fold, prices)[lesson.places],
        [*path.aim.columns, everyone] if prices.any() else [],
        settings.selection_rate,
    )
    return Fit(
        trees,
        _other_limits(rule, lesson, calibration) if task.wants_companions else None,
        details=calibration.details()
        | {"threshold": rule.threshold, "selection_rate": settings.selection_rate},
        warnings=calibration.warnings(),
        sits_on_limit=calibration.sits_on_limit,
        threshold=path.threshold,
        unseen=unseen,
    )


def _other_limits(rule: Rule, lesson: Lesson, calibration: Calibration) -> OtherLimits:
    path, choice = calibration.path, calibration.choice

    def priced(prices: Floats) -> Priced:
        return Priced(
            prices, lesson.cut(rule.log_odds(lesson.predicted, prices), path.selection_rate)
        )

    def holds_rate(own: Priced | None) -> bool:
        """Where many rows are alike, no cut may give it."""
        if own is None or path.selection_rate is None:
            return True
        rate = lesson.sampling.mean(rule.log_odds(lesson.predicted, own.prices) >= own.cut)
        return abs(rate - path.selection_rate) <= _HELD_RATE

    points = [(limit, None if own is None else priced(own)) for limit, own in path.frontier(choice)]
    frontier = [(limit, own) for limit, own in points if holds_rate(own)]
    return OtherLimits(rule, frontier, priced(path.dual.no_prices) if choice.prices.any() else None)


def _affordable(task: Task) -> Task:
    # Each group adds about four numbers a row: π and φ, for each label.
    width = len(task.features.encoder.features) + 4 * len(task.attribute.groups)
    return task.sample(min(_MOST_ROWS, max(_MOST_CELLS // width, _FEWEST_ROWS)))


def _deal_folds(task: Task) -> Ints:
    effort = len(task) * max(len(task.features.encoder.features) / 50, 1)
    count = next(count for most, count in _FOLDS if effort <= most)
    places, _ = task.sampling.shuffled_places(task.seed)
    return places % count


def _cross_fit(task: Task, settings: CalibratedSettings) -> tuple[Rule, Predicted, Floats]:
    """Steps 1 and 2. Predictions for a model's own rows would be too sure, and λ too weak. So each
    row's come from the models of the folds that it is not in. The last is π, at its own label."""
    folds, conditions = _deal_folds(task), task.conditions(settings.constraint)
    fold_of_row = np.zeros(height(task.features.table), dtype=np.int8)
    fold_of_row[task.features.rows] = folds
    features = task.features.encoded()

    def learn_labels() -> tuple[LabelModel, Floats]:
        model = fit_labels(task, folds, part(task.progress, 0, 0.45))
        return model, model.out_of_fold(features, folds)

    def learn_groups() -> tuple[GroupModel, Floats]:
        model = GroupModel(task, fold_of_row, part(task.progress, 0.45, 0.7))
        return model, model.out_of_fold(features)

    (label_model, eta), (group_model, pi) = together(task.threads, learn_labels, learn_groups)

    threshold = task.threshold(settings)
    if settings.selection_rate is not None:
        threshold = quantile_of(eta, task.sampling, 1 - settings.selection_rate)
        threshold = min(max(threshold, _EXTREME_THRESHOLD), 1 - _EXTREME_THRESHOLD)
    # φ(x) = P(group, condition | x) / P(group, condition).
    joint = joint_chances(eta, pi, conditions)
    sizes = np.maximum((joint * task.sampling.relative_weights[:, None]).mean(axis=0), 1e-9)
    rule = Rule(label_model, group_model, conditions, sizes, threshold)
    return rule, Predicted(eta, joint / sizes), pi[np.arange(len(task)), task.labels]
