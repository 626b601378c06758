"""Match the names that a user types to the names in a file."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

from core.errors import InputError
from core.tables.cells import fold, number_readings

T = TypeVar("T")


def quote(text: str) -> str:
    """A user's text for a message: quoted, on one line and of bounded length."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def quote_all(texts: Iterable[str], most: int = 8) -> str:
    listed = list(texts)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + rest


def suggestion(name: str, names: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that offers the nearest of `names`, or nothing if none is near."""
    folded = {fold(candidate): candidate for candidate in names}
    nearest = get_close_matches(fold(name), folded, n=1, cutoff=likeness)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""


def list_columns(names: list[str]) -> str:
    """A sentence that lists them. Nothing if some are numbers, as in a row of data."""
    if not names or any(map(number_readings, names)):
        return ""
    return f" The columns are {quote_all(names, most=40)}."


def find_columns(wanted: Iterable[str], names: Iterable[str], field: str) -> list[str]:
    """The file's spelling of each wanted column. `field` says where the user named it."""
    folded = {fold(name): name for name in names}
    wanted = list(wanted)
    if missing := [name for name in wanted if fold(name) not in folded]:
        hint = next(filter(None, (suggestion(own, folded.values()) for own in missing[:20])), "")
        listed = quote_all(missing, most=50)
        what = f"is no column {listed}" if len(missing) == 1 else f"are no columns {listed}"
        raise InputError(f"{field}: there {what}.{hint}{list_columns(list(folded.values()))}")
    return [folded[fold(name)] for name in wanted]


def find_column(name: str, names: Iterable[str], field: str) -> str:
    return find_columns([name], names, field)[0]


def by_column(given: dict[str, T], names: Iterable[str], field: str) -> dict[str, T]:
    """The same values, under the file's spelling of each column."""
    return dict(zip(find_columns(given, names, field), given.values(), strict=True))
