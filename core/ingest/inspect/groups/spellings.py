"""Find the values of a sensitive column that are one answer, written in several ways.

The functions take the values' *keys*: their text in lower case and without padding.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable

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


def _parts(key: str) -> tuple[str, ...]:
    """Return the choices that an answer lists, in its order, each in a standard spelling."""
    if any(map(str.isdigit, key)):
        return (key,)
    choices = (_GAP_BETWEEN_LETTERS.sub("", choice) for choice in _CHOICE_SEPARATOR.split(key))
    return tuple(_SYNONYMS.get(choice, choice) for choice in choices)


def _alike(keys: list[str], form: Callable[[str], Hashable]) -> list[list[str]]:
    """Return each set of two or more keys that have the same form."""
    keys_by_form = defaultdict(list)
    for key in keys:
        keys_by_form[form(key)].append(key)
    return [spellings for spellings in keys_by_form.values() if len(spellings) > 1]


def same_answers(keys: list[str]) -> list[list[str]]:
    """Return each set of keys that surely mean the same, such as `f` and `female`."""
    return _alike(keys, _parts)


def possibly_same_answers(keys: list[str]) -> list[list[str]]:
    """Return each set of keys that may mean the same, or may not.

    They are a letter and the only word that starts with it, or the same choices in another order.
    Where some answer lists a choice twice, as `male/male` does, each position is another person's,
    so the order surely matters.
    """
    doubtful = []
    for letter in (key for key in keys if len(key) == 1 and key.isalpha()):
        words = [key for key in keys if key[0] == letter and len(key) >= _MIN_WORD_LENGTH]
        if len(words) == 1:
            doubtful.append([letter, words[0]])
    if all(len(set(parts)) == len(parts) for parts in map(_parts, keys)):
        doubtful += _alike(keys, lambda key: frozenset(_parts(key)))
    return doubtful
