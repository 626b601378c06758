"""Files as other programs write them."""

import io
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest

from core.errors import InputError
from tests.support.tables import biased, prepared

ROW = pl.int_range(pl.len())
FIELDS = {"mode": "clean", "label": "y", "sensitive": ["group"]}
TABLE = biased(300).select("group", "skill", "town", "y")
CSV = TABLE.write_csv()


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def as_r_writes():
    header, body = TABLE.with_row_index(offset=1).write_csv(separator=" ").split("\n", 1)
    return f"{header.removeprefix('index ')}\n{body}".encode()


@pytest.mark.parametrize(
    "content",
    [
        zipped(people=CSV),
        zipped(
            readme="About the group and y columns", other="a,b\n1,2\n", people=CSV, notes="%PDF-1"
        ),
        TABLE.write_json().encode(),
        TABLE.write_ndjson().encode(),
        as_r_writes(),
    ],
    ids=["zip", "zip of several", "json", "json lines", "r"],
)
def test_other_formats_give_the_same_dataset(content):
    found, expected = prepared(content, **FIELDS), prepared(TABLE, **FIELDS)
    assert found.summary.named("feature") == ["skill", "town"]
    assert all(found.table[name].equals(cells) for name, cells in expected.table.items())
    assert (found.labels == expected.labels).all()


def test_json_keeps_a_late_fraction_and_a_late_word():
    lines = [
        f'{{"group": "g{n % 2}", "y": {n % 3 % 2}, "a": {n % 7}, "b": {n % 7}}}' for n in range(500)
    ]
    lines.append('{"group": "g0", "y": 1, "a": 1.7, "b": "n/a"}')
    for text in ("\n".join(lines), f"[{','.join(lines)}]"):
        table = prepared(text.encode(), **FIELDS).table
        assert (table["a"][-1], table["b"][5], np.isnan(table["b"][-1])) == (1.7, 5, True)


HEADER, BODY = CSV.split("\n", 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            f"{HEADER}\nWhich gender?,Rate it,Where?,Hired?\nQID1,QID2,QID3,QID4\n{BODY}",
            "Lines 2 and 3",
        ),
        (f"Provisional\n{CSV}\nTotal lent under plan A: 512\n", "Line 304 .* a note or a footer"),
        (zipped(train=CSV, test=CSV), "Those that do: 'train', 'test'"),
        (zipped(people=CSV)[:-40], "damaged"),
        ('{"group": {"0": "secret"}, "y": {"0": 1}}', "not a table"),
        ('[{"group": "secret", ', "JSON is damaged"),
        (b"<stata_dta><header>secret", "Stata"),
        (b"\x72\x02\x01\x00secret", "Stata"),
        (b"$FL2@(#) secret", "SPSS"),
        (bytes(12) + b"\xc2\xea\x81\x60secret", "SAS"),
        ("grouped secret,4\ngroups,5\n" * 10, "no header"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 36 else "",
)
def test_what_cannot_be_read_gets_its_real_cause(content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        prepared(content if isinstance(content, bytes) else content.encode(), **FIELDS)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "cells", "kind", "role"),
    [
        ("diagnosis", ["250", "428.1", "786"] * 10 + ["V57"], "category", "feature"),
        ("admission_type_id", ["1", "2", "5"], "number", "feature"),
        ("age", [*map(str, range(20, 60)), *["90+"] * 9], "number", "feature"),
        ("order_nbr", [str(10**7 + 7_919 * n) for n in range(300)], "number", "excluded"),
        ("", [str(n * 37 % 1_499) for n in range(300)], "number", "excluded"),
        ("Unnamed: 0", [str(n * 37 % 1_499) for n in range(300)], "number", "excluded"),
    ],
)
def test_codes_and_identifiers_that_look_like_numbers(name, cells, kind, role):
    table = TABLE.select(pl.Series(name, (cells * 300)[:300]), pl.all())
    dataset = prepared(table, **FIELDS)
    column = dataset.summary.columns[0]
    assert (column.type, column.role) == (kind, role)
    if role == "feature":  # No cell was lost, so there is nothing to warn of.
        assert dataset.table[name].n_unique() == len(set(cells))
        assert kind == "category" or dataset.table[name].is_finite().all()
        assert dataset.summary.warnings == []
    else:
        (warning,) = dataset.summary.warnings
        assert column.reason in warning


def days(*moment):
    return (date(*moment) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("name", "years", "first"),
    [
        ("birth_date", range(45, 49), 1945),
        ("joined", range(45, 80), 1945),
        ("due", range(20, 56), 2020),
    ],
)
def test_two_digit_years_get_their_century(name, years, first):
    cells = pl.Series(name, [f"03/15/{years[n % len(years)]}" for n in range(300)])
    read = prepared(TABLE.with_columns(cells), **FIELDS).table[name]
    assert (read.min(), read.max()) == (days(first, 3, 15), days(first + len(years) - 1, 3, 15))


@pytest.mark.parametrize(
    "form",
    [
        "%d%b%Y",
        "%d%b%y:00:00:00",
        "%Y/%m/%d 02:00:00 AM GMT+2",
        "%F 00:00:00 UTC",
        "%d %b %Y 05:30 +05:30",
    ],
)
def test_dates_as_sas_and_web_forms_write_them(form):
    moments = (ROW + days(2022, 1, 15)).cast(pl.Date)
    table = TABLE.with_columns(when=moments.dt.strftime(form).str.to_uppercase())
    assert (
        prepared(table, **FIELDS).table["when"].to_list()
        == table.select(moments.cast(int)).to_series().to_list()
    )
