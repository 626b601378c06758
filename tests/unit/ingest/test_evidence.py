"""What the data shows of counts, people, identifiers and codes, whatever the columns are called."""

import numpy as np
import polars as pl
import pytest

from core.errors import InputError
from core.privacy.randomized_response import randomize
from tests.support.questions import asked, codes, inspected, offered
from tests.support.tables import audited, biased, prepared, train

ROW = pl.int_range(pl.len())
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"]}
UNLABELLED = {"mode": "clean", "sensitive": ["group"]}


def counted(towns=6, rows=5_000):
    people = biased(rows).with_columns(town=ROW % towns + 2_000)
    return people, people.group_by("town", "group", "y", maintain_order=True).len("x")


def rates(dataset, column):
    report = audited(dataset, prediction_column=column)
    return [group.selection_rate.value for group in report.groups]


def true_rates(people):
    return people.group_by("group").agg(pl.mean("y")).sort("group")["y"].to_list()


@pytest.mark.parametrize("towns", [1, 3, 40])
@pytest.mark.parametrize("index", [False, True])
def test_a_table_of_counts_is_asked_about_and_its_answer_gives_the_true_rates(towns, index):
    people, table = counted(towns)
    table = table.with_row_index("n", 1) if index else table
    (question,) = asked(table, **UNLABELLED)
    assert question.code == "looks_like_counts"
    as_people = [{"count_column": "none"}] if towns > 1 else []  # Four people would be too few.
    assert offered(question) == [{"count_column": "x"}, *as_people]
    dataset = prepared(table, **UNLABELLED, **offered(question)[0])
    assert dataset.summary.people == len(people)
    assert rates(dataset, "y") == pytest.approx(true_rates(people))


def test_counts_can_be_denied_and_a_recoded_category_is_never_offered():
    table = counted()[1].with_columns(town_number=pl.col("town") * 7)
    (question,) = asked(table, **UNLABELLED)
    assert question.columns == ["x"]
    assert prepared(table, **UNLABELLED, count_column="none").summary.people == len(table)


def test_counts_with_blanks_are_asked_about_and_the_blanks_are_named():
    table = counted(20)[1].with_columns(x=pl.when(ROW % 7 > 0).then("x"))
    (question,) = asked(table, **UNLABELLED)
    assert (question.code, question.columns) == ("looks_like_counts", ["x"])
    assert "fill them in" in question.message
    assert offered(question) == [{"count_column": "none"}]


def test_the_people_of_one_counted_row_do_not_make_a_score_look_like_codes():
    scores = np.random.default_rng(1).integers(300, 850, 1_000)
    table = biased(1_000).select("group", "y", score=scores, n=ROW % 7 + 5)
    assert prepared(table, **CLEAN, count_column="n").summary.rules["score"].kind == "number"


def test_a_total_beside_its_part_is_read_as_both_outcomes():
    people = counted(20)[0]
    table = people.group_by("town", "group").agg(applied=pl.len(), y=pl.sum("y"))
    both = {"count_column": "applied", "outcome_count_column": "y"}
    assert offered(asked(table, **UNLABELLED)[0]) == [both, {"count_column": "none"}]
    assert offered(asked(table, **CLEAN)[0]) == [
        both
    ]  # As a person's label, y has too many values.
    assert rates(prepared(table, **UNLABELLED, **both), "y") == pytest.approx(true_rates(people))
    (again,) = asked(table, **UNLABELLED, count_column="applied")
    assert offered(again)[0] == {"outcome_count_column": "y"}
    with pytest.raises(InputError, match="more than the row's count"):
        prepared(table, **UNLABELLED, count_column="y", outcome_count_column="applied")


def panel(people=80, months=12, seed=0, sorted_ids=False):
    """Each person has a group and a leaning of their own, and a row for each month."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(people), months)
    ids = (
        np.arange(people) + 1 if sorted_ids else rng.choice(800_000, people, replace=False) + 10**5
    )
    return pl.DataFrame(
        {
            "key": ids[who],
            "month": np.tile(np.arange(months), people),
            "group": np.where(who < people // 2, "F", "M"),
            "total": rng.integers(100, 9_000, len(who)),
            "y": (rng.random(len(who)) < rng.beta(1, 1, people)[who]) * 1,
        }
    )


@pytest.mark.parametrize(
    "table",
    [
        panel(),
        panel(40, 24),
        panel(sorted_ids=True),
        panel(sorted_ids=True).drop("month"),
        panel(600, 2).drop("month"),
        panel().with_columns(key=pl.format("C-{}", "key")),
        panel().with_columns(loan=pl.col("key") * 10 + pl.col("month") // 4),
        panel(3_000, 12),
    ],
    ids=["random", "few", "sorted", "undated", "pairs", "text", "loans", "large"],
)
def test_people_who_recur_are_found_and_give_the_figures_that_naming_them_does(table):
    found = prepared(table, **CLEAN)
    assert codes(found.summary.findings)[0] == ("recurring_people", "key")
    assert found.summary.named("person") == ["key"]
    assert found.summary.people == table["key"].n_unique()
    named = prepared(table, **CLEAN, person_column="key")
    settings = {"prediction_column": "total", "threshold": 4_000}
    assert audited(found, **settings).gaps == audited(named, **settings).gaps
    unrelated = offered(found.summary.findings[0])[-1]
    assert prepared(table, **CLEAN, **unrelated).summary.people == len(table)


def test_a_few_people_who_return_to_a_large_table_are_found():
    table = panel(60_000, 1).drop("month")
    table = pl.concat([table, table.sample(3_000, seed=1)])
    assert prepared(table, **CLEAN).summary.people == 60_000


def test_people_are_found_through_answers_that_were_each_randomized():
    table, rng = panel(300), np.random.default_rng(1)
    answers = randomize((table["group"] == "M").to_numpy() * 1, 2, 1, rng.random)
    fields = CLEAN | {"mode": "randomized", "epsilon": [1]}
    assert prepared(table.with_columns(group=answers), **fields).summary.people == 300


def test_a_found_person_is_randomized_once_and_not_stored():
    dataset = prepared(panel(), **CLEAN | {"mode": "raw", "epsilon": [1]})
    drawn = pl.DataFrame({"who": dataset.sampling.people, "said": dataset.attribute.answers[:, 0]})
    assert drawn.n_unique() == 80
    assert "key" not in dataset.table


def test_a_found_person_never_stops_a_job():
    dataset = prepared(panel(400, 4).with_columns(late=pl.col("month") == 3), **CLEAN)
    _, report = train(dataset, test_column="late", steps=1)
    assert report.run.training_rows == 1_200
    assert any("may be overstated" in warning for warning in report.warnings)


def test_a_persons_income_marks_them_and_is_still_a_feature():
    table = panel(120, 8).rename({"key": "income"})
    table = table.with_columns(y=(pl.col("income") > pl.median("income")) ^ (ROW % 9 == 0))
    summary = prepared(table, **CLEAN).summary
    assert (summary.people, "income" in summary.named("feature")) == (120, True)


def test_keys_that_would_leave_a_group_too_small_are_asked_about():
    table = panel(60, 15).with_columns(
        group=pl.when(ROW < 60).then(pl.lit("few")).otherwise(pl.lit("many"))
    )
    (question,) = asked(table, **CLEAN)
    as_cluster, unrelated, one_person = (
        prepared(table, **CLEAN, **fields).summary for fields in offered(question)
    )
    assert (as_cluster.people, as_cluster.clusters) == (900, 60)
    assert (unrelated.people, unrelated.clusters, one_person.people) == (900, None, 60)


def test_a_choice_that_the_table_would_refuse_is_not_offered():
    table = panel(60, 15).with_columns(
        group=pl.when(ROW < 60).then(pl.lit("few")).otherwise(pl.lit("many"))
    )
    raw = CLEAN | {"mode": "raw", "epsilon": [1]}
    (question,) = asked(table, **raw)
    # As people, the 4 in one group would be too few to keep, and a gap needs two groups.
    assert {fields["person_column"] for fields in offered(question)} == {"none"}
    assert all(prepared(table, **raw, **fields).summary.people for fields in offered(question))


@pytest.mark.parametrize("rows", [600, 6_000])
def test_finer_versions_of_the_attribute_are_copies_and_no_people(rows):
    rng = np.random.default_rng(2)
    age = rng.integers(18, 80, rows)
    names = np.array([f"{a}{b}" for a in "ABCDEFGH" for b in "abcdefghijkl"])
    table = biased(rows).with_columns(
        group=age >= 40, age=age, name=names[2 * rng.integers(48, size=rows) + (age >= 40)]
    )
    assert codes(prepared(table, **CLEAN).summary.findings) == [
        ("copy_of_attribute", "age"),
        ("copy_of_attribute", "name"),
    ]


def with_feature(values, decides):
    """The label follows the values' ranks, or has nothing to do with them."""
    rng = np.random.default_rng(3)
    follows = (values > np.median(values)) ^ (rng.random(len(values)) < 0.12)
    labels = follows if decides else rng.random(len(values)) < 0.5
    return biased(len(values)).select("group", "town", "skill", x=values, y=labels)


SERIAL_LOOKING = {
    "ranks": np.random.default_rng(4).permutation(800) + 1,
    "long": np.random.default_rng(5).choice(8 * 10**7, 800, replace=False) + 10**7,
}


@pytest.mark.parametrize("values", SERIAL_LOOKING.values(), ids=SERIAL_LOOKING)
def test_numbers_that_look_handed_out_are_identifiers_unless_they_move_with_the_label(values):
    assert inspected(with_feature(values, decides=True), **CLEAN).findings == []
    assert codes(inspected(with_feature(values, decides=False), **CLEAN).findings) == [
        ("identifier", "x")
    ]


def test_sorted_amounts_are_a_feature_and_the_row_index_of_a_sorted_file_is_not():
    salaries = np.sort(np.random.default_rng(6).choice(100_000, 800, replace=False) + 25_000)
    table = with_feature(salaries, decides=True).with_row_index("i")
    assert codes(inspected(table, **CLEAN).findings) == [("identifier", "i")]


def test_numbers_are_codes_only_where_their_order_says_nothing():
    rng = np.random.default_rng(7)
    which = rng.integers(60, size=6_000)
    numbers = np.sort(rng.choice(80_000, 60, replace=False) + 10_000)[which]

    def table(chances):
        return biased(6_000).with_columns(zip=numbers, y=rng.random(6_000) < chances[which])

    assert inspected(table(np.linspace(0.1, 0.9, 60)), **CLEAN).findings == []
    scattered = table(rng.uniform(0.05, 0.95, 60))
    dataset = prepared(scattered, **CLEAN)
    (note,) = dataset.summary.findings
    assert (note.code, dataset.summary.rules["zip"].kind) == ("looks_like_codes", "category")
    assert prepared(scattered, **CLEAN, **offered(note)[0]).summary.rules["zip"].kind == "number"


def test_estimates_of_the_attribute_are_left_out_by_their_name_or_their_calibration():
    rng = np.random.default_rng(8)
    chances = rng.beta(0.8, 1.6, 3_000)
    table = biased(3_000).with_columns(
        group=np.where(rng.random(3_000) < chances, "Black", "White"),
        x7=chances.round(3),
        pr_black=(0.2 + 0.3 * chances + 0.4 * rng.random(3_000)).round(3),
        debt_ratio=(0.1 * chances + rng.beta(2, 5, 3_000) * 0.9).round(3),
    )
    assert codes(inspected(table, **CLEAN).findings) == [
        ("estimate_of_attribute", "x7"),
        ("estimate_of_attribute", "pr_black"),
    ]
