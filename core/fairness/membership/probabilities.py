"""Membership from each group's probability (statistics.md, "Probabilities").

The probabilities are an outside estimate of each person's group, such as from names and addresses,
and may be wrong. Some people may also have *answered*, by reporting their group. The probabilities
are turned into *membership weights*, whose expectation is 1 for a member of the group and 0 for
anyone else. That is done by augmented inverse probability weighting where some people also
answered, and otherwise by regression. Rows that share a *pattern* have the same weights.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.membership.interface import Membership

_STEPS_PER_UNIT_WEIGHT = 10
"""How finely weights are rounded to find rows that may be merged: to a tenth, or to 10% if they are
large. Merging at that distance takes under 1% off a variance."""


@dataclass(frozen=True)
class Correction:
    """The terms that turn one attribute's probabilities into weights.

    For an attribute such as race, w = guess + boost · (answer - guess).

    Here `answer` is the row's weights from its answer alone, such as one-hot ones for a true
    answer.
    """

    method: Literal["corrected", "regression"]
    """`corrected` if the answers corrected the probabilities, or `regression` if there were too
    few."""
    guesses: Floats
    """The weights before any answer is used, with a column for each group. A row with no
    probabilities has zeros."""
    boosts: Floats
    """For each row, how many rows its answer stands for: 1 over its chance of answering. It is 0
    where the guess stands alone, and 1 where there is no guess."""
    likelihood: Floats | None = None
    """For training, how much likelier the probabilities make each group than the features and label
    alone do. It has a column for each group."""
    interaction_p_value: float | None = None
    """The p-value of the test of whether the probabilities predict answering differently by
    decision. A small one says that the correction cannot be trusted."""
    has_unreached: bool = False
    """Whether hardly anyone answered among the rows that were least likely to, so that little
    checks their guesses."""

    def take(self, rows: Ints | Bools) -> Self:
        """Return the correction of these rows alone."""
        likelihood = None if self.likelihood is None else self.likelihood[rows]
        return replace(
            self, guesses=self.guesses[rows], boosts=self.boosts[rows], likelihood=likelihood
        )


def regression_weights(probabilities: Floats, mass: Floats) -> Floats:
    """Return the weights under which a group's mean of a value is its regression coefficient.

    The regression is of that value on the probabilities. With p a row's probabilities and s its
    `mass`, w = diag(Σ s·p) · (Σ s·p·pᵀ)⁻¹ · p. A group whose probability is a linear function of
    the others' is not identified, and gets zeros.
    """
    gram = (probabilities.T * mass) @ probabilities
    inverse = np.linalg.pinv(gram, rcond=1e-9, hermitian=True)
    is_identified = np.isclose(np.diag(gram @ inverse), 1, atol=1e-4)
    return np.asarray(probabilities @ (inverse * (mass @ probabilities) * is_identified))


def augmented(answered: Membership, guessed: Membership, boosts: Floats) -> Membership:
    """Return the augmented inverse probability weights, (1 - boost) · guess + boost · answer.

    `guessed` has a pattern for each row. Its likelihood is multiplied by that of the answers.
    """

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


def _neighbourhoods(weights: Floats, answer_codes: Ints) -> Ints:
    """Return a number for each row, shared by rows that may be merged.

    Such rows have the same entry in `answer_codes`, and weights that nearly agree.
    """
    steps = np.rint(np.arcsinh(weights.astype(np.float32)) * _STEPS_PER_UNIT_WEIGHT).astype(
        np.int64
    )
    # Random multipliers give each row of steps its own 64 bits.
    mixers = np.random.default_rng(0).integers(2**63, size=weights.shape[1])
    return np.unique(steps @ mixers + answer_codes, return_inverse=True)[1]
