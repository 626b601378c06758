"""Simulated pairs of models, with the truth of every change from a far larger draw."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.sections.training.comparison import compare
from tests.support.population import area_under_curve
from tests.support.tables import as_parquet, prepared


@dataclass(frozen=True)
class Rivals:
    people: int
    groups: int = 2
    epsilon: float | None = None
    correction: float = 0.5
    """How much of the proxy the alternative takes out. At about 0.6 the rates are equal."""
    constraint: str = "demographic_parity"
    rows_per_person: int = 1

    def table(self, rng, people, rows_per_person=1):
        person = np.repeat(np.arange(people), rows_per_person)
        group = rng.integers(self.groups, size=people)[person]
        lean = group / (self.groups - 1) - 0.5
        skill = 0.7 * (rng.normal(size=people)[person] + rng.normal(size=len(person))) + 0.9 * lean
        proxy = 0.5 * rng.normal(size=len(person)) + 1.5 * lean
        columns = {
            "group": group,
            "person": person,
            "y": (rng.random(len(person)) < expit(1.5 * skill)).astype(int),
            "champion": skill + 0.3 * rng.normal(size=len(person)),
            "alternative": skill - self.correction * proxy,
        }
        return pl.DataFrame(columns)

    def compared(self, rng):
        table = self.table(rng, self.people, self.rows_per_person)
        fields = {"mode": "clean", "sensitive": ["group"], "label": "y", "person_column": "person"}
        if self.epsilon:
            fields |= {"mode": "simulate", "epsilon": [self.epsilon], "seed": rng.integers(2**31)}
        dataset = prepared(as_parquet(table), **fields)
        champion, alternative = (
            Predictions(dataset.summary.outcome, scores >= 0, scores, ["champion"])
            for scores in table.select("champion", "alternative").to_numpy().T
        )
        measured = MeasuredRows.of(dataset)
        return compare(measured, champion, replace(alternative, columns=[]), self.constraint)

    @cached_property
    def truths(self):
        """The champion's figures and rates, and then the alternative's."""
        table = self.table(np.random.default_rng(0), 1_000_000)
        labels, group = table["y"].to_numpy(), table["group"].to_numpy()
        found = []
        for scores in table.select("champion", "alternative").to_numpy().T:
            chosen = scores >= 0
            rates, *by_label = (
                np.bincount(group[among], chosen[among]) / np.bincount(group[among])
                for among in (labels >= 0, labels == 1, labels == 0)
            )
            held = [rates] if self.constraint == "demographic_parity" else by_label
            figures = {
                "accuracy": (chosen == labels).mean(),
                "auc": area_under_curve(labels, scores),
                "selection_rate": chosen.mean(),
                "outcome_rate": labels[chosen].mean(),
                "gap": max(map(np.ptp, held)),
                "lowest_impact_ratio": rates.min() / rates.max(),
            }
            found.append((figures, rates))
        return found


def tally_changes(rivals, draws, rng):
    """Counts by (kind of change, "covered" | "missed" | "null")."""
    ((before, rates_before), (after, rates_after)), counts = rivals.truths, Counter()
    for _ in range(draws):
        found = rivals.compared(rng)
        reference = int(found.reference_group)
        changes = rates_after / rates_after[reference] - rates_before / rates_before[reference]
        figures = [(kind, change, after[kind] - before[kind]) for kind, change in found.change]
        figures += [
            ("a group's ratio", swap.ratio_change, changes[place])
            for place, swap in enumerate(found.swaps)
            if place != reference
        ]
        for kind, estimate, truth in figures:
            held = estimate.value is not None and estimate.low <= truth <= estimate.high
            counts[kind, "null" if estimate.value is None else "covered" if held else "missed"] += 1
    return counts


RIVALS = {
    "Clean": Rivals(1_000),
    "Four groups made equal": Rivals(8_000, groups=4, epsilon=1, correction=0.6),
    "Equalized odds": Rivals(4_000, groups=3, epsilon=2, constraint="equalized_odds"),
    "5 rows a person": Rivals(600, epsilon=2, rows_per_person=5),
    "Randomized": Rivals(3_000, epsilon=1, correction=0.3),
    "Hardly any change": Rivals(2_000, groups=3, correction=0),
    "200 rows": Rivals(200, groups=3),
}
"""The tests run the first four, and the benchmark all."""
