import os
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import MissingProgramError, Postgres, Redis
from tests.support.service import DATA, Deployment

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A test that needs a program which is not installed is skipped, and says which."""
    report = yield
    missing = call.excinfo and call.excinfo.errisinstance(MissingProgramError)
    if missing and not os.environ.get("FAIRSP_TEST_NO_SKIPS"):
        report.outcome = "skipped"
        report.longrepr = (report.location[0], report.location[1], f"Skipped: {call.excinfo.value}")
    return report


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real data sets are not in {DATA}; set FAIRSP_DATA")
    return DATA


@pytest.fixture(scope="session")
def deploy(tmp_path_factory):
    """Makes a deployment, not yet started: "embedded", or "servers" for Postgres and Redis."""

    @contextmanager
    def make(kind="embedded", **own):
        with ExitStack() as stack:
            postgres = redis = None
            if kind == "servers":
                postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
                own |= {
                    "FAIRSP_DATABASE_URL": postgres.new_database(),
                    "FAIRSP_BROKER_URL": redis.url,
                }
            deployment = stack.enter_context(Deployment(tmp_path_factory.mktemp(kind), **own))
            deployment.postgres, deployment.redis = postgres, redis
            yield deployment

    return make


@pytest.fixture(scope="session")
def service(deploy):
    """The embedded service, shared by tests that do it no harm."""
    with deploy() as deployment:
        yield deployment.start(concurrency=2)


@pytest.fixture(scope="session")
def api(service):
    return service.api


@pytest.fixture(scope="session")
def sample(api):
    return api.sample(6_000, seed=1)


@pytest.fixture(scope="session")
def model_job(api, sample):
    return api.job(sample, seed=3)


@pytest.fixture(scope="session")
def ids(api, model_job):
    """One for each parameter that a route's path may have."""
    monitor = api.monitor(model_job)
    api.add_batch(monitor, {"id": model_job["dataset_id"]})
    return {
        "job_id": model_job["id"],
        "dataset_id": model_job["dataset_id"],
        "monitor_id": monitor["id"],
        "batch_id": api.watched(monitor)["batches"][0]["id"],
    }
