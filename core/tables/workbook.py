"""Read the sheet of an xlsx workbook that holds the table."""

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

_CELL = re.compile(rb'(?: r="|dimension ref="[A-Z]+\d+:)([A-Z]{1,3})(\d{1,9})"')
_CHECKED_BYTES = 256 * 1024
"""Of each part. A small file may not say where its sheets end, but a spreadsheet program does."""
_NEWER_ERROR = re.compile(rb"(<(?:\w+:)?v>)#(?!NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|N/A)[A-Z_]+!?<")
"""Such as #SPILL!. The parser gives up on a workbook that has one."""
_BYTES_PER_CELL = 32
LEADING_ZERO = r"^\s*0\d+\s*$"


def read_workbook(
    file: IO[bytes], wanted: Sequence[str], column_names: Sequence[str], limits: Limits
) -> tuple[Header, pl.DataFrame, list[str]]:
    """The header, the rows under it, and what the user should know of the choice of sheet."""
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
    body = sheets[name].slice(header.start)
    columns = [_restore_numbers(cells).alias(str(place)) for place, cells in enumerate(body)]
    if rounded := [
        at
        for at, cells in enumerate(body)
        if columns[at].dtype.is_numeric() and _may_be_rounded(cells)
    ]:
        exact = pl.DataFrame(book.load_sheet(name, header_row=None, dtypes="float")).slice(
            header.start
        )
        for at in rounded:
            columns[at] = exact.to_series(at).fill_null(columns[at]).alias(str(at))
    return header, pl.DataFrame(columns), notes


def _load(content: bytes) -> tuple[fastexcel.ExcelReader, dict[str, pl.DataFrame], set[str]]:
    """The workbook, its sheets as text, and the names of the hidden ones."""
    book, sheets, hidden = fastexcel.read_excel(content), {}, set()
    if not book.sheet_names:
        raise InputError("The workbook has no sheet. Save it again as xlsx or CSV.")
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        sheets[name] = pl.DataFrame(sheet)
        if sheet.visible != "visible":
            hidden.add(name)
    return book, sheets, hidden


def _with_known_errors(file: IO[bytes]) -> bytes:
    """The workbook with #N/A, which is a missing value, in place of each newer error."""
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy, "w") as mended:
        for name in dict.fromkeys(archive.namelist()):
            mended.writestr(name, _NEWER_ERROR.sub(rb"\1#N/A<", archive.read(name)))
    return copy.getvalue()


def _may_be_rounded(cells: pl.Series) -> bool:
    """As text, a workbook's numbers come with nine decimals at most."""
    return bool(cells.str.contains(r"\.\d{9}$").any() or (cells.count() and (cells == "0").all()))


def _check_size(file: IO[bytes], limits: Limits) -> None:
    """The parser holds a sheet's whole rectangle, so one far-off cell can take gigabytes."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        limits.check("bytes", sum(part.file_size for part in parts), "Unpacked, the workbook")
        for part in parts:
            with archive.open(part) as stream:
                cells = _CELL.findall(stream.read(_CHECKED_BYTES))
            if cells:
                last = max({letters for letters, _ in cells}, key=lambda own: (len(own), own))
                width = sum((char - 64) * 26**at for at, char in enumerate(reversed(last)))
                area = width * max(int(row) for _, row in cells) * _BYTES_PER_CELL
                limits.check("bytes", area, "Up to its last used cell, a sheet")


def _restore_numbers(cells: pl.Series) -> pl.Series:
    """A workbook's numbers are not text, so no guess at a decimal mark may change them."""
    # A number is never written with a leading zero, or with zeros after its last decimal.
    if not cells.str.contains(rf"{LEADING_ZERO}|\.\d*0$").any():
        whole = not cells.str.contains(r"[^\d-]").any()
        numbers = cells.cast(pl.Int64 if whole else pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
    return cells
