"""`fairsp serve --demo`: train on the bundled sample through the HTTP API, and print the results.

The sample is made-up loan applications. Some applicants *disclose* their true sex, and the others
*randomize* it: random noise is added to it for privacy. A *gap* is the difference between the
sexes' approval rates, in percentage points. The *naive* gap ignores the noise, and takes every
reported sex as true. The *true* gap is known because the noise is simulated.
"""

from typing import Any

from rich.table import Table

from app.cli.display import console, format_estimate
from app.pages.numbers import percent, points
from core.report.report import Report
from fairsp import Client, FairSPError

_JOBS: tuple[dict[str, Any], ...] = (
    {"name": "Sample: the paper's method", "method": "fairsp"},
    {"name": "Sample: a gap within 10 points", "max_gap": 0.1, "assurance": 0.9},
)
"""The settings of the demo's two training jobs, which show the two ways to train a fair model.

The first uses `fairsp`, the method of the research paper that the service is based on, and sets no
limit on the gap. The second names a limit, so it gets the method `calibrated`, which trains to one.
Its `assurance` asks for a 90% chance that the held-out rows show the gap to be within that limit.
"""


def run_demo(url: str, key: str, closing_lines: list[str]) -> None:
    """Run the demo against the service at `url`, and print `closing_lines` even if it fails."""
    try:
        _train_and_show(Client(url, key, progress=False))
    except FairSPError as error:
        print(f"The demo failed: {error}")
    print("", *closing_lines, sep="\n", flush=True)


def _train_and_show(client: Client) -> None:
    """Add the sample to an empty project, train on it, and print a table and the reports' links."""
    if any(client.datasets(limit=1)) or any(client.jobs(limit=1)):
        print("The project has work in it already, so the sample was not added.")
        return
    dataset = client.add_sample()
    jobs = [client.train(dataset, test_fraction=0.5, **settings) for settings in _JOBS]
    reports = [Report(**job.report) for job in jobs]
    counts = dataset.counts

    console.print(
        f"Trained on {dataset.rows:,} made-up loan applications. {counts['clean']:,} disclose "
        f"their sex, and\n{counts['private']:,} randomize it at epsilon 1. "
        "The gap in approval rates, in points:"
    )
    table = Table("Model", "Accuracy", "Gap (95% interval)", "Naive gap", "True gap")
    if baseline := reports[0].baseline:
        gap = baseline.gaps.demographic_parity
        table.add_row(
            "unconstrained", percent(baseline.performance.accuracy), format_estimate(gap, points)
        )
    for report in reports:
        table.add_row(
            report.run.method,
            percent(report.performance.accuracy),
            format_estimate(report.gaps.demographic_parity, points),
            points(report.naive_gaps.demographic_parity.value),
            points(report.true_gaps.demographic_parity.value if report.true_gaps else None),
        )
    console.print(table)
    print("calibrated was asked to keep its whole interval within 10 points.")
    print("The naive gap is what other tools would print.\n")
    for job in jobs:
        print(f"{job.method} report: {job.report_url}")
