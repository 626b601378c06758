"""The rules of docs/architecture.md that a linter cannot check."""

import ast
from collections import Counter

from tests.support.servers import ROOT

FOLDERS = ("app", "benchmarks", "client", "core", "migrations", "tests", "worker")
MODULES = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]


def test_no_folder_has_more_than_fifteen_modules():
    modules = Counter(path.parent.relative_to(ROOT).as_posix() for path in MODULES)
    assert modules["core/fairness"] > 0
    assert {folder: count for folder, count in modules.items() if count > 15} == {}


def test_no_variable_is_called_own():
    """A report's finding has a field of that name, which is part of the API."""
    named = set()
    for path in MODULES:
        for node in ast.walk(ast.parse(path.read_text())):
            if "own" in (getattr(node, "id", None), isinstance(node, ast.arg) and node.arg):
                named.add(path.relative_to(ROOT).as_posix())
    assert named == {"core/report/sections/finding.py"}
