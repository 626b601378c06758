"""Run a trained model's ONNX file. Reports and predictions both come from here."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
from pydantic import BaseModel
from pydantic_core import from_json

from core.arrays import Array, Floats
from core.datasets.binary import Outcome
from core.errors import FormatError
from core.tables.cells import Cell, Rule, means_no_number, read_category, read_number
from core.tables.columns import Table, read_categories, read_numbers
from core.tables.names import find_columns, quote

METADATA_KEY = "fairsp"
MODEL_FORMAT = 1
_BATCH_CELLS = 8_192
_ARRAY_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_LARGEST = float(np.finfo(np.float32).max)


class ModelCard(BaseModel):
    """What the file says of itself, beside the graph."""

    format: int = MODEL_FORMAT
    rules: dict[str, Rule]
    outcome: Outcome


def _read_card(content: bytes) -> ModelCard:
    """Before the graph is loaded, since a later format's graph may not load at all."""
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(content).metadata_props}
    fields = from_json(metadata.get(METADATA_KEY, "{}"))
    if (found := fields.get("format")) != MODEL_FORMAT:
        raise FormatError(
            f"The model is stored in model format {quote(str(found))}, and this release reads "
            f"format {MODEL_FORMAT}. Upgrade FairSP."
        )
    return ModelCard.model_validate(fields)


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
    step = max(256, _BATCH_CELLS // sum(math.prod(cells.shape[1:]) for cells in inputs.values()))
    last = session.get_outputs()[-1]
    result = np.empty((rows, *last.shape[1:]), dtype=_ARRAY_TYPES[last.type])

    def run(start: int) -> None:
        batch = {name: cells[start : start + step] for name, cells in inputs.items()}
        result[start : start + step] = session.run([last.name], batch)[0]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(0, rows, step)))
    return result


def read_inputs(table: Table, rules: dict[str, Rule]) -> tuple[dict[str, Array], Counter[str]]:
    """A table's columns as the graph takes them, and the count of unreadable cells in each."""
    inputs: dict[str, Array] = {}
    strays: Counter[str] = Counter()
    found = find_columns(rules, table, "The model needs a feature")
    for (name, rule), column in zip(rules.items(), found, strict=True):
        if rule.kind == "category":
            inputs[name] = read_categories(table[column], rule)
        else:
            numbers, strays[name] = read_numbers(table[column], rule)
            inputs[name] = _single_precision(numbers)
    return inputs, +strays


def _single_precision(numbers: Floats) -> Floats:
    return np.minimum(np.maximum(numbers, -_LARGEST), _LARGEST).astype(np.float32)


def stray_warnings(strays: Counter[str]) -> list[str]:
    return [
        f"Cells of {quote(name)} that could not be read were taken as missing: {count:,}."
        for name, count in strays.items()
    ]


class Model:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        self.size, self._threads = len(content), threads
        self.card = _read_card(content)
        self._session = open_session(content)
        self._score = [self._session.get_outputs()[-1].name]
        rules = self.card.rules.items()
        self._numbers = {name: rule for name, rule in rules if rule.kind != "category"}
        self._categories = {name: rule for name, rule in rules if rule.kind == "category"}

    def label(self, score: float) -> str:
        return self.card.outcome.positive if score >= 0.5 else self.card.outcome.negative

    def score_table(
        self, table: Table, rules: dict[str, Rule] | None = None
    ) -> tuple[Floats, Counter[str]]:
        inputs, strays = read_inputs(table, rules or self.card.rules)
        return run_in_batches(self._session, inputs, self._threads), strays

    def score_rows(self, rows: Sequence[Mapping[str, Cell]]) -> tuple[list[float], Counter[str]]:
        rows = [self._own_names(row, place) for place, row in enumerate(rows)]
        numbers = [[read_number(row[n], rule) for row in rows] for n, rule in self._numbers.items()]
        texts = [
            [read_category(row[n], rule) for row in rows] for n, rule in self._categories.items()
        ]
        inputs: dict[str, Array] = {
            **dict(zip(self._numbers, _single_precision(np.array(numbers)), strict=True)),
            **dict(zip(self._categories, np.array(texts, dtype=object), strict=True)),
        }
        strays = Counter(
            name
            for name, values in zip(self._numbers, numbers, strict=True)
            for row, value in zip(rows, values, strict=True)
            if math.isnan(value) and not means_no_number(str(row[name]))
        )
        if len(rows) > 256:
            return run_in_batches(self._session, inputs, self._threads).tolist(), strays
        return self._session.run(self._score, inputs)[0].tolist(), strays

    def _own_names(self, row: Mapping[str, Cell], place: int) -> Mapping[str, Cell]:
        if row.keys() >= self.card.rules.keys():
            return row
        field = f"rows[{place}] lacks a feature (send null for a missing value)"
        found = find_columns(self.card.rules, row, field)
        return {name: row[given] for name, given in zip(self.card.rules, found, strict=True)}
