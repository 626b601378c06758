"""The first part of every model's graph. Training gets its features from the same nodes.

Columns become *codes*, one number per feature, which trees take. Codes become *dense* inputs from
0 to 1, which networks and linear models take.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnxruntime import InferenceSession

from core.arrays import Floats, Ints, sample_rows
from core.model.graph import FLOAT, ML, STRING, Graph
from core.model.inputs import Familiar, read_table
from core.model.runtime import open_session, run_in_batches
from core.model.schema import CategoryFeature, Feature
from core.tables.cells import Rule
from core.tables.columns import Table, take

_HELD_CELLS = 10_000_000
_CACHED_CELLS, _FEWEST_ROWS = 250_000, 256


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
        """For each dense input, the name of the column that it comes from. Numbers come first."""
        ordered = sorted(self.features, key=lambda feature: isinstance(feature, CategoryFeature))
        return [feature.name for feature in ordered for _ in range(feature.width)]

    def add_codes(self, graph: Graph) -> str:
        rows = [graph.op("Unsqueeze", _code(graph, f), np.array([0])) for f in self.features]
        return graph.op("Transpose", graph.op("Concat", *rows, axis=0))

    def add_dense(self, graph: Graph, codes: str) -> str:
        """By input and then row: onnxruntime copies whole rows far quicker than single cells."""
        count, by_feature = len(self.features), graph.op("Transpose", codes)
        fills = np.zeros((count, 1), dtype=np.float32)
        ramps: list[tuple[int, float, float]] = []
        one_hots: list[tuple[int, int]] = []
        for place, feature in enumerate(self.features):
            if isinstance(feature, CategoryFeature):
                one_hots += [(place, code + 1) for code in range(feature.width)]
                continue
            fills[place] = feature.fill
            knots = feature.knots.astype(np.float64)
            slopes = np.minimum(1 / np.diff(knots), 1e30)
            ramps += [(place, *ramp) for ramp in zip(knots[:-1], slopes, strict=True)]
            ramps += [(count + place, 0, 1)] * feature.flag_missing

        def spread(values: str, plan: Sequence[tuple[float, ...]]) -> tuple[str, Floats]:
            """Each input's source, which its entry names first, and the rest of the entries."""
            sources, *rest = np.array(plan, dtype=np.float32).T
            return graph.op("Gather", values, sources.astype(np.int64)), np.array(rest)[:, :, None]

        blocks = []
        if ramps:
            missing = graph.op("IsNaN", by_feature)
            filled = graph.op("Where", missing, fills, by_feature)
            flagged = graph.op("Concat", filled, graph.op("Cast", missing, to=FLOAT), axis=0)
            values, (starts, steepness) = spread(flagged, ramps)
            ramp = graph.op("Mul", graph.op("Sub", values, starts), steepness)
            blocks.append(graph.op("Clip", ramp, np.float32(0), np.float32(1)))
        if one_hots:
            values, (own_codes,) = spread(by_feature, one_hots)
            blocks.append(graph.op("Cast", graph.op("Equal", values, own_codes), to=FLOAT))
        return graph.op("Concat", *blocks, axis=0)

    @cached_property
    def codes_session(self) -> InferenceSession:
        graph = Graph(self.rules)
        graph.output("codes", self.add_codes(graph), FLOAT, len(self.features))
        return open_session(graph.serialize())

    @cached_property
    def dense_session(self) -> InferenceSession:
        graph = Graph()
        dense = self.add_dense(graph, graph.input("codes", FLOAT, len(self.features)))
        graph.output("dense", graph.op("Transpose", dense), FLOAT, len(self.dense_columns))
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
    threads: int = 1

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> Table:
        return take({name: self.table[name] for name in self.encoder.rules}, self.rows)

    @cached_property
    def codes(self) -> Floats:
        inputs, _ = read_table(self.cells, self.encoder.rules, Familiar())
        return run_in_batches(self.encoder.codes_session, inputs, self.threads)

    @cached_property
    def dense(self) -> Floats:
        return run_in_batches(self.encoder.dense_session, {"codes": self.codes}, self.threads)

    def encoded(self) -> "Features":
        """With its codes made now, for several threads to share."""
        _ = self.codes
        return self

    def map_dense(self, work: Callable[[Floats], Floats]) -> Floats:
        """`work` on the dense inputs, a few rows at a time so that they stay in the cache."""
        session, codes = self.encoder.dense_session, self.codes
        step = max(_CACHED_CELLS // len(self.encoder.dense_columns), _FEWEST_ROWS)

        def run(start: int) -> Floats:
            return work(session.run(None, {"codes": codes[start : start + step]})[0])

        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate(list(pool.map(run, range(0, len(codes), step))))

    def parts(self) -> Iterator["Features"]:
        """The rows in order, few enough at a time to hold their dense inputs."""
        count = len(self) * len(self.encoder.dense_columns) // _HELD_CELLS + 1
        return map(self.take, np.array_split(np.arange(len(self)), count))

    def take(self, places: Ints) -> "Features":
        taken = replace(self, rows=self.rows[places])
        if "codes" in vars(self):
            vars(taken)["codes"] = self.codes[places]
        return taken

    def sample(self, most: int) -> tuple["Features", Ints]:
        places = sample_rows(len(self), most)
        return self if len(places) == len(self) else self.take(places), places
