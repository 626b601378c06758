"""A running FairSP, and a client that uses it over HTTP."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import polars as pl

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.store import keys
from core.store.database import Database
from core.store.models import Role
from tests.support.servers import ROOT, Process, eventually, free_port

FAIRSP = Path(sys.executable).with_name("fairsp")
KEY = "a-key-for-tests"
WORKER_READY = "worker ready"
"""What each of a worker's processes logs once it can take a job."""
DATA = Path(os.environ.get("FAIRSP_DATA", ROOT.parent / "shared/data"))
REAL_DATA = {
    "adult": {"label": "income", "positive_label": ">50K", "sensitive": "sex"},
    "compas": {
        "label": "two_year_recid",
        "sensitive": "race",
        "merge_groups": '{"race": {"Rest": '
        '["Asian", "Caucasian", "Hispanic", "Native American", "Other"]}}',
    },
    "meps": {"label": "UTILIZATION", "sensitive": "RACE"},
    "german": {"label": "credit", "positive_label": "good", "sensitive": "sex"},
    "student": {"label": "pass", "sensitive": "sex"},
    "arrhythmia": {"label": "arrhythmia", "sensitive": "sex"},
}
_RECIDIVISM = {"label": "two_year_recid", "sensitive": ["race"]}
ALL_DATA = {
    **{
        f"{name}.csv": (fields | {"sensitive": [fields["sensitive"]]}, [])
        for name, fields in REAL_DATA.items()
    },
    "compas_scores.csv": (_RECIDIVISM, []),
    "compas_proxy.csv": (_RECIDIVISM, ["p_white", "p_black", "p_hispanic", "p_other"]),
    "census.csv.gz": ({"label": "over_50k", "sensitive": ["race"]}, ["salary"]),
    "hmda.csv.gz": ({"label": "high_priced", "sensitive": ["race"]}, []),
    "nhanes.csv": ({"label": "Diabetes", "sensitive": ["Race1"]}, []),
}
"""By file: its upload's fields, and the columns that are rightly no features."""


def sample_frame(rows=3_000):
    return pl.read_csv(sample_csv(rows))


def as_bytes(table):
    if isinstance(table, pl.DataFrame):
        return table.write_csv().encode()
    return table.read_bytes() if isinstance(table, Path) else table


class Api(httpx.Client):
    def __init__(self, url, key=KEY):
        super().__init__(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=600, verify=False
        )

    def upload(self, table, wait=60, headers=None, **fields):
        fields = {name: value for name, value in fields.items() if value is not None}
        files = {"file": ("table", io.BytesIO(as_bytes(table)))}
        return self.post(f"/v1/datasets?wait={wait}", data=fields, files=files, headers=headers)

    def inspect(self, table, **fields):
        files = {"file": ("table", io.BytesIO(as_bytes(table)))}
        return self.post("/v1/inspections", data=fields, files=files)

    def dataset(self, table, **fields):
        dataset = self.ended(self.upload(table, **fields), "datasets")
        assert dataset["status"] == "ready", dataset["error"]
        return dataset

    def sample(self, rows=3_000, **fields):
        seed = {} if "mode" in fields else {"seed": 1}
        return self.dataset(sample_csv(rows), **SAMPLE_FIELDS | seed | fields)

    def refusal(self, table, **fields):
        """Why an upload was refused, whether at once or by the worker."""
        response = self.upload(table, **fields)
        if response.is_client_error:
            return problem(response, response.status_code)
        assert response.status_code == 202, response.text
        assert response.json()["status"] == "failed", response.text
        return response.json()["error"]

    def submit(self, dataset, route="jobs", wait=0, headers=None, **settings):
        body = {"dataset_id": dataset["id"], **settings}
        return self.post(f"/v1/{route}?wait={wait}", json=body, headers=headers)

    def ended(self, started, kind="jobs"):
        if isinstance(started, httpx.Response):
            assert started.status_code == 202, started.text
            started = started.json()
        for _ in range(30):
            if started["status"] not in ("pending", "queued", "running"):
                break
            started = self.get(f"/v1/{kind}/{started['id']}?wait=60").raise_for_status().json()
        return started

    def job(self, dataset, route="jobs", **settings):
        job = self.ended(self.submit(dataset, route, wait=60, **settings))
        assert job["status"] == "succeeded", job["error"]
        return job

    def read(self, job):
        return self.get(f"/v1/jobs/{job['id']}").raise_for_status().json()

    def report(self, job):
        return self.get(f"/v1/jobs/{job['id']}/report").raise_for_status().json()

    def trained(self, dataset, **settings):
        return self.report(self.job(dataset, **settings))

    def audited(self, dataset, **settings):
        return self.report(self.job(dataset, "audits", **settings))

    def monitor(self, job, **settings):
        return (
            self.post("/v1/monitors", json={"job_id": job["id"], **settings})
            .raise_for_status()
            .json()
        )

    def add_batch(self, monitor, table, name=None, date=None, wait=60, **fields):
        """The batch's job. `table` may be a dataset."""
        dataset = (
            table if isinstance(table, dict) else self.dataset(table, like=monitor["id"], **fields)
        )
        body = {"dataset_id": dataset["id"], "name": name, "date": date}
        answer = self.post(f"/v1/monitors/{monitor['id']}/batches?wait={wait}", json=body)
        return self.ended(answer) if wait else answer.json()

    def watched(self, monitor, action=None):
        path = f"/v1/monitors/{monitor['id']}"
        return (
            (self.post(f"{path}/{action}") if action else self.get(path)).raise_for_status().json()
        )

    def model(self, job):
        return self.get(f"/v1/jobs/{job['id']}/model.onnx").raise_for_status().content

    def predict(self, job, rows):
        return self.post(f"/v1/jobs/{job['id']}/predict", json={"rows": rows})

    def predict_file(self, job, table, **fields):
        files = {"file": ("table", io.BytesIO(as_bytes(table)))}
        return self.post(f"/v1/jobs/{job['id']}/predict-file", data=fields, files=files)


def problem(response, status):
    """The detail of a problem response."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


class Deployment:
    """Separate API and worker processes, embedded unless the settings say otherwise."""

    def __init__(self, folder, **settings):
        self.folder, self.home, self.processes = Path(folder), Path(folder) / "home", []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("FAIRSP_", "AWS_"))}
        settings = {"FAIRSP_HOME": self.home, "FAIRSP_API_KEY": KEY, **settings}
        self.environment = inherited | {name: str(value) for name, value in settings.items()}

    def launch(self, *arguments, **settings):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        environment = self.environment | {name: str(value) for name, value in settings.items()}
        self.processes.append(Process([FAIRSP, *arguments], log, env=environment, cwd=self.folder))
        return self.processes[-1]

    def start_api(self, *arguments, command="api", **settings):
        port = free_port()
        self.api_process = self.launch(command, "--port", port, *arguments, **settings)
        self.url = f"http://127.0.0.1:{port}"
        self.api = Api(self.url)
        self.wait_for_api()
        return self.api

    def wait_for_api(self):
        eventually(lambda: self.api.get("/readyz").is_success, tolerate=[httpx.TransportError])

    def start_worker(self, concurrency=1, **settings):
        self.worker = self.launch("worker", "--concurrency", concurrency, **settings)
        return self.worker

    def start(self, concurrency=1):
        self.start_worker(concurrency)
        self.start_api()
        self.wait_for_worker(self.worker, concurrency)
        return self

    @staticmethod
    def wait_for_worker(worker, concurrency=1):
        eventually(lambda: worker.output().count(WORKER_READY) >= concurrency)

    def run(self, *arguments, **settings):
        """The `fairsp` command, as a user of this deployment would run it."""
        environment = self.environment | {"FAIRSP_URL": getattr(self, "url", ""), **settings}
        command = list(map(str, [FAIRSP, *arguments]))
        return subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True
        )

    @property
    def database_url(self):
        return self.environment.get("FAIRSP_DATABASE_URL", f"sqlite:///{self.home}/fairsp.db")

    def new_key(self, project=keys.DEFAULT_PROJECT, role="admin"):
        """What `fairsp keys create` prints, without the second that the command takes to start."""
        database = Database(self.database_url)
        try:
            with database.exclusively() as session:
                return keys.create_key(session, project, "", Role(role))
        finally:
            database.engine.dispose()

    def new_project(self, name):
        return Api(self.url, self.new_key(name))

    def stored_files(self, part=""):
        return [
            path for path in self.home.glob("files/**/*") if path.is_file() and part in str(path)
        ]

    def logs(self):
        return "".join(process.log.read_text(errors="replace") for process in self.processes)

    def log_records(self):
        """The whole lines of JSON in the logs."""
        lines = self.logs().splitlines()
        return [json.loads(line) for line in lines if line.startswith('{"') and line.endswith("}")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
