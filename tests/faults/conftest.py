import pytest

from tests.support.servers import eventually


@pytest.fixture(scope="session", params=["embedded", "servers"])
def running(request, deploy):
    """A deployment with one worker process. Each test leaves it working."""
    with deploy(request.param, FAIRSP_STALE_SECONDS=3, FAIRSP_MAX_ATTEMPTS=2) as deployment:
        deployment.start()
        deployment.dataset = deployment.api.sample(2_000)
        yield deployment


@pytest.fixture
def training():
    """Submit a job of a few seconds, and return once a worker is in the middle of it."""

    def start(deployment, dataset=None, steps=3_000):
        job = deployment.api.submit(dataset or deployment.dataset, steps=steps).json()
        eventually(lambda: deployment.api.read(job)["progress"]["stage"] == "adversarial training")
        return job

    return start
