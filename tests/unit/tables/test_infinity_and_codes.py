"""Infinity is a very large number, and a code that the user calls missing is a blank."""

import io
import json
import math
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from core.datasets.regressors import Regressor
from core.datasets.rereading import as_written, cells_for
from core.errors import InputError
from core.limits import Limits
from core.model.inputs import FamiliarValues, read_rows, read_table
from core.model.runtime import Model
from core.monitors.drift import FeatureProfile
from core.tables.cells import LARGEST, Rule, read_category, read_number
from core.tables.columns import read_numbers
from core.tables.reader import TableFile
from core.tables.writer import escape_formulas
from tests.support.tables import audited, biased, page_of, prepared, scores_of, train

NUMBER = Rule("number", bounds=True)
CODED = replace(NUMBER, missing=("9999", "-99.9", "No score"))
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"]}


@pytest.mark.parametrize("text", ["inf", "Inf", " Infinity", "∞", "1e999", "1e300", "1.#INF"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_infinity_is_the_largest_number(text, decimal):
    rule, cells = replace(NUMBER, decimal=decimal), [text, f"-{text.strip()}"]
    assert [read_number(cell, rule) for cell in cells] == [LARGEST, -LARGEST]
    numbers = read_numbers(pl.Series(cells), rule)
    assert (numbers.values.tolist(), numbers.strays) == ([LARGEST, -LARGEST], 0)


def test_typed_infinity_is_the_largest_number():
    assert [read_number(cell, NUMBER) for cell in (math.inf, -(10**400))] == [LARGEST, -LARGEST]
    assert math.isnan(read_number(math.nan, NUMBER))
    assert read_numbers(pl.Series([-math.inf], dtype=pl.Float32), NUMBER).values == [-LARGEST]
    assert escape_formulas(pl.Series(["-inf", "-info"])).to_list() == ["-inf", "'-info"]


@pytest.mark.parametrize("form", ["[{}]", "{}"])
def test_a_json_file_may_hold_infinity(form):
    rows = [f'{{"x": {x}, "t": "NaN \\" 1e999"}}' for x in ("Infinity", "-1e999", "NaN", "2")]
    content = form.format(("\n" if form == "{}" else ",").join(rows))
    table = TableFile(io.BytesIO(content.encode()), ["x"], limits=Limits()).read()
    assert table["x"].to_list() == [LARGEST, -LARGEST, None, 2]
    assert set(table["t"]) == {'NaN " 1e999'}


def with_infinite_skill(rows=1_500):
    table = biased(rows)
    skill = table["skill"].to_numpy()
    return table.with_columns(
        skill=np.where(np.abs(skill) > 1.3, np.copysign(np.inf, skill), skill)
    )


def assert_finite(report):
    json.dumps(report.model_dump(), allow_nan=False, default=str)
    assert not re.search(r"\bnan\b|[\d,]{40}", page_of(report))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"threshold": 0}, {"controls": ["proxy0"]}])
def test_an_audit_counts_infinite_scores(settings):
    table = with_infinite_skill().with_columns(proxy0=pl.col("skill").shuffle(1))
    report = audited(prepared(table, **CLEAN), prediction_column="skill", **settings)
    assert report.run.measured_rows == table.height
    assert_finite(report)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"max_gap": 0.5}, {"method": "vanilla"}])
def test_a_model_treats_infinity_as_a_very_large_number(settings):
    table = with_infinite_skill()
    content, report = train(prepared(table, **CLEAN), **settings)
    assert_finite(report)
    skills = [math.inf, "inf", 1e40, 1, -1, "-∞"]
    rows = [table.row(0, named=True) | {"skill": skill} for skill in skills]
    scores = scores_of(Model(content), rows)
    assert scores[0] == scores[1] == scores[2]
    assert min(scores[2:4]) > max(scores[4:]) + 0.1
    assert b'"missing"' not in content
    assert Model(content).card.ranges["skill"] == (-LARGEST, LARGEST)


def test_an_infinite_control_does_not_flatten_the_slope_of_the_rest():
    values = np.array([1, 2, 3, 4, 1e30, np.nan])
    terms = Regressor(values, is_category=False).linear_terms().toarray()
    assert terms.T.tolist() == [[-1.5, -0.5, 0.5, 1.5, 0, 0], [0] * 5 + [1], [0] * 4 + [1, 0]]


@pytest.mark.parametrize(
    "fields",
    [
        {"weight_column": "w"},
        {"count_column": "w"},
        {"probability_columns": {"g0": "w", "g1": "v"}},
    ],
)
def test_an_infinite_weight_count_or_probability_is_refused(fields):
    table = biased(100).with_columns(w=np.r_[np.inf, np.ones(99)], v=0)
    with pytest.raises(InputError, match=f"{next(iter(fields))}: .*(row 1|line 2) "):
        prepared(table, **CLEAN, **fields)


def test_infinity_is_drift_and_no_blank():
    profile = FeatureProfile.of(pl.Series(np.arange(100.0)), NUMBER)
    assert profile.count(pl.Series(["inf", "-inf", "50"]))[-2:].tolist() == [2, 0]


def test_a_missing_code_is_a_blank_in_any_spelling():
    cells = ["9999", "9999.0", "9,999", " $9999", "-99.90", "no score", "999", "oops"]
    expected = {("missing", "x"): 6, ("unreadable", "x"): 1}
    for inputs, oddities in (
        read_table({"x": pl.Series(cells)}, {"x": CODED}, FamiliarValues()),
        read_rows([{"x": cell} for cell in cells], {"x": CODED}, FamiliarValues()),
    ):
        np.testing.assert_array_equal(inputs["x"], [*[np.nan] * 6, 999, np.nan])
        assert oddities == expected
    typed = pl.Series([9999, -99.9, 1], dtype=pl.Float32)
    np.testing.assert_array_equal(read_numbers(typed, CODED).values, [np.nan, np.nan, 1])
    assert math.isnan(read_number(9999, CODED))
    assert math.isnan(read_number("1 Jan 1900", Rule("date", missing=("1900-01-01",))))


def test_a_missing_code_is_no_category():
    rule = replace(CODED, kind="category")
    cells = [9999.0, "9,999", "NO SCORE", "09999", "99"]
    assert [read_category(cell, rule) for cell in cells] == ["", "", "", "09999", "99"]


def test_a_stored_column_is_read_again_without_either_sides_codes():
    table = biased(300).with_columns(x=pl.Series(["9999", "$9999", "$5", "7", "2.5"] * 60))
    dataset = prepared(table, **CLEAN)
    assert cells_for(dataset, "x", CODED).is_nan().sum() == 120
    dataset.table["x"] = cells_for(dataset, "x", CODED)
    dataset.summary.rules["x"] = CODED
    assert cells_for(dataset, "x", NUMBER).is_nan().sum() == 120
    assert set(as_written(dataset, "x")) == {None, "$5", "7", "2.5"}


@pytest.mark.slow
def test_a_stored_model_and_its_bare_graph_read_a_code_as_missing():
    table = biased(1_000)
    dataset = prepared(table, **CLEAN)
    dataset.summary.rules["skill"] = CODED
    model = Model(train(dataset, method="vanilla")[0])
    rows = [table.row(0, named=True) | {"skill": skill} for skill in (None, "9,999", 9998)]
    blank, code, large = scores_of(model, rows)
    assert blank == code != large
    inputs, _ = read_rows(rows[:1], model.card.rules, model.familiar)
    assert model.score_inputs(inputs | {"skill": np.float32([9999])}) == pytest.approx([blank])
