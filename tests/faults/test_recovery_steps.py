"""Crashes between two given steps, which no signal from outside could be timed to hit."""

import io

import pytest

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.errors import UnavailableError
from core.logs import configure_logging
from core.store import keys
from core.store.files import Files, upload_folder
from core.store.models import Job, Kind
from core.store.queue import scheduling, transitions
from core.store.queue.sweeper import Sweeper
from core.store.settings import Settings
from core.store.store import Store
from worker.attempt import Attempt
from worker.handlers import HANDLERS
from worker.slots import Slot


@pytest.fixture
def store(tmp_path):
    store = Store(Settings(home=tmp_path, database_url="", broker_url="", storage_url=""))
    store.set_up()
    content = sample_csv(500)
    with store.database.transaction() as session:
        project_id = keys.ensure_project(session, "test").id
        request = SAMPLE_FIELDS | {"mode": "raw"}
        session.add(
            Job(
                id="d",
                project_id=project_id,
                kind=Kind.PREPARE,
                dataset_id="d",
                request=request,
                size=len(content),
            )
        )
    store.files.put_upload(upload_folder(project_id, "d"), io.BytesIO(content))
    return store


def claim(store):
    with store.database.transaction() as session:
        transitions.requeue_stale(session, stale_seconds=-1, max_attempts=9)
    with store.database.transaction() as session:
        return Attempt(store, scheduling.claim_next(session), Slot([0], [0], 10**12))


def stored(store):
    return {
        path.name: path.read_bytes()
        for path in store.settings.home.glob("files/**/*")
        if path.is_file()
    }


def test_a_crash_after_the_table_is_recorded_does_not_draw_the_noise_again(store, monkeypatch):
    def die(*_):
        raise SystemExit("killed")

    with monkeypatch.context() as patch:
        patch.setattr(Files, "delete_folder", die)
        with pytest.raises(SystemExit, match="killed"):
            claim(store).run(HANDLERS[Kind.PREPARE])
    table = stored(store)["d-1"]
    claim(store).run(HANDLERS[Kind.PREPARE])
    assert stored(store) == {"d-1": table}


def test_an_attempt_that_lost_its_claim_publishes_nothing_and_spares_the_upload(store):
    stale, fresh = claim(store), claim(store)
    stale.run(HANDLERS[Kind.PREPARE])
    assert set(stored(store)) == {"0"}
    fresh.run(HANDLERS[Kind.PREPARE])
    assert set(stored(store)) == {"d-2"}


def test_the_sweeper_fails_a_dataset_only_once_its_upload_is_gone(store, monkeypatch):
    def outage(*_):
        raise UnavailableError("File storage does not answer.")

    def status():
        with store.database.transaction() as session:
            return session.get(Job, "d").status

    claim(store)
    store.settings.stale_seconds, store.settings.max_attempts = -1, 1
    with monkeypatch.context() as patch:
        patch.setattr(Files, "delete_folder", outage)
        with pytest.raises(UnavailableError, match="File storage does not answer"):
            Sweeper(store).fail_exhausted()
    assert status() == "running"
    Sweeper(store).fail_exhausted()
    assert (status(), stored(store)) == ("failed", {})
    with store.database.transaction() as session:
        assert "each of 1 attempts" in session.get(Job, "d").error


def test_an_outage_hands_the_job_back_and_logs_its_cause(store):
    def outage(_):
        raise UnavailableError("File storage does not answer.") from OSError("no route to host")

    log = io.StringIO()
    configure_logging(log)
    claim(store).run(outage)
    with store.database.transaction() as session:
        assert session.get(Job, "d").status == "queued"
    assert "handed back: File storage does not answer. (no route to host)" in log.getvalue()


def test_an_unexpected_error_is_logged_without_its_text(store):
    def crash(_):
        raise ValueError("could not parse " + "canary"[::-1])

    log = io.StringIO()
    configure_logging(log)
    claim(store).run(crash)
    with store.database.transaction() as session:
        assert session.get(Job, "d").error.startswith("Internal error")
    assert "ValueError" in log.getvalue()
    assert "yranac" not in log.getvalue()
    assert stored(store) == {}
