"""The ONNX nodes that score a row with a differentially private linear or kernel classifier.

A row's *codes*, one number for each feature, become *dense* inputs from 0 to 1. Those are scaled to
a norm of 1, which bounds any one row's influence on training, and multiplied by the coefficients.
Training runs these same nodes, so it sees exactly what the exported model will.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.model.encoder import Encoder, Features
from core.model.graph import DOUBLE, FLOAT, Graph
from core.model.runtime import open_session, run_in_batches

_KERNEL_INTERCEPT = 0.3
"""The size of the kernel model's constant input, relative to the norm of its other inputs. A larger
one makes the intercept easier to learn through the noise, and leaves less of a row's norm for
them."""


@dataclass(frozen=True)
class UnitRows:
    """The map from a row's features to a vector of norm 1, whose last entry is the intercept's."""

    frequencies: Floats | None
    """The frequencies of the random Fourier features that approximate a Gaussian kernel, with a row
    per dense input and a column per frequency. They are drawn without looking at the data. None
    gives a linear model."""

    def add(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """Add the map's nodes to the graph after `codes`, and return their output's name."""
        dense = graph.op("Transpose", encoder.add_dense(graph, codes))
        rows = graph.op("Cast", dense, to=DOUBLE)
        intercept = 1.0
        if self.frequencies is not None:
            angles = graph.op("MatMul", rows, self.frequencies)
            waves = (  # The sines, and the cosines as sin(angle + π/2).
                graph.op("Sin", angles),
                graph.op("Sin", graph.op("Add", angles, np.float64(np.pi / 2))),
            )
            rows = graph.op("Concat", *waves, axis=1)
            intercept = _KERNEL_INTERCEPT * self.frequencies.shape[1] ** 0.5
        rows = graph.op("Pad", rows, np.array([0, 0, 0, 1]), np.float64(intercept))
        return graph.op("Div", rows, graph.op("ReduceL2", rows, np.array([1])))

    def of(self, features: Features) -> Floats:
        """Return the vector of norm 1 for each of these rows, by running the nodes."""
        encoder = features.encoder
        graph = Graph()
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
    """A trained classifier, whose margin is coefficients · the row's unit vector - cut."""

    rows: UnitRows
    coefficients: Floats
    cut: float
    """The value of that product from which the decision is positive."""

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """Add the nodes that turn `codes` into margins, and return their output's name."""
        margin = graph.op("MatMul", self.rows.add(graph, encoder, codes), self.coefficients)
        return graph.op("Sub", margin, np.float64(self.cut))
