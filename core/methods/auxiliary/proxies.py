"""How well the features alone give the attribute away (statistics.md, "Guessing the attribute").

A ridge regression on the inverse weights estimates P(group | features) from noisy answers. It is
scored on held-out rows, again with the inverse weights. A stronger attacker may do better.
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

_MOST_CELLS = 10_000_000
"""Rows times inputs: 40 MB, and a fraction of a second."""
_RIDGE = 30.0
"""Inputs lie from 0 to 1, so a category needs about this many disclosed people to be believed."""
_FEWEST_GUESSES = 30
"""The interval rests on the normal approximation."""
_SHOWN_PROXIES, _WEAKEST_PROXY = 5, 0.005


@dataclass(frozen=True)
class _Sample:
    inputs: Floats
    weights: Floats
    """The inverse weights."""
    precision: Floats
    """By row: 1 / Σ w². It is 1 if the row is clean, less with more noise, and 0 if unknown."""
    sampling: Sampling

    @classmethod
    def of(cls, features: Features, attribute: Attribute, sampling: Sampling) -> Self:
        features, places = features.sample(_MOST_CELLS // len(features.encoder.dense_columns))
        weights = attribute.take(places).membership.row_weights()
        squares = (weights**2).sum(axis=1)
        precision = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
        return cls(features.dense, weights, precision.astype(np.float32), sampling.take(places))


class AttributeModel:
    def __init__(
        self,
        features: Features,
        attribute: Attribute,
        sampling: Sampling,
        skipped: Sequence[str] = (),
    ) -> None:
        rows = _Sample.of(features, attribute, sampling)
        influence = rows.precision * rows.sampling.relative_weights
        total = max(float(influence.sum()), 1e-9)
        self._columns = np.array(features.encoder.dense_columns, dtype=object)
        self._centre = influence @ rows.inputs / total
        self._shares = influence @ rows.weights / total

        # Weighted least squares, about the means.
        root = np.sqrt(influence)[:, None]
        inputs, targets = (rows.inputs - self._centre) * root, (rows.weights - self._shares) * root
        inputs[:, np.isin(self._columns, skipped)] = 0
        self._gram = (inputs.T @ inputs).astype(np.float64) + _RIDGE * np.eye(len(self._columns))
        self._moments = inputs.T @ targets.astype(np.float32)
        self._slopes = np.linalg.solve(self._gram, self._moments).astype(np.float32)

        self._variance = total * max(1 - float((np.clip(self._shares, 0, 1) ** 2).sum()), 1e-9)
        noise = rows.sampling.variance_of_sum(targets * root).sum() / total
        plain_noise = (targets**2).sum() / max(np.count_nonzero(root), 1)
        self._noise = float(plain_noise if sampling.is_plain else max(noise, plain_noise))

    def _predict(self, dense: Floats) -> Floats:
        raw = self._shares + (dense @ self._slopes - self._centre @ self._slopes)
        positive = np.maximum(raw, 1e-3)
        return np.asarray(positive / positive.sum(axis=1, keepdims=True))

    def prior(self, features: Features) -> Floats | None:
        """P(group | features) for rows that it has not seen. Large samples do well without it."""
        if len(features) * len(self._columns) > _MOST_CELLS:
            return None
        return self._predict(features.dense)

    def proxies(self) -> list[Proxy]:
        """Every column, strongest first, less what noise alone would seem to explain."""
        found = []
        for name in dict.fromkeys(self._columns):
            own = np.flatnonzero(self._columns == name)
            inverse = np.linalg.inv(self._gram[np.ix_(own, own)])
            fitted = float((self._moments[own] * (inverse @ self._moments[own])).sum())
            # Noise explains a chi-square of this many degrees: its mean, plus one deviation.
            freedom = len(own) - _RIDGE * np.trace(inverse)
            chance = self._noise * (freedom + np.sqrt(2 * max(freedom, 0)))
            found.append(Proxy(column=name, explained=min((fitted - chance) / self._variance, 1)))
        return sorted(found, key=lambda proxy: -proxy.explained)

    def inference(self, features: Features, attribute: Attribute, sampling: Sampling) -> Inference:
        rows = _Sample.of(features, attribute, sampling)
        known = np.flatnonzero(rows.precision)
        # Clean rows stand for the others only if they were drawn at random.
        precision = rows.precision[known] if attribute.random_disclosure else np.ones(len(known))
        guesses = self._predict(rows.inputs).argmax(axis=1)[known]
        with_features, without = (
            _share_right(rows.weights[known, guess], precision, rows.sampling.take(known))
            for guess in (guesses, self._shares.argmax())
        )
        strongest = self.proxies()[:_SHOWN_PROXIES]
        return Inference(
            accuracy=with_features,
            accuracy_without_features=without,
            proxies=[proxy for proxy in strongest if proxy.explained >= _WEAKEST_PROXY],
        )


def _share_right(hits: Floats, precision: Floats, sampling: Sampling) -> Estimate:
    """`hits` has each row's weight for the group that was guessed, whose mean is the accuracy."""
    if sampling.count_people() >= _FEWEST_GUESSES:
        influence = precision * sampling.relative_weights
        mean = float(np.average(hits, weights=influence))
        # One more miss keeps the interval open when every guess is right.
        variance = sampling.variance_of_sum(influence * (hits - mean)) + 1
        reach = normal_quantile() * float(np.sqrt(variance) / influence.sum())
        if mean > 0:
            return Estimate.of_fraction(min(mean, 1) - reach, mean, mean + reach)
    return Estimate(reason="Too few held-out rows have a known attribute.")
