"""Membership from each group's probability (statistics.md, "Probabilities")."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.membership.interface import Membership

_NEIGHBOURS_A_UNIT = 10
"""Weights within a tenth of each other, or 10% if they are large, may be merged. That takes under
1% off a variance."""


@dataclass(frozen=True)
class Correction:
    """What turns one column's probabilities into weights: w = guess + boost · (answer - guess)."""

    method: Literal["corrected", "regression"]
    guesses: Floats
    """By row and group. A row with no probabilities has zeros."""
    boosts: Floats
    """By row: how many rows its answer stands for. It is 0 where the guess stands alone, and 1
    where there is no guess."""
    likelihood: Floats | None = None
    """For training, by row and group: how much likelier the probabilities make that group than the
    features and label alone do."""
    interaction_p_value: float | None = None
    """Of the test of whether the probabilities predict answering differently by decision."""
    has_unreached: bool = False
    """There is a kind of row of which hardly anyone answered."""

    def take(self, rows: Ints | Bools) -> Self:
        likelihood = None if self.likelihood is None else self.likelihood[rows]
        return replace(
            self, guesses=self.guesses[rows], boosts=self.boosts[rows], likelihood=likelihood
        )


def regression_weights(probabilities: Floats, mass: Floats) -> Floats:
    """Under these, a group's mean of any value is its coefficient in the regression of that value
    on the probabilities. A group whose probability the others' fix gets zeros."""
    gram = (probabilities.T * mass) @ probabilities
    inverse = np.linalg.pinv(gram, rcond=1e-9, hermitian=True)
    is_identified = np.isclose(np.diag(gram @ inverse), 1, atol=1e-4)
    return np.asarray(probabilities @ (inverse * (mass @ probabilities) * is_identified))


def augmented(answered: Membership, guessed: Membership, boosts: Floats) -> Membership:
    """Augmented inverse probability weights. `guessed` has a
    pattern for each row. Its likelihood is multiplied by that of the answers."""

    def mixed(of_answers: Floats, of_guesses: Floats) -> Floats:
        return (1 - boosts[:, None]) * of_guesses + boosts[:, None] * of_answers[answered.pattern]

    weights = mixed(answered.weights, guessed.weights)
    return Membership(
        guessed.pattern,
        weights,
        likelihood=answered.row_likelihood() * guessed.likelihood,
        noise_class=np.zeros(len(weights), dtype=np.int64),
        unknown_weights=mixed(answered.unknown_weights, guessed.unknown_weights),
        neighbourhood=_neighbourhoods(weights, 2 * answered.pattern + (boosts > 0)),
    )


def _neighbourhoods(weights: Floats, kinds: Ints) -> Ints:
    """A number for each row, shared by those of one kind whose weights nearly agree."""
    steps = np.rint(np.arcsinh(weights.astype(np.float32)) * _NEIGHBOURS_A_UNIT).astype(np.int64)
    # Random multipliers give each row of steps its own 64 bits.
    mixers = np.random.default_rng(0).integers(2**63, size=weights.shape[1])
    return np.unique(steps @ mixers + kinds, return_inverse=True)[1]
