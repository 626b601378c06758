"""Forget the answers that only a few people gave in a sensitive column, such as race.

This applies in `raw` mode, where the upload holds true values and the service adds random noise to
them. A rare text may identify someone as surely as a name, and it would be published as the name of
a group. Values are compared by their *key*, a normalized form of their text.
"""

from dataclasses import dataclass

from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.findings import Finding, note
from core.ingest.inspect.groups.nonresponse import non_answers
from core.ingest.inspect.groups.spellings import same_answers
from core.tables.cells import BLANKS
from core.tables.columns import Values
from core.tables.names import quote


@dataclass(frozen=True)
class RareAnswers:
    """The rare answers of one column. Their keys are never stored."""

    forgotten: frozenset[str] = frozenset()
    """The keys of the answers that become unknown."""
    respelt: frozenset[str] = frozenset()
    """The keys of rare spellings of a common answer. They join that answer, and only their text is
    lost."""
    people: int = 0
    """How many people's answers were forgotten, not counting those that meant "no answer"."""


def find_rare_answers(
    values: Values, named: set[str], sampling: Sampling, *, unites_spellings: bool
) -> RareAnswers:
    """Find the answers that too few people gave.

    The `named` keys are spared, because the upload's fields hold them anyway. `unites_spellings`
    says that different spellings of one answer will be merged.
    """
    people = dict(zip(values.keys, sampling.count_people_by(values.codes).tolist(), strict=True))
    rare = {key for key in people.keys() - named - BLANKS if people[key] < MIN_PEOPLE}
    respelt = set()
    if unites_spellings:
        for keys in same_answers(values.keys):
            if not rare.issuperset(keys):
                respelt |= rare.intersection(keys)
    forgotten = rare - respelt
    lost = sum(people[key] for key in forgotten - non_answers(values.names))
    return RareAnswers(frozenset(forgotten), frozenset(respelt), round(lost))


def rare_answer_notes(name: str, rare: RareAnswers, people_left: float) -> list[Finding]:
    """Return a note if any answers were forgotten. Refuse the column if most were."""
    rule = f"In raw mode, an answer that fewer than {MIN_PEOPLE} people gave becomes unknown"
    if rare.people > people_left:
        raise InputError(
            f"sensitive: {rule}, and in column {quote(name)} that is most of them. Check the "
            "column's name, or list its possible values in groups."
        )
    if not rare.people:
        return []
    message = f"{rule}, unless groups lists it. People in column {quote(name)}: {rare.people:,}."
    return [note("rare_answers", [name], message)]
