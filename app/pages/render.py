"""Render reports and monitors as self-contained HTML pages, from the Jinja files in `templates/`.

Every template can use the globals and filters that are registered here. To add a section to the
report page, put one template in `templates/report/sections/`.
"""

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
from core.report.report import Report

Layout = Literal["standard", "ll144"]
"""A report's layout. `ll144` is for bias audits under New York City's Local Law 144."""
_templates = Environment(
    loader=PackageLoader("app.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_REPORT_SECTIONS = _templates.list_templates(
    filter_func=lambda path: path.startswith("report/sections/") and path.endswith(".html")
)
"""The templates that make up the body of the report page, sorted by path."""
_templates.globals.update(
    REPORT_SECTIONS=_REPORT_SECTIONS,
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
    """A finished report, with the ids and the date of the job that it came from."""

    report: Report | ExperimentReport
    job_id: str
    dataset_id: str
    finished_at: datetime

    @property
    def title(self) -> str:
        """The heading of the report's page."""
        if isinstance(self.report, ExperimentReport):
            return str(self.report.settings.get("name", "Experiment"))
        return Terms(self.report).title

    def file_name(self, part: str | None, extension: str) -> str:
        """Return a name for a download: the title, `part` (such as a table's name) and the start of
        the job's id.

        It has only plain letters, digits and hyphens, so that it is safe in a header and on any
        disk.
        """
        plain = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode()
        words = [*re.findall(r"[a-z0-9]+", plain.lower()[:60]), part, self.job_id[:8]]
        return f"{'-'.join(filter(None, words))}.{extension}"


def render(template: str, **context: Any) -> str:
    """Render the template at this path under `templates/`."""
    return _templates.get_template(template).render(context)


def render_report(
    filed: Filed, layout: Layout = "standard", *, with_links: bool = False, **console: Any
) -> str:
    """Return the page of a training job, an audit or an experiment.

    `with_links` is for a page that is opened by its link, and adds links to its download and its
    other layout. `console` is the extra context of a page that is shown in the console.
    """
    report = filed.report
    context = {"filed": filed, "report": report, "layout": layout, "with_links": with_links}
    if isinstance(report, ExperimentReport):
        return render("experiment/experiment.html", **context, **console)
    page = "report/ll144.html" if layout == "ll144" else "report/report.html"
    return render(page, terms=Terms(report), **context, **console)


def render_monitor(monitor: MonitorView, *, with_links: bool = False) -> str:
    """Return a monitor's page. `with_links` adds a link to download it."""
    return render("monitor/monitor.html", monitor=monitor, with_links=with_links)


def render_refusal(reason: str) -> str:
    """Return the page that says why a report's link cannot be opened."""
    return render("report/refusal.html", reason=reason)
