"""Guess which column identifies people, when they have several rows and the upload names none.

Treating one person's rows as independent would make intervals too narrow. The sign of a person's
identifier is that rows which share it agree on the sensitive attribute (statistics.md, "Guessing
people").
"""

import numpy as np
import polars as pl

from core.arrays import Ints, sample_rows
from core.datasets.attribute import Attribute
from core.ingest.prepare.sampling import read_identifiers
from core.tables.columns import Table
from core.tables.headings import names_key, names_person, names_place
from core.tables.infer import MANY_VALUES

_MAX_ROWS_PER_PERSON = 100
"""The most rows that a person may have on average, unless the column's name says it is a person's.
A higher limit would find more people, and mistake more codes of places or teams for them."""
_SERIAL = r"^\s*[[:alpha:]]{0,8}[-_ ]?\d{4,}\s*$|^[[:xdigit:]-]{16,}$"
"""Matches a serial number, such as C000123, or a hash."""
_PERSON_AGREEMENT = 0.85
"""The agreement that the upper bound must reach, on a scale from 0 (chance) to 1 (always). It is
under 1 because real records disagree for a few people in a hundred."""
_HOUSEHOLD_AGREEMENT = 0.5
"""The agreement that the lower bound must reach, unless the column's name says it is a person's.
The members of a household might agree this much."""
_STANDARD_ERRORS = 3
"""How far the bounds lie from the estimated agreement, in standard errors."""


def guess_person_column(candidates: Table, attribute: Attribute, randomized: bool) -> str | None:
    """Return the name of the column that seems to identify people who recur, or None.

    If several fit, such as a person's and their loan's, one that is named for people comes first.
    Then comes the one with the fewest values, since rows that share any of them are not
    independent. `randomized` says that the attribute's answers are already randomized.
    """
    fitting = []
    for name, cells in candidates.items():
        is_named_for_people = names_person(name)
        if not is_named_for_people and not _may_be_identifier(name, cells):
            continue
        distinct = cells.hash().n_unique() - cells.has_nulls()  # Hashes are quicker to count.
        if not MANY_VALUES <= distinct < cells.count():
            continue
        codes, blank = read_identifiers(cells)
        rows = np.flatnonzero(~blank)
        people = np.count_nonzero(np.bincount(codes[rows]))
        if not MANY_VALUES <= people < len(rows):
            continue
        if not is_named_for_people and len(rows) > people * _MAX_ROWS_PER_PERSON:
            continue
        low, high = _agreement_bounds(codes[rows], attribute.take(rows), randomized)
        if high >= _PERSON_AGREEMENT and (is_named_for_people or low >= _HOUSEHOLD_AGREEMENT):
            fitting.append((not is_named_for_people, people, name))
    return min(fitting)[-1] if fitting else None


def _may_be_identifier(name: str, cells: pl.Series) -> bool:
    """Return whether the column's name or values suggest an identifier, and not one of a place."""
    return not names_place(name) and (names_key(name) or _is_serial(cells))


def _is_serial(cells: pl.Series) -> bool:
    """Return whether every sampled cell is a serial number or hash that includes a letter."""
    if cells.dtype != pl.String:
        return False
    sample = cells.gather(sample_rows(len(cells), 50)).drop_nulls()
    return bool(
        len(sample) and (sample.str.contains(_SERIAL) & sample.str.contains("(?i)[a-z]")).all()
    )


def _agreement_bounds(codes: Ints, attribute: Attribute, randomized: bool) -> tuple[float, float]:
    """Return lower and upper bounds on how far the answers of two rows with one code agree.

    The scale runs from 0, as by chance, to 1, as for one person. It takes the sensitive column that
    agrees best, since an age band can change with time.
    """
    order = np.argsort(codes, kind="stable")
    pair_starts = np.flatnonzero(codes[order][1:] == codes[order][:-1])
    first, second = order[pair_starts], order[pair_starts + 1]
    # A person whose rows were each randomized gives the same answer twice only this often.
    compared = [
        (answers, (column.full_channel**2).sum(axis=1).min() if randomized else 1)
        for answers, column in zip(attribute.answers.T, attribute.columns, strict=True)
    ]
    if (subsets := attribute.subsets) is not None:  # Jointly randomized rows answer with a set.
        sets = np.unique(subsets.sets, return_inverse=True)[1]
        compared.append((np.where(subsets.sets > 0, sets, -1), 1))
    bounds = []
    for answers, if_same_person in compared:
        answered = (answers[first] >= 0) & (answers[second] >= 0)
        pairs = int(np.count_nonzero(answered))
        if not pairs:
            bounds.append((0.0, 1.0))
            continue
        observed = np.mean(answers[first[answered]] == answers[second[answered]])
        answer_shares = np.bincount(answers[answers >= 0]) / np.count_nonzero(answers >= 0)
        by_chance = (answer_shares**2).sum()
        span = max(if_same_person - by_chance, 1e-9)
        error = np.sqrt((observed * (1 - observed) + 1 / pairs) / pairs) / span
        agreement = (observed - by_chance) / span
        bounds.append((agreement - _STANDARD_ERRORS * error, agreement + _STANDARD_ERRORS * error))
    return max(bounds, key=lambda bound: (bound[1] >= _PERSON_AGREEMENT, bound[0]))
