"""The rows that a job's report is about, with what its request asks of them."""

from core.datasets.dataset import Dataset
from core.datasets.regressors import control_design
from core.datasets.segments import Segments
from core.jobs.checks import find_controls, find_segment_column
from core.report.measured import MeasuredRows
from core.report.options import ReportOptions, find_references


def rows_to_measure(dataset: Dataset, options: ReportOptions) -> MeasuredRows:
    summary = dataset.summary
    controls, segment_column = (
        find_controls(summary, options),
        find_segment_column(summary, options),
    )
    return MeasuredRows(
        dataset.description,
        dataset.without_table(),
        references=find_references(options.reference_group, summary.sensitive),
        min_share=options.min_share,
        controls=control_design(dataset, controls) if controls else None,
        segments=Segments.of(dataset, segment_column) if segment_column else None,
    )
