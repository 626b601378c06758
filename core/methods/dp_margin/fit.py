"""Train a logistic regression or an SVM with (ε, δ)-differential privacy for every training row.

The budget is shared among three things that depend on the rows: the *schema* (each feature's range
or categories, which is learnt before this file runs), a `balanced` threshold, and the coefficients.
Each gets noise of its own. A *margin* is a row's score, shifted so that the decision is positive
from zero up.

For the report only, two models are fitted without noise. The *ordinary* one has almost no penalty.
The *twin* has the private learner's penalty and steps, so it shows what the noise alone changed.
"""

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

_ALGORITHMS = {"amp": amp, "psgd": psgd, "dpsgd": dpsgd}
"""The private learner for each value of the setting `algorithm`."""
_MAX_CELLS = 50_000_000
"""The most rows times inputs to train on. Larger tables are sampled, to keep the matrix to 400
MB."""
_THRESHOLD_SHARE = 0.05
"""The share of ε that the threshold `balanced` spends on the rate of positive labels. One count
needs little, and the coefficients get what is left."""
_ORDINARY_PENALTY = 0.01
"""The ridge penalty on the ordinary model's summed loss. It is just enough to give that model one
best solution."""
_OBSERVED_SCHEMA_WARNING = (
    "With public_schema observed, the model file publishes each number's exact lowest and highest "
    "value, and up to 100 of each column's categories, even one that a single person has. The "
    "guarantee does not cover those."
)
_UNWEIGHTED_WARNING = (
    "The model was trained without the sampling weights, since a heavy row would need more noise "
    "to hide it. The report uses them."
)


@dataclass(frozen=True)
class _WithoutNoise:
    """The two noise-free models that the report compares the private one with."""

    released: MarginScorer
    """The private model."""
    ordinary: Floats
    """The ordinary model's coefficients."""
    analysis: Analysis
    """The twin's coefficients, and how far from them the noise can move a private model."""

    def score(self, features: Features) -> CompanionScores:
        """Return both models' margins for these rows, and what the noise may do to the twin's."""
        cut = self.released.cut
        analysis = self.analysis
        parts = [
            (rows @ self.ordinary, rows @ analysis.twin, analysis.positive_chance(rows, cut))
            for rows in map(self.released.rows.of, features.parts())
        ]
        ordinary, twin, chances = map(np.concatenate, zip(*parts, strict=True))
        distance = float(np.linalg.norm(self.released.coefficients - analysis.twin))
        scores = TwinScores(twin - cut, chances, analysis.radius, analysis.source, distance)
        return CompanionScores(ordinary - cut, twin=scores)


def fit_dp_margin(task: Task, settings: DpMarginSettings) -> Fit:
    """Train a private classifier, and return it with the guarantee that it gives."""
    # The guarantee is for replacing one row, so it covers a person only if they have just one row.
    if task.sampling.people is not None:
        task = task.take(task.sampling.one_row_per_person(task.seed))
    delta = settings.delta_for(len(task))
    schema_cost = settings.schema_cost(len(task))
    threshold, threshold_cost = _threshold(task, settings)
    is_logistic = settings.model == "logistic"
    # Turn the threshold on the chance p of a positive label into a cut on the score. The SVMs have
    # no probabilities, but near the boundary the score that minimises their loss is about 2p - 1.
    cut = float(logit(threshold)) if is_logistic else 2 * threshold - 1

    encoder = task.features.encoder
    unit_rows = UnitRows(_frequencies(encoder, settings, task.seed))
    width = len(encoder.dense_columns)
    if unit_rows.frequencies is not None:
        width = max(width, 2 * settings.kernel_features)
    task = task.sample(_MAX_CELLS // width)
    signed = unit_rows.of(task.features)
    signed *= (2.0 * task.labels - 1)[:, None]  # The learners take each row times its label, as ±1.
    problem = Problem(
        signed,
        Logistic() if is_logistic else Huber(),
        settings.model_epsilon - schema_cost.epsilon - threshold_cost,
        delta - schema_cost.delta,
        system_uniform,
        task.threads,
        tick=lambda fraction: task.progress("private training", fraction),
    )
    release = _ALGORITHMS[settings.algorithm](problem)
    # Single precision drops the low bits, where floating-point noise is least random.
    scorer = MarginScorer(
        unit_rows, release.coefficients.astype(np.float32).astype(np.float64), cut
    )

    companions = None
    if task.wants_companions:
        start = scorer.coefficients
        penalty = _ORDINARY_PENALTY / len(signed)
        ordinary = minimise(
            problem, penalty, tilt=np.zeros(len(start)), tolerance=1e-6, start=start
        )
        companions = _WithoutNoise(scorer, ordinary, release.analyse())
    schema = "declared" if isinstance(settings.public_schema, dict) else settings.public_schema
    warnings = []
    if task.sampling.weights is not None:
        warnings.append(_UNWEIGHTED_WARNING)
    if schema == "observed":
        warnings.append(_OBSERVED_SCHEMA_WARNING)
    return Fit(
        scorer,
        companions,
        details={
            "threshold": threshold,
            "rows_used": len(task),
            "schema_epsilon": schema_cost.epsilon,
        },
        warnings=warnings,
        guarantee=Guarantee(settings.model_epsilon, delta, schema, release.noise),
    )


def _threshold(task: Task, settings: DpMarginSettings) -> tuple[float, float]:
    """Return the threshold on the chance of a positive label, and the ε that finding it cost.

    `balanced` is the rate of positive labels, with Laplace noise. A threshold that the user gave as
    a number costs nothing.
    """
    if settings.threshold != "balanced":
        return settings.threshold, 0
    noise = laplace(1 / (_THRESHOLD_SHARE * settings.model_epsilon), system_uniform)
    rate = float(np.clip((task.labels.sum() + noise) / len(task), 0.01, 0.99))
    return rate, _THRESHOLD_SHARE * settings.model_epsilon


def _frequencies(encoder: Encoder, settings: DpMarginSettings, seed: int) -> Floats | None:
    """Return the frequencies of the kernel's random Fourier features, or None for a linear model.

    The array has a row per input and a column per frequency. The Fourier features approximate the
    kernel exp(-gamma · ‖x - x'‖²).
    """
    if settings.model != "kernel_svm":
        return None
    # The default is the inverse of a typical squared distance between two rows, by the schema.
    categories = len(encoder.categorical)
    numbers = len(encoder.features) - categories
    gamma = settings.kernel_gamma or 1 / (1.2 * categories + 0.5 * numbers)
    shape = (len(encoder.dense_columns), settings.kernel_features)
    return np.random.default_rng(seed).normal(0, np.sqrt(2 * gamma), shape)
