"""A job's report: its fields, its tables and its page."""

import html
import os
from pathlib import Path
from typing import Any, Literal

from fairsp.connection import Connection
from fairsp.fields import Fields, with_attributes
from fairsp.tables import Library, read_csv

Layout = Literal["standard", "ll144"]
"""A page's layout. `ll144` is for bias audits under New York City's Local Law 144."""
TableName = Literal["groups", "attributes", "drivers", "curve", "calibration"]
Verdict = Literal["met", "not_met", "inconclusive"]


def in_frame(page: str) -> str:
    """Wrap a page in an iframe for a notebook. The frame keeps the page's styles to itself."""
    style = "width: 100%; height: 40rem; border: 0"
    return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Report(Fields):
    """A finished job's report. Every field of its JSON is an attribute, and in a notebook it shows
    its page."""

    def __init__(self, connection: Connection, job_path: str, library: Library) -> None:
        super().__init__(with_attributes(connection.read(f"{job_path}/report")))
        self._connection = connection
        self._path = job_path
        self._library = library

    @property
    def verdict(self) -> Verdict | None:
        """Whether the model keeps to its fairness limit, or None if no limit was given."""
        return self.get("verdict")

    def table(self, name: TableName = "groups", *, library: Library | None = None) -> Any:
        """Fetch one of the report's tables.

        Unless `library` says otherwise, it is a pandas table if the data came as one, and otherwise
        a polars table.
        """
        answer = self._connection.call("GET", f"{self._path}/report.csv", params={"table": name})
        return read_csv(answer.content, library or self._library, text_columns=["group", "segment"])

    def html(self, layout: Layout = "standard") -> str:
        """Fetch the report's page, as self-contained HTML."""
        return self._connection.call("GET", f"{self._path}/report.html?layout={layout}").text

    def save(self, path: str | os.PathLike[str], layout: Layout = "standard") -> None:
        """Save the report's page as one self-contained HTML file."""
        Path(path).write_text(self.html(layout), encoding="utf-8")

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows."""
        return in_frame(self.html())

    def __repr__(self) -> str:
        return f"<Report of kind {self['kind']}, verdict {self.verdict}>"
