"""How a batch's features differ from a reference (statistics.md, "Drift")."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy
from pydantic import BaseModel

from core.arrays import Array, Ints, sample_rows
from core.datasets.dataset import Dataset
from core.datasets.rereading import cells_for
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.monitors.types import Drift, Fault
from core.report.types import Report
from core.tables.cells import Rule, fold, read_category
from core.tables.columns import read_numbers, spellings
from core.tables.names import quote

FALSE_ALARMS = 2e-4
"""For one batch, over all its tests. That is 1% in 52 batches, before the sizes below."""
_LARGE_INDEX, _LARGE_MISSING, _LARGE_UNSEEN, _LARGE_CHANGE = 0.2, 0.05, 0.01, 0.05
"""A large batch shows any change to be real, so an alarm also needs it to be this large."""
_LARGE_FACTOR = 1.5
"""A low selection rate can halve and move few points."""
_SAMPLED_PEOPLE, _BINS, _MOST_BINS, _MOST_CATEGORIES = 10_000, 10, 20, 250
_MISSING, _UNSEEN = -1, -2
"""Places among a feature's counts."""
_MOSTLY_LABELLED = 0.9
"""With fewer labels, they are usually those of the approved alone, whose accuracy differs."""


class FeatureProfile(BaseModel):
    rule: Rule
    edges: list[float] = []
    """For a number: the ends of its range, with the edges of its bins between them."""
    categories: list[str] = []
    """Those that many people have, the commonest first."""
    counts: list[int] = []
    """In each bin, then unseen, then missing."""
    on_the_edge: int = 0
    """The people of the categories that only just made the list."""

    @classmethod
    def of(cls, cells: pl.Series, rule: Rule) -> Self:
        profile = cls(rule=rule)
        if rule.kind == "number":
            profile.edges = _edges(read_numbers(cells, rule).values)
        if rule.kind != "category":
            return profile.model_copy(update={"counts": profile.count(cells).tolist()})
        keys, codes = _keys(cells, rule)
        people = np.bincount(codes, minlength=len(keys)) * (keys != "")
        order = np.argsort(-people, kind="stable")
        least = max(FEWEST_PEOPLE, people[order[_MOST_CATEGORIES:][:1]].sum() + 1)
        profile.categories = keys[order[people[order] >= least]].tolist()
        # A new batch lacks the luck that put the rarest ones on the list. Without its own row, a
        # category with just enough would be unseen (Good and Turing's estimate).
        profile.on_the_edge = int(people[people == least].sum())
        return profile.model_copy(update={"counts": profile.count(cells).tolist()})

    def expected(self, place: int) -> "Share":
        """The share of a new batch that should be missing, or unseen."""
        people = sum(self.counts)
        if place == _MISSING or self.rule.kind != "category":
            return Share(value=self.counts[place] / people, people=people)
        # Whole categories pass over the edge together, so this rests on fewer independent parts.
        unseen = self.counts[place] + self.on_the_edge
        return Share(value=unseen / people, people=people / FEWEST_PEOPLE)

    def count(self, cells: pl.Series) -> Ints:
        if self.rule.kind == "category":
            bins = min(len(self.categories), _MOST_BINS)
            place = {key: min(at, bins - 1) for at, key in enumerate(self.categories)} | {
                "": bins + 1
            }
            keys, codes = _keys(cells, self.rule)
            places = np.array([place.get(key, bins) for key in keys], dtype=np.intp)[codes]
            return np.bincount(places, minlength=bins + 2)
        values, edges = read_numbers(cells, self.rule).values, self.edges or [-np.inf, np.inf]
        bins, places = len(edges) - 1, np.searchsorted(edges[1:-1], values)
        places[(values < edges[0]) | (values > edges[-1])] = bins
        places[np.isnan(values)] = bins + 1
        return np.bincount(places, minlength=bins + 2)


def _keys(cells: pl.Series, rule: Rule) -> tuple[Array, Ints]:
    texts, codes = spellings(cells)
    read = np.array([read_category(text, rule) for text in texts], dtype=object)
    keys, of_text = np.unique(read, return_inverse=True)
    return keys, of_text[codes]


def _edges(values: Array) -> list[float]:
    """The range leaves out the few most extreme people, so that it is nobody's own value alone."""
    ranked = np.sort(values[~np.isnan(values)])
    if len(ranked) < 2 * FEWEST_PEOPLE:
        return []
    low, high = ranked[FEWEST_PEOPLE - 1], ranked[-FEWEST_PEOPLE]
    distinct, counts = np.unique(ranked.clip(low, high), return_counts=True)
    # Roots of counts keep one common value, such as zero, from taking most of the bins.
    levels = np.arange(1, _BINS) / _BINS
    inner = np.quantile(distinct, levels, weights=np.sqrt(counts), method="inverted_cdf")
    return [float(low), *np.unique(inner[inner < high]).tolist(), float(high)]


class Share(BaseModel):
    value: float
    people: float

    def as_counts(self) -> Array:
        return np.array([self.people * self.value, self.people * (1 - self.value)])


def shares_of(report: Report) -> dict[str, Share]:
    """By the kind of fault that each can show."""
    counts, sampled = report.privacy.measured_counts, report.sampling
    people = sampled.people / max(sampled.design_effect or 1, 1) if sampled else counts.total
    values = {
        "selection_rate": report.performance.selection_rate,
        "accuracy": report.performance.accuracy,
        "unknown_attribute": counts.unknown / max(counts.total, 1),
    }
    return {
        kind: Share(value=own, people=people) for kind, own in values.items() if own is not None
    }


class Profile(BaseModel):
    """A reference. It stays on the server."""

    features: dict[str, FeatureProfile]
    shares: dict[str, Share]

    @classmethod
    def of(cls, dataset: Dataset, report: Report) -> Self:
        """Of the model's columns. For an outside prediction, of that and of every feature."""
        names, rules = report.run.columns_used, dataset.summary.rules
        if "prediction_column" in report.run.settings:
            names = [*names, *dataset.summary.named("feature")]
        rows, stored = _sample(dataset), {fold(name): name for name in rules}
        features = {
            name: FeatureProfile.of(dataset.table[name].gather(rows), rules[name])
            for name in filter(None, (stored.get(fold(own)) for own in names))
        }
        return cls(features=features, shares=shares_of(report))


def _sample(dataset: Dataset) -> Ints:
    if dataset.sampling.people is None:
        return dataset.sampling.expand(_SAMPLED_PEOPLE)
    rows = dataset.sampling.one_row_a_person()
    return rows[sample_rows(len(rows), _SAMPLED_PEOPLE)]


def stability_index(before: Array, after: Array) -> float:
    """Σ (p - q) · ln(p / q). Half a person is added to each bin, so that it stays finite."""
    used = before + after > 0
    p, q = ((own[used] + 0.5) / (own[used] + 0.5).sum() for own in (before, after))
    return float((p - q) @ np.log(p / q))


def _chance_of(before: Array, after: Array) -> float:
    """Of so large a difference between two samples of one population, by the G-test."""
    table = np.array([before, after], dtype=np.float64)[:, before + after > 0]
    if not table.size:
        return 1
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = 2 * scipy.special.rel_entr(table, expected).sum()
    return float(scipy.special.chdtrc(max(table.shape[1] - 1, 1), max(statistic, 0)))


@dataclass(frozen=True)
class Comparer:
    reference: Profile
    ignored: list[str]

    @property
    def _level(self) -> float:
        """Each feature has three tests, and each share one (Bonferroni)."""
        return FALSE_ALARMS / (3 * len(self.reference.features) + 3)

    def features(self, dataset: Dataset, *, needs_all: bool) -> tuple[list[Drift], list[Fault]]:
        """With `needs_all`, a column that the file lacks counts as blank."""
        sample, found, faults = dataset.take(_sample(dataset)), [], []
        stored = {fold(name): name for name in dataset.summary.rules}
        in_file = {fold(column.name) for column in dataset.summary.columns}
        for name, profile in self.reference.features.items():
            if fold(name) in stored:
                cells = _read(sample, stored[fold(name)], profile.rule)
            elif needs_all and fold(name) not in in_file:
                cells = pl.repeat(None, sample.sampling.rows, dtype=pl.String, eager=True)
            else:
                continue
            before, after = np.array(profile.counts), profile.count(cells)
            index = (
                None if profile.rule.kind == "date" else round(stability_index(before, after), 4)
            )
            change = self._change(profile, after, index)
            if fold(name) in map(fold, self.ignored):
                change = None
            if change:
                faults.append(Fault(kind="drift", feature=name, message=f"{quote(name)} {change}."))
            missing, unseen = (after[[_MISSING, _UNSEEN]] / after.sum()).round(4)
            found.append(
                Drift(
                    feature=name,
                    stability_index=index,
                    missing_share=missing,
                    unseen_share=unseen,
                    alarm=bool(change),
                )
            )
        return sorted(found, key=lambda own: (not own.alarm, -(own.stability_index or 0))), faults

    def _change(self, profile: FeatureProfile, after: Array, index: float | None) -> str | None:
        unseen = "has unseen values" if profile.rule.kind == "category" else "is out of its range"
        rises = ((_MISSING, _LARGE_MISSING, "is blank"), (_UNSEEN, _LARGE_UNSEEN, unseen))
        for place, large, what in rises:
            old = profile.expected(place)
            new = Share(value=after[place] / after.sum(), people=after.sum())
            if new.value - old.value >= large and self._differ(old, new):
                return f"{what} in {new.value:.0%} of the rows, against {old.value:.0%} before"
        known = (np.delete(own, _UNSEEN) for own in (profile.counts, after))
        if index is not None and index >= _LARGE_INDEX and _chance_of(*known) < self._level:
            return f"has shifted: its stability index is {index:.2f}"
        return None

    def _differ(self, old: Share, new: Share) -> bool:
        return _chance_of(old.as_counts(), new.as_counts()) < self._level

    def shares(self, report: Report, labelled_share: float) -> list[Fault]:
        faults = []
        for kind, new in shares_of(report).items():
            if (old := self.reference.shares.get(kind)) is None or not self._differ(old, new):
                continue
            rise, (least, most) = new.value - old.value, sorted([old.value, new.value])
            subject, is_large = {
                "selection_rate": (
                    "The selection rate",
                    abs(rise) >= _LARGE_CHANGE or most >= _LARGE_FACTOR * least,
                ),
                "accuracy": (
                    "Accuracy",
                    -rise >= _LARGE_CHANGE and labelled_share >= _MOSTLY_LABELLED,
                ),
                "unknown_attribute": ("The share with no attribute", rise >= 2 * _LARGE_CHANGE),
            }[kind]
            if is_large:
                message = f"{subject} went from {old.value:.1%} to {new.value:.1%}."
                faults.append(Fault.model_validate({"kind": kind, "message": message}))
        return faults


def _read(dataset: Dataset, name: str, rule: Rule) -> pl.Series:
    """Numbers where there were dates, or the reverse, are as good as blank."""
    try:
        return cells_for(dataset, name, rule)
    except InputError:
        return dataset.table[name].clear(dataset.sampling.rows)
