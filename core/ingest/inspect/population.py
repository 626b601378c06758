"""Find who a table's rows are: how many people each stands for, who recurs, and their groups.

Both an upload and the `fairsp randomize` command start here.
"""

from dataclasses import dataclass, replace

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.findings import Finding
from core.ingest.inspect.counts import ask_about_counts
from core.ingest.inspect.groups.settle import inspect_groups
from core.ingest.inspect.people import find_people
from core.ingest.prepare.masses import with_masses
from core.ingest.prepare.probabilities import with_sensitive_column
from core.ingest.prepare.sampling import read_sampling
from core.ingest.prepare.schema import PopulationSchema
from core.ingest.prepare.sensitive import SensitiveCells, read_sensitive
from core.ingest.prepare.sheet import Sheet
from core.limits import Limits
from core.tables.cells import fold
from core.tables.columns import map_columns
from core.tables.infer import ColumnType, choose_types
from core.tables.names import find_column, find_columns, rekey_by_column


@dataclass(frozen=True)
class Population:
    """A table's people, read by the schema that was proposed for them."""

    sheet: Sheet
    schema: PopulationSchema
    sampling: Sampling
    sensitive: SensitiveCells | None
    """Their answers. It is None only for an inspection that names no sensitive column."""
    types: dict[str, ColumnType]
    """The type of each column to which the upload's fields give no role."""
    file_columns: list[str]
    findings: list[Finding]


def inspect_population(
    sheet: Sheet, spec: DatasetSpec, limits: Limits, min_people: int = 0
) -> Population:
    """Find the table's people and groups. Raise a question where the table cannot tell."""
    file_columns = list(sheet.table)
    sheet, spec = with_sensitive_column(with_masses(sheet, spec), spec)
    types = _types_of_other_columns(sheet, spec)
    columns = map_columns(sheet.read, types)
    ask_about_counts(sheet, columns, spec)

    def with_people(person_column: str | None) -> Population:
        sampling, _ = read_sampling(sheet, spec, person_column)
        if (people := sampling.count_people()) < min_people:
            unit = "rows" if people == sampling.rows else "people"
            raise InputError(
                f"Too few {unit}: the file has {people}, and {min_people} is the least."
            )
        schema, notes = inspect_groups(sheet, spec, sampling, limits)
        schema = replace(schema, person_column=person_column)
        cells = read_sensitive(sheet, schema, sampling, limits) if spec.sensitive else None
        return Population(sheet, schema, sampling, cells, types, file_columns, notes)

    named = spec.declared_person_column
    population = with_people(find_column(named, sheet.table, "person_column") if named else None)
    if spec.person_column or spec.declared_count_column or population.sensitive is None:
        return population
    if people := find_people(sheet, columns, population.sensitive.attribute, spec):
        population = with_people(people.columns[0])
        return replace(population, findings=[people, *population.findings])
    return population


def _types_of_other_columns(sheet: Sheet, spec: DatasetSpec) -> dict[str, ColumnType]:
    """Choose the type of each column that has no role, and tell it its `missing_values`."""
    named = set(map(fold, spec.named_columns))
    others = {name: cells for name, cells in sheet.table.items() if fold(name) not in named}
    categorical = find_columns(spec.categorical, sheet.table, "categorical")
    numeric = find_columns(spec.numeric, sheet.table, "numeric")
    types = choose_types(others, sheet.conventions, categorical, numeric)
    for name, values in rekey_by_column(spec.missing_values, sheet.table, "missing_values").items():
        if name in types:
            rule = replace(types[name].rule, missing=tuple(values))
            types[name] = replace(types[name], rule=rule)
    return types
