"""One bad stored file fails one job, with its cause, and is never taken for a whole one."""

import io
import os
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.store import backends, keys
from core.store.backends import Folder
from core.store.files import upload_folder
from core.store.queue.sweeper import Sweeper
from core.store.settings import Settings
from core.store.store import Store
from tests.support.servers import eventually
from tests.support.service import problem, sample_frame

RAW = SAMPLE_FIELDS | {"mode": "raw"}


def make_unreadable(path):
    path.unlink()
    path.symlink_to(path)


def cut_at_a_line_end(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:1_000]))


@pytest.mark.parametrize(
    ("harm", "cause"), [(make_unreadable, "symbolic links"), (cut_at_a_line_end, "is damaged")]
)
def test_a_harmed_upload_fails_with_the_cause_and_is_erased(running, training, harm, cause):
    api, busy = running.api, training(running, steps=100_000)
    dataset = api.upload(sample_csv(5_000), wait=0, **RAW).json()
    harm(*running.stored_files(dataset["id"]))
    api.post(f"/v1/jobs/{busy['id']}/cancel")
    assert cause in api.ended(dataset, "datasets")["error"]
    assert not list(running.home.glob("files/*/uploads/*"))


def test_an_unreadable_table_holds_up_no_other_job(running):
    api, dataset = running.api, running.api.sample(1_000)
    make_unreadable(*running.stored_files(dataset["id"]))
    stuck = api.submit(dataset).json()
    other = api.job(running.dataset, steps=5)
    stuck = api.ended(stuck)
    assert (stuck["attempts"], "symbolic links" in stuck["error"]) == (2, True)
    assert other["started_at"] < stuck["finished_at"]
    assert str(running.home) not in stuck["error"]


def test_an_outage_of_the_whole_store_is_waited_out(running, training):
    api, files, busy = running.api, running.home / "files", training(running, steps=100_000)
    dataset = api.upload(sample_csv(500), wait=0, **RAW).json()
    files.rename(running.home / "away")
    try:
        api.post(f"/v1/jobs/{busy['id']}/cancel")
        eventually(lambda: running.worker.output().count("handed back: File storage") > 2)
    finally:
        (running.home / "away").rename(files)
    assert api.ended(dataset, "datasets")["status"] == "ready"


def test_a_cut_model_is_neither_downloaded_nor_used(running):
    job = running.api.job(running.dataset, steps=5)
    (path,) = running.stored_files(job["id"])
    os.truncate(path, 1_000)
    assert "damaged" in problem(running.api.get(f"/v1/jobs/{job['id']}/model.onnx"), 500)
    assert "damaged" in problem(running.api.predict(job, sample_frame(1).to_dicts()), 500)


def test_check_fails_where_no_file_can_be_written(deploy):
    with deploy() as deployment:
        deployment.run("migrate")
        assert deployment.run("check").returncode == 0
        assert not deployment.stored_files()
        failed = deployment.run("check", FAIRSP_STORAGE_URL="/proc/self")
        assert failed.returncode == 1
        assert "storage folder is missing or read-only" in failed.stderr


def test_a_file_and_its_new_folders_reach_the_disk_before_put_returns(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    Folder(tmp_path).put("project/results/table", b"rows")
    names = ("project/results/table", "project/results", "project", ".")
    assert synced == [(tmp_path / name).stat().st_ino for name in names]


def test_the_sweeper_spares_an_upload_that_is_being_stored_whatever_the_clock(tmp_path):
    store = Store(Settings(home=tmp_path, stale_seconds=3))
    store.set_up()
    with store.database.transaction() as session:
        folder = upload_folder(keys.ensure_project(session, "test").id, "d")
    sweeper, part = Sweeper(store), tmp_path / "files" / folder / "0"

    class Slow(io.BytesIO):
        def read(self, size):
            for _ in range(9 if self.tell() else 0):
                os.utime(part, (0, 0))
                sweeper.delete_uploads()
                time.sleep(0.5)
            return super().read(size)

    store.files.put_upload(folder, Slow(b"rows"))
    assert part.exists()
    eventually(lambda: sweeper.delete_uploads() or not part.exists())


class Trickle(BaseHTTPRequestHandler):
    """A bucket that sends its one file in 40 pieces, over 4 seconds."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "40")
        self.send_header("Last-Modified", self.date_time_string())
        self.send_header("ETag", "1")
        self.end_headers()
        for _ in range(40):
            self.wfile.write(b"x")
            time.sleep(0.1)


def test_a_transfer_that_keeps_moving_may_outlast_the_timeout(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Trickle) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "test")
        monkeypatch.setattr(backends, "SILENCE", timedelta(seconds=3))
        assert backends.Bucket("s3://bucket").get("file") == b"x" * 40
