"""Store a small home with the installed release, for `test_released_homes.py` to open later.

Run `python -m tests.released.freeze` once, at the commit that is released. It writes one archive
for SQLite and one for Postgres. Each holds the database, the files, and what the service answered.
"""

import json
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

from tests.support.servers import Postgres, program
from tests.support.service import Deployment, sample_frame

ROWS = 1_200
COMMON = {"label": "approved", "exclude": "vendor_score"}
DATASETS = {
    "clean": {
        "mode": "clean",
        "sensitive": ["sex", "region"],
        "merge_groups": '{"region": {"rest": ["east", "south", "west"]}}',
        "positive_label": "yes",
    },
    "raw": {
        "mode": "raw",
        "sensitive": "sex",
        "epsilon": 2,
        "clean_column": "told",
        "positive_label": "no",
        "favorable_label": "yes",
        "model_budget": 10,
    },
    "randomized": {
        "mode": "randomized",
        "sensitive": "region",
        "epsilon": 3,
        "clean_column": "told",
        "disclosure": "random",
    },
    "simulate": {"mode": "simulate", "sensitive": "sex", "epsilon": 1, "seed": 1},
}
SCORES = {"prediction_column": "vendor_score", "threshold": 660, "min_ratio": 0.8}
PRIVATE = {"method": "dp_margin", "public_schema": "observed", "model_epsilon": 3}
JOBS = {
    "network": ("simulate", "jobs", {"method": "fairsp", "hidden_units": 8, "max_gap": 0.3}),
    "vanilla": ("raw", "jobs", {"method": "vanilla", "hidden_units": 8}),
    "trees": ("simulate", "jobs", {"max_gap": 0.05, "tolerance": 0.3, "test_fraction": 0.5}),
    "linear": ("raw", "jobs", PRIVATE),
    "kernel": ("clean", "jobs", PRIVATE | {"model": "kernel_svm", "kernel_features": 10}),
    **{f"audit of {mode}": (mode, "audits", SCORES) for mode in DATASETS},
    "experiment": ("simulate", "experiments", {"methods": [{"steps": 20}], "seeds": [1, 2]}),
}


def applications():
    """The sample, with a date, a clean flag, and some blank attributes."""
    rng = np.random.default_rng(0)
    return sample_frame(ROWS).with_columns(
        applied=pl.Series(rng.integers(19_000, 19_700, ROWS), dtype=pl.Int32).cast(pl.Date),
        told=rng.random(ROWS) < 0.3,
        sex=pl.when(pl.Series(rng.random(ROWS) > 0.05)).then("sex"),
    )


def fill(deployment):
    """Do one of everything, and return the service's answers."""
    api, table = deployment.api, applications()
    datasets = {name: api.dataset(table, **COMMON, **own) for name, own in DATASETS.items()}
    jobs = {
        name: api.job(datasets[dataset], route, **settings)
        for name, (dataset, route, settings) in JOBS.items()
    }
    jobs["audit of a model"] = api.job(datasets["clean"], "audits", job_id=jobs["trees"]["id"])
    rows = json.loads(table.head(40).with_columns(pl.col("sex").fill_null("male")).write_json())
    answers = {
        "key": deployment.run("keys", "create").stdout.strip(),
        "rows": rows,
        "reports": {name: api.report(job) for name, job in jobs.items()},
        "tables": {n: api.get(f"/v1/jobs/{job['id']}/report.csv").text for n, job in jobs.items()},
        "predictions": {
            name: api.predict(job, rows).raise_for_status().json()["predictions"]
            for name, job in jobs.items()
            if job["kind"] == "train"
        },
        "jobs": {name: job | {"report_url": None} for name, job in jobs.items()},
        "datasets": {n: api.get(f"/v1/datasets/{d['id']}").json() for n, d in datasets.items()},
    }
    # An upgrade stops the workers first, so some work may still be waiting.
    deployment.worker.terminate()
    answers["waiting_upload"] = api.upload(table, wait=0, **COMMON, **DATASETS["clean"]).json()
    answers["waiting_job"] = api.submit(datasets["raw"], "audits", **SCORES).json()
    deployment.api_process.terminate()
    return answers


def freeze(kind, folder, **settings):
    with Deployment(folder, **settings) as deployment:
        answers = fill(deployment.start())
    (folder / "answers.json").write_text(json.dumps(answers))
    if kind == "servers":
        database = folder / "fairsp.sql"
        url = settings["FAIRSP_DATABASE_URL"].replace("+psycopg", "")
        subprocess.run([program("pg_dump"), "--no-owner", "--file", database, url], check=True)
    else:
        database = folder / "fairsp.db"
        with closing(sqlite3.connect(deployment.home / "fairsp.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(database)])
    with tarfile.open(
        Path(__file__).with_name(f"{version('fairsp')}-{kind}.tar.xz"), "w:xz"
    ) as tar:
        for path in (folder / "answers.json", database, deployment.home / "files"):
            tar.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as embedded:
        freeze("embedded", Path(embedded))
    with tempfile.TemporaryDirectory() as servers, Postgres() as postgres:
        freeze("servers", Path(servers), FAIRSP_DATABASE_URL=postgres.new_database())
