"""Tell a file's format from its first bytes, and read Parquet and JSON files.

The readers return the column names in a `Header`, and data frames whose columns are named "0", "1"
and so on, because polars reads some names as patterns.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Literal

import polars as pl

from core.errors import InputError
from core.limits import Limits
from core.tables.cells import LARGEST
from core.tables.header import Header
from core.tables.text import utf8_blocks

Format = Literal["gzip", "parquet", "zip", "json", "json_lines", "delimited"]
_SIGNATURES: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "parquet": rb"PAR1",
    "zip": rb"PK\x03\x04",
    # Either may follow a byte order mark.
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*\n\s*")',  # `[{`, or `{` on a line by itself
    "json_lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',  # `{"` on one line
}
"""The pattern of the first bytes of each format that is read. Any other file is taken for text."""
_UNSUPPORTED_SIGNATURES = {
    "an old or locked workbook": rb"\xd0\xcf\x11\xe0",
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",  # Or an old version and byte order
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",  # sas7bdat or XPORT
    "an SPSS file": rb"\$FL[23]@",  # `$FL2@` or `$FL3@`
    "an Arrow file": rb"ARROW1",
    "a PDF": rb"%PDF-",
}
"""The pattern of the first bytes of formats that are not read, by their name in the refusal."""
_BATCH_CELLS = 2_000_000
"""How many cells of a Parquet file are read at a time. More would take more memory before the size
limit is checked."""
_JSON_TOKEN = re.compile(
    rb'"(?:[^"\\]++|\\.)*+"?|(?P<nan>NaN)|(?P<number>Infinity|\d[\d.]*+(?:[eE][+-]?\d+)?)'
)
"""Matches a JSON string, or a number without its sign, including those that Python adds to JSON."""
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""What polars raises for a damaged file."""


def find_format(file: IO[bytes]) -> Format:
    """Return the file's format, or refuse a known format that is not read. The file is rewound."""
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    for name, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, start):
            raise InputError(f"The file is {name}. Save it as CSV, Parquet or plain xlsx.")
    return next(
        (kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), "delimited"
    )


def _columns_named_by_index(count: int) -> list[pl.Expr]:
    """Return expressions that rename the first `count` columns as "0", "1" and so on."""
    return [pl.nth(index).alias(str(index)) for index in range(count)]


def read_parquet(file: IO[bytes], limits: Limits) -> tuple[Header, Iterator[pl.DataFrame]]:
    """Return a Parquet file's header, and its rows in batches that are read on demand."""
    damaged = InputError("The Parquet file is damaged or cut short. Export it again.")
    try:
        scan = pl.scan_parquet(file.read())
        schema = scan.collect_schema()
        rows = scan.select(pl.len()).collect().item()
    except _POLARS_ERRORS:
        raise damaged from None
    limits.check("rows", rows)
    limits.check("columns", len(schema))
    limits.check("bytes", rows * len(schema), "Decompressed, the file")

    def frames() -> Iterator[pl.DataFrame]:
        query = scan.select(_columns_named_by_index(len(schema)))
        size = 0
        try:
            for frame in query.collect_batches(chunk_size=_BATCH_CELLS // max(len(schema), 1)):
                size += _written_out_size(frame)
                limits.check("bytes", size, "Decompressed, the file")
                yield frame
        except _POLARS_ERRORS:
            raise damaged from None

    return Header(schema.names(), 0, ()), frames()


def _written_out_size(frame: pl.DataFrame) -> int:
    """Estimate a frame's size in bytes, with its categories written out as text.

    A categorical column holds each text once, but it will be read once for each row.
    """
    coded = (cells for cells in frame if isinstance(cells.dtype, pl.Categorical | pl.Enum))
    text = sum(int(cells.cat.len_bytes().cast(pl.Int64).sum()) for cells in coded)
    return int(frame.estimated_size() + text)


def _as_finite(token: re.Match[bytes]) -> bytes:
    """Return a JSON token as polars can read it: NaN as null, and infinity as `LARGEST`."""
    if token["nan"]:
        return b"null"
    with suppress(ValueError):  # Such as `1.2.3`, which polars refuses.
        if token["number"] and float(token["number"]) > LARGEST:
            return str(LARGEST).encode()
    return token[0]


def read_json(file: IO[bytes], *, lines: bool) -> tuple[Header, pl.DataFrame]:
    """Return the header and rows of a JSON list of objects, or with `lines`, of JSON Lines.

    Every row has a say in a column's type, so a word or fraction late in the file is not lost.
    """
    read = pl.read_ndjson if lines else pl.read_json
    content = b"".join(utf8_blocks(file))
    frame = pl.DataFrame()
    with suppress(*_POLARS_ERRORS):
        try:
            frame = read(content, infer_schema_length=None)
        except _POLARS_ERRORS:
            frame = read(_JSON_TOKEN.sub(_as_finite, content), infer_schema_length=None)
    if not frame.width or (frame.height == 1 and any(kind.is_nested() for kind in frame.dtypes)):
        raise InputError(
            "The JSON is damaged, or is not a table. It must be a list of objects, or an object on "
            "each line, with one for each row."
        )
    return Header(frame.columns, 0, ()), frame.select(_columns_named_by_index(frame.width))
