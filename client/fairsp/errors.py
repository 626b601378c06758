"""The errors that the client raises. Each has the service's own message, where it gave one."""

from collections.abc import Iterable
from typing import Any

from fairsp.fields import with_attributes


class FairSPError(Exception):
    """The base class of the client's errors."""


class RefusedError(FairSPError):
    """The service did not accept the request."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status."""


class FailedError(FairSPError):
    """An upload or a job was accepted, and then failed or was cancelled."""


class QuestionsError(RefusedError, FailedError):
    """The work stopped, because a table can be read in ways that give different figures.

    Make the same call again, with the `fields` of one choice for each question as keyword
    arguments. A question may come at once or from a worker, so this is both kinds of error.
    """

    def __init__(self, message: str, findings: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(message, 422)
        self.findings = list(map(with_attributes, findings))
        """The questions, and any notes. Each has a `code`, `kind`, `columns`, `message` and
        `choices`, and each choice has a `label` and `fields`."""
        self.questions = [finding for finding in self.findings if finding.kind == "question"]
        """Those of the findings that must be answered."""


def raise_questions(message: str, answer: dict[str, Any]) -> None:
    """Raise `QuestionsError` if the service's JSON of a dataset, job or problem has questions."""
    error = QuestionsError(message, answer.get("findings", []))
    if error.questions:
        raise error


class UnreachableError(FairSPError):
    """The service could not be reached, or the connection was lost before it answered."""
