"""Scores, controls, segments and drivers, against pandas, statsmodels and a known truth."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from app.pages.finding import headline
from core.errors import InputError
from tests.support.population import coverage
from tests.support.scored import STUDIES, UNUSED, Study, tally_scores
from tests.support.tables import BIASED_FIELDS, audited, biased, page_of, prepared, train

FIELDS = {"mode": "clean", "sensitive": ["group"], "label": "y", "favorable_label": "1"}
AUDIT = {"prediction_column": "score", "threshold": 0.5}


def drawn(rows=4_000, **study):
    table = Study(rows, groups=5, **study).table(np.random.default_rng(1), rows)
    return table.drop("person", "cluster")


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


def values(groups, field):
    return {group.name: getattr(group, field).value for group in groups}


def assert_equal_to_pandas(report, frame, by, score, favored, label, controls):
    """Of the rows whose attribute is known."""
    deviation, median = frame[score].std(), frame[score].median()
    frame = frame.assign(favored=favored.astype(float), above=frame[score] > median).dropna(
        subset=by
    )
    groups, reference = frame.groupby(by), report.reference_group
    rates, means = groups["favored"].mean(), groups[score].mean()
    expected = {
        "count": groups.size(),
        "favorable_rate": rates,
        "difference": rates - rates[reference],
        "impact_ratio": rates / rates[reference],
        "shortfall": groups.size() * (rates[reference] - rates),
        "mean_score": means,
        "standardized_difference": (means - means[reference]) / deviation,
        "scoring_rate": groups["above"].mean(),
        "auc": groups.apply(lambda rows: roc_auc_score(rows[label], rows[score])),
    }
    for field, wanted in expected.items():
        assert values(report.groups, field) == pytest.approx(wanted.to_dict()), field
    term = f"C({by}, Treatment('{reference}'))"
    for field, output in (("adjusted_difference", "favored"), ("adjusted_score_difference", score)):
        fit = smf.ols(f"{output} ~ {term} + {' + '.join(controls)}", frame).fit(cov_type="HC1")
        for group in (group for group in report.groups if group.name != reference):
            found, key = getattr(group, field), f"{term}[T.{group.name}]"
            assert found.value == pytest.approx(fit.params[key]), field
            assert (found.high - found.low) / 3.92 == pytest.approx(fit.bse[key], rel=0.04)


def test_clean_figures_equal_pandas_and_statsmodels():
    table = drawn().with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("group"))
    controls, frame = ["income", "town"], as_pandas(table)
    report = audited(prepared(table, **FIELDS), **AUDIT, controls=controls, reference_group="g4")
    assert_equal_to_pandas(report, frame, "group", "score", frame.score >= 0.5, "y", controls)
    errors = (frame.score - frame.y).groupby(frame.group).mean()
    assert values(report.groups, "calibration_error") == pytest.approx(errors.to_dict())
    assert len(report.scores.curve) >= 17
    for cut in report.scores.curve:
        rates = (frame.score >= cut.threshold).groupby(frame.group).mean()
        assert cut.impact_ratios["g0"].value == pytest.approx(rates["g0"] / rates["g4"])
    band = report.scores.calibration[1]
    within = frame[frame.score.between(band.start, band.end, "left") & (frame.group == "g0")]
    assert band.positive_rates["g0"].value == pytest.approx(within.y.mean())


@pytest.mark.slow
def test_real_files_equal_pandas_and_statsmodels(data):
    table = pl.read_csv(data / "hmda.csv.gz")
    frame, controls = as_pandas(table), ["income", "conforming"]
    dataset = prepared(
        table, **FIELDS | {"sensitive": ["race"], "label": "high_priced", "favorable_label": "0"}
    )
    score = "loan_to_value_ratio"
    report = audited(
        dataset, prediction_column=score, threshold=0.5, controls=controls, reference_group="White"
    )
    assert_equal_to_pandas(
        report, frame, "race", score, frame[score] < 0.5, "high_priced", controls
    )

    table = pl.read_csv(data / "census.csv.gz", infer_schema_length=None)
    frame, controls = as_pandas(table), ["age", "economic_region"]
    dataset = prepared(table, **FIELDS | {"sensitive": ["race"], "label": "over_50k"})
    report = audited(
        dataset,
        prediction_column="salary",
        threshold="median",
        controls=controls,
        reference_group="white",
    )
    favored = frame.salary > frame.salary.median()
    assert_equal_to_pandas(report, frame, "race", "salary", favored, "over_50k", controls)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(STUDIES)[:5])
def test_the_intervals_cover(name):
    """With so few draws, a true 95% can come out at 86%. The benchmark has the fine figures."""
    counts = tally_scores(STUDIES[name], 80, np.random.default_rng(0))
    kinds = {kind for kind, outcome in counts if outcome != "null"}
    assert len(kinds) >= 12
    assert {kind: coverage(counts, kind) for kind in kinds if coverage(counts, kind) < 0.86} == {}
    assert np.mean([coverage(counts, kind) for kind in kinds]) > 0.93


def test_counts_and_weights_act_as_the_rows_written_out():
    table = drawn(1_500).with_columns(n=pl.int_range(pl.len()) % 3 + 1)
    written = table[np.repeat(np.arange(len(table)), table["n"])].drop("n")
    settings = AUDIT | {"controls": ["debt"], "reference_group": "g4"}
    plain, counted, weighted = (
        audited(prepared(version, **FIELDS, **fields), **settings)
        for version, fields in (
            (written, {"person_column": "none"}),  # Equal rows would pass for one person's.
            (table, {"count_column": "n"}),
            (table, {"weight_column": "n"}),
        )
    )
    for field in ("mean_score", "scoring_rate", "auc", "adjusted_difference"):
        for first, second in zip(plain.groups, counted.groups, strict=True):
            assert dict(getattr(second, field)) == pytest.approx(
                dict(getattr(first, field)), abs=1e-4
            )
        assert values(weighted.groups, field) == pytest.approx(values(plain.groups, field))


def test_a_price_with_no_threshold_is_reported_on_alone():
    table = drawn(link="price").select("group", price=(1_000 * pl.col("score")).round(2))
    dataset = prepared(table, mode="clean", sensitive=["group"])
    report = audited(dataset, prediction_column="price", favorable_label="low", min_ratio=0.1)
    assert (report.reference_group, report.verdict) == ("g0", "inconclusive")
    assert "Give threshold" in report.judgement.reasons[0]
    assert report.gaps.demographic_parity.value is report.groups[0].selection_rate.value is None
    assert report.groups[4].mean_score.value == pytest.approx(
        table.filter(group="g4")["price"].mean()
    )
    assert headline(report).startswith("The mean price of people with group “g4” is")
    assert "above the mean for “g0”" in headline(report)
    assert "price at or below the median" in page_of(report)


def test_no_two_cuts_are_a_few_people_apart():
    table = drawn(400)
    scores = table["score"].sort()
    report = audited(prepared(table, **FIELDS), **AUDIT | {"threshold": scores[202]})
    places = [scores.search_sorted(cut.threshold, "left") for cut in report.scores.curve]
    assert len(places) >= 3
    assert np.diff(sorted({0, *places, 202, 400})).min() >= 50
    assert "between the median and the threshold" in report.groups[0].scoring_rate.reason


def test_a_control_that_gives_the_group_away_leaves_no_adjusted_difference():
    table = drawn().with_columns(office=pl.when(group="g0").then(pl.lit("east")).otherwise("town"))
    report = audited(prepared(table, **FIELDS), **AUDIT, controls=["office"])
    assert "too little to tell" in report.groups[0].adjusted_difference.reason
    assert report.groups[1].adjusted_difference.value < 0


def test_a_segment_is_measured_as_a_file_of_its_own_and_a_hidden_gap_is_pointed_out():
    rng = np.random.default_rng(0)
    job, sex = rng.choice(["cook", "driver"], 20_000), rng.choice(["female", "male"], 20_000)
    hired = rng.random(20_000) < np.where((job == "cook") == (sex == "male"), 0.6, 0.4)
    table = pl.DataFrame({"job": job, "sex": sex, "hired": hired, "age": rng.random(20_000)})
    fields, settings = (
        {"mode": "clean", "sensitive": ["sex"]},
        {"prediction_column": "hired", "max_gap": 0.05},
    )
    report = audited(prepared(table, **fields), **settings, segment_column="job")
    alone, cooks = (
        audited(prepared(table.filter(job="cook"), **fields), **settings),
        report.segments["cook"],
    )
    assert (cooks.gaps, cooks.groups, cooks.verdict) == (alone.gaps, alone.groups, "not_met")
    assert report.verdict == "met"
    assert report.warnings[0] == "Within these segments the limit is not met: 'cook', 'driver'."
    with pytest.raises(InputError, match="'age' has more than 200 values"):
        audited(prepared(table, **fields), **settings, segment_column="age")


def test_one_person_does_not_follow_from_the_whole_less_the_segments():
    table = drawn().with_columns(site=pl.when(pl.col("debt") > 0).then(1).otherwise(2))
    table = table.select("group", "y", "site", "debt", decision=pl.col("score") >= 0.5)
    first, second = (
        audited(
            prepared(
                pl.concat([table, table.head(1).with_columns(site=3, decision=decision)]), **FIELDS
            ),
            prediction_column="decision",
            segment_column="site",
        )
        for decision in (False, True)
    )
    assert first == second
    assert list(first.segments) == ["1", "2"]


def parts_of(report, name):
    return {
        driver.feature: driver.contribution for driver in report.drivers if driver.group == name
    }


def assert_the_parts_add_up(report):
    for group in (group for group in report.groups if group.name != report.reference_group):
        total = sum(part.value for part in parts_of(report, group.name).values())
        assert total == pytest.approx((group.score_difference or group.difference).value)


@pytest.mark.parametrize("link", ["sum", "chance", "price"])
def test_drivers_find_the_planted_cause_and_blame_no_proxy(link):
    table = drawn(40_000, link=link)
    report = audited(prepared(table, **FIELDS), prediction_column="score", drivers=True)
    parts = parts_of(report, "g0")
    assert list(parts)[:2] == ["income", "(unexplained)"]
    assert parts["income"].value / parts["(unexplained)"].value == pytest.approx(1.6, abs=0.2)
    assert all(abs(parts[name].value) < 0.05 * -parts["income"].value for name in (*UNUSED, "debt"))
    assert_the_parts_add_up(report)


def test_an_exact_score_leaves_nothing_unexplained_and_no_false_driver():
    table = drawn().with_columns(score=2 * pl.col("income") - pl.col("debt"))
    report = audited(prepared(table, **FIELDS), **AUDIT, drivers=True)
    assert report.stand_in_explains == pytest.approx(1)
    parts = parts_of(report, "g0")
    assert all(parts[name].low < 0 < parts[name].high for name in (*UNUSED, "(unexplained)"))


def test_drivers_of_decisions_with_blanks_add_up_to_the_difference():
    decided = pl.when(pl.int_range(pl.len()) % 7 > 0).then(pl.col("score") >= 0.5)
    dataset = prepared(drawn().with_columns(score=decided), **FIELDS)
    assert_the_parts_add_up(audited(dataset, prediction_column="score", drivers=True))


@pytest.mark.slow
@pytest.mark.parametrize("extra", [2, 30])
def test_a_stored_models_drivers_come_from_the_model(extra):
    table = biased(8_000, extra=extra)
    unused = prepared(table, **BIASED_FIELDS, exclude=["proxy0", "proxy1"])
    model, trained = train(unused, method="remove_s", drivers=True)
    report = audited(prepared(table, **BIASED_FIELDS), model, drivers=True)
    for measured in (trained, report):
        assert next(iter(parts_of(measured, "g0"))) == "skill"
        assert not {"proxy0", "(unexplained)"} & parts_of(measured, "g0").keys()
        assert_the_parts_add_up(measured)


def test_scores_that_were_made_from_the_answers_are_withheld():
    dataset = prepared(biased(3_000), **BIASED_FIELDS)
    _, report = train(
        dataset, method="vanilla", drivers=True, controls=["town"], segment_column="town"
    )
    assert "randomized answers" in report.groups[0].mean_score.reason
    assert report.groups[0].adjusted_difference.value is report.drivers is None
    assert report.segments["east"].gaps.demographic_parity.value > 0
    assert "There are no drivers" in page_of(report)
