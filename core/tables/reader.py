"""The one reader of users' files: delimited text, Parquet, xlsx and JSON, also compressed."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO, cast

import polars as pl

from core.errors import InputError, LimitError
from core.limits import Limits
from core.tables import formats
from core.tables.cells import fold
from core.tables.columns import Table
from core.tables.delimited import DelimitedText
from core.tables.header import Header, require_header
from core.tables.names import quote, quote_all
from core.tables.text import read_blocks, utf8_blocks
from core.tables.workbook import read_workbook

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, RuntimeError)
"""`zipfile` raises the last for a password, or for a kind of compression that it lacks."""
_MOST_ZIPPED_FILES = 100
"""Each is opened to look for the named columns."""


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
        self._wanted, self._column_names, self._limits = wanted, column_names, limits
        self._frames: Iterable[pl.DataFrame]
        size = file.seek(0, io.SEEK_END)
        limits.check("bytes", size)
        if formats.find_format(file) == "gzip":
            file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
            size = _unpacked_size(file, limits)
        header = (
            self._open_zip(file) if formats.find_format(file) == "zip" else self._open(file, size)
        )
        self.first_line = header.start + 1
        """The line of the table's first row."""
        self.header_may_be_data = header.may_be_data
        limits.check("columns", len(header.names))
        require_header(header, wanted)
        if header.skipped:
            self.notes.append(f"Lines above the table were skipped: {header.skipped}.")
        self._unnamed = {at for at, name in enumerate(header.names) if not name.strip()}
        self.names = [
            name.strip().replace("\0", "\N{REPLACEMENT CHARACTER}") or f"column {at + 1}"
            for at, name in enumerate(header.names)
        ]

    def _open(self, file: IO[bytes], size: int) -> Header:
        """Make ready to read the rows, and return their header."""
        kind = formats.find_format(file)
        if kind == "parquet":
            header, self._frames = formats.read_parquet(file, self._limits)
        elif kind in ("json", "json_lines"):
            header, frame = formats.read_json(file, lines=kind == "json_lines")
            self._frames = [frame]
        elif kind == "zip":
            header, frame, self.notes = read_workbook(
                file, self._wanted, self._column_names, self._limits
            )
            self._frames = [frame]
        else:
            text = self._open_text(file, size)
            header, self.separator, self._frames = text.header, text.separator, text
        return header

    def _open_zip(self, file: IO[bytes]) -> Header:
        """A workbook is a zip too. Of any other, take the table that has the wanted columns."""
        try:
            archive = zipfile.ZipFile(file)
            if any(member.header_offset < 0 for member in archive.infolist()):
                raise zipfile.BadZipFile
            if "[Content_Types].xml" in archive.namelist():
                return self._open(file, 0)
            member = self._choose_member(archive)
            stream = archive.open(member)
            return self._open(stream, _unpacked_size(stream, self._limits))
        except _ZIP_FAULTS:
            raise InputError(
                "The zip or xlsx file is damaged, cut short or locked. Save it again."
            ) from None

    def _choose_member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        members = [
            member
            for member in archive.infolist()
            if member.file_size and not PurePosixPath(member.filename).name.startswith(".")
        ]
        self._limits.check("bytes", sum(own.file_size for own in members), "Unpacked, the zip")
        if len(members) > _MOST_ZIPPED_FILES:
            raise LimitError(f"The zip has more than the limit of {_MOST_ZIPPED_FILES} files.")
        if len(members) == 1:
            return members[0]
        wanted, fitting = set(map(fold, self._wanted)), []
        for member in members:
            with suppress(InputError):  # Such as a PDF that explains the table.
                header = self._open(archive.open(member), 0)
                if wanted <= set(map(fold, header.names)) and all(header.fit[1:]):
                    fitting.append(member)
        self.notes, self.separator = [], None
        if len(fitting) != 1:
            found = quote_all(member.filename for member in fitting) or "none"
            raise InputError(
                f"Exactly one file in the zip must have the columns {quote_all(self._wanted)}. "
                f"Those that do: {found}."
            )
        return fitting[0]

    def _open_text(self, file: IO[bytes], size: int) -> DelimitedText:
        def start() -> DelimitedText:
            file.seek(0)
            return DelimitedText(utf8_blocks(file), self._wanted, self._column_names)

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
