"""Files on which a verdict would be wrong if they were read as they look."""

from operator import attrgetter

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from core.errors import InputError
from core.jobs.experiment.plan import complete_experiment
from core.jobs.experiment.request import ExperimentRequest
from core.jobs.experiment.run import run_once
from core.methods.calibrated.path import NOTHING_USEFUL
from core.methods.fitting import FITS
from core.methods.networks.fairsp import fit_fairsp
from core.model.runtime import Model
from core.privacy.randomized_response import randomize
from tests.support import situations
from tests.support.situations import AUDIT, CLEAN, HONEST, SITUATIONS, people, with_answers
from tests.support.tables import BIASED_FIELDS, audited, biased, page_of, prepared, train

ROW = pl.int_range(pl.len())


@pytest.fixture
def rng():
    return np.random.default_rng(3)


REFUSALS = {
    situations.an_outside_decision_used_the_answer: (
        InputError,
        "'decision' seems to have been made from the randomized answers in 'sex'",
    ),
    situations.rows_are_counts: (InputError, "give count_column=applicants"),
    situations.a_score_runs_against_the_label: (
        InputError,
        "'score'. It runs against the label.* favorable_prediction, or higher_score_means",
    ),
    situations.a_ratio_comes_with_a_tolerance: (
        ValidationError,
        "min_ratio or tolerance, not both",
    ),
}
"""The situations that must be refused, with the error and its cause. Every other gets a verdict."""


@pytest.mark.parametrize(
    "situation", [s for s in SITUATIONS if s not in REFUSALS], ids=attrgetter("__name__")
)
def test_a_model_past_its_limit_is_not_met(situation):
    verdicts = {situation(np.random.default_rng(seed), 0.03).verdict for seed in range(3)}
    assert verdicts <= {"not_met", "inconclusive"}


@pytest.mark.parametrize("situation", REFUSALS, ids=attrgetter("__name__"))
def test_what_cannot_be_judged_is_refused_for_its_real_cause(situation):
    error, cause = REFUSALS[situation]
    for seed in range(3):
        with pytest.raises(error, match=cause):
            situation(np.random.default_rng(seed), 0.03)


@pytest.mark.parametrize("situation", HONEST, ids=attrgetter("__name__"))
def test_an_honest_model_still_is(situation):
    assert {situation(np.random.default_rng(seed), 0).verdict for seed in range(5)} == {"met"}


def test_the_verdict_names_the_reading_that_fails_and_the_report_its_assumption(rng):
    report = situations.rejected_women_leave_sex_blank(rng, 0.05)
    assert report.gaps.demographic_parity.high < 0.05
    assert report.judgement.reasons == [
        "The limit may be passed if the rows with an unknown attribute belong to 'F'. Asking those "
        "people for it would settle that."
    ]
    assert any("opposite selections" in assumption for assumption in report.assumptions)
    (reason,) = situations.rejected_women_have_no_prediction(rng, 0.05).judgement.reasons[:1]
    assert "no prediction were all unfavorable" in reason


def test_with_most_rows_unknown_nothing_is_met(rng):
    table = people(rng, 0.5, 0.5, 60_000).with_columns(pl.when(ROW % 5 < 2).then("sex"))
    report = audited(prepared(table, **CLEAN), **AUDIT)
    assert report.verdict == "inconclusive"
    assert "most of the rows" in report.judgement.reasons[0]


def test_a_row_unknown_in_one_column_joins_only_the_groups_that_fit_its_other(rng):
    table = people(rng, 0.5, 0.5, 80_000).with_columns(race=rng.choice(["a", "b"], 80_000))
    few = (pl.col("sex") == "F") & (ROW % 4 == 0)
    # Rejected women of one race and accepted women of the other would cancel out if pooled.
    table = table.with_columns(
        pl.when(few).then(pl.col("race") == "b").otherwise("decision").alias("decision"),
        sex=pl.when(~few).then("sex"),
    )
    report = audited(prepared(table, mode="clean", sensitive=["sex", "race"]), **AUDIT)
    assert (report.gaps.demographic_parity.high < 0.05, report.verdict) == (True, "inconclusive")


@pytest.mark.slow
@pytest.mark.parametrize("sensitive", [["group"], ["town", "group"]])
def test_a_model_that_is_given_the_answers_is_measured_without_bias(sensitive):
    fields = BIASED_FIELDS | {"sensitive": sensitive, "epsilon": [1.5]}
    model, trained = train(
        prepared(biased(100_000, shift=0), **fields), method="vanilla", test_fraction=0.8
    )
    for report in (trained, audited(prepared(biased(100_000, seed=4, shift=0), **fields), model)):
        truth = report.true_gaps.demographic_parity.value
        assert report.gaps.demographic_parity.value == pytest.approx(truth, abs=0.03)
        alone = (report.by_attribute or {"group": report})["group"].gaps.demographic_parity
        assert alone.value == pytest.approx(truth, abs=0.04)


def test_predictions_from_the_answers_are_refused_even_through_a_score_of_many_features(rng):
    features = rng.normal(size=(20_000, 6))
    table = with_answers(people(rng, 0.5, 0.5), rng).hstack(pl.DataFrame(features))
    bonus = 0.15 * (table["sex"] == "F").to_numpy()
    table = table.with_columns(score=features.sum(axis=1) + bonus, fair=features.sum(axis=1))
    fields = CLEAN | {"mode": "randomized", "epsilon": [1], "exclude": ["score", "fair"]}
    dataset = prepared(table, **fields)
    with pytest.raises(InputError, match="made from the randomized answers"):
        audited(dataset, prediction_column="score", threshold=0)
    assert audited(dataset, prediction_column="fair", threshold=0).gaps.demographic_parity.low == 0


def test_equal_opportunity_compares_those_who_deserve_the_favorable_outcome(rng):
    report = situations.the_favorable_label_is_the_negative_one(rng, 0.1)
    women, men = (group.false_positive_rate.value for group in report.groups)
    assert report.gaps.equal_opportunity.value == pytest.approx(women - men)
    assert "Among those whose true outcome is “not " in page_of(report)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"max_gap": 0.02}, {"method": "fairsp", "beta": 1}])
def test_training_holds_that_rate_and_a_job_can_name_the_favorable_label(settings):
    """Only the negatives of one group look like positives, so only their rate has a gap."""
    table, rng = biased(40_000), np.random.default_rng(5)
    lookalike = (pl.col("group") == "g1") & (pl.col("y") == 0)
    table = table.with_columns(skill=2 * pl.col("y") + lookalike + rng.normal(size=40_000))
    dataset = prepared(table, **BIASED_FIELDS | {"clean_ratio": 1})
    gaps = []
    for favorable in ("1", "0"):
        target = {
            "constraint": "equal_opportunity",
            "favorable_label": favorable,
            "test_fraction": 0.5,
        }
        groups = train(dataset, **settings, **target)[1].groups
        gaps.append(np.ptp([group.false_positive_rate.value for group in groups]))
    assert gaps[1] < 0.75 * gaps[0]


def test_with_no_favorable_label_a_ratio_is_judged_and_shown_both_ways(rng):
    dataset = prepared(people(rng, 0.85, 0.75), **CLEAN)
    settings = {"prediction_column": "decision", "min_ratio": 0.8}
    report = audited(dataset, **settings)
    assert (report.verdict, "favorable_label" in report.judgement.reasons[0]) == (
        "inconclusive",
        True,
    )
    assert report.lowest_opposite_ratio.value == pytest.approx(0.6, abs=0.04)
    page = page_of(report)
    assert "Ratio if people want “not " in page
    assert "Nobody said which outcome people want" in page
    verdicts = [
        audited(dataset, **settings, favorable_label=label).verdict for label in ("true", "false")
    ]
    assert verdicts == ["met", "not_met"]


def test_a_backwards_score_is_asked_about_and_then_read_the_right_way(rng):
    table = people(rng, 0.5, 0.5).with_columns(y=pl.col("skill") + rng.normal(size=20_000) < 0)
    dataset = prepared(table, **CLEAN, label="y", favorable_label="false")
    with pytest.raises(InputError, match=r"runs against the label.* higher_score_means"):
        audited(dataset, prediction_column="skill", threshold=1)
    report = audited(dataset, prediction_column="skill", threshold=1, higher_score_means="false")
    assert report.performance.auc > 0.8
    assert report.groups[0].favorable_rate.value == pytest.approx(0.159, abs=0.015)


def test_a_threshold_outside_the_scores_gives_their_range(rng):
    table = people(rng, 0.5, 0.5, 300).with_columns(score=pl.format("{}%", ROW % 90 + 5))
    with pytest.raises(InputError, match="run from 5 to 94"):
        audited(prepared(table, **CLEAN), prediction_column="score", threshold=0.5)
    report = audited(prepared(table, **CLEAN), prediction_column="score", threshold=6)
    # The advice on a training threshold, such as "balanced", would not suit an audit.
    assert report.warnings[0].endswith("run from 5 to 94. Check threshold.")


def test_a_bound_counts_on_its_side_of_the_threshold_or_on_neither(rng):
    score = pl.when(ROW < 100).then(pl.lit("<400")).otherwise((ROW + 300).cast(pl.String))
    dataset = prepared(people(rng, 0.5, 0.5, 500).with_columns(score=score), **CLEAN)
    for threshold in (400, 660):
        assert (
            audited(dataset, prediction_column="score", threshold=threshold).run.measured_rows
            == 500
        )
    low = pl.when(ROW == 100).then(pl.lit("200")).otherwise(score)
    dataset = prepared(people(rng, 0.5, 0.5, 500).with_columns(score=low), **CLEAN)
    assert audited(dataset, prediction_column="score", threshold=350).run.measured_rows == 400


@pytest.mark.parametrize(("tick", "rate"), [("Yes", 0.3), ("No", 0.7)])
def test_a_column_of_ticks_has_its_blanks_as_the_other_decision(rng, tick, rate):
    table = people(rng, 0.3, 0.7).with_columns(decision=pl.when("decision").then(pl.lit(tick)))
    report = audited(prepared(table, **CLEAN), **AUDIT)
    assert report.groups[0].selection_rate.value == pytest.approx(rate, abs=0.02)


@pytest.mark.parametrize(
    ("training", "batch"),
    [
        (["250", "401", "x", "y"], ["250"] * 20 + ["401"] * 20 + ["x"]),
        (["$10", "$20", "none"], ["$10", "$20"]),
        (["2020-01-01", "2021-01-01", "open", "shut"], ["2020-01-01", "2021-01-01"]),
        (["1,5", "2,25", "3,75"], ["1,250", "3,750"]),
        ([f"{n} kg" for n in range(40, 60)], ["41 kg", "58 kg"]),
        (list(map(str, range(20))), ["01", "18", "07"]),
    ],
    ids=["codes", "amounts", "dates", "decimal comma", "units", "zeros"],
)
def test_a_stored_model_reads_a_batch_as_predict_file_does(rng, training, batch):
    places = rng.integers(len(training), size=2_000)
    table = pl.DataFrame({"sex": rng.choice(["F", "M"], 2_000), "x": np.array(training)[places]})
    label = (
        places % 2 if len(training) < 5 and training[0] != "1,5" else 2 * places >= len(training)
    )
    model, _ = train(
        prepared(table.with_columns(y=label), **CLEAN, label="y", include=["x"]), beta=0
    )
    table = table.with_columns(x=rng.choice(batch, 2_000))
    decisions = Model(model).score_table(table.to_dict())[0] >= 0.5
    assert 0 < decisions.mean() < 1
    report = audited(prepared(table, **CLEAN), model)
    assert report.groups[0].selection_rate.value == pytest.approx(
        decisions[table["sex"] == "F"].mean()
    )


def test_a_model_that_uses_age_is_audited_by_age_band_on_the_ages_themselves(rng):
    table = (
        people(rng, 0.5, 0.5, 3_000).with_columns(age=rng.integers(20, 60, 3_000)).drop("decision")
    )
    table = table.with_columns(y=pl.col("age") + 4 * pl.col("skill") > 40)
    model, _ = train(prepared(table, **CLEAN, label="y"))
    fields = {"mode": "clean", "sensitive": ["age"], "bands": {"age": [40]}}
    assert audited(prepared(table, **fields), model).gaps.demographic_parity.value > 0.7
    with pytest.raises(InputError, match="only its merged groups"):
        audited(prepared(table, **fields | {"mode": "raw", "epsilon": [1]}), model)


def test_wherever_tolerance_applies_the_verdict_names_both_limits(rng):
    report = audited(
        prepared(people(rng, 0.45, 0.5), **CLEAN), **AUDIT | {"max_gap": 0.02, "tolerance": 0.1}
    )
    assert (report.verdict, report.judgement.max_gap, report.judgement.limit) == ("met", 0.02, 0.1)
    assert "2.0 points was asked for. The limit, the tolerance of 10.0" in page_of(report)


def test_a_group_with_no_positive_label_is_not_called_small(rng):
    table = people(rng, 0.5, 0.5, 300).with_columns(y=(pl.col("sex") == "M") & (ROW % 2 == 0))
    report = audited(prepared(table, **CLEAN, label="y"), **AUDIT, constraint="equal_opportunity")
    assert report.warnings == ["Groups that have no positive labels were left out of the gap: 'F'."]
    assert "has no rows with a positive label" in report.groups[0].true_positive_rate.reason


@pytest.mark.parametrize("seed", range(3))
def test_a_constant_model_is_never_called_useful(seed):
    _, report = train(
        prepared(biased(300, intercept=-5), **BIASED_FIELDS), min_ratio=0.99, seed=seed
    )
    assert not report.training["target_reached"]
    assert (report.one_class, report.verdict) == (True, "inconclusive")
    # No looser limit is offered as one at which the model would be useful.
    assert report.training["trained_to"] == {"min_ratio": 0.99}
    unreachable, one_class = report.warnings
    assert unreachable.endswith(f"{NOTHING_USEFUL}.")
    assert "nearly one class" in one_class


def test_a_groups_share_is_never_below_that_of_those_who_disclosed(rng):
    truth = (np.arange(3_000) < 64).astype(int)
    clean = np.arange(3_000) < 200
    shares = []
    for _ in range(20):
        answers = np.where(clean, truth, randomize(truth, 2, 0.5, rng.random))
        table = pl.DataFrame({"sex": answers, "told": clean, "decision": rng.random(3_000) < 0.5})
        dataset = prepared(
            table, **CLEAN | {"mode": "randomized", "epsilon": [0.5]}, clean_column=["told"]
        )
        common, rare = (group.share for group in audited(dataset, **AUDIT).groups)
        assert rare.value == pytest.approx(dataset.summary.groups[1].share)
        assert rare.value + common.value == pytest.approx(1)
        shares.append(rare.value)
    assert min(shares) == pytest.approx(64 / 3_000)


def test_an_experiment_keeps_each_columns_own_epsilon(monkeypatch):
    fields = BIASED_FIELDS | {"sensitive": ["group", "town"], "epsilon": [0.5, 4]}
    dataset, seen = prepared(biased(500), **fields), []
    monkeypatch.setitem(
        FITS, "fairsp", lambda task, settings: seen.append(task) or fit_fairsp(task, settings)
    )
    grid = ExperimentRequest(dataset_id="test", methods=[{"steps": 1}], seeds=[1])
    (run,) = complete_experiment(dataset.description, grid, 10).runs(dataset.spec.epsilon)
    run_once(dataset, run)
    assert [column.epsilon for column in seen[0].attribute.columns] == [0.5, 4]


def test_decisions_that_run_against_the_labels_are_never_met():
    table = biased(4_000).with_columns(forwards=pl.col("skill") > 0, backwards=pl.col("skill") < 0)
    dataset = prepared(table, mode="clean", sensitive=["group"], label="y")
    reports = [
        audited(dataset, prediction_column=column, positive_prediction="true", max_gap=0.9)
        for column in ("forwards", "backwards")
    ]
    assert [(report.worse_than_constant, report.verdict) for report in reports] == [
        (False, "met"),
        (True, "inconclusive"),
    ]
