"""Turn a form's inputs into the API's fields. An input has its field's name wherever it can."""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from fastapi import UploadFile
from starlette.datastructures import FormData

from core.errors import InputError
from core.tables.names import quote


def text(form: FormData, name: str) -> str:
    """Return an input's value without the space around it, or "" if it is missing."""
    return str(form.get(name) or "").strip()


def texts(form: FormData, name: str) -> list[str]:
    """Return the distinct non-empty values of a repeated input, such as checkboxes, in order."""
    return list(
        dict.fromkeys(value for value in form.getlist(name) if value and isinstance(value, str))
    )


def filled(form: FormData, *names: str, lists: Iterable[str] = ()) -> dict[str, Any]:
    """Return the inputs that are not empty, by name: a text for each of `names`, and a list for
    each of `lists`."""
    values = {name: text(form, name) for name in names} | {
        name: texts(form, name) for name in lists
    }
    return {name: value for name, value in values.items() if value}


def fraction(typed: str, subject: str) -> float:
    """Turn a typed percentage, or percentage points, into a fraction.

    `subject` names the input, and starts the error message if the text is no such number.
    """
    try:
        number = Decimal(typed.removesuffix("%"))
        if 0 <= number <= 100:
            return float(number / 100)
    except InvalidOperation:
        pass
    raise InputError(f"{subject}: give a number from 0 to 100 (got {quote(typed)}).")


def limit(form: FormData) -> dict[str, Any]:
    """Return the API's fields for the fairness limit that the form chose, if it chose one.

    A limit is either the lowest allowed ratio between two groups' rates, or the largest allowed
    difference between them (the *gap*).
    """
    kind = text(form, "limit")
    if kind == "ratio":
        return {"constraint": "demographic_parity", "min_ratio": text(form, "min_ratio")}
    if kind == "gap":
        return filled(form, "constraint") | {"max_gap": fraction(text(form, "points"), "The gap")}
    return {}


def chosen_file(form: FormData) -> UploadFile:
    """Return the form's file. Refuse a missing or empty one."""
    file = form.get("file")
    if file is None or isinstance(file, str) or not file.size:
        raise InputError("Choose a file that is not empty.")
    return UploadFile(file.file, size=file.size, filename=file.filename)


def search(typed: str) -> str | None:
    """Return the printable text of a list's search box, or None if there is none."""
    return "".join(filter(str.isprintable, typed)).strip() or None
