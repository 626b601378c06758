import numpy as np
import pytest

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.fairness.target import Target
from core.fairness.verdict.decide import Evidence, decide
from core.privacy.randomized_response import channel
from tests.support.population import Population


def grouped(*groups):
    """From each group's (people, rate)."""
    counts = np.array([(size * (1 - rate), size * rate) for size, rate in groups]).ravel()
    places, decisions = np.divmod(np.arange(len(counts)), 2)
    names = [f"g{place}" for place in range(len(groups))]
    sampling = Sampling(len(counts), counts=counts)
    return GroupedDecisions(
        names, disclosed(places, len(groups)), decisions, decisions == 1, sampling
    )


CLOSE, FAR = [(10_000, 0.5), (10_000, 0.52)], [(10_000, 0.5), (10_000, 0.7)]


@pytest.mark.parametrize(
    ("groups", "facts", "verdict", "reason"),
    [
        (CLOSE, {}, "met", None),
        ([*CLOSE, (2, 0.5)], {}, "inconclusive", "could not be measured"),
        (CLOSE, {"one_class": True}, "inconclusive", "one class"),
        (CLOSE, {"worse_than_constant": True}, "inconclusive", "same decision"),
        ([(200, 0.5), (200, 0.55)], {}, "inconclusive", "both sides"),
        ([(200, 0.5), (200, 0.55)], {"sits_on_limit": True}, "inconclusive", "sits on the limit"),
        ([*FAR, (2, 0.5)], {"one_class": True}, "not_met", None),
    ],
)
def test_verdicts_and_their_reasons(groups, facts, verdict, reason):
    found, judgement = decide(Target(max_gap=0.1), Evidence(grouped(*groups), **facts))
    assert found == verdict
    assert [reason in stated for stated in judgement.reasons] == ([True] if reason else [])


def test_the_rows_to_settle_do_settle_it():
    target = Target(max_gap=0.1)
    _, judgement = decide(target, Evidence(grouped((500, 0.5), (500, 0.57))))
    for share, verdict in ((0.4, "inconclusive"), (0.52, "met")):
        size = share * judgement.rows_to_settle
        assert decide(target, Evidence(grouped((size, 0.5), (size, 0.57))))[0] == verdict


@pytest.mark.parametrize("gap", [0, 0.3])
def test_the_rows_to_settle_five_noisy_groups_are_of_the_right_order(gap):
    rng, target = np.random.default_rng(0), Target(max_gap=0.05 + gap / 1.5)
    study = Population(5, 1, 0, 60_000, gap=gap, self_selected=False)
    judgements = [decide(target, Evidence(study.draw(rng)))[1] for _ in range(15)]
    advice = int(
        np.median(
            [judgement.rows_to_settle for judgement in judgements if judgement.rows_to_settle]
        )
    )

    def settles(rows):
        cells = np.outer(study.shares, [1, 0]) + np.outer(study.shares * study.rates, [-1, 1])
        counts = rng.multinomial(rows, (channel(1, [1] * 5).T @ cells).ravel())
        answers, decisions = np.divmod(np.arange(10), 2)
        membership = randomized(answers, np.zeros(10, bool), channel(1, [1] * 5))
        new = GroupedDecisions(
            list("abcde"), membership, decisions, decisions == 1, Sampling(10, counts=counts)
        )
        return decide(target, Evidence(new))[0] != "inconclusive"

    fewer, more = (
        np.mean([settles(rows) for _ in range(200)]) for rows in (advice // 2, advice * 2)
    )
    assert fewer < 0.5 < more
