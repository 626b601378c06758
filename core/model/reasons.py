"""Explain a row's score by what each feature adds to it (statistics.md, "Reasons").

The contributions are Shapley values, measured from the model's *reference row*: a made-up row of
typical values. They come from scoring the row once for each *coalition*, a set of features that
keep the row's values while the others take the reference's.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.errors import ConflictError
from core.model.coalitions import coalitions_of
from core.model.runtime import Model

_BATCH_CELLS = 2_000_000
"""The most cells that are scored at a time, as rows times coalitions times features. It bounds the
memory that is used."""
_DECIMALS = 9
"""How many decimals of a contribution are kept. The scores have single precision, so anything finer
is rounding error, which could reorder ties."""


@dataclass(frozen=True)
class Reasons:
    """The features that count most against each row's favorable outcome.

    The *favorable* outcome is the one that people want, such as a loan. If nobody said which that
    is, they are the features that push each row most towards the decision that it got.

    Both arrays have a row for each explained row and a column for each reason, with the strongest
    reason first.
    """

    features: Ints
    """Each feature's index among the model's columns."""
    contributions: Floats
    """What each feature adds to the score."""


class Explainer:
    """Finds the reasons for a model's scores. A model with no reference row is refused."""

    def __init__(self, model: Model) -> None:
        if model.card.reference is None:
            raise ConflictError(
                "reasons: this model was stored without a reference to explain it by. It must be "
                "retrained for reasons."
            )
        self._model = model
        self.names = list(model.card.rules)
        """The names of the model's columns."""
        self._coalitions = coalitions_of(len(self.names))
        self._reference = {
            name: np.array([value], dtype=object if isinstance(value, str) else np.float32)
            for name, value in model.card.reference.items()
        }
        self.reference_score = float(model.score_inputs(self._reference)[0])
        """The score of the reference row."""
        self.cells_per_row = self._coalitions.members.size
        """How many cells are scored to explain one row."""

    def explain(self, inputs: dict[str, Array], scores: Floats, count: int) -> Reasons:
        """Return the first `count` reasons of each row.

        `inputs` holds an array for each column, and `scores` has the model's score for each row.
        """
        step = max(_BATCH_CELLS // self.cells_per_row, 1)
        batches = [
            self._contributions(
                {name: cells[start : start + step] for name, cells in inputs.items()}
            )
            for start in range(0, len(scores), step)
        ]
        contributions = np.vstack([np.empty((0, len(self.names))), *batches])
        toward_explained = np.where(self._explains_positive(scores)[:, None], 1, -1) * contributions
        order = (-toward_explained).argsort(axis=1, kind="stable")[:, :count]
        return Reasons(order, np.take_along_axis(contributions, order, axis=1))

    def _explains_positive(self, scores: Floats) -> Bools:
        """Return, for each row, whether its reasons are those for the positive decision."""
        outcome = self._model.card.outcome
        if outcome.knows_favorable:
            return np.full(len(scores), not outcome.positive_is_favorable)
        return self._model.decide(scores)

    def _contributions(self, inputs: dict[str, Array]) -> Floats:
        """Return each row's Shapley values, with a column per feature."""
        members, weights = self._coalitions.members, self._coalitions.weights
        mixed = {
            name: np.where(is_member, inputs[name][:, None], self._reference[name]).ravel()
            for name, is_member in zip(self.names, members.T, strict=True)
        }
        scores = self._model.score_inputs(mixed).reshape(-1, len(members)).astype(np.float64)
        # einsum adds up each row in one order, which a matrix product does not promise.
        values = np.einsum("rc,cf->rf", scores, weights)

        # A feature that equals the reference's should get zero, but sampling the coalitions leaves
        # it a small residue. That is shared among the other features.
        differs = np.column_stack([inputs[name] != self._reference[name] for name in self.names])
        residue = np.where(differs, 0, values).sum(axis=1) / np.maximum(differs.sum(axis=1), 1)
        # Adding zero turns -0.0 into 0.0.
        return np.where(differs, values + residue[:, None], 0).round(_DECIMALS) + 0.0
