"""Warn the owner of a file about whatever in it gives the sensitive attribute away.

`fairsp randomize` changes only the sensitive cells. Another column, or the order of the rows, may
still reveal the true values to whoever receives the file.
"""

import numpy as np
import polars as pl

from core.datasets.attribute import Attribute
from core.datasets.summary import Exposure
from core.fairness.target import NO_LABEL
from core.ingest.inspect.columns import Screen
from core.ingest.inspect.population import Population
from core.ingest.protect.exposure import errors_removed_by
from core.ingest.protect.giveaways import Examiner, describe_giveaway, exposure_warnings
from core.tables.cells import fold
from core.tables.columns import map_columns
from core.tables.infer import choose_types
from core.tables.names import quote


def examine_file(
    population: Population, attribute: Attribute, *, shuffled: bool
) -> tuple[Exposure, list[str]]:
    """Test a file's other columns and its row order against the true values.

    Return how much the columns that passed reveal together, and a warning for each failure.
    `shuffled` says that the rows will be written in a random order.
    """
    sheet, sampling, spec = population.sheet, population.sampling, population.schema.spec
    rewritten = set(map(fold, [*spec.sensitive, spec.declared_count_column or ""]))
    others = {name: cells for name, cells in sheet.table.items() if fold(name) not in rewritten}
    screen = Screen(population, np.full(sampling.rows, NO_LABEL))
    screened = map_columns(screen.test, choose_types(others, sheet.conventions))
    examiner = Examiner.of(attribute, sampling, len(others), has_true_values=True)
    examined = {
        name: examiner.examine(result.column, result.is_serial) for name, result in screened.items()
    }
    reasons = {}
    for name, (removed, _) in examined.items():
        if removed.passes:
            reasons[name] = describe_giveaway(removed)
        if "copy_of_attribute" in screened[name].bars:
            reasons[name] = screened[name].bars["copy_of_attribute"]
    warnings = [
        f"Column {quote(name)} gives the true values away, so remove it before sharing. {why}"
        for name, why in reasons.items()
    ]

    if not shuffled and sampling.counts is None:  # Counted rows are sorted afresh.
        order = examiner.levels(pl.Series(np.arange(sampling.rows, dtype=float)), ordered=True)
        if (removed := errors_removed_by(order, examiner.targets)).passes:
            warnings.append(
                "The row order gives the true values away, so write the file with --shuffle before "
                f"sharing. {describe_giveaway(removed)}"
            )
    exposure = examiner.exposure(
        {name: result for name, result in examined.items() if name not in reasons}
    )
    return exposure, warnings + exposure_warnings(exposure, "other")
