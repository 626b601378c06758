"""Say what an upload would find in a file, and keep nothing of it."""

from typing import IO

from core.datasets.spec import DatasetSpec, Mode
from core.datasets.summary import Column
from core.fields import Documented
from core.findings import Finding
from core.limits import Limits


class InspectionFields(DatasetSpec):
    """An upload's fields, none of which is required."""

    mode: Mode = "clean"
    """As for an upload. Left out, the values are taken to be true."""


class Inspection(Documented):
    """What an upload of the file, with the same fields, would find."""

    rows: int
    columns: list[Column]
    """The type and the role that each column would get."""
    findings: list[Finding]


def inspect_file(file: IO[bytes], fields: InspectionFields, limits: Limits) -> Inspection:
    """Read a whole file, and return its columns and findings. Questions do not raise an error."""
    raise NotImplementedError
