"""`calibrated` with its selection rate held, its assurance, and the reasons for its decisions."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import polars as pl

from benchmarks.harness import all_cores, heading, points, row, simulated, timed
from core.model.runtime import Model
from tests.support.service import DATA, as_bytes
from tests.support.shapley import exact_reasons
from tests.support.tables import BIASED_FIELDS, biased

SEEDS, ASSURED_SEEDS = range(600, 610), range(600, 640)
SMALL_RACES = '{"race": {"Rest": ["AIAN", "NHOPI", "mix", "other"]}}'


def _tables():
    """Each with its upload's fields and its rate of the positive label."""
    census = pl.read_csv(DATA / "census.csv.gz", infer_schema_length=None).drop("salary", "sex")
    fields = {"label": "over_50k", "merge_groups": SMALL_RACES}
    yield "Census", census, fields, (census["over_50k"] == "yes").mean()
    hmda = pl.read_csv(DATA / "hmda.csv.gz").drop("sex")
    hmda = hmda.filter(pl.col("race").is_in(["White", "Black", "Asian"]))
    fields = {"label": "high_priced", "positive_label": "0"}
    yield "HMDA", hmda, fields, 1 - hmda["high_priced"].mean()


def _held(api, table, fields, rate, share, disclosure, seed):
    table = table.with_columns(told=np.random.default_rng([seed, 2]).random(len(table)) < share)
    fields = fields | {"clean_column": "told", "disclosure": disclosure, "seed": seed}
    dataset = api.dataset(table, mode="simulate", sensitive="race", epsilon=1, **fields)
    report = api.trained(dataset, max_gap=0.05, selection_rate=rate, test_fraction=0.5, seed=seed)
    found = report["performance"]
    gap = report["true_gaps"]["demographic_parity"]["value"]
    return found["accuracy"], gap, abs(found["selection_rate"] - rate)


def held_rate():
    heading("Asked for 5 points: accuracy / true gap / miss of the rate", "Data", "Clean", "Means")
    with all_cores() as deployment, ThreadPoolExecutor(2) as pool:
        for name, *data in _tables():
            for clean in ((1, "random"), (0.2, "random"), (0.2, "self_selected")):
                jobs = [pool.submit(_held, deployment.api, *data, *clean, seed) for seed in SEEDS]
                row(name, clean, points(*np.mean([job.result() for job in jobs], axis=0)))


def _assured(api, name, seed):
    if name == "four groups":
        dataset = api.dataset(biased(60_000, 4, seed=seed), **BIASED_FIELDS | {"seed": seed})
    else:
        dataset = simulated(api, name, seed=seed)
    report = api.trained(dataset, max_gap=0.1, assurance=0.9, test_fraction=0.5, seed=seed)
    gap, is_met = report["true_gaps"]["demographic_parity"]["value"], report["verdict"] == "met"
    return is_met, is_met and gap > 0.1, gap


def assurance():
    heading("Assurance 0.9 for 10 points", "Data", "Met / met and past the limit / true gap")
    with all_cores() as deployment, ThreadPoolExecutor(2) as pool:
        for name in ("adult", "meps", "four groups"):
            jobs = [pool.submit(_assured, deployment.api, name, seed) for seed in ASSURED_SEEDS]
            row(name, points(*np.mean([job.result() for job in jobs], axis=0)))


def reasons():
    heading("Four reasons on Adult", "Method", "First is exact's", "One row, ms", "100,000 rows, s")
    table = pl.read_csv(DATA / "adult.csv")
    rows, many = table.head(300), as_bytes(table.sample(100_000, with_replacement=True, seed=0))
    with all_cores() as deployment:
        api = deployment.api
        dataset = simulated(api, "adult")
        for method in ("calibrated", "fairsp"):
            job = api.job(dataset, method=method)

            def ask(some, job=job):
                body = {"rows": some.to_dicts(), "reasons": 4}
                return api.post(f"/v1/jobs/{job['id']}/predict", json=body).json()

            answer = ask(rows)
            exact = exact_reasons(Model(api.model(job)), rows, answer["reference"]["row"])
            first = np.array(
                [prediction["reasons"][0]["feature"] for prediction in answer["predictions"]]
            )
            one = median(timed(ask, rows.head(1))[0] for _ in range(50))
            seconds, _ = timed(
                lambda job=job: api.predict_file(job, many, reasons=4).raise_for_status()
            )
            row(method, f"{np.mean(first == exact):.1%}", f"{1_000 * one:.1f}", f"{seconds:.1f}")


def main():
    held_rate()
    assurance()
    reasons()
