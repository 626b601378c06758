"""Inspect a table: propose a schema, with a note on each thing that was done, and every question.

A step that cannot go on without an answer raises its question. The inspection then starts again as
if the first choice had been taken, so that the user gets all the questions at once.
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


def inspect_table(sheet: Sheet, spec: DatasetSpec, limits: Limits) -> Inspected:
    """Return what the table means. Its schema is settled if no finding is a question."""

    def inspect(sheet: Sheet, spec: DatasetSpec) -> Inspected:
        return inspect_columns(inspect_population(sheet, spec, limits, _MIN_PEOPLE))

    return with_every_question(inspect, sheet, spec)


def with_every_question(
    inspect: Callable[[Sheet, DatasetSpec], T], sheet: Sheet, spec: DatasetSpec
) -> T:
    """Run an inspection to its end, and return its result with the questions before its notes."""
    questions: list[Finding] = []
    assumed = spec
    while True:
        conventions = replace(
            sheet.conventions, decimal=assumed.decimal, day_first=assumed.day_first
        )
        if conventions != sheet.conventions:
            sheet = replace(sheet, conventions=conventions)
        try:
            result = inspect(sheet, assumed)
        except QuestionsError as error:
            (asked,) = error.findings
            if asked in questions:
                raise RuntimeError(f"The first choice does not settle {asked.code}.") from None
            questions.append(asked)
            assumed = answered(assumed, asked.choices[0])
        except InputError:
            if not questions:
                raise
            # The fault may come of a wrong assumption, so the questions go first.
            raise QuestionsError([completed(asked, spec) for asked in questions]) from None
        else:
            findings = [completed(finding, spec) for finding in questions + result.findings]
            return replace(result, findings=findings)
