"""Find the values of a sensitive column that are one answer, written in several ways.

The functions take the values' *keys*: their text in lower case and without padding.
"""

import re
from collections import defaultdict

_SYNONYMS = {
    **dict.fromkeys(("f", "woman", "women", "females"), "female"),
    **dict.fromkeys(("m", "man", "men", "males"), "male"),
}
"""The standard word for each common way of writing a sex."""
_CHOICE_SEPARATOR = re.compile(r"\s*[,;|/&]\s*| and ")
"""Matches what separates the choices in an answer that lists several, such as "White, Asian"."""
_GAP_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[ _-]+(?=[^\W\d])")
"""Matches spaces, underscores and hyphens between two letters, as in `non-binary`."""
_MIN_WORD_LENGTH = 4
"""The shortest value that a single letter may abbreviate. A shorter one may be a code in its own
right, as the blood group AB is beside A."""


def _meaning(key: str) -> tuple[str, ...]:
    """Return a canonical form, which is equal for two keys that mean the same.

    It ignores the order of several choices, and the difference between `non-binary` and
    `nonbinary`.
    """
    if any(map(str.isdigit, key)):
        return (key,)
    choices = (_GAP_BETWEEN_LETTERS.sub("", choice) for choice in _CHOICE_SEPARATOR.split(key))
    return tuple(sorted(_SYNONYMS.get(choice, choice) for choice in choices))


def same_answers(keys: list[str]) -> list[list[str]]:
    """Return each set of two or more keys that surely mean the same."""
    keys_by_meaning = defaultdict(list)
    for key in keys:
        keys_by_meaning[_meaning(key)].append(key)
    return [spellings for spellings in keys_by_meaning.values() if len(spellings) > 1]


def possible_initials(keys: list[str]) -> list[list[str]]:
    """Return each pair of a letter and the only word that starts with it, which it may stand
    for."""
    pairs = []
    for letter in (key for key in keys if len(key) == 1 and key.isalpha()):
        words = [key for key in keys if key[0] == letter and len(key) >= _MIN_WORD_LENGTH]
        if len(words) == 1:
            pairs.append([letter, words[0]])
    return pairs
