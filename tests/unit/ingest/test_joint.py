"""Several columns randomized together, by subset selection."""

import io
import math
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.planning.planner import PlanRequest, make_plan
from core.ingest.randomize_file import randomize_file
from core.limits import Limits
from core.privacy.subset_selection import SubsetSelection
from tests.support.service import as_bytes
from tests.support.tables import audited, biased, prepared, train

JOINT = {"sensitive": ["group", "sex"], "epsilon": [1], "mechanism": "joint"}
RANDOMIZED = JOINT | {"mode": "randomized", "label": "y"}


def people(rows, groups=4, seed=0):
    sex = pl.Series(["f", "m"]).gather(np.random.default_rng([seed, 3]).integers(2, size=rows))
    table = biased(rows, groups, seed).with_columns(sex=sex, id=pl.int_range(rows))
    return table.with_columns(chosen=pl.col("skill") + 0.5 * (sex == "m") > 0)


def rates(table, *columns):
    found = table.drop_nulls(columns).group_by(columns).agg(pl.col("chosen").mean())
    return {" & ".join(row[:-1]): row[-1] for row in found.iter_rows()}


def assert_near(groups, truth, errors=5):
    assert len(groups) >= 2
    for group in groups:
        rate = group.selection_rate
        assert abs(rate.value - truth[group.name]) < errors * (rate.high - rate.low) / 3.92


def at_source(table, **fields):
    spec = DatasetSpec(mode="raw", **JOINT | fields)
    return pl.read_csv(randomize_file(io.BytesIO(as_bytes(table)), spec, Limits(), ".csv").content)


def chances_of_sets(noise, truth):
    """Exactly, by giving the mechanism every outcome of each of its random numbers."""
    steps = [range(last + 1) for last in range(noise.values - 1 - noise.size, noise.values - 1)]
    outcomes = np.array(list(product([0, 1], *steps))).T
    draws = iter(
        [
            outcomes[0].astype(float),
            *((o + 0.5) / len(s) for o, s in zip(outcomes[1:], steps, strict=True)),
        ]
    )
    sets = noise.randomize(np.full(outcomes.shape[1], truth), lambda _: next(draws))
    each = np.where(outcomes[0], 1 - noise.truth_chance, noise.truth_chance)
    found = Counter()
    for subset, chance in zip(sets.tolist(), each / math.prod(map(len, steps)), strict=True):
        found[subset] += chance
    return found


@pytest.mark.parametrize(
    ("values", "epsilon", "size"), [(14, 1, 4), (8, 0.2, 4), (64, 3.5, 2), (4, 2, 1)]
)
def test_the_likelihood_ratio_is_exactly_e_to_the_epsilon(values, epsilon, size):
    noise = SubsetSelection(values, epsilon)
    by_truth = [chances_of_sets(noise, truth) for truth in range(values)]
    assert {len(of_truth) for of_truth in by_truth} == {math.comb(values, size)}
    for subset in by_truth[0]:
        chances = [found[subset] for found in by_truth]
        assert subset.bit_count() == size
        assert max(chances) / min(chances) == pytest.approx(math.exp(epsilon), rel=1e-9)
    held = sum(chance for subset, chance in by_truth[0].items() if subset & 2)
    assert held == pytest.approx(noise.other_chance)


@pytest.mark.slow
def test_intervals_cover_and_are_as_wide_as_the_plan_says():
    table, covered, widths = people(12_000), [], []
    truth, by_sex = rates(table, "group", "sex"), rates(table, "sex")
    for seed in range(40):
        dataset = prepared(table, mode="simulate", clean_ratio=0, seed=seed, **JOINT)
        report = audited(dataset, prediction_column="chosen")
        for groups, true_rates in (
            (report.groups, truth),
            (report.by_attribute["sex"].groups, by_sex),
        ):
            covered += [
                g.selection_rate.low <= true_rates[g.name] <= g.selection_rate.high for g in groups
            ]
        gaps = (report.gaps, report.by_attribute["sex"].gaps)
        widths.append([gap.demographic_parity.high - gap.demographic_parity.low for gap in gaps])
    assert np.mean(covered) >= 0.93
    assert (report.privacy.epsilon, report.privacy.mechanism) == (1, "joint")

    study = {"group_shares": [1 / 8] * 8, "selection_rates": [truth[g] for g in sorted(truth)]}
    plan = make_plan(PlanRequest(**study, column_sizes=[4, 2], epsilon=1, rows=12_000))
    per_column, joint = plan.mechanisms
    assert plan.recommended == joint.mechanism == "joint"
    assert joint.intersections.width < (per_column.intersections.width or 1) / 2
    planned = [joint.intersections.width, joint.columns[1].width]
    assert np.median(widths, axis=0) == pytest.approx(planned, rel=0.15)


@pytest.mark.slow
def test_a_file_with_blanks_and_disclosed_cells_goes_from_its_owner_to_a_report():
    table = people(40_000).with_columns(
        group=pl.when(pl.col("id") % 10 > 0).then("group"),
        told_group=pl.col("id") % 7 == 0,
        told_sex=pl.col("id") % 5 == 1,
    )
    flags = {"clean_column": ["told_group", "told_sex"]}
    written = at_source(table, **flags)
    assert written.drop("group", "sex").equals(table.drop("group", "sex"))
    assert written["group"].is_null().equals(table["group"].is_null())
    assert written.filter("told_sex")["sex"].equals(table.filter("told_sex")["sex"])
    both = written.filter(~pl.col("told_group"), ~pl.col("told_sex")).drop_nulls("group")
    assert len(both) > 200
    for row in both.head(200).iter_rows(named=True):
        listed = list(zip(row["group"].split("|"), row["sex"].split("|"), strict=True))
        assert len(listed) == 2
        assert listed == sorted(set(listed))

    pools = {"merge_groups": {"group": {"high": ["g2", "g3"]}}}
    pooled = table.with_columns(pl.col("group").replace({"g2": "high", "g3": "high"}))
    for true_table, fields in ((table, {}), (pooled, pools)):
        dataset = prepared(written, **RANDOMIZED | flags | fields)
        report = audited(dataset, prediction_column="chosen")
        assert_near(report.groups, rates(true_table, "group", "sex"))
        assert_near(report.by_attribute["sex"].groups, rates(true_table, "sex"))
        assert report.unknown.count == 4_000


def test_no_answer_may_be_one_of_the_values():
    table = people(40_000, groups=3)
    silent = table.with_columns(pl.col("group").replace({"g2": "Prefer not to say"}))
    written = at_source(silent, include=["Prefer not to say"])
    report = audited(prepared(written, **RANDOMIZED), prediction_column="chosen")
    assert len(report.groups) == 4
    assert_near(report.groups, rates(table, "group", "sex"))
    assert report.unknown.count == pytest.approx(40_000 / 3, rel=0.15)


@pytest.mark.parametrize(
    ("group", "sex", "message"),
    [
        ("g0", "f", "row 4 under the header does not list 2 .* use raw mode"),
        ("g0|g1", "f", "row 4 under the header does not list 2"),
        ("g0|g0", "f|f", "row 4 under the header lists one combination twice"),
        ("g0|", "f|m", "row 4 under the header lists a blank"),
    ],
)
def test_a_faulty_set_is_refused_with_its_row(group, sex, message):
    written = at_source(people(500))
    written[3, "group"], written[3, "sex"] = group, sex
    with pytest.raises(InputError, match=message):
        prepared(written, **RANDOMIZED)


def test_sets_that_always_hold_the_truth_and_decisions_made_from_sets_are_refused():
    table = people(20_000)
    careless = table.with_columns(group=pl.col("group") + "|" + pl.col("group"), sex=pl.lit("f|m"))
    with pytest.raises(InputError, match="cannot have been randomized at epsilon 1"):
        prepared(careless, **RANDOMIZED)
    written = at_source(table).with_columns(
        favored=pl.col("skill") + 0.3 * pl.col("sex").str.count_matches("m") > 1
    )
    dataset = prepared(written, **RANDOMIZED, exclude=["favored"])
    with pytest.raises(InputError, match="made from the randomized answers in 'group', 'sex'"):
        audited(dataset, prediction_column="favored")


def test_a_person_is_randomized_once_and_never_left_true():
    table = people(2_000)
    visits = pl.concat([table, table, table.with_columns(group=None)], how="vertical_relaxed")
    written = at_source(visits, person_column="id")
    first, second, third = written.select("group", "sex").iter_slices(2_000)
    assert first.equals(second)
    assert third["sex"].is_null().all()
    guessed = prepared(written.rename({"id": "customer_id"}), **RANDOMIZED)
    assert guessed.summary.people == 2_000


def test_each_person_of_a_counted_row_gets_a_set():
    table = people(30_000)
    counted = table.group_by("group", "sex", "chosen").len("n")
    dataset = prepared(counted, mode="raw", count_column="n", **JOINT)
    assert dataset.sampling.count_rows() == 30_000
    assert len(dataset.attribute) <= 2 * math.comb(8, 2) * 2
    assert_near(audited(dataset, prediction_column="chosen").groups, rates(table, "group", "sex"))


def test_a_second_upload_reuses_the_sets_or_says_what_it_would_spend():
    table, raw = people(2_000).with_columns(told=pl.col("id") < 50), JOINT | {"mode": "raw"}
    first = prepared(table, **raw)
    again = prepared(table.reverse(), earlier=[first], **raw)
    sets = [
        dataset.attribute.subsets.sets[dataset.table["id"].arg_sort()] for dataset in (first, again)
    ]
    assert (sets[0] == sets[1]).all()
    one_blank = table.with_columns(sex=pl.when(pl.col("id") > 0).then("sex"))
    for upload, fields, message in (
        (table, {"mechanism": "per_column"}, "another mechanism.*total epsilon of 2"),
        (table, {"sensitive": ["group"]}, "with other columns"),
        (one_blank, {}, "other blanks"),
    ):
        with pytest.raises(InputError, match=message):
            prepared(upload, earlier=[first], **raw | fields)


@pytest.mark.slow
def test_models_train_on_sets():
    table = people(40_000, groups=3).drop("chosen", "id")
    dataset = prepared(
        table, mode="simulate", label="y", clean_ratio=0, seed=1, **JOINT | {"epsilon": [1.05]}
    )
    assert dataset.attribute.subsets.sets.max() > 32
    gaps = {
        method: train(dataset, method=method, **more)[1].true_gaps.demographic_parity.value
        for method, more in (("remove_s", {}), ("fairsp", {}), ("calibrated", {"max_gap": 0.05}))
    }
    assert gaps["calibrated"] < 0.12 < gaps["fairsp"] < gaps["remove_s"] - 0.02
    with pytest.raises(InputError, match="cannot be measured from joint answers"):
        train(dataset, method="vanilla")
