"""From a sensitive column's values to its groups: merges, bands and spellings."""

import json

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.membership.interface import UNKNOWN
from core.ingest.inspect.spellings import possible_initials, same_answers
from core.ingest.prepare.bands import band_names, banded
from core.ingest.prepare.groups import GroupFields, GroupValues
from core.ingest.protect.rare_answers import rare_answer_warnings
from core.limits import Limits
from core.tables.cells import Rule, number_readings, split_bound, value_key
from core.tables.headings import names_age
from core.tables.names import quote, quote_all, suggestion

_MOST_NUMERIC_CODES, _MOST_AGE_CODES = 20, 10
"""Forms seldom offer more choices than this, so more numbers than this are measurements."""


def merge_values(
    column: GroupValues, fields: GroupFields, limits: Limits
) -> tuple[SensitiveColumn, Ints, list[str]]:
    """The column's groups, each row's answer as a place among them, and any warnings."""
    targets = {value_key(value): value for value in column.values}
    order: list[str] = []
    if fields.cuts:
        targets, order = _by_band(column, fields, fields.cuts), band_names(fields.cuts)
    targets |= _by_pool(column, fields.pools)
    warnings = [] if fields.cuts or fields.declared else _unite_spellings(column, fields, targets)

    names = {value_key(target): target for target in targets.values()}
    keys = [key for key in order if key in names] + sorted(names.keys() - set(order))
    _check_groups(column, fields, keys, limits)
    warnings += rare_answer_warnings(column.name, column.rare, sum(column.people))
    places = [keys.index(value_key(target)) for target in targets.values()]
    members: list[list[str]] = [[] for _ in keys]
    for value, place in zip(column.values, places, strict=True):
        members[place] += [value] * (value_key(value) not in column.rare.respelt)
    merged = SensitiveColumn(
        column.name,
        [names[key] for key in keys],
        members,
        fields.epsilon,
        merged_after_noise=fields.already_randomized,
        drawn_nonresponse=column.drawn_nonresponse,
    )
    recode = [*places, *[len(keys)] * len(column.drawn_nonresponse), UNKNOWN]
    return merged, np.array(recode, dtype=np.int16)[column.codes], warnings


def _by_band(column: GroupValues, fields: GroupFields, cuts: list[float]) -> dict[str, str]:
    """True values are in bands already. Randomized ones must stay apart until now."""
    values = pl.Series(column.values, dtype=pl.String)
    bands = banded(column.name, values, cuts, Rule("number", bounds=True), []).to_list()
    targets = dict(zip(map(value_key, column.values), bands, strict=True))
    if any(b not in band_names(cuts) and k not in fields.named_keys for k, b in targets.items()):
        raise InputError(
            f"bands: column {quote(column.name)} has values that are not numbers. List them in "
            "unknown_values, or leave those cells blank."
        )
    return targets


def _by_pool(column: GroupValues, pools: dict[str, list[str]]) -> dict[str, str]:
    keys, pool_of = set(map(value_key, column.values)), dict[str, str]()
    common = [v for v, n in zip(column.values, column.people, strict=True) if n >= FEWEST_PEOPLE]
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
    """Send the spellings of one answer to one target. Ask where they may be two answers."""
    values = dict(zip(targets, column.values, strict=True))
    people = dict(zip(targets, column.people, strict=True))
    named, warnings, doubtful = fields.named_keys, [], []
    for keys in same_answers(list(targets)):
        shown_keys = [key for key in keys if key not in column.rare.respelt]
        main = max(shown_keys, key=lambda key: (key in named, len(key) > 1, people[key]))
        others = [key for key in keys if key not in named and targets[key] != targets[main]]
        if others and fields.already_randomized:  # They may have been one value, or several.
            doubtful.append(keys)
        elif others:
            targets |= dict.fromkeys(others, targets[main])
            shown = [values[key] for key in others if people[key] >= FEWEST_PEOPLE]
            warnings += [
                f"In column {quote(column.name)}, {quote_all(shown)} and {quote(values[main])} "
                "were read as one group. To keep them apart, list them in groups."
            ] * bool(shown)
    doubtful += [
        pair
        for pair in possible_initials([k for k in targets if people[k] >= FEWEST_PEOPLE])
        if targets[pair[0]] != targets[pair[1]] and pair[0] not in named
    ]
    if doubtful:
        spelt = [[values[k] for k in keys if people[k] >= FEWEST_PEOPLE] for keys in doubtful]
        pools = {max(own, key=len): own for own in spelt if len(own) > 1}
        advice = f"give merge_groups={json.dumps({column.name: pools}, ensure_ascii=False)}"
        raise InputError(
            f"sensitive: column {quote(column.name)} seems to spell one group in several ways. If "
            f"so, {advice if pools else 'spell it one way'}. If not, list its values in groups."
        )
    return warnings


def _check_groups(
    column: GroupValues, fields: GroupFields, keys: list[str], limits: Limits
) -> None:
    name = quote(column.name)
    given = [*keys, *column.rare.forgotten]
    numbers = sum(bool(number_readings((split_bound(key) or ("", key))[1])) for key in given)
    measured = numbers > (_MOST_AGE_CODES if names_age(column.name) else _MOST_NUMERIC_CODES)
    cut = f"Cut it into groups with bands, such as bands={json.dumps({column.name: [40]})}."
    advice = cut if measured else "Pool some with merge_groups."
    limits.check("groups", len(given if measured else keys), f"Column {name}", advice)
    if measured and fields.declared is None and value_key(column.name) not in fields.named_keys:
        raise InputError(
            f"sensitive: column {name} holds {numbers} different numbers, and each would be a "
            f"group. {cut} If they are codes for groups, name the column in include."
        )
    if len(keys) < 2:
        field = "merge_groups" if fields.pools else "bands" if fields.cuts else "sensitive"
        how_many = "only one group" if keys else "no groups"
        if column.rare.people:
            how_many += f" of {FEWEST_PEOPLE} people or more. Smaller ones must be listed in groups"
        raise InputError(f"{field}: column {name} has {how_many}. A gap needs at least two.")
