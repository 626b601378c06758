"""Synthetic tables, and shortcuts into core."""

import io
import json
from datetime import datetime

import numpy as np
import polars as pl

from app.pages.render import Filed, render_report
from core.datasets.dataset import Description
from core.datasets.parquet import read_table, write_table
from core.datasets.spec import DatasetSpec
from core.ingest.protect.reuse import EarlierDataset
from core.ingest.upload import prepare
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.audit.run import audit
from core.jobs.scoring.rows import predict_rows
from core.jobs.training import run as training
from core.jobs.training.plan import plan_training
from core.jobs.training.request import read_job_request
from core.limits import Limits
from core.model.runtime import Model
from tests.support.service import as_bytes

BIASED_FIELDS = {
    "mode": "simulate",
    "label": "y",
    "sensitive": ["group"],
    "epsilon": [2],
    "seed": 1,
}


def biased(rows, groups=2, seed=0, shift=1.5, intercept=0.0, extra=0):
    """Each group has a proxy feature of its own, and its own base rate."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    lean = group / (groups - 1) - 0.5
    skill = rng.normal(size=rows) + 0.6 * lean
    proxies = rng.normal(size=(groups, rows)) + shift * (group == np.arange(groups)[:, None])
    chance = 1 / (1 + np.exp(-(intercept + 1.8 * skill + 1.5 * lean)))
    columns = {
        "skill": skill.round(3),
        **{f"proxy{place}": proxy.round(3) for place, proxy in enumerate(proxies)},
        **{f"noise{place}": rng.normal(size=rows).round(2) for place in range(extra)},
        "town": pl.Series(["north", "south", "east"]).gather(rng.integers(3, size=rows)),
        "group": pl.Series([f"g{place}" for place in range(groups)]).gather(group),
        "y": (rng.random(rows) < chance).astype(int),
    }
    return pl.DataFrame(columns)


def applicants_by_score(rows=600, seed=0, hint=0.0):
    """`score` all but decides the label, and `income` follows it as closely as `hint` says."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "group": rng.choice(["a", "b"], rows),
            "score": score.round(3),
            "income": (hint * score + rng.normal(size=rows)).round(2),
            "town": rng.choice(["north", "south", "east"], rows),
            "y": ((score > 0) ^ (np.arange(rows) % 100 == 0)).astype(int),
        }
    )


def as_parquet(table):
    """Return the table as a Parquet file, which is quicker to upload than its numbers as text."""
    table.write_parquet(file := io.BytesIO(), compression="uncompressed")
    return file.getvalue()


def prepared(table, limits=None, earlier=(), **fields):
    """As a job sees it: after it has been stored. `earlier` are the project's, newest first."""
    earlier_datasets = [
        EarlierDataset(f"earlier{place}", dataset.summary, lambda dataset=dataset: dataset)
        for place, dataset in enumerate(earlier)
    ]
    file, spec = io.BytesIO(as_bytes(table)), DatasetSpec(**fields)
    fresh = prepare(file, spec, limits or Limits(), lambda _: earlier_datasets)
    described = (part.model_dump(mode="json") for part in fresh.description)
    return read_table(write_table(fresh).getvalue(), Description.read(*described))


def answers_by_id(dataset, column="id", place=0):
    """The stored answers, in the order of a numeric column."""
    return dataset.attribute.answers[dataset.table[column].arg_sort().to_numpy(), place]


def audited(dataset, model=None, **settings):
    """The report on a column, or on the model whose bytes are given."""
    request = AuditRequest(dataset_id="test", job_id=model and "test", **settings)
    return audit(dataset, plan_audit(dataset.description, request), lambda _: Model(model))


def scores_of(model, rows):
    return [
        prediction["score"] for prediction in json.loads(predict_rows(model, rows))["predictions"]
    ]


def page_of(report, layout="standard"):
    return render_report(Filed(report, "job", "dataset", datetime(2020, 2, 3)), layout)


def train(dataset, **settings):
    """The model's bytes and its report."""
    request = read_job_request({"dataset_id": "test", **settings})
    return training.train(dataset, plan_training(dataset.description, request))
