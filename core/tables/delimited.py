"""Read delimited text, such as CSV, in blocks, with every cell as a string.

Polars reads each block whose rows are plainly regular. It silently pads short rows and stops at
loose quoting, so the slower `csv` module reads any other block, and names the line that is at
fault. A row is *ragged* if it has more or fewer cells than the table has columns. A *quoted line*
is a whole row in one pair of quotes, as a spreadsheet saves a file that it opened with the wrong
separator.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from core.errors import InputError, LimitError
from core.tables.header import SEARCHED_ROWS, Header, filled_width, locate_header

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t| "
"""The separators that are tried. If two fit equally well, the earlier one is chosen."""
_MAX_ROW_BYTES = 4 * 1024**2
"""The length of the longest row. It bounds the memory that an unclosed quote can take."""
_END_MARKER = "\0end\0"
"""A line that is put after a block. A row that swallows it has a quote that is still open."""

csv.field_size_limit(_MAX_ROW_BYTES)


class _Layout(NamedTuple):
    """How a file's first lines read under one separator."""

    header: Header
    separator: str
    lines_before_data: int
    lines_are_quoted: bool
    """Whether most rows are quoted lines."""

    def merit(self) -> tuple[tuple[float, ...], bool, int]:
        """Return a score that is larger for a likelier separator.

        Decimal commas can split every row but the header evenly, so an earlier header breaks a tie.
        """
        return self.header.fit, self.separator != " ", -self.header.start


class DelimitedText:
    """A delimited file, whose `header` and `separator` are detected from its first lines.

    Iterate over it, once, to get a data frame for each block. Columns are named "0", "1" and so on.
    """

    def __init__(self, blocks: Iterator[bytes], wanted: Sequence[str], column_names: Sequence[str]):
        """Find the header in `blocks` of UTF-8.

        `wanted` holds names that are expected in the header. `column_names` names every column of a
        file that has no header, and is otherwise empty.
        """
        self._blocks = _whole_lines(blocks)
        first = next(self._blocks, b"")
        head = io.TextIOWrapper(io.BytesIO(first), encoding="utf-8", newline="")
        lines = list(islice(head, SEARCHED_ROWS))
        guesses = [
            _try_separator(lines, separator, wanted, column_names) for separator in _SEPARATORS
        ]
        best = max(guesses, key=_Layout.merit)
        self.header, self.separator, self._lines_read, self._lines_are_quoted = best
        self._first_block = first[len("".join(lines[: self._lines_read]).encode()) :]
        self._schema = {str(index): pl.String for index in range(len(self.header.names))}
        self._named_width = filled_width(self.header.names)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        unfinished = b""
        for block in chain([self._first_block], self._blocks):
            block = unfinished + block
            unfinished = b""
            frame = self._read_regular(block)
            if frame is None:
                frame, unfinished = self._read_loose(block)
            yield frame
            if len(unfinished) > _MAX_ROW_BYTES:
                break
        if unfinished:
            raise self._open_quote_error(self._lines_read + 1)

    def _read_regular(self, block: bytes) -> pl.DataFrame | None:
        """Read a block with polars, or return None if polars might misread it."""
        separator = self.separator.encode()
        has_quotes = b'"' in block
        lines = block.count(b"\n")
        block = block.rstrip(b"\r\n")
        if (
            (has_quotes and separator + b' "' in block and separator != b" ")  # As in `a, "b"`.
            or (b"\r" in block and block.count(b"\r") != block.count(b"\r\n"))  # A lone CR.
            or lines * len(self._schema) > 2 * len(block)  # Blank lines would become whole rows.
        ):
            return None
        try:
            # The header line keeps polars from taking the block for a compressed file.
            frame = pl.read_csv(
                b"\n".join([self.separator.join(self._schema).encode(), block, b""]),
                separator=self.separator,
                schema=self._schema,
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.to_series(-1).has_nulls():  # Polars may have padded a short row.
            quoted = _count_quoted_separators(frame, self.separator) if has_quotes else 0
            if block.count(separator) - quoted != frame.height * (frame.width - 1):
                return None
        self._lines_read += lines
        return frame

    def _read_loose(self, block: bytes) -> tuple[pl.DataFrame, bytes]:
        """Read a block with the `csv` module.

        Return its rows, and the bytes of a last row whose quoted cell is still open.
        """
        lines = io.StringIO(block.decode(), newline="").readlines()
        reader = _reader([*lines, "\n", _END_MARKER], self.separator)
        rows = []
        lines_done = 0
        with suppress(csv.Error):  # A cell past the size limit is left as unfinished.
            for row in reader:
                if reader.line_num > len(lines):
                    break
                if any(map(str.strip, row)):
                    rows.append(
                        self._fit_to_width(row, lines[lines_done : reader.line_num], lines_done)
                    )
                lines_done = reader.line_num
        self._lines_read += lines_done
        frame = pl.DataFrame(rows, schema=self._schema, orient="row")
        return frame, "".join(lines[lines_done:]).encode()

    def _fit_to_width(self, row: list[str], lines: list[str], offset: int) -> list[str]:
        """Return a row with as many cells as the table has columns, or refuse it as ragged.

        Only cells of unnamed last columns may be added, and only blank last cells dropped. `lines`
        is the row's text, and `offset` is the number of lines before it in its block.
        """
        width = len(self._schema)
        line = self._lines_read + offset + 1
        if len(lines) > 1:  # Two stray quotes would swallow the rows between them.
            try:
                list(_reader(lines, self.separator, strict=True))
            except csv.Error:
                if "".join(row).count(self.separator) >= width - 1:
                    raise self._open_quote_error(line) from None
        if self.separator == " " and len(row) < width:  # Two spaces in a row mark a blank cell.
            row = next(csv.reader(lines, delimiter=" "))
        if len(row) == 1 < width and self._may_be_quoted_line(row[0]):
            row = _split_quoted_line(row, self.separator)
        if len(row) == width:
            return row
        if len(row) < self._named_width or filled_width(row) > width:
            noun = "cells" if len(row) > 1 else "cell"
            raise InputError(
                f"Line {line:,} is ragged: it has {len(row)} {noun}, and the "
                f"table has {width} columns. {_ragged_advice(len(row), width)}"
            )
        return row[:width] + [""] * (width - len(row))

    def _may_be_quoted_line(self, cell: str) -> bool:
        """Return whether a row's only cell may be a quoted line, and not a note.

        Some spreadsheets quote just the lines that hold a quote, or their own separator.
        """
        return self._lines_are_quoted or any(
            mark in cell for mark in '",;' if mark != self.separator
        )

    @staticmethod
    def _open_quote_error(line: int) -> InputError:
        """Return the error for a quote that opens on this line and is never closed."""
        return InputError(f"Line {line:,} opens a quote that is never closed. Close or remove it.")


def _ragged_advice(cells: int, width: int) -> str:
    """Return advice on mending a row of `cells` cells in a table of `width` columns."""
    if cells < width:
        return "If it is a note or a footer, remove it. Otherwise it may be cut short."
    return (
        "Put quotes round any cell that holds the separator. If every row has one more cell, such "
        "as a row name, add a name for it to the header."
    )


def _count_quoted_separators(frame: pl.DataFrame, separator: str) -> int:
    """Count the separators that are part of a cell's text, and so were inside quotes."""
    counts = frame.select(pl.all().str.count_matches(separator, literal=True).sum())
    return sum(counts.row(0))


def _reader(lines: list[str], separator: str, strict: bool = False) -> "Reader":
    """Return a `csv` reader of the lines that ignores spaces after a separator."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split_quoted_line(row: list[str], separator: str) -> list[str]:
    """Return the cells inside a row's only cell. Any other row is returned as it is."""
    if len(row) == 1 and separator != " ":
        with suppress(csv.Error):
            return next(_reader(row, separator))
    return row


def _try_separator(
    lines: list[str], separator: str, wanted: Sequence[str], column_names: Sequence[str]
) -> _Layout:
    """Return how a file's first lines read under one separator, with the best header among them."""
    reader = _reader(lines, separator)
    rows = []
    lines_before_row = [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            lines_before_row.append(reader.line_num)
    split_rows = [_split_quoted_line(row, separator) for row in rows]
    quoted_lines = sum(len(split) > len(row) for split, row in zip(split_rows, rows, strict=True))
    lines_are_quoted = 2 * quoted_lines > sum(map(bool, rows))
    if lines_are_quoted:
        rows = split_rows
    header = locate_header(rows, wanted, column_names)
    # The second part of a header's fit says whether it is as wide as most rows.
    if separator == " " and not column_names and header.fit[1:2] == (False,):
        # The words of a title such as "Income by sex" are no header, unless nothing else is.
        header = Header(header.names, header.start, (min(header.fit[0], 0.5),), header.skipped)
    return _Layout(header, separator, lines_before_row[header.start], lines_are_quoted)


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the same bytes, in blocks that each end at the end of a line."""
    block = next(blocks, b"")
    for following in blocks:
        end = following.find(b"\n") + 1 or following.find(b"\r") + 1
        if not end and len(following) >= _MAX_ROW_BYTES:
            raise LimitError(f"A line is longer than the limit of {_MAX_ROW_BYTES:,} bytes.")
        block += following[: end or len(following)]
        if end:
            yield block
            block = following[end:]
    if block:
        yield block if block.endswith((b"\n", b"\r")) else block + b"\n"
