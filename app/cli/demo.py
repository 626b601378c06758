"""`fairsp serve --demo`: train on the bundled sample through the HTTP API."""

from typing import Any

from rich.table import Table

from app.cli.display import console, estimate
from app.pages.numbers import percent, points
from core.report.types import Report
from fairsp import Client, FairSPError

_JOBS: tuple[dict[str, Any], ...] = (
    {"name": "Sample: the paper's method", "method": "fairsp"},
    {"name": "Sample: a gap within 10 points", "max_gap": 0.1, "assurance": 0.9},
)


def run_demo(url: str, key: str, closing_lines: list[str]) -> None:
    try:
        _train_and_show(Client(url, key, progress=False))
    except FairSPError as error:
        print(f"The demo failed: {error}")
    print("", *closing_lines, sep="\n", flush=True)


def _train_and_show(client: Client) -> None:
    if any(client.datasets(limit=1)) or any(client.jobs(limit=1)):
        print("The project has work in it already, so the sample was not added.")
        return
    dataset = client.add_sample()
    jobs = [client.train(dataset, test_fraction=0.5, **job) for job in _JOBS]
    reports, counts = [Report(**job.report) for job in jobs], dataset.counts

    console.print(
        f"Trained on {dataset.rows:,} made-up loan applications. {counts['clean']:,} disclose "
        f"their sex, and\n{counts['private']:,} randomize it at epsilon 1. "
        "The gap in approval rates, in points:"
    )
    table = Table("Model", "Accuracy", "Gap (95% interval)", "Naive gap", "True gap")
    if baseline := reports[0].baseline:
        gap = baseline.gaps.demographic_parity
        table.add_row(
            "unconstrained", percent(baseline.performance.accuracy), estimate(gap, points)
        )
    for report in reports:
        table.add_row(
            report.run.method,
            percent(report.performance.accuracy),
            estimate(report.gaps.demographic_parity, points),
            points(report.naive_gaps.demographic_parity.value),
            points(report.true_gaps.demographic_parity.value if report.true_gaps else None),
        )
    console.print(table)
    print("calibrated was asked to keep its whole interval within 10 points.")
    print("The naive gap is what other tools would print.\n")
    for job in jobs:
        print(f"{job.method} report: {job.report_url}")
