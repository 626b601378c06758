"""The section on group probabilities, such as those estimated from names and addresses.

Some datasets give each row a probability of being in each group. Some of the people have also
*answered*: they reported their group, perhaps with random noise added for privacy. The report's own
figures use those answers to correct the bias of the probabilities.

This section shows the uncorrected figures that are the usual practice, how well the probabilities
match the answers, and any doubt about the correction (statistics.md, "Probabilities"). A doubt
rules out the verdict `met`, which says that the model keeps to its fairness limit.
"""

from typing import Literal

import numpy as np

from core.arrays import Floats
from core.datasets.attribute import Attribute
from core.fairness.estimate import MIN_PEOPLE, Estimate
from core.fairness.estimation.means import group_means
from core.fairness.estimation.shares import group_shares
from core.fairness.measures.decisions import Gaps
from core.fairness.membership.correction import MIN_ANSWERS
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.interface import UNKNOWN
from core.fields import Documented
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.subject import Subject
from core.report.view import gaps_of

_FALSE_DOUBTS = 0.01
"""The significance level of the check on who answered, and so how often it fails by chance. A
failure rules out `met`, so it must be rare."""
_PROBABILITIES_ALONE = (
    "The groups are known from probabilities alone, which nothing here can check. Ask some people "
    "for their group: the planner says how many."
)
_FAILED_CHECK = (
    "The assumption about who answered fails. The probabilities predict answering differently for "
    "the two decisions, so it seems to depend on group and decision together, and the figures may "
    "be far off. Ask a random sample of people for their group."
)
_HARDLY_ANY_ANSWERED = (
    "There is a kind of person of which hardly anyone answered, so their groups rest on the "
    "probabilities alone. Ask some of them. If a column only records who was asked, exclude it."
)


class WeightedGroup(Documented):
    """One group's figures by the usual practice, with the probabilities uncorrected."""

    name: str
    mean: Estimate
    """Its favorable rate, or for scores alone its mean score."""
    difference: Estimate
    """Its difference from the report's reference group."""


class Match(Documented):
    """How well the probabilities of one group match the answers, among people who have both."""

    name: str
    expected_share: float
    """These people's mean probability of being in this group."""
    share: Estimate
    """The share of them whose answer was this group, with the noise removed."""
    stated_if_likeliest: float | None
    """The mean probability, among those for whom it is the likeliest group."""
    right_if_likeliest: Estimate
    """The share who are really in this group, among those for whom it is the likeliest."""


class ProbabilitySummary(Documented):
    """How the probabilities were used, and how good they are."""

    column: str
    """The sensitive column whose groups have probabilities."""
    method: Literal["corrected", "regression"]
    """How the report's own figures use them: `corrected` by the answers, or by `regression` if too
    few people answered."""
    weighted: list[WeightedGroup]
    """The usual practice: a row with no answer counts towards each group by its probability."""
    weighted_gaps: Gaps
    """The highest group's rate minus the lowest's, by that same practice."""
    matches: list[Match]
    strength: float | None
    """The share of the variance in who belongs to which group that the corrected probabilities
    explain. The study planner, which works out sample sizes, takes this figure."""
    assumption_p_value: float | None
    """The p-value of the check that answering does not depend on group and decision together."""
    assumption_fails: bool | None
    """Answering seems to depend on group and decision together. Null if that was not tested."""


def probability_doubts(measured: MeasuredRows, predictions: Predictions) -> list[str]:
    """Return a sentence for each reason to distrust the estimated groups. Each rules out `met`."""
    attribute, sampling = measured.rows.attribute, measured.rows.sampling
    if (correction := attribute.correction) is None or attribute.probabilities is None:
        return []
    if correction.method == "regression":
        return [_PROBABILITIES_ALONE]
    estimated = attribute.probabilities.given
    # A boost is the weight that lets a row with an answer stand for similar rows with none.
    answered = correction.boosts > 0
    # Hardly anyone may have answered among the people who got one of the two decisions.
    hardly_any_answered = correction.has_unreached or any(
        sampling.count_people(side & answered) < min(MIN_PEOPLE, sampling.count_people(side) / 2)
        for side in (estimated & predictions.decisions, estimated & ~predictions.decisions)
    )
    doubts = []
    if _fails(correction.interaction_p_value):
        doubts.append(_FAILED_CHECK)
    if hardly_any_answered:
        doubts.append(_HARDLY_ANY_ANSWERED)
    return doubts


def _fails(p_value: float | None) -> bool:
    """Return whether the check on who answered was made, and failed."""
    return p_value is not None and p_value < _FALSE_DOUBTS


def summarise_probabilities(subject: Subject) -> ProbabilitySummary | None:
    """Return the section, or None if the dataset has no probabilities."""
    view = subject.view
    attribute = view.attribute
    if attribute.correction is None or attribute.probabilities is None:
        return None
    p_value = attribute.correction.interaction_p_value
    usual = attribute.with_uncorrected_probabilities()
    grouped = view.measured.grouped_by(usual, view.predictions)
    means = grouped.favorable_rates()
    if view.predictions.scores_alone and view.scores:
        means = group_means(usual.membership, view.scores.values, sampling=view.scores.sampling)
    # They are against the report's own reference, so that the two can be read side by side.
    differences = view.grouped.reference.differences(means)
    matches, strength = _matches(view.measured, attribute.only([attribute.proxied_index]))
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
    """Compare the probabilities with the answers, among the people who have both.

    Return each group's match, and the share of the groups' variance that the corrected
    probabilities explain. With too few answers there is neither.
    """
    if column.probabilities is None or column.correction is None:
        return [], None
    rows = np.flatnonzero(column.probabilities.given & (column.answers[:, 0] != UNKNOWN))
    sampling = measured.rows.sampling.take(rows)
    if column.correction.method == "regression" or sampling.count_people() < MIN_ANSWERS:
        return [], None
    answers = column.answers_alone().take(rows).membership
    probabilities = column.probabilities.values[rows].astype(np.float64)
    likeliest = disclosed(probabilities.argmax(axis=1), len(column.groups))
    stated = group_means(likeliest, probabilities.max(axis=1), sampling=sampling).estimates()
    weights = answers.row_weights()
    # A row's weight for its likeliest group is, on average, 1 if it is in that group and 0 if not.
    in_likeliest = weights[np.arange(len(rows)), likeliest.pattern]
    right_rates = group_means(
        likeliest, in_likeliest == 1 if answers.is_exact else in_likeliest, sampling=sampling
    )
    right = [
        rate if people >= MIN_ANSWERS else Estimate(reason="It is too seldom the likeliest.")
        for rate, people in zip(right_rates.estimates(), right_rates.people, strict=True)
    ]
    matches = [
        Match(
            name=name,
            expected_share=sampling.mean(probabilities[:, index]),
            share=share,
            stated_if_likeliest=None if right[index].value is None else stated[index].value,
            right_if_likeliest=_as_fraction(right[index]),
        )
        for index, (name, share) in enumerate(
            zip(column.groups, group_shares(answers, sampling), strict=True)
        )
    ]

    def squared_error(guesses: Floats) -> float:
        """Return the Brier score: the mean of |one-hot group - guess|². Expanded, it is linear in
        the one-hot vector, so the weights can stand in for that."""
        return sampling.mean(1 - ((2 * weights - guesses) * guesses).sum(axis=1))

    error_of_shares = squared_error(np.average(weights, axis=0, weights=sampling.mass))
    explained = 1 - squared_error(column.correction.guesses[rows]) / max(error_of_shares, 1e-9)
    return matches, min(max(explained, 0), 1)


def _as_fraction(estimate: Estimate) -> Estimate:
    """Return the estimate within the range from 0 to 1, which noise can take it out of."""
    if estimate.low is None or estimate.value is None or estimate.high is None:
        return estimate
    return Estimate.of_fraction(estimate.low, estimate.value, estimate.high)
