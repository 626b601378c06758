"""Write CSV that is safe to open in a spreadsheet, which would run some text as a formula."""

import io
from collections.abc import Iterable
from typing import Any

import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
"""Matches text that a spreadsheet may run: `=A1`, `+A1`, `-A1`, `@SUM(A1)`, or any that starts with
a tab or a carriage return."""
_NUMBER = r"(?i)^\s*[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|infinity|∞)\s*$"
"""Matches numbers, such as `-1,234.5`, `+1e3` and `-inf`, which are harmless despite their sign."""


def looks_like_formula(cells: pl.Series) -> pl.Series:
    """Return whether each cell is text that a spreadsheet would run as a formula."""
    return (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)


def escape_formulas(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""
    if cells.dtype != pl.String or not (formulas := looks_like_formula(cells)).any():
        return cells
    return ("'" + cells).zip_with(formulas, cells)


def csv_header(names: Iterable[str]) -> bytes:
    """Return a CSV line of column names, with any that looks like a formula escaped."""
    return csv_rows(escape_formulas(pl.Series([name])) for name in names)


def csv_rows(columns: Iterable[pl.Series], separator: str = ",") -> bytes:
    """Return the columns as CSV lines, with no header.

    Formulas are not escaped here, so pass users' text through `escape_formulas` first.
    """
    rows = io.BytesIO()
    frame = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)})
    frame.write_csv(rows, include_header=False, separator=separator)
    return rows.getvalue()


def records_to_csv(records: list[dict[str, Any]]) -> bytes:
    """Return CSV with a header and a row for each record, and with formulas escaped."""
    frame = pl.DataFrame(records, infer_schema_length=None)
    return csv_header(frame.columns) + csv_rows(map(escape_formulas, frame))
