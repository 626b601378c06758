"""From a form's inputs to the API's fields. An input has its field's name wherever it can."""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from fastapi import UploadFile
from starlette.datastructures import FormData

from core.errors import InputError
from core.tables.names import quote


def text(form: FormData, name: str) -> str:
    return str(form.get(name) or "").strip()


def texts(form: FormData, name: str) -> list[str]:
    return list(dict.fromkeys(own for own in form.getlist(name) if own and isinstance(own, str)))


def filled(form: FormData, *names: str, lists: Iterable[str] = ()) -> dict[str, Any]:
    """Those of the inputs that are not empty."""
    found = {name: text(form, name) for name in names} | {name: texts(form, name) for name in lists}
    return {name: value for name, value in found.items() if value}


def fraction(given: str, what: str) -> float:
    """From points or a percentage."""
    try:
        number = Decimal(given.removesuffix("%"))
        if 0 <= number <= 100:
            return float(number / 100)
    except InvalidOperation:
        pass
    raise InputError(f"{what}: give a number from 0 to 100 (got {quote(given)}).")


def limit(form: FormData) -> dict[str, Any]:
    """The fields of a `Target`."""
    kind = text(form, "limit")
    if kind == "ratio":
        return {"constraint": "demographic_parity", "min_ratio": text(form, "min_ratio")}
    if kind == "gap":
        return filled(form, "constraint") | {"max_gap": fraction(text(form, "points"), "The gap")}
    return {}


def chosen_file(form: FormData) -> UploadFile:
    file = form.get("file")
    if file is None or isinstance(file, str) or not file.size:
        raise InputError("Choose a file that is not empty.")
    return UploadFile(file.file, size=file.size, filename=file.filename)


def search(given: str) -> str | None:
    """What was typed into a list's search box."""
    return "".join(filter(str.isprintable, given)).strip() or None
