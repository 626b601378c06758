"""Turn pydantic's validation errors into sentences that name the field, the value and the fault."""

from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from pydantic import ValidationError

from core.errors import InputError
from core.tables.names import quote

P = ParamSpec("P")
T = TypeVar("T")
_MAX_READ_ERRORS = 50
"""The most errors that are described. A long list may have the same fault in every entry."""
_MAX_SHOWN_ERRORS = 8
"""The most distinct errors in one message. More would be too long to read."""


def _describe(error: Mapping[str, Any]) -> str:
    """Return one validation error as `field: what is wrong (got value)`."""
    if error["type"] == "json_invalid":
        fault = error.get("ctx", {}).get("error", "It ends early")
        offset = error["loc"][-1]
        where = f" at character {offset + 1:,}" if isinstance(offset, int) else ""
        return f"The body is not valid JSON: {fault}{where}."
    # Union members appear in the path under names such as `float` or `list[str]`.
    path = [str(part) for part in error["loc"] if not any(mark in str(part) for mark in "[(")]
    path = path[:1] + [part for part in path[1:] if part not in ("float", "constrained-float")]
    if path[:1] in (["body"], ["query"], ["header"]):
        path = path[1:]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = "unknown field. Check its spelling, and that this method takes it"
    elif error["type"] != "missing" and path[:1] not in ([], ["rows"], ["file"]):
        # Rows and files may hold a person's attribute, so they are never quoted.
        value = error.get("input")
        if isinstance(value, str | int | float):
            message += f" (got {quote(value) if isinstance(value, str) else str(value)[:40]})"
    text = f"{'.'.join(path)[:200]}: {message}" if path else message
    return text.encode(errors="replace").decode() + "."


def describe_errors(errors: Any) -> str:
    """Return one message for a list of pydantic's errors, with no sentence repeated."""
    return " ".join(
        list(dict.fromkeys(map(_describe, errors[:_MAX_READ_ERRORS])))[:_MAX_SHOWN_ERRORS]
    )


def validated(read: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Call a pydantic constructor, and raise any validation error as an error for the user.

    FastAPI does this for a request's body. This is for fields that are put together later.
    """
    try:
        return read(*arguments, **options)
    except ValidationError as error:
        raise InputError(describe_errors(error.errors())) from None
