"""Find columns that give the label away, such as an exit date (statistics.md, "Leaks of the
label").

Such a column *leaks*: it is hardly known before the outcome, so it must not be a feature. A column
is given as `Levels`, which has an integer code for each of its distinct values.
"""

import numpy as np

from core.arrays import Ints
from core.datasets.levels import Levels
from core.fairness.target import NO_LABEL
from core.ingest.inspect.predictability import fewest_errors

_LEAK_SHARE = 0.95
"""The share of the errors of always guessing the commoner label that a leak removes. No honest
feature comes close to this."""
_MIN_BASELINE_ERRORS = 8
"""The fewest errors that guessing the commoner label must make for the test to count. With fewer, a
good honest feature would often remove them all."""
_TRIAL_ROWS = 200
"""The people of each label in a quick first trial. This many are enough to clear most columns."""
_TRIAL_SHARE = 0.5
"""The share of errors that a column must remove in the trial to get the full test. A leak removes
far more than this, even among so few people."""


def trial_rows(labels: Ints) -> Ints:
    """Return a small, repeatable sample of the rows of each label, for the quick first trial."""
    generator = np.random.default_rng(0)
    rows_by_label = (np.flatnonzero(labels == label) for label in (0, 1))
    return np.concatenate([generator.permutation(rows)[:_TRIAL_ROWS] for rows in rows_by_label])


def leaks_label(levels: Levels, labels: Ints, trial: Ints) -> bool:
    """Return whether the column alone all but gives the label. `trial` is from `trial_rows`."""
    # Among a few people most of a category's values are seen once, so it gets no trial.
    if (
        levels.ordered
        and _share_of_errors_removed(levels.take(trial), labels[trial]) < _TRIAL_SHARE
    ):
        return False
    labelled = np.flatnonzero(labels != NO_LABEL)
    return _share_of_errors_removed(levels.take(labelled), labels[labelled]) >= _LEAK_SHARE


def _share_of_errors_removed(levels: Levels, labels: Ints) -> float:
    """Return the share of a constant guess's errors that guessing from the column removes."""
    constant_errors = int(np.bincount(labels, minlength=2).min())
    if constant_errors < _MIN_BASELINE_ERRORS:
        return 0
    return 1 - fewest_errors(levels, labels) / constant_errors
