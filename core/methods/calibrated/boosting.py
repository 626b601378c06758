"""The boosted trees of `calibrated`: η(x) = P(y = 1 | x), and the distilled model."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from core.arrays import Array, Floats, Ints, sample_rows
from core.methods.task import Progress, Task
from core.model.encoder import Features
from core.model.trees import Node, TreeScorer, leaves_of

_MOST_ROUNDS, _PATIENCE = 300, 8
"""Early stopping ends nearly every fit long before the most."""
_STOPPING_ROWS = 30_000
"""Enough to see the smallest gain in log loss that is worth another round."""
_DISTILLING_ROUNDS, _DISTILLED_LEAVES = 60, 31
"""The trees are run for every prediction, so their number trades fidelity against speed."""
_MANY_FEATURES, _TRIAL_ROWS, _NEGLIGIBLE_GAIN = 64, 8_000, 0.02
"""Past this width, building histograms is most of the time. They then get fewer bins, and the
distilled trees skip the features that together hold this share of a short trial's gain."""
_SOFTNESS = 0.2
"""Log-odds within about this of zero become soft targets, which trees fit better than a step."""


def _safe(threads: int) -> int:
    """On macOS, LightGBM's threads crash beside torch's copy of OpenMP."""
    return 1 if sys.platform == "darwin" else threads


def _parameters(task: Task, threads: int, **own: Any) -> dict[str, Any]:
    """Histograms are built by column, so the trees do not depend on the number of threads."""
    return {
        "verbosity": -1,
        "seed": task.seed,
        "num_threads": _safe(threads),
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "max_bin": 63 if len(task.features.encoder.features) > _MANY_FEATURES else 255,
        "bin_construct_sample_cnt": 30_000,
        "min_data_in_leaf": min(20, len(task) // 10),
        **own,
    }


def _binned(
    task: Task, codes: Floats, targets: Array, weights: Floats | None = None
) -> lightgbm.Dataset:
    categorical = task.features.encoder.categorical
    parameters = _parameters(task, task.threads)
    return lightgbm.Dataset(
        codes, targets, weight=weights, categorical_feature=categorical, params=parameters
    )


@dataclass(frozen=True)
class LabelModel:
    """One set of trees per fold, each stopped early on the rows that it did not see."""

    boosters: list[lightgbm.Booster]
    threads: int

    def _logits(self, fold: int, codes: Floats) -> Floats:
        return np.asarray(
            self.boosters[fold].predict(codes, raw_score=True, num_threads=_safe(self.threads))
        )

    def out_of_fold(self, features: Features, folds: Ints) -> Floats:
        logits = np.empty(len(features))
        for fold in range(len(self.boosters)):
            logits[folds == fold] = self._logits(fold, features.codes[folds == fold])
        return np.asarray(expit(logits), dtype=np.float32)

    def mean(self, features: Features) -> Floats:
        logits = [self._logits(fold, features.codes) for fold in range(len(self.boosters))]
        return np.asarray(expit(np.mean(logits, axis=0)), dtype=np.float32)


def fit_labels(task: Task, folds: Ints, progress: Progress) -> LabelModel:
    """More rows bear more leaves and longer steps. The penalty and the sampling of features keep
    η smooth, since λ acts on the rows near the threshold. The values were tuned, not derived."""
    count = int(folds.max()) + 1
    parameters = _parameters(
        task,
        max(task.threads // count, 1),
        objective="binary",
        num_leaves=int(np.clip(len(task) // 2_000, 8, 31)),
        learning_rate=0.3 if len(task) > 10_000 else 0.12,
        lambda_l2=10,
        max_cat_threshold=128,  # So that one split can halve the most categories that we keep.
        feature_fraction=min(0.4 + 4 / len(task.features.encoder.features), 1),
    )
    weights = None if task.sampling.weights is None else task.sampling.relative_weights
    everyone = _binned(task, task.features.codes, task.labels, weights).construct()

    def rows(places: Ints) -> lightgbm.Dataset:
        return everyone.subset(places.tolist()).construct()

    parts = [
        (rows(np.flatnonzero(folds != fold)), rows(np.flatnonzero(folds == fold)[:_STOPPING_ROWS]))
        for fold in range(count)
    ]

    def fit(fold: int) -> lightgbm.Booster:
        return lightgbm.train(
            parameters | {"feature_fraction_seed": task.seed ^ fold},
            parts[fold][0],
            _MOST_ROUNDS,
            valid_sets=[parts[fold][1]],
            callbacks=[
                lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=5e-4),
                lambda _: progress("learning the label", fold / count),
            ],
        )

    with ThreadPoolExecutor(task.threads) as pool:
        return LabelModel(list(pool.map(fit, range(count))), task.threads)


def _boost(
    task: Task, codes: Floats, log_odds: Floats, rounds: int, progress: Progress
) -> lightgbm.Booster:
    """The targets have no noise, so the guards against overfitting are all but switched off."""
    parameters = _parameters(
        task,
        task.threads,
        objective="cross_entropy",
        num_leaves=_DISTILLED_LEAVES,
        learning_rate=0.4,
        min_data_in_leaf=5,
        min_data_per_group=5,
        cat_smooth=1,
        cat_l2=0,
        lambda_l2=0.3,
    )
    return lightgbm.train(
        parameters,
        _binned(task, codes, expit(log_odds / _SOFTNESS)),
        rounds,
        keep_training_booster=True,
        callbacks=[lambda state: progress("distilling", state.iteration / _DISTILLING_ROUNDS)],
    )


@dataclass(frozen=True)
class Imitation:
    """Trees whose leaves' values can still be changed."""

    booster: lightgbm.Booster
    trees: list[Node]
    threads: int

    def leaves(self, codes: Floats) -> Ints:
        """By row and tree."""
        found = self.booster.predict(codes, pred_leaf=True, num_threads=_safe(self.threads))
        return np.asarray(found).reshape(len(codes), -1)

    @property
    def values(self) -> Floats:
        """By tree and leaf, in log-odds."""
        values = np.zeros((len(self.trees), _DISTILLED_LEAVES))
        for place, tree in enumerate(self.trees):
            for leaf in leaves_of(tree["tree_structure"]):
                values[place, leaf.get("leaf_index", 0)] = _SOFTNESS * leaf["leaf_value"]
        return values

    def scorer(self, values: Floats) -> TreeScorer:
        """It takes over the trees, with these values in their leaves."""
        for tree, own in zip(self.trees, values.tolist(), strict=True):
            for leaf in leaves_of(tree["tree_structure"]):
                leaf["leaf_value"] = own[leaf.get("leaf_index", 0)]
        return TreeScorer(self.trees)


def imitate(task: Task, codes: Floats, log_odds: Floats, progress: Progress) -> Imitation:
    if codes.shape[1] > _MANY_FEATURES and len(codes) > 2 * _TRIAL_ROWS:
        # A short trial finds the features that the rule rests on. Constant ones cost nothing.
        rows = sample_rows(len(codes), _TRIAL_ROWS)
        gains = _boost(task, codes[rows], log_odds[rows], 20, progress).feature_importance("gain")
        weakest_first = np.argsort(gains)
        codes = codes.copy()
        codes[
            :, weakest_first[np.cumsum(gains[weakest_first]) < _NEGLIGIBLE_GAIN * gains.sum()]
        ] = 0
    booster = _boost(task, codes, log_odds, _DISTILLING_ROUNDS, progress)
    return Imitation(booster, booster.dump_model()["tree_info"], task.threads)
