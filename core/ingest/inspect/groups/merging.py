"""Merge a sensitive column's answers into the groups that are compared.

Answers are merged in three ways: numbers are cut into *bands*, the user names *pools* of values,
and different spellings of one answer are united. Values are compared by their *key*, a normalized
form of their text. `targets` maps each answer's key to the name of its group.
"""

import math
from dataclasses import dataclass
from statistics import median_high
from typing import Self

import polars as pl

from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.spec import DatasetSpec, for_column
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.findings import Finding, QuestionsError, choice, note, question
from core.ingest.inspect.choices import waiving
from core.ingest.inspect.groups.spellings import possibly_same_answers, same_answers
from core.ingest.prepare.bands import band_names, banded
from core.ingest.protect.rare_answers import RareAnswers, rare_answer_notes
from core.limits import Limits
from core.tables.cells import Rule, read_number, value_key
from core.tables.names import quote, quote_all, rekey_by_column, suggestion

_MAX_NUMERIC_CODES = 20
"""The most distinct numbers that are taken as codes for groups. Forms seldom offer more choices, so
more numbers than this may be measurements."""
_NUMBER = Rule("number", bounds=True)
"""How a value is read as a number, such as an age or `90+`."""


@dataclass(frozen=True)
class GroupFields:
    """What the upload's fields say about one sensitive column."""

    spec: DatasetSpec
    name: str
    index: int
    """The column's position in `sensitive`."""
    declared: list[str] | None
    """The column's possible values, if `groups` lists them."""
    pools: dict[str, list[str]]
    """From `merge_groups`: each merged group's name, with the values that go into it."""
    cuts: list[float] | None
    """From `bands`: the points at which to cut a numeric column into groups."""

    @classmethod
    def of(cls, spec: DatasetSpec, names: list[str], index: int) -> Self:
        """Pick out the fields for one of the sensitive columns, which the file calls `names`."""
        declared, pools, cuts = (
            rekey_by_column(getattr(spec, field), names, f"{field} must name sensitive columns")
            for field in ("groups", "merge_groups", "bands")
        )
        name = names[index]
        return cls(spec, name, index, declared.get(name), pools.get(name, {}), cuts.get(name))

    @property
    def pooled_keys(self) -> set[str]:
        """The keys of the values that go into some pool."""
        return {value_key(value) for values in self.pools.values() for value in values}


def merge_values(
    answers: dict[str, str],
    people: dict[str, float],
    drawn_nonresponse: list[str],
    rare: RareAnswers,
    fields: GroupFields,
    limits: Limits,
    notes: list[Finding],
) -> tuple[SensitiveColumn, list[int]]:
    """Return the column's groups, and the index of the group of each answer. Add to `notes`.

    `answers` and `people` have each answer's text and number of people, by key. Each "no answer"
    that was randomized with them follows, with the index after the last group's.
    """
    # Only a common value may be named in a message, since a rare one could identify someone.
    common = {key: text for key, text in answers.items() if people.get(key, 0) >= MIN_PEOPLE}
    targets = _band_targets(answers, fields, fields.cuts) if fields.cuts else dict(answers)
    targets |= _pool_targets(answers, common, fields)
    if not (fields.cuts or fields.declared):
        notes += _unite_spellings(targets, common, people, rare, fields)
        _ask_about_numbers(targets, people, rare, fields, limits)

    names = {value_key(target): target for target in targets.values()}
    band_order = band_names(fields.cuts) if fields.cuts else []
    keys = [key for key in band_order if key in names] + sorted(names.keys() - set(band_order))
    _require_a_few_groups(len(keys), rare, fields, limits)
    notes += rare_answer_notes(fields.name, rare, sum(people.get(key, 0) for key in answers))
    indices = [keys.index(value_key(target)) for target in targets.values()]
    members: list[list[str]] = [[] for _ in keys]
    for (key, text), index in zip(answers.items(), indices, strict=True):
        if key not in rare.respelt:  # A rare spelling's text is never stored.
            members[index].append(text)
    column = SensitiveColumn(
        fields.name,
        [names[key] for key in keys],
        members,
        for_column(fields.spec.epsilon, fields.index),
        merged_after_noise=fields.spec.mode == "randomized",
        drawn_nonresponse=drawn_nonresponse,
    )
    return column, indices + [len(keys)] * len(drawn_nonresponse)


def _band_targets(
    answers: dict[str, str], fields: GroupFields, cuts: list[float]
) -> dict[str, str]:
    """Return the name of each answer's band, by key. Refuse one that is not a number.

    True values have been put in bands already. Randomized ones are banded only here, because
    removing their noise needs the values that were randomized.
    """
    texts = pl.Series(list(answers.values()), dtype=pl.String)
    targets = dict(zip(answers, banded(fields.name, texts, cuts, _NUMBER, []), strict=True))
    for key, band in targets.items():
        is_wanted = key in fields.pooled_keys or fields.spec.waives("no_answer", key)
        if band not in band_names(cuts) and not is_wanted:
            raise InputError(
                f"bands: column {quote(fields.name)} has values that are not numbers. List them in "
                "unknown_values, or leave those cells blank."
            )
    return targets


def _pool_targets(
    answers: dict[str, str], common: dict[str, str], fields: GroupFields
) -> dict[str, str]:
    """Return the name of each pooled value's pool, by key. Refuse unknown or repeated values.

    A later batch, which inherits its pools with `like`, may lack some of their values.
    """
    pool_of: dict[str, str] = {}
    for pool, listed in fields.pools.items():
        for value in listed:
            if value_key(value) not in answers:
                if fields.spec.like:
                    continue
                raise InputError(
                    f"merge_groups: column {quote(fields.name)} has no group {quote(value)}."
                    + suggestion(value, common.values())
                )
            if pool_of.setdefault(value_key(value), pool) != pool:
                raise InputError(f"merge_groups: {quote(value)} is in two pools.")
    return pool_of


def _unite_spellings(
    targets: dict[str, str],
    common: dict[str, str],
    people: dict[str, float],
    rare: RareAnswers,
    fields: GroupFields,
) -> list[Finding]:
    """Change `targets` so that the spellings of one answer share a group, and return the notes.

    Raise a question about values that may be one answer, or may be two.
    """
    spec, name, notes = fields.spec, quote(fields.name), []
    named = fields.pooled_keys
    free = [key for key in targets if not spec.waives("same_group", key)]
    doubtful = possibly_same_answers(list(common))
    for keys in same_answers(free):
        if spec.mode == "randomized":  # They may have been randomized as one value, or as several.
            doubtful.append(keys)
            continue
        main = max(
            (key for key in keys if key not in rare.respelt),
            key=lambda key: (key in named, len(key) > 1, people.get(key, 0)),
        )
        others = [key for key in keys if key not in named and targets[key] != targets[main]]
        targets |= dict.fromkeys(others, targets[main])
        if shown := [common[key] for key in others if key in common]:
            spellings = f"{quote_all(shown)} and {quote(targets[main])}"
            message = f"In column {name}, {spellings} were read as one group."
            undo = choice("Keep them apart", waive=[f"same_group:{text}" for text in shown])
            notes.append(note("same_group", [fields.name], message, undo))
    for keys in doubtful:
        is_open = set(keys) <= set(free) - named
        if is_open and len({targets[key] for key in keys}) > 1:
            texts = [common[key] for key in keys if key in common]
            if len(texts) < len(keys):
                raise InputError(
                    f"sensitive: column {name} seems to spell one group in several ways. If so, "
                    "spell it one way. If not, list its values in groups."
                )
            message = (
                f"In column {name}, are {quote_all(texts)} one group, written in several ways?"
            )
            apart = waiving("No, they are different groups", "same_group", texts[0])
            pool = {fields.name: {max(texts, key=len): texts}}
            united = choice("Yes, they are one group", merge_groups=pool)
            raise QuestionsError([question("same_group", [fields.name], message, apart, united)])
    return notes


def _ask_about_numbers(
    targets: dict[str, str],
    people: dict[str, float],
    rare: RareAnswers,
    fields: GroupFields,
    limits: Limits,
) -> None:
    """Raise a question if the groups would be so many numbers that they may be measurements."""
    keys = {*map(value_key, targets.values()), *rare.forgotten}
    numbers = {key: read_number(key, _NUMBER) for key in keys}
    numbers = {key: number for key, number in numbers.items() if not math.isnan(number)}
    if len(numbers) <= _MAX_NUMERIC_CODES or fields.spec.waives("many_numbers", fields.name):
        return
    # The cut is at the middle one of the values that enough people have for them to be named.
    common = [number for key, number in numbers.items() if people.get(key, 0) >= MIN_PEOPLE]
    cut = round(median_high(common or numbers.values()))
    choices = [choice(f"They are measurements: cut them at {cut}", bands={fields.name: [cut]})]
    if len(keys) <= limits.groups:
        choices.append(waiving("They are codes, one for each group", "many_numbers", fields.name))
    message = (
        f"Column {quote(fields.name)} holds {len(numbers)} different numbers. Is each a group, or "
        "should they be cut into bands? Any cuts may be given."
    )
    raise QuestionsError([question("many_numbers", [fields.name], message, *choices)])


def _require_a_few_groups(
    count: int, rare: RareAnswers, fields: GroupFields, limits: Limits
) -> None:
    """Refuse a column that has more groups than the limit, or fewer than two."""
    name = quote(fields.name)
    limits.check("groups", count, f"Column {name}", "Pool some with merge_groups.")
    if count < 2:
        field = "merge_groups" if fields.pools else "bands" if fields.cuts else "sensitive"
        how_many = "only one group" if count else "no groups"
        if rare.people:
            how_many += f" of {MIN_PEOPLE} people or more. Smaller ones must be listed in groups"
        raise InputError(f"{field}: column {name} has {how_many}. A gap needs at least two.")
