"""A monitor's false alarms and delays, and the time that it takes to read."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import polars as pl

from benchmarks.harness import all_cores, heading, row, timed
from core.monitors.drift import DriftDetector, Profile
from tests.support.monitored import SMALL_GROUP, YEARS
from tests.support.service import ALL_DATA, DATA
from tests.support.tables import audited, biased, prepared


def alarms(runs=2_000):
    heading(f"52 batches, {runs:,} runs", "Model", "False alarm", "Batches to catch 1, 2, 4 errors")
    for name, year in (YEARS | {"A group of six people a batch": SMALL_GROUP}).items():
        rng = np.random.default_rng(0)
        shifts = (1, 2) if year is SMALL_GROUP else (1, 2, 4)
        delays = (f"{year.median_delay(runs // 4, rng, shift):g}" for shift in shifts)
        row(name, f"{year.false_alarms(runs, rng):.1%}", ", ".join(delays))


def drift(runs=20):
    heading(f"Unchanged data, {runs} runs of 52 batches", "Data", "Rows a batch", "Runs in alarm")
    for file, rows in (("adult.csv", 300), ("census.csv.gz", 3_000), ("hmda.csv.gz", 1_000)):
        table, rng = pl.read_csv(DATA / file, infer_schema_length=None), np.random.default_rng(0)
        fields = ALL_DATA[file][0]
        dataset = prepared(
            table.with_columns(chosen=rng.random(len(table)) < 0.4), mode="clean", **fields
        )
        in_alarm = 0
        for _ in range(runs):
            first, *later = (dataset.take(rng.integers(len(table), size=rows)) for _ in range(53))
            comparer = DriftDetector(
                Profile.of(first, audited(first, prediction_column="chosen")), []
            )
            in_alarm += any(comparer.features(batch, needs_all=False)[1] for batch in later)
        row(file, f"{rows:,}", in_alarm)


def reading(batches=1_000):
    heading(f"A monitor of {batches:,} batches, five groups and 14 features", "Call", "Seconds")
    with all_cores() as deployment, ThreadPoolExecutor(4) as pool:
        api = deployment.api

        def upload(seed, **fields):
            table = biased(1_000, 5, seed, extra=6).with_columns(chosen=pl.col("skill") > 0)
            return api.dataset(table, **fields)

        first = upload(0, mode="clean", sensitive="group", label="y")
        job = api.job(first, "audits", prediction_column="chosen", max_gap=0.3)
        path = "/v1/monitors/" + api.post("/v1/monitors", json={"job_id": job["id"]}).json()["id"]

        def add(seed):
            body = {"dataset_id": upload(seed, like=first["id"])["id"]}
            return api.ended(api.post(f"{path}/batches?wait=60", json=body))

        list(pool.map(add, range(1, batches)))
        row("Upload and add one more", f"{timed(add, batches)[0]:.3f}")
        for name, url in (
            ("Read", path),
            ("List", "/v1/monitors"),
            ("Page", f"{path}/report.html"),
        ):
            times = [timed(api.get, url)[0] for _ in range(9)]
            row(name, f"{median(times):.3f}")


def main():
    alarms()
    drift()
    reading()
