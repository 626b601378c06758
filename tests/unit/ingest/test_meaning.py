"""What an upload's columns mean: its groups, outcomes, people and counts."""

import io
import re

import numpy as np
import polars as pl
import pytest

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.ingest.randomize_file import randomize_file
from core.limits import Limits
from core.privacy.randomized_response import randomize
from tests.support.service import ALL_DATA, as_bytes
from tests.support.tables import audited, biased, prepared, train

ROW = pl.int_range(pl.len())
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"]}


def with_groups(values, rows=600):
    return biased(rows).with_columns(group=pl.Series(values).gather(np.arange(rows) % len(values)))


def groups(values, **fields):
    summary = prepared(with_groups(values), **CLEAN | fields).summary
    return [group.name for group in summary.groups], summary.counts.unknown


def roles(table, **fields):
    return {
        column.name: column.role for column in prepared(table, **CLEAN | fields).summary.columns
    }


@pytest.mark.parametrize(
    "word",
    [
        *("Prefer not to say", "I do not wish to self-identify", "Declined", "Don't know", "--"),
        *("Unknown", "UNKNOWN/INVALID", "Race Not Available", "not_provided", "\\N", "Refused"),
    ],
)
def test_no_answer_is_unknown_and_is_listed(word):
    summary = prepared(with_groups(["F", "M", word]), **CLEAN).summary
    assert (len(summary.groups), summary.counts.unknown) == (2, 200)
    assert summary.unknown_values == {"group": [word]}


@pytest.mark.parametrize("word", ["Not Hispanic or Latino", "Other or unknown", "X", "No religion"])
def test_an_answer_that_only_looks_like_none_is_a_group(word):
    assert word in groups(["F", "M", word])[0]


def test_the_upload_has_the_last_word_on_what_is_no_answer():
    assert groups(["1", "2", "8888"], unknown_values=["8888.0"]) == (["1", "2"], 200)
    assert groups(["F", "M", "Unknown"], include=["unknown"]) == (["F", "M", "Unknown"], 0)
    assert groups(["F", "M", "Unknown"], groups={"group": ["F", "M"]}) == (["F", "M"], 200)
    with pytest.raises(InputError, match=r"include: 'skil' is no column.*'skill'"):
        groups(["F", "M"], include=["skil"])


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("took_part", [True, False])
def test_no_answer_stays_in_the_channel_if_it_was_randomized(took_part, declared):
    rng, names = np.random.default_rng(0), np.array(["F", "M", "Prefer not to say"])
    truth = rng.choice(3, 200_000, p=[0.4, 0.5, 0.1])
    answers = randomize(truth, 3, 1, rng.random)
    if not took_part:
        answers = np.where(truth == 2, 2, randomize(truth % 2, 2, 1, rng.random))
    decisions = rng.random(200_000) < np.array([0.3, 0.5, 0.9])[truth]
    listed = {"groups": {"sex": names[: 2 + took_part].tolist()}} if declared else {}
    table = pl.DataFrame({"sex": names[answers], "d": decisions})
    dataset = prepared(table, mode="randomized", sensitive=["sex"], epsilon=[1], **listed)
    report = audited(dataset, prediction_column="d", max_gap=0.25)
    assert [g.selection_rate.value for g in report.groups] == pytest.approx([0.3, 0.5], abs=0.015)
    assert [g.share.value for g in report.groups] == pytest.approx([4 / 9, 5 / 9], abs=0.01)
    assert report.unknown.count == pytest.approx(20_000, rel=0.08)
    assert "belong to 'M'" in report.judgement.reasons[0]


@pytest.mark.parametrize("settings", [{}, {"method": "vanilla"}, {"max_gap": 0.05}])
def test_models_train_where_no_answer_was_randomized(settings):
    table, names = biased(20_000, groups=3), np.array(["g0", "Unknown", "g2"])
    truth = table["group"].str.slice(1).cast(int).to_numpy()
    table = table.with_columns(group=names[randomize(truth, 3, 2, np.random.default_rng(1).random)])
    _, report = train(prepared(table, **CLEAN | {"mode": "randomized", "epsilon": [2]}), **settings)
    assert [group.name for group in report.groups] == ["g0", "g2"]
    assert report.performance.accuracy > 0.68


def test_spellings_of_one_answer_are_one_group_and_doubtful_ones_are_asked_about():
    assert groups(["F", "Female", "female", "M", "Male", "Male"])[0] == ["Female", "Male"]
    assert len(groups(["White, Asian", "White;Asian", "Non-binary", "nonbinary"])[0]) == 2
    assert len(groups(["A+", "A-", "<25", ">25", "AB", "A"])[0]) == 6
    with pytest.raises(
        InputError, match=re.escape('merge_groups={"group": {"Black": ["B", "Black"]}}')
    ):
        groups(["B", "Black", "White"])
    merged = groups(["B", "Black", "White"], merge_groups={"group": {"Black": ["B", "Black"]}})
    assert merged[0] == ["Black", "White"]


def test_ages_are_asked_to_be_cut_into_bands():
    ages = [*map(str, range(18, 66)), "90+", "999"]
    with pytest.raises(InputError, match=re.escape('bands={"group": [43]}')):
        groups(ages)
    found = groups(ages, bands={"group": [60, 40]}, unknown_values=["999"])
    assert found == (["under 40", "40 to under 60", "60 or over"], 12)
    with pytest.raises(InputError, match="span a cut"):
        groups(ages, bands={"group": [95]})
    with pytest.raises(InputError, match="not numbers"):
        groups([*ages, "old"], bands={"group": [40]})


def test_the_group_limit_applies_after_merging_even_through_the_noise():
    rng = np.random.default_rng(0)
    ages = randomize(rng.integers(20, size=50_000), 80, 4, rng.random) + 18
    fields = {"mode": "randomized", "sensitive": ["age"], "epsilon": [4], "bands": {"age": [28]}}
    shares = [
        group.share for group in prepared(pl.DataFrame({"age": ages}), **fields).summary.groups
    ]
    assert shares == pytest.approx([0.5, 0.5], abs=0.02)
    lands = [f"land {number}" for number in range(100)]
    assert len(groups(lands, merge_groups={"group": {"abroad": lands[1:]}})[0]) == 2


def test_randomizing_at_the_source_writes_bands_and_leaves_no_answer_as_it_is():
    table = with_groups([*map(str, range(20, 59)), "Declined"]).with_columns(told=ROW < 100)
    fields = {"sensitive": ["group"], "epsilon": [1], "clean_column": ["told"]}
    spec = DatasetSpec(mode="raw", bands={"group": [40]}, **fields)
    result = randomize_file(io.BytesIO(as_bytes(table)), spec, Limits(), ".csv")
    written = pl.read_csv(result.content)["group"]
    assert set(written) == {"under 40", "40 or over", "Declined"}
    assert ((written == "Declined") == (table["group"] == "Declined")).all()


def test_an_outcome_and_a_prediction_may_have_many_values():
    actions, risks = (
        ["Originated", "Approved", "Denied", "Withdrawn", "\\N"],
        ["Low", "Mid", "High"],
    )
    table = biased(600).with_columns(
        y=pl.Series(actions * 120), risk=pl.Series(risks * 200), said=pl.Series(actions * 120)
    )
    with pytest.raises(InputError, match=r"4 values.*positive_label.*ignore_label"):
        prepared(table, **CLEAN)
    dataset = prepared(table, **CLEAN, positive_label=actions[:2], ignore_label=["withdrawn"])
    assert dataset.labels[:5].tolist() == [1, 1, 0, 2, 2]
    assert dataset.summary.label_values.model_dump() == {
        "positive": ["Approved", "Originated"],
        "negative": ["Denied"],
        "ignored": ["Withdrawn"],
    }
    report = audited(dataset, prediction_column="said", favorable_label="Originated")
    assert (report.performance.accuracy, report.run.measured_rows) == (1, 360)
    report = audited(dataset, prediction_column="risk", positive_prediction="High")
    assert report.groups[0].selection_rate.value == pytest.approx(1 / 3, abs=0.06)
    with pytest.raises(InputError, match="ignore_label: 'Withdrwan' is not one of"):
        prepared(table, **CLEAN, positive_label="Denied", ignore_label=["Withdrwan"])


def test_what_gives_the_label_away_is_no_feature_and_can_still_be_audited():
    rng, left = np.random.default_rng(1), pl.col("y") == 1
    table = biased(3_000, intercept=-2).with_columns(
        status=pl.when(left)
        .then(pl.Series(rng.choice(["quit", "fired"], 3_000)))
        .otherwise(pl.lit("in")),
        exit_date=pl.when(left).then((ROW + 18_000).cast(pl.Date)),
        payout=pl.Series(rng.random(3_000)) + left,
        nearly=pl.when(ROW % 200 == 0).then(~left).otherwise(left),
        strong=pl.Series(rng.normal(size=3_000)) + 3 * left,
    )
    found = roles(table)
    assert {found[name] for name in ("status", "exit_date", "payout", "nearly")} == {"excluded"}
    assert found["strong"] == roles(table, include=["payout"])["payout"] == "feature"
    assert (
        audited(
            prepared(table, **CLEAN), prediction_column="payout", threshold=1
        ).performance.accuracy
        == 1
    )


def test_a_count_of_something_else_is_a_feature():
    priors = np.random.default_rng(1).poisson(3, 40)
    table = biased(40).select("group", "y", "town", priors_count=priors)
    assert roles(table)["priors_count"] == "feature"
    varied = table.with_columns(**{f"q{n}": pl.format("k{}", ROW // n % 5) for n in range(1, 9)})
    assert roles(varied)["priors_count"] == "feature"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["clean", "simulate"])
@pytest.mark.parametrize("file", ALL_DATA)
def test_real_files_keep_their_real_features(data, file, mode):
    fields, left_out = ALL_DATA[file]
    noise = {"epsilon": [2], "seed": 1} if mode == "simulate" else {}
    dataset = prepared(data / file, mode=mode, **fields, **noise)
    excluded = [column for column in dataset.summary.columns if column.role == "excluded"]
    assert [
        column.name for column in excluded if column.reason != "It has one value only."
    ] == left_out
    assert dataset.summary.people == dataset.summary.rows
    assert train(dataset, threshold="balanced")[1].performance.auc > 0.6
