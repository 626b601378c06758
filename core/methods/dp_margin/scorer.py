"""From dense inputs to rows of norm 1, and on to a margin. Training runs these same nodes."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.model.encoder import Encoder, Features
from core.model.graph import DOUBLE, FLOAT, Graph
from core.model.runtime import open_session, run_in_batches

_KERNEL_INTERCEPT = 0.3


@dataclass(frozen=True)
class UnitRows:
    """Append the intercept, then scale each row to norm 1."""

    frequencies: Floats | None
    """For the kernel's random Fourier features. They are drawn without looking at the data."""

    def add(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        dense = graph.op("Transpose", encoder.add_dense(graph, codes))
        rows, intercept = graph.op("Cast", dense, to=DOUBLE), 1.0
        if self.frequencies is not None:
            angles = graph.op("MatMul", rows, self.frequencies)
            waves = (
                graph.op("Sin", angles),
                graph.op("Sin", graph.op("Add", angles, np.float64(np.pi / 2))),
            )
            rows = graph.op("Concat", *waves, axis=1)
            intercept = _KERNEL_INTERCEPT * self.frequencies.shape[1] ** 0.5
        rows = graph.op("Pad", rows, np.array([0, 0, 0, 1]), np.float64(intercept))
        return graph.op("Div", rows, graph.op("ReduceL2", rows, np.array([1])))

    def of(self, features: Features) -> Floats:
        encoder, graph = features.encoder, Graph()
        width = (
            len(encoder.dense_columns)
            if self.frequencies is None
            else 2 * self.frequencies.shape[1]
        )
        rows = self.add(graph, encoder, graph.input("codes", FLOAT, len(encoder.features)))
        graph.output("rows", rows, DOUBLE, width + 1)
        return run_in_batches(
            open_session(graph.serialize()), {"codes": features.codes}, features.threads
        )


@dataclass(frozen=True)
class MarginScorer:
    rows: UnitRows
    coefficients: Floats
    cut: float

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        margin = graph.op("MatMul", self.rows.add(graph, encoder, codes), self.coefficients)
        return graph.op("Sub", margin, np.float64(self.cut))
