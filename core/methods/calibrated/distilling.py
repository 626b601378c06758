"""One set of trees that gives the rule's decisions, and holds no predictor of the attribute."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.measures.score_bins import quantile_of
from core.fairness.sampling import Sampling
from core.methods.calibrated.boosting import imitate
from core.methods.calibrated.matching import fit_directions, match_rates, sum_leaves
from core.methods.calibrated.rule import Predicted, Rule
from core.methods.task import Task, UnseenMargins, part
from core.model.encoder import Features
from core.model.trees import TreeScorer

_MOST_ROWS = 150_000
"""The rule has no noise in it, so the trees need fewer rows than the labels did."""
_CHECKING_SHARE = 0.2
"""Of those, the rows that the trees do not see, and on which their rates are matched."""
_DIRECTION_ROWS = 30_000


@dataclass(frozen=True)
class Lesson:
    """The rows that the trees learn the rule from, with the mean of the folds' predictions."""

    places: Ints
    features: Features
    sampling: Sampling
    predicted: Predicted

    @classmethod
    def of(cls, task: Task, rule: Rule) -> Self:
        features, places = task.features.sample(_MOST_ROWS)
        return cls(places, features, task.sampling.take(places), rule.predict(features))

    def cut(self, margins: Floats, selection_rate: float | None) -> float:
        """The margin from which that share of these rows is positive."""
        if selection_rate is None:
            return 0
        return quantile_of(margins, self.sampling, 1 - selection_rate)


def distil(
    task: Task,
    lesson: Lesson,
    log_odds: Floats,
    unseen: Floats,
    columns: list[int],
    selection_rate: float | None,
) -> tuple[TreeScorer, UnseenMargins]:
    """`log_odds` are the rule's, and `unseen` those of its out-of-fold form, on the lesson's rows.
    The rates of φ's `columns` are matched to the second's, since the prices were found for it."""
    codes, sampling = lesson.features.codes, lesson.sampling
    order, count = sampling.shuffled_places(task.seed + 1)
    checking = order < _CHECKING_SHARE * count * bool(columns)
    progress = part(task.progress, 0.75, 0.95)
    imitation = imitate(task, codes[~checking], log_odds[~checking], progress)

    leaves, values = imitation.leaves(codes), imitation.values
    if columns:
        phi, taught = lesson.predicted.phi[:, columns], np.flatnonzero(~checking)[:_DIRECTION_ROWS]
        directions = fit_directions(leaves[taught], log_odds[taught], phi[taught], values.shape[1])
        # The two forms of the rule are compared on all the rows, which is less noisy.
        terms = phi * sampling.relative_weights[:, None] / len(phi)
        between_forms = ((unseen >= 0) * 1.0 - (log_odds >= 0)) @ terms
        terms = terms[checking] / checking.mean()
        wanted = (log_odds[checking] >= 0) @ terms + between_forms
        margins, moves = (sum_leaves(leaves[checking], own) for own in (values, directions))
        values = values + directions @ match_rates(margins, moves, terms, wanted)

    margins = sum_leaves(leaves, values)
    cut = lesson.cut(margins, selection_rate)
    values[0] -= cut
    as_if_unseen = margins - cut + unseen - log_odds
    return imitation.scorer(values), UnseenMargins(
        as_if_unseen, task.labels[lesson.places], sampling
    )
