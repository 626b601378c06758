"""JSON logs, one object a line, with the request or job that each belongs to."""

import logging
import traceback
from contextvars import ContextVar
from typing import IO, Any

from pythonjsonlogger.json import JsonFormatter

log_context: ContextVar[dict[str, str] | None] = ContextVar("log_context", default=None)
"""Fields that are added to every log line, such as the id of the current request or job."""


class _Formatter(JsonFormatter):
    """Formats a log record as JSON, with the current context and without exceptions' messages."""

    def add_fields(self, fields: dict[str, Any], record: logging.LogRecord, message: Any) -> None:
        """Add the record's usual fields, and then those of `log_context`."""
        super().add_fields(fields, record, message)
        fields.update(log_context.get() or {})

    def formatException(self, details: Any) -> str:  # noqa: N802
        """Return the types and stack frames of an exception and its causes.

        Their messages are left out, because they may quote cells of a user's table.
        """
        lines: list[str] = []
        error = details[1]
        while error is not None and len(lines) < 200:
            lines += [f"{type(error).__qualname__}\n", *traceback.format_tb(error.__traceback__)]
            error = error.__cause__
        return "".join(lines)


def configure_logging(stream: IO[str] | None = None) -> None:
    """Send all logs and Python warnings to `stream`, or to standard error, as JSON.

    FairSP logs from the level INFO up, and libraries from WARNING up.
    """
    handler = logging.StreamHandler(stream)
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        _Formatter(["levelname", "name", "message"], rename_fields=renamed, timestamp=True)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("fairsp").setLevel(logging.INFO)
    logging.captureWarnings(True)
