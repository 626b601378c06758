"""A `raw` upload of rows that the project holds gets the answers that they already have."""

import numpy as np
import polars as pl
import pytest

from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from tests.support.tables import answers_by_id, biased, prepared

RAW = {"mode": "raw", "epsilon": [2], "sensitive": ["group"], "label": "y"}
TABLE = biased(3_000, groups=3).with_row_index("id").with_columns(told=pl.col("id") < 500)
TRUTH = TABLE["group"].str.slice(1).cast(int).to_numpy()


@pytest.fixture(scope="module")
def first():
    return prepared(TABLE, **RAW)


def notes(dataset):
    return " ".join(dataset.summary.warnings)


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        (TABLE, {}),
        (TABLE.reverse().select(reversed(TABLE.columns)), {}),
        (TABLE, {"label": None, "exclude": ["skill"], "categorical": ["told"]}),
        (TABLE.with_columns(decision=pl.col("skill") > 0).drop("proxy1"), {}),
    ],
)
def test_the_same_rows_get_the_same_answers(first, table, fields):
    again = prepared(table, earlier=[first], **RAW | fields)
    assert (answers_by_id(again) == answers_by_id(first)).all()
    assert again.summary.same_rows_as == ["earlier0"]
    assert "reused" in notes(again)
    assert "corrected since, even a few, give redraw=true" in notes(again)


def test_clean_flags_and_blanks_come_from_the_new_file(first):
    blanked = TABLE.with_columns(TABLE["group"].clone().scatter(range(500, 600), None))
    flagged = prepared(blanked, earlier=[first], **RAW, clean_column=["told"])
    answers = answers_by_id(flagged)
    assert (answers[:500] == TRUTH[:500]).all()
    assert (answers[500:600] == UNKNOWN).all()
    assert (answers[600:] == answers_by_id(first)[600:]).all()

    # The first draw still serves the rows that the newest dataset has no noisy answer for.
    third = prepared(TABLE, earlier=[flagged, first], **RAW)
    assert (answers_by_id(third) == answers_by_id(first)).all()
    alone = prepared(TABLE, earlier=[flagged], **RAW)
    assert 0.05 < (answers_by_id(alone)[:500] != TRUTH[:500]).mean() < 0.4


@pytest.mark.parametrize(
    ("table", "fields", "cause", "total"),
    [
        (TABLE, {"epsilon": [1]}, "at epsilon 2", 3),
        (TABLE, {"merge_groups": {"group": {"rest": ["g1", "g2"]}}}, "other groups", 4),
        (TABLE.with_columns(pl.col("group").reverse()), {}, "other true values", 4),
    ],
)
def test_what_needs_a_new_draw_fails_with_the_total_unless_asked(
    first, table, fields, cause, total
):
    with pytest.raises(InputError, match=f"{cause}.*total epsilon of {total} .*redraw=true"):
        prepared(table, earlier=[first], **RAW | fields)
    again = prepared(table, earlier=[first], **RAW | fields, redraw=True)
    assert f"total epsilon of {total} has now been spent" in notes(again)
    assert again.summary.same_rows_as


def test_the_total_counts_draws_whose_datasets_are_gone(first):
    second = prepared(TABLE, earlier=[first], **RAW, redraw=True)
    assert (answers_by_id(second) != answers_by_id(first)).any()
    with pytest.raises(InputError, match="total epsilon of 5 "):
        prepared(TABLE, earlier=[second], **RAW | {"epsilon": [1]})


def test_another_sensitive_column_is_drawn_and_the_first_is_reused(first):
    both = prepared(TABLE, earlier=[first], **RAW | {"sensitive": ["town", "group"]})
    assert (answers_by_id(both, place=1) == answers_by_id(first)).all()


def test_other_people_are_drawn_afresh_with_no_word(first):
    other = biased(3_000, groups=3, seed=1).with_row_index("id")
    for table in (other, other.select("id", "group", "y")):
        summary = prepared(table, earlier=[first], **RAW).summary
        assert not summary.same_rows_as
        assert summary.warnings == prepared(table, **RAW).summary.warnings


def test_rows_that_no_cell_tells_apart_are_drawn_afresh_with_a_warning():
    table = TABLE.select("town", "group", "y")
    again = prepared(table, earlier=[prepared(table, **RAW)], **RAW)
    assert not again.summary.same_rows_as
    assert "do not tell the rows apart" in notes(again)


def test_a_person_keeps_one_answer_on_all_their_rows():
    table = pl.concat([TABLE, TABLE.with_columns(pl.col("skill") + 9)]).rename({"id": "member"})
    table = table.with_columns(id=np.arange(6_000))
    fields = RAW | {"person_column": "member"}
    first = prepared(table, **fields)
    answers = answers_by_id(prepared(table, earlier=[first], **fields))
    assert (answers[:3_000] == answers[3_000:]).all()
    assert (answers == answers_by_id(first)).all()
