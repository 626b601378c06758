"""Values that stand for no answer, and probabilities that stand for no estimate."""

import numpy as np
import pytest

from core.ingest.inspect.groups.equal_chances import placeholder_rows
from core.ingest.inspect.groups.nonresponse import non_answers
from core.tables.cells import value_key

NON_ANSWERS = [
    *("", "?", "-", "--", ".", "#NULL!", "<null>", "\\N", "\\\\N", "(blank)", "N/A", "n.a.", "NaN"),
    *("#N/A", "<NA>", "NA", "DK", "UNK", "DK/Refused", "9 - Unknown", "Not-stated", "NOT_PROVIDED"),
    *(
        "UNOBTAINABLE",
        "Race Not Available",
        "Unknown/Invalid",
        "Patient declined",
        "Don\u2019t know",
    ),
    *("Unable to obtain", "I do not wish to self-identify", "I'd rather not say", "NotSpecified"),
    *("Declined to state", "Choose not to disclose", "I don't wish to answer", "Asked but unknown"),
    *("Unknown if Hispanic", "Did not answer", "No response", "Prefer not to say", "Missing"),
    "Information not provided by applicant in mail, Internet, or telephone application",
    *("keine Angabe", "k.A.", "Weiß nicht", "Non renseigné", "non renseigne", "Non déclaré"),
    *("Je préfère ne pas répondre", "NS/NC", "No sabe / No contesta", "Prefiero no decirlo"),
    *("Não informado", "Non specificato", "Non dichiarato", "Onbekend", "Okänd", "Brak danych"),
]
GROUPS = [
    *("Unable to work", "Asian, not specified", "Other or unknown", "None", "No religion", "X"),
    *("Not Hispanic or Latino", "Hispanic, race unknown", "Visa refused", "Missing limb", "No"),
    *("Prefer to self-describe", "Does not want to work", "Non-binary", "Não binário", "Nat. Am."),
    *(
        "Sans religion",
        "65 or over",
        "9",
        "Refugee",
        "不明な人",
        "Na'vi",
        "I am not a veteran",
        "<5",
    ),
    "I am a veteran, but choose not to self-identify",
]


@pytest.mark.parametrize("text", NON_ANSWERS)
def test_a_non_answer_is_recognised(text):
    assert non_answers(["Female", "Male", text]) == {value_key(text)}


@pytest.mark.parametrize("text", GROUPS)
def test_a_phrase_inside_a_groups_name_leaves_it_a_group(text):
    assert non_answers(["Female", "Male", text]) == set()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["DK", "SE", "NO", "Unknown"], {"unknown"}),
        (["DK", "NO"], set()),
        (["EU", "NA", "APAC", "Other", "N/A"], {"n/a"}),
        (["YES", "NO", "DK", "NA"], {"dk", "na"}),
        (["M", "F", "NA"], {"na"}),
        (["WHITE", "BLACK", "NA"], {"na"}),
    ],
)
def test_a_short_code_is_a_group_only_among_others(texts, expected):
    assert non_answers(texts) == expected


def estimates(groups, decimals):
    values = np.random.default_rng(0).dirichlet(np.ones(groups), 3_000).round(decimals)
    return values / values.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("even", [[0.5, 0.5], [0.33, 0.33, 0.34], [0.2] * 5, [1 / 6] * 6])
@pytest.mark.parametrize("decimals", [2, 6])
def test_a_pile_of_equal_chances_is_no_estimate(even, decimals):
    values = estimates(len(even), decimals)
    values[:300], values[300:400] = even, 0
    found = placeholder_rows(values)
    assert found[:300].all()
    assert not found[300:400].any()
    assert found[400:].mean() < 0.02


@pytest.mark.parametrize("groups", [2, 3])
@pytest.mark.parametrize("decimals", [1, 2, 3, 6])
def test_honest_even_estimates_are_believed(groups, decimals):
    assert not placeholder_rows(estimates(groups, decimals)).any()
