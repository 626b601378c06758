"""Which job goes next, and how a worker's jobs share its memory."""

import time

import pytest

from core.store import keys, machine
from core.store.models import Job, Kind, new_id
from core.store.queue import scheduling, transitions
from core.store.settings import Settings
from core.store.store import Store
from worker.slots import Slot


class Line:
    def __init__(self, home):
        store = Store(Settings(home=home))
        store.set_up()
        self.transaction = store.database.transaction

    def add(self, project, kind, count=1, runs=0):
        with self.transaction() as session:
            fields = {"project_id": keys.ensure_project(session, project).id, "dataset_id": project}
            for _ in range(count):
                session.add(job := Job(id=new_id(), kind=kind, request={"mode": "raw"}, **fields))
                session.flush()
            for rank in range(1, runs + 1):
                session.add(Job(kind=Kind.RUN, request={}, parent_id=job.id, rank=rank, **fields))

    def claim(self):
        time.sleep(0.002)  # SQLite's clock counts milliseconds.
        with self.transaction() as session:
            return scheduling.claim_next(session)

    def run(self):
        claim = self.claim()
        with self.transaction() as session:
            transitions.succeed(session, claim)
        return f"{claim.dataset_id} {claim.kind}"


@pytest.fixture
def line(tmp_path):
    return Line(tmp_path)


def test_uploads_go_first_and_projects_take_turns(line):
    line.add("a", Kind.TRAIN, 300)
    assert line.run() == "a train"
    line.add("b", Kind.AUDIT, 2)
    line.add("b", Kind.PREPARE)
    assert [line.run() for _ in range(6)] == [
        *("b prepare", "a train", "b audit", "a train", "b audit", "a train")
    ]


def test_an_experiment_and_a_stream_of_single_jobs_both_move(line):
    line.add("a", Kind.EXPERIMENT, runs=3)
    order = []
    for _ in range(8):
        line.add("a", Kind.TRAIN)
        order.append(line.run().split()[1])
    assert order[:3] == ["run", "train", "run"]
    line.add("a", Kind.TRAIN, 20)
    order += [line.run().split()[1] for _ in range(5)]
    assert (order.count("run"), order.count("experiment")) == (3, 1)


def test_a_project_reads_one_raw_upload_at_a_time(line):
    line.add("a", Kind.PREPARE, 2)
    line.add("b", Kind.PREPARE)
    assert [line.claim().dataset_id for _ in range(2)] == ["a", "b"]
    assert line.claim() is None


def test_a_job_that_was_put_off_waits_and_others_pass(line):
    line.add("a", Kind.TRAIN)
    line.add("a", Kind.AUDIT)
    claim = line.claim()
    with line.transaction() as session:
        transitions.hand_back(session, claim, delay=600)
    assert (line.run(), line.claim()) == ("a audit", None)


def test_the_younger_job_gives_way_when_memory_is_short():
    started, memory = [1, 2, 0], [30, 60, 0]
    old, young, new = (Slot(started, memory, max_memory=100, index=at) for at in range(3))
    assert not young.must_give_way()
    old.note_memory(500)
    assert (old.must_give_way(), young.must_give_way()) == (False, True)
    new.start_job()
    assert not new.has_room()
    old.end_job()
    young.note_memory(40)
    assert new.has_room()


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/pod/own",
            {
                "pod/cpu.max": "50000 100000",
                "pod/memory.max": "1000000",
                "pod/own/cpu.max": "max 100000",
                "pod/own/memory.max": "max",
            },
        ),
        (
            "4:memory:/docker/own\n2:cpu,cpuacct:/docker/own",
            {
                "cpu/cpu.cfs_quota_us": "100000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000000",
            },
        ),
    ],
)
def test_a_containers_limits_are_followed(tmp_path, monkeypatch, groups, files):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_PROCESS_GROUPS_FILE", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)
