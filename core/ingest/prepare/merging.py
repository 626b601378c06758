"""Merge a sensitive column's values into the groups that are compared.

Values are merged in three ways: numbers are cut into *bands*, the user names *pools* of values, and
different spellings of one answer are united. Values are compared by their *key*, a normalized form
of their text. `targets` maps each value's key to the name of its group.
"""

import json

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.membership.interface import UNKNOWN
from core.ingest.inspect.spellings import possible_initials, same_answers
from core.ingest.prepare.bands import band_names, banded
from core.ingest.prepare.groups import GroupFields, GroupValues
from core.ingest.protect.rare_answers import rare_answer_warnings
from core.limits import Limits
from core.tables.cells import Rule, number_readings, split_bound, value_key
from core.tables.headings import names_age
from core.tables.names import quote, quote_all, suggestion

_MAX_NUMERIC_CODES = 20
"""The most distinct numbers that are taken as codes for groups. Forms seldom offer more choices, so
more numbers than this are measurements."""
_MAX_AGE_CODES = 10
"""The same limit for a column that is named for age, where numbers are likelier to be years."""


def merge_values(
    column: GroupValues, fields: GroupFields, limits: Limits
) -> tuple[SensitiveColumn, Ints, list[str]]:
    """Return the column with its values merged, each row's group index, and any warnings.

    A row with no answer has UNKNOWN. A row whose randomized answer means "no answer" has the index
    after the last group's.
    """
    targets = {value_key(value): value for value in column.values}
    band_order: list[str] = []
    if fields.cuts:
        targets = _band_targets(column, fields, fields.cuts)
        band_order = band_names(fields.cuts)
    targets |= _pool_targets(column, fields.pools)
    warnings = [] if fields.cuts or fields.declared else _unite_spellings(column, fields, targets)

    names = {value_key(target): target for target in targets.values()}
    keys = [key for key in band_order if key in names] + sorted(names.keys() - set(band_order))
    _check_groups(column, fields, keys, limits)
    warnings += rare_answer_warnings(column.name, column.rare, sum(column.people))
    group_indices = [keys.index(value_key(target)) for target in targets.values()]
    members: list[list[str]] = [[] for _ in keys]
    for value, index in zip(column.values, group_indices, strict=True):
        if value_key(value) not in column.rare.respelt:  # A rare spelling's text is never stored.
            members[index].append(value)
    merged = SensitiveColumn(
        column.name,
        [names[key] for key in keys],
        members,
        fields.epsilon,
        merged_after_noise=fields.already_randomized,
        drawn_nonresponse=column.drawn_nonresponse,
    )
    nonresponse_indices = [len(keys)] * len(column.drawn_nonresponse)
    recode = [*group_indices, *nonresponse_indices, UNKNOWN]  # UNKNOWN is -1, so it maps to itself.
    return merged, np.array(recode, dtype=np.int16)[column.codes], warnings


def _band_targets(column: GroupValues, fields: GroupFields, cuts: list[float]) -> dict[str, str]:
    """Return the name of each value's band, by key. Refuse a value that is not a number.

    True values have been put in bands already. Randomized ones are banded only here, because
    removing their noise needs the values that were randomized.
    """
    values = pl.Series(column.values, dtype=pl.String)
    bands = banded(column.name, values, cuts, Rule("number", bounds=True), []).to_list()
    targets = dict(zip(map(value_key, column.values), bands, strict=True))
    if any(
        band not in band_names(cuts) and key not in fields.named_keys
        for key, band in targets.items()
    ):
        raise InputError(
            f"bands: column {quote(column.name)} has values that are not numbers. List them in "
            "unknown_values, or leave those cells blank."
        )
    return targets


def _pool_targets(column: GroupValues, pools: dict[str, list[str]]) -> dict[str, str]:
    """Return the name of each pooled value's pool, by key. Refuse unknown or repeated values."""
    keys = set(map(value_key, column.values))
    pool_of: dict[str, str] = {}
    # Only a common value may be suggested in an error, since a rare one could identify someone.
    common = [
        value
        for value, people in zip(column.values, column.people, strict=True)
        if people >= MIN_PEOPLE
    ]
    for pool, listed in pools.items():
        for value in listed:
            if value_key(value) not in keys:
                raise InputError(
                    f"merge_groups: column {quote(column.name)} has no group {quote(value)}."
                    + suggestion(value, common)
                )
            if pool_of.setdefault(value_key(value), pool) != pool:
                raise InputError(f"merge_groups: {quote(value)} is in two pools.")
    return pool_of


def _unite_spellings(
    column: GroupValues, fields: GroupFields, targets: dict[str, str]
) -> list[str]:
    """Change `targets` so that the spellings of one answer share a group, and return warnings.

    Where the spellings may be different answers, refuse the column and ask the user.
    """
    values = dict(zip(targets, column.values, strict=True))
    people = dict(zip(targets, column.people, strict=True))
    named = fields.named_keys
    warnings = []
    doubtful = []
    for keys in same_answers(list(targets)):
        shown_keys = [key for key in keys if key not in column.rare.respelt]
        main = max(shown_keys, key=lambda key: (key in named, len(key) > 1, people[key]))
        others = [key for key in keys if key not in named and targets[key] != targets[main]]
        if others and fields.already_randomized:  # They may have been one value, or several.
            doubtful.append(keys)
        elif others:
            targets |= dict.fromkeys(others, targets[main])
            shown = [values[key] for key in others if people[key] >= MIN_PEOPLE]
            if shown:
                warnings.append(
                    f"In column {quote(column.name)}, {quote_all(shown)} and {quote(values[main])} "
                    "were read as one group. To keep them apart, list them in groups."
                )
    doubtful += [
        pair
        for pair in possible_initials([key for key in targets if people[key] >= MIN_PEOPLE])
        if targets[pair[0]] != targets[pair[1]] and pair[0] not in named
    ]
    if doubtful:
        doubtful_spellings = [
            [values[key] for key in keys if people[key] >= MIN_PEOPLE] for keys in doubtful
        ]
        pools = {
            max(spellings, key=len): spellings
            for spellings in doubtful_spellings
            if len(spellings) > 1
        }
        advice = f"give merge_groups={json.dumps({column.name: pools}, ensure_ascii=False)}"
        raise InputError(
            f"sensitive: column {quote(column.name)} seems to spell one group in several ways. If "
            f"so, {advice if pools else 'spell it one way'}. If not, list its values in groups."
        )
    return warnings


def _is_number(key: str) -> bool:
    """Return whether a value is a number, or an open-ended one such as `90+`."""
    bound = split_bound(key)
    return bool(number_readings(bound[1] if bound else key))


def _check_groups(
    column: GroupValues, fields: GroupFields, keys: list[str], limits: Limits
) -> None:
    """Refuse too many groups, fewer than two, or numbers that look like measurements.

    `keys` has the keys of the groups after merging.
    """
    name = quote(column.name)
    all_keys = [*keys, *column.rare.forgotten]
    numbers = sum(map(_is_number, all_keys))
    is_measurement = numbers > (_MAX_AGE_CODES if names_age(column.name) else _MAX_NUMERIC_CODES)
    bands_advice = (
        f"Cut it into groups with bands, such as bands={json.dumps({column.name: [40]})}."
    )
    advice = bands_advice if is_measurement else "Pool some with merge_groups."
    limits.check("groups", len(all_keys if is_measurement else keys), f"Column {name}", advice)
    if (
        is_measurement
        and fields.declared is None
        and value_key(column.name) not in fields.named_keys
    ):
        raise InputError(
            f"sensitive: column {name} holds {numbers} different numbers, and each would be a "
            f"group. {bands_advice} If they are codes for groups, name the column in include."
        )
    if len(keys) < 2:
        field = "merge_groups" if fields.pools else "bands" if fields.cuts else "sensitive"
        how_many = "only one group" if keys else "no groups"
        if column.rare.people:
            how_many += f" of {MIN_PEOPLE} people or more. Smaller ones must be listed in groups"
        raise InputError(f"{field}: column {name} has {how_many}. A gap needs at least two.")
