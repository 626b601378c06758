"""Match the column names that a user types to those in a file, and quote text in messages.

Names match whatever their letter case, padding or Unicode form, which `fold` removes.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

from core.errors import InputError
from core.tables.cells import fold, number_readings

T = TypeVar("T")


def quote(text: str) -> str:
    """Return a user's text as it is shown in a message: quoted, on one line and cut
    short if long."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def quote_all(texts: Iterable[str], most: int = 8) -> str:
    """Quote and join the first `most` texts, and say how many more there are."""
    listed = list(texts)
    remainder = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + remainder


def suggestion(name: str, names: Iterable[str], min_similarity: float = 0.6) -> str:
    """Return " Did you mean ...?" with the one of `names` nearest to `name`, or ""
    if none is near."""
    folded = {fold(candidate): candidate for candidate in names}
    nearest = get_close_matches(fold(name), folded, n=1, cutoff=min_similarity)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""


def list_columns(names: list[str]) -> str:
    """Return a sentence that lists the columns, to append to a message.

    It is empty if some names are numbers, because they may then be somebody's row of data.
    """
    if not names or any(map(number_readings, names)):
        return ""
    return f" The columns are {quote_all(names, most=40)}."


def find_columns(wanted: Iterable[str], names: Iterable[str], field: str) -> list[str]:
    """Return each wanted column as it is spelt in `names`, and refuse any that is missing.

    `field` starts the error's message, and says where the user named the columns.
    """
    folded = {fold(name): name for name in names}
    wanted = list(wanted)
    if missing := [name for name in wanted if fold(name) not in folded]:
        hints = (suggestion(name, folded.values()) for name in missing[:20])
        hint = next(filter(None, hints), "")
        listed = quote_all(missing, most=50)
        what = f"is no column {listed}" if len(missing) == 1 else f"are no columns {listed}"
        raise InputError(f"{field}: there {what}.{hint}{list_columns(list(folded.values()))}")
    return [folded[fold(name)] for name in wanted]


def find_column(name: str, names: Iterable[str], field: str) -> str:
    """Return one column as it is spelt in `names`, or refuse it as `find_columns` does."""
    return find_columns([name], names, field)[0]


def rekey_by_column(values: dict[str, T], names: Iterable[str], field: str) -> dict[str, T]:
    """Return a dict that is keyed by column, with each key spelt as it is in `names`."""
    return dict(zip(find_columns(values, names, field), values.values(), strict=True))
