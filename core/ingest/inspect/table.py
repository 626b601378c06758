"""Inspect a table: propose a schema, with a note on each thing that was done, and every question.

A step that cannot go on without an answer raises its question. The inspection then tries each
choice, and withdraws any that the table would refuse. It goes on as if the first had been taken, so
that the user gets all the questions at once.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.findings import Finding, QuestionsError
from core.ingest.inspect.choices import answered, completed
from core.ingest.inspect.columns import Inspected, inspect_columns
from core.ingest.inspect.population import Population, inspect_population
from core.ingest.prepare.sheet import Sheet
from core.limits import Limits

T = TypeVar("T", Inspected, Population)
_MIN_PEOPLE = 10
"""The fewest people that an upload may have: two groups, each just large enough to show."""
_TRIED_CHOICES = 4
"""How many of a question's choices are tried. Each takes a whole inspection, and only a list of
a label's values or of columns is longer."""


def inspect_table(sheet: Sheet, spec: DatasetSpec, limits: Limits) -> Inspected:
    """Return what the table means. Its schema is settled if no finding is a question."""

    def inspect(sheet: Sheet, spec: DatasetSpec) -> Inspected:
        return inspect_columns(inspect_population(sheet, spec, limits, _MIN_PEOPLE))

    return with_every_question(inspect, sheet, spec)


def with_every_question(
    inspect: Callable[[Sheet, DatasetSpec], T], sheet: Sheet, spec: DatasetSpec
) -> T:
    """Run an inspection to its end, and return its result with the questions before its notes."""

    def attempt(assumed: DatasetSpec) -> T | InputError:
        """Return the result with these fields, or else the question or fault that stops it."""
        conventions = replace(
            sheet.conventions, decimal=assumed.decimal, day_first=assumed.day_first
        )
        changed = conventions != sheet.conventions
        try:
            return inspect(replace(sheet, conventions=conventions) if changed else sheet, assumed)
        except InputError as error:
            return error

    questions: list[Finding] = []
    assumed, result = spec, attempt(spec)
    while isinstance(result, QuestionsError):
        (asked,) = result.findings
        if asked.message in (earlier.message for earlier in questions):
            raise RuntimeError(f"The first choice does not settle {asked.code}.")
        tried = [(c, attempt(answered(assumed, c))) for c in asked.choices[:_TRIED_CHOICES]]
        # If every choice fails, the fault lies elsewhere, and none of them is contradicted.
        tenable = [(c, outcome) for c, outcome in tried if not _is_fault(outcome)] or tried
        choices = [option for option, _ in tenable] + asked.choices[_TRIED_CHOICES:]
        questions.append(asked.model_copy(update={"choices": choices}))
        assumed, result = answered(assumed, choices[0]), tenable[0][1]

    if isinstance(result, InputError):
        # The fault may come of a wrong assumption, so any questions go first.
        if questions:
            raise QuestionsError([completed(asked, spec) for asked in questions])
        raise result
    findings = [completed(finding, spec) for finding in questions + result.findings]
    return replace(result, findings=findings)


def _is_fault(outcome: object) -> bool:
    """Return whether an attempt was refused, as opposed to finished or stopped by a question."""
    return isinstance(outcome, InputError) and not isinstance(outcome, QuestionsError)
