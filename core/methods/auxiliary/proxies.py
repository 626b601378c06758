"""Measure how well the features alone give the sensitive attribute away.

The *attribute* is what people are compared by, such as sex, and each of its values is a *group*. A
person's *answer* is the group that they reported, either truthfully (*disclosed*) or with random
noise added for privacy. A row's *membership weights* w undo the noise: there is one for each group,
and its expected value is 1 for the true group and 0 for the others. So a ridge regression of w on
the features estimates P(group | features). Its guesses are scored on held-out rows, again with w. A
stronger attacker may do better.

A *proxy* is a feature that predicts the attribute (statistics.md, "Guessing the attribute").
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats
from core.datasets.attribute import Attribute
from core.fairness.estimate import Estimate, normal_quantile
from core.fairness.sampling import Sampling
from core.methods.auxiliary.inference import Inference, Proxy
from core.model.encoder import Features

_MAX_CELLS = 10_000_000
"""The most rows times inputs that are encoded at once. That is 40 MB, and a fraction of a
second."""
_RIDGE = 30.0
"""The ridge penalty. Inputs lie from 0 to 1, so a category needs about this many people who
disclosed their group before its coefficient is believed."""
_MIN_GUESSES = 30
"""The fewest people on whom an accuracy is reported, since its interval rests on the normal
approximation."""
_SHOWN_PROXIES = 5
"""The most proxies that a report lists. More would lengthen it with weaker ones."""
_WEAKEST_PROXY = 0.005
"""The least share of the attribute's variance that a listed proxy must explain. A lower one would
list features that hardly matter."""


@dataclass(frozen=True)
class _Sample:
    """A sample of rows, as the arrays that the regression is fitted or scored on."""

    inputs: Floats
    """The encoded features, from 0 to 1, with a row per sampled row and a column per input. One
    column of the table gives several inputs."""
    weights: Floats
    """The membership weights w, with a row per sampled row and a column per group."""
    precision: Floats
    """How much each row's answer counts: 1 / Σ w². It is 1 for a true answer, less with more noise,
    and 0 for no answer."""
    sampling: Sampling

    @classmethod
    def of(cls, features: Features, attribute: Attribute, sampling: Sampling) -> Self:
        """Sample as many of these rows as `_MAX_CELLS` allows, and encode them."""
        features, indices = features.sample(_MAX_CELLS // len(features.encoder.dense_columns))
        weights = attribute.take(indices).membership.row_weights()
        squares = (weights**2).sum(axis=1)
        precision = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
        return cls(features.dense, weights, precision.astype(np.float32), sampling.take(indices))


class AttributeModel:
    """A ridge regression that predicts a row's group from its features.

    Creating one fits it. The columns that `skipped` names get coefficients of zero.
    """

    def __init__(
        self,
        features: Features,
        attribute: Attribute,
        sampling: Sampling,
        skipped: Sequence[str] = (),
    ) -> None:
        rows = _Sample.of(features, attribute, sampling)
        row_weights = rows.precision * rows.sampling.relative_weights
        total = max(float(row_weights.sum()), 1e-9)
        self._column_of_input = np.array(features.encoder.dense_columns, dtype=object)
        self._centre = row_weights @ rows.inputs / total
        self._shares = row_weights @ rows.weights / total

        # Weighted least squares, about the means.
        root_weights = np.sqrt(row_weights)[:, None]
        inputs = (rows.inputs - self._centre) * root_weights
        targets = (rows.weights - self._shares) * root_weights
        inputs[:, np.isin(self._column_of_input, skipped)] = 0
        self._gram = (inputs.T @ inputs).astype(np.float64) + _RIDGE * np.eye(
            len(self._column_of_input)
        )
        self._moments = inputs.T @ targets.astype(np.float32)
        self._slopes = np.linalg.solve(self._gram, self._moments).astype(np.float32)

        # For `proxies`: the true attribute's sum of squares, and what noise alone would seem to
        # explain of it with one degree of freedom.
        self._variance = total * max(1 - float((np.clip(self._shares, 0, 1) ** 2).sum()), 1e-9)
        noise = rows.sampling.variance_of_sum(targets * root_weights).sum() / total
        plain_noise = (targets**2).sum() / max(np.count_nonzero(root_weights), 1)
        self._noise = float(plain_noise if sampling.is_plain else max(noise, plain_noise))

    def _predict(self, dense: Floats) -> Floats:
        """Return P(group | features), with a column per group, made positive and summing to 1."""
        raw = self._shares + (dense @ self._slopes - self._centre @ self._slopes)
        positive = np.maximum(raw, 1e-3)
        return np.asarray(positive / positive.sum(axis=1, keepdims=True))

    def prior(self, features: Features) -> Floats | None:
        """Return P(group | features) for rows that the model has not seen, with a column per group.

        It makes estimates of the groups' rates more precise. For a large sample the result is None,
        since its estimates are precise enough already.
        """
        if len(features) * len(self._column_of_input) > _MAX_CELLS:
            return None
        return self._predict(features.dense)

    def proxies(self) -> list[Proxy]:
        """Return the share of the attribute's variance that each column explains, strongest first.

        Each column of the table is taken alone. The share that it would seem to explain by chance
        is subtracted.
        """
        proxies = []
        for name in dict.fromkeys(self._column_of_input):
            indices = np.flatnonzero(self._column_of_input == name)
            inverse = np.linalg.inv(self._gram[np.ix_(indices, indices)])
            explained_squares = float(
                (self._moments[indices] * (inverse @ self._moments[indices])).sum()
            )
            # Noise explains a chi-square of this many degrees: its mean, plus one deviation.
            freedom = len(indices) - _RIDGE * np.trace(inverse)
            by_chance = self._noise * (freedom + np.sqrt(2 * max(freedom, 0)))
            proxies.append(
                Proxy(
                    column=name, explained=min((explained_squares - by_chance) / self._variance, 1)
                )
            )
        return sorted(proxies, key=lambda proxy: -proxy.explained)

    def inference(self, features: Features, attribute: Attribute, sampling: Sampling) -> Inference:
        """Return how well the model guesses these held-out rows' groups, and its top proxies."""
        rows = _Sample.of(features, attribute, sampling)
        answered = np.flatnonzero(rows.precision)
        # Disclosed answers may count for more only if those who disclosed are a random sample.
        precision = (
            rows.precision[answered] if attribute.random_disclosure else np.ones(len(answered))
        )
        guesses = self._predict(rows.inputs).argmax(axis=1)[answered]
        answered_sampling = rows.sampling.take(answered)
        with_features = _accuracy(rows.weights[answered, guesses], precision, answered_sampling)
        largest_group = self._shares.argmax()
        without_features = _accuracy(
            rows.weights[answered, largest_group], precision, answered_sampling
        )
        strongest = self.proxies()[:_SHOWN_PROXIES]
        return Inference(
            accuracy=with_features,
            accuracy_without_features=without_features,
            proxies=[proxy for proxy in strongest if proxy.explained >= _WEAKEST_PROXY],
        )


def _accuracy(guessed_weights: Floats, precision: Floats, sampling: Sampling) -> Estimate:
    """Return the share of guesses that are right, with its 95% interval, or why there is none.

    `guessed_weights` has each row's membership weight for the group that was guessed. Their mean is
    the accuracy.
    """
    if sampling.count_people() >= _MIN_GUESSES:
        row_weights = precision * sampling.relative_weights
        mean = float(np.average(guessed_weights, weights=row_weights))
        # One more miss keeps the interval open when every guess is right.
        variance = sampling.variance_of_sum(row_weights * (guessed_weights - mean)) + 1
        half_width = normal_quantile() * float(np.sqrt(variance) / row_weights.sum())
        if mean > 0:
            return Estimate.of_fraction(min(mean, 1) - half_width, mean, mean + half_width)
    return Estimate(reason="Too few held-out rows have a known attribute.")
