"""Tell what a column's name suggests that it holds, such as an identifier, a place or an age.

Read `names_age(name)` as "this names an age". A name never decides alone: callers check that the
cells fit it too.
"""

import re

_KEYS = {"id", "uuid", "guid", "nbr", "no", "num", "number", "key", "ref"}
"""Words that mark a column as a key: a value that identifies a record."""
_PERSONAL_KEYS = {"ssn", "mrn", "email"}
"""Keys that always identify a person. `mrn` is a medical record number."""
_PEOPLE = {
    *("applicant", "borrower", "candidate", "client", "cust", "customer", "employee", "individual"),
    *("member", "participant", "patient", "person", "respondent", "student", "subject", "user"),
}
"""Words for a person."""
_PLACES = {
    *("branch", "city", "clinic", "county", "department", "dept", "district", "hospital"),
    *("office", "product", "region", "school", "site", "state", "store", "team", "tract", "zip"),
}
"""Words for something that many people share, such as a place or a part of an organization."""
_ROW_NUMBERS = re.compile(r"column 1|unnamed \d+|index level \d+|1|(.* )?(index|row)")
"""Matches the names that a first column gets when a data frame is saved with its index, such as
`unnamed 0`, `index level 0` or `row`."""
_POSTCODE = re.compile(r"(.* )?(zip|post(al)? ?code|zip ?code|plz)")
"""Matches `zip`, `home zip code`, `postcode`, `postal code` and the German `plz`."""
_COUNTS = {"n", "count", "counts", "freq", "frequency", "total", "headcount", "people", "cases"}
"""Names of a column that says how many people each row stands for."""


def _words(name: str) -> list[str]:
    """Split a name into lower-case words, so that `customerID` and `customer_id` are alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # `customerID` becomes `customer ID`.
    return re.findall(r"[^\W_]+", spaced.casefold()) or [""]  # Runs of letters and digits.


def names_key(name: str) -> bool:
    """Return whether the name is that of a key, such as `loan_id`, `id_loan` or
    `account number`."""
    words = _words(name)
    return words[-1] in _KEYS | _PERSONAL_KEYS or words[0] == "id" or names_person(name)


def names_identifier(name: str) -> bool:
    """Return whether the name is that of a key or of row numbers, such as `Unnamed: 0`."""
    return names_key(name) or bool(_ROW_NUMBERS.fullmatch(" ".join(_words(name))))


def names_person(name: str) -> bool:
    """Return whether the name is that of a person's identifier.

    `patient_nbr`, `customerid` and `subject` are. `customer_age` is not.
    """
    words = _words(name)
    if words[-1] in _PERSONAL_KEYS:
        return True
    other_words = [word.removesuffix("id") for word in words if word not in _KEYS | {"code"}]
    return len(other_words) == 1 and other_words[0] in _PEOPLE


def names_place(name: str) -> bool:
    """Return whether the name is that of a place or the like, such as `clinic_id` or `team`."""
    return bool(_PLACES.intersection(_words(name)))


def names_code(name: str) -> bool:
    """Return whether the name is that of a code, whose numbers are categories with no order."""
    return _words(name)[-1] in ("id", "code", "cd")


def names_postcode(name: str) -> bool:
    """Return whether the name is that of a postcode, such as `ZipCode`."""
    return bool(_POSTCODE.fullmatch(" ".join(_words(name))))


def names_count(name: str) -> bool:
    """Return whether the name is that of a count of people, such as `n` or `Freq`."""
    return " ".join(_words(name)) in _COUNTS


def names_age(name: str) -> bool:
    """Return whether the name has the word `age`."""
    return "age" in _words(name)


def names_birth(name: str) -> bool:
    """Return whether the name is about birth, such as `dob` or `birthdate`."""
    return any(word in ("dob", "born") or word.startswith("birth") for word in _words(name))
