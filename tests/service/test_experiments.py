import numpy as np
import polars as pl
import pytest

from tests.support.servers import eventually
from tests.support.service import problem

QUICK = {"steps": 20}


def test_cells_are_the_means_of_the_same_jobs_run_one_by_one(api, sample):
    methods = [{"method": "fairsp", **QUICK}, {"method": "remove_s", **QUICK}]
    job = api.job(
        sample, "experiments", methods=methods, epsilons=[0.5, 2], clean_ratios=[0.1], seeds=[1, 2]
    )
    assert job["runs"] == {"succeeded": 8}
    cells = api.report(job)["cells"]
    assert [(c["method"], c["epsilon"], c["runs"], c["settings"]) for c in cells] == [
        (method, epsilon, 2, QUICK) for method in ("fairsp", "remove_s") for epsilon in (0.5, 2)
    ]
    assert cells[2]["accuracy"] == cells[3]["accuracy"], (
        "the split is shared, and remove_s ignores the noise"
    )

    reports = [
        api.trained(api.sample(6_000, epsilon=2, clean_ratio=0.1, seed=seed), seed=seed, **QUICK)
        for seed in (1, 2)
    ]
    gaps = [report["true_gaps"]["demographic_parity"]["value"] for report in reports]
    assert cells[1]["demographic_parity"] == pytest.approx(
        {"mean": np.mean(gaps), "std": np.std(gaps, ddof=1)}
    )
    table = pl.read_csv(api.get(f"/v1/jobs/{job['id']}/report.csv").content)
    assert table["demographic_parity_mean"][1] == pytest.approx(np.mean(gaps))


def test_a_failed_run_is_reported_and_spares_the_rest(api, sample):
    methods = [{"method": "clean", **QUICK}]
    report = api.report(
        api.job(sample, "experiments", methods=methods, clean_ratios=[0, 0.5], seeds=[1])
    )
    assert [cell["runs"] for cell in report["cells"]] == [0, 1]
    assert report["cells"][0]["accuracy"] == {"mean": None, "std": None}
    assert "clean rows alone" in report["failed_runs"][0]["error"]
    hopeless = api.ended(
        api.submit(sample, "experiments", methods=methods, clean_ratios=[0], seeds=[1])
    )
    assert "Every run failed" in hopeless["error"]


def test_model_epsilon_can_be_swept(api, sample):
    method = {"method": "dp_margin", "public_schema": "observed"}
    job = api.job(
        sample, "experiments", methods=[method], model_epsilons=[0.01, 5], seeds=[1, 2, 3]
    )
    noisy, quiet = api.report(job)["cells"]
    assert (noisy["model_epsilon"], quiet["model_epsilon"]) == (0.01, 5)
    assert noisy["accuracy"]["mean"] < quiet["accuracy"]["mean"]
    assert "Each metric against model epsilon" in api.get(f"/v1/jobs/{job['id']}/report.html").text


def test_a_long_experiment_lets_single_jobs_by_and_can_be_cancelled(api, sample):
    experiment = api.submit(sample, "experiments", methods=[{}], seeds=list(range(500))).json()
    eventually(lambda: api.read(experiment)["progress"]["fraction"] > 0)
    api.job(sample, **QUICK)
    running = api.read(experiment)
    assert running["status"] == "running"
    assert running["runs"]["queued"] > 400
    cancelled = api.post(f"/v1/jobs/{experiment['id']}/cancel").json()
    assert (cancelled["status"], set(cancelled["runs"])) == (
        "cancelled",
        {"succeeded", "cancelled"},
    )
    assert api.delete(f"/v1/jobs/{experiment['id']}").status_code == 204


def test_refusals_say_why(api, sample):
    raw = api.sample(300, mode="raw")
    assert "redraw the randomization" in problem(api.submit(raw, "experiments", methods=[{}]), 422)
    huge = api.submit(sample, "experiments", methods=[{}] * 50, seeds=list(range(50_000)))
    assert "2,500,000 runs, past the limit of 2,000" in problem(huge, 422)
