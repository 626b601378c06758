"""Why a row got its score: what each feature adds to the score of a reference applicant."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Floats, Ints
from core.errors import ConflictError
from core.model.coalitions import coalitions_of
from core.model.runtime import Model

_BATCH_CELLS = 2_000_000
"""Rows times coalitions times features that are held at a time."""
_DECIMALS = 9
"""The scores have single precision, so anything finer is rounding, which could reorder ties."""


@dataclass(frozen=True)
class Reasons:
    """By row and rank, with the feature that counts most against the favorable outcome first."""

    features: Ints
    """Places among the model's columns."""
    contributions: Floats


class Explainer:
    def __init__(self, model: Model) -> None:
        if model.card.reference is None:
            raise ConflictError(
                "reasons: this model was stored without a reference to explain it by. It must be "
                "retrained for reasons."
            )
        self._model, self.names = model, list(model.card.rules)
        self._coalitions = coalitions_of(len(self.names))
        self._reference = {
            name: np.array([value], dtype=object if isinstance(value, str) else np.float32)
            for name, value in model.card.reference.items()
        }
        self.reference_score = float(model.score_inputs(self._reference)[0])
        self.cells_a_row = self._coalitions.members.size

    def explain(self, inputs: dict[str, Array], count: int) -> Reasons:
        rows, step = len(inputs[self.names[0]]), max(_BATCH_CELLS // self.cells_a_row, 1)
        batches = [
            self._contributions({name: cells[at : at + step] for name, cells in inputs.items()})
            for at in range(0, rows, step)
        ]
        contributions = np.vstack([np.empty((0, len(self.names))), *batches])
        toward_favorable = 1 if self._model.card.outcome.positive_is_favorable else -1
        order = (toward_favorable * contributions).argsort(axis=1, kind="stable")[:, :count]
        return Reasons(order, np.take_along_axis(contributions, order, axis=1))

    def _contributions(self, inputs: dict[str, Array]) -> Floats:
        members, weights = self._coalitions.members, self._coalitions.weights
        mixed = {
            name: np.where(own, inputs[name][:, None], self._reference[name]).ravel()
            for name, own in zip(self.names, members.T, strict=True)
        }
        scores = self._model.score_inputs(mixed).reshape(-1, len(members)).astype(np.float64)
        # einsum adds up each row in one order, which a matrix product does not promise.
        found = np.einsum("rc,cf->rf", scores, weights)

        # Sampling leaves a trace on a feature that equals the reference's. The others share it.
        differs = np.column_stack([inputs[name] != self._reference[name] for name in self.names])
        trace = (found * ~differs).sum(axis=1) / np.maximum(differs.sum(axis=1), 1)
        return np.where(differs, found + trace[:, None], 0).round(_DECIMALS) + 0.0
