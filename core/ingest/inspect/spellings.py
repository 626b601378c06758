"""Find the values of a sensitive column that are one answer, written in several ways."""

import re
from collections import defaultdict

_SYNONYMS = {
    **dict.fromkeys(("f", "woman", "women", "females"), "female"),
    **dict.fromkeys(("m", "man", "men", "males"), "male"),
}
_CHOICES = re.compile(r"\s*[,;|/&]\s*| and ")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[ _-]+(?=[^\W\d])")
_SHORTEST_WORD = 4
"""A shorter value may be a code in its own right, as the blood group AB is beside A."""


def _meaning(key: str) -> tuple[str, ...]:
    """The same for several choices in any order, and for `non-binary` and `nonbinary`."""
    if any(map(str.isdigit, key)):
        return (key,)
    choices = (_BETWEEN_LETTERS.sub("", choice) for choice in _CHOICES.split(key))
    return tuple(sorted(_SYNONYMS.get(choice, choice) for choice in choices))


def same_answers(keys: list[str]) -> list[list[str]]:
    """Sets of keys that surely mean the same."""
    alike = defaultdict(list)
    for key in keys:
        alike[_meaning(key)].append(key)
    return [own for own in alike.values() if len(own) > 1]


def possible_initials(keys: list[str]) -> list[list[str]]:
    """Pairs of a letter and the one word that starts with it. They may mean the same."""
    pairs = []
    for letter in (key for key in keys if len(key) == 1 and key.isalpha()):
        words = [key for key in keys if key[0] == letter and len(key) >= _SHORTEST_WORD]
        if len(words) == 1:
            pairs.append([letter, words[0]])
    return pairs
