"""The section that compares a newly trained *alternative* with the *champion*, the model in use.

Both are measured on the same held-out rows, so the intervals of their differences are paired
(statistics.md, "A champion").

The *favorable* decision is the one that people want, and a person *swaps* if only one of the two
models gives it to them. A group's *impact ratio* is its rate of that decision over the reference
group's. A *gap* is the highest group's rate minus the lowest's.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools
from core.fairness.estimate import MIN_PEOPLE, Estimate
from core.fairness.estimation.means import group_means
from core.fairness.estimation.paired import PairedRates
from core.fairness.estimation.shares import group_counts
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.paired_performance import Figure, change, overall_auc, overall_rate
from core.fairness.target import EVERYONE, Constraint, Labels, conditions_of
from core.fields import Documented
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.subject import Subject

_HIDDEN = Estimate(reason=f"Hidden: fewer than {MIN_PEOPLE} people swap this way.")
"""Stands in for a count of swaps that is small enough to point to someone."""


class Standing(Documented):
    """One model's performance and fairness, or their change from one model to the other."""

    accuracy: Estimate
    auc: Estimate
    selection_rate: Estimate
    outcome_rate: Estimate
    """Among those who get the favorable decision, the rate of the favorable label."""
    gap: Estimate
    lowest_impact_ratio: Estimate


class Swap(Documented):
    """What the alternative changes for one group."""

    group: str
    count: Estimate
    swapped_in: Estimate
    """Its people who get the favorable decision from the alternative, and not from the champion."""
    swapped_out: Estimate
    """Its people who get it from the champion, and not from the alternative."""
    champion_ratio: Estimate
    """The group's impact ratio under the champion."""
    alternative_ratio: Estimate
    ratio_change: Estimate


class Comparison(Documented):
    """The alternative against the champion."""

    champion: Standing
    alternative: Standing
    change: Standing
    """The alternative's minus the champion's, with paired intervals."""
    swaps: list[Swap]
    reference_group: str | None
    """The champion's reference group, which the ratios in `swaps` are against."""
    rows: int
    """The held-out rows that the champion decided."""
    is_adjustment: bool
    """The champion's column is a feature of the alternative, which then adjusts the champion and
    cannot replace it."""


@dataclass(frozen=True)
class _Pair:
    """The two models on the same rows. Each tuple has the champion, and then the alternative."""

    measured: MeasuredRows
    predictions: tuple[Predictions, Predictions]
    grouped: tuple[GroupedDecisions, GroupedDecisions]

    def rates(self, conditions: list[Labels]) -> PairedRates:
        """Return both models' rates of the favorable decision, in each group, among the rows
        with each of these sets of labels."""
        rows = self.measured.rows
        champion, alternative = self.predictions
        # These are the rates that the report shows, which the changes must agree with.
        shown = [
            grouped.rates(labels, grouped.positive_is_favorable).value
            for grouped in self.grouped
            for labels in conditions
        ]
        favored = (champion.favored, alternative.favored)
        membership = self.measured.membership(alternative)
        return PairedRates.of(
            membership, rows.sampling, rows.labels, conditions, favored, np.concatenate(shown)
        )


def compare_with_champion(subject: Subject) -> Comparison | None:
    """Return the section, or None if the job had no champion."""
    if subject.training is None or subject.training.champion is None:
        return None
    champion, constraint = subject.training.champion, subject.plan.target.constraint
    return compare(subject.measured, champion, subject.predictions, constraint)


def compare(
    measured: MeasuredRows, champion: Predictions, alternative: Predictions, constraint: Constraint
) -> Comparison | None:
    """Compare two models on the rows that the champion decided. Return None if they are too few."""
    if champion.undecided is not None:
        alternative = alternative.without_attribution().take(np.flatnonzero(~champion.undecided))
        measured, champion = measured.decided(champion)
    sampling = measured.rows.sampling
    if sampling.count_people() < MIN_PEOPLE:
        return None
    measured = measured.without_small_groups()
    pair = _Pair(
        measured,
        (champion, alternative),
        (measured.grouped(champion), measured.grouped(alternative)),
    )
    before, after = (_performance(measured, model) for model in pair.predictions)
    standings = [
        Standing(
            **{name: figure.estimate for name, figure in figures.items()},
            gap=grouped.gap(constraint),
            lowest_impact_ratio=grouped.lowest_ratio(),
        )
        for figures, grouped in zip((before, after), pair.grouped, strict=True)
    ]
    favorable_rates = pair.rates([EVERYONE])
    conditions = conditions_of(constraint, alternative.outcome.positive_is_favorable)
    constrained_rates = favorable_rates if conditions == [EVERYONE] else pair.rates(conditions)
    return Comparison(
        champion=standings[0],
        alternative=standings[1],
        change=Standing(
            **{name: change(before[name], after[name], measured.rows.sampling) for name in before},
            gap=constrained_rates.gap_change(),
            lowest_impact_ratio=favorable_rates.lowest_ratio_change(),
        ),
        swaps=_swaps(pair, favorable_rates),
        reference_group=pair.grouped[0].reference_name,
        rows=sampling.count_rows(),
        is_adjustment=champion.columns[0] in alternative.columns,
    )


def _performance(measured: MeasuredRows, predictions: Predictions) -> dict[str, Figure]:
    """Return one model's figures over all the groups, under the names of a `Standing`'s fields."""
    labels, sampling = measured.rows.labels, measured.rows.sampling
    everyone = np.ones(len(labels), dtype=bool)
    deserves = labels == predictions.outcome.positive_is_favorable
    return {
        "accuracy": overall_rate(predictions.decisions == labels, everyone, sampling),
        "auc": overall_auc(labels, predictions.scores_toward_positive, sampling),
        "selection_rate": overall_rate(predictions.decisions, everyone, sampling),
        "outcome_rate": overall_rate(deserves, predictions.favored, sampling),
    }


def _swaps(pair: _Pair, favorable_rates: PairedRates) -> list[Swap]:
    """Return, for each group, how many people gain and lose by the change, and its new ratio."""
    champion, alternative = pair.predictions
    sampling = pair.measured.rows.sampling
    membership, reference = pair.measured.membership(alternative), pair.grouped[0].reference
    counts = group_counts(membership, sampling)

    def people(swapped: Bools) -> list[Estimate]:
        """Return how many of each group's people are among these rows."""
        if 0 < sampling.count_people(swapped) < MIN_PEOPLE:
            return [_HIDDEN] * len(counts)
        rates = group_means(membership, swapped, sampling=sampling).estimates()
        return [rate.times(count) for rate, count in zip(rates, counts, strict=True)]

    swapped_in = people(alternative.favored & ~champion.favored)
    swapped_out = people(champion.favored & ~alternative.favored)
    before, after = (reference.ratios(grouped.favorable_rates()) for grouped in pair.grouped)
    return [
        Swap(
            group=name,
            count=counts[index],
            swapped_in=swapped_in[index],
            swapped_out=swapped_out[index],
            champion_ratio=before[index],
            alternative_ratio=after[index],
            ratio_change=favorable_rates.ratio_change(index, reference.index),
        )
        for index, name in enumerate(pair.grouped[0].names)
    ]
