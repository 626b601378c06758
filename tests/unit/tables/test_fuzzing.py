"""Whatever the bytes, our parsers give a result or a message that was written for the user."""

import gzip
import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError, LimitError
from core.limits import Limits
from core.tables.cells import Rule, date_readings, read_category, read_number, value_key
from core.tables.infer import Conventions, choose_types, read_column
from core.tables.reader import TableFile
from tests.support.service import sample_frame
from tests.support.tables import prepared

TABLE = sample_frame(40)
PIECES = [
    *"0123456789,;.\t|\"' \r\n\0-+eE%$()/:<>\\{}[]",
    "NA",
    "inf",
    "²",
    "٣",
    "1e999",
    "Jan",
    "T",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=14).map("".join)
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), TEXT.map(str.encode) | st.binary(max_size=4)),
    min_size=1,
    max_size=4,
)


def edited(content, edits):
    for place, removed, added in edits:
        start = int(place * len(content))
        content = content[:start] + added + content[start + removed :]
    return content


def workbook_parts(table):
    table.write_excel(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


CSV = TABLE.write_csv().encode()
FILES = {
    "csv": CSV,
    "quoted": TABLE.write_csv(separator=";", quote_style="always").encode("utf-16"),
    "json": TABLE.write_json().encode(),
    "lines": TABLE.write_ndjson().encode(),
    "gzip": gzip.compress(CSV, mtime=0),
    "zip": zipped({"table.csv": CSV, "notes.txt": b"About the table"}),
}
WORKBOOK_PARTS = workbook_parts(TABLE.head(5))
UPLOAD = {"mode": "raw", "epsilon": [1], "sensitive": ["sex"], "label": "approved"}
REFUSALS = (InputError, LimitError)
"""The errors that blame the file. Any other is a fault of the parser."""


def read(content):
    source = TableFile(io.BytesIO(content), ["sex"], limits=Limits())
    table = source.read()
    assert len({len(cells) for cells in table.values()}) <= 1
    for name, column_type in choose_types(table, Conventions(source.separator)).items():
        assert len(read_column(table[name], column_type).cells) == len(table[name])
    return table


@pytest.mark.parametrize("kind", FILES)
def test_each_file_is_read_before_it_is_edited(kind):
    """An edited file may be refused, so a reader that refused everything would pass the rest."""
    assert read(FILES[kind])["sex"].to_list() == TABLE["sex"].to_list()


def test_the_sheet_and_the_upload_are_read_before_they_are_edited():
    assert read(zipped(WORKBOOK_PARTS))["sex"].to_list() == TABLE["sex"].head(5).to_list()
    assert prepared(CSV, **UPLOAD).summary.rows == len(TABLE)


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
@settings(max_examples=150)
@given(EDITS)
def test_an_edited_file(kind, edits):
    with suppress(*REFUSALS):
        read(edited(FILES[kind], edits))


@pytest.mark.slow
@settings(max_examples=150)
@given(EDITS)
def test_an_edited_sheet(edits):
    sheet = "xl/worksheets/sheet1.xml"
    with suppress(*REFUSALS):
        read(zipped(WORKBOOK_PARTS | {sheet: edited(WORKBOOK_PARTS[sheet], edits)}))


@pytest.mark.slow
@settings(max_examples=100)
@given(EDITS)
def test_an_edited_upload(edits):
    with suppress(*REFUSALS):
        assert prepared(edited(CSV, edits), **UPLOAD).summary.rows <= 100


@settings(max_examples=1_500)
@given(TEXT, st.sampled_from(".,"), st.booleans())
def test_any_cell(text, decimal, day_first):
    for kind in ("number", "date"):
        rule = Rule(kind, decimal=decimal, day_first=day_first, bounds=True)
        assert abs(read_number(text, rule)) != float("inf")
    assert len(date_readings(text)) <= 2
    assert read_category(text, Rule("category")) in ("", value_key(text))
