"""Find the columns whose values only name something: identifiers of rows or people, and codes.

An *identifier* has a different value for nearly everyone, so no model can learn from it. A *code*
is a number that names a category, such as a branch, so its order means nothing. Each column is
given as `Levels` on a sample with one row for each person (statistics.md, "Identifiers").
"""

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.datasets.levels import Levels
from core.fairness.estimate import MIN_PEOPLE
from core.ingest.inspect.likeness import Likeness
from core.tables.columns import roughly_distinct

_DISTINCT_TEXTS = 0.7
"""The share of people with a text of their own from which a column is an identifier or free text.
Too few of its values then recur for a model to learn them."""
_DISTINCT_NUMBERS = 0.95
"""The same share for whole numbers. It leaves room for a few duplicated rows."""
_MIN_MISSING_REPEATS = 7
"""How many fewer repeats than chance would give show that numbers were handed out one by one.
Amounts lack that many about once in e⁷ ≈ 1,100 times."""
_MIN_SERIAL_DIGITS = 6
"""The length from which numbers that all have the same length look like account numbers."""
_CODE_DIGITS = 3
"""The shortest numbers that may be codes. Shorter ones are usually counts, grades or ages."""
_STANDARD_ERRORS = 4
"""How clearly a column must rise or fall with another. Chance passes once in 16,000 tries."""


def is_text_identifier(cells: pl.Series, rows: Ints, people: int) -> bool:
    """Return whether nearly every person has a text of their own. `rows` are the sampled people."""
    sample = cells.gather(rows).drop_nulls()
    if len(sample) < 2 * MIN_PEOPLE or sample.n_unique() < _DISTINCT_TEXTS * len(sample):
        return False
    # In a sample, even the values of a large category seldom meet.
    return 2 * roughly_distinct(cells) > people * len(sample) / len(rows)


def are_row_numbers(numbers: Floats) -> bool:
    """Return whether the numbers count the rows in the file's own order."""
    return bool(numbers[-1] - numbers[0] == len(numbers) - 1 and (np.diff(numbers) == 1).all())


def are_serial(numbers: Floats) -> bool:
    """Return whether these numbers, one for each person, look as if they were handed out.

    They are whole and distinct, and either packed too tightly for that to be chance, or all long.
    """
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 2 * MIN_PEOPLE or (numbers != numbers.round()).any():
        return False
    repeats = len(numbers) - len(np.unique(numbers))
    if repeats > (1 - _DISTINCT_NUMBERS) * len(numbers):
        return False
    # Were they amounts, this many pairs would be equal even if they were spread evenly.
    by_chance = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
    is_packed = by_chance >= 2 * repeats + _MIN_MISSING_REPEATS or np.ptp(numbers) < len(numbers)
    return bool(is_packed) or _common_digits(numbers) >= _MIN_SERIAL_DIGITS


def are_codes(numbers: Floats, levels: Levels, labels: Ints) -> bool:
    """Return whether equal numbers share their label far more often than neighbouring ones do.

    `labels` is negative for a person with none.
    """
    numbers = numbers[~np.isnan(numbers)]
    if (numbers != numbers.round()).any() or _common_digits(numbers) < _CODE_DIGITS:
        return False
    likeness = Likeness.of(np.where(levels.filled, levels.codes, -1), labels)
    return likeness is not None and likeness.stands_out()


def moves_with(levels: Levels, values: Floats) -> bool:
    """Return whether the values clearly rise or fall with a numeric column, by its ranks."""
    usable = levels.filled & ~np.isnan(values)
    ranks, values = levels.codes[usable], values[usable]
    if len(ranks) < 2 or not ranks.std() or not values.std():
        return False
    return bool(abs(np.corrcoef(ranks, values)[0, 1]) * np.sqrt(len(ranks)) > _STANDARD_ERRORS)


def _common_digits(numbers: Floats) -> int:
    """Return how many digits the numbers all have, or 0 if they differ or are all round."""
    if not len(numbers) or numbers.min() < 1 or not (numbers % 100).any():
        return 0
    shortest, longest = (len(f"{number:.0f}") for number in (numbers.min(), numbers.max()))
    return shortest if shortest == longest else 0
