"""Probabilities in place of answers, and several columns randomized together."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.alternatives import SMALL_RACES
from benchmarks.harness import all_cores, heading, points, row, timed
from benchmarks.rivals import Rows, reductions
from tests.support.proxied import (
    COMPAS_AUDIT,
    COMPAS_FIELDS,
    compas,
    compas_ways,
    disclosing,
    with_probabilities,
)
from tests.support.service import DATA, as_bytes
from tests.support.tables import audited, biased, prepared


def _pool():
    return ProcessPoolExecutor(mp_context=get_context("spawn"))  # polars hangs in a fork.


def _group(report, name):
    return next(group for group in report.groups if group.name == name)


def _one_disclosure(way, seed):
    """The file is the population. Each draw samples its rows again, and then who discloses."""
    whole, rng = compas(), np.random.default_rng([seed, 7])
    low = whole.group_by("race").agg((pl.col("decile_score") < 5).mean())
    truth = dict(low.iter_rows())["Black"] - dict(low.iter_rows())["White"]
    table = whole[rng.integers(len(whole), size=len(whole))]
    table = disclosing(table, "race", compas_ways(table)[way], rng)
    found = []
    for fields in (COMPAS_FIELDS | {"probability_columns": {}}, COMPAS_FIELDS):
        report = audited(prepared(table, **fields), **COMPAS_AUDIT)
        difference = _group(report, "Black").difference
        found += [difference.value - truth, difference.low <= truth <= difference.high]
    return [*found, report.probabilities.assumption_fails]


def disclosure(draws=400):
    heading(
        f"Black minus White on COMPAS, {draws} draws: bias / RMSE / coverage",
        *("Who disclosed", "Blanks dropped", "Corrected", "The check fails"),
    )
    with _pool() as pool:
        for way in compas_ways(compas()):
            found = np.array(list(pool.map(_one_disclosure, [way] * draws, range(draws))), float)
            means, errors = found.mean(axis=0), np.sqrt((found**2).mean(axis=0))
            sides = (points(means[at], errors[at], means[at + 1]) for at in (0, 2))
            row(way, *sides, points(means[4]))


@cache
def _census():
    return pl.read_csv(DATA / "census.csv.gz", infer_schema_length=None)


def _gap(groups, decisions):
    return np.ptp([decisions[groups == group].mean() for group in np.unique(groups)])


def training(seeds=range(5)):
    heading(
        "Census, asked for 5 points, with probabilities: accuracy / true gap",
        *("Likeliest group is right", "calibrated, 5% disclosed", "calibrated, none disclosed"),
        *("fairsp, 5% disclosed", "Fairlearn on the likeliest group"),
    )
    small = json.loads(SMALL_RACES)["race"]["Rest"]
    table = _census().drop("salary", "sex")
    table = table.with_columns(pl.col("race").replace(dict.fromkeys(small, "Rest")))
    races, labels = table["race"].to_numpy(), (table["over_50k"] == "yes").to_numpy()
    frame = pd.DataFrame(table.drop("race", "over_50k").to_dict(as_series=False))
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    with all_cores() as deployment:
        for signal in (1, 2):
            found = []
            for seed in seeds:
                rng = np.random.default_rng([seed, 8])
                held = rng.random(len(table)) < 0.5
                full, columns = with_probabilities(table, "race", rng, signal, distortion=1.3)
                likeliest = full.select(columns.values()).to_numpy().argmax(axis=1)
                decisions = [
                    _decided(deployment.api, full, columns, held, share, rng, method)
                    for share, method in ((0.05, "calibrated"), (0, "calibrated"), (0.05, "fairsp"))
                ]
                rival = Rows(frame[~held], labels[~held].astype(int), likeliest[~held], None, None)
                decisions.append(reductions(rival, 0.05)(frame[held]) == 1)
                found.append(
                    [
                        ((decided == labels[held]).mean(), _gap(races[held], decided))
                        for decided in decisions
                    ]
                )
            right = np.mean(np.array(list(columns))[likeliest] == races)
            row(f"{right:.0%}", *(points(*figures) for figures in np.mean(found, axis=0)))


def _decided(api, table, columns, held, share, rng, method):
    fields = {"label": "over_50k", "sensitive": "race", "probability_columns": json.dumps(columns)}
    told = disclosing(table, "race", share, rng).with_columns(held=held)
    dataset = api.dataset(told, mode="clean", exclude="held", **fields)
    job = api.job(dataset, method=method, max_gap=0.05, test_column="held")
    answer = api.predict_file(job, as_bytes(table.filter(held).drop("race")))
    return (pl.read_csv(answer.content)["label"] == "yes").to_numpy()


def _one_mechanism(mechanism, seed):
    whole, rng = _census().select("race", "sex", "over_50k"), np.random.default_rng([seed, 9])
    rates = whole.group_by("race", "sex").agg((pl.col("over_50k") == "yes").mean())
    rates = {f"{race} & {sex}": rate for race, sex, rate in rates.iter_rows()}
    dataset = prepared(
        whole[rng.integers(len(whole), size=len(whole))],
        mode="simulate",
        sensitive=["race", "sex"],
        epsilon=[1 if mechanism == "joint" else 0.5],
        mechanism=mechanism,
        clean_ratio=0,
        seed=seed,
    )
    report = audited(dataset, prediction_column="over_50k", reference_group="white & male")
    difference = _group(report, "black & female").difference
    truth = rates["black & female"] - rates["white & male"]
    shown = [(g.selection_rate, rates[g.name]) for g in report.groups]
    covered = [
        estimate.low <= rate <= estimate.high
        for estimate, rate in shown
        if estimate.value is not None
    ]
    # An interval that cannot be given is the whole range.
    low, high = (-1, 1) if difference.value is None else (difference.low, difference.high)
    return high - low, difference.value is None, low <= truth <= high, sum(covered), len(covered)


def joint(draws=300):
    heading(
        f"Census at a total epsilon of 1, {draws} draws. Black women minus White men",
        *("Mechanism", "Median width", "Null", "Coverage", "Groups with a rate", "Their coverage"),
    )
    with _pool() as pool:
        for mechanism in ("per_column", "joint"):
            found = np.array(list(pool.map(_one_mechanism, [mechanism] * draws, range(draws))))
            _, null, covered, rates_covered, rates = found.mean(axis=0)
            shares = (np.median(found[:, 0]), null, covered)
            row(mechanism, *map(points, shares), f"{rates:.1f}", points(rates_covered / rates))


def speed():
    heading(
        "Seconds over HTTP, four groups",
        "Rows",
        "Source",
        "Upload",
        "Audit",
        "With scores",
        "calibrated",
    )
    with all_cores() as deployment:
        api, rng = deployment.api, np.random.default_rng(0)
        for rows in (1_000, 50_000, 1_000_000):
            table = biased(rows, 4, extra=4).with_columns(
                decision=pl.col("skill") > 0,
                sex=pl.Series(["f", "m"]).gather(rng.integers(2, size=rows)),
            )
            proxied, columns = with_probabilities(table, "group", rng)
            clean = {"mode": "clean", "probability_columns": json.dumps(columns)}
            private = {"mode": "raw", "sensitive": ["group", "sex"], "redraw": True}
            sources = {
                "Probabilities, 10% disclosed": (
                    disclosing(proxied, "group", 0.1, rng),
                    clean | {"sensitive": "group"},
                ),
                "Probabilities alone": (proxied.drop("group"), clean),
                "Two columns, per_column": (table, private | {"epsilon": 0.5}),
                "Two columns, joint": (table, private | {"epsilon": 1, "mechanism": "joint"}),
            }
            for name, (source, fields) in sources.items():
                upload, dataset = timed(
                    api.dataset, as_bytes(source), label="y", exclude="decision", **fields
                )
                jobs = (
                    timed(api.audited, dataset, prediction_column="decision", max_gap=0.1),
                    timed(
                        api.audited, dataset, prediction_column="skill", threshold=0, max_gap=0.1
                    ),
                    timed(api.trained, dataset, method="calibrated"),
                )
                row(f"{rows:,}", name, *(f"{t:.2f}" for t in (upload, *(t for t, _ in jobs))))


def main():
    disclosure()
    training()
    joint()
    speed()
