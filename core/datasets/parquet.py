"""The Parquet file that stores a dataset's rows."""

import io
from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Array
from core.datasets.attribute import Attribute, Probabilities
from core.datasets.dataset import Dataset, Description, Rows
from core.datasets.summary import Summary
from core.errors import FormatError
from core.fairness.sampling import Sampling
from core.tables.columns import Table, map_columns
from core.tables.names import quote

_FORMAT_KEY = "fairsp_format"
_FORMATS = ("1", "2")
"""Format 1 has no mark, and no columns of sampling, spellings, sets or probabilities."""
_SAMPLE = 2_000
_SAMPLING_COLUMNS = ("weights", "counts", "people", "clusters")


def to_frame(rows: Rows) -> pl.DataFrame:
    """Columns are named by place, since polars reads some names as patterns."""
    columns = {f"column_{place}": cells for place, cells in enumerate(rows.table.values())}
    for place, name in enumerate([*rows.table, *(own.name for own in rows.attribute.columns)]):
        if name in rows.spelt:
            columns[f"spelt_{place}"] = rows.spelt[name]
    columns["label"] = pl.Series(rows.labels)
    matrices: dict[str, Array] = {"reported": rows.attribute.answers, "clean": rows.attribute.clean}
    if rows.truth is not None:
        matrices["truth"] = rows.truth.answers
    if rows.attribute.probabilities is not None:
        matrices["probability"] = rows.attribute.probabilities.values
    if rows.attribute.subsets is not None:
        columns["sets"] = pl.Series(rows.attribute.subsets.sets)
    for name, matrix in matrices.items():
        columns |= {f"{name}_{place}": pl.Series(row) for place, row in enumerate(matrix.T)}
    for name in _SAMPLING_COLUMNS:
        if (values := getattr(rows.sampling, name)) is not None:
            columns[name] = pl.Series(values)
    return pl.DataFrame(columns)


def compacted(table: Table) -> Table:
    """With categories as codes, which are several times quicker to reorder and write than text.

    The codes follow the sorted values. In the order of first appearance, they would betray it.
    """

    def compact(_: str, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String or 2 * cells.head(_SAMPLE).n_unique() > _SAMPLE:
            return cells
        return cells.cast(pl.Enum(cells.unique().drop_nulls().sort()))

    return map_columns(compact, table)


def write_table(dataset: Dataset) -> io.BytesIO:
    file = io.BytesIO()
    to_frame(dataset).write_parquet(
        file, compression="lz4", statistics=False, metadata={_FORMAT_KEY: _FORMATS[-1]}
    )
    file.seek(0)
    return file


def read_table(content: bytes, description: Description) -> Dataset:
    found = pl.read_parquet_metadata(content).get(_FORMAT_KEY, "1")
    if found not in _FORMATS:
        raise FormatError(
            f"The dataset is stored in table format {quote(found)}, and this release reads formats "
            f"up to {_FORMATS[-1]}. Upgrade FairSP."
        )
    frame = pl.read_parquet(content).with_columns(pl.selectors.enum().cast(pl.String))
    rows = _from_frame(frame, description.summary)
    return Dataset(**vars(rows), spec=description.spec, summary=description.summary)


def _from_frame(frame: pl.DataFrame, summary: Summary) -> Rows:
    def matrix(name: str) -> Array:
        places = range(len(summary.sensitive))
        return np.column_stack([frame[f"{name}_{place}"].to_numpy() for place in places])

    stored = [column.name for column in summary.columns if column.name in summary.rules]
    table = {name: frame[f"column_{place}"] for place, name in enumerate(stored)}
    names = [*stored, *(column.name for column in summary.sensitive)]
    spelt = {n: frame[f"spelt_{at}"] for at, n in enumerate(names) if f"spelt_{at}" in frame}
    attribute = Attribute(
        summary.sensitive, matrix("reported"), matrix("clean"), summary.disclosure
    )
    if summary.proxied_column is not None:
        values = frame.select(pl.selectors.starts_with("probability_")).to_numpy(order="c")
        attribute = replace(attribute, probabilities=Probabilities(summary.proxied_column, values))
    truth = None
    if "truth_0" in frame:
        truth = replace(attribute, answers=matrix("truth")).taken_as_true()
    if "sets" in frame:
        attribute = attribute.with_sets(frame["sets"].to_numpy())
    sampled = {name: frame[name].to_numpy() for name in _SAMPLING_COLUMNS if name in frame}
    sampling = Sampling(frame.height, **sampled)
    return Rows(table, frame["label"].to_numpy(), attribute, sampling, truth, spelt=spelt)
