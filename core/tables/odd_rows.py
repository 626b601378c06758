"""Find the rows of a table that are not data, each of which would otherwise count as a person.

Extra headers and totals are refused. *Notes*, such as the footer `Source: HR system,,,`, are left
out. A note is told from a person by its cells alone, so the order of rows and columns does not
matter. A *sparse* row has only a few cells filled, and fewer than the table's fuller rows.
"""

import re
from enum import Flag, auto

import numpy as np
import polars as pl

from core.arrays import Bools, Ints
from core.errors import InputError
from core.tables.cells import category_key, date_readings, fold, number_readings
from core.tables.columns import Table, height

_TOTAL = re.compile(r"(grand )?(totals?|sum):?")
"""Matches the label of a row of totals, such as `total`, `sum:` or `grand totals`."""
_COMPARED_ROWS = 200
"""How many of the table's first rows show what its columns usually hold. More would take longer."""
_MAX_EXTRA_HEADERS = 3
"""How many rows under the header are checked for being more of it."""
_MAX_CATEGORIES = 5
"""The most distinct texts in a column where a new text stands out. With more, it is no surprise."""
_MIN_ROWS = 10
"""The fewest rows that show which of a table's rows are notes."""
_MAX_NOTE_CELLS = 3
"""The most cells that a note fills. It has several if its text holds the separator."""
_MIN_NOTE_WORDS = 4
"""The fewest words that make a lone cell a sentence. A shorter one may be a value."""
_MIN_RECURRENCES = 5
"""How many rows with one text make it a value of its column, however sparse those rows are."""
_MAX_NOTE_TEXTS = 100
"""The most texts of one column that are weighed as notes. With more, sparse rows are usual."""
_MAX_CLASSES = 20
"""The most distinct values in a column of classes, where a new text is out of place. In a column
with more, such as of names, only a new shape of text is."""
_NOTE_WORDING = re.compile(
    r"^(sources?|notes?|generated|exported|printed|prepared|end of|page \d+)\b"
    r"|\b(confidential|copyright|internal use)\b|©|^[*†#]+ ?\w+ |[^\W\d] ?:( |$)"
)
"""Matches the wording of a note: a usual word, a footnote's mark, or a label and a colon."""
_EMPTY_CELLS = ["", " ", "NA"]
"""The texts that programs pad a row with."""


class _Sign(Flag):
    """What a cell of a sparse row says about that row. A plain number or date says nothing."""

    VALUE = auto()
    """It is like the other cells of its column, so the row is a person."""
    OUT_OF_PLACE = auto()
    """It is unlike the other cells of its column."""
    SENTENCE = auto()
    """It has several words, so it is a note if it stands alone."""
    WORDED = auto()
    """It is worded as a note."""
    LABEL = auto()
    """It ends in a colon, so the cells beside it are the rest of a note."""


def note_rows(table: Table) -> Bools:
    """Return which rows are notes, or blank lines just above a note.

    A row is a note if it is sparse, has no cell that is a value of its column, and is either worded
    as a note or holds nothing but text that is out of place. Row numbers do not count as cells.
    """
    is_note = np.zeros(height(table), dtype=bool)
    if len(is_note) < _MIN_ROWS:
        return is_note
    columns = []
    filled = np.zeros(len(is_note), dtype=np.int32)
    # A few full columns usually settle it. Those that may number the rows are slow, so go last.
    for cells in sorted(table.values(), key=lambda cells: str(cells[0]).isdigit()):
        if _numbers_rows(cells):
            continue
        columns.append(cells)
        filled += _is_filled(cells)
        if filled.min() > _MAX_NOTE_CELLS:
            return is_note
    is_sparse = (filled <= _MAX_NOTE_CELLS) & (filled < np.quantile(filled, 0.9, method="higher"))
    texts = [cells for cells in columns if cells.dtype == pl.String]
    suspects = np.zeros_like(is_note)
    for cells in texts:
        suspects[_rows_with_new_words(cells, is_sparse)] = True
    if not suspects.any():
        return is_note

    rows = np.flatnonzero(suspects)
    signs_by_column = [_signs(cells, rows) for cells in columns]
    for index, row in enumerate(rows):
        signs = [by_row[index] for by_row in signs_by_column if index in by_row]
        is_note[row] = _is_note(signs, blanks=len(columns) - filled[row])
    for row in np.flatnonzero(filled[:-1] == 0)[::-1]:
        is_note[row] = is_note[row + 1]
    return is_note


def _is_note(signs: list[_Sign], blanks: int) -> bool:
    """Return whether a sparse row is a note, from the signs of its filled cells."""
    if any(_Sign.LABEL in sign for sign in signs):
        return True
    if any(_Sign.VALUE in sign for sign in signs):
        return False
    if len(signs) == 1 and _Sign.SENTENCE in signs[0]:
        return True
    is_out_of_place = blanks > 1 and all(_Sign.OUT_OF_PLACE in sign for sign in signs)
    return is_out_of_place or any(_Sign.WORDED in sign for sign in signs)


def _numbers_rows(cells: pl.Series) -> bool:
    """Return whether a column gives every row a whole number of its own, in a nearly full run."""
    if cells.has_nulls() or not str(cells[0]).isdigit() or cells.head(20).is_duplicated().any():
        return False
    numbers = cells.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or np.ptp(numbers.to_numpy().astype(float)) >= 2 * len(cells):
        return False
    return numbers.n_unique() == len(cells)


def _is_filled(cells: pl.Series) -> Bools:
    """Return which of a column's cells hold something."""
    if cells.dtype != pl.String:
        return cells.is_not_null().to_numpy()
    return (~cells.is_in(_EMPTY_CELLS)).fill_null(False).to_numpy()


def _rows_with_new_words(cells: pl.Series, is_sparse: Bools) -> Ints:
    """Return the sparse rows whose cell in this column is a rare text that no fuller row has."""
    rows = np.flatnonzero(is_sparse & _is_filled(cells))
    texts = cells.gather(rows)
    distinct = texts.unique()
    words = distinct.filter(distinct.str.contains(r"\pL|^[-=_*]{3}"))
    if not words.is_empty():
        words = words.filter(~words.is_in(cells.filter(~is_sparse).unique().implode()))
    if len(words) > _MAX_NOTE_TEXTS:
        words = words.filter(words.str.to_lowercase().str.contains(_NOTE_WORDING.pattern))
    if len(words) > _MAX_NOTE_TEXTS:
        return rows[:0]
    rare = [text for text in words if (texts == text).sum() < _MIN_RECURRENCES]
    return rows.compress(texts.is_in(rare).to_numpy())


def _shapes(texts: pl.Series) -> pl.Series:
    """Return each text with `a` for every run of letters and `9` for every run of digits."""
    return texts.str.replace_all(r"\pL+", "a").str.replace_all(r"\d+", "9")


def _signs(cells: pl.Series, rows: Ints) -> dict[int, _Sign]:
    """Return the sign of each filled cell that a column has in `rows`, by its index among them."""
    is_filled = _is_filled(cells)
    indices = np.flatnonzero(is_filled[rows])
    if not len(indices):
        return {}
    is_other = is_filled.copy()
    is_other[rows] = False
    usual = cells.filter(is_other).unique().cast(pl.String).str.strip_chars().str.to_lowercase()
    texts = cells.gather(rows[indices]).cast(pl.String).str.strip_chars().str.to_lowercase()
    holds_classes = len(usual) <= _MAX_CLASSES and 2 * len(usual) <= is_other.sum()
    shapes = set(_shapes(usual).unique())

    def sign_of(text: str, shape: str, is_usual: bool) -> _Sign:
        if not category_key(text) or number_readings(text) or date_readings(text):
            return _Sign.VALUE if is_usual and holds_classes else _Sign(0)
        if is_usual:
            return _Sign.VALUE
        if text.endswith(":"):
            return _Sign.LABEL
        if _NOTE_WORDING.search(text):
            return _Sign.WORDED | _Sign.OUT_OF_PLACE
        if shape in shapes and not holds_classes:
            return _Sign.VALUE
        if len(text.split()) >= _MIN_NOTE_WORDS:
            return _Sign.SENTENCE | _Sign.OUT_OF_PLACE
        return _Sign.OUT_OF_PLACE

    signs = map(sign_of, texts, _shapes(texts), texts.is_in(usual.implode()))
    return dict(zip(indices.tolist(), signs, strict=True))


def refuse_odd_rows(table: Table, first_line: int) -> None:
    """Refuse a table that starts with extra header rows, or ends with totals.

    `first_line` is the line of the file that holds the table's first row.
    """
    _refuse_extra_headers(table, first_line)
    _refuse_totals(table)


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


def _refuse_totals(table: Table) -> None:
    """Refuse a last row that is labelled as a total, unless that label occurs above it too."""
    for column in table.values():
        if _TOTAL.fullmatch(fold(str(column[-1]))) and (column == column[-1]).sum() == 1:
            raise InputError(f"Row {height(table):,}, the last, is a row of totals. Remove it.")
