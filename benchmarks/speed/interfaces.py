"""The same work through each way in: HTTP, the Python client, the command line and the console."""

import os
import re
import warnings

import httpx
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import heading, row, service, timed
from fairsp import Client
from tests.support.service import KEY

SIZES = (1_000, 50_000, 1_000_000)
UPLOAD = {"mode": "clean", "sensitive": "race", "label": "repaid", "favorable_label": "yes"}
UPLOAD |= {"exclude": "score"}
AUDIT = {"prediction_column": "score", "threshold": 600, "max_gap": 0.05}
DETAILS = {"controls": ["income"], "segment_column": "branch", "drivers": True}
SEARCH = {"champion_column": "score", "champion_threshold": 600, "max_gap": 0.05}
MOST_EXPLAINED = 50_000


def loans(rows, seed=0):
    """Five unequal groups, amounts with long tails and blanks, a date and a wide category."""
    rng = np.random.default_rng([seed, rows])
    race = rng.choice(5, rows, p=[0.55, 0.2, 0.15, 0.07, 0.03])
    income, debts = rng.lognormal(10.6 - 0.1 * race, 0.5), rng.poisson(1 + 0.2 * race)
    merit = 1.5 * np.log(income / 35_000) - 0.4 * debts + 0.8

    def named(stem, codes):
        return stem + " " + pl.Series(codes).cast(pl.String)

    columns = {
        "race": named("race", race),
        "income": pl.Series(income.round(-2)).set(pl.Series(rng.random(rows) < 0.05), None),
        "debts": debts,
        "savings": rng.pareto(1.5, rows).round(2) * 900,
        "employer": named("firm", rng.zipf(1.4, rows) % 3_000),
        "branch": named("branch", (race + rng.integers(6, size=rows)) % 8),
        "opened": pl.Series(rng.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date),
        "score": (600 + 50 * merit + rng.normal(0, 30, rows)).round(),
        "repaid": pl.Series(["no", "yes"]).gather((rng.logistic(size=rows) < merit).astype(int)),
    }
    return pl.DataFrame(columns)


def over_http(deployment, files):
    api, (first, batch, scored) = deployment.api, files
    dataset = api.dataset(first, **UPLOAD)
    yield "Upload"
    api.audited(dataset, **AUDIT)
    yield "Audit"
    api.audited(dataset, **AUDIT, **DETAILS)
    yield "Audit with controls, segments and drivers"
    model = api.job(dataset, **SEARCH)
    yield "Search for an alternative"
    api.predict_file(model, batch).raise_for_status()
    yield "Score a file"
    api.predict_file(model, scored, reasons=4).raise_for_status()
    yield f"The same with reasons, up to {MOST_EXPLAINED:,} rows"
    monitor = api.monitor(model)
    api.add_batch(monitor, batch)
    api.watched(monitor)
    yield "Upload and monitor a batch"


def with_the_client(deployment, frames):
    client, (first, batch, scored) = Client(deployment.url, KEY), frames
    dataset = client.upload(first, **UPLOAD)
    yield
    yield client.audit(dataset, **AUDIT).report
    yield client.audit(dataset, **AUDIT, **DETAILS).report
    model = client.train(dataset, **SEARCH)
    yield
    yield model.predict(batch)
    yield model.predict(scored, reasons=4)
    yield client.monitor(model).add(batch)


def on_the_command_line(deployment, files):
    """It has no upload of its own, so the first figure is an upload with an audit."""

    def run(*words, **fields):
        options = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
        result = deployment.run(*words, *options)
        assert result.returncode == 0, result.stderr

    first, batch, scored = files
    yield run("audit", first, **UPLOAD, **AUDIT)
    yield run("audit", dataset="latest", **AUDIT)
    details = {"controls": "income", "segment_column": "branch"}
    yield run("audit", "--drivers", dataset="latest", **AUDIT, **details)
    yield run("train", dataset="latest", **SEARCH)
    yield run("predict", "latest", batch, output="scores.csv")
    yield run("predict", "latest", scored, output="scores.csv", reasons=4)
    deployment.api.monitor({"id": "latest"})
    yield run("monitor", "add", batch)


def in_the_console(deployment, files):
    """The requests that a browser makes, up to the page that it ends on."""
    browser = httpx.Client(base_url=deployment.url, follow_redirects=True, timeout=600)
    token = re.search(
        r'name="token" value="(\w+)"', browser.post("/sign-in", data={"key": KEY}).text
    )[1]

    def send(path, file=None, **fields):
        files = file and {"file": file.read_bytes()}
        page = browser.post(path, data={"token": token, **fields}, files=files).raise_for_status()
        while "data-follow" in page.text[:20_000]:
            job_path = page.url.path
            browser.get(f"{job_path}/progress", headers={"FairSP-Console": "1"})
            page = browser.get(job_path)
        return page.url.path

    (first, batch, scored), limit = files, {"limit": "gap", "points": 5}
    send("/console/datasets/preview", first)
    dataset = send("/console/datasets", first, **UPLOAD)
    yield
    audit = {"source": "column:score", "threshold": 600, **limit}
    yield send(f"{dataset}/audit", **audit)
    yield send(f"{dataset}/audit", **audit, **DETAILS)
    model = send(f"{dataset}/search", **SEARCH, **limit)
    yield
    yield send(f"{model}/score-file", batch)
    yield send(f"{model}/score-file", scored, reasons="true")
    yield send(send(model.replace("jobs", "monitors/new")) + "/batches", batch)


def each_step(steps):
    """Its name, and its seconds."""
    while (step := timed(next, steps, StopIteration))[1] is not StopIteration:
        yield step[::-1]


def main():
    warnings.simplefilter("ignore")
    found = {}
    with service(threads=os.cpu_count()) as deployment:
        for rows in (SIZES[0], *SIZES):  # The first round only warms up.
            tables = [loans(rows), loans(rows, 1), loans(min(rows, MOST_EXPLAINED), 2)]
            files = [deployment.folder / f"{place}.csv" for place in range(3)]
            for table, file in zip(tables, files, strict=True):
                table.write_csv(file)
            names, times = zip(*each_step(over_http(deployment, files)), strict=True)
            others = (
                with_the_client(deployment, list(map(pd.read_csv, files))),
                on_the_command_line(deployment, files),
                in_the_console(deployment, files),
            )
            found[rows] = [times, *([seconds for _, seconds in each_step(way)] for way in others)]
    heading(
        "Seconds: HTTP / client with pandas / command line / console",
        "Rows",
        *(f"{n:,}" for n in found),
    )
    for place, name in enumerate(names):
        row(name, *(" / ".join(f"{way[place]:.1f}" for way in ways) for ways in found.values()))
