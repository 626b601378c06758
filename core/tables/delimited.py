"""Read delimited text in batches, with every cell as a string.

Polars reads each block whose rows are plainly regular. It pads short rows without a word and stops
at loose quoting, so the `csv` module reads any other block, and names the line that is at fault.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

import polars as pl

from core.errors import InputError, LimitError
from core.tables.header import SEARCHED_ROWS, Header, filled_width, locate_header

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t| "
LONGEST_ROW_BYTES = 4 * 1024**2
_END = "\0end\0"

csv.field_size_limit(LONGEST_ROW_BYTES)


class DelimitedText:
    def __init__(self, blocks: Iterator[bytes], wanted: Sequence[str], column_names: Sequence[str]):
        self._blocks = _whole_lines(blocks)
        first = next(self._blocks, b"")
        head = io.TextIOWrapper(io.BytesIO(first), encoding="utf-8", newline="")
        lines = list(islice(head, SEARCHED_ROWS))
        guesses = [_try_separator(lines, mark, wanted, column_names) for mark in SEPARATORS]
        self.header, self.separator, self._line = max(guesses, key=lambda guess: guess[0].fit)
        self._first = first[len("".join(lines[: self._line]).encode()) :]
        self._schema = {str(place): pl.String for place in range(len(self.header.names))}
        self._named_width = filled_width(self.header.names)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        unfinished = b""
        for block in chain([self._first], self._blocks):
            block = unfinished + block
            frame, unfinished = self._read_regular(block), b""
            if frame is None:
                frame, unfinished = self._read_loose(block)
            yield frame
            if len(unfinished) > LONGEST_ROW_BYTES:
                break
        if unfinished:
            raise self._open_quote(self._line + 1)

    def _read_regular(self, block: bytes) -> pl.DataFrame | None:
        mark, quoted = self.separator.encode(), b'"' in block
        lines, block = block.count(b"\n"), block.rstrip(b"\r\n")
        if (
            (quoted and mark + b' "' in block and mark != b" ")
            or (b"\r" in block and block.count(b"\r") != block.count(b"\r\n"))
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
        if frame.to_series(-1).has_nulls():
            inside = _count_inside(frame, self.separator) if quoted else 0
            if block.count(mark) - inside != frame.height * (frame.width - 1):
                return None
        self._line += lines
        return frame

    def _read_loose(self, block: bytes) -> tuple[pl.DataFrame, bytes]:
        """The block's rows, and the lines of a last row whose quoted cell is still open."""
        lines = io.StringIO(block.decode(), newline="").readlines()
        reader = _reader([*lines, "\n", _END], self.separator)
        rows, done = [], 0
        with suppress(csv.Error):  # A cell past the size limit is left as unfinished.
            for row in reader:
                if reader.line_num > len(lines):
                    break
                if any(map(str.strip, row)):
                    rows.append(self._fit(row, lines[done : reader.line_num], done))
                done = reader.line_num
        self._line += done
        frame = pl.DataFrame(rows, schema=self._schema, orient="row")
        return frame, "".join(lines[done:]).encode()

    def _fit(self, row: list[str], lines: list[str], place: int) -> list[str]:
        width, line = len(self._schema), self._line + place + 1
        if len(lines) > 1:  # Two stray quotes would swallow the rows between them.
            try:
                list(_reader(lines, self.separator, strict=True))
            except csv.Error:
                if "".join(row).count(self.separator) >= width - 1:
                    raise self._open_quote(line) from None
        if self.separator == " " and len(row) < width:  # Two spaces in a row mark a blank cell.
            row = next(csv.reader(lines, delimiter=" "))
        if len(row) == width:
            return row
        if len(row) < self._named_width or filled_width(row) > width:
            raise InputError(
                f"Line {line:,} is ragged: it has {len(row)} cell{'s' * (len(row) > 1)}, and the "
                f"table has {width} columns. {_ragged_advice(len(row), width)}"
            )
        return (row + [""] * width)[:width]

    @staticmethod
    def _open_quote(line: int) -> InputError:
        return InputError(f"Line {line:,} opens a quote that is never closed. Close or remove it.")


def _ragged_advice(cells: int, width: int) -> str:
    if cells < width:
        return "If it is a note or a footer, remove it. Otherwise it may be cut short."
    return (
        "Put quotes round any cell that holds the separator. If every row has one more cell, such "
        "as a row name, add a name for it to the header."
    )


def _count_inside(frame: pl.DataFrame, mark: str) -> int:
    counts = frame.select(pl.all().str.count_matches(mark, literal=True).sum())
    return sum(counts.row(0))


def _reader(lines: list[str], separator: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _try_separator(
    lines: list[str], separator: str, wanted: Sequence[str], column_names: Sequence[str]
) -> tuple[Header, str, int]:
    """The best header under one separator, and the count of lines before the data."""
    reader = _reader(lines, separator)
    rows, ends = [], [0]
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    header = locate_header(rows, wanted, column_names)
    if separator == " " and not column_names and header.fit[1:2] == (False,):
        # The words of a title such as "Income by sex" are no header, unless nothing else is.
        header = Header(header.names, header.start, (min(header.fit[0], 0.5),), header.skipped)
    return header, separator, ends[header.start]


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at line ends."""
    block = next(blocks, b"")
    for following in blocks:
        end = following.find(b"\n") + 1 or following.find(b"\r") + 1
        if not end and len(following) >= LONGEST_ROW_BYTES:
            raise LimitError(f"A line is longer than the limit of {LONGEST_ROW_BYTES:,} bytes.")
        block += following[: end or len(following)]
        if end:
            yield block
            block = following[end:]
    if block:
        yield block if block.endswith((b"\n", b"\r")) else block + b"\n"
