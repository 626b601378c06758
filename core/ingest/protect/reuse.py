"""Give rows that a project already holds the answers that they already have.

Each new draw for the same people spends epsilon again, and a vote among draws finds the truth.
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
"""An unlucky draw would have its own file refused every time, so this is tiny."""
_DISCLOSED_CORRECTIONS = 0.05
"""If a larger share of the disclosed values has changed, that is more than a few corrections."""


@dataclass(frozen=True)
class EarlierDataset:
    """One of the project's `raw` datasets."""

    id: str
    summary: Summary
    load: Callable[[], Rows | None]
    """None if it has been erased since."""


FindEarlier = Callable[[int], Iterable[EarlierDataset]]
"""Gives those that stand for that many rows, newest first."""


@dataclass
class _Column:
    """What has been found for one sensitive column."""

    column: SensitiveColumn
    truth: Ints
    answers: Ints
    """UNKNOWN where no earlier answer has been found."""
    wanted: Bools
    draw: Draw | None = None
    """The earlier draw that is reused."""
    source: str | None = None
    """The dataset that it was last taken from."""
    spent: dict[str, float] = field(default_factory=dict)
    """Each earlier draw's epsilon."""
    total: float = 0
    conflict: str | None = None

    @property
    def is_complete(self) -> bool:
        return self.draw is not None and not (self.wanted & (self.answers == UNKNOWN)).any()


@dataclass(frozen=True)
class Reuse:
    answers: Ints | None = None
    """By row and column. UNKNOWN where a new draw is needed."""
    sets: Array | None = None
    """With the joint mechanism, by row. Empty where a new draw is needed."""
    draws: dict[str, Draw] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    same_rows_as: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_reusable(
    rows: Rows, identifiers: list[str], earlier: Iterable[EarlierDataset], *, redraw: bool
) -> Reuse:
    """`rows` has the true values."""
    attribute, matcher = rows.attribute, RowMatcher(rows, identifiers)
    columns = [
        _Column(column, truth, np.full_like(truth, UNKNOWN), (truth != UNKNOWN) & ~clean)
        for column, truth, clean in zip(
            attribute.columns, attribute.answers.T, attribute.clean.T, strict=True
        )
    ]
    same_rows_as: list[str] = []
    alike, most_tied, sets = None, 0, np.zeros(len(attribute), dtype=np.uint64)
    for dataset in earlier:
        if same_rows_as and not any(_may_add(dataset, own) for own in columns):
            continue
        if not matcher.may_match(dataset.summary) or (theirs := dataset.load()) is None:
            continue
        if (places := matcher.places_in(theirs, dataset.summary)) is None:
            continue
        tied = places < 0
        if 2 * np.count_nonzero(tied) > len(places):
            alike = dataset.id
            break  # They would not be told apart in any other dataset either.
        same_rows_as.append(dataset.id)
        most_tied = max(most_tied, int(np.count_nonzero(tied)))
        conflict = _joint_conflict(attribute, dataset.id, theirs.attribute, places)
        for own in columns:
            own.wanted &= ~tied
            _compare(own, dataset, theirs.attribute, places, rows.sampling, redraw, conflict)
        if (subsets := theirs.attribute.subsets) and all(o.source == dataset.id for o in columns):
            sets = np.where((sets == 0) & ~tied, subsets.sets[places], sets)

    for own in columns:
        # Joint columns are reused together or not at all.
        is_reused = sets.any() if attribute.is_joint else own.draw is not None
        if own.conflict and not is_reused and not redraw:
            raise InputError(_refusal(own))
    answers = np.column_stack(
        [_spread_to_people(own.answers, UNKNOWN, own.truth, rows.sampling) for own in columns]
    )
    if sets.any() and rows.sampling.people is not None:
        truths = np.unique(attribute.answers, axis=0, return_inverse=True)[1]
        sets = _spread_to_people(sets, 0, truths, rows.sampling)
    draws = {own.column.name: _draw(own) for own in columns}
    warnings = _warnings(columns, same_rows_as, alike, most_tied)
    return Reuse(answers, sets, draws, matcher.digests, same_rows_as, warnings)


def _place_of(column: SensitiveColumn, summary: Summary) -> int | None:
    names = [fold(own.name) for own in summary.sensitive]
    return names.index(fold(column.name)) if fold(column.name) in names else None


def _earlier_draw(dataset: EarlierDataset, column: SensitiveColumn) -> Draw:
    """Release 0.1.0 kept no record of them, and drew afresh for each dataset."""
    own = Draw(id=dataset.id, total_epsilon=column.epsilon or 0)
    return dataset.summary.draws.get(column.name, own)


def _may_add(dataset: EarlierDataset, own: _Column) -> bool:
    """Whether it may hold answers that are still wanted, or a draw that is not yet counted."""
    if (place := _place_of(own.column, dataset.summary)) is None:
        return False
    draw = _earlier_draw(dataset, dataset.summary.sensitive[place])
    return draw.id not in own.spent or (own.draw is not None and not own.is_complete)


def _compare(
    own: _Column,
    dataset: EarlierDataset,
    attribute: Attribute,
    places: Ints,
    sampling: Sampling,
    redraw: bool,
    conflict: str | None,
) -> None:
    if (place := _place_of(own.column, dataset.summary)) is None:
        return
    column = attribute.columns[place]
    draw = _earlier_draw(dataset, column)
    own.spent[draw.id] = column.epsilon or 0
    # A total also counts draws whose datasets have since been erased.
    own.total = max(own.total, draw.total_epsilon, sum(own.spent.values()))
    if redraw or (own.draw is not None and own.draw.id != draw.id):
        return
    answers = np.where(places < 0, UNKNOWN, attribute.answers[places, place])
    was_clean = attribute.clean[places, place]
    if conflict:
        own.conflict = conflict
    elif column.epsilon != own.column.epsilon:
        own.conflict = f"was randomized at epsilon {column.epsilon:g} in dataset {dataset.id}"
    elif [*map(value_key, column.groups)] != [*map(value_key, own.column.groups)]:
        own.conflict = f"was randomized with other groups in dataset {dataset.id}"
    elif own.draw is None and _truth_differs(own, answers, was_clean, sampling):
        own.conflict = f"had other true values when it was randomized in dataset {dataset.id}"
    else:
        own.draw, own.source = draw, dataset.id
        own.answers = np.where(
            own.wanted & ~was_clean & (own.answers == UNKNOWN), answers, own.answers
        )


def _joint_conflict(own: Attribute, dataset_id: str, theirs: Attribute, places: Ints) -> str | None:
    """A set serves again only for the very columns that it was drawn for."""
    if not (own.is_joint or theirs.is_joint):
        return None
    if own.is_joint != theirs.is_joint:
        return f"was randomized by another mechanism in dataset {dataset_id}"
    if [fold(c.name) for c in own.columns] != [fold(c.name) for c in theirs.columns]:
        return f"was randomized with other columns, or in another order, in dataset {dataset_id}"
    now, before = own.private_cells[places >= 0], theirs.private_cells[places[places >= 0]]
    if ((now != before).any(axis=1) & now.any(axis=1) & before.any(axis=1)).any():
        return f"was randomized beside other blanks or clean flags in dataset {dataset_id}"
    return None


def _truth_differs(own: _Column, answers: Ints, was_clean: Bools, sampling: Sampling) -> bool:
    """Whether the earlier answers agree with these true values far less often than they should."""
    compared = (own.truth != UNKNOWN) & (answers != UNKNOWN)
    agrees = answers == own.truth
    disclosed = compared & was_clean
    if (
        np.count_nonzero(disclosed & ~agrees)
        > _DISCLOSED_CORRECTIONS * np.count_nonzero(disclosed) + 1
    ):
        return True
    rows = np.flatnonzero(compared & ~was_clean)
    rows = rows[sampling.take(rows).one_row_a_person()]
    groups = len(own.column.groups)
    people, kept = (
        np.bincount(own.truth[rows], weights, groups) for weights in (None, agrees[rows])
    )
    people, kept = np.append(people, people.sum()), np.append(kept, kept.sum())
    p_values = scipy.special.bdtr(kept, people, 1 - own.column.flip_probability)
    return bool(p_values.min() < _FALSE_REFUSALS / len(p_values))


def _spread_to_people(answers: Array, none: int, truth: Ints, sampling: Sampling) -> Array:
    """A person who has an earlier answer on one row gets it on their other rows too."""
    found = answers != none
    if sampling.people is None or not found.any():
        return answers
    pairs = sampling.people.astype(np.int64) * (int(truth.max()) + 1) + np.maximum(truth, 0)
    _, pair = np.unique(pairs, return_inverse=True)
    answer_of_pair = np.full(pair.max() + 1, none, dtype=answers.dtype)
    answer_of_pair[pair[found]] = answers[found]
    return np.where(found, answers, answer_of_pair[pair])


def _draw(own: _Column) -> Draw:
    if own.draw:
        return own.draw.model_copy(update={"total_epsilon": own.total})
    return Draw(id=secrets.token_hex(16), total_epsilon=own.total + (own.column.epsilon or 0))


def _refusal(own: _Column) -> str:
    return (
        f"redraw: the project holds these rows already, and {quote(own.column.name)} "
        f"{own.conflict}. Randomizing it again would spend a total epsilon of "
        f"{_draw(own).total_epsilon:g} on these people. To do that, give redraw=true."
    )


def _warnings(
    columns: list[_Column], same_rows_as: list[str], alike: str | None, tied: int
) -> list[str]:
    if not same_rows_as:
        return [
            f"Dataset {alike} may hold the same people, but the stored columns do not tell the "
            "rows apart. They were randomized afresh, so if they are the same, the epsilons add "
            "up, as do the private models' budgets."
        ] * (alike is not None)
    warnings = [f"Dataset {same_rows_as[0]} holds the same rows, so the two share one ledger."]
    for own in columns:
        name = quote(own.column.name)
        if own.draw:
            warnings.append(
                f"The earlier randomized answers in {name} were reused, so no more epsilon is "
                "spent. If any true value has been corrected since, even a few, give redraw=true."
            )
        elif own.spent:
            warnings.append(
                f"Column {name} was randomized again. A total epsilon of "
                f"{_draw(own).total_epsilon:g} has now been spent on these people."
            )
    if tied and any(own.draw for own in columns):
        warnings.append(
            "Rows that are alike in every stored column cannot be matched. They were randomized "
            f"afresh, which spends their epsilon again: {tied:,}."
        )
    return warnings


def with_reused_answers(drawn: Rows, reuse: Reuse) -> Rows:
    if reuse.answers is None or not reuse.same_rows_as:
        return drawn
    attribute = drawn.attribute
    if attribute.subsets is not None and reuse.sets is not None:
        own = attribute.subsets.sets
        sets = np.where((reuse.sets > 0) & (own > 0), reuse.sets, own)
        return replace(drawn, attribute=answering_with(attribute, sets, system_uniform))
    is_reused = (reuse.answers != UNKNOWN) & (attribute.answers != UNKNOWN) & ~attribute.clean
    answers = np.where(is_reused, reuse.answers, attribute.answers)
    return replace(drawn, attribute=replace(attribute, answers=answers))
