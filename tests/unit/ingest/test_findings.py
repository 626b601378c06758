"""Notes can be undone, questions can be answered, and neither depends on how a table is laid
out."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.findings import QuestionsError, questions_in
from core.ingest.inherited_fields import with_defaults
from core.model.runtime import Model
from core.privacy.randomized_response import randomize
from tests.support.questions import asked, codes, inspected, offered
from tests.support.tables import audited, biased, prepared, scores_of, train

ROW = pl.int_range(pl.len())
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"]}


def cycling(values, rows):
    return pl.Series(values).gather(np.random.default_rng(0).integers(len(values), size=rows))


def unclear():
    """A table that raises four questions."""
    return biased(400).with_columns(
        group=cycling(["B", "Black", "White"], 400),
        age=cycling(list(range(20, 41)), 400),
        y=pl.col("y").replace_strict({0: "kept", 1: "left"}),
        hired=cycling(["01/02/2024", "03/04/2024"], 400),
    )


def test_every_question_comes_at_once_and_each_choice_settles_its_own():
    fields = CLEAN | {"sensitive": ["group", "age"], "exclude": ["town"]}
    questions = asked(unclear(), **fields)
    assert sorted(codes(questions)) == [
        ("ambiguous_dates", "hired"),
        ("many_numbers", "age"),
        ("same_group", "group"),
        ("which_label_is_positive", "y"),
    ]
    assert questions_in(inspected(unclear(), **fields).findings) == questions
    for question in questions:
        for answer in offered(question):
            left = questions_in(inspected(unclear(), **fields | answer).findings)
            assert codes(left) == [code for code in codes(questions) if code[0] != question.code]
    for question in questions:
        fields |= offered(question)[0 if question.code == "many_numbers" else 1]
    assert len(prepared(unclear(), **fields).summary.groups) == 4


def test_a_choice_keeps_what_the_upload_already_said():
    fields = CLEAN | {"positive_label": "left", "day_first": True}
    fields |= {"waive": ["identifier:town"], "merge_groups": {"group": {"W": ["White"]}}}
    apart, united = offered(asked(unclear(), **fields)[0])
    assert apart == {"waive": ["identifier:town", "same_group:B"]}
    assert json.loads(united["merge_groups"]) == {
        "group": {"W": ["White"], "Black": ["B", "Black"]}
    }


def noteworthy():
    table, rng = biased(1_000), np.random.default_rng(1)
    return table.with_columns(
        number=ROW,
        email=pl.format("u{}@example.org", ROW),
        title=pl.col("group") + pl.lit("x"),
        outcome=1 - pl.col("y"),
        payout=pl.col("y") + pl.Series(rng.random(1_000)),
        group=pl.when(ROW % 50 == 0)
        .then(pl.lit("Declined"))
        .when((ROW % 7 == 0) & (pl.col("group") == "g0"))
        .then(pl.lit("F"))
        .otherwise(pl.col("group").replace({"g0": "Female", "g1": "Male"})),
    )


def test_each_note_is_undone_alone_by_its_own_choice():
    notes = prepared(noteworthy(), **CLEAN).summary.findings
    assert codes(notes) == [
        ("no_answer", "group"),
        ("same_group", "group"),
        ("identifier", "number"),
        ("identifier", "email"),
        ("copy_of_attribute", "title"),
        ("copy_of_label", "outcome"),
        ("gives_label_away", "payout"),
    ]
    for undone in notes:
        left = prepared(noteworthy(), **CLEAN, **offered(undone)[0]).summary.findings
        assert codes(left) == codes([other for other in notes if other is not undone])


def test_waiving_one_finding_leaves_the_column_under_the_others():
    rng = np.random.default_rng(2)
    table = biased(1_000)
    serial = (rng.choice(10**7, 1_000, replace=False) + 10**7) * 10 + (
        table["group"] == "g1"
    ).to_numpy()
    table, raw = table.with_columns(number=serial), CLEAN | {"mode": "raw", "epsilon": [1]}
    assert "number" not in prepared(table, **raw, waive=["identifier:number"]).table
    kept = prepared(table, **raw, include=["number"]).summary
    assert ("number" in kept.named("feature"), kept.exposure.errors_removed) == (True, 1)
    with pytest.raises(InputError, match=r"waive: 'nubmer' is no column.*'number'"):
        prepared(table, **raw, waive=["identifier:nubmer"])


@pytest.mark.parametrize(
    ("values", "is_asked"),
    [(["White, Asian", "Asian, White", "Black"], True), (["M/F", "F/M", "M/M"], False)],
)
def test_values_that_differ_in_order_are_never_merged_unasked(values, is_asked):
    table = biased(300).with_columns(group=cycling(values, 300))
    assert codes(inspected(table, **CLEAN).findings) == (
        [("same_group", "group")] if is_asked else []
    )
    assert len(prepared(table, **CLEAN, waive=[f"same_group:{values[0]}"]).summary.groups) == 3


def test_missing_values_are_blanks_in_the_dataset_and_to_its_model():
    table = biased(600).with_columns(skill=pl.when(ROW % 6 == 0).then(9999).otherwise("skill"))
    dataset = prepared(table, **CLEAN, missing_values='{"Skill": [9999], "town": ["EAST"]}')
    assert dataset.table["skill"].is_nan().sum() == 100
    assert set(dataset.table["town"]) == {"north", "south", None}
    model, row = Model(train(dataset, steps=20)[0]), table.row(1, named=True)
    coded, blank = scores_of(model, [row | {"skill": 9999}, row | {"skill": None}])
    assert coded == blank


def test_like_carries_the_answers_to_a_batch_that_lacks_some_columns():
    answers = {"waive": ["same_group:B"], "positive_label": "left", "day_first": True}
    answers |= {"numeric": ["age"], "missing_values": {"age": [20]}, "count_column": "none"}
    earlier = DatasetSpec(**CLEAN | answers).model_dump(mode="json")
    inherited = with_defaults({"like": "earlier"}, earlier).model_dump()
    assert len(prepared(unclear().drop("age"), **inherited).summary.groups) == 3
    assert with_defaults({"categorical": ["AGE"]}, earlier).numeric == []


def test_an_inspection_needs_only_the_file():
    inspection = inspected(noteworthy())
    assert (inspection.rows, len(inspection.columns)) == (1_000, noteworthy().width)
    assert codes(inspection.findings) == [("identifier", "number"), ("identifier", "email")]


def generated(kind, rng):
    """A table with a `group` and a decision `d`, whose other columns no field will mention."""
    people = int(rng.integers(40, 200))
    each = (
        rng.integers(2, 9, people)
        if kind in ("recurring", "lopsided")
        else np.ones(people * 5, int)
    )
    who = np.repeat(np.arange(len(each)), each)
    group = (rng.random(len(each)) < 0.45).astype(int)
    if kind == "lopsided":
        group = (np.arange(len(each)) < 3).astype(int)
    leaning = rng.normal(size=len(each))[who] + 0.5 * group[who]
    table = pl.DataFrame(
        {
            "group": group[who],
            "d": (leaning + rng.normal(size=len(who)) > 0) * 1,
            "customer_id": (rng.choice(10**6, len(each), replace=False) + 10**6)[who],
            "zip": rng.integers(10_000, 10_012, len(who)),
            "total": (50 + 10 * leaning + rng.normal(size=len(who))).round().astype(int),
        }
    )
    if kind == "counts":
        return table.group_by("group", "d", "zip", maintain_order=True).len("count")
    return table


def outcome_of_audit(table, fields, names):
    """The audit's figures, or else its questions, with the columns under their first names."""
    try:
        report = audited(prepared(table, **fields), prediction_column="d", max_gap=0.1)
    except QuestionsError as stopped:
        questions = questions_in(stopped.findings)
        return [(asked.code, [names.get(c, c) for c in asked.columns]) for asked in questions], []
    gap = report.gaps.demographic_parity
    rates = [group.selection_rate for group in report.groups]
    return report.verdict, [x for e in (gap, *rates) for x in (e.value, e.low, e.high)]


@settings(max_examples=40)
@given(
    st.sampled_from(["plain", "recurring", "lopsided", "counts"]),
    st.sampled_from(["clean", "randomized"]),
    st.integers(0, 10**6),
)
def test_layout_and_names_change_no_figure_and_no_question(kind, mode, seed):
    rng = np.random.default_rng(seed)
    table, fields = generated(kind, rng), {"mode": mode, "sensitive": ["group"]}
    if mode == "randomized" and kind != "counts":
        table = table.with_columns(group=randomize(table["group"].to_numpy(), 2, 3, rng.random))
    fields |= {"epsilon": [3]} if mode == "randomized" else {}
    others = [name for name in table.columns if name not in ("group", "d")]
    misleading = rng.permutation(["count", "id", "age", "postcode", "patient", "dob"]).tolist()
    renamed = dict(zip(others, misleading, strict=False))
    changed = table.sample(fraction=1, shuffle=True, seed=seed).rename(renamed)
    changed = changed.select(rng.permutation(changed.columns).tolist()).with_row_index("", 1)

    verdict, figures = outcome_of_audit(table, fields, {})
    again = outcome_of_audit(changed, fields, {new: old for old, new in renamed.items()})
    assert again == (verdict, pytest.approx(figures, abs=1e-9))
