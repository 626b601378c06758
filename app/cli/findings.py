"""Print notes and questions in the terminal, with each choice as options that are ready to paste.

A *finding* is a note, which says what was done with a table, or a question, which stops the work.
Each has *choices*: the API's fields to set, in order to undo the note or to answer the question.
"""

import functools
import json
import shlex
import sys
from collections.abc import Callable, Iterable
from typing import Any

import typer

from core.answers import JSON_FIELDS, unite
from core.errors import InputError

Json = dict[str, Any]
_OPTION_IF_FALSE = {"day_first": "--month-first"}
"""For a yes/no field, the option that sets it to false. Other such fields are false by default."""


def printable(text: str) -> str:
    """Return the text with a placeholder for each control character, which a terminal would
    obey."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)


def shell_word(text: str) -> str:
    """Return the text as one word of a shell command, which the shell reads back unchanged.

    A character that cannot be printed is written as its bytes, in the `$'...'` of bash and zsh.
    """
    if text.isprintable():
        return shlex.quote(text)
    escaped = (
        char
        if char.isprintable() and char not in "'\\!"
        else "".join(f"\\x{byte:02x}" for byte in char.encode(errors="replace"))
        for char in text
    )
    return f"$'{''.join(escaped)}'"


def united_json(name: str, texts: list[str]) -> str:
    """Return one JSON text with all that the repeats of the JSON option `name` hold."""
    if len(texts) == 1:
        return texts[0]
    mappings = [unite([{name: text}]) for text in texts]
    if not all(isinstance(mapping[name], dict) for mapping in mappings):
        raise InputError(f"{_option(name)} takes a JSON object each time.")
    return json.dumps(unite(mappings)[name], ensure_ascii=False)


def _option(name: str) -> str:
    """Return the option that sets one of the API's fields."""
    return f"--{name.replace('_', '-')}"


def entries_of(value: Any) -> list[Any]:
    """Return a field's values as a list, whether it has none, one or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _change_of(name: str, wanted: Any, typed: Any) -> tuple[list[str], bool]:
    """Return the options that give a field the wanted value, and whether the typed ones must go.

    `typed` is what the command has for that field. A repeated option adds to its list or mapping,
    so it must go only if it has an entry that is not wanted. Any other option is overridden.
    """
    if isinstance(wanted, bool):
        if wanted or name in _OPTION_IF_FALSE:
            return [_option(name) if wanted else _OPTION_IF_FALSE[name]], False
        return [], bool(typed)
    entries = entries_of(wanted)
    must_remove = typed is not None and not entries
    if name in JSON_FIELDS and entries:
        offered = unite([{name: wanted}])
        must_remove = unite([offered, *({name: text} for text in entries_of(typed))]) != offered
        entries = [json.dumps(offered[name], ensure_ascii=False)]
    elif isinstance(typed, list | tuple):
        must_remove = any(entry not in entries for entry in typed)
        if not must_remove:
            entries = [entry for entry in entries if entry not in typed]
    return [f"{_option(name)} {shell_word(str(entry))}" for entry in entries], must_remove


def choice_lines(choice: Json, typed: Json) -> list[str]:
    """Return a choice's label, and under it the options to add to a command that has `typed`."""
    added, removed = [], []
    for name, wanted in choice["fields"].items():
        options, must_remove = _change_of(name, wanted, typed.get(name))
        added += options
        if must_remove:
            removed.append(_option(name))
    label = f"  {printable(choice['label'])}"
    if removed:
        label += f" (first remove {' and '.join(removed)})"
    return [f"{label}:", f"    {' '.join(added)}"] if added else [label]


def findings_text(findings: Iterable[Json], typed: Json) -> str:
    """Return a paragraph for each finding, with its choices. `typed` has the command's options."""
    paragraphs = []
    for finding in findings:
        lines = [f"{finding['kind'].capitalize()}: {printable(finding['message'])}"]
        for choice in finding["choices"]:
            lines += choice_lines(choice, typed)
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _findings_of(error: Exception) -> list[Json]:
    """Return the findings of the client's or of core's `QuestionsError`, and none for any other."""
    findings = getattr(error, "findings", [])
    return [entry if isinstance(entry, dict) else entry.model_dump() for entry in findings]


def prints_questions(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command that stops on questions print them on standard error, and exit with 1.

    With `--json`, standard output gets the findings too.
    """

    @functools.wraps(command)
    def wrapper(**typed: Any) -> None:
        """Run the command, with the values of all its options in `typed`."""
        try:
            command(**typed)
        except Exception as error:
            if not (findings := _findings_of(error)):
                raise
            if typed.get("json") or typed.get("as_json"):
                print(json.dumps({"findings": findings}, indent=2))
            questions = [finding for finding in findings if finding["kind"] == "question"]
            print(
                "Error: FairSP must ask before it goes on. Run the command again, and add the "
                f"options of one choice for each question.\n\n{findings_text(questions, typed)}",
                file=sys.stderr,
            )
            raise typer.Exit(1) from None

    return wrapper
