"""How a worker's processes share its cores and memory."""

import time
from collections.abc import MutableSequence
from dataclasses import dataclass


@dataclass
class Slot:
    """One process's place in arrays that they all share. Each writes only its own values, so any
    can be killed at any moment without leaving a lock held."""

    started: MutableSequence[float]
    """By slot: when its job started, or 0 if it has none."""
    memory: MutableSequence[float]
    """By slot: the bytes that its job uses."""
    most_memory: int
    """For all the jobs together."""
    place: int = 0
    stopping: bool = False

    @property
    def is_busy(self) -> bool:
        return self.started[self.place] > 0

    def start_job(self) -> None:
        self.started[self.place] = time.monotonic()

    def end_job(self) -> None:
        self.started[self.place] = self.memory[self.place] = 0

    def free_threads(self, threads: int) -> int:
        return max(threads // max(sum(map(bool, self.started)), 1), 1)

    def note_memory(self, used: int) -> None:
        self.memory[self.place] = used

    def _used_by_older_jobs(self) -> float:
        own = self.started[self.place]
        slots = zip(self.started, self.memory, strict=True)
        return sum(used for started, used in slots if 0 < started < own)

    def has_room(self) -> bool:
        """A job that starts beside one with half of the memory would soon have to give way."""
        return 2 * self._used_by_older_jobs() < self.most_memory

    def must_give_way(self) -> bool:
        """The oldest job never does, so one always ends."""
        older = self._used_by_older_jobs()
        return older > 0 and older + self.memory[self.place] > self.most_memory
