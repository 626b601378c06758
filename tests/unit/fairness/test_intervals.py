import numpy as np
import pytest
from fairlearn import metrics
from scipy.stats import binomtest, chisquare
from sklearn import metrics as sklearn_metrics

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.performance import measure_performance
from core.fairness.membership import disclosed as exact
from core.fairness.planning.planner import PlanRequest, make_plan
from core.fairness.sampling import Sampling
from core.privacy.randomized_response import channel, randomize
from tests.support.designs import DESIGNS, Design
from tests.support.population import Population, coverage, tally


def disclosed(groups, labels, decisions, count=None):
    names = [f"g{group}" for group in range(count or max(groups) + 1)]
    membership = exact.disclosed(np.array(groups), len(names))
    return GroupedDecisions(
        names, membership, np.array(labels), np.array(decisions, bool), Sampling(len(groups))
    )


@pytest.mark.parametrize(("values", "epsilon"), [(2, 0.5), (5, 1), (64, 3)])
def test_randomized_response_follows_its_definition(values, epsilon):
    expected = np.ones(values) / (np.exp(epsilon) + values - 1)
    expected[1] *= np.exp(epsilon)
    reports = randomize(
        np.ones(200_000, np.int16), values, epsilon, np.random.default_rng(0).random
    )
    assert chisquare(np.bincount(reports), expected * 200_000).pvalue > 0.001
    np.testing.assert_allclose(channel(epsilon, [1] * values)[1], expected)


def test_clean_rows_give_fairlearns_figures_and_wilsons_intervals():
    rng = np.random.default_rng(0)
    groups, labels = rng.integers(4, size=900), rng.integers(2, size=900)
    scores = (rng.random(900) + 0.1 * groups + 0.3 * labels).round(1)
    decisions = scores > 0.8
    measured, given = disclosed(groups, labels, decisions), {"sensitive_features": groups}
    for constraint, gap in measured.gaps():
        reference = getattr(metrics, f"{constraint}_difference")(labels, decisions, **given)
        assert gap.value == pytest.approx(reference)
    assert measured.lowest_ratio().value == pytest.approx(
        metrics.demographic_parity_ratio(labels, decisions, **given)
    )
    for place, group in enumerate(measured.groups()):
        in_group = groups == place
        for name in ("selection_rate", "true_positive_rate", "false_positive_rate"):
            assert getattr(group, name).value == pytest.approx(
                getattr(metrics, name)(labels[in_group], decisions[in_group])
            )
        wilson = binomtest(int(decisions[in_group].sum()), int(in_group.sum())).proportion_ci(
            method="wilson"
        )
        assert (group.selection_rate.low, group.selection_rate.high) == pytest.approx(wilson)
    assert measure_performance(
        labels, decisions, Sampling(900), scores
    ).model_dump() == pytest.approx(
        {
            "accuracy": sklearn_metrics.accuracy_score(labels, decisions),
            "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(labels, decisions),
            "f1": sklearn_metrics.f1_score(labels, decisions),
            "auc": sklearn_metrics.roc_auc_score(labels, scores),
            "selection_rate": decisions.mean(),
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "population",
    [
        Population(2, 0.5, 0.2, 5_000, gap=0.2, self_selected=False),
        Population(2, 0.5, 0.2, 5_000, gap=0.2, self_selected=True),
        Population(2, 1, 0, 500, gap=0, self_selected=False),
        Population(2, 3, 0.02, 500, gap=0.05, self_selected=False, lowest_rate=0.02),
        Population(5, 1, 0, 5_000, gap=0, self_selected=False),
        Population(5, 0.5, 0.2, 500, gap=0.2, self_selected=False),
        Population(5, 3, 0.2, 2_000, gap=0.2, self_selected=True),
    ],
    ids=str,
)
def test_intervals_cover_the_truth(population):
    counts = tally(population, 700, np.random.default_rng(1))
    for kind in ("rate", "gap", "ratio"):
        assert coverage(counts, kind) >= 0.93, kind


@pytest.mark.slow
@pytest.mark.parametrize(
    "study", [study for kind in DESIGNS.values() for study in kind[:2]], ids=str
)
def test_intervals_cover_the_truth_however_the_rows_were_sampled(study):
    counts = tally(study, 700, np.random.default_rng(1))
    for kind in ("rate", "gap", "ratio"):
        assert coverage(counts, kind) >= 0.93, kind
        assert counts[kind, "null"] < 0.1 * counts[kind, "covered"]


def delta_width(population):
    """The delta method's width for two groups with no clean rows, in closed form."""
    p, shares, rates = (
        1 / (1 + np.exp(population.epsilon)),
        np.array([0.35, 0.65]),
        population.rates,
    )
    weights = (np.eye(2) - p) / (1 - 2 * p)
    variance = 0
    for truth, report, decision in np.ndindex(2, 2, 2):
        chance = (
            shares[truth]
            * (1 - p if truth == report else p)
            * (rates[truth] if decision else 1 - rates[truth])
        )
        variance += chance * np.diff(weights[report] * (decision - rates) / shares)[0] ** 2
    return 2 * 1.96 * np.sqrt(variance / population.rows)


def mean_width(population):
    rng = np.random.default_rng(2)
    gaps = [population.draw(rng).gap("demographic_parity") for _ in range(60)]
    return np.mean([gap.high - gap.low for gap in gaps])


@pytest.mark.parametrize(("epsilon", "rows"), [(0.5, 20_000), (1, 5_000), (3, 500)])
def test_a_clear_gap_is_little_wider_than_the_delta_methods(epsilon, rows):
    population = Population(2, epsilon, 0, rows, gap=0.3, self_selected=False)
    assert 0.95 < mean_width(population) / delta_width(population) < 1.1


@pytest.mark.parametrize("self_selected", [False, True])
@pytest.mark.parametrize(("epsilon", "clean_ratio"), [(0.5, 0.2), (2, 0.02)])
def test_the_planner_predicts_the_simulated_width(epsilon, clean_ratio, self_selected):
    population = Population(2, epsilon, clean_ratio, 10_000, gap=0.3, self_selected=self_selected)
    study = {
        "group_shares": [0.35, 0.65],
        "epsilon": epsilon,
        "clean_ratio": clean_ratio,
        "disclosure": "self_selected" if self_selected else "random",
        "selection_rates": population.rates.tolist(),
    }
    plan = make_plan(PlanRequest(rows=10_000, **study))
    assert plan.width == pytest.approx(mean_width(population), rel=0.1)
    assert make_plan(PlanRequest(width=plan.width, **study)).rows == 10_000


def test_a_plan_with_a_measured_design_effect_predicts_a_clustered_study():
    study = Design(2_000, rows_per_person=3, clusters=200, cluster_share=0.3, gap=0.3)
    rng = np.random.default_rng(0)
    plan = PlanRequest(
        group_shares=study.shares.tolist(),
        selection_rates=study.rates.tolist(),
        epsilon=study.epsilon,
        clean_ratio=study.clean_ratio,
        rows=6_000,
        rows_per_person=3,
        design_effect=np.mean([study.draw(rng).design_effect() for _ in range(10)]),
    )
    assert make_plan(plan).width == pytest.approx(mean_width(study), rel=0.1)


def test_a_false_claim_of_random_disclosure_falls_back_to_the_inverse():
    rng = np.random.default_rng(0)
    honest = Population(2, 1, 0.2, 20_000, gap=0.2, self_selected=False)
    assert honest.draw(rng).is_efficient
    measured = Population(2, 1, 0.2, 20_000, gap=0.2, self_selected=True).draw(
        rng, claim_random=True
    )
    assert (measured.is_efficient, measured.disclosure_contradicted) == (False, True)


def test_thin_groups_are_null_and_spare_the_others():
    groups = [0] * 40 + [1] * 40 + [2] + [3] * 20
    labels = [0, 1] * 40 + [1] + [0] * 20
    measured = disclosed(
        groups, labels, [1, 1, 0, 1] * 10 + [0, 0, 1, 0] * 10 + [1] + [0] * 20, count=5
    )
    _, _, lone, no_positives, empty = measured.groups()
    for estimate in (
        lone.selection_rate,
        no_positives.true_positive_rate,
        empty.impact_ratio,
        empty.share,
    ):
        assert (estimate.value, estimate.low, estimate.high) == (None, None, None)
        assert estimate.reason
    assert no_positives.selection_rate.high > no_positives.selection_rate.value == 0
    gaps = measured.gaps()
    assert (gaps.demographic_parity.value, gaps.demographic_parity.left_out) == (0.75, ["g2", "g4"])
    assert (gaps.equal_opportunity.value, gaps.equal_opportunity.left_out) == (
        1,
        ["g2", "g3", "g4"],
    )


@pytest.mark.parametrize("rates", [(0, 0), (1, 1), (0, 1), (0.1, 0.9)])
def test_no_interval_has_no_width(rates):
    groups = np.repeat([0, 1], 500)
    measured = disclosed(
        groups, np.arange(1_000) % 2, np.arange(1_000) % 500 < 500 * np.take(rates, groups)
    )
    exact = {"count", "difference", "shortfall"}  # The last two for the reference group alone.
    estimates = [
        estimate
        for group in measured.groups()
        for name, estimate in group
        if hasattr(estimate, "low") and name not in exact
    ]
    estimates += dict(measured.gaps()).values()
    stated = [estimate for estimate in estimates if not estimate.reason]
    assert len(stated) >= 11  # Each group's share and three rates, and the three gaps.
    for estimate in stated:
        assert estimate.low <= estimate.value <= estimate.high != estimate.low
    assert (measured.groups()[0].impact_ratio.value is None) == (rates == (0, 0))
