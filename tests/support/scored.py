"""Simulated audits of a score, with the truth of every figure from a far larger draw."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from tests.support.population import area_under_curve
from tests.support.tables import as_parquet, audited, prepared

SHARES = {2: [0.3, 0.7], 5: [0.1, 0.1, 0.2, 0.2, 0.4]}
TOWNS = 40
LINKS = {"sum": np.positive, "chance": expit, "price": np.exp}
UNUSED = ("proxy", "echo")
"""The first goes with the group, and the second with the features that the score does use."""


@dataclass(frozen=True)
class Study:
    people: int
    groups: int = 2
    epsilon: float | None = None
    clean_ratio: float = 0.2
    self_selected: bool = False
    link: str = "chance"
    shift: float = 0.6
    """Between the first and last group's income."""
    direct: float = 0.3
    """What the score adds for the group itself."""
    cut: float = 0
    weighted: bool = False
    rows_per_person: int = 1
    clusters: int = 0

    def table(self, rng, people, rows_per_person=1, clusters=0):
        person = np.repeat(np.arange(people), rows_per_person)
        group = rng.choice(self.groups, people, p=SHARES[self.groups])[person]
        lean, rows = group / (self.groups - 1) - 0.5, len(person)
        cluster = rng.integers(clusters or people, size=people)[person]

        def normal():
            shared = 0.3 * rng.normal(size=cluster.max() + 1)[cluster]
            return shared + 0.7 * rng.normal(size=people)[person] + 0.65 * rng.normal(size=rows)

        income, debt, town = normal() + self.shift * lean, normal(), rng.integers(TOWNS, size=rows)
        merit = 0.8 * income - 0.4 * debt + 0.2 * (town % 2)
        latent = merit + self.direct * lean + 0.3 * normal()
        return pl.DataFrame(
            {
                "group": pl.Series([f"g{index}" for index in range(self.groups)]).gather(group),
                "income": income,
                "debt": debt,
                "town": pl.Series([f"t{index}" for index in range(TOWNS)]).gather(town),
                "proxy": normal() + 1.5 * (group == 0),
                "echo": income - debt + 0.5 * normal(),
                "score": LINKS[self.link](latent),
                "y": (rng.random(rows) < expit(1.5 * merit - self.cut)).astype(int),
                "person": person,
                "cluster": cluster,
            }
        )

    def audit(self, rng):
        table = self.table(rng, self.people, self.rows_per_person, self.clusters)
        fields = {"mode": "clean", "sensitive": ["group"], "label": "y", "favorable_label": "1"}
        fields["person_column"] = "person" if self.rows_per_person > 1 else "none"
        fields["exclude"] = ["person"] if self.rows_per_person == 1 else []
        if self.clusters:
            fields["cluster_column"] = ["cluster"]
        else:
            fields["exclude"].append("cluster")
        if self.weighted:  # Half of those with a low income are left out.
            table = table.filter((table["income"].to_numpy() > 0) | (rng.random(len(table)) < 0.5))
            spread = rng.lognormal(0, 0.5, len(table))
            table = table.with_columns(weight=np.where(table["income"] <= 0, 2, 1) * spread)
            fields["weight_column"] = "weight"
        if self.epsilon:
            fields |= {"mode": "simulate", "epsilon": [self.epsilon], "seed": rng.integers(2**31)}
            if self.self_selected:
                table = table.with_columns(
                    told=rng.random(len(table)) < 0.3 * table["y"].to_numpy()
                )
                fields["clean_column"] = ["told"]
            else:
                fields["clean_ratio"] = self.clean_ratio
        report = audited(
            prepared(as_parquet(table), **fields),
            prediction_column="score",
            threshold=float(LINKS[self.link](self.cut)),
            controls=["income", "proxy", "town"],
            drivers=True,
        )
        return report, dict(table.group_by("group").agg(pl.col("person").n_unique()).rows())

    @cached_property
    def truth(self):
        return Truth(self, self.table(np.random.default_rng(0), 600_000))


class Truth:
    def __init__(self, study, table):
        self.study, scores = study, table["score"].to_numpy()
        self.rows = {name: rows.sort("score") for (name,), rows in table.group_by("group")}
        self.deviation, self.median = scores.std(), np.median(scores)
        self.threshold = LINKS[study.link](study.cut)
        self.areas = {
            name: area_under_curve(rows["y"].to_numpy(), rows["score"].to_numpy())
            for name, rows in self.rows.items()
        }
        terms = table.select(
            "group", "income", "proxy", odd=pl.col("town").str.slice(1).cast(int) % 2
        )
        terms = terms.to_dummies("group")
        outputs = np.column_stack([scores >= self.threshold, scores])
        effects = np.linalg.lstsq(terms.to_numpy(), outputs)[0]
        self.effects = {
            name[6:]: effect for name, effect in zip(terms.columns, effects, strict=True)
        }

    def rate_from(self, name, threshold):
        scores = self.rows[name]["score"]
        return 1 - scores.search_sorted(threshold, "left") / len(scores)

    def mean(self, name, column):
        return self.rows[name][column].mean()

    def of_group(self, name, reference, count):
        difference = self.rate_from(name, self.threshold) - self.rate_from(
            reference, self.threshold
        )
        in_scores = self.mean(name, "score") - self.mean(reference, "score")
        adjusted = self.effects[name] - self.effects[reference]
        figures = {
            "count": count,
            "mean_score": self.mean(name, "score"),
            "scoring_rate": self.rate_from(name, self.median),
            "auc": self.areas[name],
            "calibration_error": self.mean(name, "score") - self.mean(name, "y"),
        }
        if name == reference:
            return figures
        return figures | {
            "difference": difference,
            "shortfall": -count * difference,
            "standardized_difference": in_scores / self.deviation,
            "adjusted_difference": adjusted[0],
            "adjusted_score_difference": adjusted[1],
        }

    def of_driver(self, driver, reference):
        """None where the score is no plain sum, so that the split is a convention."""
        if driver.feature in UNUSED:
            return 0
        if self.study.link != "sum" and driver.feature in ("income", "(unexplained)"):
            return None
        steps = (int(driver.group[1:]) - int(reference[1:])) / (self.study.groups - 1)
        parts = {"income": 0.8 * self.study.shift, "(unexplained)": self.study.direct}
        return steps * parts.get(driver.feature, 0)

    def positive_rate(self, name, band):
        scores = self.rows[name]["score"]
        first = 0 if band.start is None else scores.search_sorted(band.start)
        last = len(scores) if band.end is None else scores.search_sorted(band.end)
        return self.rows[name]["y"][first:last].mean()


def figures(study, rng):
    """Each figure of one audit, as (kind, estimate, truth)."""
    (report, counts), truth = study.audit(rng), study.truth
    reference = report.reference_group
    for group in report.groups:
        for kind, value in truth.of_group(group.name, reference, counts[group.name]).items():
            yield kind, getattr(group, kind), value
        for band in report.scores.calibration:
            yield (
                "calibration",
                band.positive_rates[group.name],
                truth.positive_rate(group.name, band),
            )
        for cut in report.scores.curve if group.name != reference else ():
            rate, other = (truth.rate_from(name, cut.threshold) for name in (group.name, reference))
            yield "curve", cut.impact_ratios[group.name], rate / other
    for driver in report.drivers:
        kind = "unused feature" if driver.feature in UNUSED else "driver"
        yield kind, driver.contribution, truth.of_driver(driver, reference)


def tally_scores(study, draws, rng):
    """Counts by (kind of figure, "covered" | "missed" | "null")."""
    counts = Counter()
    for _ in range(draws):
        for kind, estimate, truth in figures(study, rng):
            if estimate.value is None or truth is None:
                counts[kind, "null"] += 1
            else:
                held = estimate.low - 1e-9 <= truth <= estimate.high + 1e-9
                counts[kind, "covered" if held else "missed"] += 1
    return counts


STUDIES = {
    "Clean": Study(2_000, link="sum"),
    "Randomized": Study(4_000, epsilon=1),
    "Five equal groups": Study(3_000, groups=5, shift=0, direct=0),
    "Weights": Study(4_000, epsilon=2, weighted=True, link="sum"),
    "6 rows a person": Study(800, epsilon=2, rows_per_person=6, link="sum"),
    "Five randomized groups": Study(20_000, groups=5, epsilon=1, link="sum"),
    "Five equal randomized groups": Study(10_000, groups=5, epsilon=2, shift=0, direct=0),
    "None disclosed": Study(5_000, epsilon=1, clean_ratio=0, link="sum"),
    "Self-selected": Study(5_000, epsilon=1, self_selected=True),
    "300 rows": Study(300, groups=5),
    "Rare decisions": Study(1_500, cut=1.8),
    "Skewed prices": Study(2_000, link="price", shift=1.5),
    "30 clusters": Study(3_000, clusters=30, epsilon=2, link="sum"),
}
"""The tests run the first five, and the benchmark all."""
