"""Read the sheet of an xlsx workbook that holds the table.

A workbook is a zip of XML files, called *parts*. Its sheets are first loaded as text, to find the
header, and then columns of numbers are turned back into numbers.
"""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import IO

import fastexcel
import polars as pl

from core.errors import InputError
from core.limits import Limits
from core.tables.header import SEARCHED_ROWS, Header, locate_header
from core.tables.names import quote_all

_CELL_ADDRESS = re.compile(rb'(?: r="|dimension ref="[A-Z]+\d+:)([A-Z]{1,3})(\d{1,9})"')
"""Matches the address of a cell, ` r="AB12"`, or of a sheet's last cell, `dimension ref="A1:AB12"`.
It captures the column's letters and the row's number."""
_CHECKED_BYTES = 256 * 1024
"""How much of each part is searched for addresses. A small file may not say where its sheets end,
but a spreadsheet program says so at the start."""
_NEWER_ERROR = re.compile(rb"(<(?:\w+:)?v>)#(?!NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|N/A)[A-Z_]+!?<")
"""Matches a cell's value that is one of Excel's newer errors, such as `<v>#SPILL!<`. The parser
gives up on a workbook that has one."""
_BYTES_PER_CELL = 32
"""The memory that the parser is taken to need for each cell of a sheet, even an empty one."""
LEADING_ZERO = r"^\s*0\d+\s*$"
"""Matches digits with a leading zero, such as `007`, which are a code and not a number."""


def read_workbook(
    file: IO[bytes], wanted: Sequence[str], column_names: Sequence[str], limits: Limits
) -> tuple[Header, pl.DataFrame, list[str]]:
    """Return the table's header, the rows under it, and notes for the user on the choice of sheet.

    The chosen sheet is the one whose header has the most `wanted` names. Ties go to a visible
    sheet, and then to the longest. `column_names` names every column of a sheet that has no header.
    The columns of the result are named "0", "1" and so on.
    """
    try:
        _check_size(file, limits)
        file.seek(0)
        try:
            book, sheets, hidden = _load(file.read())
        except fastexcel.FastExcelError:
            book, sheets, hidden = _load(_with_known_errors(file))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PanicException):
        raise InputError(
            "The file is not a readable xlsx workbook. Save it again as xlsx or CSV."
        ) from None
    headers = {
        name: locate_header(
            [[cell or "" for cell in row] for row in sheet.head(SEARCHED_ROWS).rows()],
            wanted,
            column_names,
        )
        for name, sheet in sheets.items()
    }
    name = max(
        headers, key=lambda name: (headers[name].fit[0], name not in hidden, sheets[name].height)
    )
    header = headers[name]
    alike = [other for other in headers if other != name and headers[other].names == header.names]
    notes = [f"Only the sheet {name!r} was read, and not {quote_all(alike)}."] if alike else []
    if name in hidden:
        notes.append(
            f"The sheet {name!r} was read, although it is hidden. No other has the columns."
        )
    if column_names and sheets[name].width != len(column_names):
        raise InputError(
            f"column_names lists {len(column_names)} columns; the sheet has {sheets[name].width}."
        )
    return header, _typed_rows(book, name, sheets[name], header.start), notes


def _typed_rows(
    book: fastexcel.ExcelReader, sheet_name: str, sheet_text: pl.DataFrame, start: int
) -> pl.DataFrame:
    """Return a sheet's rows from `start` on, with its numbers as numbers in full precision."""
    body = sheet_text.slice(start)
    columns = [_restore_numbers(cells).alias(str(index)) for index, cells in enumerate(body)]
    rounded = [
        index
        for index, cells in enumerate(body)
        if columns[index].dtype.is_numeric() and _may_be_rounded(cells)
    ]
    if rounded:
        as_floats = book.load_sheet(sheet_name, header_row=None, dtypes="float")
        exact = pl.DataFrame(as_floats).slice(start)
        for index in rounded:
            columns[index] = exact.to_series(index).fill_null(columns[index]).alias(str(index))
    return pl.DataFrame(columns)


def _load(content: bytes) -> tuple[fastexcel.ExcelReader, dict[str, pl.DataFrame], set[str]]:
    """Return the parsed workbook, its sheets as text, and the names of the hidden ones."""
    book = fastexcel.read_excel(content)
    sheets = {}
    hidden = set()
    if not book.sheet_names:
        raise InputError("The workbook has no sheet. Save it again as xlsx or CSV.")
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        sheets[name] = pl.DataFrame(sheet)
        if sheet.visible != "visible":
            hidden.add(name)
    return book, sheets, hidden


def _with_known_errors(file: IO[bytes]) -> bytes:
    """Return a copy of the workbook with #N/A, a missing value, in place of each newer error."""
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy, "w") as mended:
        for name in dict.fromkeys(archive.namelist()):
            mended.writestr(name, _NEWER_ERROR.sub(rb"\1#N/A<", archive.read(name)))
    return copy.getvalue()


def _may_be_rounded(cells: pl.Series) -> bool:
    """Return whether a column of numbers may have lost digits when it was loaded as text.

    The text has nine decimals at most, so look for cells like `0.123456789`, or for nothing but
    zeros, which may be tiny numbers.
    """
    return bool(cells.str.contains(r"\.\d{9}$").any() or (cells.count() and (cells == "0").all()))


def _check_size(file: IO[bytes], limits: Limits) -> None:
    """Refuse a workbook that would take too much memory to parse.

    The parser holds a sheet's whole rectangle, so one far-off cell can take gigabytes.
    """
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        limits.check("bytes", sum(part.file_size for part in parts), "Unpacked, the workbook")
        for part in parts:
            with archive.open(part) as stream:
                cells = _CELL_ADDRESS.findall(stream.read(_CHECKED_BYTES))
            if cells:
                width = max(map(_column_number, {letters for letters, _ in cells}))
                area = width * max(int(row) for _, row in cells) * _BYTES_PER_CELL
                limits.check("bytes", area, "Up to its last used cell, a sheet")


def _column_number(letters: bytes) -> int:
    """Return the number of a spreadsheet's column: 1 for A, 26 for Z and 27 for AA."""
    return sum((char - ord("A") + 1) * 26**power for power, char in enumerate(reversed(letters)))


def _restore_numbers(cells: pl.Series) -> pl.Series:
    """Return a column as numbers if all its cells were numbers in the workbook, or else as it is.

    Left as text, they could be changed by a later guess at the decimal mark.
    """
    # The parser never writes a number as `007` or `1.50`, so such cells were text.
    if not cells.str.contains(rf"{LEADING_ZERO}|\.\d*0$").any():
        whole = not cells.str.contains(r"[^\d-]").any()  # Only digits and signs, as in `-12`.
        numbers = cells.cast(pl.Int64 if whole else pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
    return cells
