"""Ask about a table of counts that was uploaded as if each row were one person.

Such a table has a row for each combination of some categories, its *key*, and a column that says
how many people have it. Read as people, it has one row for every group and decision, and so shows
no gap. The sign of it is that no combination repeats, where among people some surely would
(statistics.md, "Tables of counts").
"""

import math
from functools import cache

import numpy as np
import polars as pl

from core.arrays import Floats, Ints, sample_rows
from core.datasets.spec import NO_COLUMN, DatasetSpec
from core.findings import Choice, QuestionsError, choice, question
from core.ingest.inspect.choices import waiving
from core.ingest.inspect.identifiers import are_serial
from core.ingest.prepare.sheet import Sheet
from core.tables.cells import LARGEST
from core.tables.columns import Table
from core.tables.infer import TypedColumn
from core.tables.names import find_columns, quote, quote_all

_CODE = "looks_like_counts"
"""The code of the question."""
_MIN_SURPRISE = 7
"""How unlikely it must be that people's rows never repeat, as minus the log of that chance. A table
of people is that surprising once in e⁷ ≈ 1,100 times."""
_TOO_FEW_ROWS = 10
"""A table with fewer rows cannot be uploaded as people, so it is asked about on any evidence."""
_MAX_COMBINATIONS_PER_ROW = 100
"""The most combinations that a key may have for each row of the table. A table of counts fills far
more than one in a hundred, and this bound lets a table of people show a repeat in its first
rows."""
_EVEN_VARIANCE = 0.25
"""The most that the numbers of rows of a key's values vary, as a share of their mean. In a full
table of counts they are all equal. Values that recur by chance have a share of about 1."""
_SAMPLED_ROWS = 5_000
"""The rows from which a key is chosen. More would be slower, and seldom choose another."""


def ask_about_counts(sheet: Sheet, columns: dict[str, TypedColumn], spec: DatasetSpec) -> None:
    """Raise a question if some of these `columns`, which have no role, may count people.

    The label may too, as `admitted` does beside `applicants`. A user who has given weights or a
    person column has already said what a row is, and is not asked.
    """
    if spec.count_column == NO_COLUMN or spec.outcome_count_column:
        return
    if spec.weight_column or spec.declared_person_column:
        return
    rows = sample_rows(sheet.sampling.rows, _SAMPLED_ROWS)
    declared = find_columns(filter(None, [spec.declared_count_column]), sheet.table, "count_column")
    label = find_columns(filter(None, [spec.label]), sheet.table, "label")
    numbers = {
        name: column.cells for name, column in columns.items() if column.rule.kind == "number"
    }
    numbers |= {name: sheet.table[name].cast(pl.Float64, strict=False) for name in label}
    candidates = {
        name: cells.to_numpy()
        for name, cells in numbers.items()
        if not spec.waives(_CODE, name) and _may_be_counts(cells.gather(rows).to_numpy())
    }
    if not candidates:
        return
    table = {name: cells for name, cells in sheet.table.items() if name not in declared}
    sensitive = find_columns(spec.sensitive, sheet.table, "sensitive")
    counts = {name: candidates[name] for name in _beside_a_key(table, rows, candidates, sensitive)}
    if declared:
        _ask_about_outcomes(declared[0], np.asarray(sheet.sampling.counts), counts)
    elif counts:
        message = (
            "Does each row stand for several people? No two rows share their other values, and "
            f"{quote_all(counts)} {'hold' if len(counts) > 1 else 'holds'} whole numbers."
        )
        if len(counts) > 1:
            message += (
                " If each of them counts another outcome, reshape the table so that it has a row "
                "for each outcome and one column of counts."
            )
        if any(np.isnan(numbers).any() for numbers in counts.values()):
            message += " A column of counts may have no blanks, so fill them in first."
        one_each = choice("No, each row is one person", count_column=NO_COLUMN)
        choices = [*_ways_to_count(counts, label), one_each]
        raise QuestionsError([question(_CODE, list(counts), message, *choices)])


def _may_be_counts(numbers: Floats) -> bool:
    """Return whether these are whole, non-negative numbers that vary, and are neither a yes/no
    flag nor identifiers. Some may be blank, as a pivot table leaves its zeros."""
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 2 or not ((numbers >= 0) & (numbers == numbers.round())).all():
        return False
    steps = np.diff(np.sort(numbers))
    are_row_numbers = steps.all() and (np.median(steps) == 1 or are_serial(numbers))
    return bool(steps.any() and 1 < numbers.max() < LARGEST and not are_row_numbers)


def _beside_a_key(
    table: Table, rows: Ints, candidates: dict[str, Floats], sensitive: list[str]
) -> list[str]:
    """Return the candidates that lie outside a key which never repeats, if there is such a key.

    A key does not count if it still never repeats without the sensitive columns. Account and month
    are such a key: each account has one sex, so the rows are people over time, and not counts.
    """
    codes = {name: _codes(cells.gather(rows)) for name, cells in table.items()}
    rows_by_value = {name: np.bincount(column) for name, column in codes.items()}
    height = len(next(iter(table.values())))

    def may_be_small_counts(name: str) -> bool:
        """Return whether a candidate's values have too uneven numbers of rows for part of a key."""
        sizes = rows_by_value[name]
        return name in candidates and bool(sizes.var() > _EVEN_VARIANCE * sizes.mean())

    @cache
    def never_repeats(key: tuple[str, ...]) -> bool:
        frame = pl.DataFrame({str(index): table[name] for index, name in enumerate(key)})
        # The top rows are tried first, because they usually show a repeat at little cost.
        parts = (frame.head(size) for size in (_SAMPLED_ROWS, 10 * _SAMPLED_ROWS, height))
        return bool(key) and all(part.hash_rows().n_unique() == len(part) for part in parts)

    # A column can be part of a key only if its values have two rows each, on average.
    categories = [name for name in codes if rows_by_value[name].mean() >= 2]
    categories.sort(key=lambda name: (may_be_small_counts(name), len(rows_by_value[name])))
    # Small counts may be taken into the key by mistake, so each such column is left out in turn.
    first_key = _choose_key({name: codes[name] for name in categories}, height)
    for left_out in [*filter(may_be_small_counts, first_key), None]:
        key = _choose_key({name: codes[name] for name in categories if name != left_out}, height)
        without_groups = tuple(name for name in key if name not in sensitive)
        if never_repeats(key) and not (sensitive and never_repeats(without_groups)):
            return [
                name
                for name in candidates
                if not any(_follows_from(codes[name], codes[part]) for part in key)
            ]
    return []


def _choose_key(codes: dict[str, Ints], height: int) -> tuple[str, ...]:
    """Take columns in turn for as long as `height` people would surely repeat a combination.

    A column that tells no more rows apart is passed over. One that refines an earlier column, as
    age does its bands, takes that column's place.
    """
    key: list[str] = []
    combined: Ints = np.zeros(min(height, _SAMPLED_ROWS), dtype=np.int64)
    for name, column in codes.items():
        longer_key = [part for part in key if not _follows_from(codes[part], column)] + [name]
        combinations = math.prod(_effective_values(codes[part]) for part in longer_key)
        if not _would_repeat(height, combinations):
            break
        if not _follows_from(column, combined):
            key, combined = longer_key, _joined(combined, column)
    return tuple(key)


def _effective_values(codes: Ints) -> float:
    """Return how many equally common values would make two rows match as often as these do."""
    shares = np.bincount(codes) / len(codes)
    return 1 / float(shares @ shares)


def _would_repeat(people: int, combinations: float) -> bool:
    """Return whether two of this many people would surely share one of these combinations."""
    if people < _TOO_FEW_ROWS:  # Here it is enough that the rows fill half of the combinations.
        return combinations < 2 * people
    slots = max(combinations, people)
    # This is the birthday problem: no repeat has the chance slots! / (slots - people)! / slotsⁿ.
    log_chance = math.lgamma(slots + 1) - math.lgamma(slots - people + 1) - people * math.log(slots)
    return slots <= _MAX_COMBINATIONS_PER_ROW * people and -log_chance >= _MIN_SURPRISE


def _follows_from(codes: Ints, others: Ints) -> bool:
    """Return whether all rows that share one of the `others` share one of the `codes` too."""
    last_code = np.zeros(others.max() + 1, dtype=np.int64)
    last_code[others] = codes
    return bool((last_code[others] == codes).all())


def _codes(cells: pl.Series) -> Ints:
    """Number a column's distinct cells from 0."""
    return np.unique(cells.hash().to_numpy(), return_inverse=True)[1]


def _joined(first: Ints, second: Ints) -> Ints:
    """Number from 0 the distinct pairs of two columns of codes."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _ways_to_count(counts: dict[str, Floats], label: list[str]) -> list[Choice]:
    """Return a choice for each column that may count a row's people.

    One that never exceeds another, as `admitted` never exceeds `applicants`, counts a part of them.
    """
    choices, parts = [], set(label)
    for total in counts.keys() - label:
        for part in counts:
            if part != total and (counts[part] <= counts[total]).all():
                text = f"Yes, {quote(part)} counts those of {quote(total)} who had an outcome"
                choices.append(choice(text, count_column=total, outcome_count_column=part))
                parts |= {part, total}
    alone = [name for name in counts if name not in parts]
    choices += [choice(f"Yes, {quote(name)} says how many", count_column=name) for name in alone]
    return sorted(choices, key=lambda option: option.label)


def _ask_about_outcomes(total: str, totals: Ints, counts: dict[str, Floats]) -> None:
    """Raise a question about any column that may count a part of the people in `total`."""
    for name, numbers in counts.items():
        if (numbers <= totals).all():
            raise QuestionsError(
                [
                    question(
                        _CODE,
                        [name],
                        f"Does {quote(name)} say how many of the people in {quote(total)} had an "
                        "outcome? It is never larger, and it does not help to tell the rows apart.",
                        choice("Yes, it counts some of them", outcome_count_column=name),
                        waiving("No, it is a value that all of them have", _CODE, name),
                    )
                ]
            )
