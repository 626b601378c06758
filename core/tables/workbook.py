"""Read the sheet of an xlsx workbook that holds the table."""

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

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_BYTES_PER_CELL = 32
LEADING_ZERO = r"^\s*0\d+\s*$"


def read_workbook(
    file: IO[bytes], wanted: Sequence[str], column_names: Sequence[str], limits: Limits
) -> tuple[Header, pl.DataFrame, list[str]]:
    """The header, the rows under it, and what the user should know of the choice of sheet."""
    try:
        _check_size(file, limits)
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        sheets = {
            name: pl.DataFrame(book.load_sheet(name, header_row=None, dtypes="string"))
            for name in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile):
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
    name = max(headers, key=lambda name: (headers[name].fit[0], sheets[name].height))
    header = headers[name]
    alike = [other for other in headers if other != name and headers[other].names == header.names]
    notes = [f"Only the sheet {name!r} was read, and not {quote_all(alike)}."] if alike else []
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
                corner = _LAST_CELL.search(stream.read(4096))
            if corner:
                width = sum((char - 64) * 26**at for at, char in enumerate(reversed(corner[1])))
                area = width * int(corner[2]) * _BYTES_PER_CELL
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
