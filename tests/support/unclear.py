"""Tables that FairSP must ask about."""

import itertools

import numpy as np
import polars as pl


def admissions(count="Freq"):
    """A table of counts, for 2,400 people or so. Women are admitted about half as often as men."""
    rng = np.random.default_rng(0)
    rows = [
        (sex, admitted, faculty, int(size + rng.integers(25)))
        for faculty, (sex, admitted, size) in itertools.product(
            "ABCDEF",
            [("F", "yes", 47), ("F", "no", 127), ("M", "yes", 107), ("M", "no", 67)],
        )
    ]
    return pl.DataFrame(rows, ["sex", "admitted", "faculty", count], orient="row")


def scores_with_a_code(rows=1_200, score="score"):
    """Loans whose score is 9999, for "no score", in about a tenth of the rows."""
    rng = np.random.default_rng(1)
    scores = rng.normal(660, 50, rows).round()
    repaid = scores + rng.normal(0, 60, rows) > 640
    return pl.DataFrame(
        {
            "sex": rng.choice(["F", "M"], rows),
            "income": rng.normal(50, 10, rows).round(1) + 5 * repaid,
            score: np.where(rng.random(rows) < 0.1, 9_999, scores).astype(int),
            "repaid": np.where(repaid, "yes", "no"),
        }
    )
