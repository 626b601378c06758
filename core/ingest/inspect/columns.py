"""Decide, for each column that the upload gave no role, whether it is a feature and is stored.

A column is no feature if something *bars* it: it is an identifier, say, or a copy of the label or
of the attribute that people are compared by. Each bar has a note, and can be waived by itself. Most
barred columns are still stored, so that they can be audited. Text identifiers are not. Nor, in
`raw` and `randomized` mode, is anything that gives the attribute away (datasets.md, "What is never
a feature").
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Ints
from core.datasets.levels import Levels, screened_rows
from core.datasets.summary import CONSTANT, EMPTY, Column, Role, not_a_feature
from core.errors import InputError
from core.fairness.target import NO_LABEL
from core.findings import Finding, QuestionsError, choice, note
from core.ingest.inspect import identifiers
from core.ingest.inspect.choices import waiving
from core.ingest.inspect.copies import EXACT, LEAK, Original, estimates_attribute
from core.ingest.inspect.population import Population
from core.ingest.prepare.labels import read_labels
from core.ingest.prepare.schema import Schema
from core.ingest.prepare.sheet import Sheet
from core.ingest.protect.protection import GIVES_AWAY_CODE, protect
from core.ingest.protect.randomization_check import check_randomized
from core.tables.cells import Rule, fold, value_key
from core.tables.columns import map_columns
from core.tables.infer import ColumnType, TypedColumn, ask_convention
from core.tables.names import find_columns, quote, suggestion

_MIN_DISCLOSED = 50
"""The fewest people with a true answer among whom a copy of the truth is looked for. Among fewer,
some column of a wide table would match by chance."""
_UNWAIVABLE = ("empty", "constant")
"""The bars on columns from which no model could learn anything."""


@dataclass(frozen=True)
class Inspected:
    """What was found in a table."""

    sheet: Sheet
    """The table, with its weights and counts applied."""
    schema: Schema
    findings: list[Finding]
    warnings: list[str]
    """What the user should know that has no finding of its own."""


@dataclass(frozen=True)
class Screened:
    """One column, and what the tests found of it."""

    type: ColumnType
    column: TypedColumn
    levels: Levels | None
    """Its values on the sampled people. A text identifier has none."""
    bars: dict[str, str]
    """The reasons not to use it, by the code of each one's finding. The gravest comes last."""
    is_serial: bool
    """Whether its values look as if they were handed out, so that their digits may be codes."""
    has_codes: bool = False
    """Whether its numbers were read as categories."""


class Screen:
    """Tests columns against the attribute and the label, on one row each of many people."""

    def __init__(self, population: Population, labels: Ints) -> None:
        self._population, self._spec = population, population.schema.spec
        noisy = self._spec.mode == "randomized"
        self.rows = screened_rows(population.sampling, len(population.types), noisy=noisy)
        self._people = population.sampling.count_people()
        self.label = Original(np.where(labels[self.rows] == NO_LABEL, -1, labels[self.rows]))
        sensitive = population.sensitive
        self._attribute = sensitive.attribute.take(self.rows) if sensitive else None

    @cached_property
    def _sensitive(self) -> list[tuple[str, Original]]:
        """Each sensitive column's name and values. A randomized one is listed again with its true
        answers alone, since the truth may stand beside its own noisy version."""
        if self._population.sensitive is None or self._attribute is None:
            return []
        originals = []
        for column, codes, clean in zip(
            self._attribute.columns,
            self._population.sensitive.codes,
            self._attribute.clean.T,
            strict=True,
        ):
            originals.append((column.name, Original(codes[self.rows])))
            if self._spec.mode == "randomized" and clean.sum() >= _MIN_DISCLOSED:
                originals.append((column.name, Original(np.where(clean, codes[self.rows], -1))))
        return originals

    def copied_column(self, levels: Levels) -> str | None:
        """Return the name of the sensitive column that these values are a copy of, if any."""
        return next((name for name, values in self._sensitive if values.is_copied_by(levels)), None)

    def test(self, name: str, column_type: ColumnType) -> Screened:
        """Find all that bars one column, apart from what the upload waives."""
        spec, sheet = self._spec, self._population.sheet
        column = sheet.read(name, column_type)
        is_stated = fold(name) in map(fold, [*spec.categorical, *spec.numeric])
        is_text = column.rule.kind == "category"
        if is_text:
            is_serial = identifiers.is_text_identifier(column.cells, self.rows, self._people)
        else:
            is_serial = column.rule.kind == "number" and identifiers.are_serial(
                column.cells.gather(self.rows).to_numpy()
            )
        may_identify = not is_stated and not spec.waives("identifier", name)
        if is_text and is_serial and may_identify:
            reason = "It is an identifier or free text: nearly every row has its own value."
            return Screened(column_type, column, None, {"identifier": reason}, is_serial)

        levels = Levels.of(column.cells.gather(self.rows), column.rule)
        if may_identify and self._identifies(name, column, levels, is_serial):
            return Screened(
                column_type, column, levels, {"identifier": "It is an identifier."}, True
            )
        has_codes = (
            column.rule.kind == "number"
            and not is_stated
            # The people of one counted row share their label, whatever the column means.
            and self._population.sampling.counts is None
            and identifiers.are_codes(
                column.cells.gather(self.rows).to_numpy(), levels, self.label.codes
            )
        )
        if has_codes:
            column_type = ColumnType(Rule("category", missing=column.rule.missing))
            column, levels = sheet.read(name, column_type), replace(levels, ordered=False)
        bars = {
            code: reason
            for code, reason in self._bars(name, column, levels)
            if code in _UNWAIVABLE or not spec.waives(code, name)
        }
        return Screened(column_type, column, levels, bars, is_serial, has_codes)

    def _identifies(self, name: str, column: TypedColumn, levels: Levels, is_serial: bool) -> bool:
        """Return whether a column names rows or people. Numbers that move with the label, such as
        ranks in an exam, are measurements however they look."""
        is_person = name == self._population.schema.person_column
        if column.rule.kind != "number":
            return is_person and column.rule.kind == "category"
        numbers = column.cells.to_numpy()
        if identifiers.are_row_numbers(numbers):
            return True
        labels = np.where(self.label.codes < 0, np.nan, self.label.codes)
        is_key = is_person and not (np.nan_to_num(numbers[self.rows]) % 1).any()
        return (is_serial or is_key) and not identifiers.moves_with(levels, labels)

    def _bars(self, name: str, column: TypedColumn, levels: Levels) -> Iterator[tuple[str, str]]:
        """Yield the code and the reason of each thing that bars a column which is no identifier."""
        if len(levels.people) == 1 and column.cells.n_unique() == 1:
            is_empty = not levels.filled.any() and levels.ordered
            yield ("empty", EMPTY) if is_empty else ("constant", CONSTANT)
            return
        if self.label.follows_from(levels, LEAK):
            if len(levels.people) == 2 and self.label.follows_from(levels, EXACT):
                yield "copy_of_label", "It is a copy of the label."
            else:
                reason = "It gives the label away, so it is hardly known before the outcome."
                yield "gives_label_away", reason
        if copied := self.copied_column(levels):
            yield "copy_of_attribute", f"It is a copy of the sensitive column {quote(copied)}."
        elif self._attribute is not None and column.rule.kind == "number":
            numbers = column.cells.gather(self.rows).to_numpy()
            if estimates_attribute(name, numbers, levels, self._attribute):
                yield "estimate_of_attribute", "It is an estimate of the attribute."


def inspect_columns(population: Population) -> Inspected:
    """Give every column its role, and finish the schema."""
    sheet, spec, person = population.sheet, population.schema.spec, population.schema.person_column
    excluded = find_columns(spec.exclude, sheet.table, "exclude")
    labels = read_labels(sheet, spec, population.sampling).by_row
    screen = Screen(population, labels)
    screened = map_columns(screen.test, _settled_types(population, excluded))
    _check_waivers(population)

    # A found person's column is stored like an excluded one, so that finding it stops no job.
    dropped = {name for name, result in screened.items() if result.levels is None}
    exposure, warnings = None, list[str]()
    if spec.is_protected and population.sensitive:
        usable = {
            n: r.levels
            for n, r in screened.items()
            if r.levels and not r.bars and n not in excluded
        }
        check_randomized(population.sensitive, spec, screen.rows, usable, screen.label.codes)
        _refuse_label_that_is_a_copy(screen, population)
        dropped |= {name for name, result in screened.items() if "copy_of_attribute" in result.bars}
        dropped |= {name for name in screened if name == person and screened[name].bars}
        candidates = {n: (r.column, r.is_serial) for n, r in screened.items() if n not in dropped}
        protection = protect(
            candidates, labels, population.sensitive.attribute, population.sampling, spec
        )
        for name, reason in protection.giveaways.items():
            screened[name].bars[GIVES_AWAY_CODE] = reason
        dropped |= protection.giveaways.keys()
        exposure, warnings = protection.exposure, protection.warnings

    stored = {name: result for name, result in screened.items() if name not in dropped}
    roles = _declared_roles(population)
    if person in screened and "identifier" in screened[person].bars:
        roles[person] = "person"
    columns = [
        _describe(name, roles.get(name), screened.get(name), name in excluded)
        for name in population.file_columns
    ]
    schema = Schema(
        population.schema,
        columns,
        {name: result.type for name, result in stored.items()},
        [name for name, result in stored.items() if "identifier" in result.bars],
        exposure,
    )
    notes = [
        finding
        for name, result in screened.items()
        if name not in roles
        for finding in _notes(name, result, name in excluded)
    ]
    return Inspected(sheet, schema, population.findings + notes, warnings)


def _settled_types(population: Population, excluded: list[str]) -> dict[str, ColumnType]:
    """Return the columns' types. Ask about open ambiguous cells, unless no model will read them."""
    types = dict(population.types)
    for name, column_type in types.items():
        if column_type.is_open:
            if name not in excluded:
                raise QuestionsError([ask_convention(name, column_type.rule)])
            types[name] = ColumnType(Rule("category"))
    return types


def _check_waivers(population: Population) -> None:
    """Refuse an entry of `include` or `waive` that names no column, and no sensitive value."""
    spec, table = population.schema.spec, population.sheet.table
    if spec.like:  # A later batch may lack a column or a rare value.
        return
    values = [
        v for groups in population.schema.sensitive for v in groups.values + groups.unknown_values
    ]
    valid_keys = set(map(value_key, [*values, *table]))
    entries = [("include", entry) for entry in spec.include]
    entries += [("waive", entry.partition(":")[2]) for entry in spec.waive]
    for field, subject in entries:
        if value_key(subject) not in valid_keys or not subject:
            raise InputError(
                f"{field}: {quote(subject)} is no column, and no value of a sensitive column."
                + suggestion(subject, table)
            )


def _refuse_label_that_is_a_copy(screen: Screen, population: Population) -> None:
    """In `raw` mode, refuse a label whose values are the true attribute, unless that is waived."""
    spec = population.schema.spec
    if spec.mode != "raw" or not spec.label or spec.waives("copy_of_attribute", spec.label):
        return
    if copied := screen.copied_column(Levels(screen.label.codes + 1, 0, ordered=False)):
        raise InputError(
            f"label: it is a copy of the sensitive column {quote(copied)}, so storing it would "
            "keep the true values that raw mode protects. To store it all the same, name it in "
            "include."
        )


def _declared_roles(population: Population) -> dict[str, Role]:
    """Return the role of each column that the upload's fields name."""
    spec = population.schema.spec
    named: dict[Role, list[str | None]] = {
        "sensitive": [*spec.sensitive],
        "clean_flag": [*spec.clean_column],
        "probability": [*spec.probability_columns.values()],
        "label": [spec.label],
        "weight": [spec.weight_column],
        "count": [spec.declared_count_column],
        "cluster": [*spec.cluster_column],
        "person": [spec.declared_person_column],
    }
    return {
        name: role
        for role, names in named.items()
        for name in find_columns(filter(None, names), population.sheet.table, role)
    }


def _describe(name: str, role: Role | None, result: Screened | None, is_excluded: bool) -> Column:
    """Return a column's entry in the dataset's summary."""
    if result is None or role:
        is_number = role in ("weight", "count", "probability")
        return Column(
            name=name, type="number" if is_number else "category", role=role or "excluded"
        )
    reasons = list(result.bars.values())
    if is_excluded and result.bars.keys() <= {"identifier", *_UNWAIVABLE}:
        reasons.append("It is listed in exclude.")
    return Column(
        name=name,
        type="category" if result.column.rule.kind == "category" else "number",
        role="excluded" if reasons else "feature",
        reason=reasons[-1] if reasons else None,
    )


def _notes(name: str, result: Screened, is_excluded: bool) -> Iterator[Finding]:
    """Yield a note on each thing that was done with a column, unless the user excluded it
    anyway."""
    if is_excluded:
        return
    if result.has_codes:
        message = f"Column {quote(name)} holds codes in no order, so it is a category."
        yield note("looks_like_codes", [name], message, choice("It is a number", numeric=[name]))
    for code, reason in result.bars.items():
        undo = [] if code in _UNWAIVABLE else [waiving("Use it all the same", code, name)]
        yield note(code, [name], not_a_feature(name, reason), *undo)
