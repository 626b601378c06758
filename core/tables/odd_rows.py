"""Refuse rows at a table's ends that are not data: extra headers, totals and footnotes.

Each would otherwise count as one more person.
"""

import re

import polars as pl

from core.errors import InputError
from core.tables.cells import category_key, fold, number_readings
from core.tables.columns import Table, height

_TOTAL = re.compile(r"(grand )?(totals?|sum):?")
"""Matches the label of a row of totals, such as `total`, `sum:` or `grand totals`."""
_COMPARED_ROWS = 200
"""How many of the table's first rows show what its columns usually hold. More would take longer."""
_MAX_EXTRA_HEADERS = 3
"""How many rows under the header are checked for being more of it."""
_MAX_CATEGORIES = 5
"""The most distinct texts in a column where a new text stands out. With more, it is no surprise."""
_MIN_NOTE_WORDS = 4
"""The fewest words that make a lone cell in the last row a note. A shorter one may be data."""


def refuse_odd_rows(table: Table, first_line: int) -> None:
    """Refuse a table that starts with extra header rows, or ends with totals or a note.

    `first_line` is the line of the file that holds the table's first row.
    """
    _refuse_extra_headers(table, first_line)
    _refuse_last_row(table)


def _refuse_extra_headers(table: Table, first_line: int) -> None:
    """Refuse first rows that are more of the header, such as units or a survey's questions.

    Such a row has at least two cells that are unlike those below them, and none that is like them.
    """
    columns = (cells.head(_COMPARED_ROWS).cast(pl.String).to_list() for cells in table.values())
    is_odd_by_column = [is_odd for is_odd in map(_odd_cells, columns) if is_odd is not None]
    extra_rows = 0
    for row in zip(*is_odd_by_column, strict=True):
        if row.count(True) < 2 or False in row:
            break
        extra_rows += 1
    if extra_rows:
        lines = " and ".join(str(first_line + index) for index in range(extra_rows))
        noun, pronoun = ("Lines", "them") if extra_rows > 1 else ("Line", "it")
        raise InputError(
            f"{noun} {lines} cannot be data, and may be a row of units or more of "
            f"the header, as surveys export. Remove {pronoun}."
        )


def _odd_cells(cells: list[str | None]) -> list[bool | None] | None:
    """Return whether each of a column's first few cells is a text that never occurs below them.

    A blank cell gives None. The whole result is None for a column with so many different texts that
    it could hold anything.
    """
    keys = [category_key(cell or "") for cell in cells[:_MAX_EXTRA_HEADERS]]
    if len(cells) < 4 * _MAX_EXTRA_HEADERS or not keys[0] or number_readings(keys[0]):
        # Too few rows to tell, or the first cell is blank or a number: no cell counts as odd.
        return [False if keys[0] else None for _ in range(_MAX_EXTRA_HEADERS)]
    below = {category_key(cell or "") for cell in set(cells[_MAX_EXTRA_HEADERS:])} - {""}
    if len(below) > _MAX_CATEGORIES and not all(map(number_readings, below)):
        return None
    return [key not in below and not number_readings(key) if key else None for key in keys]


def _refuse_last_row(table: Table) -> None:
    """Refuse a last row that is a note or a row of totals, unless its text occurs above it too."""
    filled = [column for column in table.values() if column[-1] not in (None, "")]
    if not filled:
        return
    column = filled[0]
    text = fold(str(column[-1]))
    is_lone_cell = len(filled) == 1 and len(table) > 1
    is_note = is_lone_cell and len(text.split()) >= _MIN_NOTE_WORDS
    if (is_note or _TOTAL.fullmatch(text)) and (column == column[-1]).sum() == 1:
        what = "a note" if is_note else "a row of totals"
        raise InputError(f"Row {height(table):,}, the last, is {what}. Remove it.")
