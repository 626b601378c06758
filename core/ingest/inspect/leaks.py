"""Find columns that give the label away (statistics.md, "Leaks of the label")."""

import numpy as np

from core.arrays import Ints
from core.datasets.levels import Levels
from core.fairness.target import NO_LABEL
from core.ingest.inspect.predictability import fewest_errors

_LEAK = 0.95
"""Of the errors of always guessing the commoner label. No honest feature comes close to this."""
_FEWEST_ERRORS = 8
"""With fewer to remove, a good honest feature would often remove them all."""
_TRIAL_ROWS, _PASSES_TRIAL = 200, 0.5
"""Most columns are cleared on this many people of each label, where a leak still removes far more
than half of the errors."""


def trial_rows(labels: Ints) -> Ints:
    generator = np.random.default_rng(0)
    sides = (np.flatnonzero(labels == side) for side in (0, 1))
    return np.concatenate([generator.permutation(own)[:_TRIAL_ROWS] for own in sides])


def leaks_label(levels: Levels, labels: Ints, trial: Ints) -> bool:
    # Among a few people most of a category's values are seen once, so it gets no trial.
    if levels.ordered and _removed(levels.take(trial), labels[trial]) < _PASSES_TRIAL:
        return False
    labelled = np.flatnonzero(labels != NO_LABEL)
    return _removed(levels.take(labelled), labels[labelled]) >= _LEAK


def _removed(levels: Levels, labels: Ints) -> float:
    constant_errors = int(np.bincount(labels, minlength=2).min())
    if constant_errors < _FEWEST_ERRORS:
        return 0
    return 1 - fewest_errors(levels, labels) / constant_errors
