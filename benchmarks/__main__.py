"""Run benchmarks by name, or all. Each prints Markdown tables and saves them in results/."""

import argparse
import os
import subprocess
import sys
from importlib import import_module

from benchmarks.harness import ONE_THREAD, RESULTS

SPEED = ("peers", "service", "scale", "interfaces", "load", "soak")
FIGURES = ("quality", "alternatives", "attributes", "monitors", "coverage", "verdicts")
NAMES = (*FIGURES, "paper", "questions", "privacy_study", *SPEED)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME[.PART]", help=", ".join(NAMES))
parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
arguments = parser.parse_args()

if arguments.here:
    module, _, part = arguments.names[0].partition(".")
    package = "benchmarks.speed" if module in SPEED else "benchmarks"
    getattr(import_module(f"{package}.{module}"), part or "main")()
    sys.exit()

RESULTS.mkdir(exist_ok=True)
failed = False
for name in arguments.names or NAMES:
    # A process each, since the libraries read their thread counts once.
    command = [sys.executable, "-u", "-m", "benchmarks", "--here", name]
    run = subprocess.Popen(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True)
    with (RESULTS / f"{name}.md").open("w", buffering=1) as saved:
        for line in run.stdout:
            print(line, end="", flush=True)
            saved.write(line)
    failed |= run.wait() != 0
sys.exit(failed)
