"""Tables of the disclosed rows alone, for rules that bar inferred demographics."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from core.datasets.attribute import Attribute
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.estimation.reference import SMALL_SHARE, Comparing
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.verdict.decide import NO_DECISIONS
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Category, CategoryTable, DisclosedGroup

_HIDDEN = Estimate(reason=f"Hidden: it would show fewer than {FEWEST_PEOPLE} people.")
_TOO_SMALL = Estimate(reason=f"Left out of the ratios: under {SMALL_SHARE:.0%} of the applicants.")


def disclosed_groups(measured: MeasuredRows, predictions: Predictions) -> list[DisclosedGroup]:
    grouped = measured.grouped_by(measured.rows.attribute.disclosed_only(), predictions)
    rates = grouped.rates().estimates()
    if predictions.scores_alone:
        rates = [Estimate(reason=NO_DECISIONS)] * len(rates)
    counts = map(round, grouped.rates().people)
    return [
        DisclosedGroup(name=name, count=count, selection_rate=rate, impact_ratio=ratio)
        if count >= FEWEST_PEOPLE
        else DisclosedGroup(name=name, count=None, selection_rate=_HIDDEN, impact_ratio=_HIDDEN)
        for name, count, rate, ratio in zip(
            grouped.names, counts, rates, grouped.impact_ratios(), strict=True
        )
    ]


def category_tables(measured: MeasuredRows, predictions: Predictions) -> list[CategoryTable]:
    """For each sensitive column and each pair of them, as New York City's rules count: without
    weights, and against the highest rate among the categories of 2% or more."""
    rows, attribute = measured.rows, measured.rows.attribute
    places = range(len(attribute.columns))
    views = [attribute.only(list(own)) for size in (1, 2) for own in combinations(places, size)]
    disclosed = [view.disclosed_only() for view in views]
    hidden = np.any([replace(rows, attribute=own).in_small_groups() for own in disclosed], axis=0)
    shown = replace(measured, rows=rows.without(hidden))
    shown = replace(
        shown, rows=replace(shown.rows, sampling=replace(shown.rows.sampling, weights=None))
    )
    return [
        _table(view, replace(shown.grouped_by(own, predictions), comparing=Comparing()), shown)
        for view, own in zip(views, disclosed, strict=True)
    ]


def _table(view: Attribute, grouped: GroupedDecisions, shown: MeasuredRows) -> CategoryTable:
    applicants = grouped.membership.total(grouped.sampling.counts).round()
    favored = grouped.decisions == grouped.positive_is_favorable
    selected = grouped.membership.total(grouped.sampling.weighted(favored)).round()
    rates, ratios = grouped.favorable_rates(), grouped.impact_ratios()
    categories = [
        Category(
            name=name,
            applicants=applicants[place],
            selected=selected[place],
            rate=rate,
            impact_ratio=ratios[place] if grouped.large[place] else _TOO_SMALL,
        )
        if rates.enough_people[place]
        else Category(name=name, rate=_HIDDEN, impact_ratio=_HIDDEN)
        for place, (name, rate) in enumerate(zip(grouped.names, rates.estimates(), strict=True))
    ]
    return CategoryTable(
        columns=[column.name for column in view.columns],
        categories=categories,
        unknown=shown.rows.sampling.count_rows(~view.clean_rows),
        randomized=shown.rows.sampling.count_rows(view.private_rows),
    )
