"""What `raw` and `randomized` mode store must not give the attribute away."""

import io
import json

import lightgbm
import numpy as np
import polars as pl
import pytest

from core.datasets.parquet import to_frame, write_table
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.ingest.randomize_file import randomize_file
from core.limits import Limits
from core.privacy.randomized_response import randomize
from tests.support.service import ALL_DATA, as_bytes
from tests.support.tables import audited, prepared

RAW = {"mode": "raw", "epsilon": [1], "sensitive": ["sex"], "label": "y"}
ROWS = 12_000


def people(rng, rows=ROWS, share=0.5):
    """`key` is no clue to anything, and finds each stored row's truth again."""
    truth = (rng.random(rows) < share).astype(int)
    table = pl.DataFrame(
        {
            "key": rng.permutation(rows) + 0.5,
            "income": (rng.normal(size=rows) + 0.4 * truth).round(2),
            "sex": np.array(["F", "M"])[truth],
            "y": rng.integers(2, size=rows),
        }
    )
    return table, truth


def with_errors(truth, share, rng):
    return np.where(rng.random(len(truth)) < share, 1 - truth, truth)


def first_names(truth, count, rng):
    common_first = 1 / np.arange(1, count // 2 + 1)
    places = rng.choice(count // 2, len(truth), p=common_first / common_first.sum())
    return [
        f"Name{number:x}x"
        for number in rng.permutation(count)[2 * places + with_errors(truth, 0.02, rng)]
    ]


def titles(truth, rng):
    return np.where(rng.random(len(truth)) < 0.03, "Dr", np.array(["Ms", "Mr"])[truth])


PLANTED = {
    "leading_digit_id": lambda t, rng: (t + 1) * 10**9 + rng.choice(10**9, len(t), replace=False),
    "inner_digit_id": lambda t, rng: (
        (10**7 + rng.choice(10**7, len(t), replace=False)) * 100
        + 20 * rng.integers(5, size=len(t))
        + 10 * t
    ),
    "few_names": lambda t, rng: first_names(t, 300, rng),
    "many_names": lambda t, rng: first_names(t, 2_000, rng),
    "close_copy": lambda t, rng: with_errors(t, 0.015, rng),
    "loose_copy": lambda t, rng: np.array(["a", "b"])[with_errors(t, 0.1, rng)],
    "title": titles,
    "measurement": lambda t, rng: (rng.normal(size=len(t)) + 4 * t).round(3),
    "asked_of_one_sex": lambda t, rng: pl.Series(
        np.where(with_errors(t, 0.04, rng), np.nan, rng.normal(size=len(t))), nan_to_null=True
    ),
    "day": lambda t, rng: (
        np.datetime64("1960-01-01")
        + (with_errors(t, 0.03, rng) * 9_000 + rng.integers(9_000, size=len(t)))
    ),
}


def errors_removed(inputs, truth):
    """By boosted trees that are shown half of the truth: an attacker unlike the screening's."""
    half = np.random.default_rng(0).random(len(truth)) < 0.5
    weights = 1 / np.bincount(truth)[truth[half]]
    rows = lightgbm.Dataset(inputs[half], truth[half], weight=weights / weights.mean())
    model = lightgbm.train({"objective": "binary", "verbose": -1, "max_bin": 4_000}, rows, 20)
    guesses, truth = model.predict(inputs[~half]) > 0.5, truth[~half]
    return guesses[truth == 1].mean() - guesses[truth == 0].mean()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["raw", "randomized"])
@pytest.mark.parametrize("share", [0.5, 0.15])
def test_nothing_that_is_stored_recovers_the_truth(mode, share):
    rng = np.random.default_rng(0)
    table, truth = people(rng, 3 * ROWS, share)
    planted = {name: pl.Series(make(truth, rng)) for name, make in PLANTED.items()}
    table = table.with_columns(**planted, member=np.argsort(np.argsort(truth)), truth=truth)
    table = table.with_columns(site=rng.integers(200, size=len(truth)))
    if mode == "randomized":
        table = table.with_columns(sex=np.array(["F", "M"])[randomize(truth, 2, 1, rng.random)])
    table = table.sort("truth")
    table = pl.concat([table, table.head(50)]).drop("truth")
    fields = {"person_column": "member", "cluster_column": ["site"], "exclude": ["few_names"]}
    dataset = prepared(table, **RAW | fields | {"mode": mode})

    assert list(dataset.table) == ["key", "income"]
    truth_of_key = dict(
        zip(people(np.random.default_rng(0), 3 * ROWS, share)[0]["key"], truth, strict=True)
    )
    stored_truth = np.array([truth_of_key[key] for key in dataset.table["key"]])
    stored = to_frame(dataset).with_row_index("row order")
    removed = {
        cells.name: errors_removed(cells.rank("dense").to_numpy()[:, None], stored_truth)
        for cells in stored
    }
    assert removed.pop("reported_0") == pytest.approx(np.tanh(1 / 2), abs=0.07)
    assert removed.pop("column_1") < 0.25
    assert {"row order", "people", "clusters"} <= removed.keys()
    assert max(removed.values()) < 0.08


def test_an_ordinary_proxy_stays_and_the_figure_for_all_columns_is_given():
    rng = np.random.default_rng(1)
    table, truth = people(rng)
    proxies = {f"proxy{n}": with_errors(truth, 0.2, rng) for n in range(7)}
    summary = prepared(table.with_columns(**proxies), **RAW).summary
    assert set(proxies) <= set(summary.named("feature"))
    assert list(summary.exposure.strongest.values()) == pytest.approx([0.6] * 3, abs=0.04)
    # A vote among seven is wrong 3.3% of the time.
    assert summary.exposure.errors_removed == pytest.approx(0.933, abs=0.03)
    assert any("Together, the stored columns remove" in warning for warning in summary.warnings)


def test_a_column_that_singles_out_one_rare_group_is_not_stored():
    rng = np.random.default_rng(2)
    group = rng.choice(3, 60_000, p=[0.6, 0.398, 0.002])
    clue = np.where(rng.random(len(group)) < np.where(group == 2, 0.95, 0.02), "yes", "no")
    table = people(rng, len(group))[0].with_columns(sex=group, clue=clue)
    assert list(prepared(table, **RAW).table) == ["key", "income"]


def test_a_persons_own_rows_do_not_make_their_amounts_a_giveaway():
    rng = np.random.default_rng(3)
    table = people(rng, 400)[0].with_row_index("member")
    dataset = prepared(pl.concat([table] * 12), **RAW, person_column="member")
    assert list(dataset.table) == ["key", "income"]


def test_include_keeps_a_giveaway_and_other_modes_are_untouched():
    rng = np.random.default_rng(4)
    table, truth = people(rng)
    table = table.with_columns(copy=with_errors(truth, 0.05, rng))
    kept = prepared(table, **RAW, include=["copy"])
    assert "copy" in kept.summary.named("feature")
    assert kept.summary.exposure.errors_removed == pytest.approx(0.9, abs=0.02)
    assert "copy" in prepared(table, **RAW | {"mode": "simulate"}).summary.named("feature")


@pytest.mark.parametrize("field", ["label", "weight_column", "cluster_column", "clean_column"])
def test_a_declared_column_that_gives_it_away_is_refused(field):
    rng = np.random.default_rng(5)
    table, truth = people(rng)
    table = table.with_columns(declared=with_errors(truth, 0.05, rng) + (field == "weight_column"))
    fields = RAW | {field: "declared" if field in ("label", "weight_column") else ["declared"]}
    with pytest.raises(InputError, match=f"{field}: 'declared' gives the attribute away.*include"):
        prepared(table, **fields)
    assert prepared(table, **fields, include=["declared"]).summary.rows == ROWS


def test_a_birth_date_beside_an_age_band_is_not_stored():
    rng = np.random.default_rng(6)
    days = rng.integers(18 * 365, 80 * 365, 3_000)
    table = people(rng, len(days))[0].with_columns(
        born=np.datetime64("2025-01-01") - days,
        sex=np.array(["young", "middle", "old"])[np.digitize(days, [35 * 365, 55 * 365])],
    )
    assert list(prepared(table, **RAW).table) == ["key", "income"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL_DATA)
def test_real_files_keep_their_features_in_raw_mode(data, name):
    fields = ALL_DATA[name][0]
    raw = prepared(data / name, **fields, mode="raw", epsilon=[1]).summary
    clean = prepared(data / name, **fields, mode="clean").summary
    lost = set(clean.named("feature")) - set(raw.named("feature"))
    # A proxy that was made from surnames, and a column that the groups were made from.
    assert lost <= {"p_hispanic", "hispanic_origin"}


def stored_bytes(dataset):
    rows = pl.read_parquet(write_table(dataset)).write_csv()
    return (rows + dataset.summary.model_dump_json()).lower()


def with_rare_answers():
    table = people(np.random.default_rng(7), 500)[0]
    rare = ["Canary"] * 4 + ["refused", "woman"]
    return table.with_columns(table["sex"].replace("F", "Female").scatter(range(6), rare))


def test_a_rare_answer_becomes_unknown_and_its_text_is_kept_nowhere():
    dataset = prepared(with_rare_answers(), **RAW)
    assert dataset.attribute.groups == ["Female", "M"]
    assert dataset.summary.counts.unknown == 5
    assert "People in column 'sex': 4." in " ".join(dataset.summary.warnings)
    for word in ("canary", "refused", "woman"):
        assert word not in stored_bytes(dataset)


def test_groups_keeps_a_rare_answer():
    groups = json.dumps({"sex": ["Female", "M", "Canary"]})
    dataset = prepared(with_rare_answers(), **RAW, groups=groups)
    assert dataset.attribute.groups == ["Canary", "Female", "M"]
    assert "woman" not in stored_bytes(dataset)


def test_a_column_of_rare_answers_is_refused():
    table = people(np.random.default_rng(8), 60)[0]
    table = table.with_columns(table["sex"].scatter(range(40), [f"text{n}x" for n in range(40)]))
    with pytest.raises(InputError, match="most of them") as refusal:
        prepared(table, **RAW)
    assert "text" not in str(refusal.value)


def test_an_identifier_is_no_prediction():
    table = people(np.random.default_rng(9), 500)[0].with_row_index("applicant_id", 1_000)
    dataset = prepared(table, mode="clean", sensitive=["sex"])
    with pytest.raises(InputError, match="'applicant_id' is an identifier"):
        audited(dataset, prediction_column="applicant_id", threshold=1_200)


def at_source(table, **options):
    spec = DatasetSpec(mode="raw", epsilon=[1], sensitive=["sex"])
    return randomize_file(io.BytesIO(as_bytes(table)), spec, Limits(), ".csv", **options)


def test_randomize_names_what_gives_the_truth_away_and_shuffles_if_asked():
    rng = np.random.default_rng(10)
    table, truth = people(rng)
    table = table.with_columns(**{n: pl.Series(make(truth, rng)) for n, make in PLANTED.items()})
    warnings = at_source(table.sort("sex")).warnings
    notes = " ".join(warnings)
    assert [n for n in table.columns if f"Column '{n}' gives the true" in notes] == list(PLANTED)
    assert "The row order gives the true values away" in notes
    assert len(at_source(table).warnings) == len(warnings) - 1

    shuffled = at_source(table.sort("key"), shuffle=True)
    keys = pl.read_csv(shuffled.content)["key"]
    assert keys.sort().equals(table["key"].sort())
    assert abs(np.corrcoef(keys, np.arange(ROWS))[0, 1]) < 0.06


def test_randomize_blanks_a_rare_answer():
    content = at_source(with_rare_answers()).content
    assert b"Canary" not in content
    assert pl.read_csv(content)["sex"].is_null().arg_true().to_list() == [0, 1, 2, 3, 4]
