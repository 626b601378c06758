"""FairSP against other tools, side by side, with one thread each."""

import os
from functools import partial

import numpy as np
import polars as pl
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

from benchmarks import rivals
from benchmarks.harness import (
    SEEDS,
    heading,
    peak_memory,
    points,
    row,
    service,
    side_by_side,
    simulated,
    timed,
)
from core.jobs.training.request import Split
from core.jobs.training.split import split_rows
from core.methods.dp_margin.schema import observed_features
from core.methods.dp_margin.scorer import UnitRows
from core.model.encoder import Encoder, Features
from core.privacy.dpsgd import dpsgd
from core.privacy.erm import Logistic, Problem
from core.privacy.gaussian import noise_multiplier
from core.privacy.noise import system_uniform
from tests.support.service import DATA, REAL_DATA, as_bytes
from tests.support.tables import BIASED_FIELDS, biased, prepared

HALF = {"seed": SEEDS[0], "test_fraction": 0.5}


def local(name, seed, clean_ratio=0.2):
    fields = REAL_DATA[name] | {"sensitive": [REAL_DATA[name]["sensitive"]]}
    return prepared(
        DATA / f"{name}.csv",
        mode="simulate",
        epsilon=[0.5],
        seed=seed,
        clean_ratio=clean_ratio,
        **fields,
    )


def compare(what, ours, peer, peer_time):
    row(what, f"{ours:.2f} s", peer, f"{peer_time:.2f} s", f"{peer_time / ours:.1f}")


def speed():
    heading("Speed, submit to report", "FairSP", "Time", "Peer", "Time", "Times as fast")
    training, _ = rivals.Rows.split(local("adult", SEEDS[0]), **HALF)
    with service() as deployment:
        api = deployment.api
        adult = simulated(api, "adult")
        with peak_memory(deployment.worker) as peaks:
            api.trained(adult, **HALF)
        ours, peer_time = side_by_side(
            lambda: api.trained(adult, **HALF), rivals.adversarial(training)
        )
        compare(
            f"`fairsp`, Adult (worker {peaks[0]} MB)", ours, "Fairlearn adversarial fit", peer_time
        )
        ours, peer_time = side_by_side(
            lambda: api.trained(adult, max_gap=0.02, **HALF),
            lambda: rivals.reductions(training, 0.02),
        )
        compare(
            "`calibrated` and frontier, Adult",
            ours,
            "Fairlearn `ExponentiatedGradient` fit",
            peer_time,
        )

        table = as_bytes(biased(1_000_000, extra=8))
        large = api.dataset(table, **BIASED_FIELDS)
        frame = pl.read_csv(table, columns=["y", "group", "skill"])
        metrics = {
            "selection": selection_rate,
            "tpr": true_positive_rate,
            "fpr": false_positive_rate,
        }
        given = {
            "y_true": frame["y"].to_numpy(),
            "y_pred": (frame["skill"] >= 0).to_numpy().astype(int),
        }
        plain, with_five = (
            timed(
                MetricFrame,
                metrics=metrics,
                sensitive_features=(frame["group"] == "g1").to_numpy().astype(int),
                **given,
                **draws,
            )[0]
            for draws in ({}, {"n_boot": 5, "ci_quantiles": [0.025, 0.975]})
        )
        (ours,) = side_by_side(lambda: api.audited(large, prediction_column="skill", threshold=0))
        compare(
            "Audit, 1,000,000 rows",
            ours,
            "`MetricFrame`, 100 draws (scaled from 5)",
            plain + 20 * (with_five - plain),
        )


def oxonfair(sizes=((2_000, 2), (30_000, 2), (900_000, 2), (30_000, 4), (300_000, 4))):
    """A job with one worker on both cores, against OxonFair's fit on one."""
    heading(
        "`calibrated` against OxonFair: seconds, and accuracy / true gap",
        *("Rows", "Groups", "FairSP", "OxonFair", "Times as fast", "FairSP", "OxonFair"),
    )
    with service(threads=os.cpu_count()) as deployment:
        api = deployment.api
        for rows, groups in sizes:
            table = as_bytes(biased(rows, groups, extra=9 - groups))
            dataset = api.dataset(table, **BIASED_FIELDS)
            training, test = rivals.Rows.split(prepared(table, **BIASED_FIELDS), 0, 0.2)
            ours, fit_peer = (
                partial(api.trained, dataset, max_gap=0.02),
                rivals.oxon(training, 0.02),
            )
            report = ours()
            scores = (
                (
                    report["performance"]["accuracy"],
                    report["true_gaps"]["demographic_parity"]["value"],
                ),
                test.score(fit_peer()(test.frame)),
            )
            times = side_by_side(ours, fit_peer)
            shown = (f"{figure:.2f}" for figure in (*times, times[1] / times[0]))
            row(f"{rows:,}", groups, *shown, *(points(*score) for score in scores))


def private_sgd():
    dataset = local("adult", SEEDS[0])
    rules = {name: dataset.summary.rules[name] for name in dataset.summary.named("feature")}
    encoder = Encoder(observed_features(dataset.table, rules))
    split = split_rows(dataset, Split(**HALF))
    training, held_out = (
        UnitRows(None).of(Features(encoder, dataset.table, rows))
        * (2.0 * dataset.labels[rows] - 1)[:, None]
        for rows in (split.training, split.held_out)
    )
    problem = Problem(training, Logistic(), 1, 1e-5, system_uniform)
    noise = dpsgd(problem).noise

    def ours():
        noise_multiplier.cache_clear()
        return dpsgd(problem).coefficients

    heading(f"DP-SGD on Adult, {noise['steps']} steps", "Tool", "Time", "Accuracy")
    for name, fit in (
        ("FairSP, with its accounting", ours),
        ("Opacus", lambda: rivals.opacus(training, noise)),
    ):
        times, fits = zip(*(timed(fit) for _ in range(5)), strict=True)
        row(
            name,
            f"{np.median(times):.2f} s",
            points(np.mean([(held_out @ coefficients > 0).mean() for coefficients in fits])),
        )


def gaps():
    cases = [("adult", 0.2), ("compas", 0.2), ("meps", 0.2), ("adult", 0.02), ("meps", 0.02)]
    tools = {
        "Fairlearn, answers taken as true": lambda rows: rivals.reductions(rows, 0.02),
        "Fairlearn, bound shrunk for the noise": lambda rows: rivals.reductions_for_noise(
            rows, 0.02, 0.5
        ),
        "Fairlearn, clean rows only": lambda rows: rivals.reductions(rows, 0.02, rows.clean),
        "OxonFair, at its fastest": lambda rows: rivals.oxon(rows, 0.02)(),
        "OxonFair, with the randomized answers": lambda rows: rivals.oxon(
            rows, 0.02, fastest=False
        )(),
    }
    splits = {
        case: [rivals.Rows.split(local(case[0], seed, case[1]), seed, 0.5) for seed in SEEDS]
        for case in cases
    }
    heading(
        "Asked for 2 points: accuracy / true gap",
        "Tool",
        *(f"{name}, {ratio:.0%} clean" for name, ratio in cases),
    )
    for tool, fit in tools.items():
        scores = [
            [test.score(fit(training)(test.frame)) for training, test in splits[case]]
            for case in cases
        ]
        row(tool, *(points(*np.mean(of_case, axis=0)) for of_case in scores))


def main():
    speed()
    oxonfair()
    private_sgd()
    gaps()
