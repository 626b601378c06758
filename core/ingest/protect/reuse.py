"""Reuse the randomized answers of rows that a project has uploaded before in `raw` mode.

In `raw` mode an upload holds people's true groups, such as their sex. The service adds random noise
for privacy, and stores only the noisy *answers*. A *draw* is one such randomization of a sensitive
column, and its epsilon measures how much it gives away. Each new draw for the same people spends
epsilon again, and a majority vote among enough draws finds the truth. So an upload of the same rows
takes their earlier answers. If those do not fit it, it is refused unless the user gives `redraw`
(privacy.md, "Uploading again").

A *clean*, or *disclosed*, cell keeps its true value. Under the *joint* mechanism a row's other
cells are randomized together, and its answer is a set of possible values, stored as the bits of an
integer.
"""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from core.arrays import Array, Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.dataset import Rows
from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.summary import Draw, Summary
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.ingest.protect.joint import answering_with
from core.ingest.protect.same_rows import RowMatcher
from core.privacy.noise import system_uniform
from core.tables.cells import fold, value_key
from core.tables.names import quote

_FALSE_REFUSALS = 1e-6
"""The highest chance that unchanged true values are judged to have changed. An unlucky draw would
have the very same file refused every time, so this is tiny."""
_MAX_CORRECTED_SHARE = 0.05
"""The share of the disclosed values that may change and still count as a few corrections."""


@dataclass(frozen=True)
class EarlierDataset:
    """One of the project's `raw` datasets."""

    id: str
    summary: Summary
    load: Callable[[], Rows | None]
    """Loads its rows, or returns None if they have been erased since it was listed."""


FindEarlier = Callable[[int], Iterable[EarlierDataset]]
"""A function that lists the `raw` datasets that have a given number of rows, newest first. A row
that stands for several identical people counts once for each."""


@dataclass
class _ColumnSearch:
    """The state of the search through earlier datasets for one sensitive column's answers."""

    column: SensitiveColumn
    truth: Ints
    """Each row's true group in the new upload, or UNKNOWN."""
    answers: Ints
    """Each row's earlier answer, or UNKNOWN where none has been found."""
    wanted: Bools
    """A mask of the rows that need a randomized answer and can be matched to an earlier row."""
    draw: Draw | None = None
    """The earlier draw that is reused."""
    source: str | None = None
    """The id of the dataset that answers were last taken from."""
    spent: dict[str, float] = field(default_factory=dict)
    """The epsilon of each earlier draw for these rows, by the draw's id."""
    total: float = 0
    """The total epsilon that is known to have been spent on these rows."""
    conflict: str | None = None
    """Why an earlier draw cannot be reused, as a clause for the error message."""

    @property
    def is_complete(self) -> bool:
        """Whether a draw is being reused, and every wanted row has its answer."""
        return self.draw is not None and not (self.wanted & (self.answers == UNKNOWN)).any()


@dataclass(frozen=True)
class Reuse:
    """What an upload takes over from earlier datasets. The defaults take nothing."""

    answers: Ints | None = None
    """The earlier answers, with a row for each row of data and a column for each sensitive column.
    A cell is UNKNOWN where a new draw is needed."""
    sets: Array | None = None
    """Each row's earlier set under the joint mechanism, or 0 where a new draw is needed."""
    draws: dict[str, Draw] = field(default_factory=dict)
    """The draw, reused or new, to record for each sensitive column."""
    digests: dict[str, str] = field(default_factory=dict)
    """Digests of the upload's numeric columns, by which a later upload can recognise its rows."""
    same_rows_as: list[str] = field(default_factory=list)
    """The ids of the earlier datasets that hold the same rows, newest first."""
    warnings: list[str] = field(default_factory=list)


def find_reusable(
    rows: Rows, identifiers: list[str], earlier: Iterable[EarlierDataset], *, redraw: bool
) -> Reuse:
    """Search the earlier datasets for these rows, and collect the answers that can be reused.

    `rows` holds the true values, and `identifiers` names its identifier columns. With `redraw`,
    nothing is reused, and the search only adds up the epsilon that was spent.
    """
    attribute = rows.attribute
    matcher = RowMatcher(rows, identifiers)
    searches = [
        _ColumnSearch(column, truth, np.full_like(truth, UNKNOWN), (truth != UNKNOWN) & ~clean)
        for column, truth, clean in zip(
            attribute.columns, attribute.answers.T, attribute.clean.T, strict=True
        )
    ]
    same_rows_as: list[str] = []
    ambiguous_id = None
    max_tied = 0
    sets = np.zeros(len(attribute), dtype=np.uint64)
    for dataset in earlier:
        if same_rows_as and not any(_may_add(dataset, search) for search in searches):
            continue
        if not matcher.may_match(dataset.summary) or (stored := dataset.load()) is None:
            continue
        if (earlier_rows := matcher.indices_in(stored, dataset.summary)) is None:
            continue
        tied = earlier_rows < 0  # The rows that cannot be told from some other row.
        if 2 * np.count_nonzero(tied) > len(earlier_rows):
            ambiguous_id = dataset.id
            break  # They would not be told apart in any other dataset either.
        same_rows_as.append(dataset.id)
        max_tied = max(max_tied, int(np.count_nonzero(tied)))
        conflict = _joint_conflict(attribute, dataset.id, stored.attribute, earlier_rows)
        for search in searches:
            search.wanted &= ~tied
            _take_answers(
                search, dataset, stored.attribute, earlier_rows, rows.sampling, redraw, conflict
            )
        subsets = stored.attribute.subsets
        if subsets is not None and all(search.source == dataset.id for search in searches):
            sets = np.where((sets == 0) & ~tied, subsets.sets[earlier_rows], sets)

    for search in searches:
        # Joint columns are reused together or not at all.
        is_reused = sets.any() if attribute.is_joint else search.draw is not None
        if search.conflict and not is_reused and not redraw:
            raise InputError(_refusal(search))
    answers = np.column_stack(
        [
            _spread_to_people(search.answers, UNKNOWN, search.truth, rows.sampling)
            for search in searches
        ]
    )
    if sets.any() and rows.sampling.people is not None:
        truths = np.unique(attribute.answers, axis=0, return_inverse=True)[1]
        sets = _spread_to_people(sets, 0, truths, rows.sampling)
    draws = {search.column.name: _resulting_draw(search) for search in searches}
    warnings = _warnings(searches, same_rows_as, ambiguous_id, max_tied)
    return Reuse(answers, sets, draws, matcher.digests, same_rows_as, warnings)


def _column_index(column: SensitiveColumn, summary: Summary) -> int | None:
    """Return the index of a dataset's sensitive column of the same name, or None."""
    names = [fold(other.name) for other in summary.sensitive]
    return names.index(fold(column.name)) if fold(column.name) in names else None


def _earlier_draw(dataset: EarlierDataset, column: SensitiveColumn) -> Draw:
    """Return the draw that gave an earlier dataset its answers in this column.

    Release 0.1.0 kept no record of draws and drew afresh for each dataset, so the dataset's id
    serves.
    """
    unrecorded = Draw(id=dataset.id, total_epsilon=column.epsilon or 0)
    return dataset.summary.draws.get(column.name, unrecorded)


def _may_add(dataset: EarlierDataset, search: _ColumnSearch) -> bool:
    """Return whether a dataset may hold answers that are still wanted, or an uncounted draw."""
    if (index := _column_index(search.column, dataset.summary)) is None:
        return False
    draw = _earlier_draw(dataset, dataset.summary.sensitive[index])
    return draw.id not in search.spent or (search.draw is not None and not search.is_complete)


def _take_answers(
    search: _ColumnSearch,
    dataset: EarlierDataset,
    attribute: Attribute,
    earlier_rows: Ints,
    sampling: Sampling,
    redraw: bool,
    conflict: str | None,
) -> None:
    """Update one column's search with an earlier dataset that holds the same rows.

    Count the epsilon of its draw. Then take its answers, or record why they do not fit. `attribute`
    is the earlier dataset's, and `earlier_rows` has each row's index in it, or -1. `conflict` is a
    reason, already found, why none of its columns fits.
    """
    if (index := _column_index(search.column, dataset.summary)) is None:
        return
    column = attribute.columns[index]
    draw = _earlier_draw(dataset, column)
    search.spent[draw.id] = column.epsilon or 0
    # A total also counts draws whose datasets have since been erased.
    search.total = max(search.total, draw.total_epsilon, sum(search.spent.values()))
    if redraw or (search.draw is not None and search.draw.id != draw.id):
        return
    answers = np.where(earlier_rows < 0, UNKNOWN, attribute.answers[earlier_rows, index])
    was_clean = attribute.clean[earlier_rows, index]
    if conflict:
        search.conflict = conflict
    elif column.epsilon != search.column.epsilon:
        search.conflict = f"was randomized at epsilon {column.epsilon:g} in dataset {dataset.id}"
    elif [*map(value_key, column.groups)] != [*map(value_key, search.column.groups)]:
        search.conflict = f"was randomized with other groups in dataset {dataset.id}"
    elif search.draw is None and _truth_differs(search, answers, was_clean, sampling):
        search.conflict = f"had other true values when it was randomized in dataset {dataset.id}"
    else:
        search.draw, search.source = draw, dataset.id
        search.answers = np.where(
            search.wanted & ~was_clean & (search.answers == UNKNOWN), answers, search.answers
        )


def _joint_conflict(
    attribute: Attribute, dataset_id: str, earlier: Attribute, earlier_rows: Ints
) -> str | None:
    """Return why the joint mechanism prevents reusing an earlier dataset's answers, or None.

    A set can be reused only for the very columns that it was drawn for.
    """
    if not (attribute.is_joint or earlier.is_joint):
        return None
    if attribute.is_joint != earlier.is_joint:
        return f"was randomized by another mechanism in dataset {dataset_id}"
    names = [fold(column.name) for column in attribute.columns]
    if names != [fold(column.name) for column in earlier.columns]:
        return f"was randomized with other columns, or in another order, in dataset {dataset_id}"
    matched = earlier_rows >= 0
    now = attribute.private_cells[matched]
    before = earlier.private_cells[earlier_rows[matched]]
    if ((now != before).any(axis=1) & now.any(axis=1) & before.any(axis=1)).any():
        return f"was randomized beside other blanks or clean flags in dataset {dataset_id}"
    return None


def _truth_differs(
    search: _ColumnSearch, answers: Ints, was_clean: Bools, sampling: Sampling
) -> bool:
    """Return whether the earlier answers agree with the new true values far too seldom.

    Answers that were clean should nearly all agree. Randomized ones get a binomial test against the
    chance that an answer is kept, within each group and overall.
    """
    compared = (search.truth != UNKNOWN) & (answers != UNKNOWN)
    agrees = answers == search.truth
    disclosed = compared & was_clean
    changed = np.count_nonzero(disclosed & ~agrees)
    if changed > _MAX_CORRECTED_SHARE * np.count_nonzero(disclosed) + 1:
        return True
    rows = np.flatnonzero(compared & ~was_clean)
    rows = rows[sampling.take(rows).one_row_per_person()]
    groups = len(search.column.groups)
    people = np.bincount(search.truth[rows], minlength=groups)
    kept = np.bincount(search.truth[rows], agrees[rows], minlength=groups)
    people, kept = np.append(people, people.sum()), np.append(kept, kept.sum())
    p_values = scipy.special.bdtr(kept, people, 1 - search.column.flip_probability)
    return bool(p_values.min() < _FALSE_REFUSALS / len(p_values))


def _spread_to_people(answers: Array, missing: int, truth: Ints, sampling: Sampling) -> Array:
    """Copy a person's earlier answer to their other rows that have the same true value.

    `missing` is the value in `answers` of a row that has none.
    """
    has_answer = answers != missing
    if sampling.people is None or not has_answer.any():
        return answers
    pairs = sampling.people.astype(np.int64) * (int(truth.max()) + 1) + np.maximum(truth, 0)
    _, pair = np.unique(pairs, return_inverse=True)
    answer_of_pair = np.full(pair.max() + 1, missing, dtype=answers.dtype)
    answer_of_pair[pair[has_answer]] = answers[has_answer]
    return np.where(has_answer, answers, answer_of_pair[pair])


def _resulting_draw(search: _ColumnSearch) -> Draw:
    """Return the draw to record for a column, reused or new, with the total epsilon spent."""
    if search.draw:
        return search.draw.model_copy(update={"total_epsilon": search.total})
    return Draw(id=secrets.token_hex(16), total_epsilon=search.total + (search.column.epsilon or 0))


def _refusal(search: _ColumnSearch) -> str:
    """Return the error message for a column whose earlier answers cannot be reused."""
    return (
        f"redraw: the project holds these rows already, and {quote(search.column.name)} "
        f"{search.conflict}. Randomizing it again would spend a total epsilon of "
        f"{_resulting_draw(search).total_epsilon:g} on these people. To do that, give redraw=true."
    )


def _warnings(
    searches: list[_ColumnSearch], same_rows_as: list[str], ambiguous_id: str | None, tied: int
) -> list[str]:
    """Return the warnings that tell the user what was reused and what was drawn again.

    `ambiguous_id` is a dataset that matched, but most of whose rows cannot be told apart. `tied` is
    the number of such rows in the datasets that were used.
    """
    if not same_rows_as:
        if ambiguous_id is None:
            return []
        return [
            f"Dataset {ambiguous_id} may hold the same people, but the stored columns do not tell "
            "the rows apart. They were randomized afresh, so if they are the same, the epsilons "
            "add up, as do the private models' budgets."
        ]
    warnings = [f"Dataset {same_rows_as[0]} holds the same rows, so the two share one ledger."]
    for search in searches:
        name = quote(search.column.name)
        if search.draw:
            warnings.append(
                f"The earlier randomized answers in {name} were reused, so no more epsilon is "
                "spent. If any true value has been corrected since, even a few, give redraw=true."
            )
        elif search.spent:
            warnings.append(
                f"Column {name} was randomized again. A total epsilon of "
                f"{_resulting_draw(search).total_epsilon:g} has now been spent on these people."
            )
    if tied and any(search.draw for search in searches):
        warnings.append(
            "Rows that are alike in every stored column cannot be matched. They were randomized "
            f"afresh, which spends their epsilon again: {tied:,}."
        )
    return warnings


def with_reused_answers(drawn: Rows, reuse: Reuse) -> Rows:
    """Return freshly randomized rows with the earlier answers put in wherever there are any."""
    if reuse.answers is None or not reuse.same_rows_as:
        return drawn
    attribute = drawn.attribute
    if attribute.subsets is not None and reuse.sets is not None:
        new_sets = attribute.subsets.sets
        sets = np.where((reuse.sets > 0) & (new_sets > 0), reuse.sets, new_sets)
        return replace(drawn, attribute=answering_with(attribute, sets, system_uniform))
    is_reused = (reuse.answers != UNKNOWN) & (attribute.answers != UNKNOWN) & ~attribute.clean
    answers = np.where(is_reused, reuse.answers, attribute.answers)
    return replace(drawn, attribute=replace(attribute, answers=answers))
