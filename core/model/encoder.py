"""The first part of every model's graph. Training gets its features from the same nodes.

Columns become *codes*, one number per feature, which trees take. Codes become *dense* inputs from
0 to 1, which networks and linear models take.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from onnxruntime import InferenceSession

from core.arrays import Floats, Ints, sample_rows
from core.model.graph import FLOAT, ML, STRING, Graph
from core.model.runtime import open_session, read_inputs, run_in_batches
from core.model.schema import CategoryFeature, Feature
from core.tables.cells import Rule
from core.tables.columns import Table, take

_HELD_CELLS = 10_000_000


@dataclass(frozen=True)
class Encoder:
    features: list[Feature]

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return {feature.name: feature.rule for feature in self.features}

    @cached_property
    def categorical(self) -> list[int]:
        return [at for at, f in enumerate(self.features) if isinstance(f, CategoryFeature)]

    @cached_property
    def dense_columns(self) -> list[str]:
        """For each dense input, the name of the column that it comes from."""
        return [feature.name for feature in self.features for _ in range(feature.width)]

    def add_codes(self, graph: Graph) -> str:
        rows = [graph.op("Unsqueeze", _code(graph, f), np.array([0])) for f in self.features]
        return graph.op("Transpose", graph.op("Concat", *rows, axis=0))

    def add_dense(self, graph: Graph, codes: str) -> str:
        """Every input is a ramp, clip((x - start) · slope, 0, 1), of a code or a missing flag."""
        count = len(self.features)
        fills = np.zeros(count, dtype=np.float32)
        ramps: list[tuple[int, float, float, float]] = []  # Source, start, slope and ceiling.
        for place, feature in enumerate(self.features):
            if isinstance(feature, CategoryFeature):
                ramps += [(place, code, 1, code + 1) for code in range(feature.width)]
                continue
            fills[place] = feature.fill
            knots = feature.knots.astype(np.float64)
            slopes = np.minimum(1 / np.diff(knots), 1e30)
            ramps += [(place, *ramp, np.inf) for ramp in zip(knots[:-1], slopes, strict=True)]
            ramps += [(count + place, 0, 1, np.inf)] * feature.flag_missing
        sources, starts, slopes, ceilings = np.array(ramps, dtype=np.float32).T
        missing = graph.op("IsNaN", codes)
        filled = graph.op("Where", missing, fills, codes)
        both = graph.op("Concat", filled, graph.op("Cast", missing, to=FLOAT), axis=1)
        # Gathering whole rows of the transpose is far quicker than gathering single cells.
        spread = graph.op("Gather", graph.op("Transpose", both), sources.astype(np.int64))
        spread = graph.op("Transpose", spread)
        ramp = graph.op("Mul", graph.op("Sub", spread, starts), slopes)
        ramp = graph.op("Clip", ramp, np.float32(0), np.float32(1))
        # A category's ramp drops back to 0 past its own code, which makes it one-hot.
        within = graph.op("Cast", graph.op("LessOrEqual", spread, ceilings), to=FLOAT)
        return graph.op("Mul", ramp, within)

    @cached_property
    def codes_session(self) -> InferenceSession:
        graph = Graph(self.rules)
        graph.output("codes", self.add_codes(graph), FLOAT, len(self.features))
        return open_session(graph.serialize())

    @cached_property
    def dense_session(self) -> InferenceSession:
        graph = Graph()
        dense = self.add_dense(graph, graph.input("codes", FLOAT, len(self.features)))
        graph.output("dense", dense, FLOAT, len(self.dense_columns))
        return open_session(graph.serialize())


def _code(graph: Graph, feature: Feature) -> str:
    if isinstance(feature, CategoryFeature):
        codes = feature.codes or {"": 0}
        return graph.op(
            "LabelEncoder",
            graph.input(feature.name, STRING),
            domain=ML,
            keys_strings=list(codes),
            values_floats=[float(code) for code in codes.values()],
            default_float=0.0,
        )
    value = graph.input(feature.name, FLOAT)
    if feature.period:
        period = np.float32(feature.period)
        cycles = graph.op("Floor", graph.op("Div", value, period))
        value = graph.op("Sub", value, graph.op("Mul", cycles, period))
    if feature.flag_missing:
        return value
    # Training saw no missing cell here, so it learnt nothing of one: use the typical value.
    return graph.op("Where", graph.op("IsNaN", value), np.float32(feature.fill), value)


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows of a table, encoded when first needed."""

    encoder: Encoder
    table: Table
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> Table:
        return take({name: self.table[name] for name in self.encoder.rules}, self.rows)

    @cached_property
    def codes(self) -> Floats:
        inputs, _ = read_inputs(self.cells, self.encoder.rules)
        return run_in_batches(self.encoder.codes_session, inputs)

    @cached_property
    def dense(self) -> Floats:
        return run_in_batches(self.encoder.dense_session, {"codes": self.codes})

    def parts(self) -> Iterator["Features"]:
        """The rows in order, few enough at a time to hold their dense inputs."""
        most = _HELD_CELLS // len(self.encoder.dense_columns)
        if len(self) <= most:
            yield self
        else:
            yield from map(self.take, np.array_split(np.arange(len(self)), len(self) // most + 1))

    def take(self, places: Ints) -> "Features":
        taken = Features(self.encoder, self.table, self.rows[places])
        if "codes" in vars(self):
            vars(taken)["codes"] = self.codes[places]
        return taken

    def sample(self, most: int) -> tuple["Features", Ints]:
        places = sample_rows(len(self), most)
        return self if len(places) == len(self) else self.take(places), places
