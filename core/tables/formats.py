"""Tell a file's format from its first bytes, and read the ones that polars reads whole."""

import re
from collections.abc import Iterator
from typing import IO, Literal

import polars as pl

from core.errors import InputError
from core.limits import Limits
from core.tables.header import Header
from core.tables.text import utf8_blocks

Format = Literal["gzip", "parquet", "zip", "json", "json_lines", "delimited"]
_SIGNATURES: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "parquet": rb"PAR1",
    "zip": rb"PK\x03\x04",
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*\n\s*")',
    "json_lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',
}
_UNREAD = {
    "an old or locked workbook": rb"\xd0\xcf\x11\xe0",
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "an SPSS file": rb"\$FL[23]@",
    "an Arrow file": rb"ARROW1",
    "a PDF": rb"%PDF-",
}
_BATCH_CELLS = 2_000_000
_POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def find_format(file: IO[bytes]) -> Format:
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    for name, signature in _UNREAD.items():
        if re.match(signature, start):
            raise InputError(f"The file is {name}. Save it as CSV, Parquet or plain xlsx.")
    return next((kind for kind, own in _SIGNATURES.items() if re.match(own, start)), "delimited")


def _by_place(count: int) -> list[pl.Expr]:
    return [pl.nth(place).alias(str(place)) for place in range(count)]


def read_parquet(file: IO[bytes], limits: Limits) -> tuple[Header, Iterator[pl.DataFrame]]:
    damaged = InputError("The Parquet file is damaged or cut short. Export it again.")
    try:
        scan = pl.scan_parquet(file.read())
        schema = scan.collect_schema()
        rows = scan.select(pl.len()).collect().item()
    except _POLARS_FAULTS:
        raise damaged from None
    limits.check("rows", rows)
    limits.check("columns", len(schema))
    limits.check("bytes", rows * len(schema), "Decompressed, the file")

    def frames() -> Iterator[pl.DataFrame]:
        query, size = scan.select(_by_place(len(schema))), 0
        try:
            for frame in query.collect_batches(chunk_size=_BATCH_CELLS // max(len(schema), 1)):
                size += _written_out_size(frame)
                limits.check("bytes", size, "Decompressed, the file")
                yield frame
        except _POLARS_FAULTS:
            raise damaged from None

    return Header(schema.names(), 0, ()), frames()


def _written_out_size(frame: pl.DataFrame) -> int:
    """A category's text is held once, and will be read once for each row."""
    coded = (cells for cells in frame if isinstance(cells.dtype, pl.Categorical | pl.Enum))
    text = sum(int(cells.cat.len_bytes().cast(pl.Int64).sum()) for cells in coded)
    return int(frame.estimated_size() + text)


def read_json(file: IO[bytes], *, lines: bool) -> tuple[Header, pl.DataFrame]:
    """Every row decides a column's type, so a late word or fraction is not lost."""
    read = pl.read_ndjson if lines else pl.read_json
    try:
        frame = read(b"".join(utf8_blocks(file)), infer_schema_length=None)
    except _POLARS_FAULTS:
        frame = pl.DataFrame()
    if not frame.width or (frame.height == 1 and any(kind.is_nested() for kind in frame.dtypes)):
        raise InputError(
            "The JSON is damaged, or is not a table. It must be a list of objects, or an object on "
            "each line, with one for each row."
        )
    return Header(frame.columns, 0, ()), frame.select(_by_place(frame.width))
