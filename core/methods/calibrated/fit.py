"""`calibrated`, in four steps.

1. Learn η(x) = P(y = 1 | x) and π(group | x, y), and predict them for rows that they did not see.
2. From those, find what each row adds to each group's rate: φ(x).
3. Find the prices λ at which "positive when gain(x) ≥ λ · φ(x)" keeps to the limit.
4. Distil that rule into one set of trees.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.decisions import GroupedDecisions
from core.fairness.target import Labels
from core.methods.calibrated.boosting import distil, fit_labels
from core.methods.calibrated.dual import Dual
from core.methods.calibrated.group_model import GroupModel
from core.methods.calibrated.path import NOTHING_USEFUL, Choice, Path
from core.methods.calibrated.rule import OtherLimits, Rule, gains, joint_chances
from core.methods.settings import CalibratedSettings
from core.methods.task import Fit, Task, part
from core.tables.columns import height
from core.tables.names import quote_all

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 50_000, 500_000, 25_000_000
"""Larger tables are sampled. At 500,000 rows a rate's sampling error is a tenth of a point."""
_MOST_DISTILLED = 150_000
"""The rule has no noise in it, so the trees need fewer rows than the labels did."""
_FOLDS = ((12_000, 8), (60_000, 4), (np.inf, 2))
"""By rows, which count for more past 50 features. With few rows, a fold's models must see nearly
all of them to stand for the final one."""


@dataclass(frozen=True)
class _OutOfFold:
    """By training row, from the models of the folds that it is not in."""

    eta: Floats
    pi: Floats
    """By row, label and group."""
    phi: Floats


@dataclass(frozen=True)
class _Calibration:
    path: Path
    choice: Choice
    unheld_groups: list[str]
    estimator: str


def fit_calibrated(task: Task, settings: CalibratedSettings) -> Fit:
    threshold, conditions = task.threshold(settings), task.conditions(settings.constraint)
    task = _affordable(task)
    rule, predicted = _cross_fit(task, conditions, threshold)
    calibration = _calibrate(task, settings, rule, predicted)
    path, choice = calibration.path, calibration.choice

    # Step 4 teaches the rule of the folds' mean, which is smoother than any one fold's.
    taught, _ = task.features.sample(_MOST_DISTILLED)
    (log_odds,) = rule.log_odds(taught, [choice.prices])
    trees = distil(task, taught, log_odds, part(task.progress, 0.75, 0.95))

    trained_to = path.target(choice.distance)
    return Fit(
        trees,
        OtherLimits(rule, path.frontier(choice)) if task.wants_companions else None,
        details={
            "target_reached": choice.obstacle is None and not calibration.unheld_groups,
            "trained_to": trained_to.model_dump(
                include={"max_gap", "min_ratio"}, exclude_none=True
            ),
            "estimator": calibration.estimator,
            "threshold": threshold,
        },
        warnings=_warnings(calibration),
        sits_on_limit=choice.obstacle is None and bool(choice.prices.any()),
    )


def _affordable(task: Task) -> Task:
    # Each group adds about four numbers a row: π and φ, for each label.
    width = len(task.features.encoder.features) + 4 * len(task.attribute.groups)
    return task.sample(min(_MOST_ROWS, max(_MOST_CELLS // width, _FEWEST_ROWS)))


def _deal_folds(task: Task) -> Ints:
    effort = len(task) * max(len(task.features.encoder.features) / 50, 1)
    count = next(count for most, count in _FOLDS if effort <= most)
    places, _ = task.sampling.shuffled_places(task.seed)
    return places % count


def _cross_fit(task: Task, conditions: list[Labels], threshold: float) -> tuple[Rule, _OutOfFold]:
    """Steps 1 and 2. Predictions for a model's own rows would be too sure, and λ too weak."""
    folds = _deal_folds(task)
    fold_of_row = np.zeros(height(task.features.table), dtype=np.int8)
    fold_of_row[task.features.rows] = folds
    label_model = fit_labels(task, folds, part(task.progress, 0, 0.45))
    group_model = GroupModel(task, fold_of_row, part(task.progress, 0.45, 0.7))
    eta, pi = label_model.out_of_fold(task.features, folds), group_model.out_of_fold(task.features)

    # φ(x) = P(group, condition | x) / P(group, condition).
    joint = joint_chances(eta, pi, conditions)
    sizes = np.maximum((joint * task.sampling.relative_weights[:, None]).mean(axis=0), 1e-9)
    rule = Rule(label_model, group_model, conditions, sizes, threshold)
    return rule, _OutOfFold(eta, pi, joint / sizes)


def _calibrate(
    task: Task, settings: CalibratedSettings, rule: Rule, predicted: _OutOfFold
) -> _Calibration:
    """Step 3. The rates that are held are the ones that a report would measure."""
    task.progress("calibrating", 0.7)
    attribute, row_gains = task.attribute, gains(predicted.eta, rule.threshold)
    own_pi = predicted.pi[np.arange(len(task)), task.labels]
    grouped = GroupedDecisions(
        attribute.groups, attribute.membership, task.labels, row_gains >= 0, task.sampling
    ).tightened(attribute.usable_disclosure, own_pi)
    measurable = np.array([grouped.rates(labels).measurable for labels in rule.conditions])

    # φ has a column for each group within each condition. Rates are compared within a condition.
    columns = np.arange(measurable.size).reshape(measurable.shape)
    compared = [own[kept].tolist() for own, kept in zip(columns, measurable, strict=True)]
    dual = Dual(
        gains=row_gains,
        phi=predicted.phi,
        rate_terms=_rate_terms(grouped, rule.conditions, measurable),
        compared=[own for own in compared if own],
        sampling=task.sampling,
    )
    path = Path(dual, task, rule.threshold, by_ratio=settings.min_ratio is not None)
    by_group = zip(attribute.groups, measurable.T, strict=True)
    return _Calibration(
        path,
        path.nearest_useful(settings.distance_from_parity()),
        [name for name, held in by_group if not held.all()],
        grouped.estimator(any_private=bool(attribute.private_rows.any())),
    )


def _rate_terms(grouped: GroupedDecisions, conditions: list[Labels], measurable: Bools) -> Floats:
    """By row and column of φ: s·w / Σ s·w, so that decisions · rate_terms is the measured rate."""
    weights = grouped.membership.row_weights() * grouped.sampling.relative_weights[:, None]
    rate_terms = np.hstack([weights * np.isin(grouped.labels, own)[:, None] for own in conditions])
    return np.asarray(rate_terms / np.where(measurable.ravel(), rate_terms.sum(axis=0), np.inf))


def _warnings(calibration: _Calibration) -> list[str]:
    warnings, choice = [], calibration.choice
    if choice.obstacle == NOTHING_USEFUL:
        warnings.append(f"The target cannot be reached on this data: {choice.obstacle}.")
    elif choice.obstacle:
        nearest = f"a gap of {100 * choice.distance:.1f} points"
        if calibration.path.by_ratio:
            nearest = f"an impact ratio of {1 - choice.distance:.2f}"
        warnings.append(
            f"The target cannot be reached on this data: {choice.obstacle}. The model was trained "
            f"to the nearest limit that can be, {nearest}."
        )
    if unheld := calibration.unheld_groups:
        warnings.append(
            f"Groups too small to measure were not held to the limit: {quote_all(unheld)}."
        )
    return warnings
