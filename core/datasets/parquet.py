"""Write and read the Parquet file that stores a dataset's rows.

docs/architecture.md lists the file's columns, under "What is stored".
"""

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
"""The key in the file's metadata that holds the version of the table format."""
_FORMATS = ("1", "2")
"""The table formats that can be read. The last is the one that is written. Format 1 has no version
in its metadata. It also lacks the columns for sampling, for cells' original text (`spelt`), for
jointly randomized answers (`sets`), and for estimated probabilities of each group."""
_SAMPLED_CELLS = 2_000
"""How many cells of a text column are looked at, to see whether its values repeat. This many are
quick to count, and a wrong guess costs only time."""
_SAMPLING_COLUMNS = ("weights", "counts", "people", "clusters")
"""The fields of a `Sampling` that have a value for each row. Each is stored under its own name."""


def to_frame(rows: Rows) -> pl.DataFrame:
    """Return the rows as one frame, laid out as the file is.

    Its columns are named by their index, since polars reads some of users' names as patterns. For
    each sensitive column, `reported` is the group that a person gave, `clean` is whether it is free
    of random noise, and `truth` is their true group, which only a simulation keeps.
    """
    columns = {f"column_{index}": cells for index, cells in enumerate(rows.table.values())}
    for index, name in enumerate(
        [*rows.table, *(column.name for column in rows.attribute.columns)]
    ):
        if name in rows.spelt:
            columns[f"spelt_{index}"] = rows.spelt[name]
    columns["label"] = pl.Series(rows.labels)
    matrices: dict[str, Array] = {"reported": rows.attribute.answers, "clean": rows.attribute.clean}
    if rows.truth is not None:
        matrices["truth"] = rows.truth.answers
    if rows.attribute.probabilities is not None:
        matrices["probability"] = rows.attribute.probabilities.values
    if rows.attribute.subsets is not None:
        columns["sets"] = pl.Series(rows.attribute.subsets.sets)
    for name, matrix in matrices.items():
        columns |= {f"{name}_{index}": pl.Series(row) for index, row in enumerate(matrix.T)}
    for name in _SAMPLING_COLUMNS:
        if (values := getattr(rows.sampling, name)) is not None:
            columns[name] = pl.Series(values)
    return pl.DataFrame(columns)


def compacted(table: Table) -> Table:
    """Return the table with its repeated texts as codes, which are several times quicker to
    reorder and write.

    The codes follow the sorted values. Codes in order of first appearance would betray the
    order of the uploaded rows, which may be sorted by group.
    """

    def compact(_: str, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String or 2 * cells.head(_SAMPLED_CELLS).n_unique() > _SAMPLED_CELLS:
            return cells
        return cells.cast(pl.Enum(cells.unique().drop_nulls().sort()))

    return map_columns(compact, table)


def write_table(dataset: Dataset) -> io.BytesIO:
    """Return the dataset's rows as a Parquet file in memory, in the newest format."""
    file = io.BytesIO()
    to_frame(dataset).write_parquet(
        file, compression="lz4", statistics=False, metadata={_FORMAT_KEY: _FORMATS[-1]}
    )
    file.seek(0)
    return file


def read_table(content: bytes, description: Description) -> Dataset:
    """Read a stored file, with the description that the database holds for it."""
    version = pl.read_parquet_metadata(content).get(_FORMAT_KEY, "1")
    if version not in _FORMATS:
        raise FormatError(
            f"The dataset is stored in table format {quote(version)}, and this release reads "
            f"formats up to {_FORMATS[-1]}. Upgrade FairSP."
        )
    frame = pl.read_parquet(content).with_columns(pl.selectors.enum().cast(pl.String))
    rows = _from_frame(frame, description.summary)
    return Dataset(**vars(rows), spec=description.spec, summary=description.summary)


def _from_frame(frame: pl.DataFrame, summary: Summary) -> Rows:
    """Undo `to_frame`. The summary gives the columns their names back."""

    def matrix(name: str) -> Array:
        indices = range(len(summary.sensitive))
        return np.column_stack([frame[f"{name}_{index}"].to_numpy() for index in indices])

    stored = [column.name for column in summary.columns if column.name in summary.rules]
    table = {name: frame[f"column_{index}"] for index, name in enumerate(stored)}
    names = [*stored, *(column.name for column in summary.sensitive)]
    spelt = {
        name: frame[f"spelt_{index}"]
        for index, name in enumerate(names)
        if f"spelt_{index}" in frame
    }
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
