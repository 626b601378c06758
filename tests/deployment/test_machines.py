"""Many machines, migrations, and backup and restore."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from core.store.database import Database
from core.store.files import Files
from core.store.models import Base
from tests.support.servers import ROOT, S3, eventually, free_port, program
from tests.support.service import FAIRSP, Api, problem, sample_frame

ROWS = sample_frame(5).to_dicts()


def test_machines_that_share_only_postgres_redis_and_a_bucket(deploy, tmp_path, monkeypatch):
    with S3() as s3, deploy("servers", **s3.settings) as deployment:
        deployment.start_worker(FAIRSP_HOME=tmp_path / "worker")
        first = deployment.start_api(FAIRSP_HOME=tmp_path / "first")
        second = deployment.start_api(FAIRSP_HOME=tmp_path / "second")
        dataset = first.sample(300_000, mode="raw")  # More than one part.
        job = second.job(dataset)
        assert (
            first.predict(job, ROWS).json() == second.predict(job, ROWS).raise_for_status().json()
        )
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]

        for name, value in s3.settings.items():
            monkeypatch.setenv(name, value)
        bucket = Files(s3.settings["FAIRSP_STORAGE_URL"])
        assert sorted(key.split("/", 1)[1] for key in bucket.list("")) == [
            f"results/{dataset['id']}-1",
            f"results/{job['id']}-1",
        ]
        first.delete(f"/v1/datasets/{dataset['id']}")
        first.delete(f"/v1/jobs/{job['id']}")
        assert bucket.list("") == {}
        eventually(lambda: second.predict(job, ROWS).status_code == 404)
        assert "There is no job" in problem(second.predict(job, ROWS), 404)
        wrong = deployment.run("check", AWS_SECRET_ACCESS_KEY="mistyped")
        assert (wrong.returncode, "403" in wrong.stderr) == (1, True), wrong.stderr
        s3.process.kill()
        outage = problem(first.get("/readyz", timeout=10), 503)
        assert "File storage" in outage
        assert s3.endpoint in deployment.logs()
        assert s3.endpoint not in outage


@pytest.mark.parametrize("kind", ["embedded", "servers"])
def test_migrating_at_once_gives_the_schema_of_the_models(deploy, kind):
    with deploy(kind) as deployment:
        migrations = [deployment.launch("migrate") for _ in range(5)]
        assert [process.popen.wait() for process in migrations] == [0] * 5, deployment.logs()
        with Database(deployment.database_url).transaction() as session:
            assert (
                compare_metadata(MigrationContext.configure(session.connection()), Base.metadata)
                == []
            )


def test_a_backup_restores_whole(deploy, each_service):
    """The steps of docs/operations.md: the database first, then the files."""
    old, api = each_service, each_service.api
    with deploy("servers" if old.postgres else "embedded") as new:
        dataset = api.sample(1_000, mode="raw")
        job = api.job(dataset, seed=2)
        report, model = api.report(job), api.model(job)

        new.home.mkdir()
        if old.postgres:
            source, target = (d.database_url.replace("+psycopg", "") for d in (old, new))
            dump = subprocess.run(
                [program("pg_dump"), "--format=custom", source], capture_output=True, check=True
            )
            subprocess.run(
                [program("pg_restore"), "--dbname", target], input=dump.stdout, check=True
            )
        else:
            with closing(sqlite3.connect(old.home / "fairsp.db")) as database:
                database.execute("VACUUM INTO ?", [str(new.home / "fairsp.db")])
        shutil.copytree(old.home / "files", new.home / "files")

        restored = new.start().api
        assert (restored.report(job), restored.model(job)) == (report, model)
        assert restored.model(restored.job(dataset, seed=2)) == model


def test_the_compose_backup_commands_of_the_docs_restore_whole(
    deploy, service_on_servers, tmp_path
):
    """Each is run without its container, against these servers and folders."""
    manual = (ROOT / "docs/operations.md").read_text()
    commands = re.findall(r"^docker compose .* -T (?:postgres|api) (.*)$", manual, re.MULTILINE)

    def run(command, deployment):
        url = deployment.database_url.replace("+psycopg", "")
        name, arguments = command.replace(" --username fairsp", "").split(" ", 1)
        arguments = arguments.replace(" fairsp ", f" '{url}' ")
        arguments = arguments.replace("/data", str(deployment.home))
        subprocess.run(f"{program(name)} {arguments}", shell=True, cwd=tmp_path, check=True)

    old, api = service_on_servers, service_on_servers.api
    with deploy("servers") as new:
        job = api.job(api.sample(1_000, mode="raw"), steps=5)
        new.home.mkdir()
        for command, deployment in zip(commands, [old, old, new, new], strict=True):
            run(command, deployment)
        restored = new.start_api()
        assert (restored.report(job), restored.model(job)) == (api.report(job), api.model(job))


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(
        command,
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


def test_the_compose_files_own_commands_run_the_main_flow(deploy):
    assert "make .env" in compose_config().stderr, "no secret has a default"
    services = json.loads(
        compose_config(
            POSTGRES_PASSWORD="p",
            REDIS_PASSWORD="r",
            FAIRSP_API_KEY="from-compose",
            FORWARDED_ALLOW_IPS="*",
        ).stdout
    )["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    assert services["api"]["environment"]["FORWARDED_ALLOW_IPS"] == "*"
    assert "container_name" not in services["worker"]

    with deploy("servers", FAIRSP_API_KEY="") as deployment:
        port = str(free_port())
        local = {
            "postgres:5432/fairsp": deployment.database_url.split("@")[1],
            ":r@redis:6379": f"127.0.0.1:{deployment.redis.port}",
            "/data": str(deployment.home),
            "0.0.0.0": "127.0.0.1",
            "8000": port,
        }

        def here(text):
            return re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], text)

        def launch(name):
            service = services[name]
            assert service["command"][0] == "fairsp"
            settings = {variable: here(value) for variable, value in service["environment"].items()}
            return deployment.launch(
                *map(here, service["command"][1:]), FAIRSP_THREADS=1, **settings
            )

        assert launch("migrate").popen.wait() == 0
        for name in ("api", "worker", "worker"):
            launch(name)
        deployment.api = api = Api(f"http://127.0.0.1:{port}", "from-compose")
        deployment.wait_for_api()
        assert api.predict(api.job(api.sample()), ROWS).is_success
        for name in ("api", "worker"):
            _, executable, *arguments = map(here, services[name]["healthcheck"]["test"])
            subprocess.run(
                [FAIRSP.with_name(executable), *arguments], env=deployment.environment, check=True
            )


def test_the_image_copies_files_that_exist_and_does_not_run_as_root():
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines() if line]
    allowed = (ROOT / ".dockerignore").read_text().split()
    sources = [source for line in lines if line[0] == "COPY" for source in line[1:-1]]
    assert {"app", "core", "migrations", "worker"} <= set(sources)
    assert all((ROOT / source).exists() and f"!{source}" in allowed for source in sources)
    assert ["USER", "fairsp"] in lines
