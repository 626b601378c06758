import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from core.datasets.dataset import Description
from core.datasets.parquet import read_table, write_table
from core.datasets.spec import DatasetSpec
from core.errors import InputError, LimitError
from core.ingest.randomize_file import randomize_file
from core.limits import Limits
from core.privacy.randomized_response import randomize
from tests.support.service import REAL_DATA, sample_frame
from tests.support.tables import answers_by_id, biased, prepared

FIELDS = {"mode": "clean", "label": "y", "sensitive": ["group"]}
ROWS = 200


def with_column(cells, separator=",", **fields):
    table = biased(ROWS).select("group", "y", x=pl.Series((list(cells) * ROWS)[:ROWS]))
    return prepared(table.write_csv(separator=separator).encode(), **FIELDS | fields)


def column(dataset, name="x"):
    return next(column for column in dataset.summary.columns if column.name == name)


def test_a_stray_word_leaves_a_column_of_numbers_and_is_reported():
    dataset = with_column([*map(str, np.arange(ROWS - 1) % 7), "unknown"])
    assert column(dataset).type == "number"
    assert np.isnan(dataset.table["x"][-1])
    assert "read as missing: 1" in dataset.summary.warnings[0]


def test_postcodes_keep_their_leading_zeros():
    dataset = with_column(["90210"] * 150 + ["01234"] * 25 + ["1234"] * 25)
    assert column(dataset).type == "category"
    assert set(dataset.table["x"]) == {"90210", "01234", "1234"}


@pytest.mark.parametrize(
    ("cells", "separator", "fields", "first"),
    [
        (["1.234", "12,5", "7"], ";", {}, 1234),
        (["1,234", "12,5", "7"], ";", {}, 1.234),
        (["1,234", "950", "7"], ",", {}, 1234),
        (["1.234", "950", "7"], ";", {"decimal": ","}, 1234),
        (["01/02/1970", "13/02/1970", "14/02/1970"], ",", {}, 31),
        (["01/02/1970", "02/13/1970", "02/14/1970"], ",", {}, 1),
        (["01/02/1970", "01/03/1970", "01/04/1970"], ",", {}, 31),
        (["01/02/1970", "03/04/1970", "05/06/1970"], ",", {"day_first": False}, 1),
        ([f"{number} kg" for number in range(40, 71)], ",", {}, 40),
    ],
)
def test_a_column_settles_its_ambiguous_cells(cells, separator, fields, first):
    assert with_column(cells, separator, **fields).table["x"][0] == first


@pytest.mark.parametrize(
    ("cells", "field"),
    [(["1.234", "950", "7"], "decimal"), (["01/02/2024", "03/04/2024"], "day_first")],
)
def test_what_stays_ambiguous_is_refused_unless_excluded(cells, field):
    with pytest.raises(InputError, match=f"Column 'x' has ambiguous.*{field}"):
        with_column(cells, ";")
    assert column(with_column(cells, ";", exclude=["X"])).role == "excluded"


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (range(ROWS), "excluded"),
        ([f"user{n}@example.org" for n in range(ROWS)], "excluded"),
        (np.random.default_rng(0).choice(10**6, ROWS, replace=False).tolist(), "feature"),
        (np.random.default_rng(0).random(ROWS).tolist(), "feature"),
        (["same"], "excluded"),
    ],
)
def test_identifiers_are_left_out_and_distinct_amounts_are_not(cells, role):
    assert column(with_column(cells)).role == role


@pytest.mark.parametrize(
    ("values", "declared", "groups", "unknown"),
    [
        (["F", " f", "M", "?"], None, ["F", "M"], 50),
        (["F", "M", "NA", ""], None, ["F", "M"], 100),
        (["Hindu", "None", "Muslim", ""], None, ["Hindu", "Muslim", "None"], 50),
        (["EU", "NA", "APAC", "EU"], None, ["APAC", "EU", "NA"], 0),
        (["F", "M", "NA", "None"], ["F", "M", "NA"], ["F", "M", "NA"], 50),
        (["1", "1.0", "2", "1"], None, ["1", "2"], 0),
    ],
)
def test_groups_and_unknowns(values, declared, groups, unknown):
    fields = {"groups": {"x": declared}} if declared else {}
    summary = with_column(values, sensitive=["x"], **fields).summary
    assert [group.name.strip().upper() for group in summary.groups] == [g.upper() for g in groups]
    assert summary.counts.unknown == unknown
    if "NA" in values and not declared:
        (note,) = (note for note in summary.findings if "'NA'" in note.message)
        assert note.code == ("doubtful_group" if "NA" in groups else "no_answer")


def test_every_kind_of_copy_is_left_out_and_raw_mode_does_not_store_it():
    table = biased(2_000, groups=3)
    group, row = pl.col("group"), pl.int_range(pl.len())
    copies = {
        "recoded": group.str.slice(1).cast(pl.Int32) * 7,
        "finer": group + (row % 3).cast(pl.String),
        "one_hot": (group == "g1").cast(pl.Int8),
        "marked": pl.when(group == "g2").then(pl.lit("x")),
        "with_gaps": pl.when(row % 2 == 0).then(group),
        "with_typos": pl.when(row % 400 == 0).then(pl.lit("g0")).otherwise(group),
    }
    strong_proxy = pl.when(row % 2 == 0).then(group.shift(1, fill_value="g0")).otherwise(group)
    table = table.with_columns(**copies, proxy=strong_proxy, outcome=1 - pl.col("y"))
    dataset = prepared(table, **FIELDS | {"mode": "raw", "epsilon": [1], "exclude": ["finer"]})
    for name in copies:
        assert "copy of the sensitive column" in column(dataset, name).reason
        assert name not in dataset.table
    assert column(dataset, "outcome").reason == "It is a copy of the label."
    assert column(dataset, "proxy").role == "feature"


def test_recurring_people_do_not_make_their_amounts_look_like_copies():
    dataset = prepared(
        pl.concat([biased(1_000).with_columns(pay=np.random.default_rng(1).random(1_000))] * 5),
        **FIELDS,
    )
    assert column(dataset, "pay").role == "feature"


def randomized_copy(table, epsilon, rng):
    names = sorted(set(table["group"]))
    codes = table["group"].cast(pl.Enum(names)).to_physical().to_numpy()
    return pl.Series(names).gather(randomize(codes, len(names), epsilon, rng.random))


def test_the_truth_left_beside_its_randomized_version_is_dropped():
    table = biased(20_000)
    table = table.with_columns(
        truth="group", group=randomized_copy(table, 1, np.random.default_rng(0))
    )
    dataset = prepared(table, **FIELDS | {"mode": "randomized", "epsilon": [1]})
    assert list(dataset.table) == ["skill", "proxy0", "proxy1", "town"]


@pytest.mark.slow
def test_honest_reports_pass_even_where_a_subgroup_sits_on_the_bound():
    table = biased(3_000, groups=3, shift=6)
    for seed in range(60):
        reports = randomized_copy(table, 1, np.random.default_rng(seed))
        dataset = prepared(
            table.with_columns(group=reports), **FIELDS | {"mode": "randomized", "epsilon": [1]}
        )
        assert dataset.summary.counts.private == 3_000


def test_true_values_are_refused_when_only_a_subgroup_shows_it():
    with pytest.raises(InputError, match=r"cannot have been randomized.*alike in"):
        prepared(biased(3_000), **FIELDS | {"mode": "randomized", "epsilon": [1]})


@pytest.mark.parametrize("name", ["race", "sex"])
def test_adults_true_columns_are_refused(data, name):
    with pytest.raises(InputError, match="cannot have been randomized at epsilon 1"):
        prepared(
            data / "adult.csv",
            **REAL_DATA["adult"] | {"sensitive": [name], "mode": "randomized", "epsilon": [1]},
        )


def test_groups_merged_after_the_noise_have_their_true_shares():
    table = biased(60_000, groups=4, shift=0)
    table = table.with_columns(group=randomized_copy(table, 1.5, np.random.default_rng(1)))
    merge = {"group": {"rest": ["g1", "g2", "g3"]}}
    dataset = prepared(
        table, **FIELDS | {"mode": "randomized", "epsilon": [1.5], "merge_groups": merge}
    )
    assert {g.name: g.share for g in dataset.summary.groups} == pytest.approx(
        {"g0": 0.25, "rest": 0.75}, abs=0.015
    )


def test_raw_mode_flips_at_the_stated_rate_and_never_alike():
    table = biased(20_000).with_row_index("id").with_columns(told=pl.col("id") < 5_000)
    fields = FIELDS | {"mode": "raw", "epsilon": [1], "clean_column": ["told"]}
    first, second = (answers_by_id(prepared(table, **fields)) for _ in range(2))
    flipped = first != (table["group"] == "g1").to_numpy()
    assert not flipped[:5_000].any()
    assert flipped[5_000:].mean() == pytest.approx(1 / (np.e + 1), abs=0.022)
    assert (first != second).any()


def test_a_dataset_survives_storage():
    dataset = prepared(
        sample_frame(),
        mode="simulate",
        label="approved",
        sensitive=["sex", "region"],
        epsilon=[1, 2],
    )
    summary = dataset.summary.model_copy(
        update={"rules": dict(sorted(dataset.summary.rules.items()))}
    )
    stored = read_table(write_table(dataset).getvalue(), Description(dataset.spec, summary))
    assert all(stored.table[name].equals(cells) for name, cells in dataset.table.items())
    np.testing.assert_array_equal(
        stored.attribute.membership.row_weights(), dataset.attribute.membership.row_weights()
    )
    np.testing.assert_array_equal(stored.truth.answers, dataset.truth.answers)


def test_too_many_groups_and_a_totals_row_are_refused():
    with pytest.raises(LimitError, match="64 groups"):
        with_column([f"g{number}" for number in range(65)], sensitive=["x"])
    with pytest.raises(InputError, match="row of totals"):
        prepared(
            biased(50).select("town", "group", "y").write_csv().encode() + b"Total,,25\n", **FIELDS
        )


def test_labels_that_both_look_like_a_no_stay_apart():
    table = biased(ROWS).with_columns(y=pl.col("y").replace_strict({0: "F", 1: "N"}))
    assert (
        prepared(table, **FIELDS, positive_label="n").labels.tolist() == biased(ROWS)["y"].to_list()
    )


def test_randomizing_parquet_keeps_every_other_column_in_its_type():
    row = pl.int_range(pl.len())
    table = biased(ROWS).with_columns(
        day=row.cast(pl.Date), flag=row > 9, tags=pl.concat_list(row, row)
    )
    file = io.BytesIO()
    table.write_parquet(file)
    spec = DatasetSpec(mode="raw", sensitive=["group"], epsilon=[0.1])
    result = pl.read_parquet(randomize_file(file, spec, Limits(), ".parquet").content)
    assert_frame_equal(result.drop("group"), table.drop("group"))
    assert (result["group"] != table["group"]).any()


def test_a_row_of_units_is_refused():
    header, body = biased(50).select("skill", "proxy0", "group", "y").write_csv().split("\n", 1)
    with pytest.raises(InputError, match="row of units"):
        prepared(f"{header}\n(points),(cm),(code),(0 or 1)\n{body}".encode(), **FIELDS)


def test_raw_mode_refuses_a_label_that_is_the_attribute():
    table = biased(200).with_columns(y=pl.col("group") == "g1")
    with pytest.raises(InputError, match="label: it is a copy"):
        prepared(table, **FIELDS | {"mode": "raw", "epsilon": [1]})


ADULT_NAMES = (
    "age,work,weight,school,years,marital,job,family,race,sex,gain,loss,hours,country,income"
)


@pytest.mark.parametrize(
    ("file", "fields", "rows", "columns", "groups"),
    [
        (
            "adult.data",
            {"column_names": ADULT_NAMES, "sensitive": ["sex"]},
            2_000,
            15,
            {"Female": 628, "Male": 1_372},
        ),
        (
            "adult.test",
            {
                "column_names": ADULT_NAMES,
                "sensitive": ["sex"],
                "label": "income",
                "positive_label": ">50K",
            },
            1_999,
            15,
            2,
        ),
        (
            "german.data",
            {"column_names": ",".join(f"a{n}" for n in range(21)), "sensitive": ["a8"]},
            1_000,
            21,
            4,
        ),
        ("student-por.csv", {"sensitive": ["sex"]}, 649, 33, 2),
        ("bank.csv", {"sensitive": ["marital"], "label": "y"}, 1_999, 17, 3),
    ],
)
def test_publishers_own_files(data, file, fields, rows, columns, groups):
    dataset = prepared(data / "raw" / file, mode="clean", **fields)
    summary = dataset.summary
    assert (summary.rows, len(summary.columns)) == (rows, columns)
    sizes = {group.name: round(group.share * rows) for group in summary.groups}
    assert groups in (sizes, len(sizes))
    numbers = ("G1", "age", "a12")  # The last is the age in the German file.
    assert {column.type for column in summary.columns if column.name in numbers} == {"number"}
