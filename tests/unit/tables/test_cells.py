import math
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.tables.cells import Rule, category_key, read_number, value_key
from core.tables.columns import read_numbers

POINT, COMMA = Rule("number"), Rule("number", decimal=",")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 12 ", 12),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567.5", 1234567.5),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1.2E+03", 1200),
        ("$1,200.00", 1200),
        ("(45.5)", -45.5),
        ("45-", -45),
        ("\N{MINUS SIGN}3", -3),
        ("12%", 12),
        ("\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}", 12),
    ],
)
def test_a_cell_with_one_reading_has_it_under_either_mark(text, expected):
    assert read_number(text, POINT) == read_number(text, COMMA) == expected


def test_the_rule_decides_an_ambiguous_number():
    assert [read_number(text, POINT) for text in ("1,234", "1.234")] == [1234, 1.234]
    assert [read_number(text, COMMA) for text in ("1,234", "1.234")] == [1.234, 1234]


@pytest.mark.parametrize("text", ["", "?", "NA", "#DIV/0!", "about 5", "1.2.3", "."])
def test_anything_else_is_missing(text):
    assert math.isnan(read_number(text, POINT))


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31 Jan 2024",
        "31-Jan-24",
        "January 31, 2024",
        "2024-01-31T01:00:00+01:00",
        "1/31/2024 12:00 AM",
    ],
)
def test_dates_are_days_since_1970(text):
    assert read_number(text, Rule("date")) == (date(2024, 1, 31) - date(1970, 1, 1)).days


def test_values_match_whatever_their_spelling():
    assert len({value_key(text) for text in ("1", "1.0", " 1.00 ", "1,0")}) == 1
    assert value_key(" >50k. ") == value_key(">50K")
    assert value_key("01234") != value_key("1234")
    assert value_key("10") != value_key("1")
    assert [category_key(text) for text in ("?", "NA", " ", "None")] == ["", "", "", "none"]


@given(
    st.lists(
        st.none()
        | st.text("0123456789.,-+e _n", max_size=8)
        | st.floats().map(str)
        | st.datetimes().map(lambda moment: moment.isoformat(" ", "seconds"))
    ),
    st.sampled_from([POINT, COMMA, Rule("date")]),
)
def test_a_column_reads_as_its_cells_do_one_by_one(cells, rule):
    column = read_numbers(pl.Series(cells, dtype=pl.String), rule).values
    np.testing.assert_allclose(column, [read_number(cell, rule) for cell in cells], rtol=1e-15)
