"""Each group's probability, alone or beside answers."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from core.errors import InputError
from core.fairness.estimation.cells import Cells
from core.fairness.estimation.means import group_means
from core.fairness.membership.logistic import fit_logistic
from core.fairness.planning.planner import PlanRequest, make_plan
from core.jobs.correction import corrected_attribute
from core.model.runtime import Model
from tests.support.proxied import disclosing, with_probabilities
from tests.support.tables import audited, biased, page_of, prepared, train

COLUMNS = {f"g{place}": f"p_g{place}" for place in range(3)}
ALONE = {"mode": "clean", "label": "y", "exclude": ["chosen"], "probability_columns": COLUMNS}
FIELDS = ALONE | {"sensitive": ["group"]}
AUDIT = {"prediction_column": "chosen", "reference_group": "g0", "favorable_label": "1"}


def people(rows, seed=0, **distorted):
    table = biased(rows, 3, seed).with_columns(chosen=(pl.col("skill") > 0).cast(int))
    return with_probabilities(table, "group", np.random.default_rng([seed, 4]), **distorted)[0]


def told(table, chances, seed=0):
    return disclosing(table, "group", chances, np.random.default_rng([seed, 5]))


def difference(table, column="chosen"):
    means = dict(table.group_by("group").agg(pl.col(column).mean()).iter_rows())
    return means["g2"] - means["g0"]


def test_the_logistic_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2_000, 4))
    classes = (inputs[:, :3] + rng.gumbel(size=(2_000, 3))).argmax(axis=1)
    ours = fit_logistic(inputs, np.eye(3)[classes], mass=np.ones(2_000), deviations=np.full(4, 0.1))
    reference = LogisticRegression(C=0.01, fit_intercept=False, tol=1e-8).fit(inputs, classes)
    assert ours.chances(inputs) == pytest.approx(reference.predict_proba(inputs), abs=2e-3)


def test_alone_they_give_the_regression_and_the_weighted_figure_and_never_met():
    table = people(20_000)
    report = audited(prepared(table.drop("group"), **ALONE), **AUDIT, max_gap=0.9)
    chances, chosen = table.select(COLUMNS.values()).to_numpy(), table["chosen"].to_numpy()
    rates = [group.selection_rate.value for group in report.groups]
    assert rates == pytest.approx(np.linalg.lstsq(chances, chosen)[0], abs=1e-4)
    weighted = [group.mean.value for group in report.probabilities.weighted]
    assert weighted == pytest.approx(chosen @ chances / chances.sum(axis=0), abs=1e-4)
    assert report.groups[2].difference.low < difference(table) < report.groups[2].difference.high
    assert (report.verdict, report.privacy.estimator) == ("inconclusive", "regression")
    assert "probabilities alone" in report.judgement.reasons[0]
    assert "Neither figure is a bound" in page_of(report)


@pytest.mark.slow
def test_wrong_probabilities_and_selective_answers_are_corrected():
    truth = difference(people(200_000))
    errors, covered, dropped = [], [], []
    for seed in range(30):
        table = people(5_000, seed + 1, signal=1, distortion=3)
        leaning = table.select(1.5 * pl.col("chosen") - 0.6 * pl.col("proxy2") + pl.col("p_g0"))
        chances = expit(leaning.to_series().to_numpy() - 2.5)
        report = audited(prepared(told(table, chances, seed), **FIELDS), **AUDIT)
        found = report.groups[2].difference
        errors.append(found.value - truth)
        covered.append(found.low <= truth <= found.high)
        dropped.append(
            report.disclosed[0].selection_rate.value - report.groups[0].selection_rate.value
        )
    assert abs(np.mean(errors)) < 0.015
    assert np.mean(covered) >= 0.9
    assert np.mean(dropped) > 0.15
    match = report.probabilities.matches[0]
    assert match.stated_if_likeliest > match.right_if_likeliest.high


@pytest.mark.slow
def test_met_needs_the_assumption_about_who_answered():
    table = people(30_000).with_columns(chosen=(pl.col("town") == "north").cast(int))
    limit = AUDIT | {"max_gap": 0.3}
    fields = FIELDS | {"label": None, "exclude": ["chosen", "town"]}

    def judged(chances, table=table):
        return audited(prepared(told(table, chances), **fields), **limit)

    assert judged(0.2).verdict == "met"
    hiding = judged(np.where((table["group"] == "g2") & (table["chosen"] == 0), 0.15, 0.3))
    assert (hiding.verdict, hiding.probabilities.assumption_fails) == ("inconclusive", True)
    only_chosen = judged(0.3 * table["chosen"].to_numpy())
    online = table.with_columns(online=pl.int_range(30_000) % 2)
    for report in (only_chosen, judged(0.4 * online["online"].to_numpy(), online)):
        assert report.verdict == "inconclusive"
        assert any("hardly anyone answered" in reason for reason in report.judgement.reasons)


@pytest.mark.slow
def test_every_measure_takes_them_beside_another_column_and_randomized_rows():
    table = people(40_000).with_columns(
        sex=pl.Series(["f", "m"] * 20_000), agreed=pl.int_range(40_000) % 3 == 0
    )
    options = {"controls": ["proxy0"], "segment_column": "town", "drivers": True, "threshold": 0}
    options |= {"prediction_column": "skill", "reference_group": "g0", "favorable_label": "1"}
    both = {"sensitive": ["sex", "group"]}
    truth = audited(
        prepared(
            table,
            **FIELDS | both | {"probability_columns": {}, "exclude": ["chosen", *COLUMNS.values()]},
        ),
        **options,
    )
    for mechanism in ("per_column", "joint"):
        private = {"mode": "simulate", "epsilon": [2], "seed": 1, "clean_column": ["agreed"]}
        dataset = prepared(told(table, 0.3), **FIELDS | both | private, mechanism=mechanism)
        report = audited(dataset, **options)
        assert report.privacy.counts.estimated == pytest.approx(28_000, rel=0.05)
        for ours, exact_part in (
            (report, truth),
            (report.by_attribute["group"], truth.by_attribute["group"]),
            (report.segments["east"], truth.segments["east"]),
        ):
            for group, true in zip(ours.groups, exact_part.groups, strict=True):
                for figure in ("share", "true_positive_rate", "mean_score", "auc"):
                    found = getattr(group, figure)
                    assert abs(found.value - getattr(true, figure).value) < found.high - found.low
        adjusted, true = (
            r.by_attribute["group"].groups[2].adjusted_difference for r in (report, truth)
        )
        assert abs(adjusted.value - true.value) < adjusted.high - adjusted.low < 0.15
        assert report.drivers
        assert "How well the probabilities match" in page_of(report)


def test_merging_near_weights_keeps_the_rates_and_their_errors():
    dataset = prepared(told(people(30_000), 0.1), **FIELDS)
    membership = corrected_attribute(dataset, np.arange(30_000), []).membership
    hits = dataset.labels == 1
    cells = Cells.of(membership, dataset.sampling, hits.astype(int))
    merged, exact = cells.rates(cells.codes == 1), group_means(membership, hits)
    assert cells.sampling.rows < 5_000
    assert merged.value == pytest.approx(exact.value, abs=1e-9)
    assert merged.standard_error == pytest.approx(exact.standard_error, rel=0.01)


def test_percentages_rounding_pools_and_blank_rows_read_as_the_clean_file():
    table = told(people(4_000), 0.2)
    clean = audited(prepared(table, **FIELDS), **AUDIT).groups[2].difference.value
    percent = table.with_columns((pl.col(COLUMNS.values()) * 100).round().cast(int).cast(str) + "%")
    commas = table.write_csv(separator=";", decimal_comma=True).encode()
    halves = table.with_columns(p_g2=pl.col("p_g2") / 2, p_g3=pl.col("p_g2") / 2)
    pooled = {
        "probability_columns": COLUMNS | {"g3": "p_g3"},
        "merge_groups": {"group": {"g2": ["g2", "g3"]}},
    }
    for version, fields in ((percent, {}), (commas, {}), (halves, pooled)):
        found = audited(prepared(version, **FIELDS | fields), **AUDIT).groups[2].difference.value
        assert found == pytest.approx(clean, abs=0.005)

    blank = table.with_columns(pl.when(pl.int_range(4_000) >= 1_000).then(pl.col(COLUMNS.values())))
    report = audited(prepared(blank, **FIELDS), **AUDIT)
    assert report.unknown.count == table["group"].head(1_000).null_count()
    assert sum(group.count.value for group in report.groups) == pytest.approx(
        4_000 - report.unknown.count, abs=0.01
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"p_g1": pl.col("p_g1") + np.where(np.arange(600) == 7, 0.5, 0)},
            "line 9 .* far from adding up to 1",
        ),
        ({"p_g1": pl.col("p_g1").cast(str).replace({"0.0001": "low"})}, "other than a number"),
        ({"group": pl.col("group").replace({"g2": "g9"})}, "have no column: 'g9'"),
        (
            {
                column: (pl.col("group") == group).cast(float).fill_null(pl.col(column))
                for group, column in COLUMNS.items()
            },
            "original estimates",
        ),
    ],
)
def test_faulty_probabilities_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        prepared(told(people(600), 0.5).with_columns(**change), **FIELDS)


def test_they_are_no_features_and_raw_mode_says_what_they_give_away():
    table, raw = people(3_000), FIELDS | {"mode": "raw", "epsilon": [1]}
    dataset = prepared(table, **raw)
    assert dataset.summary.named("probability") == list(COLUMNS.values())
    assert any("probabilities are stored as they are" in w for w in dataset.summary.warnings)
    assert "the probability of" in next(iter(dataset.summary.exposure.strongest))
    model, report = train(dataset, method="fairsp")
    assert not set(Model(model).card.rules) & set(COLUMNS.values())
    assert "p_g0" not in json.dumps(report.privacy.model_dump())
    with pytest.raises(InputError, match="probability column"):
        audited(dataset, prediction_column="p_g0", threshold=0.5)
    with pytest.raises(InputError, match="all but a copy"):
        prepared(people(3_000, signal=9), **raw)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.05, 0])
def test_models_train_on_them(share):
    table, fresh = people(30_000, signal=1.5), people(20_000, seed=1)
    dataset = prepared(told(table, share), **FIELDS)
    gaps = {}
    for method, more in (("remove_s", {}), ("fairsp", {}), ("calibrated", {"max_gap": 0.05})):
        model = Model(train(dataset, method=method, **more)[0])
        scores = model.score_table(fresh.to_dict())[0]
        gaps[method] = difference(fresh.with_columns(chosen=pl.Series(scores) >= 0.5))
    assert gaps["calibrated"] < 0.09 < gaps["fairsp"] < gaps["remove_s"] - 0.02


def test_asking_as_many_as_the_plan_says_gives_the_wanted_width():
    table = people(30_000, signal=1.5).with_columns(chosen=pl.int_range(30_000) % 2)
    fields = FIELDS | {"label": None}
    pilot = audited(prepared(told(table, 0.1), **fields), **AUDIT).probabilities
    study = {"group_shares": [1 / 3] * 3, "selection_rates": [0.4, 0.5, 0.6], "rows": 30_000}
    plan = make_plan(PlanRequest(**study, width=0.05, probability_strength=pilot.strength))
    blind = make_plan(PlanRequest(**study, width=0.05, probability_strength=0))
    assert plan.people_to_ask < 0.7 * blind.people_to_ask

    rates = table["group"].replace_strict({"g0": 0.4, "g1": 0.5, "g2": 0.6}).to_numpy()
    table = table.with_columns(chosen=(np.random.default_rng(0).random(30_000) < rates).astype(int))
    dataset = prepared(told(table, plan.people_to_ask / 30_000), **fields)
    gap = audited(dataset, **AUDIT).gaps.demographic_parity
    assert gap.high - gap.low == pytest.approx(0.05, rel=0.1)
    assert (
        make_plan(PlanRequest(**study, width=0.01, probability_strength=0.5)).people_to_ask is None
    )
