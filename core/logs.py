"""JSON logs, one object a line, with the request or job that each belongs to."""

import logging
import traceback
from contextvars import ContextVar
from typing import IO, Any

from pythonjsonlogger.json import JsonFormatter

log_context: ContextVar[dict[str, str] | None] = ContextVar("log_context", default=None)


class _Formatter(JsonFormatter):
    def add_fields(self, fields: dict[str, Any], record: logging.LogRecord, message: Any) -> None:
        super().add_fields(fields, record, message)
        fields.update(log_context.get() or {})

    def formatException(self, details: Any) -> str:  # noqa: N802
        """Types and frames, without the messages, which may quote a user's cells."""
        lines: list[str] = []
        error = details[1]
        while error is not None and len(lines) < 200:
            lines += [f"{type(error).__qualname__}\n", *traceback.format_tb(error.__traceback__)]
            error = error.__cause__
        return "".join(lines)


def configure_logging(stream: IO[str] | None = None) -> None:
    handler = logging.StreamHandler(stream)
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        _Formatter(["levelname", "name", "message"], rename_fields=renamed, timestamp=True)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("fairsp").setLevel(logging.INFO)
    logging.captureWarnings(True)
