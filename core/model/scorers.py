"""The last part of a model's graph, from codes to a margin, and the export of the whole.

Scorers work in double precision, so that a row's score does not depend on its batch.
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
    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        """One double per row. The decision is positive where it is zero or more."""
        ...


@dataclass(frozen=True)
class NetworkScorer:
    hidden_weights: Floats
    hidden_bias: Floats
    head_weights: Floats
    head_bias: float

    def add_margin(self, graph: Graph, encoder: Encoder, codes: str) -> str:
        dense = graph.op("Cast", encoder.add_dense(graph, codes), to=DOUBLE)
        hidden = graph.op("Gemm", dense, self.hidden_weights, self.hidden_bias, transA=1)
        head = graph.op("MatMul", graph.op("Relu", hidden), self.head_weights)
        return graph.op("Add", head, np.float64(self.head_bias))


def export(
    encoder: Encoder, scorer: Scorer, outcome: ClassOutcome, sensitive: Sequence[str] = ()
) -> bytes:
    """One ONNX file, from a table's columns to `label` and `score`."""
    graph = Graph(encoder.rules)
    margin = scorer.add_margin(graph, encoder, encoder.add_codes(graph))
    one = np.float64(1)
    odds_against = graph.op("Exp", graph.op("Neg", margin))
    score = graph.op("Cast", graph.op("Div", one, graph.op("Add", one, odds_against)), to=FLOAT)
    positive = graph.op("GreaterOrEqual", score, np.float32(0.5))
    labels = (np.array([label], dtype=object) for label in (outcome.positive, outcome.negative))
    graph.output("label", graph.op("Where", positive, *labels), STRING)
    graph.output("score", score, FLOAT)
    numbers = [own for own in encoder.features if isinstance(own, NumberFeature) and not own.period]
    ranges = {feature.name: feature.familiar_range for feature in numbers}
    # A date's cycles are features of their own, and its column comes first.
    reference = {own.name: own.typical for own in reversed(encoder.features)}
    card = ModelCard(
        rules=encoder.rules,
        outcome=outcome,
        ranges=ranges,
        reference={name: reference[name] for name in encoder.rules},
        sensitive=list(sensitive),
    )
    return graph.serialize({METADATA_KEY: card.model_dump_json()})
