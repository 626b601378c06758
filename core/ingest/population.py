"""Who a table's rows are: how they were sampled, and which groups they are in."""

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.ingest.inspect.counts import ask_for_counts
from core.ingest.inspect.people import guess_person_column
from core.ingest.prepare.sampling import SampledTable, read_sampling, with_person_column
from core.ingest.prepare.sensitive import SensitiveCells
from core.limits import Limits
from core.tables.cells import fold, value_key
from core.tables.columns import Table
from core.tables.infer import Conventions
from core.tables.names import quote, suggestion


def read_population(
    table: Table,
    spec: DatasetSpec,
    conventions: Conventions,
    limits: Limits,
    fewest_people: int = 0,
) -> tuple[SampledTable, SensitiveCells]:
    spoken_for = set(map(fold, [*spec.named_columns, *spec.include, *spec.categorical]))
    settled = [name for name in table if fold(name) in spoken_for]
    if not (spec.count_column or spec.weight_column or spec.declared_person_column):
        ask_for_counts(table, settled)
    sampled = read_sampling(table, spec, conventions)
    if (people := sampled.sampling.count_people()) < fewest_people:
        what = "rows" if people == sampled.sampling.rows else "people"
        raise InputError(
            f"Too few {what}: the file has {people}, and {fewest_people} is the least."
        )
    sensitive = SensitiveCells.read(sampled.table, spec, sampled.sampling, limits)

    if not (spec.person_column or spec.count_column):
        free = {name: cells for name, cells in sampled.table.items() if name not in settled}
        if name := guess_person_column(free, sensitive.attribute, spec.mode == "randomized"):
            sampled = with_person_column(sampled, name)
            sensitive = SensitiveCells.read(sampled.table, spec, sampled.sampling, limits)
    if not spec.like:  # A later batch may lack a rare value.
        _check_include(spec, table, sensitive)
    return sampled, sensitive


def _check_include(spec: DatasetSpec, table: Table, sensitive: SensitiveCells) -> None:
    values = [value for own in sensitive.columns for value in (*own.values, *own.unknown_values)]
    known = {*map(value_key, values), *map(value_key, table)}
    for entry in spec.include:
        if value_key(entry) not in known:
            raise InputError(
                f"include: {quote(entry)} is no column, and no value of a sensitive column."
                + suggestion(entry, table)
            )
