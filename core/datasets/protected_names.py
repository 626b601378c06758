"""Tell that a column is about a characteristic that the law protects, such as sex.

Names decide nothing else in FairSP. They speak here because no data can show that a column of
numbers is an age, and because a model that uses one may be unlawful whatever its gaps are. A column
of words, such as Male and Female, shows what it is about whatever its name.
"""

import re
import unicodedata
from collections.abc import Mapping
from itertools import pairwise


def _by_word(words: dict[str, str]) -> dict[str, str]:
    """Turn each characteristic's space-separated words into a table that is looked up by word."""
    return {word: name for name, text in words.items() for word in text.split()}


_NAME_WORDS = _by_word(
    {
        "race": "race races racial ethnic ethnicity raceeth bisg bifsg black white asian hispanic "
        "hisp latino latina latinx caucasian african aian nonwhite minority indigenous aboriginal "
        "caste rasse ethnie raza raça etnia etniciteit",
        "sex": "sex gender male female transgender geschlecht sexe sexo género sesso geslacht kön "
        "kjønn køn płeć",
        "age": "age aged agegroup agegrp agecat ageband dob yob birth birthdate birthday birthyear "
        "dateofbirth born geburtsdatum geburtsjahr lebensalter altersgruppe âge naissance edad "
        "nacimiento idade nascimento età nascita leeftijd geboortedatum ålder wiek",
        "religion": "religion religious relig creed konfession religión religione religie",
        "disability": "disability disabilities disabled handicap behinderung discapacidad "
        "disabilità",
        "national origin": "nationality citizenship citizen birthplace ancestry immigrant "
        "nationalität staatsangehörigkeit nationalité nacionalidad nacionalidade nazionalità "
        "nationaliteit",
        "marital status": "marital maritalstatus married marriage divorced widowed familienstand",
        "pregnancy": "pregnant pregnancy pregnancies maternity",
        "sexual orientation": "sexuality lgbt lgbtq",
        "veteran status": "veteran",
    }
)
"""The words in a column's name that mark it, and the characteristic that each marks."""
_NAME_PHRASES = {
    "national origin": "national origin, native country, birth country, country birth, "
    "birth place, place birth, foreign born, foreign worker",
    "sexual orientation": "sexual orientation",
    "marital status": "civil status, estado civil, état civil, stato civile",
    "race": "skin color, skin colour, native american, pacific islander",
    "age": "senior citizen",
}
"""For each characteristic, the pairs of words that mark a column. They outrank single words."""
_PAIRS = {
    tuple(phrase.split()): name
    for name, phrases in _NAME_PHRASES.items()
    for phrase in phrases.split(",")
}
"""The same phrases, looked up by their two words."""
_THINGS = (
    "account acct loan mortgage credit debt file history trade tradeline line policy claim card "
    "contract invoice order ticket listing vehicle veh car auto truck building property house home "
    "housing dwelling roof business company firm store device phone equipment machine asset domain "
    "email product gestational"
)
"""Things that have an age, and are no person."""
_OTHER_SENSES = {
    word: frozenset(neighbours.split())
    for word, neighbours in {
        "age": _THINGS,
        "birth": "weight wt rate order control",
        "black": "list listed friday box market carbon",
        "white": "list listed blood cell cells collar matter goods label wine",
        "race": "time distance track lap",
        "disabled": "account card device",
    }.items()
}
"""For a word with other senses, the neighbours that show one, as in `account_age`."""
_FILLERS = frozenset({"of", "the", "median", "mean", "avg", "average", "min", "max"})
"""Words that are skipped, so that `age_of_car` and `house_median_age` have the same neighbours as
`age_car` and `house_age`."""

_VALUE_WORDS = [
    ("sex", "male female man woman nonbinary transgender männlich weiblich homme femme hombre "
     "mujer masculino femenino feminino maschio femmina vrouw"),
    ("sex", "mr mrs ms miss"),
    ("race", "white black asian hispanic latino caucasian african indian native pacific mixed "
     "multiracial"),
    ("marital status", "married single unmarried divorced widowed widow separated cohabiting"),
    ("religion", "christian catholic protestant orthodox muslim jewish hindu buddhist sikh atheist "
     "agnostic"),
    ("sexual orientation", "heterosexual straight homosexual gay lesbian bisexual"),
]  # fmt: skip
"""Sets of words that a protected column's values are made of, each with its characteristic. M and F
are not among them, since in court records they stand for misdemeanor and felony."""
_NEUTRAL_WORDS = frozenset({"other", "unknown", "none", "not", "declined", "refused", "na"})
"""The words of values that any column may have, which count neither for a set nor against it."""
_MIN_VALUE_SHARE = 0.9
"""The share of a column's cells that one set of words must cover. It leaves room for a few rare
groups, and none for the colours of cars, which are white and black too."""


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, so that `applicantSex` and `applicant_sex` are alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    composed = unicodedata.normalize("NFC", spaced.casefold())
    return re.findall(r"[^\W\d_]+", composed)  # Runs of letters.


def protected_characteristic(name: str) -> str | None:
    """Return the characteristic that a column of this name is about, such as `sex`, or None."""
    words = [word for word in words_of(name) if word not in _FILLERS]
    for pair in pairwise(words):
        if pair in _PAIRS:
            return _PAIRS[pair]
    for index, word in enumerate(words):
        neighbours = words[max(index - 1, 0) : index + 2]
        if word in _NAME_WORDS and _OTHER_SENSES.get(word, frozenset()).isdisjoint(neighbours):
            return _NAME_WORDS[word]
    return None


def characteristic_in_values(counts: Mapping[str, int]) -> str | None:
    """Return the characteristic that a column's values plainly name, or None.

    `counts` has the number of cells that hold each text. Nearly all of them must hold a word of one
    set, and they must differ in which: every value of `Single room` and `Single bed` has the same.
    """
    values = [(frozenset(words_of(text)), count) for text, count in counts.items() if text.strip()]
    for characteristic, text in _VALUE_WORDS:
        vocabulary = frozenset(text.split())
        matches, covered, uncovered = set(), 0, 0
        for words, count in values:
            if match := words & vocabulary:
                matches.add(match)
                covered += count
            elif words.isdisjoint(_NEUTRAL_WORDS):
                uncovered += count
        if len(matches) > 1 and covered >= _MIN_VALUE_SHARE * (covered + uncovered):
            return characteristic
    return None
