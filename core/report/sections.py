"""The parts of every report that stand beside its main figures."""

import numpy as np

from core.datasets.summary import Counts
from core.fairness.decisions import GroupedDecisions
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.gaps import impact_ratios
from core.methods.inference import Inference
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Breakdown, ColumnPrivacy, DisclosedGroup, Privacy, Sampled, Unknown

_STATEMENTS = {
    "randomized": "The private values were randomized before the service saw them. Epsilon is the "
    "uploader's word: one stated too large cannot be detected, and would understate every gap.",
    "raw": "The service randomized the private values once, with operating-system randomness, and "
    "erased the upload. It had to be trusted with the true values until then.",
    "clean": "The attribute was used as it is. No privacy is claimed.",
    "simulate": "The randomization is simulated and the truth is kept. No privacy is claimed.",
}
_HIDDEN = Estimate(reason=f"Hidden: it would show fewer than {FEWEST_PEOPLE} people.")


def by_attribute(measured: MeasuredRows, predictions: Predictions) -> dict[str, Breakdown] | None:
    attribute, both_ways = measured.rows.attribute, not predictions.outcome.knows_favorable
    if len(attribute.columns) == 1:
        return None
    alone = {
        column.name: measured.grouped_by(attribute.alone(place), predictions)
        for place, column in enumerate(attribute.columns)
    }
    return {
        name: Breakdown(gaps=own.gaps(), groups=own.groups(both_ways))
        for name, own in alone.items()
    }


def unknown(measured: MeasuredRows, predictions: Predictions) -> Unknown:
    rows, membership = measured.rows, measured.rows.attribute.membership.of_unknown()
    grouped = GroupedDecisions(
        ["unknown"], membership, rows.labels, predictions.decisions, rows.sampling
    ).merged()
    count = max(round(grouped.membership.total(grouped.sampling.counts)[0]), 0)
    return Unknown(count=count, selection_rate=grouped.rates().estimates()[0])


def disclosed(measured: MeasuredRows, predictions: Predictions) -> list[DisclosedGroup]:
    grouped = measured.grouped_by(measured.rows.attribute.disclosed_only(), predictions)
    rates, ratios = grouped.rates(), impact_ratios(grouped.favorable_rates())
    return [
        DisclosedGroup(name=name, count=count, selection_rate=rate, impact_ratio=ratio)
        if count >= FEWEST_PEOPLE
        else DisclosedGroup(name=name, count=None, selection_rate=_HIDDEN, impact_ratio=_HIDDEN)
        for name, count, rate, ratio in zip(
            grouped.names, map(round, rates.people), rates.estimates(), ratios, strict=True
        )
    ]


def privacy(
    measured: MeasuredRows, grouped: GroupedDecisions, inference: Inference | None
) -> Privacy:
    (spec, summary), attribute = measured.description, measured.rows.attribute
    columns = [
        ColumnPrivacy(name=c.name, epsilon=c.epsilon, flip_probability=c.flip_probability)
        for c in attribute.columns
    ]
    return Privacy(
        mode=spec.mode,
        epsilon=sum(column.epsilon or 0 for column in columns) or None,
        flip_probability=1 - float(np.prod([1 - column.flip_probability for column in columns])),
        columns=columns,
        counts=summary.counts,
        measured_counts=Counts.of(attribute, measured.rows.sampling),
        estimator=grouped.estimator(any_private=bool(attribute.private_rows.any())),
        statement=_STATEMENTS[spec.mode],
        inference=inference,
    )


def sampling(measured: MeasuredRows, grouped: GroupedDecisions) -> Sampled | None:
    own = measured.rows.sampling
    if own.is_plain:
        return None
    return Sampled(
        people=own.count_people(),
        clusters=own.count_clusters(),
        weighted=own.weights is not None,
        design_effect=grouped.design_effect(),
    )
