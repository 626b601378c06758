"""What FairSP noticed in a table, as data that a program or a person can act on.

A *finding* is a note or a question. A *note* says what was done, and its choices undo that. A
*question* stops the work, because two readings of the table give different figures and the table
cannot tell which is right. The same request, with one choice's `fields` set, settles it.
"""

from typing import Any, Literal

from core.errors import InputError
from core.fields import Documented


class Choice(Documented):
    """One way to answer a question, or to undo what a note reports."""

    label: str
    """The choice, in words."""
    fields: dict[str, Any]
    """The fields to set in the same request. Each replaces the request's own, so a list also holds
    the entries that the request had. A field that takes JSON is given as JSON text."""


class Finding(Documented):
    """Something that was noticed in a table."""

    code: str
    """The kind of finding, such as `looks_like_counts`. It is stable, and the message is not."""
    kind: Literal["note", "question"]
    """A `note` says what was done. A `question` stops the work until it is answered."""
    columns: list[str]
    """The columns that it is about."""
    message: str
    choices: list[Choice] = []


class QuestionsError(InputError):
    """The work stopped, because the user must first answer these questions."""

    def __init__(self, findings: list[Finding]) -> None:
        """`findings` has every question, and may have notes too."""
        self.findings = findings
        super().__init__(" ".join(map(_as_text, questions_in(findings))))

    def __reduce__(self) -> tuple[Any, ...]:
        """Let the error cross from the process that parsed a file to the API."""
        return type(self), (self.findings,)


def note(code: str, columns: list[str], message: str, *choices: Choice) -> Finding:
    """Return a finding that says what was done. Its choices undo that."""
    return Finding(code=code, kind="note", columns=columns, message=message, choices=list(choices))


def question(code: str, columns: list[str], message: str, *choices: Choice) -> Finding:
    """Return a finding that stops the work. Each of its choices must settle it."""
    return Finding(
        code=code, kind="question", columns=columns, message=message, choices=list(choices)
    )


def choice(label: str, **fields: Any) -> Choice:
    """Return the choice that sets these fields of the request."""
    return Choice(label=label, fields=fields)


def questions_in(findings: list[Finding]) -> list[Finding]:
    """Return those of the findings that are questions."""
    return [finding for finding in findings if finding.kind == "question"]


def stop_for_questions(findings: list[Finding]) -> None:
    """Stop the work with all its questions at once, if there are any."""
    if questions_in(findings):
        raise QuestionsError(findings)


def _as_text(asked: Finding) -> str:
    """Return a question with its choices as sentences, for a reader who has only the error."""
    sentences = [asked.message]
    for option in asked.choices:
        settings = [
            f"{name}={str(value).lower() if isinstance(value, bool) else value}"
            for name, values in option.fields.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        sentences.append(f"{option.label}: give {' and '.join(settings)}.")
    return " ".join(sentences)
