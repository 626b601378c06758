"""Open a user's file as a table: delimited text, Parquet, xlsx or JSON, also in gzip or zip.

Every file that a user sends is read through `TableFile`. A `Table` is a dict of polars series by
column name.
"""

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
from core.tables.odd_rows import note_rows
from core.tables.text import read_blocks, utf8_blocks
from core.tables.workbook import read_workbook

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, RuntimeError)
"""What reading a bad zip raises. `RuntimeError` means a password, or a kind of compression that
`zipfile` lacks."""
_MAX_ZIPPED_FILES = 100
"""The most files in a zip. Each is opened to look for the wanted columns, which takes time."""


class TableFile:
    """An open file whose header has been found. Its rows can be read once: whole, or in batches.

    `wanted` holds column names that the caller expects, which show which row is the header.
    `column_names` names every column of a file that has no header. A file that is larger than
    `limits` is refused.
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
        """What separates the cells, or None if the file is not delimited text."""
        self.notes: list[str] = []
        """Sentences that tell the user which parts of the file were skipped."""
        self._wanted = wanted
        self._column_names = column_names
        self._limits = limits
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
        """The line of the file that holds the table's first row, counted from 1."""
        self.header_may_be_data = header.may_be_data
        """Whether the header may really be a row of data, and so should not be shown."""
        limits.check("columns", len(header.names))
        require_header(header, wanted)
        if header.skipped:
            self.notes.append(f"Lines above the table were skipped: {header.skipped}.")
        self._unnamed = {index for index, name in enumerate(header.names) if not name.strip()}
        self.names = [
            name.strip().replace("\0", "\N{REPLACEMENT CHARACTER}") or f"column {index + 1}"
            for index, name in enumerate(header.names)
        ]
        """The names of the columns. One with no name is called `column 3` or the like."""

    def _open(self, file: IO[bytes], size: int) -> Header:
        """Prepare to read the rows of an uncompressed file or a workbook, and return their header.

        `size` is the file's length in bytes. Giving 0 skips the early count of a text file's rows.
        """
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
            header = text.header
            self.separator = text.separator
            self._frames = text
        return header

    def _open_zip(self, file: IO[bytes]) -> Header:
        """Open a zip, which is either an xlsx workbook or an archive that holds the table."""
        try:
            archive = zipfile.ZipFile(file)
            if any(member.header_offset < 0 for member in archive.infolist()):
                raise zipfile.BadZipFile
            if "[Content_Types].xml" in archive.namelist():  # Every workbook has this.
                return self._open(file, 0)
            member = self._choose_member(archive)
            stream = archive.open(member)
            return self._open(stream, _unpacked_size(stream, self._limits))
        except _ZIP_ERRORS:
            raise InputError(
                "The zip or xlsx file is damaged, cut short or locked. Save it again."
            ) from None

    def _choose_member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        """Return the zip's only file, or else the only one that has all the wanted columns."""
        members = [
            member
            for member in archive.infolist()
            if member.file_size and not PurePosixPath(member.filename).name.startswith(".")
        ]
        self._limits.check(
            "bytes", sum(member.file_size for member in members), "Unpacked, the zip"
        )
        if len(members) > _MAX_ZIPPED_FILES:
            raise LimitError(f"The zip has more than the limit of {_MAX_ZIPPED_FILES} files.")
        if len(members) == 1:
            return members[0]
        wanted = set(map(fold, self._wanted))
        fitting = []
        for member in members:
            with suppress(InputError):  # Such as a PDF that explains the table.
                header = self._open(archive.open(member), 0)
                looks_like_table = all(header.fit[1:])  # Rows of its width follow the header.
                if wanted <= set(map(fold, header.names)) and looks_like_table:
                    fitting.append(member)
        # Forget what opening the candidates left behind.
        self.notes = []
        self.separator = None
        if len(fitting) != 1:
            filenames = quote_all(member.filename for member in fitting) or "none"
            raise InputError(
                f"Exactly one file in the zip must have the columns {quote_all(self._wanted)}. "
                f"Those that do: {filenames}."
            )
        return fitting[0]

    def _open_text(self, file: IO[bytes], size: int) -> DelimitedText:
        """Open delimited text, and refuse it before any row is kept if it has too many rows."""

        def start() -> DelimitedText:
            file.seek(0)
            return DelimitedText(utf8_blocks(file), self._wanted, self._column_names)

        text = start()
        if size <= self._limits.rows * len(text.header.names):  # A cell takes at least a byte.
            return text
        # Too many rows must be refused before any is kept. Line ends give a quick upper bound.
        file.seek(0)
        line_ends = sum(block.count(b"\n") or block.count(b"\r") for block in read_blocks(file))
        if line_ends > self._limits.rows:
            for _ in self._rows_within_limit(start()):
                pass
        return start()

    def _rows_within_limit(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield the frames without their empty rows, and refuse the file once it has too many."""
        rows = 0
        for frame in map(_without_empty_rows, frames):
            rows += frame.height
            self._limits.check("rows", rows)
            if frame.height:
                yield frame

    def batches(self) -> Iterator[Table]:
        """Return the rows in batches, with every column as text or numbers."""
        return (
            as_cells(self._name_columns(frame)) for frame in self._rows_within_limit(self._frames)
        )

    def read(self) -> Table:
        """Return all the rows, with every column as text or numbers."""
        return as_cells(self.read_typed())

    def read_typed(self) -> Table:
        """Return all the rows in the file's types, less notes and any blank column with no name."""
        frames = list(self._rows_within_limit(self._frames))
        if not frames:
            raise InputError("The file has a header and no rows.")
        frame = pl.concat(frames, rechunk=False)
        table = self._name_columns(frame)
        for index in self._unnamed:
            if frame.select(_is_blank(frame.to_series(index)).all()).item():
                table.pop(self.names[index], None)
        return self._without_notes(table)

    def _without_notes(self, table: Table) -> Table:
        """Return the table without its footers and other notes, and say that they were left out."""
        is_note = note_rows(as_cells(table))
        if not is_note.any():
            return table
        self.notes.append(
            "Rows that hold a note, such as a footer, and no person were left out: "
            f"{is_note.sum():,}. The first is row {is_note.argmax() + 1:,} under the header."
        )
        return {name: cells.filter(~is_note) for name, cells in table.items()}

    def _name_columns(self, frame: pl.DataFrame) -> Table:
        """Return a frame's columns under the header's names.

        Columns with the same name are kept once if their contents are equal, and otherwise refused.
        """
        first_with_name: dict[str, int] = {}
        columns = frame.get_columns()
        for index, name in enumerate(self.names):
            twin = first_with_name.setdefault(fold(name), index)
            if twin != index and not columns[twin].equals(columns[index]):
                raise InputError(
                    f"Columns {twin + 1} and {index + 1} are both named {quote(name)}, and their "
                    "contents differ. Rename or remove one of the duplicates."
                )
        return {self.names[index]: columns[index] for index in first_with_name.values()}


def as_cells(table: Table) -> Table:
    """Return the table with every column as text or numbers, whatever its type in the file.

    Durations become seconds. Nested and binary columns become blank.
    """

    def plain(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            return pl.repeat(None, len(column), dtype=pl.String, eager=True)
        if column.dtype == pl.Duration:
            return column.dt.total_seconds()
        return column if column.dtype.is_numeric() else column.cast(pl.String)

    return {name: plain(column) for name, column in table.items()}


def _unpacked_size(file: IO[bytes], limits: Limits) -> int:
    """Read a compressed stream to its end and return its size, or refuse it if it is too large."""
    size = 0
    try:
        for block in read_blocks(file):
            size += len(block)
            limits.check("bytes", size, "Decompressed, the file")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Compress it again.") from None
    return size


def _is_blank(column: pl.Series) -> pl.Expr:
    """Return an expression for whether each cell of the column is null or only white space."""
    cells = pl.col(column.name)
    return (
        cells.is_null()
        if column.dtype != pl.String
        else cells.fill_null("").str.strip_chars() == ""
    )


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the frame without the rows in which every cell is blank."""
    if not frame.width or not frame.select(_is_blank(frame.to_series()).any()).item():
        return frame
    return frame.filter(~pl.all_horizontal(map(_is_blank, frame)))
