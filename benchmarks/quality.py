"""Accuracy and true gaps over HTTP, as five-seed means on a 50/50 split."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from benchmarks.harness import SEEDS, all_cores, heading, points, row, simulated
from tests.support.service import DATA
from tests.support.tables import BIASED_FIELDS, biased

CONSTRAINTS = ("demographic_parity", "equal_opportunity", "equalized_odds")
THREE_GROUPS = '{"race": {"Rest": ["Asian", "Hispanic", "Native American", "Other"]}}'
CALIBRATED = {"method": "calibrated", "max_gap": 0.02}
OTHER_SEEDS = range(100, 120)
COLUMNS = ("Accuracy", "F1", "DP gap", "EO gap", "Odds gap")


def figures(report):
    performance, gaps = report["performance"], report["true_gaps"]
    return [
        performance["accuracy"],
        performance["f1"],
        *(gaps[name]["value"] for name in CONSTRAINTS),
    ]


def means(api, name, settings, fields=lambda seed: {}, seeds=SEEDS):
    def one(seed):
        dataset = simulated(api, name, seed=seed, **fields(seed))
        return figures(api.trained(dataset, seed=seed, test_fraction=0.5, **settings))

    with ThreadPoolExecutor(2) as pool:
        return map(points, np.mean(list(pool.map(one, seeds)), axis=0))


def self_selected_adult(seed):
    """Men disclose twice as often as women, and high earners twice as often as the rest."""
    table = pl.read_csv(DATA / "adult.csv")
    men, rich = (table["sex"] == "Male").to_numpy(), (table["income"] == ">50K").to_numpy()
    willing = 0.09 * (1 + men) * (1 + rich)
    told = np.random.default_rng([seed, 2]).random(len(table)) < willing
    return {"table": table.with_columns(told=told), "clean_column": "told"}


def protocol():
    with all_cores() as deployment:
        api = deployment.api
        heading("fairsp", "Data", *COLUMNS)
        for name in ("adult", "compas", "meps"):
            row(name, *means(api, name, {}))

        for seeds in (SEEDS, OTHER_SEEDS):
            heading(f"calibrated, asked for 2 points, {len(seeds)} seeds", "Data", *COLUMNS)
            for name, ratio in (
                ("adult", 0.2),
                ("compas", 0.2),
                ("meps", 0.2),
                ("adult", 0.02),
                ("meps", 0.02),
            ):
                figures = means(
                    api, name, CALIBRATED, lambda _, ratio=ratio: {"clean_ratio": ratio}, seeds
                )
                row(f"{name}, {ratio:.0%} clean", *figures)


def harder_cases():
    with all_cores() as deployment:
        api = deployment.api
        odds = CALIBRATED | {"constraint": "equalized_odds"}
        three = {"merge_groups": THREE_GROUPS}
        cases = {
            "self-selected": ("adult", CALIBRATED, self_selected_adult),
            "no clean rows": ("adult", CALIBRATED, lambda _: {"clean_ratio": 0}),
            "equalized odds": ("adult", odds, lambda _: {}),
            "three groups": ("compas", CALIBRATED, lambda _: three),
            "three groups, all clean": ("compas", CALIBRATED, lambda _: three | {"clean_ratio": 1}),
        }
        for seeds in (SEEDS, OTHER_SEEDS):
            heading(f"calibrated, harder cases, {len(seeds)} seeds", "Data", *COLUMNS)
            for name, case in cases.items():
                row(f"{case[0]}, {name}", *means(api, *case, seeds))

        heading(
            "calibrated, 500,000 rows, four groups: true gap before / after",
            "Proxy strength",
            *CONSTRAINTS,
        )
        for shift in (0.6, 1.5, 3):
            dataset = api.dataset(biased(500_000, 4, seed=7, shift=shift, extra=4), **BIASED_FIELDS)
            reports = {
                name: api.trained(dataset, constraint=name, **CALIBRATED) for name in CONSTRAINTS
            }
            row(
                shift,
                *(
                    points(r["baseline"]["gaps"][n]["value"], r["true_gaps"][n]["value"])
                    for n, r in reports.items()
                ),
            )


def private_models():
    with all_cores() as deployment:
        api = deployment.api
        heading("dp_margin on Adult, model_epsilon 1", "Model", "Algorithm", *COLUMNS)
        for model in ("logistic", "linear_svm", "kernel_svm"):
            for algorithm in ("amp", "psgd", "dpsgd"):
                settings = {"method": "dp_margin", "public_schema": "observed", "delta": 1e-5}
                row(
                    model,
                    algorithm,
                    *means(api, "adult", settings | {"model": model, "algorithm": algorithm}),
                )


def main():
    protocol()
    harder_cases()
    private_models()
