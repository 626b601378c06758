"""Choose the rows to train on, and the rows that are held out for the report.

All of one person's rows go to the same side, so that the report is about people whom the model
never saw.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.dataset import Dataset
from core.datasets.values import read_flags
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.jobs.training.request import Split

_MIN_TRAINING_PEOPLE = 8 * MIN_PEOPLE
"""The fewest people to train on. It gives each of the 8 cross-fitting folds of the method
`calibrated` as many people as any figure needs."""
_SPLIT_BY_ROW = (
    "There are too few people to keep each on one side of the split. The model has seen other rows "
    "of the people that it is measured on, so its performance may be overstated."
)


@dataclass(frozen=True)
class SplitRows:
    """The two sides of a split, as indices of the dataset's rows."""

    training: Ints
    held_out: Ints
    training_sampling: Sampling
    """The weights and people of the training rows."""
    warnings: list[str]


def require_people(training: int, held_out: int, unit: str) -> None:
    """Refuse a split that leaves too few on either side. `unit` says what was counted."""
    if training < _MIN_TRAINING_PEOPLE or held_out < MIN_PEOPLE:
        raise InputError(
            f"Too few {unit}: the split leaves {training:,} to train on and {held_out:,} to test "
            f"on. At least {_MIN_TRAINING_PEOPLE} and {MIN_PEOPLE} are needed."
        )


def split_rows(dataset: Dataset, split: Split) -> SplitRows:
    """Split the rows that have a label. A random split never looks at a row's values."""
    rows = np.flatnonzero(dataset.labelled)
    sampling = dataset.sampling.take(rows)
    try:
        return _split(dataset, split, rows, sampling)
    except InputError:
        if not dataset.summary.person_is_guessed:
            raise
    # Who is one person was only guessed, and a guess must not stop a job that the rows allow.
    by_row = _split(dataset, split, rows, replace(sampling, people=None))
    return replace(by_row, warnings=[_SPLIT_BY_ROW])


def _split(dataset: Dataset, split: Split, rows: Ints, sampling: Sampling) -> SplitRows:
    """Split these rows by the test column or at random. `sampling` says who is one person."""
    warnings = []
    if split.test_column:
        name = dataset.summary.find_stored(split.test_column, "test_column")
        is_held_out = read_flags(name, dataset.table[name], "test_column", dataset.sampling)[rows]
        is_training = ~_all_rows_of_the_same_people(is_held_out, sampling.people)
        if left_out := np.count_nonzero(~is_held_out & ~is_training):
            warnings.append(
                "Some people have rows on both sides of test_column. Their training rows were left "
                f"out, so that the report is about people whom the model never saw: {left_out:,}."
            )
    else:
        ranks, count = sampling.shuffled_positions(split.seed)
        is_held_out = ranks < round(count * split.test_fraction)
        is_training = ~is_held_out
    unit = "rows" if sampling.people is None else "people (each is on one side only)"
    require_people(sampling.count_people(is_training), sampling.count_people(is_held_out), unit)
    training_sampling = sampling.take(np.flatnonzero(is_training))
    return SplitRows(rows[is_training], rows[is_held_out], training_sampling, warnings)


def _all_rows_of_the_same_people(chosen: Bools, people: Ints | None) -> Bools:
    """Widen a choice of rows to every row of any person who has one chosen."""
    return chosen if people is None else np.isin(people, people[chosen])
