"""Refuse rows at a table's ends that are not data, and would each count as one more person."""

import re

import polars as pl

from core.errors import InputError
from core.tables.cells import category_key, fold, number_readings
from core.tables.columns import Table, height

_TOTAL = re.compile(r"(grand )?(totals?|sum):?")
_COMPARED_ROWS = 200
_MOST_EXTRA_HEADERS = 3
_FEW_VALUES = 5
_WORDS_OF_A_NOTE = 4


def refuse_odd_rows(table: Table, first_line: int) -> None:
    """`first_line` is the file's line for the table's first row."""
    _refuse_extra_headers(table, first_line)
    _refuse_last_row(table)


def _refuse_extra_headers(table: Table, first_line: int) -> None:
    """Such a row has a word of its own wherever the rows below have numbers or a few values."""
    columns = (cells.head(_COMPARED_ROWS).cast(pl.String).to_list() for cells in table.values())
    is_odd = list(filter(None, map(_odd_cells, columns)))
    extra = 0
    for row in zip(*is_odd, strict=True):
        if row.count(True) < 2 or False in row:
            break
        extra += 1
    if extra:
        lines = " and ".join(str(first_line + place) for place in range(extra))
        raise InputError(
            f"Line{'s' * (extra > 1)} {lines} cannot be data, and may be a row of units or more of "
            f"the header, as surveys export. Remove {'them' if extra > 1 else 'it'}."
        )


def _odd_cells(cells: list[str | None]) -> list[bool | None] | None:
    """For a column's first cells: whether each is unlike those below. None for a blank one, or for
    a column that could hold anything."""
    keys = [category_key(cell or "") for cell in cells[:_MOST_EXTRA_HEADERS]]
    if len(cells) < 4 * _MOST_EXTRA_HEADERS or not keys[0] or number_readings(keys[0]):
        return [False if keys[0] else None] * _MOST_EXTRA_HEADERS
    below = {category_key(cell or "") for cell in set(cells[_MOST_EXTRA_HEADERS:])} - {""}
    if len(below) > _FEW_VALUES and not all(map(number_readings, below)):
        return None
    return [key not in below and not number_readings(key) if key else None for key in keys]


def _refuse_last_row(table: Table) -> None:
    filled = [column for column in table.values() if column[-1] not in (None, "")]
    if not filled:
        return
    first, text = filled[0], fold(str(filled[0][-1]))
    is_note = len(filled) == 1 < len(table) and len(text.split()) >= _WORDS_OF_A_NOTE
    if (is_note or _TOTAL.fullmatch(text)) and (first == first[-1]).sum() == 1:
        what = "a note" if is_note else "a row of totals"
        raise InputError(f"Row {height(table):,}, the last, is {what}. Remove it.")
