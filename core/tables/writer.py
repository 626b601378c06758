"""Write CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Iterable
from typing import Any

import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*$"


def looks_like_formula(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)


def as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""
    if cells.dtype != pl.String or not (formulas := looks_like_formula(cells)).any():
        return cells
    return ("'" + cells).zip_with(formulas, cells)


def csv_header(names: Iterable[str]) -> bytes:
    return csv_rows(as_text(pl.Series([name])) for name in names)


def csv_rows(columns: Iterable[pl.Series], separator: str = ",") -> bytes:
    """The cells as they are. Pass users' text through `as_text` first."""
    rows = io.BytesIO()
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})
    frame.write_csv(rows, include_header=False, separator=separator)
    return rows.getvalue()


def records_to_csv(records: list[dict[str, Any]]) -> bytes:
    frame = pl.DataFrame(records, infer_schema_length=None)
    return csv_header(frame.columns) + csv_rows(map(as_text, frame))
