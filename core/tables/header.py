"""Find where a table starts, from the column names that the caller expects in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from core.errors import InputError
from core.tables.cells import fold, number_readings
from core.tables.names import list_columns, quote_all, suggestion

SEARCHED_ROWS = 100
_TELLING_ROWS = 9
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """The place of the first row of data."""
    fit: tuple[float, ...]
    """Larger for a likelier header, to choose between separators or sheets."""
    skipped: int = 0
    """Rows above the table that might be data, and so deserve a mention."""
    recurs: bool = False
    """One of its names is also a cell below it, or there are too few rows to tell."""

    @property
    def may_be_data(self) -> bool:
        return self.recurs or any(map(number_readings, self.names))


def filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def locate_header(rows: Rows, wanted: Sequence[str], column_names: Sequence[str]) -> Header:
    """The header among a file's first rows, or the start of the data if `column_names` has it."""
    filled = [place for place, row in enumerate(rows) if filled_width(row)]
    if not filled:
        return Header([], 0, (-1,))
    if column_names:
        return _first_data_row(rows, filled, column_names)
    keys = {fold(name) for name in wanted}
    widths = Counter(len(rows[place]) for place in filled)

    def fit(place: int) -> tuple[float, ...]:
        cells = {fold(cell) for cell in rows[place]} - {""}
        regular = len(cells) > 1 and widths[len(rows[place])] * 2 > len(filled)
        return len(keys & cells), regular, place + 1 in filled

    best = max(filled, key=fit)
    above = sum(filled_width(rows[place]) * 2 > len(rows[best]) for place in filled if place < best)
    below = [rows[place] for place in filled if place > best]
    if _has_row_numbers(below, len(rows[best])):
        return Header(["", *rows[best]], best + 1, (fit(best)[0], True, True), above)
    recurs = any(a == b != "" for row in below for a, b in zip(rows[best], row, strict=False))
    return Header(
        list(rows[best]), best + 1, fit(best), above, recurs or len(below) < _TELLING_ROWS
    )


def _has_row_numbers(rows: Rows, header_width: int) -> bool:
    """R writes 1, 2, 3 before the rows, and nothing before the header."""
    return (
        len(rows) > 2
        and all(
            len(row) == header_width + 1 and row[0] == str(number)
            for number, row in enumerate(rows, 1)
        )
        and any(row[-1].strip() for row in rows)
    )


def _first_data_row(rows: Rows, filled: list[int], names: Sequence[str]) -> Header:
    fitting = sum(filled_width(rows[at]) <= len(names) <= len(rows[at]) for at in filled)
    # A title has few cells. A row with more is data, to be refused if it is ragged.
    start = next((at for at in filled if filled_width(rows[at]) * 2 > len(names)), filled[0])
    has_header = [fold(cell) for cell in rows[start][: len(names)]] == [fold(n) for n in names]
    fit = (fitting / len(filled), len(rows[filled[-1]]))
    return Header(list(names), start + has_header, fit, filled.index(start))


def require_header(header: Header, wanted: Sequence[str]) -> None:
    """Refuse a file in which no wanted name appears, without quoting what may be a row of data."""
    if not header.names:
        raise InputError("The file is empty.")
    if wanted and not {fold(name) for name in wanted} & {fold(name) for name in header.names}:
        nearly = () if any(map(number_readings, header.names)) else header.names
        listed = "" if header.may_be_data else list_columns(header.names)
        hint = next(filter(None, (suggestion(name, nearly, likeness=0.8) for name in wanted)), "")
        raise InputError(
            f"No header row names the columns {quote_all(wanted)}.{hint}{listed} "
            "If the file has no header, list its columns in column_names."
        )
