"""Correct guesses at people's groups with some people's answers (statistics.md, "Probabilities").

The *probabilities* are an outside estimate of each person's group, such as from their name, and may
be wrong. Some people also *answered*: they reported their group, truthfully or with random noise
added for privacy.

This is augmented inverse probability weighting. Two logistic models are fitted: π, the chance of
each group, and e, the chance of answering. A row's weight for a group, its estimate of being a
member, is then

    w = π + (answered / e) · (answer - π)

where `answer` is its one-hot answer, with any randomization undone. The estimator is doubly robust:
E[w] is the true membership if either model is right. The code calls π the *guesses*, and
answered / e the *boosts*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.membership.interface import Membership
from core.fairness.membership.logistic import Logistic, fit_logistic
from core.fairness.membership.probabilities import Correction, regression_weights
from core.fairness.sampling import Sampling

MIN_ANSWERS = 30
"""The minimum number of people who must answer for a correction. With fewer it would be mostly
noise, so a regression on the probabilities is used."""
_FOLDS = 5
"""The number of folds in which π is cross-fitted. More would give each fit more answers, and take
longer."""
_MAX_FITTED_ROWS = 40_000
"""The most rows to sample from the people who answered, and again from those who did not. The two
models' errors multiply, so both may be rough."""
_MAX_CELLS_IN_MEMORY = 10_000_000
"""The most rows times features to encode at a time, which bounds the memory."""
_MIN_PROBABILITY = 0.005
"""The floor under a probability, which keeps its logarithm finite. Anything smaller rounds to zero
in a file with two decimals."""
_MAIN_DEVIATION = 1.0
"""The prior standard deviation of the coefficients of the probabilities and the outcomes. These
inputs span about 1."""
_FEATURE_DEVIATION = 0.3
"""The prior standard deviation of a feature's coefficient. The features are many, and each says
little."""
_FREE_DEVIATION = 10.0
"""The prior standard deviation of a coefficient that should hardly be shrunk, such as the
constant."""
_MIN_RELATIVE_CHANCE = 0.05
"""The floor under e, as a share of the overall rate of answering. It keeps one answer from standing
for a whole dataset."""
_LEAST_LIKELY_SHARE = 0.05
"""The share of the rows, those least likely to answer, in which to check that anyone did answer. A
smaller share would find a smaller silent set of people, but would hold fewer people to judge by."""
_UNREACHED_RATE = 0.25
"""The rows that are least likely to answer are *unreached* if their rate of answering is under this
share of the overall rate, and fewer than 5 of their people answered. Being relative, it spares a
dataset in which few answered anywhere."""


@dataclass(frozen=True)
class RowsWithProbabilities:
    """The rows that have probabilities, with all that the two models are fitted to."""

    probabilities: Floats
    """The outside probabilities, with a column for each group."""
    answers: Membership
    """The evidence of each row's group from its answer alone."""
    answered: Bools
    """For each row, whether it gave an answer."""
    sampling: Sampling
    outcomes: Floats
    """Each row's decisions, scores and label, as columns from 0 to 1."""
    features: Callable[[Ints], Floats]
    """A function that returns the other columns of the given rows, as numbers from 0 to 1."""

    @cached_property
    def logs(self) -> Floats:
        """Return the logarithms of the probabilities, kept finite."""
        return np.log(np.maximum(self.probabilities, _MIN_PROBABILITY), dtype=np.float32)

    @cached_property
    def feature_count(self) -> int:
        """Return the number of columns that `features` gives."""
        return int(self.features(np.arange(1)).shape[1])

    def inputs(self, rows: Ints) -> Floats:
        """Return the models' inputs for these rows.

        The inputs are a constant, the probabilities, their scaled logarithms, the outcomes and the
        features.
        """
        blocks = [
            np.ones((len(rows), 1)),
            self.probabilities[rows],
            self.logs[rows] / -np.log(_MIN_PROBABILITY),
            self.outcomes[rows],
            self.features(rows),
        ]
        return np.hstack(blocks, dtype=np.float32)

    def deviations(self, *, probabilities: bool = True, features: bool = True) -> Floats:
        """Return the prior standard deviation of each input's coefficient.

        A block of inputs that is switched off gets nearly zero, which leaves it out of the model.
        """
        deviations = [
            _FREE_DEVIATION,
            _MAIN_DEVIATION if probabilities else 0.0,
            _MAIN_DEVIATION,
            _FEATURE_DEVIATION if features else 0.0,
        ]
        sizes = [1, 2 * self.probabilities.shape[1], self.outcomes.shape[1], self.feature_count]
        return np.repeat(deviations, sizes).clip(1e-4)


@dataclass(frozen=True)
class _Sample:
    """The rows that the models are fitted to: some of those who answered, and some who did not."""

    rows: Ints
    """The indices of the sampled rows."""
    inputs: Floats
    mass: Floats
    """For each sampled row, the number of people that it stands for."""

    @classmethod
    def of(cls, table: RowsWithProbabilities, among: Bools) -> "_Sample":
        """Draw from the rows in `among`, separately for those with and without an answer."""
        sampling = table.sampling
        max_rows = min(_MAX_FITTED_ROWS, _MAX_CELLS_IN_MEMORY // (table.feature_count + 1))
        rows_per_person = sampling.count_rows(among) / sampling.count_people(among)
        drawn, masses = [], []
        for side in (table.answered & among, ~table.answered & among):
            indices = np.flatnonzero(side)
            drawn.append(indices[sampling.take(indices).expand(max_rows)])
            people_per_draw = sampling.count_rows(side) / max(len(drawn[-1]), 1) / rows_per_person
            masses.append(np.full(len(drawn[-1]), people_per_draw))
        rows = np.concatenate(drawn)
        return cls(rows, table.inputs(rows), np.concatenate(masses))

    def take(self, kept: Bools) -> "_Sample":
        """Return the part of the sample that `kept` marks."""
        return _Sample(self.rows[kept], self.inputs[kept], self.mass[kept])


def correct(table: RowsWithProbabilities, decisions: Bools | None) -> Correction:
    """Fit both models, and return each row's guesses and boost.

    With `decisions`, also test whether answering depends on the group and the decision together.
    With None the result is for training, and has a likelihood in place of that test.
    """
    sampling, answered = table.sampling, table.answered
    respondents, nonrespondents = sampling.count_people(answered), sampling.count_people(~answered)
    if respondents < min(MIN_ANSWERS, nonrespondents):
        return _by_regression(table)

    sample = _Sample.of(table, np.ones(sampling.rows, dtype=bool))
    folds = sampling.shuffled_positions(0)[0] % _FOLDS
    # A model that saw a row's answer would lean towards it, and hide that row's own error.
    models = [_fit_groups(table, sample.take(folds[sample.rows] != k)) for k in range(_FOLDS)]
    guesses, chances = _predict(table, folds, models, _fit_answering(table, sample))
    has_unreached = bool(nonrespondents) and _has_unreached(table, chances)
    if has_unreached:
        # A column that settles who answers would leave each answer standing for itself alone, and
        # the intervals as narrow as if the guesses were true.
        answering = _fit_answering(table, sample, features=False)
        chances = _predict(table, folds, models, answering)[1]
    min_chance = _MIN_RELATIVE_CHANCE * respondents / (respondents + nonrespondents)
    if nonrespondents:
        boosts = np.where(answered, 1 / np.maximum(chances, min_chance), 0)
    else:
        boosts = np.ones(sampling.rows)
    correction = Correction("corrected", guesses, boosts, has_unreached=has_unreached)
    if decisions is None:
        return replace(correction, likelihood=_likelihood(table, sample, guesses))
    return replace(correction, interaction_p_value=_test_interaction(table, sample, decisions))


def _by_regression(table: RowsWithProbabilities) -> Correction:
    """Return weights from the probabilities alone, for when too few people answered."""
    probabilities, rows = table.probabilities.astype(np.float64), table.sampling.rows
    mass = table.sampling.weighted(np.ones(rows))
    shares = np.maximum(mass @ probabilities / mass.sum(), 1e-9)
    # Bayes' rule, where the probabilities say nothing of the features that the group does not.
    likelihood = np.maximum(probabilities, _MIN_PROBABILITY * shares) / shares
    return Correction(
        "regression", regression_weights(probabilities, mass), np.zeros(rows), likelihood
    )


def _fit_groups(
    table: RowsWithProbabilities, sample: _Sample, *, probabilities: bool = True
) -> Logistic:
    """Fit π, the chance of each group, to the sampled rows that answered.

    Its logits start from the outside probabilities, so that few answers leave them much as they
    are. With `probabilities` off, the model does not use them at all.
    """
    sample = sample.take(table.answered[sample.rows])
    return fit_logistic(
        sample.inputs,
        table.answers.take(sample.rows).row_likelihood(),
        mass=np.minimum(sample.mass, 1),
        deviations=table.deviations(probabilities=probabilities),
        offsets=table.logs[sample.rows] if probabilities else 0,
    )


def _fit_answering(
    table: RowsWithProbabilities, sample: _Sample, *, features: bool = True
) -> Logistic:
    """Fit e, the chance of answering. With `features` off, the model does not use them."""
    sides = np.eye(2)[table.answered[sample.rows].astype(int)]
    deviations = table.deviations(features=features)
    return fit_logistic(sample.inputs, sides, mass=sample.mass, deviations=deviations)


def _batches(table: RowsWithProbabilities, rows: Ints) -> list[Ints]:
    """Split row indices into batches whose inputs fit in memory."""
    return np.array_split(rows, len(rows) * table.feature_count // _MAX_CELLS_IN_MEMORY + 1)


def _predict(
    table: RowsWithProbabilities, folds: Ints, group_models: list[Logistic], answering: Logistic
) -> tuple[Floats, Floats]:
    """Return π and e for every row. Each row's π comes from the model that did not see its fold."""
    guesses, chances = np.empty(table.probabilities.shape), np.empty(len(folds))
    for fold in np.unique(folds):
        for rows in _batches(table, np.flatnonzero(folds == fold)):
            inputs = table.inputs(rows)
            guesses[rows] = group_models[fold].chances(inputs, table.logs[rows])
            chances[rows] = answering.chances(inputs)[:, 1]
    return guesses, chances


def _likelihood(table: RowsWithProbabilities, sample: _Sample, guesses: Floats) -> Floats:
    """Return how much likelier the probabilities make each group, for each row.

    It is π divided by a π that is fitted without the probabilities.
    """
    without = _fit_groups(table, sample, probabilities=False)
    batches = _batches(table, np.arange(len(guesses)))
    chances = np.vstack([without.chances(table.inputs(rows)) for rows in batches])
    return np.asarray(guesses / np.maximum(chances, 1e-6))


def _has_unreached(table: RowsWithProbabilities, chances: Floats) -> bool:
    """Return whether hardly anyone answered among the rows that were least likely to."""
    sampling, answered = table.sampling, table.answered
    least_likely = chances <= np.quantile(
        chances[sampling.expand(_MAX_FITTED_ROWS)], _LEAST_LIKELY_SHARE
    )
    expected = sampling.count_people(least_likely) * sampling.mean(answered)
    respondents = sampling.count_people(least_likely & answered)
    return respondents < min(MIN_PEOPLE, _UNREACHED_RATE * expected)


def _test_interaction(
    table: RowsWithProbabilities, sample: _Sample, decisions: Bools
) -> float | None:
    """Return the p-value of a test of whether answering depends on group and decision together.

    If it does, then the probabilities, which stand in for the group, predict answering differently
    for the two decisions. This is a likelihood-ratio test of those interaction terms. The result is
    None if everyone answered, or everyone got the same decision.
    """
    if table.sampling.people is not None:  # The test needs independent rows.
        chosen = np.zeros(len(decisions), dtype=bool)
        chosen[table.sampling.one_row_per_person()] = True
        sample = _Sample.of(replace(table, sampling=Sampling(len(chosen))), chosen)
    answered, decided = table.answered[sample.rows], decisions[sample.rows]
    if answered.all() or decided.all() or not decided.any():
        return None
    # Sampling the two sides at different rates moves only the constant, as in a case-control study.
    sides, mass = np.eye(2)[answered.astype(int)], np.ones(len(answered))
    probabilities = table.probabilities[sample.rows, 1:]
    terms = (probabilities - probabilities.mean(axis=0)) * (decided - decided.mean())[:, None]
    deviations = table.deviations()
    plain = fit_logistic(sample.inputs, sides, mass=mass, deviations=deviations)
    crossed = fit_logistic(
        np.hstack([sample.inputs, terms], dtype=np.float32),
        sides,
        mass=mass,
        deviations=np.append(deviations, [_FREE_DEVIATION] * terms.shape[1]),
    )
    return float(scipy.special.chdtrc(terms.shape[1], max(2 * (plain.cost - crossed.cost), 0)))
