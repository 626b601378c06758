"""Put together the answers to several questions, or an answer and the request that it adds to.

A *question* stops an upload or a job, and is *answered* by sending the request again with the
fields of one of its choices. Each choice is written as if it were the only one, so two of them may
set the same list, or the same field of JSON text. Neither may then overwrite the other.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

JSON_FIELDS = ("groups", "merge_groups", "bands", "missing_values", "probability_columns")
"""The upload's fields that take a mapping, which forms and options give as JSON text."""


def unite(answers: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the fields of all the answers, with the entries of their lists and mappings united.

    Where they give a field two plain values, the later one counts.
    """
    united: dict[str, Any] = {}
    for fields in answers:
        united = unite_values(united, {name: _parsed(name, fields[name]) for name in fields})
    return united


def _parsed(name: str, value: Any) -> Any:
    """Return a field's value, with JSON text as a mapping. Bad JSON is left to be refused later."""
    if name in JSON_FIELDS and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def unite_values(earlier: Any, later: Any) -> Any:
    """Return the union of two lists, or of two mappings at every depth, and otherwise `later`."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: unite_values(earlier.get(key), later[key]) for key in later}
    if isinstance(earlier, list) and isinstance(later, list):
        united = list(earlier)
        for entry in later:
            if entry not in united:
                united.append(entry)
        return united
    return later
