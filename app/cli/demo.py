"""`fairsp serve --demo`: train on the bundled sample through the HTTP API."""

import io

from rich.table import Table

from app.cli.client import Client
from app.cli.display import console, estimate
from app.pages.numbers import percent, points
from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.errors import FairSPError
from core.report.types import Report

_JOBS = ({"method": "fairsp"}, {"method": "calibrated", "max_gap": 0.1, "assurance": 0.9})


def run_demo(url: str, key: str, closing_lines: list[str]) -> None:
    try:
        _train_and_show(Client(url, key))
    except FairSPError as error:
        print(f"The demo failed: {error}")
    print("", *closing_lines, sep="\n", flush=True)


def _train_and_show(client: Client) -> None:
    fields = SAMPLE_FIELDS | {"name": "sample", "seed": 1}
    dataset = client.upload(io.BytesIO(sample_csv()), fields)
    jobs = [
        client.run("/v1/jobs", {"dataset_id": dataset["id"], "test_fraction": 0.5, **job})
        for job in _JOBS
    ]
    reports = [Report(**client.call("GET", f"/v1/jobs/{job['id']}/report").json()) for job in jobs]

    counts = dataset["counts"]
    console.print(
        f"Trained on {dataset['rows']:,} made-up loan applications. {counts['clean']:,} disclose "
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
        print(f"{job['method']} report: {job['report_url']}")
