"""Build the last part of a model's ONNX graph, and export the whole model.

An encoder turns a table's columns into *codes*, one number per feature. A *scorer* turns those into
a *margin*, the log-odds of the score. Scorers work in double precision, so that a row's score does
not depend on its batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from core.arrays import Floats
from core.datasets.outcome import ClassOutcome
from core.model.encoder import Encoder
from core.model.graph import DOUBLE, FLOAT, STRING, Graph
from core.model.runtime import METADATA_KEY, ModelCard
from core.model.schema import NumberFeature


class Scorer(Protocol):
    """A trained model that can add itself to a graph."""

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """Add the nodes that turn `codes` into margins, and return the name of their result.

        There is one double for each row. The decision is positive where it is zero or more.
        """
        ...


@dataclass(frozen=True)
class NetworkScorer:
    """A neural network with one hidden layer of ReLU units, and a linear output called its head."""

    hidden_weights: Floats
    """The hidden layer's weights, with a row per input and a column per hidden unit."""
    hidden_bias: Floats
    head_weights: Floats
    """The output's weight on each hidden unit."""
    head_bias: float

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """Add the network to the graph, and return the name of its margins."""
        dense = graph.op("Cast", encoder.add_dense(graph, codes), to=DOUBLE)
        hidden = graph.op("Gemm", dense, self.hidden_weights, self.hidden_bias, transA=1)
        head = graph.op("MatMul", graph.op("Relu", hidden), self.head_weights)
        return graph.op("Add", head, np.float64(self.head_bias))


def export(
    encoder: Encoder, scorer: Scorer, outcome: ClassOutcome, sensitive: Sequence[str] = ()
) -> bytes:
    """Return a model as one ONNX file, which turns a table's columns into `label` and `score`.

    Its metadata holds a `ModelCard`, which says how to read cells and explain scores. `sensitive`
    names any inputs that hold a sensitive attribute, such as sex.
    """
    graph = Graph(encoder.rules)
    margin = scorer.add_margin(graph, encoder, encoder.add_codes(graph))
    one = np.float64(1)
    odds_against = graph.op("Exp", graph.op("Neg", margin))
    score = graph.op("Cast", graph.op("Div", one, graph.op("Add", one, odds_against)), to=FLOAT)
    positive = graph.op("GreaterOrEqual", score, np.float32(0.5))
    labels = (np.array([label], dtype=object) for label in (outcome.positive, outcome.negative))
    graph.output("label", graph.op("Where", positive, *labels), STRING)
    graph.output("score", score, FLOAT)
    numbers = [
        feature
        for feature in encoder.features
        if isinstance(feature, NumberFeature) and not feature.period
    ]
    ranges = {feature.name: feature.familiar_range for feature in numbers}
    # A date and its cycles share a name. The date comes first, so in reverse it overwrites them.
    reference = {feature.name: feature.typical for feature in reversed(encoder.features)}
    card = ModelCard(
        rules=encoder.rules,
        outcome=outcome,
        ranges=ranges,
        reference={name: reference[name] for name in encoder.rules},
        sensitive=list(sensitive),
    )
    return graph.serialize({METADATA_KEY: card.model_dump_json()})
