"""Whatever happens to a worker, an accepted job ends exactly once."""

import signal

import pytest

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.store.queue.broker import Broker
from tests.support.servers import eventually


def outcomes(deployment, job):
    records = [record for record in deployment.log_records() if record.get("job_id") == job["id"]]
    return [record["outcome"] for record in records if "outcome" in record]


def ends_once(deployment, job, attempts):
    ended = deployment.api.ended(job)
    assert (ended["status"], ended["attempts"]) == ("succeeded", attempts), ended["error"]
    eventually(lambda: outcomes(deployment, job).count("succeeded") == 1)
    eventually(lambda: len(deployment.stored_files(job["id"])) == 1)


def kill_child(deployment):
    deployment.worker.family()[1].kill()


def test_a_killed_child(running, training):
    job = training(running)
    kill_child(running)
    ends_once(running, job, attempts=2)


def test_a_job_that_keeps_killing_its_worker_is_given_up(running, training):
    job = training(running, steps=100_000)
    kill_child(running)
    eventually(lambda: running.api.read(job)["attempts"] == 2)
    kill_child(running)
    assert "each of 2 attempts" in running.api.ended(job)["error"]


def test_a_frozen_worker_wakes_after_its_job_went_to_another(running, training):
    job, frozen = training(running), running.worker
    frozen.signal_all(signal.SIGSTOP)
    try:
        running.start_worker()
        ends_once(running, job, attempts=2)
        model = running.api.model(job)
    finally:
        frozen.signal_all(signal.SIGCONT)
    eventually(lambda: "claim lapsed" in outcomes(running, job))
    ends_once(running, job, attempts=2)
    assert running.api.model(job) == model
    frozen.kill()


def test_repeated_messages_run_nothing_twice(running):
    job = running.api.submit(running.dataset).json()
    broker = Broker(
        running.environment.get("FAIRSP_BROKER_URL", f"sqla+sqlite:///{running.home}/broker.db")
    )
    broker.wake(10)
    eventually(lambda: broker.count_waiting() == 0)
    ends_once(running, job, attempts=1)


def test_sigterm_hands_work_back_without_using_up_an_attempt(running, training):
    job = training(running)
    for attempts in (2, 3):
        assert running.worker.terminate() == 0
        assert running.api.read(job)["status"] == "queued"
        running.start_worker()
        eventually(lambda attempts=attempts: running.api.read(job)["attempts"] == attempts)
    ends_once(running, job, attempts=3)


def test_an_experiment_resumes_after_everything_is_killed(running):
    api = running.api
    job = api.submit(running.dataset, "experiments", methods=[{}], seeds=list(range(12))).json()
    eventually(lambda: api.read(job)["runs"].get("succeeded", 0) >= 3)
    started = running.logs().count('"kind": "run"')
    for process in (running.worker, running.api_process):
        process.kill()
        process.start()
    running.wait_for_api()
    assert api.ended(job)["runs"] == {"succeeded": 12}
    assert started < running.logs().count('"kind": "run"') <= 13


def test_deleting_a_dataset_mid_run_fails_its_job_with_the_reason(running, training):
    dataset = running.api.sample(1_000)
    job = training(running, dataset, steps=100_000)
    running.api.delete(f"/v1/datasets/{dataset['id']}")
    assert running.api.ended(job)["error"] == "The dataset was deleted."
    eventually(lambda: outcomes(running, job) == ["claim lapsed"])
    assert not running.stored_files(dataset["id"]) + running.stored_files(job["id"])


def test_a_worker_killed_while_it_reads_a_raw_upload(running):
    api, content = running.api, sample_csv(600_000)
    dataset = api.upload(content, wait=0, **SAMPLE_FIELDS | {"mode": "raw"}).json()
    eventually(lambda: dataset["id"] in running.worker.output())
    kill_child(running)
    assert api.ended(dataset, "datasets")["rows"] == 600_000
    assert not running.stored_files("uploads")
    eventually(lambda: len(running.stored_files(dataset["id"])) == 1)


def test_a_worker_killed_in_a_batch_loses_and_doubles_nothing(running):
    api = running.api
    monitor = api.monitor(api.job(running.dataset, max_gap=0.1))
    api.add_batch(monitor, running.dataset, "first")
    large = api.dataset(sample_csv(300_000), like=monitor["id"])
    job = api.add_batch(monitor, large, "second", wait=0)
    eventually(lambda: api.read(job)["status"] != "queued")
    kill_child(running)
    assert api.ended(job)["status"] == "succeeded"
    found = api.watched(monitor)
    assert [(batch["name"], batch["rows"]) for batch in found["batches"]] == [
        ("first", 2_000),
        ("second", 300_000),
    ]
    assert found["unfinished"] == []
    api.job(running.dataset, steps=1)  # The worker is whole again.


@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("FAIRSP_JOB_SECONDS", 1, "time limit of 1 seconds"),
        ("FAIRSP_JOB_MEMORY_BYTES", 10**8, "memory limit"),
    ],
)
def test_a_job_past_its_limit_fails_and_the_worker_goes_on(running, setting, value, reason):
    running.worker.terminate()
    limited = running.start_worker(**{setting: value})
    job = running.api.ended(running.api.submit(running.dataset, steps=100_000))
    assert (job["status"], job["attempts"]) == ("failed", 1)
    assert reason in job["error"]
    running.wait_for_worker(limited, 2)
    limited.kill()
    running.start_worker()
