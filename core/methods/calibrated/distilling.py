"""One set of trees that gives the rule's decisions, and holds no predictor of the attribute."""

import numpy as np

from core.arrays import Floats
from core.fairness.score_bins import quantile_of
from core.methods.calibrated.boosting import imitate
from core.methods.calibrated.matching import fit_directions, match_rates, soft_decisions, sum_leaves
from core.methods.calibrated.rule import Predicted, Rule
from core.methods.task import Task, UnseenMargins, part
from core.model.trees import TreeScorer

_MOST_ROWS = 150_000
"""The rule has no noise in it, so the trees need fewer rows than the labels did."""
_CHECKING_SHARE = 0.2
"""Of those, the rows that the trees do not see, and on which their rates are matched."""
_DIRECTION_ROWS = 30_000


def distil(
    task: Task,
    rule: Rule,
    prices: Floats,
    out_of_fold: Predicted,
    columns: list[int],
    selection_rate: float | None,
) -> tuple[TreeScorer, UnseenMargins]:
    """The rates of φ's `columns` are matched to the rule's."""
    features, places = task.features.sample(_MOST_ROWS)
    sampling, predicted = task.sampling.take(places), rule.predict(features)
    log_odds, phi = rule.log_odds(predicted, prices), predicted.phi[:, columns]
    unseen = rule.log_odds(out_of_fold, prices)[places]
    order, count = sampling.shuffled_places(task.seed + 1)
    checking = order < _CHECKING_SHARE * count * bool(columns)
    imitation = imitate(
        task, features.codes[~checking], log_odds[~checking], part(task.progress, 0.75, 0.95)
    )

    leaves, values = imitation.leaves(features.codes), imitation.values
    if columns:
        taught = np.flatnonzero(~checking)[:_DIRECTION_ROWS]
        directions = fit_directions(leaves[taught], log_odds[taught], phi[taught], values.shape[1])
        # The prices were found for the out-of-fold rule, whose rates are not quite the mean rule's.
        terms = phi * sampling.relative_weights[:, None] / len(phi)
        shortfall = (soft_decisions(unseen) - soft_decisions(log_odds)) @ terms
        terms = terms[checking] / checking.mean()
        wanted = soft_decisions(log_odds[checking]) @ terms + shortfall
        margins, moves = (sum_leaves(leaves[checking], own) for own in (values, directions))
        values = values + directions @ match_rates(margins, moves, terms, wanted)

    margins = sum_leaves(leaves, values)
    if selection_rate is not None:
        shift = quantile_of(margins, sampling, 1 - selection_rate)
        values[0] -= shift
        margins -= shift
    unseen += margins - log_odds
    return imitation.scorer(values), UnseenMargins(unseen, task.labels[places], sampling)
