"""Step 4 of `calibrated`: distil the fair decision rule into one set of trees.

The *rule* uses a predictor of each person's *group*, a value of a sensitive attribute such as sex,
so it must not be released. Trees learn to imitate its log-odds from the features alone. Their
leaves are then adjusted until each group's rate of positive decisions matches the rule's
(statistics.md, "Distilling").

The rule's models are cross-fitted, so it has two forms. The *mean* rule averages all the folds'
models, and is what the trees imitate. The *out-of-fold* rule scores each row with the models that
did not see it, and is the one whose *prices* were tuned to keep to the fairness limit. φ has a
column for each rate, and says how much a positive decision for a row adds to it. A *margin* is a
score whose decision is positive from zero up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.measures.score_bins import quantile_of
from core.fairness.sampling import Sampling
from core.methods.calibrated.boosting import imitate
from core.methods.calibrated.matching import fit_directions, match_rates, sum_leaves
from core.methods.calibrated.rule import Predicted, Rule
from core.methods.task import Task, UnseenMargins, progress_between
from core.model.encoder import Features
from core.model.trees import TreeScorer

_MAX_ROWS = 150_000
"""The most rows that distilling uses. The rule has no noise in it, so the trees need fewer rows
than the model of the labels did."""
_CHECKING_SHARE = 0.2
"""The share of those rows that are *checking* rows: the trees do not learn from them, and the rates
are matched on them. A larger share matches more precisely, and leaves fewer rows to learn from."""
_DIRECTION_ROWS = 30_000
"""The most rows that the adjustments to the leaves are fitted on. It trades their precision against
time."""


@dataclass(frozen=True)
class DistillingRows:
    """The sample of training rows that the trees learn the rule from."""

    indices: Ints
    """The sampled rows' indices among the training rows."""
    features: Features
    sampling: Sampling
    predicted: Predicted
    """The mean rule's chance of a positive label, and its φ, for each sampled row."""

    @classmethod
    def of(cls, task: Task, rule: Rule) -> Self:
        """Sample the task's rows, and run the rule's models on them."""
        features, indices = task.features.sample(_MAX_ROWS)
        return cls(indices, features, task.sampling.take(indices), rule.predict(features))

    def cut(self, margins: Floats, selection_rate: float | None) -> float:
        """Return the margin from which a share `selection_rate` of these rows is positive.

        Subtracting it from the margins gives the share of positive decisions that the user asked
        for. If they asked for none, it is zero.
        """
        if selection_rate is None:
            return 0
        return quantile_of(margins, self.sampling, 1 - selection_rate)


def distil(
    task: Task,
    rows: DistillingRows,
    log_odds: Floats,
    out_of_fold_log_odds: Floats,
    columns: list[int],
    selection_rate: float | None,
) -> tuple[TreeScorer, UnseenMargins]:
    """Return the trees to release, and the margins that they would give had they not seen the rows.

    The margins are for fitting the curve that turns a score into a probability. `log_odds` are the
    mean rule's and `out_of_fold_log_odds` the out-of-fold rule's, both for `rows`. The rates of φ's
    `columns` are matched to the out-of-fold rule's. With no columns, the trees only imitate.
    """
    codes = rows.features.codes
    sampling = rows.sampling
    order, count = sampling.shuffled_positions(task.seed + 1)
    checking_share = _CHECKING_SHARE if columns else 0
    checking = order < checking_share * count
    progress = progress_between(task.progress, 0.75, 0.95)
    imitation = imitate(task, codes[~checking], log_odds[~checking], progress)

    leaves = imitation.leaves(codes)
    values = imitation.values
    if columns:
        # For each rate, find changes to the leaves that act as a change in its price would.
        phi = rows.predicted.phi[:, columns]
        taught = np.flatnonzero(~checking)[:_DIRECTION_ROWS]
        directions = fit_directions(leaves[taught], log_odds[taught], phi[taught], values.shape[1])

        # The wanted rates are the mean rule's on the checking rows, plus what the out-of-fold rule
        # differs from it by. That difference is taken on all the rows, which is less noisy.
        terms = phi * sampling.relative_weights[:, None] / len(phi)
        decision_changes = (out_of_fold_log_odds >= 0).astype(float) - (log_odds >= 0)
        rate_changes = decision_changes @ terms
        checking_terms = terms[checking] / checking.mean()
        wanted_rates = (log_odds[checking] >= 0) @ checking_terms + rate_changes

        margins = sum_leaves(leaves[checking], values)
        moves = sum_leaves(leaves[checking], directions)
        values = values + directions @ match_rates(margins, moves, checking_terms, wanted_rates)

    margins = sum_leaves(leaves, values)
    cut = rows.cut(margins, selection_rate)
    values[0] -= cut  # Every row reaches one leaf of the first tree, so this shifts all margins.
    as_if_unseen = margins - cut + out_of_fold_log_odds - log_odds
    return imitation.scorer(values), UnseenMargins(
        as_if_unseen, task.labels[rows.indices], sampling
    )
