"""`core.fairness` as a library: its manual, known truths, the service's figures, and bad input."""

import dataclasses
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.stats

from core.fairness.library.api import audit, compare_amounts
from core.privacy.randomized_response import randomize
from tests.support.tables import audited, prepared

ROOT = Path(__file__).parents[3]
NAMES = np.array(["a", "b", "c"], dtype=object)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_manual_prints_what_it_shows(capsys):
    page = (ROOT / "docs/library.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    variables = {}
    for code, output in examples:
        exec(code, variables)
        assert capsys.readouterr().out == output


def test_it_loads_on_first_use_and_without_the_heavy_packages():
    code = (
        "import sys, core.fairness; assert 'numpy' not in sys.modules;"
        "core.fairness.audit([0, 1] * 20, [0, 0, 1, 1] * 10, epsilon=2, max_gap=0.1);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"polars", "torch", "lightgbm", "onnx", "onnxruntime", "sqlalchemy"} & set(loaded)


def test_two_equal_groups_have_their_gap_divided_by_what_the_noise_keeps():
    counts = [3000, 7000, 4000, 6000]
    result = audit(np.repeat([1, 0, 1, 0], counts), np.repeat([0, 0, 1, 1], counts), epsilon=1)
    kept = (math.e - 1) / (math.e + 1)
    assert result.gaps.demographic_parity.value == pytest.approx(0.1 / kept)
    assert result.groups[0].selection_rate.value == pytest.approx(0.35 - 0.05 / kept)
    assert (result.verdict, result.reasons, result.reference_group) == (None, [], 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.verdict = "met"


def test_true_groups_get_wilsons_and_students_intervals(rng):
    groups, amounts = np.repeat(["a", "b"], 40), rng.normal(size=80)
    rate = audit(np.arange(80) % 4 == 0, groups, epsilon=None).groups["a"].selection_rate
    wilson = scipy.stats.binomtest(10, 40).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(tuple(wilson))
    mean = compare_amounts(amounts, groups, epsilon=None).means["a"]
    student = scipy.stats.ttest_1samp(amounts[:40], 0).confidence_interval()
    assert (mean.low, mean.high) == pytest.approx(tuple(student))


def test_intervals_cover_the_true_gap_and_difference_of_amounts(rng):
    covered = []
    for _ in range(200):
        truth = (rng.random(2000) < 0.3).astype(int)
        answers = randomize(truth, 2, 1.5, rng.random)
        gap = audit(rng.random(2000) < 0.3 + 0.2 * truth, answers, epsilon=1.5).gaps
        pay = compare_amounts(
            rng.normal(50 + 5 * truth, 8), answers, epsilon=1.5, reference_group=0
        )
        pairs = [(gap.demographic_parity, 0.2), (pay.differences[1], 5)]
        covered.append([figure.low <= true <= figure.high for figure, true in pairs])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


def rounded(figures):
    """Return nested figures with their floats rounded, since sums may run in another order."""
    if isinstance(figures, dict):
        return {name: rounded(figure) for name, figure in figures.items()}
    return round(figures, 8) if isinstance(figures, float) else figures


@pytest.mark.parametrize("design", [[], ["weights"], ["weights", "clusters"], ["people"]])
def test_it_agrees_with_an_audit_by_the_service(rng, design):
    size = 12_000
    truth, clean = rng.integers(3, size=size), rng.random(size) < 0.3
    answers = NAMES[np.where(clean, truth, randomize(truth, 3, 2, rng.random))]
    answers[rng.random(size) < 0.01] = None
    people = np.repeat(np.arange(size), 2) if "people" in design else np.arange(size)
    truth, clean, answers, rows = truth[people], clean[people], answers[people], len(people)
    labels = (rng.random(rows) < 0.5).astype(int)
    decisions = (rng.random(rows) < 0.25 + 0.3 * labels + 0.05 * truth).astype(int)
    sampling = {
        "weights": rng.uniform(1, 3, rows).round(2),
        "clusters": rng.integers(300, size=rows),
        "people": people,
    }
    sampling = {name: sampling[name] for name in design}
    fields = {
        "weights": ("weight_column", "weights"),
        "clusters": ("cluster_column", ["clusters"]),
        "people": ("person_column", "people"),
    }
    columns = {"group": answers.tolist(), "clean": clean, "y": labels, "decision": decisions}
    dataset = prepared(
        pl.DataFrame(columns | sampling | {"x": rng.normal(size=rows).round(2)}),
        mode="randomized",
        sensitive=["group"],
        epsilon=[2],
        label="y",
        favorable_label="1",
        clean_column=["clean"],
        **dict(fields[name] for name in design),
    )
    arguments = {"epsilon": 2, "clean": clean, "labels": labels, "favorable": True} | sampling
    limits = {
        "met": {"max_gap": 0.25},
        "not_met": {"max_gap": 0.01, "constraint": "equalized_odds"},
        "inconclusive": {"min_ratio": 0.77, "reference_group": "a", "min_share": 0.05},
    }
    for verdict, limit in limits.items():
        report = audited(dataset, prediction_column="decision", **limit)
        result = audit(decisions, answers, **arguments, **limit)
        assert result.verdict == report.verdict == verdict
        assert result.reference_group == report.reference_group
        for actual, expected in [
            *zip(result.groups.values(), report.groups, strict=True),
            (result.gaps, report.gaps),
            (result.lowest_impact_ratio, report.lowest_impact_ratio),
            (result.judgement, report.judgement),
        ]:
            assert rounded(actual.model_dump()) == rounded(expected.model_dump())


ROW = np.arange(8000)
FAIR = {"decisions": ROW // 2 % 2, "groups": NAMES[ROW % 2], "epsilon": None, "max_gap": 0.05}
TINY_GROUP = np.where(ROW < 3, "c", FAIR["groups"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"decisions": ROW < 20}, "nearly one class"),
        ({"labels": 1 - FAIR["decisions"]}, "worse than giving everyone the same"),
        ({"groups": TINY_GROUP}, "could not be measured"),
        ({"values": ["a", "b", "c"]}, "could not be measured"),
        ({"groups": np.where(ROW < 4400, None, FAIR["groups"]), "max_gap": 0.1}, "most of the"),
        ({"groups": np.where((ROW < 2000) & (ROW % 4 < 2), None, FAIR["groups"])}, "belong to"),
        (
            {
                "decisions": ROW // 2 % 20 >= 2 + 2 * (ROW % 2),
                "max_gap": None,
                "min_ratio": 0.8,
            },
            "Give favorable",
        ),
    ],
)
def test_a_doubt_rules_out_met(change, reason):
    assert audit(**FAIR).verdict == "met"
    result = audit(**FAIR | change)
    assert result.verdict == "inconclusive"
    assert reason in result.reasons[0]
    assert reason in str(result)


def test_min_share_excuses_a_tiny_group():
    assert audit(**FAIR | {"groups": TINY_GROUP}, min_share=0.01).verdict == "met"


@pytest.mark.parametrize(
    "groups",
    [
        [1, 2, None],
        np.array([1, 2, np.nan]),
        ["1", "2", math.nan],
        np.array(["1", "2", np.nan]),
        ["1", "2", ""],
    ],
)
def test_each_kind_of_blank_is_unknown(groups):
    column = np.tile(groups, 20) if isinstance(groups, np.ndarray) else groups * 20
    result = audit([1, 0, 1] * 20, column, epsilon=None)
    rates = {str(name): group.selection_rate.value for name, group in result.groups.items()}
    assert rates == {"1": 1, "2": 0}


def test_polars_columns_work():
    columns = {name: pl.Series(FAIR[name].tolist()) for name in ("decisions", "groups")}
    assert audit(**FAIR | columns) == audit(**FAIR)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decisions": [1, 0]}, "decisions has 2 rows, but groups has 8,000"),
        ({"decisions": ROW / 8000}, "scores >= threshold"),
        ({"decisions": np.where(ROW == 7, np.nan, 1)}, r"decisions\[7\] is nan"),
        ({"decisions": ["yes"] * 8000}, "numbers or booleans"),
        ({"decisions": np.ones((8000, 2))}, "shape"),
        ({"decisions": np.ma.masked_equal(ROW % 2, 0)}, "masked"),
        ({"groups": []}, "shape"),
        ({"groups": ["a"] * 8000}, "2 to 64 values"),
        ({"groups": ROW}, "2 to 64 values"),
        ({"groups": ROW / 3}, "strings or integers"),
        ({"groups": [1, "1"] * 4000}, "read the same"),
        ({"values": ["a", "c"]}, "'b', which is not in values"),
        ({"values": ["a", "b", "a"]}, "read the same"),
        *[({"epsilon": bad}, "epsilon=") for bad in (0, -1, math.nan, math.inf, "one", True)],
        ({"clean": ROW % 2}, "give their epsilon"),
        ({"labels": ROW % 3}, r"labels\[2\] is 2"),
        ({"weights": ROW}, "above zero"),
        ({"weights": ROW * np.nan}, "finite"),
        ({"clusters": ROW * 0}, "only one value"),
        ({"people": [None] * 8000}, "blank"),
        ({"max_gap": 5}, "5 points is 0.05"),
        ({"min_ratio": 0.8}, "not both"),
        ({"constraint": "parity"}, "constraint='parity'"),
        ({"constraint": "equalized_odds"}, "give labels"),
        ({"favorable": "yes"}, "not a decision"),
        ({"reference_group": "z"}, "not one of"),
        ({"min_share": 2}, "min_share=2"),
        ({"epsilon": 1, "groups": ROW % 10 == 0}, "cannot have been randomized"),
        ({"epsilon": 1, "decisions": ROW % 2}, "alike in decisions"),
        ({"epsilon": 1, "labels": ROW % 2}, "alike in labels"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        audit(**FAIR | change)


def test_bad_amounts_are_refused():
    with pytest.raises(ValueError, match=r"amounts\[0\] is nan"):
        compare_amounts(ROW * np.nan, ROW % 2, epsilon=1)
    with pytest.raises(ValueError, match="alike in amounts"):
        compare_amounts(ROW % 2 * 100, ROW % 2, epsilon=1)
