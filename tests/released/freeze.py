"""Store a small home with the installed release, for the tests in this folder to open later.

Run `python -m tests.released.freeze` once, at the commit that is released. It writes one archive
for SQLite and one for Postgres. Each holds the database, the files, and what the service answered.
Then add a test file for the release, like the last one, and never remake its archives.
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

from tests.support.proxied import with_probabilities
from tests.support.servers import Postgres, program
from tests.support.service import Deployment, sample_frame

ROWS = 1_200
CHANCES = {"female": "p_female", "male": "p_male"}
SPECIAL_COLUMNS = ["weight", "copies", "customer", "branch", *CHANCES.values()]
"""A dataset's file has one of these only if its fields name it."""
COMMON = {"label": "approved", "exclude": "vendor_score"}
WANTED = {"favorable_label": "yes"}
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
    "weights": {
        "mode": "clean",
        "sensitive": "sex",
        "weight_column": "weight",
        "cluster_column": "branch",
        **WANTED,
    },
    "counts": {"mode": "clean", "sensitive": "sex", "count_column": "copies", **WANTED},
    "people": {
        "mode": "simulate",
        "sensitive": "sex",
        "epsilon": 2,
        "seed": 2,
        "person_column": "customer",
        **WANTED,
    },
    "joint": {
        "mode": "raw",
        "sensitive": ["sex", "region"],
        "mechanism": "joint",
        "epsilon": 1.5,
        "clean_column": "told",
        "redraw": "true",
        **WANTED,
    },
    "probabilities": {
        "mode": "clean",
        "sensitive": "sex",
        "probability_columns": json.dumps(CHANCES),
        **WANTED,
    },
}
SCORES = {"prediction_column": "vendor_score", "threshold": 660, "min_ratio": 0.8}
PRIVATE = {"method": "dp_margin", "public_schema": "observed", "model_epsilon": 3}
SEARCH = {
    "champion_column": "vendor_score",
    "champion_threshold": 660,
    "min_ratio": 0.8,
    "test_fraction": 0.5,
    "drivers": True,
}
IN_DEPTH = {
    "reference_group": "male",
    "controls": ["income"],
    "segment_column": "home",
    "drivers": True,
}
JOBS = {
    "network": ("simulate", "jobs", {"method": "fairsp", "hidden_units": 8, "max_gap": 0.3}),
    "vanilla": ("raw", "jobs", {"method": "vanilla", "hidden_units": 8}),
    "trees": ("simulate", "jobs", {"max_gap": 0.05, "tolerance": 0.3, "test_fraction": 0.5}),
    "linear": ("raw", "jobs", PRIVATE),
    "kernel": ("clean", "jobs", PRIVATE | {"model": "kernel_svm", "kernel_features": 10}),
    "search": ("people", "jobs", SEARCH),
    "weighted trees": ("weights", "jobs", {"max_gap": 0.1, "test_fraction": 0.5}),
    **{f"audit of {name}": (name, "audits", SCORES) for name in DATASETS},
    "audit of raw": ("raw", "audits", SCORES | {"higher_score_means": "yes"}),
    "audit in depth": ("weights", "audits", SCORES | IN_DEPTH),
    "audit of scores alone": ("people", "audits", {"prediction_column": "vendor_score"}),
    "experiment": ("simulate", "experiments", {"methods": [{"steps": 20}], "seeds": [1, 2]}),
}


def applications():
    """The sample, with a date, a clean flag, some blank attributes and the special columns."""
    rng = np.random.default_rng(0)
    table, chances = with_probabilities(sample_frame(ROWS), "sex", rng, signal=1)
    return table.rename({chances[group]: name for group, name in CHANCES.items()}).with_columns(
        applied=pl.Series(rng.integers(19_000, 19_700, ROWS), dtype=pl.Int32).cast(pl.Date),
        told=rng.random(ROWS) < 0.3,
        weight=rng.uniform(0.5, 3, ROWS).round(2),
        copies=rng.integers(1, 4, ROWS),
        branch=rng.integers(0, 60, ROWS),
        customer=pl.format("{}-{}", "sex", pl.int_range(pl.len()).over("sex") // 2),
        sex=pl.when(pl.Series(rng.random(ROWS) > 0.05)).then("sex"),
    )


def file_for(table, fields):
    named = json.dumps(fields)
    return table.drop(name for name in SPECIAL_COLUMNS if f'"{name}' not in named)


def start_monitors(api, jobs):
    """Return a monitor with an open alarm on its limit, and one that follows a stored model."""
    monitors = {
        "column": api.monitor(jobs["audit of simulate"], name="Vendor", min_ratio=0.95),
        "model": api.monitor(jobs["trees"], name="Trees"),
    }
    later = sample_frame(3 * ROWS).with_columns(applied=pl.date(2024, 1, 1), told=True)
    for month, batch in enumerate(later.iter_slices(ROWS), 1):
        for monitor in monitors.values():
            api.add_batch(monitor, batch, f"Month {month}", f"2024-0{month}-28", epsilon=4)
    monitors = {name: api.watched(m) | {"report_url": None} for name, m in monitors.items()}
    assert ("limit", "open") in {(a["kind"], a["status"]) for a in monitors["column"]["alarms"]}
    return monitors


def fill(deployment):
    """Do one of everything, and return the service's answers."""
    api, whole = deployment.api, applications()
    table = file_for(whole, {})
    datasets = {
        name: api.dataset(file_for(whole, fields), **COMMON, **fields)
        for name, fields in DATASETS.items()
    }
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
        "explained": api.post(
            f"/v1/jobs/{jobs['search']['id']}/predict", json={"rows": rows, "reasons": 3}
        )
        .raise_for_status()
        .json(),
        "monitors": start_monitors(api, jobs),
        "jobs": {name: job | {"report_url": None} for name, job in jobs.items()},
        "datasets": {n: api.get(f"/v1/datasets/{d['id']}").json() for n, d in datasets.items()},
    }
    # An upgrade stops the workers first, so some work may still be waiting.
    deployment.worker.terminate()
    answers["waiting_upload"] = api.upload(table, wait=0, **COMMON, **DATASETS["clean"]).json()
    answers["waiting_job"] = api.submit(datasets["joint"], "audits", **SCORES).json()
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
