"""Throwaway Postgres, Redis and S3 servers."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil
import psycopg
import redis
from obstore.exceptions import BaseError
from obstore.store import S3Store

ROOT = Path(__file__).parents[2]
_POSTGRES_FOLDERS = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
_SEARCH_PATH = os.pathsep.join(
    [*_POSTGRES_FOLDERS, os.environ["PATH"], "/usr/sbin", str(ROOT / ".tools/bin")]
)


class MissingProgramError(Exception):
    """A program is not installed. tests/skips.py decides what that means for a test."""


def program(name):
    if found := shutil.which(name, path=_SEARCH_PATH):
        return found
    raise MissingProgramError(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=90, tolerate=()):
    """The condition's first true result. The time allows for a start on a very busy machine."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*tolerate):
            if result := condition():
                return result
        assert time.monotonic() < deadline, f"Still not so after {seconds} seconds"
        time.sleep(0.05)


class Process:
    """A program that can be killed, frozen and started again, with its children."""

    def __init__(self, command, log, **options):
        self.command, self.log, self._options = list(map(str, command)), log, options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )
        return self

    def output(self):
        """Since the last start."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.popen.poll() is None:
                parent = psutil.Process(self.popen.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def signal_all(self, number):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def terminate(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(30)


class Server:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="fairsp-")), free_port()
        self.process = None

    def _launch(self, command, **options):
        self.process = Process(command, self.folder / "log", cwd=self.folder, **options)
        try:
            self.wait()
        except BaseException:
            self.process.kill()
            raise

    def start(self):
        self.process.start()
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    def __init__(self):
        initdb, postgres = program("initdb"), program("postgres")
        super().__init__()
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root.
        if owner:
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        setup = [initdb, "-D", data, "-U", "fairsp", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, cwd=self.folder, **owner)
        self._launch([postgres, "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", ""], **owner)

    def dsn(self, name="postgres"):
        return f"postgresql://fairsp@127.0.0.1:{self.port}/{name}"

    def wait(self):
        eventually(lambda: psycopg.connect(self.dsn()).close() is None, tolerate=[psycopg.Error])

    def stop(self):
        self.process.terminate(signal.SIGINT)

    def new_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.dsn(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.dsn(name).replace("postgresql:", "postgresql+psycopg:")

    def __exit__(self, *_):
        self.process.signal_all(signal.SIGCONT)
        self.process.terminate(signal.SIGQUIT)  # Unlike a kill, this frees its shared memory.
        super().__exit__()


class PgBouncer(Server):
    """It gives each transaction any one of its connections."""

    def __init__(self, postgres):
        pgbouncer = program("pgbouncer")
        super().__init__()
        self.folder.chmod(0o755)
        (self.folder / "users").write_text('"fairsp" ""\n')
        (self.folder / "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
        )
        self._launch([pgbouncer, "settings"], **{"user": "nobody"} if os.geteuid() == 0 else {})

    def wait(self):
        address = ("127.0.0.1", self.port)
        eventually(lambda: socket.create_connection(address).close() is None, tolerate=[OSError])


class Redis(Server):
    def __init__(self, tls=None):
        """`tls` is a certificate and its key, for a second port."""
        server = program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [server, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        if tls:
            self.tls_port = free_port()
            command += ["--tls-port", self.tls_port, "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", tls[0], "--tls-key-file", tls[1]]
        self._launch(command)

    def wait(self):
        eventually(redis.Redis.from_url(self.url).ping, tolerate=[redis.RedisError])


class S3(Server):
    """SeaweedFS, with one bucket."""

    def __init__(self):
        weed = program("weed")
        super().__init__()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.settings = {
            "FAIRSP_STORAGE_URL": "s3://bucket/fairsp",
            "AWS_ENDPOINT": self.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
        }
        ports = [
            f"-{part}.port{kind}={free_port()}"
            for part in ("master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={self.folder}", *ports]
        options += [f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"]
        options += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.telemetry=false"]
        self._launch([weed, "server", "-s3", *options], env=os.environ | self.settings)

    def wait(self):
        """A bucket exists well before it has room, so the probe is an object of some size."""
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "test:test-secret"]
        create = ["curl", "-sf", *signed, "-X", "PUT", "-d", "", f"{self.endpoint}/bucket"]
        eventually(lambda: subprocess.run(create, capture_output=True).returncode == 0)
        bucket = S3Store(
            "bucket",
            endpoint=self.endpoint,
            access_key_id="test",
            secret_access_key="test-secret",
            client_options={"allow_http": True},
        )
        eventually(lambda: bucket.put("ready", bytes(10**6)), tolerate=[BaseError])
