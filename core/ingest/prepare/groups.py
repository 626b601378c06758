"""Read a sensitive column: which of its values are answers, and which answer each row has.

Values are compared by their *key*, a normalized form of their text. A *nonresponse* is a value that
means no answer, such as "prefer not to say". If the file is already randomized, a nonresponse may
have been *drawn*: it was one of the values that randomized response chose among. Those values make
up the *channel*, and they must be known exactly for the noise to be removed.
"""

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

_MAX_VALUES = 1_000
"""The most distinct values that a column may have before merging. It is enough for every country,
or every age in years."""
_NOT_DRAWN_P_VALUE = 0.001
"""The p-value under which a nonresponse is too rare to have been among the randomized values."""


@dataclass(frozen=True)
class GroupFields:
    """What the upload's fields say about one sensitive column."""

    declared: list[str] | None = None
    """The column's possible values, if `groups` lists them."""
    pools: dict[str, list[str]] = field(default_factory=dict)
    """From `merge_groups`: each merged group's name, with the values that go into it."""
    cuts: list[float] | None = None
    """From `bands`: the points at which to cut a numeric column into groups."""
    unknown_values: list[str] = field(default_factory=list)
    """The values that the user says mean no answer."""
    included: list[str] = field(default_factory=list)
    """From `include`: values to keep as groups, although they would be left out."""
    epsilon: float | None = None
    already_randomized: bool = False
    """Whether the file holds randomized answers, and not true values."""
    forgets_rare_answers: bool = False
    """Whether an answer that only a few people gave becomes unknown, as in `raw` mode."""
    proxied: list[str] = field(default_factory=list)
    """The groups for which the file has a column of probabilities."""

    @property
    def named_keys(self) -> set[str]:
        """The keys of the values that the user asked for by name, which no guess may overrule."""
        pooled = [value for values in self.pools.values() for value in values]
        return set(map(value_key, [*self.included, *pooled, *self.proxied]))


@dataclass(frozen=True)
class GroupValues:
    """A sensitive column as the file has it, before any values are merged."""

    name: str
    values: list[str]
    """The values that are real answers."""
    people: list[int]
    """How many people have each of `values`."""
    drawn_nonresponse: list[str]
    """The values that mean no answer, and that took part in the randomization."""
    codes: Ints
    """Each row's index into `values` followed by `drawn_nonresponse`, or UNKNOWN."""
    unknown_values: list[str]
    """All the values that were read as no answer, apart from blanks."""
    rare: RareAnswers
    """The answers that too few people gave for their text to be kept."""
    warnings: list[str]

    @property
    def channel_size(self) -> int:
        """The number of values that the randomization chose among."""
        return len(self.values) + len(self.drawn_nonresponse)


def read_groups(
    name: str,
    cells: pl.Series,
    clean: Bools,
    fields: GroupFields,
    sampling: Sampling,
    limits: Limits,
) -> GroupValues:
    """Sort a sensitive column's values into answers and nonresponses, and code each row.

    `clean` marks the rows whose value is true and may be used as it is.
    """
    # A column of names or amounts is refused from a sample, before its spellings are listed.
    sample = cells.gather(sample_rows(len(cells), 10 * _MAX_VALUES)).cast(pl.String)
    _limit_values(name, sample.str.strip_chars().str.to_lowercase().n_unique(), limits)
    file_values = read_values(cells)
    _limit_values(name, len(file_values.keys), limits)

    rare = _rare_answers(file_values, fields, sampling)
    file_values = without_answers(file_values, rare.forgotten)
    names, warnings = _possible_values(name, file_values, fields)
    # A group with probabilities exists even if nobody answered it. In a randomized file it cannot
    # be added, because one more value would change the channel.
    if not fields.already_randomized:
        pools = set(map(value_key, fields.pools))
        names = {
            value_key(group): group for group in fields.proxied if value_key(group) not in pools
        } | names
    nonresponses = _nonresponse(
        dict(zip(file_values.keys, file_values.names, strict=True)) | names, fields
    )
    drawn = sorted(_drawn_nonresponse(nonresponses, names, file_values, clean, fields, sampling))
    if fields.declared is not None:
        _refuse_unlisted(name, file_values, {*names, *nonresponses}, sampling)
    keys = sorted(names.keys() - nonresponses.keys())
    warnings += _nonresponse_warnings(name, nonresponses, drawn, fields)

    code_by_key = {key: code for code, key in enumerate([*keys, *drawn])}
    codes = np.array([code_by_key.get(key, UNKNOWN) for key in file_values.keys], dtype=np.int16)[
        file_values.codes
    ]
    if drawn:  # A clean row's nonresponse was not randomized, so it is simply unknown.
        codes[clean & (codes >= len(keys))] = UNKNOWN
    people = dict(
        zip(file_values.keys, sampling.count_people_by(file_values.codes).tolist(), strict=True)
    )
    return GroupValues(
        name,
        values=[names[key] for key in keys],
        people=[round(people.get(key, 0)) for key in keys],
        drawn_nonresponse=[nonresponses[key] for key in drawn],
        codes=codes,
        unknown_values=list(nonresponses.values()),
        rare=rare,
        warnings=warnings,
    )


def _rare_answers(file_values: Values, fields: GroupFields, sampling: Sampling) -> RareAnswers:
    """Find the answers that are too rare to keep, sparing any that the upload's fields name."""
    if not fields.forgets_rare_answers:
        return RareAnswers()
    stated = [*(fields.declared or []), *fields.unknown_values]
    stated += band_names(fields.cuts) if fields.cuts else []
    named = fields.named_keys | set(map(value_key, stated))
    return find_rare_answers(file_values, named, sampling, unites_spellings=fields.declared is None)


def _limit_values(name: str, count: int, limits: Limits) -> None:
    """Refuse a column with too many distinct values, unless the limit on groups allows them."""
    if count > _MAX_VALUES:
        limits.check("groups", count, f"Column {quote(name)}", "If it holds numbers, give bands.")


def _possible_values(
    name: str, file_values: Values, fields: GroupFields
) -> tuple[dict[str, str], list[str]]:
    """Return the column's possible values, as names by key, and any warnings.

    They are the declared values, or else the file's, without blanks. A warning says how each
    ambiguous word, such as `NA` or `None`, was read.
    """
    if fields.declared is not None:
        names = {value_key(text): text.strip() for text in fields.declared}
        return {key: text for key, text in names.items() if key not in BLANKS}, []
    na_is_value = na_is_code(file_values.names)
    stated_unknown = set(map(value_key, fields.unknown_values))
    names = {}
    warnings = []
    for key, text in zip(file_values.keys, file_values.names, strict=True):
        if category_key(key, na_is_value) or key in fields.named_keys - BLANKS:
            names[key] = text
        if (key in MISSING_WORDS or key == "none") and key not in stated_unknown:
            reading = "a group" if key in names else "unknown, not as a group"
            warnings.append(
                f"In column {quote(name)}, {quote(text)} was read as {reading}. "
                "To choose, list the column's possible values in groups."
            )
    return names, warnings


def _nonresponse(names: dict[str, str], fields: GroupFields) -> dict[str, str]:
    """Return those of these values, given as names by key, that mean no answer."""
    stated = set(map(value_key, fields.unknown_values))
    wanted = fields.named_keys
    # For a randomized file, `groups` lists the channel, so a listed value need not be a group.
    if fields.declared and not fields.already_randomized:
        wanted |= set(map(value_key, fields.declared))
    return {
        key: text
        for key, text in names.items()
        if key not in BLANKS and (key in stated or (is_nonresponse(key) and key not in wanted))
    }


def _drawn_nonresponse(
    nonresponses: dict[str, str],
    names: dict[str, str],
    file_values: Values,
    clean: Bools,
    fields: GroupFields,
    sampling: Sampling,
) -> set[str]:
    """Return the keys of the nonresponses that took part in the randomization.

    Leaving one out would bias every estimate. Unless `groups` says which they are, each is taken to
    have been drawn, apart from placeholders and any that is too rare for that.
    """
    if not fields.already_randomized or fields.epsilon is None:
        return set()
    if fields.declared is not None:
        return nonresponses.keys() & names.keys()
    private = np.flatnonzero(~clean)
    people = sampling.take(private).count_people_by(file_values.codes[private]).tolist()
    counts = {key: int(count) for key, count in zip(file_values.keys, people, strict=False)}
    drawn = {key for key in nonresponses.keys() & names.keys() if not is_placeholder(key)}
    # Whatever the truth, each value of the channel is answered with at least `min_chance`.
    for rarest in sorted(drawn, key=lambda key: counts.get(key, 0)):
        channel = (names.keys() - nonresponses.keys()) | drawn
        total = sum(counts.get(key, 0) for key in channel)
        min_chance = other_probability(fields.epsilon, len(channel))
        if (
            not total
            or scipy.stats.binom.cdf(counts.get(rarest, 0), total, min_chance) < _NOT_DRAWN_P_VALUE
        ):
            drawn.remove(rarest)
    return drawn


def _refuse_unlisted(name: str, file_values: Values, listed: set[str], sampling: Sampling) -> None:
    """Refuse a column that has values other than the listed keys and words for a missing cell."""
    allowed = listed | BLANKS | MISSING_WORDS | {"none"}
    if unlisted := [index for index, key in enumerate(file_values.keys) if key not in allowed]:
        quoted = quote_values(file_values, unlisted, sampling)
        raise InputError(
            f"groups: column {quote(name)} has values that are not listed: "
            f"{quoted}. List them, or leave those cells blank."
        )


def _nonresponse_warnings(
    name: str, nonresponses: dict[str, str], drawn: list[str], fields: GroupFields
) -> list[str]:
    """Warn of the values that were guessed to be nonresponses, or to have been randomized."""
    stated = set(map(value_key, fields.unknown_values))
    warnings = []
    if guessed := [text for key, text in nonresponses.items() if key not in stated]:
        warnings.append(
            f"In column {quote(name)}, these were read as no answer, and not as groups: "
            f"{quote_all(guessed)}. To keep one as a group, list it in include."
        )
    if drawn and fields.declared is None:
        warnings.append(
            f"In column {quote(name)}, these were taken to be among the values that were "
            f"randomized: {quote_all(nonresponses[key] for key in drawn)}. If they were not, "
            "list the values that were in groups."
        )
    return warnings
