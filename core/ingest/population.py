"""Work out who a table's rows are: how they were sampled, and which groups they are in.

Both an upload and the `fairsp randomize` command start here.
"""

from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.ingest.inspect.counts import refuse_undeclared_counts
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
    min_people: int = 0,
) -> tuple[SampledTable, SensitiveCells]:
    """Read the sampling columns and the sensitive columns of a table.

    Two omissions would give a false verdict, so they are looked for. A table of counts with no
    `count_column` is refused. If people recur with no `person_column`, that column is guessed, and
    the sensitive columns are read again with it.
    """
    mentioned = set(map(fold, [*spec.named_columns, *spec.include, *spec.categorical]))
    declared = [name for name in table if fold(name) in mentioned]
    if not (spec.count_column or spec.weight_column or spec.declared_person_column):
        refuse_undeclared_counts(table, declared)
    sampled = read_sampling(table, spec, conventions)
    if (people := sampled.sampling.count_people()) < min_people:
        what = "rows" if people == sampled.sampling.rows else "people"
        raise InputError(f"Too few {what}: the file has {people}, and {min_people} is the least.")
    sensitive = SensitiveCells.read(sampled.table, spec, sampled.sampling, limits)

    if not (spec.person_column or spec.count_column):
        candidates = {name: cells for name, cells in sampled.table.items() if name not in declared}
        if name := guess_person_column(candidates, sensitive.attribute, spec.mode == "randomized"):
            sampled = with_person_column(sampled, name)
            sensitive = SensitiveCells.read(sampled.table, spec, sampled.sampling, limits)
    if not spec.like:  # A later batch may lack a rare value.
        _check_include(spec, table, sensitive)
    return sampled, sensitive


def _check_include(spec: DatasetSpec, table: Table, sensitive: SensitiveCells) -> None:
    """Refuse an entry of `include` that is neither a column nor a value of a sensitive column."""
    values = [
        value for column in sensitive.columns for value in (*column.values, *column.unknown_values)
    ]
    valid_keys = {*map(value_key, values), *map(value_key, table)}
    for entry in spec.include:
        if value_key(entry) not in valid_keys:
            raise InputError(
                f"include: {quote(entry)} is no column, and no value of a sensitive column."
                + suggestion(entry, table)
            )
