"""A report as one self-contained HTML page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.pages import plots, wording
from core.report.experiment import METRICS, ExperimentReport
from core.report.types import Report

_templates = Environment(
    loader=PackageLoader("app.pages"),
    autoescape=True,
    undefined=StrictUndefined,
)
_templates.globals.update(wording=wording, plots=plots, METRICS=METRICS)
_templates.filters.update(
    points=wording.points, percent=wording.percent, ratio=wording.ratio, count="{:,}".format
)


def render_report(report: Report | ExperimentReport) -> str:
    page = "experiment.html" if isinstance(report, ExperimentReport) else "report.html"
    return _templates.get_template(page).render(report=report)
