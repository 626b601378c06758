"""Footers that are padded with separators, and whole lines in quotes."""

import io

import numpy as np
import pytest

from core.errors import InputError
from core.limits import Limits
from core.tables.odd_rows import refuse_odd_rows
from core.tables.reader import TableFile

FIRST_COLUMNS = {
    "classes": lambda row: ["North", "South", "Far East"][row % 3],
    "numbers": lambda row: str(row * 37 % 1_000),
    "serials": lambda row: str(row + 1),
    "codes": lambda row: f"E{row:04}",
    "names": lambda row: f"{'ABCDEFGH'[row % 8]}nn {'KLMNOPQRS'[row % 9]}ee",
}
FOOTERS = [
    ["Source: HR system,,,"],
    ["Confidential,,,"],
    ["Acme Holdings (UK) Ltd,,,"],
    ["Source: HR system,NA,NA,NA"],
    [",,,", "Source: HR system,,,", "Confidential,,,", ",,,", "Page 1 of 1,,,"],
    ["Rows exported:,,60,"],
    ["Generated on,2024-01-05,,"],
    ["Source: HR system, payroll and pensions,,"],
    [",,Figures are provisional,"],
]


def opened(lines, wanted=("sex",)):
    return TableFile(io.BytesIO("\n".join(lines).encode()), wanted, limits=Limits())


def people(first):
    return [
        f"{FIRST_COLUMNS[first](row)},{'FM'[row % 2]},{row % 41 * 3},{['no', 'yes'][row % 3 > 0]}"
        for row in range(60)
    ]


def arrangements(rows, footer):
    """Yield the file as it is, with its columns reversed, and with a row index."""
    lines = ["first,sex,score,hired", *rows, *footer]
    yield lines
    yield [",".join(line.split(",")[::-1]) for line in lines]
    yield [f"{index or ''},{line}" for index, line in enumerate(lines)]


@pytest.mark.parametrize("first", FIRST_COLUMNS)
@pytest.mark.parametrize("footer", FOOTERS)
def test_a_padded_footer_is_no_person(first, footer):
    for lines in arrangements(people(first), footer):
        source = opened(lines)
        assert len(source.read()["sex"]) == 60
        assert "row 61 under the header" in source.notes[0]


@pytest.mark.parametrize(
    ("first", "sparse"),
    [
        ("classes", ["North,,,", " south,,,", ",F,,", ",,17,", ",,,yes", ",Non-binary,40,"]),
        ("classes", ["West,,,"] * 5),
        ("classes", [",Prefer not to say,40,", "North,Confidential,,"]),
        ("codes", ["E9999,,,", "E9998,X,,", "E9997,,see note: left,"]),
        ("names", ["Zoe Young,,,"]),
        ("serials", ["61,,,", "62,F,,"]),
    ],
)
def test_a_person_with_many_blanks_is_kept_wherever_they_stand(first, sparse):
    rows = people(first) + sparse
    for ordered in (rows, np.random.default_rng(0).permutation(rows).tolist()):
        for lines in arrangements(ordered, []):
            source = opened(lines)
            assert (len(source.read()["sex"]), source.notes) == (len(rows), [])


def test_totals_are_refused_above_a_footer_and_in_any_column():
    for lines in arrangements(people("classes"), ["Total,,3100,40", "Confidential,,,"]):
        with pytest.raises(InputError, match=r"Row 61.*totals"):
            refuse_odd_rows(opened(lines).read(), 2)


def in_quotes(line):
    return '"' + line.replace('"', '""') + '"'


@pytest.mark.parametrize("wanted", [["sex"], []])
@pytest.mark.parametrize("quoted", ["all", "none", "with a comma"])
def test_lines_in_quotes_are_split(quoted, wanted):
    lines = ["sex;score;hired", *["F;35,5;yes", "M;40,25;no", 'F;7;"no; not yet"'] * 40]
    if quoted != "none":
        lines = [in_quotes(line) if quoted == "all" or "," in line else line for line in lines]
    table = opened(lines, wanted).read()
    assert {name: cells[-3:].to_list() for name, cells in table.items()} == {
        "sex": ["F", "M", "F"],
        "score": ["35,5", "40,25", "7"],
        "hired": ["yes", "no", "no; not yet"],
    }
    assert len(table["sex"]) == 120


def test_a_quoted_note_or_a_single_column_is_not_split():
    with pytest.raises(InputError, match="Line 62 is ragged"):
        opened(["a,sex,b,c", *people("codes"), '"From HR, payroll, pensions, tax"']).read()
    assert opened(["sex", *['"F, trans"'] * 20]).read()["sex"][0] == "F, trans"


def test_one_column_beside_a_row_index_keeps_its_header():
    source = opened(['"","sex"', *(f'"{row}","F"' for row in range(1, 20))], wanted=[])
    assert source.names == ["column 1", "sex"]
