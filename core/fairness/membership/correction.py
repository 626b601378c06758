"""Correct the probabilities by those who answered, and allow for who did (statistics.md,
"Probabilities"). Two models are fitted: π of the group, and e of the chance of answering."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.membership.interface import Membership
from core.fairness.membership.logistic import Logistic, fit_logistic
from core.fairness.membership.probabilities import Correction, regression_weights
from core.fairness.sampling import Sampling

FEWEST_ANSWERS = 30
"""With fewer people, a correction would be mostly noise, so the regression is used."""
_FOLDS = 5
_FITTED_ROWS, _HELD_CELLS = 40_000, 10_000_000
"""Of those who answered, and again of the rest. The models' errors multiply, so rough ones do."""
_SMALLEST_PROBABILITY = 0.005
"""What rounds to zero in a file with two decimals. It keeps the logarithms finite."""
_MAIN_DEVIATION, _FEATURE_DEVIATION, _FREE_DEVIATION = 1.0, 0.3, 10.0
"""Of the coefficients' priors. Inputs span about 1. The features are many, and each says little."""
_LEAST_CHANCE = 0.05
"""Of the overall rate of answering. It keeps one answer from standing for a whole table."""
_LEAST_REACHED, _UNREACHED_RATE = 0.05, 0.25
"""The twentieth of the rows that is least likely to answer is unreached if fewer than 5 of its
people did, and that is under a quarter of the overall rate."""


@dataclass(frozen=True)
class Proxied:
    """The rows that have probabilities."""

    probabilities: Floats
    answers: Membership
    answered: Bools
    sampling: Sampling
    outcomes: Floats
    """By row: its decisions, scores and label, each from 0 to 1."""
    features: Callable[[Ints], Floats]
    """Gives those rows' other columns, as numbers from 0 to 1."""

    @cached_property
    def logs(self) -> Floats:
        return np.log(np.maximum(self.probabilities, _SMALLEST_PROBABILITY), dtype=np.float32)

    @cached_property
    def feature_count(self) -> int:
        return int(self.features(np.arange(1)).shape[1])

    def inputs(self, rows: Ints) -> Floats:
        """A constant, then the probabilities and their logarithms, the outcomes, the features."""
        blocks = [
            np.ones((len(rows), 1)),
            self.probabilities[rows],
            self.logs[rows] / -np.log(_SMALLEST_PROBABILITY),
            self.outcomes[rows],
            self.features(rows),
        ]
        return np.hstack(blocks, dtype=np.float32)

    def deviations(self, *, probabilities: bool = True, features: bool = True) -> Floats:
        """By input. One that is left out has a deviation of nearly zero."""
        deviations = [_FREE_DEVIATION, _MAIN_DEVIATION * probabilities, _MAIN_DEVIATION]
        deviations.append(_FEATURE_DEVIATION * features)
        sizes = [1, 2 * self.probabilities.shape[1], self.outcomes.shape[1], self.feature_count]
        return np.repeat(deviations, sizes).clip(1e-4)


@dataclass(frozen=True)
class _Sample:
    """Some of those who answered, and some of the rest."""

    rows: Ints
    inputs: Floats
    mass: Floats
    """By row: the people that it stands for here."""

    @classmethod
    def of(cls, proxied: Proxied, among: Bools) -> "_Sample":
        most, sampling = (
            min(_FITTED_ROWS, _HELD_CELLS // (proxied.feature_count + 1)),
            proxied.sampling,
        )
        rows_a_person = sampling.count_rows(among) / sampling.count_people(among)
        drawn, masses = [], []
        for side in (proxied.answered & among, ~proxied.answered & among):
            places = np.flatnonzero(side)
            drawn.append(places[sampling.take(places).expand(most)])
            each = sampling.count_rows(side) / max(len(drawn[-1]), 1) / rows_a_person
            masses.append(np.full(len(drawn[-1]), each))
        rows = np.concatenate(drawn)
        return cls(rows, proxied.inputs(rows), np.concatenate(masses))

    def take(self, kept: Bools) -> "_Sample":
        return _Sample(self.rows[kept], self.inputs[kept], self.mass[kept])


def correct(proxied: Proxied, decisions: Bools | None) -> Correction:
    """With no `decisions` it is for training, and has a likelihood in place of the check."""
    sampling, answered = proxied.sampling, proxied.answered
    answers, others = sampling.count_people(answered), sampling.count_people(~answered)
    if answers < min(FEWEST_ANSWERS, others):
        return _by_regression(proxied)

    sample = _Sample.of(proxied, np.ones(sampling.rows, dtype=bool))
    folds = sampling.shuffled_places(0)[0] % _FOLDS
    # A model that saw a row's answer would lean towards it, and hide that row's own error.
    models = [_fit_groups(proxied, sample.take(folds[sample.rows] != k)) for k in range(_FOLDS)]
    guesses, chances = _predict(proxied, folds, models, _fit_answering(proxied, sample))
    has_unreached = bool(others) and _has_unreached(proxied, chances)
    if has_unreached:
        # A column that settles who answers would leave each answer standing for itself alone, and
        # the intervals as narrow as if the guesses were true.
        answering = _fit_answering(proxied, sample, features=False)
        chances = _predict(proxied, folds, models, answering)[1]
    least = _LEAST_CHANCE * answers / (answers + others)
    boosts = answered / np.maximum(chances, least) if others else np.ones(sampling.rows)
    found = Correction("corrected", guesses, boosts, has_unreached=has_unreached)
    if decisions is None:
        return replace(found, likelihood=_likelihood(proxied, sample, guesses))
    return replace(found, interaction_p_value=_test_interaction(proxied, sample, decisions))


def _by_regression(proxied: Proxied) -> Correction:
    probabilities, rows = proxied.probabilities.astype(np.float64), proxied.sampling.rows
    mass = proxied.sampling.weighted(np.ones(rows))
    shares = np.maximum(mass @ probabilities / mass.sum(), 1e-9)
    # Bayes' rule, where the probabilities say nothing of the features that the group does not.
    likelihood = np.maximum(probabilities, _SMALLEST_PROBABILITY * shares) / shares
    return Correction(
        "regression", regression_weights(probabilities, mass), np.zeros(rows), likelihood
    )


def _fit_groups(proxied: Proxied, sample: _Sample, *, probabilities: bool = True) -> Logistic:
    """It starts from the probabilities, so that few answers leave them much as they are."""
    sample = sample.take(proxied.answered[sample.rows])
    return fit_logistic(
        sample.inputs,
        proxied.answers.take(sample.rows).row_likelihood(),
        mass=np.minimum(sample.mass, 1),
        deviations=proxied.deviations(probabilities=probabilities),
        offsets=proxied.logs[sample.rows] if probabilities else 0,
    )


def _fit_answering(proxied: Proxied, sample: _Sample, *, features: bool = True) -> Logistic:
    sides = np.eye(2)[proxied.answered[sample.rows] * 1]
    deviations = proxied.deviations(features=features)
    return fit_logistic(sample.inputs, sides, mass=sample.mass, deviations=deviations)


def _batches(proxied: Proxied, rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) * proxied.feature_count // _HELD_CELLS + 1)


def _predict(
    proxied: Proxied, folds: Ints, groups: list[Logistic], answering: Logistic
) -> tuple[Floats, Floats]:
    """π and e, for every row."""
    guesses, chances = np.empty(proxied.probabilities.shape), np.empty(len(folds))
    for fold in np.unique(folds):
        for rows in _batches(proxied, np.flatnonzero(folds == fold)):
            inputs = proxied.inputs(rows)
            guesses[rows] = groups[fold].chances(inputs, proxied.logs[rows])
            chances[rows] = answering.chances(inputs)[:, 1]
    return guesses, chances


def _likelihood(proxied: Proxied, sample: _Sample, guesses: Floats) -> Floats:
    without = _fit_groups(proxied, sample, probabilities=False)
    batches = _batches(proxied, np.arange(len(guesses)))
    chances = np.vstack([without.chances(proxied.inputs(rows)) for rows in batches])
    return np.asarray(guesses / np.maximum(chances, 1e-6))


def _has_unreached(proxied: Proxied, chances: Floats) -> bool:
    sampling, answered = proxied.sampling, proxied.answered
    least_likely = chances <= np.quantile(chances[sampling.expand(_FITTED_ROWS)], _LEAST_REACHED)
    expected = sampling.count_people(least_likely) * sampling.mean(answered)
    found = sampling.count_people(least_likely & answered)
    return found < min(FEWEST_PEOPLE, _UNREACHED_RATE * expected)


def _test_interaction(proxied: Proxied, sample: _Sample, decisions: Bools) -> float | None:
    """A likelihood-ratio test. If answering depends on group and decision together, then the
    probabilities, which stand in for the group, predict it differently for the two decisions."""
    if proxied.sampling.people is not None:  # The test needs independent rows.
        chosen = np.zeros(len(decisions), dtype=bool)
        chosen[proxied.sampling.one_row_a_person()] = True
        sample = _Sample.of(replace(proxied, sampling=Sampling(len(chosen))), chosen)
    answered, decided = proxied.answered[sample.rows], decisions[sample.rows]
    if answered.all() or decided.all() or not decided.any():
        return None
    # Sampling the two sides at different rates moves only the constant, as in a case-control study.
    sides, mass = np.eye(2)[answered * 1], np.ones(len(answered))
    others = proxied.probabilities[sample.rows, 1:]
    terms = (others - others.mean(axis=0)) * (decided - decided.mean())[:, None]
    deviations = proxied.deviations()
    plain = fit_logistic(sample.inputs, sides, mass=mass, deviations=deviations)
    crossed = fit_logistic(
        np.hstack([sample.inputs, terms], dtype=np.float32),
        sides,
        mass=mass,
        deviations=np.append(deviations, [_FREE_DEVIATION] * terms.shape[1]),
    )
    return float(scipy.special.chdtrc(terms.shape[1], max(2 * (plain.cost - crossed.cost), 0)))
