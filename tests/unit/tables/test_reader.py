import csv
import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError, LimitError
from core.limits import Limits
from core.tables import text
from core.tables.reader import TableFile
from core.tables.writer import escape_formulas


def read(content, wanted=("a",), limits=None, **options):
    content = content.encode() if isinstance(content, str) else content
    table = TableFile(io.BytesIO(content), wanted, limits=limits or Limits(), **options).read()
    return {
        name: ["" if cell is None else str(cell).strip() for cell in cells]
        for name, cells in table.items()
    }


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


CELLS = st.text("abZ019 .,;|\t\n\"'éü€-=", max_size=6).map(str.strip)


@pytest.mark.slow
@settings(max_examples=400)
@given(
    rows=st.integers(2, 5).flatmap(
        lambda width: st.lists(
            st.lists(CELLS, min_size=width, max_size=width).filter(any), min_size=1, max_size=9
        )
    ),
    separator=st.sampled_from(",;\t| "),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Report of sex and label\n\n"]),
    zipped=st.booleans(),
    block=st.sampled_from([96, 1 << 20]),
)
def test_any_table_in_any_dialect_reads_back(
    rows, separator, line_end, quoting, encoding, title, zipped, block
):
    names = ["sex", "label", "größe", "d", "e"][: len(rows[0])]
    lines = []
    for row in [names, *rows]:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + line_end)
    content = (title + "".join(lines)).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block * (2 if encoding == "utf-16" else 1))
        found = read(gzip.compress(content) if zipped else content, ["SEX", " label"])
    assert found == dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,x\n2,y",
        "sep=;\na;b\n1;x\n\n;\n   \n2;y\n;\n",
        "a,b,\n1,x,\n2,y,\n",
        "a,b\n1,x,\n2,y,\n",
        ",a,,b\n,1,,x\n,2,,y\n",
        'a, b\n 1 , "x" \n2 ,"y"\n',
        "a   b\n1   x  \n 2 y\n",
        "Exported,today\nby,someone\n\na,b\n1,x\n2,y\n",
        "a,b,A\n1,x,1\n2,y,2\n",
        workbook(
            notes=[["read me"]],
            data=[["Title"], [], [None, "a", "b"], [None, 1, "x"], [], [None, 2, "y"]],
        ),
    ],
)
def test_untidy_files_give_the_tidy_table(content):
    assert read(content, ["a", "b"]) == {"a": ["1", "2"], "b": ["x", "y"]}


def test_parquet_keeps_leading_zeros_and_large_ids():
    file = io.BytesIO()
    pl.DataFrame({"a": ["01", None], "^b$": [2**60 + 1, 2], "*": [True, False]}).write_parquet(file)
    assert read(file.getvalue()) == {
        "a": ["01", ""],
        "^b$": [str(2**60 + 1), "2"],
        "*": ["true", "false"],
    }


def test_a_workbooks_numbers_keep_their_digits():
    rows = [["a", "b"], [0.123456789012, 1e-12], ["2.5", 3e-12]]
    assert read(workbook(data=rows)) == {"a": ["0.123456789012", "2.5"], "b": ["1e-12", "3e-12"]}


def test_a_late_windows_character_is_read(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    assert read(("a,b\n" + "1,x\n" * 100 + "2,Zoë\n").encode("cp1252"))["b"][-1] == "Zoë"


def test_a_stray_quote_inside_a_cell_loses_no_row():
    assert read('a,b\n1,5" disk\n2,x\n3,8" disk\n')["b"] == ['5" disk', "x", '8" disk']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 is ragged"),
        ("a,b,c\n1,2,3\n4,5,6,7\n", "Line 3 is ragged"),
        ("a,b,c\n1,2\n4,5,6,\n", "Line 2 is ragged"),
        ('Title\na,b,c\n1,"x\ny",3\n4,"5,5"\n', "Line 5 is ragged"),
        ('a,b\n1,2\n3,"open\n5,6\n', "Line 3 opens a quote"),
        ('a,b\n1,"one\n2,x\n3,"two\n4,y\n', "Line 2 opens a quote"),
        ("a,b,A\n1,2,3\n", "Columns 1 and 3 are both named 'A'"),
        ("1,secret\n2,secret\n", "no header"),
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        (gzip.compress(b"a,b\n1,2\n" * 100, mtime=0)[:-12], "damaged"),
        (b"PAR1 secret", "damaged"),
        (b"PK\x03\x04 secret", "xlsx"),
    ],
)
def test_faults_are_named_without_quoting_cells(content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "secret" not in str(caught.value)


def test_line_numbers_hold_across_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    with pytest.raises(InputError, match="Line 202 "):
        read("a,b\r\n" + '1,"x\r\ny"\r\n' * 50 + "1,2\r\n" * 100 + "3\r\n")


def test_column_names_skip_a_junk_line_and_say_so():
    source = TableFile(
        io.BytesIO(b"junk\n1, x, p\n2, y, q\n"),
        ["a"],
        column_names=["a", "b", "c"],
        limits=Limits(),
    )
    assert source.read()["a"].to_list() == ["1", "2"]
    assert source.notes == ["Lines above the table were skipped: 1."]


@pytest.mark.parametrize(
    ("limits", "name"),
    [(Limits(rows=9), "9 rows"), (Limits(columns=2), "2 columns"), (Limits(bytes=50), "50 bytes")],
)
def test_limits_are_named(limits, name):
    content = b"a,b,c\n" + b"1,2,3\n" * 10
    for file in (content, gzip.compress(content)):
        with pytest.raises(LimitError, match=name):
            read(file, limits=limits)
    assert len(read(content + b"\n\n", limits=Limits(rows=10, columns=3))["a"]) == 10


def test_a_gzip_bomb_is_refused_in_bounded_memory():
    bomb = gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 2**22, 1) * 40
    tracemalloc.start()
    with pytest.raises(LimitError, match="Decompressed"):
        read(bomb, limits=Limits(bytes=300 * 1024**2))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 64 * 1024**2


def test_a_million_blank_lines_under_a_wide_header_cost_nothing():
    row = ",".join(["a", *map(str, range(1_999))]) + "\n"
    assert read(row + "\n" * 1_000_000 + row)["a"] == ["a"]


def test_a_far_off_cell_in_a_workbook_is_refused():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "x")
    with pytest.raises(LimitError, match="last used cell"):
        read(file.getvalue())


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = pl.Series(["=1+1", "+x", "-1+2", "@SUM(A1)", " =1", "-5", "+1.5e3", "a=b", None])
    assert escape_formulas(cells).to_list() == [
        "'=1+1",
        "'+x",
        "'-1+2",
        "'@SUM(A1)",
        "' =1",
        "-5",
        "+1.5e3",
        "a=b",
        None,
    ]


def test_a_visible_sheet_is_chosen_over_a_longer_hidden_one():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("shown").write_column(0, 0, ["a", "new"])
        hidden = book.add_worksheet("old")
        hidden.write_column(0, 0, ["a", "old", "older"])
        hidden.hide()
    assert read(file.getvalue()) == {"a": ["new"]}


@pytest.mark.parametrize("error", ["#N/A", "#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_an_error_in_a_cell_is_a_missing_value(error):
    plain, changed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(plain) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["b", "x", "y", "z"])
        sheet.write_column(0, 1, ["a", 1, 2, 3])
        sheet.write_formula(2, 1, "=A1:A3", None, "#NUM!")
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(changed, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"#NUM!", error.encode()))
    assert read(changed.getvalue())["a"] == ["1", "", "3"]
