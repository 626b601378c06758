"""The one reader of users' files: delimited text, gzip, Parquet and xlsx."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, cast

import polars as pl

from core.errors import InputError
from core.limits import Limits
from core.tables.cells import fold
from core.tables.columns import Table, height
from core.tables.delimited import DelimitedText
from core.tables.header import Header, require_header
from core.tables.names import quote
from core.tables.text import read_blocks, utf8_blocks
from core.tables.workbook import read_workbook

_BATCH_CELLS = 2_000_000
_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


class TableFile:
    """An open file, to be read once: whole, or in batches.

    `wanted` holds column names that the caller expects. They show which row is the header.
    """

    def __init__(
        self,
        file: IO[bytes],
        wanted: Sequence[str],
        *,
        column_names: Sequence[str] = (),
        limits: Limits,
    ) -> None:
        self.separator: str | None = None
        """None unless the file is delimited text."""
        self.notes: list[str] = []
        self._limits = limits
        self._frames: Iterable[pl.DataFrame]
        size = file.seek(0, io.SEEK_END)
        limits.check("bytes", size)
        if _starts_with(file, b"\x1f\x8b"):
            file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
            size = _unpacked_size(file, limits)
        if _starts_with(file, b"\xd0\xcf\x11\xe0"):
            raise InputError("The file is an old or locked workbook. Save it as plain xlsx or CSV.")
        if _starts_with(file, b"PAR1"):
            header, self._frames = _read_parquet(file, limits)
        elif _starts_with(file, b"PK\x03\x04"):
            header, frame, self.notes = read_workbook(file, wanted, column_names, limits)
            self._frames = [frame]
        else:
            text = self._open_text(file, size, wanted, column_names)
            header, self.separator, self._frames = text.header, text.separator, text
        limits.check("columns", len(header.names))
        require_header(header, wanted)
        if header.skipped:
            self.notes.append(f"Lines above the table were skipped: {header.skipped}.")
        self._unnamed = {at for at, name in enumerate(header.names) if not name.strip()}
        self.names = [name.strip() or f"column {at + 1}" for at, name in enumerate(header.names)]

    def _open_text(
        self, file: IO[bytes], size: int, wanted: Sequence[str], column_names: Sequence[str]
    ) -> DelimitedText:
        def start() -> DelimitedText:
            file.seek(0)
            return DelimitedText(utf8_blocks(file), wanted, column_names)

        text = start()
        if size <= self._limits.rows * len(text.header.names):  # A cell takes at least a byte.
            return text
        # Too many rows must be refused before any is kept. Line ends give a quick upper bound.
        file.seek(0)
        if sum(b.count(b"\n") or b.count(b"\r") for b in read_blocks(file)) > self._limits.rows:
            for _ in self._within_limit(start()):
                pass
        return start()

    def _within_limit(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        rows = 0
        for frame in map(_without_empty_rows, frames):
            rows += frame.height
            self._limits.check("rows", rows)
            if frame.height:
                yield frame

    def batches(self) -> Iterator[Table]:
        return (as_cells(self._named(frame)) for frame in self._within_limit(self._frames))

    def read(self) -> Table:
        return as_cells(self.read_typed())

    def read_typed(self) -> Table:
        """Every row in the file's own types, without columns that have no name and no value."""
        frames = list(self._within_limit(self._frames))
        if not frames:
            raise InputError("The file has a header and no rows.")
        frame = pl.concat(frames, rechunk=False)
        table = self._named(frame)
        for place in self._unnamed:
            if frame.select(_is_blank(frame.to_series(place)).all()).item():
                table.pop(self.names[place], None)
        return table

    def _named(self, frame: pl.DataFrame) -> Table:
        first: dict[str, int] = {}
        columns = frame.get_columns()
        for place, name in enumerate(self.names):
            twin = first.setdefault(fold(name), place)
            if twin != place and not columns[twin].equals(columns[place]):
                raise InputError(
                    f"Columns {twin + 1} and {place + 1} are both named {quote(name)}, and their "
                    "contents differ. Rename or remove one of the duplicates."
                )
        return {self.names[place]: columns[place] for place in first.values()}


def as_cells(table: Table) -> Table:
    """Every column as text or numbers, whatever its type in a Parquet file."""

    def plain(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            return pl.repeat(None, len(column), dtype=pl.String, eager=True)
        if column.dtype == pl.Duration:
            return column.dt.total_seconds()
        return column if column.dtype.is_numeric() else column.cast(pl.String)

    return {name: plain(column) for name, column in table.items()}


def refuse_totals(table: Table) -> None:
    """A row of totals under the data would count as one more person."""
    cells = (column for column in table.values() if column[-1] not in (None, ""))
    column = next(cells)
    if _TOTAL.fullmatch(fold(str(column[-1]))) and (column == column[-1]).sum() == 1:
        raise InputError(f"Row {height(table):,}, the last, is a row of totals. Remove it.")


def _starts_with(file: IO[bytes], magic: bytes) -> bool:
    file.seek(0)
    found = file.read(len(magic)) == magic
    file.seek(0)
    return found


def _unpacked_size(file: IO[bytes], limits: Limits) -> int:
    size = 0
    try:
        for block in read_blocks(file):
            size += len(block)
            limits.check("bytes", size, "Decompressed, the file")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Compress it again.") from None
    return size


def _is_blank(column: pl.Series) -> pl.Expr:
    cells = pl.col(column.name)
    return (
        cells.is_null()
        if column.dtype != pl.String
        else cells.fill_null("").str.strip_chars() == ""
    )


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if not frame.width or not frame.select(_is_blank(frame.to_series()).any()).item():
        return frame
    return frame.filter(~pl.all_horizontal(map(_is_blank, frame)))


def _read_parquet(file: IO[bytes], limits: Limits) -> tuple[Header, Iterator[pl.DataFrame]]:
    damaged = InputError("The Parquet file is damaged or cut short. Export it again.")
    try:
        scan = pl.scan_parquet(file.read())
        schema = scan.collect_schema()
        rows = scan.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise damaged from None
    limits.check("rows", rows)
    limits.check("columns", len(schema))
    limits.check("bytes", rows * len(schema), "Decompressed, the file")

    def frames() -> Iterator[pl.DataFrame]:
        query = scan.select(pl.nth(place).alias(str(place)) for place in range(len(schema)))
        size = 0
        try:
            for frame in query.collect_batches(chunk_size=_BATCH_CELLS // len(schema)):
                size += int(frame.estimated_size())
                limits.check("bytes", size, "Decompressed, the file")
                yield frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise damaged from None

    return Header(schema.names(), 0, ()), frames()
