"""Share a worker's cores and memory among its processes, each of which runs one job at a time."""

import time
from collections.abc import MutableSequence
from dataclasses import dataclass


@dataclass
class Slot:
    """One process's entry in the arrays that all of a worker's processes share.

    Each process writes only its entry, so no lock is needed, and any process can be killed at any
    moment without leaving one held.
    """

    started: MutableSequence[float]
    """For each slot, when its job started by `time.monotonic`, or 0 if it has none."""
    memory: MutableSequence[float]
    """For each slot, the bytes that its job uses."""
    max_memory: int
    """The bytes that all the jobs may use together."""
    index: int = 0
    """This process's index in the arrays."""
    stopping: bool = False
    """Whether this process has been told to stop."""

    @property
    def is_busy(self) -> bool:
        """Whether this process is running a job, or looking for one."""
        return self.started[self.index] > 0

    def start_job(self) -> None:
        """Mark this slot as busy from now."""
        self.started[self.index] = time.monotonic()

    def end_job(self) -> None:
        """Mark this slot as idle, and as using no memory."""
        self.started[self.index] = self.memory[self.index] = 0

    def free_threads(self, threads: int) -> int:
        """Return one job's equal share of the worker's threads, which is at least 1."""
        busy_slots = sum(1 for started in self.started if started)
        return max(threads // max(busy_slots, 1), 1)

    def note_memory(self, used: int) -> None:
        """Record how many bytes this slot's job uses."""
        self.memory[self.index] = used

    def _used_by_older_jobs(self) -> float:
        """Return the bytes used by the jobs that started before this slot's."""
        this_job_started = self.started[self.index]
        slots = zip(self.started, self.memory, strict=True)
        return sum(used for started, used in slots if 0 < started < this_job_started)

    def has_room(self) -> bool:
        """Return whether a job may start: whether older jobs use under half of the memory.

        A job that started beside larger ones would soon be requeued to free memory for them.
        """
        return 2 * self._used_by_older_jobs() < self.max_memory

    def must_give_way(self) -> bool:
        """Return whether this job must be requeued, because it and older ones use too much memory.

        This never happens to the oldest job, so one job always gets to its end.
        """
        older = self._used_by_older_jobs()
        return older > 0 and older + self.memory[self.index] > self.max_memory
