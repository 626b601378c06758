"""Start a worker as a process of its own, because `app` may not import the `worker` package."""

import os
import subprocess
import sys
from typing import IO

_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
"""Environment variables that make glibc keep freed memory for reuse.

Otherwise it returns each freed array to the system, and a short job spends a tenth of its time
getting the pages back. It reads these only when a process starts.
"""


class WorkerLaunch:
    """The command and environment that start a worker, to run `concurrency` jobs at a time."""

    def __init__(self, concurrency: int | None) -> None:
        # -P keeps a user's own worker.py in the current folder from being imported.
        self._command = [sys.executable, "-P", "-m", "worker.main", str(concurrency or 0)]
        self._environment = _KEEP_FREED_MEMORY | dict(os.environ)

    def replace_this_process(self) -> None:
        """Turn this process into the worker. This never returns."""
        os.execve(sys.executable, self._command, self._environment)

    def supervised(self, log_file: IO[str] | None) -> subprocess.Popen[bytes]:
        """Start the worker as a child that writes to its output when it is ready, and stops when
        its input closes."""
        return subprocess.Popen(
            [*self._command, "--supervised"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            env=self._environment,
        )
