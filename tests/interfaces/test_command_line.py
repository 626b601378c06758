import csv
import json
import shlex
import signal
import subprocess
import sys

import httpx
import numpy as np
import polars as pl
import pytest

from core.store.keys import digest
from tests.support.servers import eventually
from tests.support.service import Api, sample_frame

FIELDS = ["--mode", "clean", "--label", "approved", "--sensitive", "sex"]
AUDIT = ["audit", "loans.csv", *FIELDS, "--prediction-column", "vendor_score", "--threshold", 660]


@pytest.fixture(scope="module", autouse=True)
def loans(service):
    sample_frame(2_000).write_csv(service.folder / "loans.csv")


def test_train_prints_and_saves_and_predict_uses_the_model(service):
    trained = service.run(
        "train",
        "loans.csv",
        *FIELDS,
        "--set",
        "steps=50",
        "--report",
        "r.html",
        "--model",
        "m.onnx",
    )
    assert trained.returncode == 0, trained.stderr
    assert "Demographic parity" in trained.stdout
    assert "Impact ratio" in (service.folder / "r.html").read_text()
    job = {"id": trained.stdout.split("Job: ")[1].split()[0]}
    assert (service.folder / "m.onnx").read_bytes() == service.api.model(job)

    as_csv = service.run("predict", job["id"], "loans.csv", "--id-column", "applicant_id").stdout
    assert (
        as_csv
        == service.api.predict_file(
            job, service.folder / "loans.csv", id_column="applicant_id"
        ).text
    )
    as_json = json.loads(service.run("predict", job["id"], "loans.csv", "--json").stdout)
    assert [row["score"] for row in as_json["predictions"]] == pl.read_csv(as_csv.encode())[
        "score"
    ].to_list()


def test_check_has_a_code_for_each_verdict(service):
    gap = json.loads(service.run(*AUDIT, "--json").stdout)["gaps"]["demographic_parity"]["value"]
    assert [
        service.run(*AUDIT, "--check", "--max-gap", limit).returncode for limit in (0.9, 0.01, gap)
    ] == [0, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["train", "absent.csv", *FIELDS], {}, "No such file"),
        (["train", "loans.csv", *FIELDS, "--exclude", "incme"], {}, "Did you mean 'income'?"),
        (["train", "loans.csv", *FIELDS], {"FAIRSP_API_KEY": "wrong"}, "unknown or revoked"),
        ([*AUDIT, "--check"], {}, "--check needs a limit"),
        (["predict", "latest", "loans.csv", "-o", "loans.csv"], {}, "is the input file"),
        (
            ["randomize", "loans.csv", "./loans.csv", "--sensitive", "sex", "--epsilon", 1],
            {},
            "never overwritten",
        ),
        (
            ["randomize", "loans.csv", "out.csv", "--sensitive", "sex", "--epsilon", 0],
            {},
            "greater than or equal to 0.001",
        ),
        (["migrate"], {"FAIRSP_MAX_ROWS": "many"}, "max_rows: Input should be a valid integer"),
        (["train", "--nonsense"], {}, "No such option: --nonsense"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_one_line(service, arguments, environment, cause):
    result = service.run(*arguments, **environment)
    assert result.returncode == (2 if "--nonsense" in arguments else 1)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_service_that_cannot_be_reached_is_one_line(service, unreachable_url):
    result = service.run("train", "loans.csv", *FIELDS, FAIRSP_URL=unreachable_url)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "Cannot reach" in line) == (1, True), line


def test_randomize_changes_only_private_cells_and_prints_the_upload_fields(service):
    row = pl.int_range(pl.len())
    table = sample_frame(5_000).with_columns(
        told=row < 500,
        sex=pl.when(row % 50 == 1)
        .then(pl.lit("?"))
        .when(row % 7 == 0)
        .then(pl.col("sex").str.to_uppercase())
        .otherwise("sex"),
        note=pl.Series(["007", " 1.50", 'a;"b"\r\nc', "NA", "-3"] * 1_000),
    )
    table.write_csv(service.folder / "true.csv", separator=";")
    result = service.run(
        "randomize",
        "true.csv",
        "noisy.csv",
        "--sensitive",
        "Sex",
        "--epsilon",
        1,
        "--clean-column",
        "told",
    )
    assert result.returncode == 0, result.stderr

    def cells(name):
        with (service.folder / name).open(newline="") as file:
            return np.array(list(csv.reader(file, delimiter=";")))

    before, after, place = cells("true.csv"), cells("noisy.csv"), table.get_column_index("sex")
    assert (np.delete(before, place, 1) == np.delete(after, place, 1)).all()
    private = (np.arange(5_001) > 500) & (before[:, place] != "?")
    assert (before[~private] == after[~private]).all()
    assert set(after[private, place]) == {"female", "male"}
    assert (np.char.lower(before[private, place]) != after[private, place]).mean() == pytest.approx(
        0.269, abs=0.035
    )

    words = shlex.split(result.stdout.split("\n", 1)[1])
    dataset = service.api.dataset(
        service.folder / "noisy.csv", **dict(word.split("=", 1) for word in words[1::2])
    )
    assert dataset["counts"] == {"clean": 490, "private": 4_410, "unknown": 100, "estimated": 0}


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.csv.gz"])
def test_randomize_writes_the_format_that_the_name_asks_for(service, name):
    assert (
        service.run("randomize", "loans.csv", name, "--sensitive", "sex", "--epsilon", 2).returncode
        == 0
    )
    dataset = service.api.dataset(
        service.folder / name, mode="randomized", sensitive="sex", epsilon=2
    )
    assert (dataset["rows"], len(dataset["columns"])) == (2_000, 11)


def test_help_loads_nothing_heavy():
    code = "import sys, app.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pydantic", "sqlalchemy", "httpx"} & set(loaded)


def test_the_demo_trains_the_sample_beside_a_users_own_modules_and_stops_cleanly(deploy):
    with deploy(FAIRSP_API_KEY="") as deployment:
        for name in ("app", "core", "worker"):
            (deployment.folder / f"{name}.py").write_text("raise SystemExit('the wrong module')")
        deployment.start_api("--demo", "--concurrency", 1, command="serve")
        serve = deployment.api_process
        eventually(lambda: "Serving" in serve.output())
        key = serve.output().split("(shown only now): ")[1].split()[0]
        jobs = Api(deployment.url, key).get("/v1/jobs").json()["items"]
        assert [(job["method"], job["status"]) for job in jobs] == [
            ("calibrated", "succeeded"),
            ("fairsp", "succeeded"),
        ]
        stored = b"".join(path.read_bytes() for path in deployment.home.glob("*.*"))
        assert digest(key).encode() in stored
        assert key.encode() not in stored
        family = serve.family()
        assert serve.terminate(signal.SIGINT) == 0
        assert not any(member.is_running() for member in family)

        deployment.start_api("--demo", "--concurrency", 1, command="serve")
        again = deployment.api_process
        eventually(lambda: "Serving" in again.output())
        assert len(Api(deployment.url, key).get("/v1/datasets").json()["items"]) == 1
        link = again.output().split("Console: ")[1].split()[0]
        with httpx.Client(follow_redirects=True) as browser:
            assert "Sample loan applications" in browser.get(link).text
        reused = httpx.get(link)
        assert (reused.status_code, "That link has been used" in reused.text) == (401, True)
