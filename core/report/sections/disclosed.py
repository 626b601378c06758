"""The sections that infer nobody's group, for audit rules that bar inferred demographics.

People report their *attribute*, such as sex, either truthfully (they *disclose* it) or with random
noise added for privacy (*randomized*). These sections give a group's rates from its disclosed rows
alone. A *selection rate* is a share of positive decisions. An *impact ratio* is a group's rate of
the decision that people want, over the reference group's.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from core.datasets.attribute import Attribute
from core.fairness.estimate import MIN_PEOPLE, Estimate
from core.fairness.estimation.reference import SMALL_SHARE, ComparisonSettings
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.sampling import Sampling
from core.fairness.verdict.decide import NO_DECISIONS
from core.fields import Documented
from core.report.subject import Subject

_HIDDEN = Estimate(reason=f"Hidden: it would show fewer than {MIN_PEOPLE} people.")
"""Stands in for a figure that is about too few people to show."""
_TOO_SMALL = Estimate(reason=f"Left out of the ratios: under {SMALL_SHARE:.0%} of the applicants.")
"""Stands in for the impact ratio of a category that New York City's rules may leave out."""


class Unknown(Documented):
    """The measured rows whose attribute is unknown. They enter no group's rate."""

    count: int
    selection_rate: Estimate


class DisclosedGroup(Documented):
    """A group's disclosed rows alone. With fewer than 5 people, its figures are null."""

    name: str
    count: int | None
    selection_rate: Estimate
    impact_ratio: Estimate


class Category(Documented):
    """One group's line in a table for New York City. With fewer than 5 people, it is null."""

    name: str
    applicants: int | None = None
    selected: int | None = None
    """The applicants who got the favorable decision. If there are scores and no decisions, those
    who scored on the favorable side of the median."""
    rate: Estimate
    impact_ratio: Estimate


class CategoryTable(Documented):
    """A table of the `ll144` layout, for one sensitive column or a pair of them."""

    columns: list[str]
    categories: list[Category]
    unknown: int
    """The rows that did not disclose all of these columns."""
    randomized: int
    """How many of the `unknown` rows gave randomized answers."""


def unknown_rows(subject: Subject) -> Unknown:
    """Return how many rows have no known group, and their rate of positive decisions."""
    rows, predictions = subject.measured.rows, subject.predictions
    membership = rows.attribute.membership.of_unknown()
    grouped = GroupedDecisions(
        ["unknown"], membership, rows.labels, predictions.decisions, rows.sampling
    ).merged()
    count = max(round(grouped.membership.total(grouped.sampling.counts)[0]), 0)
    if predictions.scores_alone:
        return Unknown(count=count, selection_rate=Estimate(reason=NO_DECISIONS))
    return Unknown(count=count, selection_rate=grouped.rates().estimates()[0])


def disclosed_groups(subject: Subject) -> list[DisclosedGroup]:
    """Return each group's count, rate and impact ratio, from its disclosed rows alone."""
    measured, predictions = subject.measured, subject.predictions
    grouped = measured.grouped_by(measured.rows.attribute.disclosed_only(), predictions)
    rates = grouped.rates().estimates()
    if predictions.scores_alone:
        rates = [Estimate(reason=NO_DECISIONS)] * len(rates)
    counts = map(round, grouped.rates().people)
    return [
        DisclosedGroup(name=name, count=count, selection_rate=rate, impact_ratio=ratio)
        if count >= MIN_PEOPLE
        else DisclosedGroup(name=name, count=None, selection_rate=_HIDDEN, impact_ratio=_HIDDEN)
        for name, count, rate, ratio in zip(
            grouped.names, counts, rates, grouped.impact_ratios(), strict=True
        )
    ]


def category_tables(subject: Subject) -> list[CategoryTable]:
    """Return a table for each sensitive column and each pair of them, counted as New York City's
    rules do: without weights, and against the highest rate among the categories of 2% or more."""
    rows = subject.measured.rows
    indices = range(len(rows.attribute.columns))
    attributes = [
        rows.attribute.only(list(chosen))
        for size in (1, 2)
        for chosen in combinations(indices, size)
    ]
    disclosed = [attribute.disclosed_only() for attribute in attributes]
    # Someone who is hidden in one table is hidden in all, or a subtraction would show them.
    hidden = [replace(rows, attribute=attribute).in_small_groups() for attribute in disclosed]
    shown = rows.without(np.any(hidden, axis=0))
    unweighted = replace(shown.sampling, weights=None)
    measured = replace(subject.measured, rows=replace(shown, sampling=unweighted))
    tables = []
    for attribute, disclosed_part in zip(attributes, disclosed, strict=True):
        grouped = measured.grouped_by(disclosed_part, subject.predictions)
        # The city's rules choose the reference group, whatever the request says.
        tables.append(
            _table(attribute, replace(grouped, comparing=ComparisonSettings()), unweighted)
        )
    return tables


def _table(attribute: Attribute, grouped: GroupedDecisions, sampling: Sampling) -> CategoryTable:
    """Return the table for one attribute, from the decisions of those who disclosed it."""
    applicants = grouped.membership.total(grouped.sampling.counts).round()
    favored = grouped.decisions == grouped.positive_is_favorable
    selected = grouped.membership.total(grouped.sampling.weighted(favored)).round()
    rates, ratios = grouped.favorable_rates(), grouped.impact_ratios()
    categories = [
        Category(
            name=name,
            applicants=applicants[index],
            selected=selected[index],
            rate=rate,
            impact_ratio=ratios[index] if grouped.large[index] else _TOO_SMALL,
        )
        if rates.enough_people[index]
        else Category(name=name, rate=_HIDDEN, impact_ratio=_HIDDEN)
        for index, (name, rate) in enumerate(zip(grouped.names, rates.estimates(), strict=True))
    ]
    return CategoryTable(
        columns=[column.name for column in attribute.columns],
        categories=categories,
        unknown=sampling.count_rows(~attribute.clean_rows),
        randomized=sampling.count_rows(attribute.private_rows),
    )
