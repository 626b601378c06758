"""Measure how well columns tell who is in a group (statistics.md, "What a column gives away").

The measure is the share of a blind guess's errors that guessing from them removes. Each group is
weighted as much as all the rest together, so that a rare group is protected as well as a large one.
A column is given as `Levels`, which has an integer code for each of its distinct values.
"""

import numpy as np
import scipy

from core.datasets.levels import Levels
from core.ingest.inspect.predictability import (
    Bar,
    ErrorsRemoved,
    Targets,
    errors_removed,
    informative_rows,
)

GIVES_AWAY = Bar(share=0.75, lower_bound=0.6)
"""How well a column must predict a group to give the attribute away. At that share the guess is
wrong 1 time in 8, about as often as one randomized answer at ε = 2. A household role reaches the
lower bound for sex, so chance does not cost a table such ordinary columns."""
_RIDGE_PENALTY = 30.0
"""The penalty of the regression on several columns. A value needs about this many people to be
believed."""


def errors_removed_by(
    levels: Levels, targets: Targets, *, trust_repeats: bool = False
) -> ErrorsRemoved:
    """Return how well one column reveals the groups, overall or among those whose value is telling.

    `trust_repeats` lets people who share even a rare number be guessed from each other.
    """
    overall = errors_removed(levels, targets.balanced(), GIVES_AWAY, trust_repeats=trust_repeats)
    if overall.passes or (rows := informative_rows(levels)) is None:
        return overall
    among_them = errors_removed(
        levels.take(rows), targets.take(rows).balanced(), GIVES_AWAY, trust_repeats=trust_repeats
    )
    return among_them if among_them.passes else overall


def errors_removed_together(columns: list[Levels], targets: Targets) -> float:
    """Return the share of a blind guess's errors that these columns remove together.

    The guess is a ridge regression on indicators of the columns' ranges and categories. It is
    fitted to half of the people, and judged on the other half.
    """
    subgroups = [levels.subgroups() for levels in columns]
    first_terms = np.cumsum([0, *(int(codes.max()) + 1 for codes in subgroups)])
    terms = np.column_stack(subgroups) + first_terms[:-1]
    inputs = scipy.sparse.csr_array(
        (np.ones(terms.size), terms.ravel(), np.arange(len(terms) + 1) * len(columns))
    )
    order = np.random.default_rng(0).permutation(len(terms))
    fitted, judged = order[::2], order[1::2]
    fitted_inputs = inputs[fitted]
    gram = (fitted_inputs.T @ fitted_inputs).toarray() + _RIDGE_PENALTY * np.eye(inputs.shape[1])
    votes = targets.take(fitted).balanced()
    slopes = np.linalg.solve(gram, fitted_inputs.T @ (votes.inside - votes.outside))
    return targets.take(judged).balanced().judge(inputs[judged] @ slopes > 0, GIVES_AWAY).share
