"""Read a sensitive column: which of its values are answers, and which answer each row has."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import scipy

from core.arrays import Bools, Ints, sample_rows
from core.datasets.values import quote_values
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.ingest.inspect.nonresponse import is_nonresponse, is_placeholder
from core.ingest.prepare.bands import band_names
from core.ingest.protect.rare_answers import RareAnswers, find_rare_answers, without_answers
from core.limits import Limits
from core.privacy.randomized_response import other_probability
from core.tables.cells import BLANKS, MISSING_WORDS, category_key, value_key
from core.tables.columns import Values, read_values
from core.tables.guess import na_is_code
from core.tables.names import quote, quote_all

_MOST_VALUES = 1_000
"""Before merging. It is enough for every country, or every age in years."""
_TOO_RARE_TO_BE_DRAWN = 0.001
"""A value is taken to be outside the randomization if a count as low as its own has this chance."""


@dataclass(frozen=True)
class GroupFields:
    """What the upload says of one sensitive column."""

    declared: list[str] | None = None
    pools: dict[str, list[str]] = field(default_factory=dict)
    cuts: list[float] | None = None
    unknown_values: list[str] = field(default_factory=list)
    included: list[str] = field(default_factory=list)
    epsilon: float | None = None
    already_randomized: bool = False
    forgets_rare_answers: bool = False
    proxied: list[str] = field(default_factory=list)
    """The groups that have probabilities."""

    @property
    def named_keys(self) -> set[str]:
        """The values that the user has asked for by name, which no guess may overrule."""
        pooled = [value for values in self.pools.values() for value in values]
        return set(map(value_key, [*self.included, *pooled, *self.proxied]))


@dataclass(frozen=True)
class GroupValues:
    """A sensitive column as the file has it, before any merging."""

    name: str
    values: list[str]
    people: list[int]
    """By value."""
    drawn_nonresponse: list[str]
    """Values that mean no answer, and that took part in the randomization."""
    codes: Ints
    """Each row's place in `values` and then `drawn_nonresponse`, or UNKNOWN."""
    unknown_values: list[str]
    """All the values that were read as no answer, apart from blanks."""
    rare: RareAnswers
    warnings: list[str]

    @property
    def channel_size(self) -> int:
        return len(self.values) + len(self.drawn_nonresponse)


def read_groups(
    name: str,
    cells: pl.Series,
    clean: Bools,
    fields: GroupFields,
    sampling: Sampling,
    limits: Limits,
) -> GroupValues:
    # A column of names or amounts is refused from a sample, before its spellings are listed.
    sample = cells.gather(sample_rows(len(cells), 10 * _MOST_VALUES)).cast(pl.String)
    _limit_values(name, sample.str.strip_chars().str.to_lowercase().n_unique(), limits)
    found = read_values(cells)
    _limit_values(name, len(found.keys), limits)

    rare = _rare_answers(found, fields, sampling)
    found = without_answers(found, rare.forgotten)
    names, warnings = _possible_values(name, found, fields)
    if not fields.already_randomized:  # There, one more value would change the channel.
        pools = set(map(value_key, fields.pools))
        names = {value_key(g): g for g in fields.proxied if value_key(g) not in pools} | names
    silent = _nonresponse(dict(zip(found.keys, found.names, strict=True)) | names, fields)
    drawn = sorted(_drawn_nonresponse(silent, names, found, clean, fields, sampling))
    if fields.declared is not None:
        _refuse_unlisted(name, found, {*names, *silent}, sampling)
    keys = sorted(names.keys() - silent.keys())
    warnings += _nonresponse_warnings(name, silent, drawn, fields)

    place = {key: at for at, key in enumerate([*keys, *drawn])}
    codes = np.array([place.get(key, UNKNOWN) for key in found.keys], dtype=np.int16)[found.codes]
    if drawn:  # A clean row's "no answer" is just that.
        codes[clean & (codes >= len(keys))] = UNKNOWN
    people = dict(zip(found.keys, sampling.count_people_by(found.codes).tolist(), strict=True))
    return GroupValues(
        name,
        values=[names[key] for key in keys],
        people=[round(people.get(key, 0)) for key in keys],
        drawn_nonresponse=[silent[key] for key in drawn],
        codes=codes,
        unknown_values=list(silent.values()),
        rare=rare,
        warnings=warnings,
    )


def _rare_answers(found: Values, fields: GroupFields, sampling: Sampling) -> RareAnswers:
    if not fields.forgets_rare_answers:
        return RareAnswers()
    stated = [*(fields.declared or []), *fields.unknown_values]
    stated += band_names(fields.cuts) if fields.cuts else []
    named = fields.named_keys | set(map(value_key, stated))
    return find_rare_answers(found, named, sampling, unites_spellings=fields.declared is None)


def _limit_values(name: str, count: int, limits: Limits) -> None:
    if count > _MOST_VALUES:
        limits.check("groups", count, f"Column {quote(name)}", "If it holds numbers, give bands.")


def _possible_values(
    name: str, found: Values, fields: GroupFields
) -> tuple[dict[str, str], list[str]]:
    """By key, every value that is not a blank. With them, how doubtful words were read."""
    if fields.declared is not None:
        names = {value_key(text): text.strip() for text in fields.declared}
        return {key: text for key, text in names.items() if key not in BLANKS}, []
    is_code, names, warnings = na_is_code(found.names), {}, []
    for key, text in zip(found.keys, found.names, strict=True):
        if category_key(key, is_code) or key in fields.named_keys - BLANKS:
            names[key] = text
        if (key in MISSING_WORDS or key == "none") and key not in map(
            value_key, fields.unknown_values
        ):
            reading = "a group" if key in names else "unknown, not as a group"
            warnings.append(
                f"In column {quote(name)}, {quote(text)} was read as {reading}. "
                "To choose, list the column's possible values in groups."
            )
    return names, warnings


def _nonresponse(names: dict[str, str], fields: GroupFields) -> dict[str, str]:
    """Those of the values that mean no answer."""
    stated, wanted = set(map(value_key, fields.unknown_values)), fields.named_keys
    if fields.declared and not fields.already_randomized:  # There, `groups` lists the channel.
        wanted |= set(map(value_key, fields.declared))
    return {
        key: text
        for key, text in names.items()
        if key not in BLANKS and (key in stated or (is_nonresponse(key) and key not in wanted))
    }


def _drawn_nonresponse(
    silent: dict[str, str],
    names: dict[str, str],
    found: Values,
    clean: Bools,
    fields: GroupFields,
    sampling: Sampling,
) -> set[str]:
    """Those that took part in the randomization. Left out of it, they would bias every weight."""
    if not fields.already_randomized or fields.epsilon is None:
        return set()
    if fields.declared is not None:
        return silent.keys() & names.keys()
    private = np.flatnonzero(~clean)
    people = sampling.take(private).count_people_by(found.codes[private]).tolist()
    counts = {key: int(count) for key, count in zip(found.keys, people, strict=False)}
    drawn = {key for key in silent.keys() & names.keys() if not is_placeholder(key)}
    # Every value of the channel is the answer of a share q of the people, or more.
    for rarest in sorted(drawn, key=lambda key: counts.get(key, 0)):
        channel = (names.keys() - silent.keys()) | drawn
        total = sum(counts.get(key, 0) for key in channel)
        least = other_probability(fields.epsilon, len(channel))
        if (
            not total
            or scipy.stats.binom.cdf(counts.get(rarest, 0), total, least) < _TOO_RARE_TO_BE_DRAWN
        ):
            drawn.remove(rarest)
    return drawn


def _refuse_unlisted(name: str, found: Values, known: set[str], sampling: Sampling) -> None:
    known = known | BLANKS | MISSING_WORDS | {"none"}
    if odd := [place for place, key in enumerate(found.keys) if key not in known]:
        raise InputError(
            f"groups: column {quote(name)} has values that are not listed: "
            f"{quote_values(found, odd, sampling)}. List them, or leave those cells blank."
        )


def _nonresponse_warnings(
    name: str, silent: dict[str, str], drawn: list[str], fields: GroupFields
) -> list[str]:
    stated, warnings = set(map(value_key, fields.unknown_values)), []
    if guessed := [text for key, text in silent.items() if key not in stated]:
        warnings.append(
            f"In column {quote(name)}, these were read as no answer, and not as groups: "
            f"{quote_all(guessed)}. To keep one as a group, list it in include."
        )
    if drawn and fields.declared is None:
        warnings.append(
            f"In column {quote(name)}, these were taken to be among the values that were "
            f"randomized: {quote_all(silent[key] for key in drawn)}. If they were not, list the "
            "values that were in groups."
        )
    return warnings
