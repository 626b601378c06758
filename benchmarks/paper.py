"""The six studies of the FairSP paper, as experiments through the API."""

from benchmarks.harness import (
    RESULTS,
    SEEDS,
    all_cores,
    heading,
    points,
    row,
    service,
    simulated,
    timed,
)

METHODS = (
    "vanilla",
    "remove_s",
    "rnf",
    "fairrf",
    "corscale",
    "clean",
    "private",
    "clean_private",
    "fairsp",
    "calibrated",
)
DATA_SETS = ("adult", "compas", "meps")
METRICS = ("accuracy", "f1", "demographic_parity", "equal_opportunity")
WEIGHTS = (0.6, 0.7, 0.8, 0.9, 1.0)
PAIR = [{"method": "fairsp"}, {"method": "clean_private"}]
TABLE_2 = {"methods": [{"method": name} for name in METHODS], "epsilons": [0.5, 1]}
STUDIES = {
    "Table 2": (DATA_SETS, TABLE_2),
    "Figure 2": (
        ("adult", "compas"),
        {
            "methods": [{"method": "vanilla"}, {"method": "private"}],
            "epsilons": [n / 2 for n in range(1, 11)],
            "clean_ratios": [0],
        },
    ),
    "Figure 4": (
        ("adult",),
        {
            "methods": [
                *({"method": "fairsp", "corruption": kind} for kind in ("estimated", "known")),
                PAIR[1],
            ],
            "clean_ratios": [0.0002, 0.002, 0.02, 0.2],
        },
    ),
    "Figure 5": (("adult",), {"methods": PAIR, "epsilons": [n / 2 for n in range(1, 7)]}),
    "Section 6.3.3": (DATA_SETS, {"methods": [PAIR[0], PAIR[0] | {"correction": False}]}),
    "Section 6.3.4": (
        ("adult",),
        {"methods": [PAIR[0] | {"alpha": a, "beta": b} for a in WEIGHTS for b in WEIGHTS]},
    ),
}


def run(api, names, grid):
    datasets = {name: simulated(api, name) for name in names}
    started = {
        name: api.submit(dataset, "experiments", seeds=SEEDS, test_fraction=0.5, **grid)
        for name, dataset in datasets.items()
    }
    return {name: api.ended(response) for name, response in started.items()}


def show(api, title, jobs):
    heading(f"{title}: accuracy / F1 / DP gap / EO gap", "Method", "Epsilon", "Clean", *jobs)
    for cells in zip(*(api.report(job)["cells"] for job in jobs.values()), strict=True):
        first = cells[0]
        settings = " ".join(f"{name}={value}" for name, value in first["settings"].items())
        row(
            f"`{first['method']}` {settings}".strip(),
            f"{first['epsilon']:g}",
            f"{100 * first['clean_ratio']:g}%",
            *(
                points(*(cell[metric]["mean"] for metric in METRICS))
                + (f" ({cell['runs']} runs)" if cell["runs"] < len(SEEDS) else "")
                for cell in cells
            ),
        )
    for name, job in jobs.items():
        (RESULTS / f"{title} {name}.html".replace(" ", "-")).write_bytes(
            api.get(job["report_url"]).content
        )


def main():
    times = {}
    with all_cores() as deployment:
        for title, study in STUDIES.items():
            times[title], jobs = timed(run, deployment.api, *study)
            show(deployment.api, title, jobs)
    with service() as deployment:
        alone, _ = timed(run, deployment.api, *STUDIES["Table 2"])
    together = times["Table 2"]
    print(
        f"\nTable 2 took {together:.0f} s on all cores, "
        f"and {alone:.0f} s on one: {alone / together:.2f} times."
    )
