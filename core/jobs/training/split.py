"""Choose the rows to train on, and those held out for the report. A person is on one side."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.dataset import Dataset
from core.datasets.values import read_flags
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.jobs.requests import Split

_FEWEST_TRAINING_PEOPLE = 8 * FEWEST_PEOPLE
"""Enough for each of `calibrated`'s 8 folds."""
_SPLIT_BY_ROW = (
    "There are too few people to keep each on one side of the split. The model has seen other rows "
    "of the people that it is measured on, so its performance may be overstated."
)


@dataclass(frozen=True)
class SplitRows:
    training: Ints
    held_out: Ints
    training_sampling: Sampling
    warnings: list[str]


def require_people(training: int, held_out: int, what: str) -> None:
    if training < _FEWEST_TRAINING_PEOPLE or held_out < FEWEST_PEOPLE:
        raise InputError(
            f"Too few {what}: the split leaves {training:,} to train on and {held_out:,} to test "
            f"on. At least {_FEWEST_TRAINING_PEOPLE} and {FEWEST_PEOPLE} are needed."
        )


def split_rows(dataset: Dataset, split: Split) -> SplitRows:
    """A random split never looks at a row's values."""
    rows = np.flatnonzero(dataset.labels != NO_LABEL)
    sampling = dataset.sampling.take(rows)
    try:
        return _split(dataset, split, rows, sampling)
    except InputError:
        if not dataset.summary.person_is_guessed:
            raise
    # A guess must not stop a job that the rows themselves allow.
    by_row = _split(dataset, split, rows, replace(sampling, people=None))
    return replace(by_row, warnings=[_SPLIT_BY_ROW])


def _split(dataset: Dataset, split: Split, rows: Ints, sampling: Sampling) -> SplitRows:
    warnings = []
    if split.test_column:
        name = dataset.summary.find_stored(split.test_column, "test_column")
        held = read_flags(name, dataset.table[name], "test_column", dataset.sampling)[rows]
        training = ~_with_their_other_rows(held, sampling.people)
        if crossing := np.count_nonzero(~held & ~training):
            warnings.append(
                "Some people have rows on both sides of test_column. Their training rows were left "
                f"out, so that the report is about people whom the model never saw: {crossing:,}."
            )
    else:
        places, count = sampling.shuffled_places(split.seed)
        held = places < round(count * split.test_fraction)
        training = ~held
    what = "rows" if sampling.people is None else "people (each is on one side only)"
    require_people(sampling.count_people(training), sampling.count_people(held), what)
    return SplitRows(rows[training], rows[held], sampling.take(np.flatnonzero(training)), warnings)


def _with_their_other_rows(rows: Bools, people: Ints | None) -> Bools:
    return rows if people is None else np.isin(people, people[rows])
