"""Turn a table's columns into a model's numeric inputs, in the first part of its ONNX graph.

Columns become *codes*, one number per feature, which trees take. Codes become *dense* inputs from 0
to 1, which networks and linear models take. A category's dense inputs are one-hot. A number's are
*ramps*, each of which rises from 0 to 1 between two neighbouring *knots* in its range.

Training gets its features from the same nodes, so it sees just what the exported model will.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from onnxruntime import InferenceSession

from core.arrays import Floats, Ints, sample_rows
from core.model.graph import FLOAT, ML, STRING, Graph
from core.model.inputs import FamiliarValues, read_table, single_precision
from core.model.runtime import open_session, run_in_batches
from core.model.schema import CategoryFeature, Feature
from core.tables.cells import Rule, missing_numbers
from core.tables.columns import Table, take

_MAX_HELD_CELLS = 10_000_000
"""Roughly the most dense inputs in one of `Features.parts`. In single precision they take 40 MB."""
_CACHED_CELLS = 250_000
"""How many dense inputs `Features.map_dense` makes at a time: few enough for the CPU's cache."""
_MIN_BATCH_ROWS = 256
"""The fewest rows that `Features.map_dense` takes at a time, since each call has an overhead."""


@dataclass(frozen=True)
class Encoder:
    """Builds the graph nodes that encode a list of features.

    The `add_` methods add nodes to a graph, and return the name of their result.
    """

    features: list[Feature]

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """The rule for reading the cells of each column that the features come from."""
        return {feature.name: feature.rule for feature in self.features}

    @cached_property
    def categorical(self) -> list[int]:
        """The indices of the features that are categories."""
        return [
            index
            for index, feature in enumerate(self.features)
            if isinstance(feature, CategoryFeature)
        ]

    @cached_property
    def dense_columns(self) -> list[str]:
        """For each dense input, the name of the column that it comes from. Numbers come first."""
        ordered = sorted(self.features, key=lambda feature: isinstance(feature, CategoryFeature))
        return [feature.name for feature in ordered for _ in range(feature.width)]

    def add_codes(self, graph: Graph) -> str:
        """Add the graph's inputs, and nodes that turn them into a column of codes per feature."""
        rows = [
            graph.op("Unsqueeze", _add_code(graph, feature), np.array([0]))
            for feature in self.features
        ]
        return graph.op("Transpose", graph.op("Concat", *rows, axis=0))

    def add_dense(self, graph: Graph, codes: str) -> str:
        """Add the nodes that turn codes into dense inputs.

        The result is transposed: it has a row for each dense input, and a column for each row of
        the table. That is because onnxruntime copies contiguous blocks far quicker than single
        cells.
        """
        feature_count = len(self.features)
        by_feature = graph.op("Transpose", codes)
        fills = np.zeros((feature_count, 1), dtype=np.float32)
        ramps: list[tuple[int, float, float]] = []  # Each one's feature index, start and slope.
        one_hots: list[tuple[int, int]] = []  # Each one's feature index, and its category's code.
        for index, feature in enumerate(self.features):
            if isinstance(feature, CategoryFeature):
                one_hots += [(index, code + 1) for code in range(feature.width)]
                continue
            fills[index] = feature.fill
            knots = feature.knots.astype(np.float64)
            slopes = np.minimum(1 / np.diff(knots), 1e30)
            ramps += [(index, *ramp) for ramp in zip(knots[:-1], slopes, strict=True)]
            if feature.flag_missing:
                # The flags follow the features in `flagged`. This ramp passes one on unchanged.
                ramps.append((feature_count + index, 0, 1))

        def gather(values: str, entries: Sequence[tuple[float, ...]]) -> tuple[str, Floats]:
            """Return the row of `values` that each ramp or one-hot input reads, and its parameters.

            An entry is the index of that row, followed by the parameters.
            """
            sources, *parameters = np.array(entries, dtype=np.float32).T
            gathered = graph.op("Gather", values, sources.astype(np.int64))
            return gathered, np.array(parameters)[:, :, None]

        blocks = []
        if ramps:
            missing = graph.op("IsNaN", by_feature)
            filled = graph.op("Where", missing, fills, by_feature)
            flagged = graph.op("Concat", filled, graph.op("Cast", missing, to=FLOAT), axis=0)
            values, (starts, steepness) = gather(flagged, ramps)
            ramp = graph.op("Mul", graph.op("Sub", values, starts), steepness)
            blocks.append(graph.op("Clip", ramp, np.float32(0), np.float32(1)))
        if one_hots:
            values, (hot_codes,) = gather(by_feature, one_hots)
            blocks.append(graph.op("Cast", graph.op("Equal", values, hot_codes), to=FLOAT))
        return graph.op("Concat", *blocks, axis=0)

    @cached_property
    def codes_session(self) -> InferenceSession:
        """An onnxruntime session that turns columns into codes."""
        graph = Graph(self.rules)
        graph.output("codes", self.add_codes(graph), FLOAT, len(self.features))
        return open_session(graph.serialize())

    @cached_property
    def dense_session(self) -> InferenceSession:
        """An onnxruntime session that turns codes into dense inputs, with a column per input."""
        graph = Graph()
        dense = self.add_dense(graph, graph.input("codes", FLOAT, len(self.features)))
        graph.output("dense", graph.op("Transpose", dense), FLOAT, len(self.dense_columns))
        return open_session(graph.serialize())


def _add_code(graph: Graph, feature: Feature) -> str:
    """Add one feature's input, and the nodes that turn it into its code.

    A category's code is its position among the known categories, from 1, or 0 if it is unknown. A
    number's code is its value. For a date's weekly or yearly feature, it is the day within that
    cycle.
    """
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
    for code in missing_numbers(feature.rule):  # For those who run the file without FairSP.
        is_code = graph.op("Equal", value, single_precision(np.array(code)))
        value = graph.op("Where", is_code, np.float32(np.nan), value)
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
    """The indices of the rows in `table`."""
    threads: int = 1

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> Table:
        """The rows as the table has them, in the columns that the encoder uses."""
        return take({name: self.table[name] for name in self.encoder.rules}, self.rows)

    @cached_property
    def codes(self) -> Floats:
        """The rows' codes, with a column per feature."""
        inputs, _ = read_table(self.cells, self.encoder.rules, FamiliarValues())
        return run_in_batches(self.encoder.codes_session, inputs, self.threads)

    @cached_property
    def dense(self) -> Floats:
        """The rows' dense inputs, with a column per input."""
        return run_in_batches(self.encoder.dense_session, {"codes": self.codes}, self.threads)

    def encoded(self) -> "Features":
        """Compute the codes at once and return self, so that several threads can share them."""
        _ = self.codes
        return self

    def map_dense(self, work: Callable[[Floats], Floats]) -> Floats:
        """Apply `work` to the dense inputs, a few rows at a time, and concatenate its results.

        The inputs then stay in the processor's cache.
        """
        session = self.encoder.dense_session
        codes = self.codes
        step = max(_CACHED_CELLS // len(self.encoder.dense_columns), _MIN_BATCH_ROWS)

        def run(start: int) -> Floats:
            return work(session.run(None, {"codes": codes[start : start + step]})[0])

        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate(list(pool.map(run, range(0, len(codes), step))))

    def parts(self) -> Iterator["Features"]:
        """Split the rows, in order, into parts whose dense inputs fit in memory."""
        count = len(self) * len(self.encoder.dense_columns) // _MAX_HELD_CELLS + 1
        return map(self.take, np.array_split(np.arange(len(self)), count))

    def take(self, indices: Ints) -> "Features":
        """Return the rows with these indices among the present ones, reusing any computed codes."""
        taken = replace(self, rows=self.rows[indices])
        if "codes" in vars(self):  # Where `cached_property` keeps its value.
            vars(taken)["codes"] = self.codes[indices]
        return taken

    def sample(self, max_rows: int) -> tuple["Features", Ints]:
        """Return a repeatable sample of up to `max_rows` rows, and their indices in `self.rows`."""
        indices = sample_rows(len(self), max_rows)
        sampled = self if len(indices) == len(self) else self.take(indices)
        return sampled, indices
