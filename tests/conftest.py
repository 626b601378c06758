import os
import socket
from contextlib import ExitStack, contextmanager

import hypothesis
import pytest

from tests.support.servers import Postgres, Redis
from tests.support.service import DATA, Deployment

os.environ.setdefault("OMP_NUM_THREADS", "1")
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real data sets are not in {DATA}; set FAIRSP_DATA")
    return DATA


@pytest.fixture(scope="session")
def deploy(tmp_path_factory):
    """Makes a deployment, not yet started: "embedded", or "servers" for Postgres and Redis."""

    @contextmanager
    def make(kind="embedded", **settings):
        with ExitStack() as stack:
            postgres = redis = None
            if kind == "servers":
                postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
                settings |= {
                    "FAIRSP_DATABASE_URL": postgres.new_database(),
                    "FAIRSP_BROKER_URL": redis.url,
                }
            deployment = stack.enter_context(Deployment(tmp_path_factory.mktemp(kind), **settings))
            deployment.postgres, deployment.redis = postgres, redis
            yield deployment

    return make


@pytest.fixture(scope="session")
def service(deploy):
    """The embedded service, shared by tests that do it no harm."""
    with deploy() as deployment:
        yield deployment.start(concurrency=2)


@pytest.fixture(scope="session")
def service_on_servers(deploy):
    """The service on Postgres and Redis, shared by tests that do it no harm."""
    with deploy("servers") as deployment:
        yield deployment.start(concurrency=2)


@pytest.fixture(params=["embedded", pytest.param("servers", marks=pytest.mark.slow)])
def each_service(request):
    """Each of the two shared services in turn."""
    return request.getfixturevalue(
        "service_on_servers" if request.param == "servers" else "service"
    )


@pytest.fixture
def unreachable_url():
    """An address that refuses connections. Its port is held, so that no server can take it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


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
