"""What a report says of probabilities: the usual figures, their match, and what is in doubt."""

import numpy as np

from core.arrays import Floats
from core.datasets.attribute import Attribute
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.estimation.means import group_means
from core.fairness.estimation.shares import group_shares
from core.fairness.membership.correction import FEWEST_ANSWERS
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.interface import UNKNOWN
from core.report.measured import MeasuredRows, Predictions
from core.report.sections.groups import View, gaps_of
from core.report.types import Match, ProbabilitySummary, WeightedGroup

_FALSE_DOUBTS = 0.01
"""How often the check on who answered fails by chance."""
_ALONE = (
    "The groups are known from probabilities alone, which nothing here can check. Ask some people "
    "for their group: the planner says how many."
)
_FAILED_CHECK = (
    "The assumption about who answered fails. The probabilities predict answering differently for "
    "the two decisions, so it seems to depend on group and decision together, and the figures may "
    "be far off. Ask a random sample of people for their group."
)
_UNREACHED = (
    "There is a kind of person of which hardly anyone answered, so their groups rest on the "
    "probabilities alone. Ask some of them. If a column only records who was asked, exclude it."
)


def probability_doubts(measured: MeasuredRows, predictions: Predictions) -> list[str]:
    """Each rules out `met`."""
    attribute, sampling = measured.rows.attribute, measured.rows.sampling
    if (correction := attribute.correction) is None or attribute.probabilities is None:
        return []
    if correction.method == "regression":
        return [_ALONE]
    given, answered = attribute.probabilities.given, correction.boosts > 0
    is_unreached = correction.has_unreached or any(
        sampling.count_people(side & answered) < min(FEWEST_PEOPLE, sampling.count_people(side) / 2)
        for side in (given & predictions.decisions, given & ~predictions.decisions)
    )
    return [_FAILED_CHECK] * _fails(correction.interaction_p_value) + [_UNREACHED] * is_unreached


def _fails(p_value: float | None) -> bool:
    return p_value is not None and p_value < _FALSE_DOUBTS


def summarise_probabilities(view: View) -> ProbabilitySummary | None:
    attribute = view.attribute
    if attribute.correction is None or attribute.probabilities is None:
        return None
    p_value = attribute.correction.interaction_p_value
    usual = attribute.filled_in()
    grouped = view.measured.grouped_by(usual, view.predictions)
    # Against the report's own reference, so that the two can be read side by side.
    means = grouped.favorable_rates()
    if view.predictions.scores_alone and view.scores:
        means = group_means(usual.membership, view.scores.values, sampling=view.scores.sampling)
    differences = view.grouped.reference.differences(means)
    matches, strength = _matches(view.measured, attribute.only([attribute.proxied_place]))
    return ProbabilitySummary(
        column=attribute.probabilities.column,
        method=attribute.correction.method,
        weighted=[
            WeightedGroup(name=name, mean=mean, difference=difference)
            for name, mean, difference in zip(
                grouped.names, means.estimates(), differences, strict=True
            )
        ],
        weighted_gaps=gaps_of(grouped, view.predictions),
        matches=matches,
        strength=strength,
        assumption_p_value=p_value,
        assumption_fails=None if p_value is None else _fails(p_value),
    )


def _matches(measured: MeasuredRows, column: Attribute) -> tuple[list[Match], float | None]:
    """Among those who answered and have probabilities."""
    if column.probabilities is None or column.correction is None:
        return [], None
    places = np.flatnonzero(column.probabilities.given & (column.answers[:, 0] != UNKNOWN))
    sampling = measured.rows.sampling.take(places)
    if column.correction.method == "regression" or sampling.count_people() < FEWEST_ANSWERS:
        return [], None
    answers = column.answers_alone().take(places).membership
    probabilities = column.probabilities.values[places].astype(np.float64)
    likeliest = disclosed(probabilities.argmax(axis=1), len(column.groups))
    stated = group_means(likeliest, probabilities.max(axis=1), sampling=sampling).estimates()
    weights = answers.row_weights()
    hits = weights[np.arange(len(places)), likeliest.pattern]
    found = group_means(likeliest, hits == 1 if answers.is_exact else hits, sampling=sampling)
    right = [
        own if people >= FEWEST_ANSWERS else Estimate(reason="It is too seldom the likeliest.")
        for own, people in zip(found.estimates(), found.people, strict=True)
    ]
    matches = [
        Match(
            name=name,
            expected_share=sampling.mean(probabilities[:, place]),
            share=share,
            stated_if_likeliest=None if right[place].value is None else stated[place].value,
            right_if_likeliest=_as_fraction(right[place]),
        )
        for place, (name, share) in enumerate(
            zip(column.groups, group_shares(answers, sampling), strict=True)
        )
    ]

    def squared_error(guesses: Floats) -> float:
        """|one-hot - guess|², whose mean needs only the weights."""
        return sampling.mean(1 - ((2 * weights - guesses) * guesses).sum(axis=1))

    blind = squared_error(np.average(weights, axis=0, weights=sampling.mass))
    explained = 1 - squared_error(column.correction.guesses[places]) / max(blind, 1e-9)
    return matches, min(max(explained, 0), 1)


def _as_fraction(estimate: Estimate) -> Estimate:
    if estimate.low is None or estimate.value is None or estimate.high is None:
        return estimate
    return Estimate.of_fraction(estimate.low, estimate.value, estimate.high)
