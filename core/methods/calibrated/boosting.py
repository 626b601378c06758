"""The two kinds of boosted trees that the method `calibrated` trains with LightGBM.

- The *label model* estimates η(x) = P(y = 1 | x), the chance of a positive label given a row's
  features. It is cross-fitted: the rows are dealt into folds, and each fold gets trees that never
  saw it.
- The *distilled* trees are the released model. They imitate the *rule*, a fair decision rule that
  is built from η and from a predictor of the sensitive attribute, and so cannot itself be released.

Trees read *codes*: the encoded features, with one number for each feature. The *sensitive
attribute* is what people are compared by, such as sex.
"""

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

_MAX_ROUNDS = 300
"""The most trees in a label model. Early stopping ends nearly every fit long before that."""
_PATIENCE = 8
"""The rounds without a gain on unseen rows after which a label model stops. More patience guards
against stopping by chance, and costs time."""
_STOPPING_ROWS = 30_000
"""The most unseen rows that early stopping watches. They are enough to see the smallest gain in log
loss that is worth another round."""
_DISTILLING_ROUNDS = 60
"""The number of distilled trees. They are run for every prediction, so this trades fidelity to the
rule against speed."""
_DISTILLED_LEAVES = 31
"""The most leaves in a distilled tree. It trades fidelity against speed too."""
_MANY_FEATURES = 64
"""The number of features past which building histograms is most of the training time. Wider tables
get fewer bins, and their distilled trees skip the weakest features."""
_TRIAL_ROWS = 8_000
"""The rows in the short trial that finds a wide table's weakest features. More would rank them
better, and use up the time that skipping them saves."""
_NEGLIGIBLE_GAIN = 0.02
"""The largest share of that trial's reduction in loss that the skipped features may account for
together. A larger share saves more time, and loses more of the rule."""
_SOFTNESS = 0.2
"""The scale of the distilled trees' targets, which are sigmoid(the rule's log-odds / this).
Log-odds within about this of zero become soft targets, which trees fit better than a step."""


def _safe_threads(threads: int) -> int:
    """Return how many of these threads LightGBM can use.

    On macOS that is one, because its threads crash beside torch's copy of OpenMP.
    """
    return 1 if sys.platform == "darwin" else threads


def _parameters(task: Task, threads: int, **overrides: Any) -> dict[str, Any]:
    """Return the LightGBM parameters that all the trees share, with `overrides` applied.

    LightGBM builds its histograms one feature at a time, so the trees do not depend on the number
    of threads.
    """
    return {
        "verbosity": -1,
        "seed": task.seed,
        "num_threads": _safe_threads(threads),
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "max_bin": 63 if len(task.features.encoder.features) > _MANY_FEATURES else 255,
        "bin_construct_sample_cnt": 30_000,
        "min_data_in_leaf": min(20, len(task) // 10),
        **overrides,
    }


def _binned(
    task: Task, codes: Floats, targets: Array, weights: Floats | None = None
) -> lightgbm.Dataset:
    """Return these rows as a LightGBM dataset, which bins each feature's values."""
    categorical = task.features.encoder.categorical
    parameters = _parameters(task, task.threads)
    return lightgbm.Dataset(
        codes, targets, weight=weights, categorical_feature=categorical, params=parameters
    )


@dataclass(frozen=True)
class LabelModel:
    """The cross-fitted model of η, with one set of trees for each fold."""

    boosters: list[lightgbm.Booster]
    """Each fold's trees, which were trained on the other folds and stopped early on that one."""
    threads: int

    def _logits(self, fold: int, codes: Floats) -> Floats:
        """Return the log-odds of a positive label that one fold's trees give each row."""
        return np.asarray(
            self.boosters[fold].predict(
                codes, raw_score=True, num_threads=_safe_threads(self.threads)
            )
        )

    def out_of_fold(self, features: Features, folds: Ints) -> Floats:
        """Return each training row's η, from the trees that did not train on its fold."""
        logits = np.empty(len(features))
        for fold in range(len(self.boosters)):
            logits[folds == fold] = self._logits(fold, features.codes[folds == fold])
        return np.asarray(expit(logits), dtype=np.float32)

    def mean(self, features: Features) -> Floats:
        """Return each row's η, from the mean of all the folds' log-odds."""
        logits = [self._logits(fold, features.codes) for fold in range(len(self.boosters))]
        return np.asarray(expit(np.mean(logits, axis=0)), dtype=np.float32)


def fit_labels(task: Task, folds: Ints, progress: Progress) -> LabelModel:
    """Train the label model. `folds` gives each training row's fold, numbered from zero.

    A larger table gets more leaves and longer steps. The penalty and the sampling of features keep
    η smooth, since the fair rule changes the decisions of rows near the threshold. The values were
    tuned, not derived.
    """
    fold_count = int(folds.max()) + 1
    parameters = _parameters(
        task,
        max(task.threads // fold_count, 1),
        objective="binary",
        num_leaves=int(np.clip(len(task) // 2_000, 8, 31)),
        learning_rate=0.3 if len(task) > 10_000 else 0.12,
        lambda_l2=10,
        max_cat_threshold=128,  # So that one split can halve the most categories that we keep.
        feature_fraction=min(0.4 + 4 / len(task.features.encoder.features), 1),
    )
    weights = None if task.sampling.weights is None else task.sampling.relative_weights
    all_rows = _binned(task, task.features.codes, task.labels, weights).construct()

    def subset(rows: Ints) -> lightgbm.Dataset:
        return all_rows.subset(rows.tolist()).construct()

    # For each fold: the other folds' rows to train on, and its own to stop early on.
    splits = [
        (
            subset(np.flatnonzero(folds != fold)),
            subset(np.flatnonzero(folds == fold)[:_STOPPING_ROWS]),
        )
        for fold in range(fold_count)
    ]

    def fit(fold: int) -> lightgbm.Booster:
        """Train the trees that leave this fold out."""
        training, stopping = splits[fold]
        return lightgbm.train(
            parameters | {"feature_fraction_seed": task.seed ^ fold},
            training,
            _MAX_ROUNDS,
            valid_sets=[stopping],
            callbacks=[
                lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=5e-4),
                lambda _: progress("learning the label", fold / fold_count),
            ],
        )

    with ThreadPoolExecutor(task.threads) as pool:
        return LabelModel(list(pool.map(fit, range(fold_count))), task.threads)


def _boost(
    task: Task, codes: Floats, log_odds: Floats, rounds: int, progress: Progress
) -> lightgbm.Booster:
    """Train `rounds` trees to imitate the rule's `log_odds`.

    The targets have no noise, so the guards against overfitting are all but switched off.
    """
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
    """Trees that imitate the rule, and whose leaves' values can still be changed."""

    booster: lightgbm.Booster
    trees: list[Node]
    """The booster's trees as nested dictionaries, in the form that LightGBM dumps them."""
    threads: int

    def leaves(self, codes: Floats) -> Ints:
        """Return the index of the leaf that each row reaches, with a column for each tree."""
        leaf_indices = self.booster.predict(
            codes, pred_leaf=True, num_threads=_safe_threads(self.threads)
        )
        return np.asarray(leaf_indices).reshape(len(codes), -1)

    @property
    def values(self) -> Floats:
        """Return the leaves' values in log-odds, with a row per tree and a column per leaf."""
        values = np.zeros((len(self.trees), _DISTILLED_LEAVES))
        for index, tree in enumerate(self.trees):
            for leaf in leaves_of(tree["tree_structure"]):
                values[index, leaf.get("leaf_index", 0)] = _SOFTNESS * leaf["leaf_value"]
        return values

    def scorer(self, values: Floats) -> TreeScorer:
        """Write `values` into the leaves, and return the trees as a model to export.

        The trees are changed in place, so the imitation must not be used afterwards.
        """
        for tree, leaf_values in zip(self.trees, values.tolist(), strict=True):
            for leaf in leaves_of(tree["tree_structure"]):
                leaf["leaf_value"] = leaf_values[leaf.get("leaf_index", 0)]
        return TreeScorer(self.trees)


def imitate(task: Task, codes: Floats, log_odds: Floats, progress: Progress) -> Imitation:
    """Train the distilled trees on rows for which the rule gives these `log_odds`."""
    if codes.shape[1] > _MANY_FEATURES and len(codes) > 2 * _TRIAL_ROWS:
        # A short trial finds the weakest features. They are set to zero, so LightGBM skips them.
        rows = sample_rows(len(codes), _TRIAL_ROWS)
        gains = _boost(task, codes[rows], log_odds[rows], 20, progress).feature_importance("gain")
        weakest_first = np.argsort(gains)
        is_negligible = np.cumsum(gains[weakest_first]) < _NEGLIGIBLE_GAIN * gains.sum()
        codes = codes.copy()
        codes[:, weakest_first[is_negligible]] = 0
    booster = _boost(task, codes, log_odds, _DISTILLING_ROUNDS, progress)
    return Imitation(booster, booster.dump_model()["tree_info"], task.threads)
