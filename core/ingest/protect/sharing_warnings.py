"""Warn the owner of a file about whatever in it gives the sensitive attribute away.

`fairsp randomize` changes only the sensitive cells. Another column, or the order of the rows, may
still reveal the true values to whoever receives the file.
"""

import numpy as np
import polars as pl

from core.datasets.spec import DatasetSpec
from core.datasets.summary import Exposure
from core.fairness.target import NO_LABEL
from core.ingest.inspect.screen import screen
from core.ingest.prepare.sampling import SampledTable
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.exposure import errors_removed_by
from core.ingest.protect.giveaways import Examiner, describe_giveaway, exposure_warnings
from core.tables.infer import Conventions, infer_columns
from core.tables.names import quote


def examine_file(
    sampled: SampledTable,
    sensitive: SensitiveCells,
    conventions: Conventions,
    spec: DatasetSpec,
    *,
    shuffled: bool,
) -> tuple[Exposure, list[str]]:
    """Test a file's other columns and its row order against the true values.

    Return how much the columns that passed reveal together, and a warning for each failure.
    `shuffled` says that the rows will be written in a random order.
    """
    attribute, sampling = sensitive.attribute, sampled.sampling
    rewritten = {column.name for column in attribute.columns}
    rewritten |= {name for name, role in sampled.roles.items() if role == "count"}
    others = {name: cells for name, cells in sampled.table.items() if name not in rewritten}
    typed = infer_columns(others, conventions, (), others)

    examiner = Examiner.of(attribute, sampling, len(typed), has_true_values=True)
    examined = {name: examiner.examine(column) for name, column in typed.items()}
    reasons = {
        name: describe_giveaway(removed)
        for name, (removed, _) in examined.items()
        if removed.gives_away
    }
    no_labels = np.full(sampling.rows, NO_LABEL)
    reasons |= screen(typed, sensitive, no_labels, sampling, spec, []).of_attribute
    warnings = [
        f"Column {quote(name)} gives the true values away, so remove it before sharing. {why}"
        for name, why in reasons.items()
    ]

    if not shuffled and sampling.counts is None:  # Counted rows are sorted afresh.
        order = examiner.levels(pl.Series(np.arange(sampling.rows, dtype=float)), ordered=True)
        if (removed := errors_removed_by(order, examiner.targets)).gives_away:
            warnings.append(
                "The row order gives the true values away, so write the file with --shuffle before "
                f"sharing. {describe_giveaway(removed)}"
            )
    exposure = examiner.exposure(
        {name: result for name, result in examined.items() if name not in reasons}
    )
    return exposure, warnings + exposure_warnings(exposure, "other")
