"""Find the column that marks people who have several rows, where the upload names none.

Treating one person's rows as independent would make intervals too narrow. The sign of such a column
is that rows which share one of its values, a *key*, agree on the attribute, such as sex. They may
be one person's rows or one household's, and counting them once is safe either way (statistics.md,
"People and codes").
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints, cross_count, sample_rows
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.datasets.spec import NO_COLUMN, DatasetSpec
from core.fairness.estimate import MIN_PEOPLE
from core.findings import Finding, QuestionsError, choice, note, question
from core.ingest.inspect.likeness import Likeness
from core.ingest.prepare.sheet import Sheet
from core.tables.columns import map_columns, spellings
from core.tables.infer import TypedColumn
from core.tables.names import find_columns, quote

_CODE = "recurring_people"
"""The code of the note, and of the question."""
_PERSON_AGREEMENT = 0.85
"""The agreement that the upper bound must reach, on a scale from 0 (chance) to 1 (always). It is
under 1 because real records disagree for a few people in a hundred."""
_SURE_AGREEMENT = 0.5
"""The agreement that the lower bound must reach, if no other column shows that the rows belong
together. It is halfway between chance and one person."""
_STANDARD_ERRORS = 3
"""How far the bounds lie from the estimated agreement, in standard errors."""
_MAX_ROWS_PER_PERSON = 100
"""The most rows that a typical row's key may have, and be taken for a person's without asking. A
place or a team more often has more."""
_SAMPLED_ROWS = 20_000
"""About how many rows of a large table are compared. They hold hundreds of keys or more."""
_MIN_SAMPLED_REPEATS = 1_000
"""The fewest repeats in a plain sample of rows. With fewer, whole keys are sampled instead."""
_ABOUT_AS_FEW = 1.1
"""How many times the fewest keys a column may have, and still mark the same people. It allows for
the few values, such as incomes, that two people share by chance."""
_SET_CODES = 61
"""How many codes the sets of joint answers are folded into, so that their table stays small. It is
a prime, so every member of a set changes its code."""


@dataclass(frozen=True)
class _Candidate:
    """A column whose keys may be people."""

    name: str
    agreement: float
    """How often two rows of one key have the same answer."""
    sensitive_index: int
    """The index of the sensitive column that agrees."""
    is_large: bool
    """Whether its keys have more rows than a person's usually do."""
    is_measured: bool
    """Whether its values have fractions, which no identifier has."""
    keys: int


def find_people(
    sheet: Sheet, columns: dict[str, TypedColumn], attribute: Attribute, spec: DatasetSpec
) -> Finding | None:
    """Return a note on the one of `columns` that marks people, if any does.

    Raise a question if it matters whether its keys are people or larger units.
    """
    others = {
        name: (column.cells, column.rule.kind != "category") for name, column in columns.items()
    }
    for name in find_columns(filter(None, [spec.label]), sheet.table, "label"):
        others[name] = sheet.table[name], False
    tested = map_columns(
        lambda name, _: _test(name, others, attribute, spec.mode == "randomized"),
        {name: None for name in columns if not spec.waives(_CODE, name)},
    )
    candidates = [candidate for candidate in tested.values() if candidate]
    if not candidates:
        return None
    best = _likeliest(candidates)
    name = quote(best.name)
    one_person = choice("They are one person", person_column=best.name)
    as_cluster = choice(
        "They are different people who belong together, as in a household or a branch",
        cluster_column=[best.name],
        person_column=NO_COLUMN,
    )
    unrelated = choice("They have nothing to do with each other", person_column=NO_COLUMN)
    choices = [unrelated] if spec.cluster_column else [as_cluster, unrelated]
    answers = attribute.answers[:, best.sensitive_index]
    if best.is_large or _leaves_a_group_small(_keys(others[best.name][0]), answers):
        message = (
            f"Are the rows that share a value of {name} one person? They agree in "
            f"{quote(attribute.columns[best.sensitive_index].name)}, and the figures depend on it."
        )
        raise QuestionsError([question(_CODE, [best.name], message, *choices, one_person)])
    message = (
        f"Values of {name} recur, so it was taken as person_column: rows with one value count as "
        "one person, or one household. If they are unrelated, give person_column=none."
    )
    return note(_CODE, [best.name], message, *choices)


def _likeliest(candidates: list[_Candidate]) -> _Candidate:
    """Choose among several columns that may mark people.

    Of a person's number and their loan's, the one with fewer keys covers both. But one with only
    slightly fewer, such as their income, merely has a few values that two people share by chance.
    """

    def rank(candidate: _Candidate) -> tuple[bool, bool, float]:
        return candidate.is_large, candidate.is_measured, -round(candidate.agreement, 2)

    best_rank = min(map(rank, candidates))
    best = [candidate for candidate in candidates if rank(candidate) == best_rank]
    fewest = min(candidate.keys for candidate in best)
    about_as_few = [candidate for candidate in best if candidate.keys <= _ABOUT_AS_FEW * fewest]
    return max(about_as_few, key=lambda candidate: (candidate.keys, candidate.name))


def _test(
    name: str, columns: dict[str, tuple[pl.Series, bool]], attribute: Attribute, randomized: bool
) -> _Candidate | None:
    """Return the column as a candidate if its keys may be people. `columns` has each column's
    cells, and whether they are numbers.

    A finer version of the attribute agrees with it too, as first names do with sex, or ages with
    their bands. So another column must show that the rows belong together. Failing that, the keys
    must look like identifiers: small, with digits, and not simply in the order of the groups.
    """
    cells = columns[name][0]
    is_measured = cells.dtype.is_float() and bool((cells.floor() < cells).any())
    rows, keys, scale = _sample_keys(cells, whole_keys=is_measured)
    sizes = np.bincount(keys[keys >= 0])
    other_rows = scale * (sizes @ (sizes - 1)) / max(sizes.sum(), 1)  # Of a typical row's key.
    # A measurement stands in for an identifier only if most of its values recur.
    if len(sizes) < 2 * MIN_PEOPLE or (is_measured and np.median(sizes) < 2):
        return None
    if sizes.max() > sizes.sum() / 2:  # No person has most of the rows. That is an amount of zero.
        return None
    for index, (answers, if_same_person) in enumerate(_answers(attribute, rows, randomized)):
        index = min(index, len(attribute.columns) - 1)
        likeness = Likeness.of(keys, answers)
        if likeness is None or len(sizes) < MIN_PEOPLE * len(attribute.columns[index].groups):
            continue
        chance, agreement = likeness.by_chance, float(likeness.within.mean())
        span = max(if_same_person - chance, 1e-9)
        margin = _STANDARD_ERRORS * likeness.standard_error(likeness.within)
        low, high = (agreement - margin - chance) / span, (agreement + margin - chance) / span
        if low <= 0 or high < _PERSON_AGREEMENT:
            continue
        is_large = bool(other_rows > _MAX_ROWS_PER_PERSON)
        if is_measured and (is_large or _leaves_a_group_small(keys, answers)):
            continue  # A measurement that a crowd or a whole group shares is a rate or a default.
        follows_groups = likeness.with_next.mean() > (agreement + chance) / 2
        looks_like_identifiers = (
            low >= _SURE_AGREEMENT
            and not is_large
            and cells.gather(rows).cast(pl.String).str.contains(r"\d").all()
            and (not follows_groups or sizes.min() == sizes.max())
        )
        by_group = _in_order_of_groups(keys, answers)
        if looks_like_identifiers or any(
            _belong_together(by_group, other.gather(rows), is_number)
            for other_name, (other, is_number) in columns.items()
            if other_name != name
        ):
            return _Candidate(name, agreement, index, is_large, is_measured, cells.n_unique())
    return None


def _keys(cells: pl.Series) -> Ints:
    """Number a column's distinct values from 0 in rising order, with -1 for a blank."""
    if not cells.dtype.is_float():
        texts, codes = spellings(cells)
        ranks = pl.Series(texts, dtype=pl.String).replace("", None).rank("dense").fill_null(0)
        return ranks.to_numpy().astype(np.int64)[codes] - 1
    numbers = cells.to_numpy()
    return np.where(np.isnan(numbers), -1, np.unique(numbers, return_inverse=True)[1])


def _sample_keys(cells: pl.Series, *, whole_keys: bool) -> tuple[Ints, Ints, float]:
    """Return a sample of rows in which keys recur, their keys, and how many times more rows each
    key has in the whole table. With `whole_keys`, the sample has all the rows of its keys."""
    if len(cells) <= _SAMPLED_ROWS:
        return np.arange(len(cells)), _keys(cells), 1
    if not whole_keys:
        rows = sample_rows(len(cells), _SAMPLED_ROWS)
        keys = _keys(cells.gather(rows))
        if np.sum(keys >= 0) - keys.max() > _MIN_SAMPLED_REPEATS:
            return rows, keys, len(cells) / len(rows)
    # Rows with one value have one hash, so a range of hashes holds whole keys.
    rows = (cells.hash() < int(2**64 * _SAMPLED_ROWS / len(cells))).arg_true().to_numpy()
    return rows, _keys(cells.gather(rows)), 1


def _answers(attribute: Attribute, rows: Ints, randomized: bool) -> list[tuple[Ints, float]]:
    """Return each sensitive column's answers on these rows, with the chance that two rows of one
    person agree. That is under 1 if each row was randomized afresh."""
    compared = [
        (answers, (column.full_channel**2).sum(axis=1).min() if randomized else 1)
        for answers, column in zip(attribute.answers[rows].T, attribute.columns, strict=True)
    ]
    if attribute.subsets is not None:  # A person who answered with a set repeats the whole set.
        sets = attribute.subsets.sets[rows]
        codes = np.where(sets > 0, sets % np.uint64(_SET_CODES), -1).astype(np.int64)
        compared.append((codes, 1))
    return compared


def _in_order_of_groups(keys: Ints, answers: Ints) -> Ints:
    """Renumber the keys so that neighbours are in the same group, which then explains nothing."""
    filled = keys >= 0
    group_of_key = cross_count(keys[filled], answers[filled] + 1, int(answers.max()) + 2).argmax(
        axis=1
    )
    return np.where(filled, np.argsort(np.argsort(group_of_key, kind="stable"))[keys], -1)


def _belong_together(keys: Ints, cells: pl.Series, is_number: bool) -> bool:
    """Return whether this other column shows a tie between the rows of one key."""
    likeness = Likeness.of(keys, Levels(_keys(cells) + 1, 0, is_number).subgroups())
    return likeness is not None and likeness.stands_out()


def _leaves_a_group_small(keys: Ints, answers: Ints) -> bool:
    """Return whether some group has enough rows to be measured, and too few keys."""
    keys = np.where(keys < 0, keys.max() + 1 + np.arange(len(keys)), keys)
    members = (keys[answers == group] for group in range(answers.max() + 1))
    return any(pl.Series(rows).n_unique() < MIN_PEOPLE <= len(rows) for rows in members)
