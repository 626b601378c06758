"""Every feature over HTTP and from the command line, at four sizes and three awkward shapes."""

import gzip
import os

import numpy as np
import polars as pl

from benchmarks.harness import heading, peak_memory, row, service, timed
from core.methods.fitting import FITS
from tests.support.tables import biased

FIELDS = {"mode": "simulate", "label": "y", "sensitive": "group", "epsilon": 2}
OPTIONS = [word for name, value in FIELDS.items() for word in (f"--{name}", value)]
AUDIT = {"prediction_column": "skill", "threshold": 0}
SHEET_ROWS = 50_000


def fourteen_columns(rows):
    rng = np.random.default_rng(1)
    texts = {
        f"kind{count}": pl.Series([f"kind number {n}" for n in range(count)]).gather(
            rng.integers(count, size=rows)
        )
        for count in (4, 9, 16, 40)
    }
    return biased(rows, extra=4).with_columns(**texts)


def many_values():
    shop = pl.Series(np.random.default_rng(1).integers(100_000, size=500_000)).cast(pl.String)
    return biased(500_000, extra=7).with_columns(shop="shop " + shop)


SHAPES = {
    "1,000": lambda: fourteen_columns(1_000),
    "50,000": lambda: fourteen_columns(50_000),
    "500,000": lambda: fourteen_columns(500_000),
    "5,000,000": lambda: fourteen_columns(5_000_000),
    "50,000 by 500 columns": lambda: biased(50_000, extra=494),
    "500,000 with 100,000 values": many_values,
    "200,000 in 16 groups": lambda: biased(200_000, groups=16),
}


def measure(deployment, table):
    api, file, found = deployment.api, deployment.folder / "table.any", {}

    def note(name, call, *arguments, **options):
        seconds, result = timed(call, *arguments, **options)
        found[name] = f"{seconds:.2f}"
        return result

    def command(*arguments):
        result = deployment.run(*arguments)
        assert result.returncode == 0, result.stderr

    writers = {
        "xlsx": table.write_excel if table.height * table.width <= 14 * SHEET_ROWS else None,
        "Parquet": table.write_parquet,
        "gzip": lambda path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)),
        "CSV": table.write_csv,
    }
    with peak_memory(deployment.worker, deployment.api_process) as peaks:
        for name, write in writers.items():
            found[f"Upload {name}"] = "-"
            if write:
                write(file)
                dataset = note(f"Upload {name}", api.dataset, file, **FIELDS)
        jobs = {}
        for method in FITS:
            settings = {"public_schema": "observed"} if method == "dp_margin" else {}
            jobs[method] = note(f"`{method}`", api.job, dataset, method=method, **settings)
        note("Audit a column", api.job, dataset, "audits", **AUDIT)
        note("Audit a stored model", api.job, dataset, "audits", job_id=jobs["fairsp"]["id"])
        note("Experiment of 2 runs", api.job, dataset, "experiments", methods=[{}], seeds=[1, 2])
        for method in ("fairsp", "calibrated"):
            note(
                f"`predict-file`, `{method}`", api.predict_file, jobs[method], file
            ).raise_for_status()
        note(
            "Predict 500 rows", api.predict, jobs["fairsp"], table.head(500).to_dicts()
        ).raise_for_status()
        note("JSON report", api.report, jobs["calibrated"])
        note("HTML report", api.get, jobs["calibrated"]["report_url"]).raise_for_status()
        note(
            "List jobs and datasets",
            lambda: [api.get(f"/v1/{kind}") for kind in ("jobs", "datasets")],
        )
        note("`fairsp train`", command, "train", file, *OPTIONS)
        note(
            "`fairsp audit`",
            command,
            "audit",
            file,
            *OPTIONS,
            "--prediction-column",
            "skill",
            "--threshold",
            0,
        )
        note("`fairsp predict`", command, "predict", jobs["fairsp"]["id"], file, "-o", "scores.csv")
        note(
            "`fairsp randomize`",
            command,
            "randomize",
            file,
            "noisy.csv",
            "--sensitive",
            "group",
            "--epsilon",
            1,
        )
    return found | {"Worker's peak MB": peaks[0], "API's peak MB": peaks[1]}


def main():
    """FAIRSP_SHAPES picks shapes by their place, as in 0,1,4."""
    places = os.environ.get("FAIRSP_SHAPES", ",".join(map(str, range(len(SHAPES)))))
    results = {}
    for name in np.take(list(SHAPES), list(map(int, places.split(",")))):
        with service(threads=os.cpu_count()) as deployment:
            results[name] = measure(deployment, SHAPES[name]())
    heading("Seconds, with one worker process that may use every core", "Rows", *results)
    for feature in results[name]:
        row(feature, *(seconds[feature] for seconds in results.values()))
