"""Compare the other columns with the attribute and the label, to find copies and false claims."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools, Ints, cross_count, sample_rows
from core.datasets.attribute import UNKNOWN
from core.datasets.binary import NO_LABEL
from core.datasets.groups import GroupValues
from core.datasets.spec import DatasetSpec, for_column
from core.errors import InputError
from core.privacy.randomized_response import channel, other_probability, shortfall_p_values
from core.tables.cells import category_key
from core.tables.columns import read_values
from core.tables.infer import TypedColumn
from core.tables.names import quote

FALSE_REFUSALS = 5e-5
"""The most often that honestly randomized data is refused."""
_COPY_ERRORS = 0.02
"""A copy may be wrong on this share of the rows that a constant guess gets wrong."""
_MOST_COPY_VALUES = 256
"""A column with more may fix the attribute only because people recur in the table."""
_MOST_SUBGROUPS = 32
_SCREENED_CELLS = 700_000


@dataclass(frozen=True)
class Levels:
    """A column's distinct values on the sampled rows."""

    codes: Ints
    filled: Bools
    ordered: bool

    def subgroups(self) -> Ints:
        """A few large sets of rows: ranges of a number, or the most common categories."""
        counts = np.bincount(self.codes)
        if self.ordered:
            return ((np.cumsum(counts) - counts) * 10 // len(self.codes))[self.codes]
        return np.minimum(np.argsort(np.argsort(-counts)), _MOST_SUBGROUPS)[self.codes]


def screen(
    typed: dict[str, TypedColumn],
    sensitive: list[GroupValues],
    clean: Bools,
    labels: Ints,
    spec: DatasetSpec,
    excluded: list[str],
) -> tuple[dict[str, str], dict[str, str]]:
    """The copies of the attribute and of the label, each with its reason.

    In randomized mode, also refuses reports that the stated epsilon cannot have produced.
    """
    rows = sample_rows(len(labels), max(20_000, _SCREENED_CELLS // max(len(typed), 1)))
    labels = labels[rows]
    labelled = labels != NO_LABEL
    label_levels = Levels(labels, labelled, ordered=False)
    levels = {
        name: read_levels(column, rows)
        for name, column in typed.items()
        if not column.is_text_identifier
    }
    copies: dict[str, str] = {}
    claims = []
    for place, column in enumerate(sensitive):
        codes, disclosed = column.codes[rows], clean[rows, place]
        if spec.mode == "raw" and copies_attribute(label_levels, codes, labelled):
            raise InputError(
                f"label: it is a copy of the sensitive column {quote(column.name)}, so storing it "
                "would keep the true values that raw mode protects."
            )
        reports = np.where(disclosed, UNKNOWN, codes)
        claimed = for_column(spec.epsilon, place) if spec.mode == "randomized" else None
        subsets = [np.ones_like(disclosed)]
        if claimed is not None:
            claims.append((column, reports, claimed))
            subsets += [disclosed] * (int(disclosed.sum()) >= 50)
        for name, level in levels.items():
            if any(copies_attribute(level, codes, subset) for subset in subsets) or (
                claimed and copies_hidden_truth(level, reports, len(column.values), claimed)
            ):
                copies[name] = f"It is a copy of the sensitive column {quote(column.name)}."
    for column, reports, claimed in claims:
        subgroups = {
            name: level.subgroups()
            for name, level in levels.items()
            if name not in copies and name not in excluded and not typed[name].unusable
        }
        subgroups[spec.label or ""] = labels
        chance = FALSE_REFUSALS / len(claims)
        require_randomized(column, reports, claimed, subgroups, chance)
    return copies, {
        name: "It is a copy of the label."
        for name, level in levels.items()
        if copies_label(level, labels, labelled)
    }


def read_levels(column: TypedColumn, rows: Ints) -> Levels:
    cells = column.cells.gather(rows)
    if column.rule.kind == "category":
        values = read_values(cells)
        filled = np.array([bool(category_key(key)) for key in values.keys])
        return Levels(values.codes, filled[values.codes], ordered=False)
    numbers = cells.to_numpy()
    return Levels(np.unique(numbers, return_inverse=True)[1], ~np.isnan(numbers), ordered=True)


def _determines(counts: Ints) -> bool:
    """Whether knowing the row of this table all but fixes the column."""
    # The first person with each value proves nothing, or an identifier would determine anything.
    people = int(counts.sum())
    repeats = people - np.count_nonzero(counts.sum(axis=1))
    constant_errors = people - int(counts.sum(axis=0).max(initial=0))
    evidence = constant_errors * repeats / max(people, 1)
    errors = people - int(counts.max(axis=1).sum())
    return bool(evidence >= 4 and 2 * repeats >= people and errors <= _COPY_ERRORS * evidence)


def _tables(levels: Levels, target: Ints, usable: Bools) -> list[Ints]:
    """A blank may be one of a copy's values, or a gap in it, so both readings are tried."""
    if levels.codes.max() >= _MOST_COPY_VALUES:
        return []
    readings = [usable] if levels.filled.all() else [usable, usable & levels.filled]
    width = int(target.max(initial=0)) + 1
    return [cross_count(levels.codes[rows], target[rows], width) for rows in readings]


def copies_label(levels: Levels, labels: Ints, labelled: Bools) -> bool:
    """The same two classes under other names. A feature that only predicts well is no copy."""
    tables = _tables(levels, labels, labelled)
    return any(_determines(counts) and _determines(counts.T) for counts in tables)


def copies_attribute(levels: Levels, groups: Ints, usable: Bools) -> bool:
    """A recoding, a finer version such as a title, or a coarser one such as a one-hot column."""
    tables = _tables(levels, groups, usable & (groups != UNKNOWN))
    return any(_determines(counts) or _determines(counts.T) for counts in tables)


def copies_hidden_truth(levels: Levels, reports: Ints, values: int, epsilon: float) -> bool:
    """Whether the reports look like this very column, randomized. UNKNOWN rows are ignored."""
    usable = (reports != UNKNOWN) & levels.filled
    counts = cross_count(levels.codes[usable], reports[usable], values)
    counts = counts[counts.any(axis=1)]
    if len(counts) != values or len(set(counts.argmax(axis=1))) != values:
        return False
    keep, other = channel(epsilon, [1] * values)[0, :2]
    people = counts.sum(axis=1)
    purity = (counts.max(axis=1) / people - other) / (keep - other)
    margin = 3.5 * np.sqrt(keep * (1 - keep) / people) / (keep - other)
    return bool(((purity + margin >= 1) & (purity - margin >= 0.75)).all())


def require_randomized(
    column: GroupValues, reports: Ints, epsilon: float, subgroups: dict[str, Ints], chance: float
) -> None:
    """Refuse reports that this ε cannot have produced, overall or in any subgroup.

    `reports` is UNKNOWN on rows that are not private. `chance` bounds that of a false refusal.
    """
    private = reports != UNKNOWN
    values = len(column.values)
    splits = {"": np.zeros(len(reports), dtype=np.int64), **subgroups}
    p_values = {
        name: shortfall_p_values(cross_count(split[private], reports[private], values), epsilon)
        for name, split in splits.items()
    }
    tests = sum(table.size for table in p_values.values())
    for name, table in p_values.items():
        if table.min() < chance / tests:
            where = f" among rows that are alike in {quote(name)}" if name else ""
            raise InputError(
                f"epsilon: column {quote(column.name)} cannot have been randomized at epsilon "
                f"{epsilon:g}. Each value would be reported by at least "
                f"{other_probability(epsilon, values):.1%} of any set of private rows, and one is "
                f"far rarer{where}. If the values are true, use raw or clean mode. Otherwise "
                "check epsilon and groups, and exclude any column made from the reports."
            )
