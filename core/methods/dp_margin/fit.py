"""Train a private margin classifier. Nothing but the noisy coefficients depends on the rows."""

from functools import cache

import numpy as np
from scipy.special import logit

from core.arrays import Bools, Floats
from core.methods.dp_margin.analysis import explain
from core.methods.dp_margin.public import resolve_delta
from core.methods.dp_margin.scorer import MarginScorer, UnitRows
from core.methods.settings import DpMarginSettings
from core.methods.task import Fit, Margins, Task
from core.model.encoder import Encoder, Features
from core.privacy.amp import amp, minimise
from core.privacy.dpsgd import dpsgd
from core.privacy.erm import Huber, Logistic, Problem
from core.privacy.noise import laplace, system_uniform
from core.privacy.psgd import psgd
from core.report.build import Measured
from core.report.types import ModelPrivacy

ALGORITHMS = {"amp": amp, "psgd": psgd, "dpsgd": dpsgd}
_MOST_CELLS = 50_000_000
_THRESHOLD_SHARE = 0.05
"""The share of the budget that `balanced` spends on the positive rate."""
_ORDINARY_PENALTY = 0.01


def _frequencies(encoder: Encoder, settings: DpMarginSettings, seed: int) -> Floats | None:
    if settings.model != "kernel_svm":
        return None
    # The default is the inverse of a typical squared distance between two rows, by the schema.
    categories = len(encoder.categorical)
    gamma = settings.kernel_gamma or 1 / (
        1.2 * categories + 0.5 * (len(encoder.features) - categories)
    )
    shape = (len(encoder.dense_columns), settings.kernel_features)
    return np.random.default_rng(seed).normal(0, np.sqrt(2 * gamma), shape)


def fit_dp_margin(task: Task, settings: DpMarginSettings) -> Fit:
    encoder = task.features.encoder
    epsilon, delta = settings.model_epsilon, resolve_delta(settings, len(task))
    if settings.threshold == "balanced":
        noise = laplace(1 / (_THRESHOLD_SHARE * epsilon), system_uniform)
        threshold = float(np.clip((task.labels.sum() + noise) / len(task), 0.01, 0.99))
        epsilon *= 1 - _THRESHOLD_SHARE
    else:
        threshold = settings.threshold
    logistic = settings.model == "logistic"
    # The hinge loss has no probabilities. Huber's minimiser is about 2p - 1 near the boundary.
    cut = float(logit(threshold)) if logistic else 2 * threshold - 1

    unit = UnitRows(_frequencies(encoder, settings, task.seed))
    width = max(
        len(encoder.dense_columns), 2 * settings.kernel_features * (unit.frequencies is not None)
    )
    task = task.sample(_MOST_CELLS // width)
    signed = unit.of(task.features)
    signed *= (2.0 * task.labels - 1)[:, None]
    problem = Problem(
        signed,
        Logistic() if logistic else Huber(),
        epsilon,
        delta,
        system_uniform,
        task.threads,
        tick=lambda fraction: task.progress("private training", fraction),
    )
    release = ALGORITHMS[settings.algorithm](problem)
    # Single precision drops the low bits, where floating-point noise is least random.
    released = release.coefficients.astype(np.float32).astype(np.float64)

    @cache
    def baseline() -> Margins:
        ordinary = minimise(
            problem, _ORDINARY_PENALTY / len(signed), np.zeros(len(released)), 1e-6, released
        )
        return cache(
            lambda features: np.concatenate(
                [unit.of(part) @ ordinary - cut for part in features.parts()]
            )
        )

    def model_privacy(features: Features, measured: Measured, decisions: Bools) -> ModelPrivacy:
        ordinary = baseline()(features) >= 0
        return explain(settings, delta, release, unit, cut, features, measured, ordinary, decisions)

    details = {"threshold": threshold, "rows_used": len(task)}
    return Fit(MarginScorer(unit, released, cut), baseline, details, model_privacy=model_privacy)
