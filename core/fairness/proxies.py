"""How well the features alone give the attribute away.

A ridge regression on the inverse weights estimates P(group | features) from noisy reports. It is
scored on held-out rows, again with the inverse weights. A stronger attacker may do better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats
from core.datasets.attribute import Attribute
from core.fairness.estimate import Estimate, Inference, Proxy
from core.fairness.rates import quantile
from core.model.encoder import Features

_MOST_CELLS = 10_000_000
_RIDGE = 30.0


@dataclass(frozen=True)
class _Rows:
    """Sums over a sample of rows, in which those with less noise count for more."""

    inputs: Floats
    weights: Floats
    trust: Floats

    @classmethod
    def of(cls, features: Features, attribute: Attribute) -> Self:
        features, places = features.sample(_MOST_CELLS // len(features.encoder.dense_columns))
        weights = attribute.take(places).inverse_weights()
        squares = (weights**2).sum(axis=1)
        trust = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
        return cls(features.dense, weights, trust.astype(np.float32))


class AttributeModel:
    def __init__(
        self, features: Features, attribute: Attribute, skipped: Sequence[str] = ()
    ) -> None:
        rows = _Rows.of(features, attribute)
        total = max(float(rows.trust.sum()), 1e-9)
        self._columns = np.array(features.encoder.dense_columns, dtype=object)
        self._centre = rows.trust @ rows.inputs / total
        self._shares = rows.trust @ rows.weights / total
        root = np.sqrt(rows.trust)[:, None]
        inputs = (rows.inputs - self._centre) * root
        inputs[:, np.isin(self._columns, skipped)] = 0
        self._gram = (inputs.T @ inputs).astype(np.float64) + _RIDGE * np.eye(len(self._columns))
        self._moments = inputs.T @ ((rows.weights - self._shares) * root).astype(np.float32)
        self._slopes = np.linalg.solve(self._gram, self._moments).astype(np.float32)
        self._variance = total * max(1 - float((np.clip(self._shares, 0, 1) ** 2).sum()), 1e-9)
        self._noise = float(
            (((rows.weights - self._shares) * root) ** 2).sum() / max(np.count_nonzero(root), 1)
        )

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
            freedom = len(own) - _RIDGE * np.trace(inverse)
            chance = self._noise * (freedom + np.sqrt(2 * max(freedom, 0)))
            found.append(Proxy(column=name, explained=min((fitted - chance) / self._variance, 1)))
        return sorted(found, key=lambda proxy: -proxy.explained)

    def inference(self, features: Features, attribute: Attribute) -> Inference:
        rows = _Rows.of(features, attribute)
        known = np.flatnonzero(rows.trust)
        # Clean rows stand for the others only if they were drawn at random.
        trust = rows.trust[known] if attribute.random_disclosure else np.ones(len(known))
        guesses = self._predict(rows.inputs).argmax(axis=1)[known]
        return Inference(
            accuracy=_mean(rows.weights[known, guesses], trust),
            accuracy_without_features=_mean(rows.weights[known, self._shares.argmax()], trust),
            proxies=[proxy for proxy in self.proxies()[:5] if proxy.explained >= 0.005],
        )


def _mean(values: Floats, trust: Floats) -> Estimate:
    if len(values) >= 30:
        mean = float(np.average(values, weights=trust))
        error = np.sqrt(((trust * (values - mean)) ** 2).sum() + 1) / trust.sum()
        if mean > 0:
            return Estimate.between(
                min(mean, 1) - quantile() * error, mean, mean + quantile() * error
            )
    return Estimate(reason="Too few held-out rows have a known attribute.")
