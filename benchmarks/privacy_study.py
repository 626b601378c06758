"""Ruan and others' study: does a model whose true positive rate gap is small keep it under privacy?

Gaps are signed, so that their mean over runs shows what privacy does on average, and their standard
deviation what it does to any one model.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from benchmarks.harness import all_cores, heading, points, row
from tests.support.service import DATA, REAL_DATA

DATA_SETS = ("german", "student", "arrhythmia", "adult", "compas")
PAIRS = list(product(("logistic", "linear_svm", "kernel_svm"), ("amp", "psgd", "dpsgd")))
BUDGETS, SEEDS = (0.1, 1, 10), range(4)


def one_run(api, dataset, budget, pair, seed):
    settings = {"model": pair[0], "algorithm": pair[1], "model_epsilon": budget, "seed": seed}
    report = api.trained(dataset, method="dp_margin", public_schema="observed", **settings)
    first, second = (group["true_positive_rate"]["value"] for group in report["groups"])
    changes = [group["observed_change"] for group in report["model_privacy"]["groups"]]
    gaps = report["model_privacy"]["true_positive_rate_gaps"]
    return (
        report["baseline"]["performance"]["accuracy"],
        report["performance"]["accuracy"],
        *(gaps[kind]["value"] for kind in ("ordinary", "twin", "private")),
        second - first,
        changes[1] - changes[0],
        report["one_class"],
    )


def main():
    heading(
        f"True positive rate gaps, over {len(PAIRS)} learners and {len(SEEDS)} splits",
        *("Data", "Budget", "Accuracy: ordinary / private", "Gap: ordinary / twin / private"),
        *("Private gap, 90th percentile", "Shift by noise: mean / deviation", "Nearly one class"),
    )
    with all_cores() as deployment, ThreadPoolExecutor(3) as pool:
        api = deployment.api
        for name in DATA_SETS:
            dataset = api.dataset(DATA / f"{name}.csv", mode="clean", **REAL_DATA[name])
            for budget in BUDGETS:
                jobs = [
                    pool.submit(one_run, api, dataset, budget, *run)
                    for run in product(PAIRS, SEEDS)
                ]
                runs = np.array([job.result() for job in jobs], dtype=float)
                mean, shift = runs.mean(axis=0), runs[:, 6] * np.sign(runs[:, 5].mean())
                row(
                    *(name, budget, points(*mean[:2]), points(*mean[2:5])),
                    *(
                        points(np.quantile(runs[:, 4], 0.9)),
                        points(shift.mean(), shift.std()),
                        f"{mean[7]:.0%}",
                    ),
                )
