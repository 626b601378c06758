"""Turn the caller's tables into files for the service, and its CSV answers into tables.

pandas is imported only if the caller uses it.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Table: TypeAlias = "pd.DataFrame | pl.DataFrame | pl.LazyFrame | str | os.PathLike[str] | IO[bytes]"
"""What can be uploaded: a data frame, or a file in any format that the service reads."""
Library = Literal["pandas", "polars"]
ROW_NUMBER = "fairsp row"
"""The name of the column of row numbers that `as_file` can add."""


def library_of(table: object) -> Library | None:
    """Return the library that a data frame belongs to, without importing it, or None for a file."""
    packages = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    if "pandas" in packages:
        return "pandas"
    return "polars" if "polars" in packages else None


def _from_pandas(frame: Any) -> "pl.DataFrame":
    """Convert a pandas frame to polars. Columns of numpy numbers or booleans keep their type, and
    the others become text.

    polars' own conversion needs pyarrow, and refuses a column of mixed types.
    """
    import polars as pl

    def convert(name: object, cells: Any) -> pl.Series:
        if type(cells.dtype).__module__.startswith("numpy") and cells.dtype.kind in "biuf":
            return pl.Series(str(name), cells.to_numpy(), nan_to_null=True)
        texts = cells.astype("string").to_numpy(dtype=object, na_value=None)
        return pl.Series(str(name), texts.tolist(), dtype=pl.String)

    return pl.DataFrame([convert(name, cells) for name, cells in frame.items()])


@contextmanager
def as_file(table: Any, *, numbered: bool = False) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield a table's file name and its open file. A data frame is written as Parquet, in memory.

    With `numbered`, a frame gets a column of row numbers, so that no row is wholly blank and is
    skipped.
    """
    if isinstance(table, str | os.PathLike):
        with Path(table).open("rb") as file:
            yield Path(table).name, file
    elif library := library_of(table):
        frame = _from_pandas(table) if library == "pandas" else table.lazy().collect()
        if numbered:
            frame = frame.with_row_index(ROW_NUMBER)
        written = io.BytesIO()
        frame.write_parquet(written, compression="lz4")
        yield "table", written
    elif hasattr(table, "read"):
        yield Path(str(getattr(table, "name", "table"))).name, table
    else:
        raise TypeError(
            f"Give a pandas or polars table, or a path. This is a {type(table).__name__}."
        )


def read_csv(content: bytes, library: Library, *, text_columns: list[str]) -> Any:
    """Read CSV into a table of `library`. `text_columns` stay text, and any other column that is
    empty holds numbers."""
    if library == "pandas":
        import pandas as pd

        types = dict.fromkeys(text_columns, "string")
        return pd.read_csv(io.BytesIO(content), dtype=types, keep_default_na=False, na_values=[""])
    import polars as pl

    names = pl.read_csv(content, n_rows=0).columns
    overrides = {name: pl.String for name in text_columns if name in names}
    table = pl.read_csv(content, schema_overrides=overrides, infer_schema_length=None)
    empty = [
        column.name
        for column in table
        if column.null_count() == len(column) and column.name not in text_columns
    ]
    return table.cast(dict.fromkeys(empty, pl.Float64))
