"""A job's report: its fields, its tables and its page."""

import html
import os
from pathlib import Path
from typing import Any, Literal

from fairsp.connection import Connection
from fairsp.fields import Fields, with_attributes
from fairsp.tables import Library, read_csv

Layout = Literal["standard", "ll144"]
TableName = Literal["groups", "attributes", "drivers", "curve", "calibration"]
Verdict = Literal["met", "not_met", "inconclusive"]


def in_frame(page: str) -> str:
    """For a notebook. The frame keeps the page's styles to itself."""
    style = "width: 100%; height: 40rem; border: 0"
    return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Report(Fields):
    """Every field of the JSON report is an attribute. In a notebook it shows its page."""

    def __init__(self, connection: Connection, job_path: str, library: Library) -> None:
        super().__init__(with_attributes(connection.read(f"{job_path}/report")))
        self._connection, self._path, self._library = connection, job_path, library

    @property
    def verdict(self) -> Verdict | None:
        """None if no limit was given."""
        return self.get("verdict")

    def table(self, name: TableName = "groups", *, library: Library | None = None) -> Any:
        """A pandas table if the data came as one, and otherwise a polars table."""
        answer = self._connection.call("GET", f"{self._path}/report.csv", params={"table": name})
        return read_csv(answer.content, library or self._library, texts=["group", "segment"])

    def html(self, layout: Layout = "standard") -> str:
        return self._connection.call("GET", f"{self._path}/report.html?layout={layout}").text

    def save(self, path: str | os.PathLike[str], layout: Layout = "standard") -> None:
        """As one self-contained HTML file."""
        Path(path).write_text(self.html(layout), encoding="utf-8")

    def _repr_html_(self) -> str:
        return in_frame(self.html())

    def __repr__(self) -> str:
        return f"<Report of kind {self['kind']}, verdict {self.verdict}>"
