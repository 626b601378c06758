"""Read a table's sensitive columns into an `Attribute`, which holds each row's answers.

A cell is *clean* if it is marked as true and free to use, and otherwise *private*. Under the *joint
mechanism* a row's private cells are randomized together, into a set of combinations of values. So
in a file that is already randomized that way, each private cell lists several values.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools, Ints, sample_rows
from core.datasets.attribute import Attribute
from core.datasets.spec import DatasetSpec
from core.datasets.values import read_flags
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.ingest.prepare.bands import banded
from core.ingest.prepare.probabilities import with_probabilities
from core.ingest.prepare.schema import GroupSchema, PopulationSchema
from core.ingest.prepare.sheet import Sheet
from core.ingest.protect.joint import (
    answering_with,
    as_joint_columns,
    read_sets,
    split_sets,
    with_one_draw_per_person,
)
from core.limits import Limits
from core.tables.cells import Rule, value_key
from core.tables.columns import Values, read_values
from core.tables.names import find_columns, quote, rekey_by_column

_MAX_VALUES = 1_000
"""The most distinct values that a column may have before merging. It is enough for every country,
or every age in years."""


@dataclass(frozen=True)
class SensitiveCells:
    """A table's sensitive columns, both before and after their values are merged into groups."""

    codes: list[Ints]
    """For each column, each row's index among its schema's `values`, or UNKNOWN."""
    attribute: Attribute
    """The file's answers, as merged groups. Nothing has been randomized since it was read."""
    warnings: list[str]


def sensitive_values(
    sheet: Sheet, spec: DatasetSpec, name: str, limits: Limits
) -> tuple[Values, Ints | None]:
    """Return a sensitive column's distinct values. True numbers are put in their `bands` first.

    Where cells list sets, each listed value is read as a cell, and its row is returned too.
    """
    names = find_columns(spec.sensitive, sheet.table, "sensitive")
    cuts = rekey_by_column(spec.bands, names, "bands must name sensitive columns").get(name)

    def limit(count: int) -> None:
        if count > _MAX_VALUES:
            advice = "If it holds numbers, give bands."
            limits.check("groups", count, f"Column {quote(name)}", advice)

    def read() -> tuple[Values, Ints | None]:
        cells, rows = sheet.table[name], None
        if _holds_sets(spec):
            cells, rows = split_sets(cells)
        if cuts and spec.mode != "randomized":
            rule = Rule("number", decimal=spec.decimal or ".", bounds=True)
            cells = banded(name, cells, cuts, rule, spec.unknown_values)
        # A column of names or amounts is refused from a sample, before its spellings are listed.
        sample = cells.gather(sample_rows(len(cells), 10 * _MAX_VALUES)).cast(str)
        limit(sample.str.strip_chars().str.to_lowercase().n_unique())
        values = read_values(cells)
        limit(len(values.keys))
        return values, rows

    return sheet.once(("sensitive", name, *(cuts or ())), read)


def clean_flags(sheet: Sheet, spec: DatasetSpec, sampling: Sampling) -> Bools:
    """Return whether each cell is clean, with a column for each sensitive column."""

    def read() -> Bools:
        clean = np.full((sampling.rows, len(spec.sensitive)), spec.mode == "clean")
        if flags := find_columns(spec.clean_column, sheet.table, "clean_column"):
            clean[:] = np.column_stack(
                [read_flags(name, sheet.table[name], "clean_column", sampling) for name in flags]
            )
        return clean

    return sheet.once("clean flags", read)


def read_sensitive(
    sheet: Sheet, schema: PopulationSchema, sampling: Sampling, limits: Limits
) -> SensitiveCells:
    """Give each row its answer in each sensitive column, and any probabilities of the groups."""
    spec = schema.spec
    clean = clean_flags(sheet, spec, sampling)
    columns = [groups.column for groups in schema.sensitive]
    columns = as_joint_columns(columns) if spec.is_joint else columns
    codes, answers, listed = [], [], []
    for groups, is_clean in zip(schema.sensitive, clean.T, strict=True):
        values, rows = sensitive_values(sheet, spec, groups.column.name, limits)
        codes.append(_code_cells(values, groups, is_clean if rows is None else is_clean[rows]))
        # UNKNOWN is -1, so it picks the last entry and stays as it is.
        answers.append(np.array([*groups.answers, UNKNOWN], dtype=np.int16)[codes[-1]])
        if rows is not None:
            listed.append((_indices_in_channel(groups)[codes[-1]], rows))

    if _holds_sets(spec):
        first_answers, sets = read_sets(columns, listed, clean)
        attribute = Attribute(columns, first_answers, clean, spec.disclosure)
        # The sets are private already, so the choice of a member needs no secret.
        attribute = answering_with(attribute, sets, np.random.default_rng(0).random)
        cells = SensitiveCells(list(attribute.answers.T), attribute, [])
    else:
        attribute = Attribute(columns, np.column_stack(answers), clean, spec.disclosure)
        cells = SensitiveCells(codes, attribute, _disagreements(attribute, spec, sampling))
        if spec.is_joint and sampling.people is not None:
            cells = _with_one_draw_each(cells, sampling.people)
    return replace(cells, attribute=with_probabilities(cells.attribute, sheet, schema))


def _holds_sets(spec: DatasetSpec) -> bool:
    """Return whether the file's private cells list jointly randomized sets."""
    return spec.is_joint and spec.mode == "randomized"


def _code_cells(values: Values, groups: GroupSchema, is_clean: Bools) -> Ints:
    """Return each cell's index among the schema's values, or UNKNOWN."""
    code_of = {value_key(value): code for code, value in enumerate(groups.values)}
    codes = np.array([code_of.get(key, UNKNOWN) for key in values.keys], np.int16)[values.codes]
    if drawn := len(groups.column.drawn_nonresponse):
        # A clean row's "no answer" was not randomized, so it is simply unknown.
        codes[is_clean & (codes >= len(groups.values) - drawn)] = UNKNOWN
    return codes


def _indices_in_channel(groups: GroupSchema) -> Ints:
    """Return each value's index when they are ordered group by group, as in
    `SensitiveColumn.answer_of_value`. UNKNOWN comes last, for the cells that have no value."""
    order = np.argsort(groups.answers, kind="stable")
    return np.append(np.argsort(order), UNKNOWN).astype(np.int16)


def _with_one_draw_each(cells: SensitiveCells, people: Ints) -> SensitiveCells:
    """Drop the private answers that would need a second joint draw for their person, and warn."""
    attribute = with_one_draw_per_person(cells.attribute, people)
    warnings = list(cells.warnings)
    if lost := np.count_nonzero((cells.attribute.answers != attribute.answers).any(axis=1)):
        warnings.append(
            "Each person is randomized once. These rows have other blanks or clean flags "
            f"than their person's fullest row, so their answers are unknown: {lost:,}."
        )
    return SensitiveCells(cells.codes, attribute, warnings)


def _disagreements(attribute: Attribute, spec: DatasetSpec, sampling: Sampling) -> list[str]:
    """Return a warning for each column in which some person's rows have different true values.

    Randomized answers differ by design, so they are not compared.
    """
    if sampling.people is None:
        return []
    truth = attribute.disclosed_only() if spec.mode == "randomized" else attribute
    warnings = []
    for column, answers in zip(truth.columns, truth.answers.T, strict=True):
        answered = answers >= 0
        people, answers = sampling.people[answered], answers[answered]
        answer_of_person = np.zeros(sampling.rows, dtype=answers.dtype)
        answer_of_person[people] = answers
        if count := len(np.unique(people[answer_of_person[people] != answers])):
            warnings.append(
                f"People whose rows disagree in {quote(column.name)}: {count:,}. Each row keeps "
                "its own value. If that is not expected, check person_column."
            )
    return warnings
