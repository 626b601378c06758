"""A report as one self-contained HTML page."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.pages import experiments, finding, numbers, plots, search
from app.pages.terms import GAP_NAMES, Terms
from app.pages.verdict import explain_verdict
from core.fairness.drivers import UNEXPLAINED
from core.report.experiment import METRICS, ExperimentReport
from core.report.ll144 import DETAILS, corrected_tables
from core.report.types import Report

Layout = Literal["standard", "ll144"]
_templates = Environment(
    loader=PackageLoader("app.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_templates.globals.update(
    experiments=experiments,
    finding=finding,
    numbers=numbers,
    plots=plots,
    search=search,
    explain_verdict=explain_verdict,
    corrected_tables=corrected_tables,
    DETAILS=DETAILS,
    GAP_NAMES=GAP_NAMES,
    UNEXPLAINED=UNEXPLAINED,
    METRICS=METRICS,
)
_templates.filters.update(
    points=numbers.points,
    percent=numbers.percent,
    ratio=numbers.ratio,
    count=numbers.whole,
    band=numbers.band,
)


@dataclass(frozen=True)
class Filed:
    """A report, with the job that it came from."""

    report: Report | ExperimentReport
    job_id: str
    dataset_id: str
    finished_at: datetime

    @property
    def title(self) -> str:
        if isinstance(self.report, ExperimentReport):
            return str(self.report.settings.get("name", "Experiment"))
        return Terms(self.report).title

    def file_name(self, part: str | None, extension: str) -> str:
        """Of plain letters and digits, so that it is safe in a header and on any disk."""
        plain = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode()
        words = [*re.findall(r"[a-z0-9]+", plain.lower()[:60]), part, self.job_id[:8]]
        return f"{'-'.join(filter(None, words))}.{extension}"


def render_report(filed: Filed, layout: Layout = "standard", *, with_links: bool = False) -> str:
    """`with_links` is for a page that is opened by its link, and can lead to its other forms."""
    report = filed.report
    context = {"filed": filed, "report": report, "layout": layout, "with_links": with_links}
    if isinstance(report, ExperimentReport):
        return _templates.get_template("experiment.html").render(context)
    page = "ll144.html" if layout == "ll144" else "report.html"
    return _templates.get_template(page).render(context, terms=Terms(report))


def render_refusal(reason: str) -> str:
    return _templates.get_template("refusal.html").render(reason=reason)
