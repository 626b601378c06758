"""Answers that say only that there is no answer."""

import re

from core.tables.cells import SQL_NULL

_WITHHELD = (
    r"(prefers?|rather|chooses?|chose|wish(es)?) not to|rather not|declin|refus|withheld"
    r"|(not|n.t) (wish|want) to|(not|n.t) (know|say|answer|disclose|respond|self.?identify)\b"
    r"|not (available|applicable|provided|given|stated|specified|reported|disclosed|known"
    r"|recorded|collected|answered|asked|declared|indicated|obtained|on file|sure)"
    r"|un(known|specified|disclosed|available|reported|declared|answered|recorded|stated|determined)"
    r"|unable to|no (answer|response|data|information|reply)|non.?response|\bmissing\b"
)
_PHRASE = re.compile(_WITHHELD)
_MARK = re.compile(r"[-_.*\N{EN DASH}\N{EM DASH}]+|unk|dk|n\.a|\(?(blank|empty|skipped|null)\)?")


def is_placeholder(key: str) -> bool:
    """A mark that a program or a clerk puts in an empty cell. No form offers it as a choice."""
    return key == SQL_NULL or bool(_MARK.fullmatch(key))


def is_nonresponse(key: str) -> bool:
    """Such as "prefer not to say". "Other or unknown" holds real answers too, and is a group."""
    words = key.replace("_", " ")
    return is_placeholder(key) or bool(_PHRASE.search(words) and not re.search(r"\bother", words))
