"""Say what an upload would find in a file, and keep nothing of it."""

from typing import IO

from core.datasets.spec import DatasetSpec, Mode
from core.datasets.summary import Column
from core.fields import Documented
from core.findings import Finding
from core.ingest.upload import inspect_upload
from core.limits import Limits


class InspectionFields(DatasetSpec):
    """An upload's fields, none of which is required."""

    mode: Mode = "clean"
    """As for an upload. Left out, the values are taken to be true."""

    def check_fields(self) -> None:
        """Refuse fields that contradict each other, but let the attribute go unnamed."""
        if self.sensitive or self.probability_columns:
            super().check_fields()
        elif faults := list(self._column_faults()):
            raise ValueError("; ".join(faults))


class Inspection(Documented):
    """What an upload of the file, with the same fields, would find."""

    rows: int
    columns: list[Column]
    """The type and the role that each column would get."""
    findings: list[Finding]


def inspect_file(file: IO[bytes], fields: InspectionFields, limits: Limits) -> Inspection:
    """Read a whole file, and return its columns and findings. Questions are among the findings.

    If the fields also have a fault, any questions are raised as an error, since they may cause it.
    """
    inspected, _ = inspect_upload(file, fields, limits)
    return Inspection(
        rows=inspected.sheet.sampling.rows,
        columns=inspected.schema.columns,
        findings=inspected.findings,
    )
