"""Notice that people recur, where the upload does not say so (statistics.md, "Guessing people")."""

import numpy as np
import polars as pl

from core.arrays import Ints, sample_rows
from core.datasets.attribute import Attribute
from core.ingest.prepare.sampling import read_identifiers
from core.tables.columns import Table
from core.tables.headings import names_key, names_person, names_place
from core.tables.infer import MANY_VALUES

_MOST_ROWS_A_PERSON = 100
"""On average, for a column whose name does not say that it is a person's."""
_SERIAL = r"^\s*[[:alpha:]]{0,8}[-_ ]?\d{4,}\s*$|^[[:xdigit:]-]{16,}$"
"""Such as C000123, or a hash."""
_AGREES, _MAY_AGREE, _ERRORS = 0.85, 0.5, 3
"""Real records disagree for a few people in a hundred. Agreement must be within 3 standard errors
of 0.85, and unless the name says so, as far above the 0.5 that a household might show."""


def guess_person_column(candidates: Table, attribute: Attribute, randomized: bool) -> str | None:
    """Of several columns that fit, such as a person's and their loan's, the one with the fewest
    values, since the rows of any of them are not independent."""
    fitting = []
    for name, cells in candidates.items():
        is_named = names_person(name)
        if not (is_named or (not names_place(name) and (names_key(name) or _is_serial(cells)))):
            continue
        distinct = cells.hash().n_unique() - cells.has_nulls()  # Quicker than among the texts.
        if not MANY_VALUES <= distinct < cells.count():
            continue
        codes, blank = read_identifiers(cells)
        rows = np.flatnonzero(~blank)
        values = np.count_nonzero(np.bincount(codes[rows]))
        if (
            not MANY_VALUES
            <= values
            < len(rows)
            <= values * (np.inf if is_named else _MOST_ROWS_A_PERSON)
        ):
            continue
        low, high = _agreement(codes[rows], attribute.take(rows), randomized)
        if high >= _AGREES and (is_named or low >= _MAY_AGREE):
            fitting.append((not is_named, values, name))
    return min(fitting)[-1] if fitting else None


def _is_serial(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    sample = cells.gather(sample_rows(len(cells), 50)).drop_nulls()
    return bool(
        len(sample) and (sample.str.contains(_SERIAL) & sample.str.contains("(?i)[a-z]")).all()
    )


def _agreement(codes: Ints, attribute: Attribute, randomized: bool) -> tuple[float, float]:
    """Bounds on how far two rows of one value agree: 0 is as by chance, and 1 is always.

    This takes the sensitive column that agrees best, since an age band can change with time.
    """
    order = np.argsort(codes, kind="stable")
    same = np.flatnonzero(codes[order][1:] == codes[order][:-1])
    first, second = order[same], order[same + 1]
    # A person whose rows were each randomized gives the same answer twice only this often.
    compared = [
        (answers, (column.full_channel**2).sum(axis=1).min() if randomized else 1)
        for answers, column in zip(attribute.answers.T, attribute.columns, strict=True)
    ]
    if (subsets := attribute.subsets) is not None:
        sets = np.unique(subsets.sets, return_inverse=True)[1]
        compared.append((np.where(subsets.sets > 0, sets, -1), 1))
    bounds = []
    for answers, if_same in compared:
        answered = (answers[first] >= 0) & (answers[second] >= 0)
        pairs = int(np.count_nonzero(answered))
        if not pairs:
            bounds.append((0.0, 1.0))
            continue
        observed = np.mean(answers[first[answered]] == answers[second[answered]])
        by_chance = (
            (np.bincount(answers[answers >= 0]) / np.count_nonzero(answers >= 0)) ** 2
        ).sum()
        span = max(if_same - by_chance, 1e-9)
        error = np.sqrt((observed * (1 - observed) + 1 / pairs) / pairs) / span
        share = (observed - by_chance) / span
        bounds.append((share - _ERRORS * error, share + _ERRORS * error))
    return max(bounds, key=lambda own: (own[1] >= _AGREES, own[0]))
