"""In `raw` mode, forget the answers that only a few people gave.

Such a text may be a name in all but form, and randomizing would publish it as a group.
"""

from dataclasses import dataclass

import numpy as np

from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.ingest.inspect.nonresponse import is_nonresponse
from core.ingest.inspect.spellings import same_answers
from core.tables.cells import BLANKS
from core.tables.columns import Values
from core.tables.names import quote


@dataclass(frozen=True)
class RareAnswers:
    """Sets of keys, which are never stored."""

    forgotten: frozenset[str] = frozenset()
    respelt: frozenset[str] = frozenset()
    """Rare spellings of an answer that is not rare. They join it, and only their text goes."""
    people: int = 0
    """Those whose answer was forgotten. "No answer" is none."""


def find_rare_answers(
    found: Values, named: set[str], sampling: Sampling, *, unites_spellings: bool
) -> RareAnswers:
    """`named` are the keys that the upload's fields hold anyway."""
    people = dict(zip(found.keys, sampling.count_people_by(found.codes).tolist(), strict=True))
    rare = {key for key in people.keys() - named - BLANKS if people[key] < FEWEST_PEOPLE}
    respelt = set()
    for keys in same_answers(found.keys) if unites_spellings else ():
        if not rare.issuperset(keys):
            respelt |= rare.intersection(keys)
    forgotten = rare - respelt
    lost = sum(people[key] for key in forgotten if not is_nonresponse(key))
    return RareAnswers(frozenset(forgotten), frozenset(respelt), round(lost))


def without_answers(found: Values, keys: frozenset[str]) -> Values:
    """With these values as blanks."""
    if not keys:
        return found
    name_of = {"": ""} | {
        k: n for k, n in zip(found.keys, found.names, strict=True) if k not in keys
    }
    place = {key: at for at, key in enumerate(name_of)}
    codes = np.array([place.get(key, 0) for key in found.keys], dtype=np.int32)[found.codes]
    counts = np.bincount(codes, minlength=len(place)).tolist()
    return Values(list(name_of), list(name_of.values()), counts, codes)


def rare_answer_warnings(name: str, rare: RareAnswers, people_left: int) -> list[str]:
    rule = f"In raw mode, an answer that fewer than {FEWEST_PEOPLE} people gave becomes unknown"
    if rare.people > people_left:
        raise InputError(
            f"sensitive: {rule}, and in column {quote(name)} that is most of them. Check the "
            "column's name, or list its possible values in groups."
        )
    return [
        f"{rule}, unless groups lists it. People in column {quote(name)}: {rare.people:,}."
    ] * bool(rare.people)
