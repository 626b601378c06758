"""Find how many cores and how much memory this process may use.

A container sets its limits through Linux control groups (cgroups), so those are read as well as the
machine's totals.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_PROCESS_GROUPS_FILE = Path("/proc/self/cgroup")
"""The file that lists this process's control groups, as lines of `id:controllers:path`."""
_GROUPS = Path("/sys/fs/cgroup")
"""The folder under which each control group has a folder of files that hold its limits."""


def _read_limits(controller: str, *file_names: str) -> Iterator[list[float]]:
    """Yield the numbers in these files, for this process's control groups and all their parents.

    `controller` is "cpu" or "memory" for version 1 of control groups. It is empty for version 2,
    which has no controller's name in its paths.
    """
    if not _PROCESS_GROUPS_FILE.exists():
        return
    for line in _PROCESS_GROUPS_FILE.read_text().splitlines():
        _, controllers, group_path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        path = PurePosixPath(group_path.lstrip("/"))
        for group in (path, *path.parents):
            with suppress(OSError, ValueError):  # No such file, or `max` for no limit.
                texts = [(_GROUPS / controller / group / name).read_text() for name in file_names]
                yield [float(word) for word in " ".join(texts).split()]


def usable_cores() -> int:
    """Return the number of cores that this process may use, with any CPU quota rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_read_limits("", "cpu.max"),
        *_read_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_memory() -> int:
    """Return the bytes of memory that this process may use."""
    limits = [*_read_limits("", "memory.max"), *_read_limits("memory", "memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().total, *(limit for (limit,) in limits)]))
