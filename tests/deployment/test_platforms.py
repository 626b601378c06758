"""What differs on users' own machines."""

import os
import subprocess
import sys

import psycopg
import pytest

from tests.support.servers import ROOT, PgBouncer, Postgres
from tests.support.service import WORKER_READY, Deployment

SPAWN = """
from billiard import context
context._default_context._default_context = context._concrete_contexts["spawn"]
"""
"""What billiard does on macOS."""


def with_modules(folder, **modules):
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)
    return {"PYTHONPATH": folder}


def test_the_worker_runs_where_processes_are_spawned(deploy, tmp_path):
    with deploy(**with_modules(tmp_path, sitecustomize=SPAWN)) as deployment:
        api = deployment.start_api("--concurrency", 2, command="serve")
        serve = deployment.api_process
        api.job(api.sample(1_000), max_gap=0.05)
        spawned = [
            process for process in serve.family() if "spawn_main" in " ".join(process.cmdline())
        ]
        assert len(spawned) == 2
        assert serve.terminate() == 0
        assert not any(process.is_running() for process in spawned)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ({"lightgbm": "raise OSError('libomp is missing')"}, "libomp is missing"),
        ({"torch": "import os; os._exit(9)"}, "cannot start"),
    ],
)
def test_a_worker_that_cannot_load_its_libraries_stops_and_says_so(
    deploy, tmp_path, modules, cause
):
    with deploy(**with_modules(tmp_path, **modules)) as deployment:
        for command in (["worker"], ["serve", "--port", 0]):
            process = deployment.launch(*command, "--concurrency", 1)
            assert process.popen.wait(120) == 1
            assert cause in process.output()
            assert WORKER_READY not in process.output()


def test_another_programs_celery_settings_are_ignored(deploy, tmp_path):
    foreign = f"sqla+sqlite:///{tmp_path}/foreign.db"
    with deploy(CELERY_BROKER_URL=foreign, CELERY_BROKER_WRITE_URL=foreign) as deployment:
        deployment.start().api.sample(500)
    assert not list(tmp_path.iterdir())


def test_behind_pgbouncer(tmp_path):
    with Postgres() as postgres, PgBouncer(postgres) as bouncer:
        url = postgres.new_database().replace(str(postgres.port), str(bouncer.port), 1)
        with Deployment(tmp_path, FAIRSP_DATABASE_URL=url) as deployment:
            api = deployment.start().api
            dataset = api.sample(500)
            for _ in range(8):  # The driver would prepare a statement on its sixth use.
                api.job(dataset, steps=5)


def test_a_database_urls_own_search_path_is_kept(tmp_path):
    with Postgres() as postgres, psycopg.connect(postgres.dsn(), autocommit=True) as connection:
        connection.execute("CREATE SCHEMA tenant")
        url = postgres.dsn().replace(":", "+psycopg:", 1) + "?options=-csearch_path%3Dtenant"
        assert Deployment(tmp_path, FAIRSP_DATABASE_URL=url).run("migrate").returncode == 0
        assert connection.execute("SELECT name FROM tenant.projects").fetchall() == [("default",)]


@pytest.mark.parametrize(("offered_by", "tries"), [("+cpu$", 1), ("pytorch.org", 2), ("nobody", 2)])
def test_make_asks_for_torchs_cpu_build_until_it_has_it(tmp_path, offered_by, tries):
    for name in ("Makefile", "constraints.txt", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    pip = tmp_path / ".venv/bin/pip"
    pip.parent.mkdir(parents=True)
    pip.write_text(f'#!/bin/sh\necho "$@" | tee -a calls | grep -q -e editable -e "{offered_by}"')
    pip.chmod(0o755)
    said = subprocess.check_output(["make", "install", "PYTHON=true"], cwd=tmp_path, text=True)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert ["+cpu" in call for call in calls] == [True] * tries + [False]
    assert ("CUDA" in said) == (offered_by == "nobody")


SKIPPING_TESTS = """
import pytest
from tests.support.servers import MissingProgramError

@pytest.fixture
def data(): pytest.skip("no data")
def test_data(data): pass
def test_program(): raise MissingProgramError("no program")
@pytest.mark.skip(reason="by a mark")
def test_mark(): pass
@pytest.mark.xfail(reason="known fault")
def test_fault(): assert False
"""


@pytest.mark.parametrize(
    ("no_skips", "code", "summary"),
    [("", 0, "4 skipped, 1 xfailed"), ("1", 1, "2 failed, 3 errors")],
)
def test_a_skip_names_its_cause_and_in_ci_is_a_failure(tmp_path, no_skips, code, summary):
    (tmp_path / "test_each.py").write_text(SKIPPING_TESTS)
    (tmp_path / "test_all.py").write_text("import pytest; pytest.importorskip('absent_library')")
    settings = {"FAIRSP_TEST_NO_SKIPS": no_skips, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra", "-ptests.skips", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | settings | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, summary in ran.stdout) == (code, True), ran.stdout
    for cause in ("no data", "no program", "by a mark", "known fault", "absent_library"):
        assert cause in ran.stdout
