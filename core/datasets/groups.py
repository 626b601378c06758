"""Read a sensitive column: which groups it has, and the group of each row."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints, sample_rows
from core.datasets.attribute import SensitiveColumn
from core.datasets.binary import quote_values
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.limits import Limits
from core.tables.cells import BLANKS, MISSING_WORDS, category_key, value_key
from core.tables.columns import read_values
from core.tables.guess import na_is_code
from core.tables.names import quote, suggestion


@dataclass(frozen=True)
class GroupValues:
    """A sensitive column as the file has it, before any merging."""

    name: str
    values: list[str]
    codes: Ints
    """Each row's place in `values`, or UNKNOWN."""
    warnings: list[str]

    def merged(
        self, pools: dict[str, list[str]], epsilon: float | None, *, after_noise: bool
    ) -> tuple[SensitiveColumn, Ints]:
        """The column's groups once `pools` are merged, and each row's place among them."""
        keys = [value_key(value) for value in self.values]
        pool_of: dict[str, str] = {}
        for pool, listed in pools.items():
            for value in listed:
                if value_key(value) not in keys:
                    raise InputError(
                        f"merge_groups: column {quote(self.name)} has no group {quote(value)}."
                        + suggestion(value, self.values)
                    )
                if pool_of.setdefault(value_key(value), pool) != pool:
                    raise InputError(f"merge_groups: {quote(value)} is in two pools.")
        targets = [pool_of.get(key, value) for key, value in zip(keys, self.values, strict=True)]
        names = {value_key(target): target for target in targets}
        order = sorted(names)
        if len(order) < 2:
            raise InputError(f"merge_groups: column {quote(self.name)} is left with one group.")
        places = [order.index(value_key(target)) for target in targets]
        members = [
            [value for value, place in zip(self.values, places, strict=True) if place == group]
            for group in range(len(order))
        ]
        groups = [names[key] for key in order]
        column = SensitiveColumn(self.name, groups, members, epsilon, after_noise)
        return column, np.array([*places, UNKNOWN], dtype=np.int16)[self.codes]


def read_groups(
    name: str, cells: pl.Series, declared: list[str] | None, sampling: Sampling, limits: Limits
) -> GroupValues:
    what = f"Column {quote(name)}"
    # A column of names or amounts is refused from a sample, before its spellings are listed.
    sample = read_values(cells.gather(sample_rows(len(cells), 10_000)))
    limits.check("groups", sum(bool(category_key(key)) for key in sample.keys), what)
    found = read_values(cells)
    warnings: list[str] = []
    if declared is None:
        is_code = na_is_code(found.names)
        names = {
            key: text
            for key, text in zip(found.keys, found.names, strict=True)
            if category_key(key, is_code)
        }
        for key, text in zip(found.keys, found.names, strict=True):
            if key in MISSING_WORDS or key == "none":
                reading = "a group" if key in names else "unknown, not as a group"
                warnings.append(
                    f"In column {quote(name)}, {quote(text)} was read as {reading}. "
                    "To choose, list the column's possible values in groups."
                )
    else:
        names = {value_key(text): text.strip() for text in declared}
        absent = BLANKS | MISSING_WORDS | {"none"}
        if odd := [
            at for at, key in enumerate(found.keys) if key not in absent and key not in names
        ]:
            raise InputError(
                f"groups: column {quote(name)} has values that are not listed: "
                f"{quote_values(found, odd, sampling)}. List them, or leave those cells blank."
            )
    keys = sorted(names.keys() - BLANKS)
    limits.check("groups", len(keys), what)
    if len(keys) < 2:
        raise InputError(
            f"sensitive: column {quote(name)} has {'only one group' if keys else 'no groups'}. "
            "A gap needs at least two."
        )
    recode = [keys.index(key) if key in keys else UNKNOWN for key in found.keys]
    codes = np.array(recode, dtype=np.int16)[found.codes]
    return GroupValues(name, [names[key] for key in keys], codes, warnings)
