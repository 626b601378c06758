"""Weights, counts, people and clusters, from the upload to training."""

import io

import numpy as np
import polars as pl
import pytest
from scipy.stats import chisquare

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.ingest.randomize_file import randomize_file
from core.jobs.training.request import Split
from core.jobs.training.split import split_rows
from core.limits import Limits
from core.model.runtime import Model
from core.privacy.randomized_response import channel, randomize_counts
from tests.support.service import as_bytes
from tests.support.tables import BIASED_FIELDS, biased, prepared, train

ROW = pl.int_range(pl.len())
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"]}
RAW = CLEAN | {"mode": "raw", "epsilon": [1]}


def visits(people, each=6, **options):
    """Each person's rows are alike, and are spread through the table."""
    return pl.concat([biased(people, **options).with_columns(who=ROW + 1_000)] * each)


@pytest.mark.parametrize("field", ["weight_column", "count_column"])
@pytest.mark.parametrize(
    ("cell", "cause"),
    [("-2", "negative"), ("", "missing"), ("NA", "missing"), ("x", "not a number")],
)
def test_a_bad_weight_or_count_is_named_with_its_row(field, cell, cause):
    table = biased(50).with_columns(w=pl.when(ROW == 6).then(pl.lit(cell)).otherwise(pl.lit("3")))
    with pytest.raises(InputError, match=f"{field}: column 'w' has .*{cause}.* in row 7 "):
        prepared(table, **CLEAN, **{field: "w"})


def test_a_fractional_count_points_to_weights_and_a_zero_is_nobody():
    table = biased(50).with_columns(w=(ROW % 5) / 2)
    with pytest.raises(InputError, match=r"not a whole number.*weight_column"):
        prepared(table, **CLEAN, count_column="w")
    summary = prepared(table, **CLEAN, weight_column="w").summary
    assert summary.people == 40
    assert "left out: 10" in summary.warnings[0]


def test_weights_are_read_as_the_file_writes_its_numbers():
    table = biased(50).with_columns(w=ROW * 1_000.5 + 1)
    european = table.write_csv(separator=";", decimal_comma=True).encode()
    weights = prepared(european, **CLEAN, weight_column="W").sampling.weights
    assert weights.tolist() == table["w"].to_list()


def test_a_person_is_matched_however_the_value_is_written_and_blanks_are_each_their_own():
    ids = ["A1", " a1", "7", "7.0", "007", "", "NA", *(f"p{n}" for n in range(13))]
    dataset = prepared(biased(20).with_columns(who=pl.Series(ids)), **CLEAN, person_column="who")
    assert dataset.sampling.people[:7].tolist() == [0, 0, 1, 1, 2, 3, 4]


@pytest.mark.parametrize("fields", [RAW, BIASED_FIELDS], ids=["raw", "simulate"])
def test_a_person_is_randomized_once(fields):
    dataset = prepared(visits(2_000), **fields, person_column="who")
    people = pl.DataFrame(
        {
            "person": dataset.sampling.people,
            "answer": dataset.attribute.answers[:, 0],
            "clean": dataset.attribute.clean[:, 0],
        }
    )
    assert people.n_unique() == dataset.summary.people == 2_000
    assert "who" not in dataset.table


def test_true_values_that_disagree_are_kept_with_a_warning_and_answers_that_do_are_no_conflict():
    table = visits(200).with_columns(group=pl.when(ROW >= 3).then("group").otherwise(pl.lit("g2")))
    dataset = prepared(table, **CLEAN, person_column="who")
    assert dataset.attribute.answers[[0, 200], 0].tolist() == [2, int(table["group"][200][1])]
    assert "People whose rows disagree in 'group': 3." in dataset.summary.warnings[0]
    coin = pl.Series(np.random.default_rng(0).choice(["g0", "g1"], 1_200))
    fields = RAW | {"mode": "randomized", "person_column": "who"}
    assert not prepared(table.with_columns(group=coin), **fields).summary.warnings


@pytest.mark.parametrize("values", [2, 5])
def test_counted_people_are_randomized_as_if_one_by_one(values):
    uniform = np.random.default_rng(0).random
    rows, answers, counts = randomize_counts(
        np.ones(20_000, np.int16), np.full(20_000, 10), values, 1, uniform
    )
    chances = channel(1, [1] * values)[1]
    assert (np.bincount(rows, counts) == 10).all()
    assert chisquare(np.bincount(answers, counts), 200_000 * chances).pvalue > 0.001
    truthful = np.bincount(rows, np.where(answers == 1, counts, 0))
    assert truthful.var() == pytest.approx(10 * chances[1] * (1 - chances[1]), rel=0.05)


COUNTED = pl.DataFrame(
    {"group": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "n": [8e8, 2e8, 3e8, 7e8], "site": "x"}
)


def test_raw_mode_randomizes_each_counted_person_and_keeps_no_trace_of_their_row():
    dataset = prepared(COUNTED, **RAW, count_column="n")
    stored = zip(
        dataset.labels, dataset.attribute.answers[:, 0], dataset.sampling.counts, strict=True
    )
    flip = 1 / (1 + np.e)
    assert {(label, answer): count for label, answer, count in stored} == pytest.approx(
        {
            (0, 0): 8e8 - 5e8 * flip,
            (0, 1): 3e8 + 5e8 * flip,
            (1, 0): 2e8 + 5e8 * flip,
            (1, 1): 7e8 - 5e8 * flip,
        },
        rel=1e-3,
    )
    assert dataset.sampling.rows == 4


def randomized_at_source(table, **fields):
    spec = DatasetSpec(mode="raw", sensitive=["group"], epsilon=[1], **fields)
    return pl.read_csv(randomize_file(io.BytesIO(as_bytes(table)), spec, Limits(), ".csv").content)


def test_randomizing_at_the_source_takes_people_and_counts():
    table = visits(3_000)
    result = randomized_at_source(table, person_column="who")
    assert result.drop("group").equals(table.drop("group"))
    assert result.n_unique(["who", "group"]) == 3_000
    assert (result["group"] != table["group"]).mean() == pytest.approx(0.269, abs=0.06)
    counted = randomized_at_source(COUNTED, count_column="n")
    assert (counted.height, counted["n"].sum()) == (4, 2e9)
    assert counted["n"].max() == pytest.approx(8e8 - 5e8 / (1 + np.e), rel=1e-3)


def test_a_person_is_on_one_side_of_every_split():
    table = visits(300).with_columns(late=ROW >= 1_700, home=pl.col("who") // 2)
    dataset = prepared(table, **CLEAN, person_column="who", cluster_column=["home"])
    for split, column in ((Split(seed=3), "home"), (Split(test_column="late"), "who")):
        rows = split_rows(dataset, split)
        assert not set(table[column][rows.training]) & set(table[column][rows.held_out])
    assert "left out" in rows.warnings[0]
    with pytest.raises(InputError, match="Too few people"):
        split_rows(prepared(visits(30, each=50), **CLEAN, person_column="who"), Split())


@pytest.mark.parametrize("method", ["calibrated", "fairsp"])
def test_a_model_that_could_learn_its_people_by_heart_gets_no_credit_for_it(method):
    coin = np.random.default_rng(7).integers(2, size=1_500)
    table = visits(1_500, each=12, extra=6).with_columns(y=np.tile(coin, 12))
    _, report = train(prepared(table, **CLEAN, person_column="who"), method=method, max_gap=1)
    assert report.performance.accuracy < 0.58
    assert report.sampling.people == 300


@pytest.mark.parametrize("method", ["calibrated", "remove_s"])
def test_training_follows_the_weights(method):
    """Nine tenths of the rows say the opposite of the tenth that has nearly all the weight."""
    heavy = ROW % 10 == 0
    table = biased(8_000).with_columns(
        w=pl.when(heavy).then(200).otherwise(1), y=(pl.col("skill") > 0) == heavy
    )
    content, report = train(prepared(table, **CLEAN, weight_column="w"), method=method, max_gap=1)
    assert report.performance.accuracy > 0.9
    assert "w" not in Model(content).card.rules


@pytest.mark.slow
def test_calibrated_holds_the_gap_of_the_population_and_not_of_the_sample():
    table = biased(120_000)
    undersampled = ((table["group"] == "g1") & (table["skill"] > 0)).to_numpy()
    kept = ~undersampled | (np.random.default_rng(1).random(120_000) < 0.25)
    sample = table.with_columns(w=np.where(undersampled, 4, 1)).filter(kept)
    content, report = train(prepared(sample, **BIASED_FIELDS, weight_column="w"), max_gap=0.02)
    population = biased(100_000, seed=9)
    decisions = Model(content).score_table(population.to_dict())[0] >= 0.5
    rates = [decisions[(population["group"] == name).to_numpy()].mean() for name in ("g0", "g1")]
    assert np.ptp(rates) < 0.045
    assert (
        report.gaps.demographic_parity.low <= np.ptp(rates) <= report.gaps.demographic_parity.high
    )


def test_a_private_model_sees_one_row_of_each_person_and_no_weights():
    table = visits(1_000).with_columns(w=ROW % 3 + 1)
    dataset = prepared(table, **CLEAN, person_column="who", weight_column="w")
    _, report = train(dataset, method="dp_margin", public_schema="observed")
    assert report.training["rows_used"] == 800
    assert any("without the sampling weights" in warning for warning in report.warnings)


def test_one_persons_rows_do_not_put_their_category_in_the_model_or_an_error():
    table = visits(300, each=12).with_columns(
        town=pl.when(pl.col("who") < 1_003).then(pl.lit("tinyville")).otherwise("town")
    )
    model, _ = train(prepared(table, **CLEAN, person_column="who"), steps=1)
    assert b"north" in model
    assert b"tinyville" not in model
    with pytest.raises(InputError, match="1 held by fewer than 5 people") as refusal:
        prepared(table, **CLEAN | {"label": "town"}, person_column="who")
    assert "tinyville" not in str(refusal.value)
