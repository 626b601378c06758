"""What a column's name suggests. A name never decides alone: the cells must fit it too."""

import re

_KEYS = {"id", "uuid", "guid", "nbr", "no", "num", "number", "key", "ref"}
_PERSONAL_KEYS = {"ssn", "mrn", "email"}
_PEOPLE = {
    *("applicant", "borrower", "candidate", "client", "cust", "customer", "employee", "individual"),
    *("member", "participant", "patient", "person", "respondent", "student", "subject", "user"),
}
_PLACES = {
    *("branch", "city", "clinic", "county", "department", "dept", "district", "hospital"),
    *("office", "product", "region", "school", "site", "state", "store", "team", "tract", "zip"),
}
_ROW_NUMBERS = re.compile(r"column 1|unnamed \d+|index level \d+|1|(.* )?(index|row)")
"""The names that a first column gets when a data frame is saved with its index."""
_POSTCODE = re.compile(r"(.* )?(zip|post(al)? ?code|zip ?code|plz)")
_COUNTS = {"n", "count", "counts", "freq", "frequency", "total", "headcount", "people", "cases"}


def _words(name: str) -> list[str]:
    """`customerID`, `Customer Id` and `customer_id` have the same words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def names_key(name: str) -> bool:
    """Such as `loan_id`, `id_loan` or `account number`."""
    words = _words(name)
    return words[-1] in _KEYS | _PERSONAL_KEYS or words[0] == "id" or names_person(name)


def names_identifier(name: str) -> bool:
    return names_key(name) or bool(_ROW_NUMBERS.fullmatch(" ".join(_words(name))))


def names_person(name: str) -> bool:
    """Such as `patient_nbr`, `customerid` or `subject`, but not `customer_age`."""
    words = _words(name)
    if words[-1] in _PERSONAL_KEYS:
        return True
    rest = [word.removesuffix("id") for word in words if word not in _KEYS | {"code"}]
    return len(rest) == 1 and rest[0] in _PEOPLE


def names_place(name: str) -> bool:
    return bool(_PLACES.intersection(_words(name)))


def names_code(name: str) -> bool:
    """Its numbers stand for kinds of thing, and have no order."""
    return _words(name)[-1] in ("id", "code", "cd")


def names_postcode(name: str) -> bool:
    return bool(_POSTCODE.fullmatch(" ".join(_words(name))))


def names_count(name: str) -> bool:
    return " ".join(_words(name)) in _COUNTS


def names_age(name: str) -> bool:
    return "age" in _words(name)


def names_birth(name: str) -> bool:
    return any(word in ("dob", "born") or word.startswith("birth") for word in _words(name))
