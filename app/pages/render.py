"""A report as one self-contained HTML page."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.pages import experiments, finding, monitor_plots, numbers, plots, search
from app.pages.terms import GAP_NAMES, Terms
from app.pages.verdict import explain_verdict
from core.datasets.summary import is_about_unused_column
from core.fairness.measures.drivers import UNEXPLAINED
from core.monitors.types import MonitorView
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
    monitor_plots=monitor_plots,
    numbers=numbers,
    plots=plots,
    search=search,
    is_about_unused_column=is_about_unused_column,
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


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(context)


def render_report(
    filed: Filed, layout: Layout = "standard", *, with_links: bool = False, **console: Any
) -> str:
    """`with_links` is for a page that is opened by its link, and can lead to its other forms.
    `console` is for one that is shown there."""
    report = filed.report
    context = {"filed": filed, "report": report, "layout": layout, "with_links": with_links}
    if isinstance(report, ExperimentReport):
        return render("experiment.html", **context, **console)
    page = "ll144.html" if layout == "ll144" else "report.html"
    return render(page, terms=Terms(report), **context, **console)


def render_monitor(monitor: MonitorView, *, with_links: bool = False) -> str:
    return render("monitor.html", monitor=monitor, with_links=with_links)


def render_refusal(reason: str) -> str:
    return render("refusal.html", reason=reason)
