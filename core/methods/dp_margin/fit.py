"""Train a private margin classifier. Nothing but the noisy coefficients depends on the rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from core.arrays import Floats
from core.methods.dp_margin.scorer import MarginScorer, UnitRows
from core.methods.dp_margin.settings import DpMarginSettings
from core.methods.task import CompanionScores, Fit, Guarantee, Task, TwinScores
from core.model.encoder import Encoder, Features
from core.privacy.amp import amp, minimise
from core.privacy.dpsgd import dpsgd
from core.privacy.erm import Analysis, Huber, Logistic, Problem
from core.privacy.noise import laplace, system_uniform
from core.privacy.psgd import psgd

ALGORITHMS = {"amp": amp, "psgd": psgd, "dpsgd": dpsgd}
_MOST_CELLS = 50_000_000
"""Rows times inputs: 400 MB."""
_THRESHOLD_SHARE = 0.05
"""The share of the budget that `balanced` spends on the positive rate."""
_ORDINARY_PENALTY = 0.01
"""Just enough to give the model without privacy one best solution."""
_OBSERVED = (
    "With public_schema observed, the model file publishes each number's exact lowest and highest "
    "value, and up to 100 of each column's categories, even one that a single person has. The "
    "guarantee does not cover those."
)
_UNWEIGHTED = (
    "The model was trained without the sampling weights, since a heavy row would need more noise "
    "to hide it. The report uses them."
)


@dataclass(frozen=True)
class _WithoutNoise:
    """The ordinary model, and the private one's twin."""

    released: MarginScorer
    ordinary: Floats
    analysis: Analysis

    def score(self, features: Features) -> CompanionScores:
        cut, analysis = self.released.cut, self.analysis
        parts = [
            (rows @ self.ordinary, rows @ analysis.twin, analysis.positive_chance(rows, cut))
            for rows in map(self.released.rows.of, features.parts())
        ]
        ordinary, twin, chances = map(np.concatenate, zip(*parts, strict=True))
        distance = float(np.linalg.norm(self.released.coefficients - analysis.twin))
        scores = TwinScores(twin - cut, chances, analysis.radius, analysis.source, distance)
        return CompanionScores(ordinary - cut, twin=scores)


def fit_dp_margin(task: Task, settings: DpMarginSettings) -> Fit:
    # The guarantee is for replacing one row, so it covers a person only if they have one.
    if task.sampling.people is not None:
        task = task.take(task.sampling.one_row_a_person(task.seed))
    delta = settings.delta_for(len(task))
    schema_cost = settings.schema_cost(len(task))
    threshold, threshold_cost = _threshold(task, settings)
    logistic = settings.model == "logistic"
    # The hinge loss has no probabilities. Huber's minimiser is about 2p - 1 near the boundary.
    cut = float(logit(threshold)) if logistic else 2 * threshold - 1

    encoder = task.features.encoder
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
        settings.model_epsilon - schema_cost.epsilon - threshold_cost,
        delta - schema_cost.delta,
        system_uniform,
        task.threads,
        tick=lambda fraction: task.progress("private training", fraction),
    )
    release = ALGORITHMS[settings.algorithm](problem)
    # Single precision drops the low bits, where floating-point noise is least random.
    scorer = MarginScorer(unit, release.coefficients.astype(np.float32).astype(np.float64), cut)

    companions = None
    if task.wants_companions:
        start, penalty = scorer.coefficients, _ORDINARY_PENALTY / len(signed)
        ordinary = minimise(problem, penalty, np.zeros(len(start)), 1e-6, start)
        companions = _WithoutNoise(scorer, ordinary, release.analyse())
    schema = "declared" if isinstance(settings.public_schema, dict) else settings.public_schema
    return Fit(
        scorer,
        companions,
        details={
            "threshold": threshold,
            "rows_used": len(task),
            "schema_epsilon": schema_cost.epsilon,
        },
        warnings=[_UNWEIGHTED] * (task.sampling.weights is not None)
        + [_OBSERVED] * (schema == "observed"),
        guarantee=Guarantee(settings.model_epsilon, delta, schema, release.noise),
    )


def _threshold(task: Task, settings: DpMarginSettings) -> tuple[float, float]:
    """The threshold, and the epsilon that it cost."""
    if settings.threshold != "balanced":
        return settings.threshold, 0
    noise = laplace(1 / (_THRESHOLD_SHARE * settings.model_epsilon), system_uniform)
    rate = float(np.clip((task.labels.sum() + noise) / len(task), 0.01, 0.99))
    return rate, _THRESHOLD_SHARE * settings.model_epsilon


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
