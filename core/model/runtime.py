"""Run a trained model's ONNX file. Reports and predictions both come from here."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
from pydantic import BaseModel
from pydantic_core import from_json

from core.arrays import Array, Floats
from core.datasets.outcome import ClassOutcome
from core.errors import FormatError
from core.model.inputs import Familiar, Oddities, read_table
from core.model.probability import ProbabilityCurve
from core.tables.cells import Cell, Rule
from core.tables.columns import Table
from core.tables.names import find_columns, quote

METADATA_KEY = "fairsp"
MODEL_FORMAT = 1
_BATCH_CELLS, _FEWEST_BATCH_ROWS = 8_192, 256
_ARRAY_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


class ModelCard(BaseModel):
    """What the file says of itself, beside the graph."""

    format: int = MODEL_FORMAT
    rules: dict[str, Rule]
    outcome: ClassOutcome
    ranges: dict[str, tuple[float, float]] = {}
    """For numbers and dates: a value outside this is far from those of the training rows."""
    reference: dict[str, float | str] | None = None
    """A made-up row of typical values, which reasons compare a row with."""
    sensitive: list[str] = []
    """The inputs that are the attribute."""
    probability: ProbabilityCurve | None = None


def _read_card(model: onnx.ModelProto) -> ModelCard:
    """Before the graph is loaded, since a later format's graph may not load at all."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    fields = from_json(metadata.get(METADATA_KEY, "{}"))
    if (found := fields.get("format")) != MODEL_FORMAT:
        raise FormatError(
            f"The model is stored in model format {quote(str(found))}, and this release reads "
            f"format {MODEL_FORMAT}. Upgrade FairSP."
        )
    return ModelCard.model_validate(fields)


def _known_categories(model: onnx.ModelProto) -> dict[str, frozenset[str]]:
    return {
        node.input[0]: frozenset(key.decode() for key in attribute.strings)
        for node in model.graph.node
        for attribute in node.attribute
        if attribute.name == "keys_strings"
    }


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def run_in_batches(
    session: onnxruntime.InferenceSession, inputs: dict[str, Array], threads: int
) -> Array:
    """The graph's last output. Small batches stay in the processor's cache."""
    rows = len(next(iter(inputs.values())))
    step = max(
        _FEWEST_BATCH_ROWS,
        _BATCH_CELLS // sum(math.prod(cells.shape[1:]) for cells in inputs.values()),
    )
    last = session.get_outputs()[-1]
    result = np.empty((rows, *last.shape[1:]), dtype=_ARRAY_TYPES[last.type])

    def run(start: int) -> None:
        batch = {name: cells[start : start + step] for name, cells in inputs.items()}
        result[start : start + step] = session.run([last.name], batch)[0]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(0, rows, step)))
    return result


class Model:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        self.content, self._threads = content, threads
        parsed = onnx.load_from_string(content)
        self.card = _read_card(parsed)
        self.familiar = Familiar(_known_categories(parsed), self.card.ranges)
        self._session = open_session(content)
        self._score = [self._session.get_outputs()[-1].name]

    def with_probability(self, curve: ProbabilityCurve) -> bytes:
        """The same file, with the curve in its card."""
        parsed, card = (
            onnx.load_from_string(self.content),
            self.card.model_copy(update={"probability": curve}),
        )
        onnx.helper.set_model_props(parsed, {METADATA_KEY: card.model_dump_json()})
        return bytes(parsed.SerializeToString())

    def label(self, score: float) -> str:
        return self.card.outcome.positive if score >= 0.5 else self.card.outcome.negative

    def score_table(
        self, table: Table, rules: dict[str, Rule] | None = None
    ) -> tuple[Floats, Oddities]:
        inputs, oddities = read_table(table, rules or self.card.rules, self.familiar)
        return self.score_inputs(inputs), oddities

    def score_inputs(self, inputs: dict[str, Array]) -> Floats:
        if 0 < len(next(iter(inputs.values()))) <= _FEWEST_BATCH_ROWS:
            return np.asarray(self._session.run(self._score, inputs)[0])
        return run_in_batches(self._session, inputs, self._threads)

    def with_own_names(self, rows: Sequence[Mapping[str, Cell]]) -> list[Mapping[str, Cell]]:
        return [self._own_names(row, place) for place, row in enumerate(rows)]

    def _own_names(self, row: Mapping[str, Cell], place: int) -> Mapping[str, Cell]:
        if row.keys() >= self.card.rules.keys():
            return row
        field = f"rows[{place}] lacks a feature (send null for a missing value)"
        found = find_columns(self.card.rules, row, field)
        return {name: row[given] for name, given in zip(self.card.rules, found, strict=True)}
