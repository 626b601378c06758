"""Find the header row of a table, which may come after titles or notes.

Throughout, `wanted` holds names that the caller expects in the header. `column_names` names every
column of a file that has no header, and is otherwise empty.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from core.errors import InputError
from core.tables.cells import fold, number_readings
from core.tables.names import list_columns, quote_all, suggestion

SEARCHED_ROWS = 100
"""How many of a file's first rows are searched. More would allow longer notes above the table."""
_MIN_ROWS_TO_TELL = 9
"""The fewest rows below a header that can show it not to be data, by never repeating its cells."""
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """A table's column names, where its data starts, and how likely it is to be the real header."""

    names: list[str]
    start: int
    """The index, among the file's rows, of the first row of data."""
    fit: tuple[float, ...]
    """A score that is larger for a likelier header, to choose between separators or sheets.

    It holds the number of wanted names in the row, whether the row has several cells and is as wide
    as most rows, and whether the next row is filled. With `column_names`, it holds the share of
    rows that fit those names, and the last row's width.
    """
    skipped: int = 0
    """How many rows above the table might be data, and so deserve a mention."""
    recurs: bool = False
    """Whether one of the names is also a cell below it, or there are too few rows to tell."""

    @property
    def may_be_data(self) -> bool:
        """Whether the names may really be somebody's row of data, and so should not be shown."""
        return self.recurs or _has_number(self.names)


def _has_number(cells: Sequence[str]) -> bool:
    """Return whether any cell is a number in digits. A word such as `inf` may name a column."""
    return any(number_readings(cell) for cell in cells if not cell.isalpha())


def filled_width(row: Sequence[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)


def locate_header(rows: Rows, wanted: Sequence[str], column_names: Sequence[str]) -> Header:
    """Return the likeliest header among a file's first rows.

    With `column_names`, those are the header, and only the start of the data is looked for.
    """
    filled_rows = [index for index, row in enumerate(rows) if filled_width(row)]
    if not filled_rows:
        return Header([], 0, (-1,))
    if column_names:
        return _first_data_row(rows, filled_rows, column_names)
    keys = {fold(name) for name in wanted}
    widths = Counter(len(rows[index]) for index in filled_rows)

    def fit(index: int) -> tuple[float, ...]:
        cells = {fold(cell) for cell in rows[index]} - {""}
        is_beside_index = len(rows[index]) == filled_width(rows[index]) == 2  # As in `,sex`.
        has_several = len(cells) > 1 or is_beside_index
        regular = has_several and widths[len(rows[index])] * 2 > len(filled_rows)
        return len(keys & cells), regular, index + 1 in filled_rows

    best = max(filled_rows, key=fit)
    skipped = sum(
        filled_width(rows[index]) * 2 > len(rows[best]) for index in filled_rows if index < best
    )
    below = [rows[index] for index in filled_rows if index > best]
    if _has_row_numbers(below, len(rows[best])):
        return Header(["", *rows[best]], best + 1, (fit(best)[0], True, True), skipped)
    recurs = any(
        name == cell != "" for row in below for name, cell in zip(rows[best], row, strict=False)
    )
    return Header(
        list(rows[best]), best + 1, fit(best), skipped, recurs or len(below) < _MIN_ROWS_TO_TELL
    )


def _has_row_numbers(rows: Rows, header_width: int) -> bool:
    """Return whether the rows start with 1, 2, 3 in a column that the header lacks, as R writes."""
    return (
        len(rows) > 2
        and all(
            len(row) == header_width + 1 and row[0] == str(number)
            for number, row in enumerate(rows, 1)
        )
        and any(row[-1].strip() for row in rows)
    )


def _first_data_row(rows: Rows, filled_rows: list[int], names: Sequence[str]) -> Header:
    """Return a header of the user's `names`, whose data starts after any title.

    A row that repeats the names is skipped too. `filled_rows` indexes the rows that are not blank.
    """
    fitting = sum(
        filled_width(rows[index]) <= len(names) <= len(rows[index]) for index in filled_rows
    )
    # A title has few cells. A row with more is data, to be refused if it is ragged.
    start = next(
        (index for index in filled_rows if filled_width(rows[index]) * 2 > len(names)),
        filled_rows[0],
    )
    has_header = [fold(cell) for cell in rows[start][: len(names)]] == [
        fold(name) for name in names
    ]
    fit = (fitting / len(filled_rows), len(rows[filled_rows[-1]]))
    data_start = start + 1 if has_header else start
    return Header(list(names), data_start, fit, filled_rows.index(start))


def require_header(header: Header, wanted: Sequence[str]) -> None:
    """Refuse a file in which no wanted name appears, without quoting what may be a row of data."""
    if not header.names:
        raise InputError("The file is empty.")
    if wanted and not {fold(name) for name in wanted} & {fold(name) for name in header.names}:
        candidates = () if _has_number(header.names) else header.names
        listed = "" if header.may_be_data else list_columns(header.names)
        hints = (suggestion(name, candidates, min_similarity=0.8) for name in wanted)
        hint = next(filter(None, hints), "")
        raise InputError(
            f"No header row names the columns {quote_all(wanted)}.{hint}{listed} "
            "If the file has no header, list its columns in column_names."
        )
