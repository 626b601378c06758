"""Detect drift: how a batch of new rows differs from reference data (statistics.md, "Drift").

The reference is usually a model's training data, and is kept as a `Profile`: a histogram of each
feature, and a few overall shares such as the *selection rate*, the share of positive decisions. A
value is *unseen* if it is a category that the reference lacks, or a number outside the reference's
range. A change that is both statistically significant and large is a `Fault`, and raises an alarm.

Throughout, `before` holds counts in the reference, and `after` counts in the batch.
"""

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
from core.fairness.estimate import MIN_PEOPLE
from core.monitors.types import Drift, Fault
from core.report.report import Report
from core.tables.cells import Rule, fold, read_category
from core.tables.columns import read_numbers, spellings
from core.tables.names import quote

_FALSE_ALARM_RATE = 2e-4
"""The chance of a false alarm in one batch, over all its tests. That makes 1% in 52 batches, even
before a change is required to be large."""

# In a large batch any change is significant, so an alarm also needs one of these sizes.
_LARGE_INDEX = 0.2
"""The population stability index from which a feature's shift is large."""
_LARGE_MISSING = 0.05
"""The rise in a feature's share of missing values that is large."""
_LARGE_UNSEEN = 0.01
"""The rise in a feature's share of unseen values that is large."""
_LARGE_CHANGE = 0.05
"""The change in the selection rate, or the fall in accuracy, that is large. The share of rows whose
group, such as their sex, is unknown must rise by twice this."""
_LARGE_FACTOR = 1.5
"""The factor by which a change in the selection rate is also large, since a low rate can halve and
yet move by only a few points."""

_SAMPLED_PEOPLE = 10_000
"""The most people who are counted in a histogram. More would show smaller changes, and be
slower."""
_NUMBER_BINS = 10
"""The most bins for a number. More would show finer shifts, with fewer people in each bin."""
_MAX_CATEGORY_BINS = 20
"""The most bins for a categorical feature. The rarer categories share the last one."""
_MAX_CATEGORIES = 250
"""The most categories that a profile lists, which bounds its size. Any other counts as unseen."""
_MISSING_BIN = -1
"""The index of the missing values among a feature's counts."""
_UNSEEN_BIN = -2
"""The index of the unseen values among a feature's counts."""
_MIN_LABELLED_SHARE = 0.9
"""The share of a batch that must have labels for its accuracy to raise an alarm. With fewer labels,
they are usually those of the approved alone, whose accuracy differs."""


class FeatureProfile(BaseModel):
    """The histogram of one feature in the reference data."""

    rule: Rule
    """How the feature's cells are read."""
    edges: list[float] = []
    """The ends of a number's range, with the edges of its bins between them. Dates have none,
    because they always move on."""
    categories: list[str] = []
    """The categories that enough people have to be listed, the commonest first."""
    counts: list[int] = []
    """The number of people in each bin, then with an unseen value, then with a missing one."""
    on_the_edge: int = 0
    """The number of people in categories that only just had enough people to be listed. In a new
    batch, about as many people are expected in rare categories that only just missed the list."""

    @classmethod
    def of(cls, cells: pl.Series, rule: Rule) -> Self:
        """Choose the bins for a column of the reference data, and count its cells in them."""
        profile = cls(rule=rule)
        if rule.kind == "number":
            profile.edges = _bin_edges(read_numbers(cells, rule).values)
        if rule.kind != "category":
            return profile.model_copy(update={"counts": profile.count(cells).tolist()})
        keys, codes = _category_keys(cells, rule)
        people = np.where(keys == "", 0, np.bincount(codes, minlength=len(keys)))
        order = np.argsort(-people, kind="stable")
        largest_left_out = people[order[_MAX_CATEGORIES]] if len(order) > _MAX_CATEGORIES else 0
        min_people = max(MIN_PEOPLE, largest_left_out + 1)
        profile.categories = keys[order[people[order] >= min_people]].tolist()
        # With one person fewer, a category that has just enough would count as unseen. So those
        # categories estimate how many more people a new batch has unseen (Good and Turing).
        profile.on_the_edge = int(people[people == min_people].sum())
        return profile.model_copy(update={"counts": profile.count(cells).tolist()})

    def expected(self, bin_index: int) -> "Share":
        """Return the share of a new batch that is expected in the missing bin or the unseen bin."""
        people = sum(self.counts)
        if bin_index == _MISSING_BIN or self.rule.kind != "category":
            return Share(value=self.counts[bin_index] / people, people=people)
        # A category is unseen if it has fewer than MIN_PEOPLE. So people cross that line about
        # MIN_PEOPLE at a time, and the effective sample is smaller by that factor.
        unseen = self.counts[bin_index] + self.on_the_edge
        return Share(value=unseen / people, people=people / MIN_PEOPLE)

    def count(self, cells: pl.Series) -> Ints:
        """Count a column's cells in this profile's bins, in the same order as `counts`."""
        if self.rule.kind == "category":
            bins = min(len(self.categories), _MAX_CATEGORY_BINS)
            bin_of_key = {key: min(rank, bins - 1) for rank, key in enumerate(self.categories)}
            bin_of_key[""] = bins + 1  # Missing.
            keys, codes = _category_keys(cells, self.rule)
            bin_of_row = np.array([bin_of_key.get(key, bins) for key in keys], dtype=np.intp)[codes]
            return np.bincount(bin_of_row, minlength=bins + 2)
        values = read_numbers(cells, self.rule).values
        edges = self.edges or [-np.inf, np.inf]
        bins = len(edges) - 1
        bin_of_row = np.searchsorted(edges[1:-1], values)
        bin_of_row[(values < edges[0]) | (values > edges[-1])] = bins  # Unseen.
        bin_of_row[np.isnan(values)] = bins + 1  # Missing.
        return np.bincount(bin_of_row, minlength=bins + 2)


def _category_keys(cells: pl.Series, rule: Rule) -> tuple[Array, Ints]:
    """Return a column's distinct categories, and each row's index among them. "" means missing."""
    texts, codes = spellings(cells)
    text_keys = np.array([read_category(text, rule) for text in texts], dtype=object)
    keys, key_of_text = np.unique(text_keys, return_inverse=True)
    return keys, key_of_text[codes]


def _bin_edges(values: Array) -> list[float]:
    """Return the edges of a number's bins, or an empty list if there are too few values.

    The range leaves out the few most extreme people, so that its ends do not reveal their values.
    """
    ranked = np.sort(values[~np.isnan(values)])
    if len(ranked) < 2 * MIN_PEOPLE:
        return []
    low, high = ranked[MIN_PEOPLE - 1], ranked[-MIN_PEOPLE]
    distinct, counts = np.unique(ranked.clip(low, high), return_counts=True)
    # Roots of counts keep one common value, such as zero, from taking most of the bins.
    levels = np.arange(1, _NUMBER_BINS) / _NUMBER_BINS
    inner = np.quantile(distinct, levels, weights=np.sqrt(counts), method="inverted_cdf")
    return [float(low), *np.unique(inner[inner < high]).tolist(), float(high)]


class Share(BaseModel):
    """A proportion, with the size of the sample that it was measured on."""

    value: float
    people: float
    """The effective sample size: how many independent people the proportion is worth."""

    def as_counts(self) -> Array:
        """Return the numbers of people inside and outside the share."""
        return np.array([self.people * self.value, self.people * (1 - self.value)])


def shares_of(report: Report) -> dict[str, Share]:
    """Return a report's overall shares, each under the kind of fault that a change in it raises."""
    counts = report.privacy.measured_counts
    sampling = report.sampling
    people = sampling.people / max(sampling.design_effect or 1, 1) if sampling else counts.total
    values = {
        "selection_rate": report.performance.selection_rate,
        "accuracy": report.performance.accuracy,
        "unknown_attribute": counts.unknown / max(counts.total, 1),
    }
    return {
        kind: Share(value=value, people=people)
        for kind, value in values.items()
        if value is not None
    }


class Profile(BaseModel):
    """A summary of the reference data, which batches are compared with. It stays on the server."""

    features: dict[str, FeatureProfile]
    shares: dict[str, Share]
    """The selection rate, the accuracy and the share of rows with no sensitive attribute."""

    @classmethod
    def of(cls, dataset: Dataset, report: Report) -> Self:
        """Summarize a dataset and its report as a reference.

        It covers the model's columns. If the report audits a column of predictions that were made
        elsewhere, it covers that column and every feature.
        """
        names = report.run.columns_used
        rules = dataset.summary.rules
        if "prediction_column" in report.run.settings:
            names = [*names, *dataset.summary.named("feature")]
        rows = _sample_people(dataset)
        stored_names = {fold(name): name for name in rules}
        present = [stored_names[fold(name)] for name in names if fold(name) in stored_names]
        features = {
            name: FeatureProfile.of(dataset.table[name].gather(rows), rules[name])
            for name in present
        }
        return cls(features=features, shares=shares_of(report))


def _sample_people(dataset: Dataset) -> Ints:
    """Return a row index for each person in a random sample.

    A row that stands for several identical people may appear more than once.
    """
    if dataset.sampling.people is None:  # There is no person column.
        return dataset.sampling.expand(_SAMPLED_PEOPLE)
    rows = dataset.sampling.one_row_per_person()
    return rows[sample_rows(len(rows), _SAMPLED_PEOPLE)]


def stability_index(before: Array, after: Array) -> float:
    """Return the population stability index, Σ (p - q) · ln(p / q), of two histograms.

    It is zero if their shares are the same. Half a person is added to each bin, to keep it finite.
    """
    used = before + after > 0
    p, q = ((counts[used] + 0.5) / (counts[used] + 0.5).sum() for counts in (before, after))
    return float((p - q) @ np.log(p / q))


def _g_test_p_value(before: Array, after: Array) -> float:
    """Return the G-test's p-value for two histograms being samples of one population."""
    table = np.array([before, after], dtype=np.float64)[:, before + after > 0]
    if not table.size:
        return 1
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = 2 * scipy.special.rel_entr(table, expected).sum()
    return float(scipy.special.chdtrc(max(table.shape[1] - 1, 1), max(statistic, 0)))


@dataclass(frozen=True)
class DriftDetector:
    """Compares batches with a reference, and finds the changes that raise an alarm."""

    reference: Profile
    ignored: list[str]
    """The features that are meant to change. Their drift is measured, and raises no alarm."""

    @property
    def _significance_level(self) -> float:
        """The level of each test, after a Bonferroni correction.

        Each feature has three tests, and each of the three overall shares has one.
        """
        return _FALSE_ALARM_RATE / (3 * len(self.reference.features) + 3)

    def features(self, dataset: Dataset, *, needs_all: bool) -> tuple[list[Drift], list[Fault]]:
        """Return each feature's drift in a batch, the worst first, and the faults among them.

        With `needs_all`, a column that the file lacks counts as blank. Otherwise it is skipped.
        So is one that the file has but the upload did not store, since its cells are not known.
        """
        sample = dataset.take(_sample_people(dataset))
        drifts = []
        faults = []
        stored_names = {fold(name): name for name in dataset.summary.rules}
        in_file = {fold(column.name) for column in dataset.summary.columns}
        for name, profile in self.reference.features.items():
            if fold(name) in stored_names:
                cells = _cells_or_blanks(sample, stored_names[fold(name)], profile.rule)
            elif needs_all and fold(name) not in in_file:
                cells = pl.repeat(None, sample.sampling.rows, dtype=pl.String, eager=True)
            else:
                continue
            before, after = np.array(profile.counts), profile.count(cells)
            stability = (
                None if profile.rule.kind == "date" else round(stability_index(before, after), 4)
            )
            change = self._describe_change(profile, after, stability)
            if fold(name) in map(fold, self.ignored):
                change = None
            if change:
                faults.append(Fault(kind="drift", feature=name, message=f"{quote(name)} {change}."))
            missing, unseen = (after[[_MISSING_BIN, _UNSEEN_BIN]] / after.sum()).round(4)
            drifts.append(
                Drift(
                    feature=name,
                    stability_index=stability,
                    missing_share=missing,
                    unseen_share=unseen,
                    alarm=bool(change),
                )
            )
        drifts.sort(key=lambda drift: (not drift.alarm, -(drift.stability_index or 0)))
        return drifts, faults

    def _describe_change(
        self, profile: FeatureProfile, after: Array, stability: float | None
    ) -> str | None:
        """Return a phrase for a feature's first change that is large and significant, or None."""
        unseen = "has unseen values" if profile.rule.kind == "category" else "is out of its range"
        rises = ((_MISSING_BIN, _LARGE_MISSING, "is blank"), (_UNSEEN_BIN, _LARGE_UNSEEN, unseen))
        for bin_index, large_rise, phrase in rises:
            old = profile.expected(bin_index)
            new = Share(value=after[bin_index] / after.sum(), people=after.sum())
            if new.value - old.value >= large_rise and self._differ_significantly(old, new):
                return f"{phrase} in {new.value:.0%} of the rows, against {old.value:.0%} before"
        without_unseen = (np.delete(counts, _UNSEEN_BIN) for counts in (profile.counts, after))
        if (
            stability is not None
            and stability >= _LARGE_INDEX
            and _g_test_p_value(*without_unseen) < self._significance_level
        ):
            return f"has shifted: its stability index is {stability:.2f}"
        return None

    def _differ_significantly(self, old: Share, new: Share) -> bool:
        """Return whether two shares differ by more than chance explains."""
        return _g_test_p_value(old.as_counts(), new.as_counts()) < self._significance_level

    def shares(self, report: Report, labelled_share: float) -> list[Fault]:
        """Return a fault for each overall share of a batch whose change is large and significant.

        `labelled_share` is the share of the batch's rows that have a label.
        """
        faults = []
        for kind, new in shares_of(report).items():
            old = self.reference.shares.get(kind)
            if old is None or not self._differ_significantly(old, new):
                continue
            rise = new.value - old.value
            if kind == "selection_rate":
                subject = "The selection rate"
                lower, higher = sorted([old.value, new.value])
                is_large = abs(rise) >= _LARGE_CHANGE or higher >= _LARGE_FACTOR * lower
            elif kind == "accuracy":
                subject = "Accuracy"
                is_large = -rise >= _LARGE_CHANGE and labelled_share >= _MIN_LABELLED_SHARE
            else:
                subject = "The share with no attribute"
                is_large = rise >= 2 * _LARGE_CHANGE
            if is_large:
                message = f"{subject} went from {old.value:.1%} to {new.value:.1%}."
                faults.append(Fault.model_validate({"kind": kind, "message": message}))
        return faults


def _cells_or_blanks(dataset: Dataset, name: str, rule: Rule) -> pl.Series:
    """Return a column's cells, ready to be read by `rule`.

    They are all blank if the column has dates where `rule` expects numbers, or the reverse.
    """
    try:
        return cells_for(dataset, name, rule)
    except InputError:
        return dataset.table[name].clear(dataset.sampling.rows)
