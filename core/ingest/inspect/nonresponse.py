"""Recognise the values of a sensitive column that mean "no answer", such as "declined".

The functions take a value's *key*: its text in lower case and without padding.
"""

import re

from core.tables.cells import SQL_NULL

_NONRESPONSE_PHRASE = re.compile(
    r"(prefers?|rather|chooses?|chose|wish(es)?) not to|rather not|declin|refus|withheld"
    r"|(not|n.t) (wish|want) to|(not|n.t) (know|say|answer|disclose|respond|self.?identify)\b"
    r"|not (available|applicable|provided|given|stated|specified|reported|disclosed|known"
    r"|recorded|collected|answered|asked|declared|indicated|obtained|on file|sure)"
    r"|un(known|specified|disclosed|available|reported|declared|answered|recorded|stated|determined)"
    r"|unable to|no (answer|response|data|information|reply)|non.?response|\bmissing\b"
)
"""Matches words, anywhere in a value, that say an answer was withheld or never recorded."""
_PLACEHOLDER = re.compile(
    r"[-_.*\N{EN DASH}\N{EM DASH}]+|unk|dk|n\.a|\(?(blank|empty|skipped|null)\)?"
)
"""Matches a whole value that only fills an empty cell, such as `--` or `(blank)`."""


def is_placeholder(key: str) -> bool:
    """Return whether the value is a mark that a program or a clerk puts in an empty cell.

    No form offers such a value as a choice.
    """
    return key == SQL_NULL or bool(_PLACEHOLDER.fullmatch(key))


def is_nonresponse(key: str) -> bool:
    """Return whether the value is a placeholder, or a phrase such as "prefer not to say".

    "Other or unknown" holds real answers too, so it is a group.
    """
    words = key.replace("_", " ")
    return is_placeholder(key) or bool(
        _NONRESPONSE_PHRASE.search(words) and not re.search(r"\bother", words)
    )
