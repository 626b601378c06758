"""The method `calibrated`, which trains a model to a fairness limit, in four steps.

A *group* is one value of a sensitive attribute, such as sex. The *limit* says how far apart the
groups' rates of positive decisions may be. A *condition* is a set of rows in which the rates are
compared, such as those with a positive label.

1. Learn η(x) = P(y = 1 | x), the chance of a positive label given the features, and
   π(group | x, y), the chance of each group. Predict both for rows that the models did not see.
2. From those, find φ(x): how much a positive decision for a row adds to each group's rate of
   positive decisions. It has a column for each rate, and a last one for everyone's.
3. Find the *prices* λ at which the *rule* "positive when gain(x) ≥ λ · φ(x)" keeps to the limit.
   The gain is what a positive decision is worth in accuracy, and follows from η.
4. Distil that rule into one set of trees, and match their rates to the rule's.

The report also gets the *frontier*: the rules at tighter and looser limits
(statistics.md, "Calibrated").
"""

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.measures.score_bins import quantile_of
from core.methods.calibrated.boosting import LabelModel, fit_labels
from core.methods.calibrated.calibration import Calibration, calibrate, require_rows_for_assurance
from core.methods.calibrated.distilling import DistillingRows, distil
from core.methods.calibrated.group_model import GroupModel
from core.methods.calibrated.rule import OtherLimits, Predicted, Priced, Rule, joint_chances
from core.methods.settings import CalibratedSettings
from core.methods.task import Fit, Task, progress_between
from core.tables.columns import height
from core.threads import run_in_parallel

_MAX_ROWS = 500_000
"""The most rows to train on. Larger tables are sampled, since at this size a rate's sampling error
is a tenth of a percentage point."""
_MAX_CELLS = 25_000_000
"""The most rows times columns to train on. It bounds memory and time, by sampling a wide table
sooner."""
_MIN_SAMPLED_ROWS = 50_000
"""The fewest rows that a wide table is sampled down to. Fewer would save time, and make the groups'
rates noisier."""
_FOLDS_BY_ROWS = ((12_000, 8), (60_000, 4), (np.inf, 2))
"""Pairs of a largest number of rows and the cross-fitting folds that such a table gets. A table of
more than 50 features counts as having proportionally more rows. With few rows, a fold's models must
see nearly all of them to stand for the final model. With many, fewer folds save time."""
_EXTREME_THRESHOLD = 1e-4
"""The nearest that the threshold on η may come to 0 or 1. The gain divides by
threshold · (1 - threshold), which must not be zero."""
_MAX_SELECTION_RATE_MISS = 0.03
"""The most by which a point of the frontier may miss the requested share of positive decisions. One
that misses by more is no fair comparison, and is left out."""


def fit_calibrated(task: Task, settings: CalibratedSettings) -> Fit:
    """Train trees that keep to the settings' fairness limit, by the four steps above."""
    require_rows_for_assurance(task, settings)
    task = _sample_if_large(task)
    rule, out_of_fold, group_chances = _cross_fit(task, settings)
    task.progress("calibrating", 0.7)
    calibration = calibrate(task, settings, rule, out_of_fold, group_chances)
    path = calibration.path
    prices = calibration.choice.prices

    sample = DistillingRows.of(task, rule)
    everyones_column = len(prices) - 1
    matched_columns = [*path.aim.columns, everyones_column] if prices.any() else []
    trees, unseen = distil(
        task,
        sample,
        rule.log_odds(sample.predicted, prices),
        rule.log_odds(out_of_fold, prices)[sample.indices],
        matched_columns,
        settings.selection_rate,
    )
    return Fit(
        trees,
        _other_limits(rule, sample, calibration) if task.wants_companions else None,
        details=calibration.details()
        | {"threshold": rule.threshold, "selection_rate": settings.selection_rate},
        warnings=calibration.warnings(),
        sits_on_limit=calibration.sits_on_limit,
        threshold=path.threshold,
        unseen=unseen,
    )


def _other_limits(rule: Rule, sample: DistillingRows, calibration: Calibration) -> OtherLimits:
    """Return the rules that the report compares the model with: the frontier, and no limit."""
    path = calibration.path
    choice = calibration.choice

    def priced(prices: Floats) -> Priced:
        return Priced(
            prices, sample.cut(rule.log_odds(sample.predicted, prices), path.selection_rate)
        )

    def holds_rate(point: Priced | None) -> bool:
        """Return whether the rule gives the requested share of positive decisions.

        If many rows have the same score, there may be no cut that does.
        """
        if point is None or path.selection_rate is None:
            return True
        rate = sample.sampling.mean(rule.log_odds(sample.predicted, point.prices) >= point.cut)
        return abs(rate - path.selection_rate) <= _MAX_SELECTION_RATE_MISS

    points = [
        (limit, None if prices is None else priced(prices))
        for limit, prices in path.frontier(choice)
    ]
    frontier = [(limit, point) for limit, point in points if holds_rate(point)]
    return OtherLimits(rule, frontier, priced(path.dual.no_prices) if choice.prices.any() else None)


def _sample_if_large(task: Task) -> Task:
    """Return the task, with its rows sampled if they would take too much time or memory."""
    # Each group adds about four numbers a row: π and φ, for each label.
    width = len(task.features.encoder.features) + 4 * len(task.attribute.groups)
    return task.sample(min(_MAX_ROWS, max(_MAX_CELLS // width, _MIN_SAMPLED_ROWS)))


def _deal_folds(task: Task) -> Ints:
    """Return each row's cross-fitting fold, at random. A person's rows share one."""
    effective_rows = len(task) * max(len(task.features.encoder.features) / 50, 1)
    count = next(count for max_rows, count in _FOLDS_BY_ROWS if effective_rows <= max_rows)
    positions, _ = task.sampling.shuffled_positions(task.seed)
    return positions % count


def _cross_fit(task: Task, settings: CalibratedSettings) -> tuple[Rule, Predicted, Floats]:
    """Fit the models of η and π, and predict the training rows out of fold (steps 1 and 2).

    This returns the rule without its prices, each row's η and φ, and each row's π at its actual
    label. Predictions for rows that a model was trained on would be too sure, and make λ too weak.
    So each row's come from the models that left its fold out.
    """
    folds = _deal_folds(task)
    conditions = task.conditions(settings.constraint)
    # The group model may resample its rows, so it looks their folds up by row of the whole table.
    fold_of_row = np.zeros(height(task.features.table), dtype=np.int8)
    fold_of_row[task.features.rows] = folds
    features = task.features.encoded()

    def learn_labels() -> tuple[LabelModel, Floats]:
        model = fit_labels(task, folds, progress_between(task.progress, 0, 0.45))
        return model, model.out_of_fold(features, folds)

    def learn_groups() -> tuple[GroupModel, Floats]:
        model = GroupModel(task, fold_of_row, progress_between(task.progress, 0.45, 0.7))
        return model, model.out_of_fold(features)

    (label_model, eta), (group_model, pi) = run_in_parallel(
        task.threads, learn_labels, learn_groups
    )

    threshold = task.threshold(settings)
    if settings.selection_rate is not None:
        threshold = quantile_of(eta, task.sampling, 1 - settings.selection_rate)
        threshold = min(max(threshold, _EXTREME_THRESHOLD), 1 - _EXTREME_THRESHOLD)
    # φ(x) = P(group, condition | x) / P(group, condition).
    joint = joint_chances(eta, pi, conditions)
    sizes = np.maximum((joint * task.sampling.relative_weights[:, None]).mean(axis=0), 1e-9)
    rule = Rule(label_model, group_model, conditions, sizes, threshold)
    return rule, Predicted(eta, joint / sizes), pi[np.arange(len(task)), task.labels]
