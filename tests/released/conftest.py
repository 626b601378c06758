"""One deployment for each archive of the release that a test file names as `RELEASE`."""

import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.servers import program
from tests.support.service import Api

pytest.register_assert_rewrite("tests.released.homes")


@pytest.fixture(scope="module", params=["embedded", "servers"])
def home(request, deploy):
    """Yield a client of today's service on the old home, and what the old service answered."""
    kind = request.param
    with deploy(kind) as deployment:
        path = Path(__file__).with_name(f"{request.module.RELEASE}-{kind}.tar.xz")
        with tarfile.open(path) as archive:
            archive.extractall(deployment.home, filter="data")
        if kind == "servers":
            url = deployment.environment["FAIRSP_DATABASE_URL"].replace("+psycopg", "")
            restore = [program("psql"), "--quiet", "--file", deployment.home / "fairsp.sql", url]
            subprocess.run([*restore, "--set", "ON_ERROR_STOP=1"], check=True, capture_output=True)
        answers = json.loads((deployment.home / "answers.json").read_text())
        yield Api(deployment.start().url, answers["key"]), answers
