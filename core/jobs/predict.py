"""Score a user's rows, or a file, with a trained model."""

from collections import Counter
from typing import IO

import polars as pl
from pydantic_core import to_json

from core.datasets.spec import split_names
from core.fields import Strict
from core.limits import Limits
from core.model.inputs import Oddities, describe_oddities
from core.model.runtime import Model
from core.tables.cells import Cell, DecimalMark
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_column, find_columns
from core.tables.reader import TableFile
from core.tables.writer import as_text, csv_header, csv_rows


class FileFields(Strict):
    id_column: str | None = None
    """A column to copy into the result."""
    column_names: str | None = None
    """Comma-separated names, for a file with no header."""
    decimal: DecimalMark | None = None
    """The file's decimal mark, where it is not the training file's."""
    day_first: bool | None = None
    """The file's order of day and month, where it is not the training file's."""


def predict_rows(model: Model, rows: list[dict[str, Cell]]) -> bytes:
    """The answer as JSON."""
    scores, oddities = model.score_rows(rows)
    predictions = [{"label": model.label(score), "score": score} for score in scores]
    return to_json({"predictions": predictions, "warnings": describe_oddities(oddities)})


def predict_table(
    model: Model, file: IO[bytes], form: FileFields, limits: Limits, output: IO[bytes]
) -> list[str]:
    """Write CSV to `output`, and return any warnings."""
    features, outcome = list(model.card.rules), model.card.outcome
    source = TableFile(file, features, column_names=split_names(form.column_names), limits=limits)
    find_columns(features, source.names, "The model needs a feature")
    copied = [find_column(form.id_column, source.names, "id_column")] if form.id_column else []
    output.write(
        csv_header([*(f"{n}_" if n in ("label", "score") else n for n in copied), "label", "score"])
    )
    labels = as_text(pl.Series([outcome.negative, outcome.positive]))
    oddities: Oddities = Counter()
    stated, rules = Conventions(source.separator, form.decimal, form.day_first), None
    for batch in source.batches():
        rules = rules or rules_for_file(batch, model.card.rules, stated)
        scores, in_batch = model.score_table(batch, rules)
        oddities += in_batch
        ids = [as_text(batch[name]) for name in copied]
        output.write(
            csv_rows([*ids, labels.gather((scores >= 0.5).astype(int)), pl.Series(scores)])
        )
    return source.notes + describe_oddities(oddities)
