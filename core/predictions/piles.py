"""Find values in a column of scores that may stand for no score, such as a bureau's 9999.

Such a code is a *pile*: one value that many people share, far from all the others. Read as a score,
it gives all those people one decision, which can hide a gap (statistics.md, "Codes for no score").
"""

import numpy as np

from core.arrays import Floats
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.findings import Finding, choice, question
from core.predictions.sources import ColumnSource
from core.tables.cells import LARGEST
from core.tables.names import quote

_MIN_GAP_PER_SPREAD = 1 / 3
"""The narrowest far gap, as a share of the spread of the scores inside it. It finds 999 beside
scores from 300 to 850, and spares 0 beside amounts from 5,000 to 40,000."""
_MIN_GAP_PER_STEP = 5
"""How many times wider a far gap is than any step between the scores inside it. The steps of a long
tail grow more slowly than that."""
_MIN_GAP_PER_COARSE_STEP = 20
"""The same for a coarse scale. It finds 99 beside grades from 1 to 5, and spares price tiers."""
_FINE_SCALE = 10
"""The number of distinct scores from which a scale is not coarse."""
_MAX_PILES = 10
"""The most codes at one end. More piles than this are a second kind of real score."""


def find_piles(scores: Floats, sampling: Sampling) -> list[float]:
    """Return the values that many people share far from the rest, in rising order.

    A chance of exactly 0 or 1 is a real score. So is infinity, which is read as `LARGEST`.
    """
    scores = np.where(np.abs(scores) < LARGEST, scores, np.nan)
    distinct = np.unique(scores[~np.isnan(scores)])
    low = [0 - value for value in _piles_at_top(-scores, -distinct[::-1], sampling)]
    piles = sorted(low + _piles_at_top(scores, distinct, sampling))
    others = distinct[~np.isin(distinct, piles)]
    are_chances = bool(((others >= 0) & (others <= 1)).all())
    return [value for value in piles if not (are_chances and value in (0, 1))]


def _piles_at_top(scores: Floats, distinct: Floats, sampling: Sampling) -> list[float]:
    """Return the piles above the rest of the scores, whose `distinct` values are in rising order.

    Each gap is compared with the scores inside it. The lowest quarter of the distinct values is no
    part of that comparison, since it may hold codes too.
    """
    first = len(distinct) // 4
    values = distinct[first:]
    steps = np.diff(values)
    # The gap at index i lies between `values[i + 1]` and `values[i + 2]`.
    gaps, spreads = steps[1:], values[1:-1] - values[:1]
    widest_steps = np.maximum.accumulate(steps)[:-1]
    is_coarse = first + 2 + np.arange(len(gaps)) < _FINE_SCALE
    factors = np.where(is_coarse, _MIN_GAP_PER_COARSE_STEP, _MIN_GAP_PER_STEP)
    is_far = (gaps > _MIN_GAP_PER_SPREAD * spreads) & (gaps > factors * widest_steps)
    for start in values[2:][is_far]:
        rows = np.flatnonzero(scores >= start)
        beyond, codes = np.unique(scores[rows], return_inverse=True)
        people = sampling.take(rows).count_people_by(codes)
        is_pile = people >= MIN_PEOPLE
        if is_pile.sum() <= _MAX_PILES and people[is_pile].sum() > people[~is_pile].sum():
            return [float(value) for value in beyond[is_pile]]
    return []


def ask_about_piles(source: ColumnSource, piles: list[float]) -> list[Finding]:
    """Return the question about those piles that the request does not explain, if there are any."""
    explained = source.no_score_values + source.real_score_values
    # Whole numbers are shown without a decimal point.
    unexplained = [
        int(pile) if pile.is_integer() else pile for pile in piles if pile not in explained
    ]
    if not unexplained:
        return []
    listed = " or ".join(map(str, unexplained))
    message = (
        f"Does {listed} in {quote(source.column)} mean that there is no score? Many rows have "
        "exactly that value, far from all the other scores. List each such value in "
        "no_score_values or real_score_values. Or upload the table with it in missing_values, "
        "which serves every job."
    )
    choices = (
        choice("Yes, there is no score", no_score_values=[*source.no_score_values, *unexplained]),
        choice(
            "No, it is a real score", real_score_values=[*source.real_score_values, *unexplained]
        ),
    )
    return [question("may_mean_no_score", [source.column], message, *choices)]
