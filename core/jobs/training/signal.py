"""Test whether a dataset's features say anything of its label (training.md, "Choosing features").

Boosted trees predict each row from other people's rows, with no fairness limit. The test is of
their *AUC*: how often they rank a positive row above a negative one, which is 0.5 for a blind
guess. Unlike accuracy, it depends neither on a threshold nor on how rare the outcome is.
"""

import numpy as np

from core.arrays import Ints, sample_rows
from core.datasets.dataset import Dataset
from core.fairness.measures.paired_performance import overall_auc
from core.methods.calibrated.boosting import fit_labels
from core.methods.task import Task, no_progress
from core.model.encoder import Encoder, Features
from core.model.schema import fit_schema

_MIN_AUC = 0.55
"""The AUC that the whole 95% interval must lie above. Up to here, a model of an even outcome is
right only about 54 times in 100. The margin over 0.5 also covers the little that the trees gain by
stopping on the rows that they are tested on."""
_MAX_ROWS_PER_LABEL = 5_000
"""The most rows of each label to test on. They give the AUC to about a point either way."""
_FOLDS = 4
"""How many parts the rows are dealt into. More would train on more rows, and take longer."""


def says_something(dataset: Dataset, features: list[str], rows: Ints, threads: int) -> bool:
    """Return whether, on these labelled rows, the features clearly predict the label."""
    by_label = [rows[dataset.labels[rows] == label] for label in (0, 1)]
    samples = [some[sample_rows(len(some), _MAX_ROWS_PER_LABEL)] for some in by_label]
    rows = np.sort(np.concatenate(samples))
    labels, sampling = dataset.labels[rows], dataset.sampling.take(rows)
    positions, position_count = sampling.shuffled_positions(seed=0)
    if position_count < _FOLDS:  # Nobody can be predicted from other people.
        return False
    rules = {name: dataset.summary.rules[name] for name in features}
    encoder = Encoder(fit_schema(dataset.table, rules, rows, dataset.sampling))
    task = Task(
        Features(encoder, dataset.table, rows, threads),
        labels,
        dataset.attribute.take(rows),
        sampling,
        positive_is_favorable=True,
        seed=0,
    )
    folds = positions % _FOLDS
    chances = fit_labels(task, folds, no_progress).out_of_fold(task.features, folds)
    return (overall_auc(labels, chances, sampling).estimate.low or 0) > _MIN_AUC
