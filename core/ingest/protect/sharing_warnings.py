"""Tell a file's owner what gives the attribute away. Every other cell is passed on as it is."""

import numpy as np
import polars as pl

from core.datasets.spec import DatasetSpec
from core.datasets.summary import Exposure
from core.fairness.target import NO_LABEL
from core.ingest.inspect.screen import screen
from core.ingest.prepare.sampling import SampledTable
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.exposure import removed_by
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
    """What the harmless columns give away together, and a warning for each thing that is not."""
    attribute, sampling = sensitive.attribute, sampled.sampling
    rewritten = {column.name for column in attribute.columns}
    rewritten |= {name for name, role in sampled.roles.items() if role == "count"}
    others = {name: cells for name, cells in sampled.table.items() if name not in rewritten}
    typed = infer_columns(others, conventions, (), others)

    examiner = Examiner.of(attribute, sampling, len(typed), is_true=True)
    examined = {name: examiner.examine(column) for name, column in typed.items()}
    reasons = {n: describe_giveaway(found) for n, (found, _) in examined.items() if found.is_clear}
    no_labels = np.full(sampling.rows, NO_LABEL)
    reasons |= screen(typed, sensitive, no_labels, sampling, spec, []).of_attribute
    warnings = [
        f"Column {quote(name)} gives the true values away, so remove it before sharing. {why}"
        for name, why in reasons.items()
    ]

    if not shuffled and sampling.counts is None:  # Counted rows are sorted afresh.
        order = examiner.levels(pl.Series(np.arange(sampling.rows, dtype=float)), ordered=True)
        if (found := removed_by(order, examiner.targets)).is_clear:
            warnings.append(
                "The row order gives the true values away, so write the file with --shuffle before "
                f"sharing. {describe_giveaway(found)}"
            )
    exposure = examiner.exposure({n: own for n, own in examined.items() if n not in reasons})
    return exposure, warnings + exposure_warnings(exposure, "other")
