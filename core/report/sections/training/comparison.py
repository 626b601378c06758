"""A trained model against the user's own, on the same held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.estimation.means import group_means
from core.fairness.estimation.paired import PairedRates
from core.fairness.estimation.shares import group_counts
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.paired_performance import Figure, change, overall_area, overall_rate
from core.fairness.target import EVERYONE, Constraint, Labels, conditions_of
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Comparison, Standing, Swap

_HIDDEN = Estimate(reason=f"Hidden: fewer than {FEWEST_PEOPLE} people swap this way.")


@dataclass(frozen=True)
class _Pair:
    """The champion, and then the alternative."""

    measured: MeasuredRows
    predictions: tuple[Predictions, Predictions]
    grouped: tuple[GroupedDecisions, GroupedDecisions]

    def rates(self, conditions: list[Labels]) -> PairedRates:
        """Of the favorable decision."""
        rows, (champion, alternative) = self.measured.rows, self.predictions
        shown = [
            own.rates(labels, own.positive_is_favorable).value
            for own in self.grouped
            for labels in conditions
        ]
        hits, membership = (
            (champion.favored, alternative.favored),
            self.measured.membership(alternative),
        )
        return PairedRates.of(
            membership, rows.sampling, rows.labels, conditions, hits, np.concatenate(shown)
        )


def compare(
    measured: MeasuredRows, champion: Predictions, alternative: Predictions, constraint: Constraint
) -> Comparison | None:
    """On the rows that the champion decided. None if those are too few."""
    if champion.undecided is not None:
        alternative = replace(alternative, attribution=None).take(
            np.flatnonzero(~champion.undecided)
        )
        measured, champion = measured.decided(champion)
    sampling = measured.rows.sampling
    if sampling.count_people() < FEWEST_PEOPLE:
        return None
    measured = measured.without_small_groups()
    pair = _Pair(
        measured,
        (champion, alternative),
        (measured.grouped(champion), measured.grouped(alternative)),
    )
    before, after = (_performance(measured, own) for own in pair.predictions)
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
    labels, sampling = measured.rows.labels, measured.rows.sampling
    everyone, deserves = labels >= 0, labels == predictions.outcome.positive_is_favorable
    return {
        "accuracy": overall_rate(predictions.decisions == labels, everyone, sampling),
        "auc": overall_area(labels, predictions.scores_toward_positive, sampling),
        "selection_rate": overall_rate(predictions.decisions, everyone, sampling),
        "outcome_rate": overall_rate(deserves, predictions.favored, sampling),
    }


def _swaps(pair: _Pair, favorable_rates: PairedRates) -> list[Swap]:
    (champion, alternative), sampling = pair.predictions, pair.measured.rows.sampling
    membership, reference = pair.measured.membership(alternative), pair.grouped[0].reference
    counts = group_counts(membership, sampling)

    def people(swapped: Bools) -> list[Estimate]:
        if 0 < sampling.count_people(swapped) < FEWEST_PEOPLE:
            return [_HIDDEN] * len(counts)
        rates = group_means(membership, swapped, sampling=sampling).estimates()
        return [rate.times(count) for rate, count in zip(rates, counts, strict=True)]

    swapped_in = people(alternative.favored & ~champion.favored)
    swapped_out = people(champion.favored & ~alternative.favored)
    before, after = (reference.ratios(own.favorable_rates()) for own in pair.grouped)
    return [
        Swap(
            group=name,
            count=counts[place],
            swapped_in=swapped_in[place],
            swapped_out=swapped_out[place],
            champion_ratio=before[place],
            alternative_ratio=after[place],
            ratio_change=favorable_rates.ratio_change(place, reference.place),
        )
        for place, name in enumerate(pair.grouped[0].names)
    ]
