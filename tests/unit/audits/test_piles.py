"""A pile of equal values far from the other scores is asked about, and ordinary scores are not."""

import numpy as np
import polars as pl
import pytest

from core.fairness.sampling import Sampling
from core.findings import QuestionsError
from core.predictions.piles import find_piles
from core.tables.cells import LARGEST
from tests.support.tables import audited, page_of, prepared

ROWS = 2_000
ORDINARY = {
    "credit scores": lambda rng, n: rng.normal(680, 70, n).clip(300, 850).round(),
    "capped scores": lambda rng, n: rng.normal(80, 25, n).clip(0, 100).round(),
    "deciles": lambda rng, n: rng.integers(1, 11, n),
    "two values": lambda rng, n: rng.choice([0, 9999], n),
    "price tiers": lambda rng, n: rng.choice([5, 10, 20, 100], n),
    "zero-heavy amounts": lambda rng, n: rng.lognormal(6, 1, n).round() * (rng.random(n) < 0.4),
    "loans or none": lambda rng, n: rng.integers(5, 41, n) * 1_000 * (rng.random(n) < 0.6),
    "round salaries": lambda rng, n: rng.lognormal(11, 0.8, n).round(-4),
    "counts": lambda rng, n: rng.negative_binomial(0.5, 0.1, n),
    "certain chances": lambda rng, n: np.where(
        rng.random(n) < 0.5, rng.uniform(0.4, 0.6, n), rng.integers(2, size=n)
    ),
    "two kinds of product": lambda rng, n: rng.integers(20, size=n) + 500 * rng.integers(2, size=n),
    "infinite ratios": lambda rng, n: np.where(rng.random(n) < 0.1, LARGEST, rng.random(n)),
}


def piles_in(scores, sampling=None):
    return find_piles(np.asarray(scores, dtype=float), sampling or Sampling(len(scores)))


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_scores_have_no_pile(kind):
    rng = np.random.default_rng(0)
    assert [piles_in(ORDINARY[kind](rng, n)) for n in (100, 500, 2_000, 20_000)] == [[]] * 4


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("credit scores", [9999]),
        ("credit scores", [0]),
        ("credit scores", [999]),
        ("credit scores", [-1, 0, 9001, 9002, 9999]),
        ("deciles", [99]),
        ("certain chances", [-1]),
        ("zero-heavy amounts", [9_999_999]),
    ],
)
def test_codes_are_found_at_either_end(kind, codes):
    scores = ORDINARY[kind](np.random.default_rng(0), ROWS)
    assert piles_in([*scores, *np.repeat(codes, 20)]) == codes


def test_a_value_that_few_people_have_is_no_pile():
    scores = [*range(600, 700), *[9999] * 20]
    people = np.minimum(np.arange(120), 100 + np.arange(120) % 4)
    assert piles_in(scores, Sampling(120, people=people)) == []


def bureau(falls=False):
    """The code hides women's lower scores. It goes with repayment, whichever way scores point."""
    rng = np.random.default_rng(0)
    is_woman = rng.random(ROWS) < 0.5
    score = (680 + 50 * rng.normal(size=ROWS) - 25 * is_woman).round()
    has_code = is_woman & (rng.random(ROWS) < 0.35)
    repaid = ((score + 150 * rng.normal(size=ROWS) > 670) != falls) | has_code
    table = pl.DataFrame(
        {"sex": is_woman, "score": np.where(has_code, 9999, score), "repaid": repaid}
    )
    return prepared(table, mode="clean", sensitive=["sex"], label="repaid", favorable_label="true")


def test_a_code_is_asked_about_and_either_choice_settles_it():
    dataset, request = bureau(), {"prediction_column": "score", "threshold": 660, "max_gap": 0.08}
    with pytest.raises(QuestionsError, match=r"9999 in 'score'.*missing_values") as asked:
        audited(dataset, **request)
    without, real = (
        audited(dataset, **request, **one.fields) for one in asked.value.findings[0].choices
    )
    scores, is_woman = dataset.table["score"].to_numpy(), dataset.attribute.answers[:, 0] == 1
    women, men = ((scores[rows & (scores < 9999)] >= 660).mean() for rows in (is_woman, ~is_woman))
    assert without.gaps.demographic_parity.value == pytest.approx(men - women)
    assert real.gaps.demographic_parity.value < 0.08 < men - women


def test_direction_is_judged_without_the_pile_and_asked_with_it():
    dataset = bureau(falls=True)
    with pytest.raises(QuestionsError) as asked:
        audited(dataset, prediction_column="score")
    pile, direction = asked.value.findings
    assert (pile.code, direction.code) == ("may_mean_no_score", "runs_against_label")
    for one in pile.choices:
        report = audited(
            dataset, prediction_column="score", **one.fields, **direction.choices[0].fields
        )
        assert not report.scores.high_is_favorable


def test_a_code_among_decisions_is_no_decision():
    table = pl.DataFrame({"sex": ["F", "M"] * 30, "said": [0, 1, 9] * 20})
    dataset = prepared(table, mode="clean", sensitive=["sex"])
    report = audited(dataset, prediction_column="said", no_score_values=9)
    assert (report.run.measured_rows, report.performance.selection_rate) == (40, 0.5)


def test_an_infinite_score_is_past_any_threshold():
    ratios = ["inf" if row % 10 == 0 else str(row % 47) for row in range(400)]
    table = pl.DataFrame({"sex": ["F", "M"] * 200, "ratio": ratios})
    dataset = prepared(table, mode="clean", sensitive=["sex"])
    report = audited(dataset, prediction_column="ratio", threshold=100, favorable_prediction="low")
    assert report.groups[0].favorable_rate.value == pytest.approx(0.8)
    assert "ratio below 100" in page_of(report)
