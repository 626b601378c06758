"""Tell from its name that a column is about a characteristic that the law protects, such as sex.

Names decide nothing else in FairSP. They speak here because no data can show that a column of
numbers is an age, and because a model that uses one may be unlawful whatever its gaps are.
"""

import re

_WORDS = {
    "race": "race racial ethnic ethnicity bisg bifsg black white asian hispanic latino caucasian "
    "rasse ethnie raza etnia",
    "sex": "sex gender male female geschlecht sexe sexo sesso geslacht",
    "age": "age dob birth birthdate birthyear born geburtsdatum âge edad età leeftijd",
    "religion": "religion religious konfession",
    "disability": "disability disabled handicap behinderung",
    "national origin": "nationality citizenship citizen birthplace nationalität nationalité",
    "marital status": "marital married familienstand",
    "pregnancy": "pregnant pregnancy",
    "sexual orientation": "sexuality lgbt lgbtq",
    "veteran status": "veteran",
}
"""For each characteristic, the words that mark a column as being about it."""
_CHARACTERISTIC_OF = {word: name for name, words in _WORDS.items() for word in words.split()}
"""The same table, looked up by word."""


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, so that `applicantSex` and `applicant_sex` are alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())  # Runs of letters.


def protected_characteristic(name: str) -> str | None:
    """Return the characteristic that a column of this name is about, such as `sex`, or None."""
    return next(
        (_CHARACTERISTIC_OF[word] for word in words_of(name) if word in _CHARACTERISTIC_OF), None
    )
