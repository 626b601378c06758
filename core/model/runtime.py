"""Run a trained model's ONNX file.

Reports and predictions both come from here, so what is measured is what is served. The file holds
a graph from a row's cells to its score, and a *card* of metadata that says how to read the cells.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
from pydantic import BaseModel
from pydantic_core import from_json

from core.arrays import Array, Bools, Floats
from core.datasets.outcome import ClassOutcome
from core.errors import FormatError
from core.model.inputs import FamiliarValues, Oddities, read_table
from core.model.probability import ProbabilityCurve
from core.tables.cells import Cell, Rule
from core.tables.columns import Table
from core.tables.names import find_columns, quote

METADATA_KEY = "fairsp"
"""The key in the ONNX file's metadata that holds the card, as JSON."""
MODEL_FORMAT = 1
"""The version of the model file's format. A file of any other version is refused."""
_DECISION_CUT = 0.5
"""A score from this value up is a positive decision. Training moves the scores, and never this cut,
so it is the same for every model."""
_BATCH_CELLS = 8_192
"""How many input cells go through the graph at once. This many stay in the processor's cache."""
_MIN_BATCH_ROWS = 256
"""The fewest rows in a batch, however wide the table. With fewer, the calls cost the most."""
_ARRAY_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
"""The NumPy type for each type of output that a graph may declare."""


class ModelCard(BaseModel):
    """What the file says of itself, beside the graph."""

    format: int = MODEL_FORMAT
    rules: dict[str, Rule]
    """For each input column, how its cells are read: as numbers, dates or categories."""
    outcome: ClassOutcome
    """The two classes that the model decides between."""
    ranges: dict[str, tuple[float, float]] = {}
    """For each number and date, the range outside which a value is far from the training rows'."""
    reference: dict[str, float | str] | None = None
    """A made-up row of typical values. A row's score is explained by comparison with this row's."""
    sensitive: list[str] = []
    """The inputs that are sensitive columns, such as sex. No response may repeat their values."""
    probability: ProbabilityCurve | None = None
    """The curve that turns a score into a calibrated chance of the positive label."""


def _read_card(model: onnx.ModelProto) -> ModelCard:
    """Return the file's card, and refuse an unknown format.

    This comes before the graph is loaded, since a later format's graph may not load at all.
    """
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    fields = from_json(metadata.get(METADATA_KEY, "{}"))
    if (version := fields.get("format")) != MODEL_FORMAT:
        raise FormatError(
            f"The model is stored in model format {quote(str(version))}, and this release reads "
            f"format {MODEL_FORMAT}. Upgrade FairSP."
        )
    return ModelCard.model_validate(fields)


def _known_categories(model: onnx.ModelProto) -> dict[str, frozenset[str]]:
    """Return, for each categorical input, the values that the graph's lookup table holds."""
    return {
        node.input[0]: frozenset(key.decode() for key in attribute.strings)
        for node in model.graph.node
        for attribute in node.attribute
        if attribute.name == "keys_strings"
    }


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    """Load a graph to run on one thread, exactly as it was written and with no log output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def run_in_batches(
    session: onnxruntime.InferenceSession, inputs: dict[str, Array], threads: int
) -> Array:
    """Return the graph's last output for all the rows, running small batches on several threads."""
    rows = len(next(iter(inputs.values())))
    step = max(
        _MIN_BATCH_ROWS,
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
    """A model file that is loaded, and ready to score rows."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        self.content, self._threads = content, threads
        parsed = onnx.load_from_string(content)
        self.card = _read_card(parsed)
        # The values that the model was trained on, so that others can be warned of.
        self.familiar = FamiliarValues(_known_categories(parsed), self.card.ranges)
        self._session = open_session(content)
        self._score_output = [self._session.get_outputs()[-1].name]

    def with_probability(self, curve: ProbabilityCurve) -> bytes:
        """Return the same file, with this probability curve added to its card."""
        parsed = onnx.load_from_string(self.content)
        card = self.card.model_copy(update={"probability": curve})
        onnx.helper.set_model_props(parsed, {METADATA_KEY: card.model_dump_json()})
        return bytes(parsed.SerializeToString())

    def decide(self, scores: Floats) -> Bools:
        """Return the model's decision for each of its scores: True for the positive class."""
        return scores >= _DECISION_CUT

    def score_table(
        self, table: Table, rules: dict[str, Rule] | None = None
    ) -> tuple[Floats, Oddities]:
        """Return each row's score, and a count of the cells that were missing or unfamiliar.

        `rules` replaces the card's, for a table that writes its numbers or dates another way.
        """
        inputs, oddities = read_table(table, rules or self.card.rules, self.familiar)
        return self.score_inputs(inputs), oddities

    def score_inputs(self, inputs: dict[str, Array]) -> Floats:
        """Return each row's score, from cells that have already been read into arrays."""
        if 0 < len(next(iter(inputs.values()))) <= _MIN_BATCH_ROWS:
            return np.asarray(self._session.run(self._score_output, inputs)[0])
        return run_in_batches(self._session, inputs, self._threads)

    def with_input_names(self, rows: Sequence[Mapping[str, Cell]]) -> list[Mapping[str, Cell]]:
        """Return the rows with each key renamed to the exact name of the input that it matches."""
        return [self._renamed(row, index) for index, row in enumerate(rows)]

    def _renamed(self, row: Mapping[str, Cell], index: int) -> Mapping[str, Cell]:
        """Rename the keys of one row, and refuse it if it lacks an input."""
        if row.keys() >= self.card.rules.keys():
            return row
        field = f"rows[{index}] lacks a feature (send null for a missing value)"
        keys = find_columns(self.card.rules, row, field)
        return {name: row[key] for name, key in zip(self.card.rules, keys, strict=True)}
