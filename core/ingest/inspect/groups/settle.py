"""Sort each sensitive column's values into answers, and values that mean no answer.

Values are compared by their *key*, a normalized form of their text. If the file is already
randomized, a "no answer" such as "prefer not to say" may have been *drawn*: it was one of the
values that randomized response chose among. Those values make up the *channel*, and they must be
known exactly for the noise to be removed.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Ints
from core.datasets.spec import DatasetSpec, for_column
from core.datasets.values import quote_values
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.findings import Finding, choice, note
from core.ingest.inspect.choices import waiving
from core.ingest.inspect.groups.equal_chances import placeholder_rows
from core.ingest.inspect.groups.merging import GroupFields, merge_values
from core.ingest.inspect.groups.nonresponse import is_placeholder, non_answers
from core.ingest.prepare.bands import band_names
from core.ingest.prepare.probabilities import read_probabilities
from core.ingest.prepare.schema import GroupSchema, PopulationSchema
from core.ingest.prepare.sensitive import clean_flags, sensitive_values
from core.ingest.prepare.sheet import Sheet
from core.ingest.protect.rare_answers import RareAnswers, find_rare_answers
from core.limits import Limits
from core.privacy.randomized_response import other_probability
from core.tables.cells import BLANKS, MISSING_WORDS, value_key
from core.tables.columns import Values
from core.tables.names import find_columns, quote, quote_all

_NOT_DRAWN_P_VALUE = 0.001
"""The p-value under which a "no answer" is too rare to have been among the randomized values."""


@dataclass(frozen=True)
class _Cells:
    """One sensitive column of the file."""

    values: Values
    sampling: Sampling
    """Who its cells belong to."""
    private: Sampling
    """The same, for only the cells that are not marked as true."""
    private_codes: Ints
    """The index of each of those cells' values."""


def inspect_groups(
    sheet: Sheet, spec: DatasetSpec, sampling: Sampling, limits: Limits
) -> tuple[PopulationSchema, list[Finding]]:
    """Return a schema with each sensitive column's groups, and notes on how they were read."""
    names = find_columns(spec.sensitive, sheet.table, "sensitive")
    read = [sensitive_values(sheet, spec, name, limits) for name in names]
    fields = [GroupFields.of(spec, names, index) for index in range(len(names))]
    proxied = _find_proxied(spec, [values for values, _ in read], fields)
    clean = clean_flags(sheet, spec, sampling)
    schemas, notes = [], list[Finding]()
    for index, (values, rows) in enumerate(read):
        is_clean = clean[:, index] if rows is None else clean[rows, index]
        people = sampling if rows is None else sampling.take(rows)
        private = np.flatnonzero(~is_clean) if spec.mode == "randomized" else np.arange(0)
        cells = _Cells(values, people, people.take(private), values.codes[private])
        estimated = list(spec.probability_columns) if index == proxied else []
        schemas.append(_inspect_column(cells, fields[index], estimated, limits, notes))
    intersections = math.prod(len(schema.column.groups) for schema in schemas)
    limits.check("groups", intersections, "The intersection of the sensitive columns")

    without_estimate = None
    columns = list(spec.probability_columns.values())
    if columns and not spec.waives("equal_chances", columns[0]):
        without_estimate = placeholder_rows(read_probabilities(sheet, spec))
        if count := sampling.count_rows(without_estimate):
            message = (
                "Rows that give every group the same probability, as tools write for a name that "
                f"they cannot match, were read as having no estimate: {count:,}."
            )
            undo = waiving("They are real estimates", "equal_chances", columns[0])
            notes.append(note("equal_chances", columns, message, undo))
    return PopulationSchema(spec, None, schemas, proxied, without_estimate), notes


def _find_proxied(spec: DatasetSpec, values: list[Values], fields: list[GroupFields]) -> int | None:
    """Return the index of the sensitive column that any probabilities are for.

    It is the column that has the most of their groups as values, or failing that a blank one.
    """
    wanted = set(map(value_key, spec.probability_columns))

    def fit(index: int) -> tuple[int, bool]:
        keys = set(values[index].keys)
        return len(wanted & {*keys, *map(value_key, fields[index].pools)}), keys <= BLANKS

    return max(range(len(values)), key=fit) if wanted else None


def _inspect_column(
    cells: _Cells, fields: GroupFields, estimated: list[str], limits: Limits, notes: list[Finding]
) -> GroupSchema:
    """Return one column's schema, and add to `notes`. `estimated` are its groups that have
    probabilities, which exist even if nobody answered them."""
    spec, values, name = fields.spec, cells.values, quote(fields.name)
    randomized = spec.mode == "randomized"
    declared = {value_key(text): text.strip() for text in fields.declared or []}
    stated_unknown = set(map(value_key, spec.unknown_values))
    # A value that the user asks for by name is an answer. For a randomized file, `groups` lists the
    # channel, so a listed value need not be one.
    wanted = {*map(value_key, estimated), *fields.pooled_keys, *([] if randomized else declared)}
    wanted |= {key for key in values.keys if spec.waives("no_answer", key)}

    rare = RareAnswers()
    if spec.mode == "raw":
        bands = map(value_key, band_names(fields.cuts) if fields.cuts else [])
        named = {*wanted, *stated_unknown, *bands}
        rare = find_rare_answers(values, named, cells.sampling, unites_spellings=not declared)
    in_file = dict(zip(values.keys, values.names, strict=True))
    in_file = {key: text for key, text in in_file.items() if key not in BLANKS | rare.forgotten}
    texts = in_file | declared
    guessed = non_answers(texts.values()) | (MISSING_WORDS | {"none"} if declared else set())
    guessed -= wanted | stated_unknown | (declared.keys() & (MISSING_WORDS | {"none"}))
    unknown = {key: text for key, text in texts.items() if key in guessed | stated_unknown}
    if declared and (unlisted := in_file.keys() - declared.keys() - unknown.keys()):
        quoted = quote_values(values, sorted(map(values.keys.index, unlisted)), cells.sampling)
        raise InputError(
            f"groups: column {name} has values that are not listed: {quoted}. List them, or leave "
            "those cells blank."
        )
    possible = {key: text for key, text in (declared or in_file).items() if key not in BLANKS}
    if not randomized:  # There, one more value would change the channel.
        pools = set(map(value_key, fields.pools))
        possible = {value_key(g): g for g in estimated if value_key(g) not in pools} | possible
    answers = {key: possible[key] for key in sorted(possible.keys() - unknown.keys())}

    drawn = unknown.keys() & possible.keys() if randomized else set()
    if drawn and not declared:
        epsilon = for_column(spec.epsilon, fields.index) or 0
        drawn = _plausibly_drawn(drawn, set(answers), cells, epsilon)
    drawn_texts = [unknown[key] for key in sorted(drawn)]
    if shown := [text for key, text in unknown.items() if key in guessed]:
        listed = quote_all(shown)
        message = f"In column {name}, these were read as no answer, not as groups: {listed}."
        undo = (waiving(f"{quote(text)} is a group", "no_answer", text) for text in shown)
        notes.append(note("no_answer", [fields.name], message, *undo))
    for key in sorted(answers.keys() & (MISSING_WORDS | {"none"}) - wanted - declared.keys()):
        message = f"In column {name}, {quote(answers[key])} was read as a group."
        undo_it = choice("It means no answer", unknown_values=[answers[key]])
        notes.append(note("doubtful_group", [fields.name], message, undo_it))
    if drawn and not declared:
        message = (
            f"In column {name}, these were taken to be among the values that were randomized: "
            f"{quote_all(drawn_texts)}. If they were not, list the values that were in groups."
        )
        not_drawn = choice("They were not randomized", groups={fields.name: list(answers.values())})
        notes.append(note("no_answer_was_randomized", [fields.name], message, not_drawn))

    people = dict(
        zip(values.keys, cells.sampling.count_people_by(values.codes).tolist(), strict=True)
    )
    column, indices = merge_values(answers, people, drawn_texts, rare, fields, limits, notes)
    return GroupSchema(
        column, [*answers.values(), *drawn_texts], indices, list(unknown.values()), rare.forgotten
    )


def _plausibly_drawn(
    unknown: set[str], answers: set[str], cells: _Cells, epsilon: float
) -> set[str]:
    """Return the keys of the "no answer" values that took part in the randomization.

    Leaving one out would bias every estimate. So each is taken to have been drawn, apart from marks
    such as `--`, which no form offers, and any that is too rare for that.
    """
    people = cells.private.count_people_by(cells.private_codes).tolist()
    counts = dict.fromkeys(cells.values.keys, 0) | dict(
        zip(cells.values.keys, people, strict=False)
    )
    drawn = {key for key in unknown if not is_placeholder(key) and key not in MISSING_WORDS}
    for rarest in sorted(sorted(drawn), key=counts.__getitem__):
        channel = answers | drawn
        total = int(sum(counts[key] for key in channel))
        # Whatever the truth, each value of the channel is answered with at least this chance.
        min_chance = other_probability(epsilon, len(channel))
        if (
            not total
            or scipy.special.bdtr(int(counts[rarest]), total, min_chance) < _NOT_DRAWN_P_VALUE
        ):
            drawn.remove(rarest)
    return drawn
