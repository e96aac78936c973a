"""A table as people save it reads as the clean one does, or gets a message that names the cell and the setting."""

import gzip
import io
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from evoflock import InputError
from evoflock.models.data.read import limits
from evoflock.models.data.read.reader import read_like, read_table
from evoflock.models.data.read.settings import ReadSettings
from evoflock.search.store.csvfile import to_csv

CLEAN = "ward,dose,Возраст\neast,1.5,61\n西区,-20.25,\nwest,1234.5,48\n"
SEEDED = settings(max_examples=80, derandomize=True, deadline=None, database=None)


def read(content, encoded="utf-8", text=(), name="t.csv", **keys):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoded))
    return read_table(name, ReadSettings.parse(keys, "data"), text)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def assert_clean(sheet):
    assert sheet.labels("ward").tolist() == ["east", "西区", "west"]
    assert sheet.numbers("dose").tolist() == [1.5, -20.25, 1234.5]
    np.testing.assert_array_equal(sheet.numbers("Возраст"), [61, np.nan, 48])


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16 from Excel": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "Excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles": "Trial 7; interim, draft\n# exported today\n\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "group names above": "Who,What,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nwest", "\n\n,,\n  \nwest") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("1.5", '"1.5"'),
    "case and spaces": CLEAN.replace("ward,dose,Возраст", " WARD ,Dose,возраст ").replace("east", " East. "),
    "question mark": CLEAN.replace("25,", "25,?"),
    "n/a": CLEAN.replace("25,", "25, N/A"),
    "a dot from SAS": CLEAN.replace("25,", "25,."),
    "a spreadsheet's error": CLEAN.replace("25,", "25,#DIV/0!"),
    "typography": CLEAN.replace("-", "\u2212").replace("61", "\uff16\uff11"),
    "negatives in brackets": CLEAN.replace("-20.25", "(20.25)"),
    "trailing minus": CLEAN.replace("-20.25", "20.25-"),
    "totals": CLEAN + "Total,1215.75,109\n",
    "footnotes": CLEAN + ",,\nSource: the clinic,,\n",
    "a remark": CLEAN + "(3 rows)\n",
    "R's row labels": 'ward\tdose\tВозраст\n"1"\teast\t1.5\t61\n"2"\t西区\t-20.25\tNA\n"3"\twest\t1234.5\t48\n',
    "a workbook": workbook(
        notes=[["Read me"], ["Exported today"]],
        data=[["Trial 7"], [], [None, "ward", "dose", "Возраст"], [None, "east", 1.5, "61"], [],
              [None, "西区", -20.25, "NA"], [None, "west", 1234.5, 48]],
    ),
}  # fmt: skip


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form):
    assert_clean(read(SAVED[form]))


def test_a_gzipped_file_is_unpacked():
    assert_clean(read(gzip.compress(CLEAN.encode()), name="t.csv.gz"))


@pytest.mark.parametrize(
    ("content", "ask", "message", "keys", "values"),
    [
        ("x,y\n1,Да\n2,Да\n".encode("cp1251"), "numbers", "line 2.*data.encoding", {"encoding": "cp1251"}, [1, 2]),
        ("x,y\n1,2\n".encode("utf-16-le"), "numbers", "data.encoding", {"encoding": "utf-16-le"}, [1]),
        ("x;y\n1,234;1\n12;2\n", "numbers", 'row 2: "x" is "1,234".*data.decimal', {"decimal": ","}, [1.234, 12]),
        ("x;y\n12;1\n1.234;2\n", "numbers", 'row 3: "x" is "1.234".*data.decimal', {"decimal": ","}, [12, 1234]),
        ('x,y\n"1,234",1\n', "numbers", "data.decimal", {"decimal": "."}, [1234]),
        ("T\nx,y\n1,1\n\nlow,2\n", "numbers", 'row 5: "x" is "low".*missing.x', {"missing": {"X": "LOW"}}, [1, None]),
        ("x,y\n1,1\ninf,2\n", "numbers", "row 3.*finite.*data.missing.x", {"missing": ["inf"]}, [1, None]),
        ("x,y\n5 kg,1\n7.5kg,2\n", "numbers", 'data.units.x = "kg"', {"units": {"x": "kg"}}, [5, 7.5]),
        ("x:y\n1:2\n", "numbers", "data.separator", {"separator": ":"}, [1]),
        ("Made by,me\nx,y\n1,2\n", "numbers", 'no column "x"', {"header_row": 2}, [1]),
        ("x,y\n01/02/2024,1\n", "dates", 'row 2: "x" is "01/02/2024".*day_first', {"day_first": True}, ["2024-02-01"]),
        (workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"], [3, 4]]), "numbers", '"a", "b".*sheet', {"sheet": "B"}, [3]),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_what_is_ambiguous_is_refused_until_a_setting_settles_it(content, ask, message, keys, values):
    with pytest.raises(InputError, match=message):
        getattr(read(content), ask)("x")
    found = getattr(read(content, **keys), ask)("x")
    np.testing.assert_array_equal(found, np.array(values, found.dtype))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("6,148,1\n1,85,0\n", "no header"),
        ("x,y,z\n1,2,3\n1,2\n4,5,6\n", "row 3, has 2 cells"),
        ("x,y\n1,2\n1,5,2\n", "row 3, has 3 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n', "row 2, has a stray quote"),
        ("x;y\n1,5;1\n2,5;1\n3.5;1\n", 'row 4: "x" is "3.5".*decimal mark'),
        (b"PK\x03\x04 torn", "not an .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "Save it as .xlsx"),
        (b"PAR1 torn PAR1", "Parquet"),
    ],
)
def test_a_broken_file_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("x")


def test_other_columns_show_which_mark_is_decimal():
    assert read("x;y\n1.234;0,5\n").numbers("x").item() == 1234
    assert read("x;y\n1,234;0,5\n").numbers("x").item() == 1.234
    assert read("x;y\n1.234;0.5\n").numbers("x").item() == 1.234
    assert read("x,y\n1.234,5\n").numbers("x").item() == 1.234


@pytest.mark.parametrize(
    "cells",
    [
        "2024-01-31|2024-02-01",
        "2024/1/31|2024/2/1",
        "31/01/2024|01/02/2024",
        "1/31/24|2/1/24",
        "31.01.2024|1.2.2024",
        "31 Jan 2024|February 1, 2024",
        "31-Jan-24|1-Feb-24",
        "2024年1月31日|2024年2月1日",
        "20240131|20240201",
        "2024-01-31T05:30:00+05:30|2024-01-31 20:00-0400",
        "1/31/2024 12:00 AM|2/1/2024 12:00 AM",
    ],
)
def test_dates_are_read_in_their_usual_spellings(cells):
    sheet = read("when;n\n" + "".join(f"{cell};1\n" for cell in [*cells.split("|"), ""]))
    assert sheet.dates("when").tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01"), pd.NaT]


def test_dates_that_cannot_all_be_in_one_order_are_refused():
    with pytest.raises(InputError, match=r'row 4: "x" is "01/13/2024".*day first'):
        read("x,y\n13/01/2024,1\n14/01/2024,1\n01/13/2024,1\n").dates("x")


def test_codes_and_long_identifiers_keep_every_digit():
    sheet = read("code,id\n0389,110101199003070011\n250.10,110101199003070012\n", text=["Code"])
    assert sheet.text("code").tolist() == ["0389", "250.10"]
    assert sheet.text("id").tolist() == ["110101199003070011", "110101199003070012"]


def test_missing_markers_apply_to_their_own_column_and_to_later_tables():
    sheet = read("a,b,land\n0,0,NA\n0.0,1,?\n", missing={"a": 0}, not_missing="NA", separator=",")
    assert sheet.frame.isna().to_numpy().tolist() == [[True, False, False], [True, False, True]]
    Path("new.csv").write_text("b;A\n0;0\n")
    assert read_like("new.csv", sheet.settings.saved()).frame.isna().to_numpy().tolist() == [[False, True]]
    with pytest.raises(InputError, match=r'no column "glucos"\. Did you mean "glucose"'):
        read("glucose,y\n0,1\n", missing={"glucos": 0})


def test_names_match_loosely_but_never_by_guess():
    sheet = read("Blood Pressure,x,X,dose,dose,,a_1_2\n1,2,3,4,5,6,7\n")
    assert [sheet.numbers(name).item() for name in ("blood_pressure", "x", "X", "dose (2)", "column 6")] == [
        1,
        2,
        3,
        5,
        6,
    ]
    assert sheet.find("a12") is None
    with pytest.raises(InputError, match='could be "x" or "X"'):
        sheet.column(" x")


def test_case_can_be_made_to_matter():
    content = "genotype,y\nAA,1\nAa,1\naa,1\n"
    assert read(content).labels("genotype").nunique() == 1
    assert read(content, match_case=True).labels("genotype").nunique() == 3


def test_limits_are_checked_before_a_file_is_unpacked(monkeypatch):
    with pytest.raises(InputError, match="25,000 columns"):
        read(",".join(f"c{i}" for i in range(25_001)) + "\n")
    pd.DataFrame({"x": np.zeros(500)}).to_parquet("t.parquet")
    monkeypatch.setattr(parquet, "read_table", None)
    monkeypatch.setitem(limits.LIMITS, "rows", 200)
    for source in ("t.parquet", pd.DataFrame({"x": np.zeros(500)})):
        with pytest.raises(InputError, match="200 rows"):
            read_table(source)
    with pytest.raises(InputError, match="200 rows"):
        read("x,y\n" + "1,2\n" * 201)
    monkeypatch.setitem(limits.LIMITS, "bytes", 5000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", " " * 6000)
    for name, content in (("t.xlsx", packed.getvalue()), ("t.csv.gz", gzip.compress(b" " * 6000))):
        with pytest.raises(InputError, match="5,000 bytes"):
            read(content, name=name)


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 8))
    numbers = st.floats(allow_infinity=False) | st.integers(-(10**6), 10**6).map(float)
    words = st.text("abЖ病 ,;\t\n\"'|", max_size=5).map(lambda word: f"w{word}w")
    kinds = [words, *draw(st.lists(st.sampled_from([numbers, words]), min_size=1, max_size=3))]
    return pd.DataFrame({f"c{i}": draw(st.lists(kind, min_size=rows, max_size=rows)) for i, kind in enumerate(kinds)})


@SEEDED
@given(
    frames(),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "A title\n\n"]),
    st.sampled_from(["", "NA", "?"]),
)
def test_any_table_that_pandas_writes_reads_back_exactly(frame, marks, encoding, line_end, title, missing):
    written = frame.to_csv(index=False, sep=marks[0], decimal=marks[1], lineterminator=line_end, na_rep=missing)
    sheet = read(title + written, encoding, decimal=marks[1])
    assert list(sheet.frame.columns) == list(frame.columns)
    for name, column in frame.items():
        if column.dtype == float:
            np.testing.assert_array_equal(sheet.numbers(name), column)
        else:
            assert sheet.text(name).tolist() == [" ".join(cell.split()) for cell in column]


PIECES = [
    *',,,;\t\n\n\n\r" .-/019eaé',
    "\0",
    "\x1b[2J",
    "\x9b",
    "\u202e",
    "NA",
    "13/1/2024",
    "2024-1-1",
    "Total",
    "inf",
]


@settings(SEEDED, max_examples=200)
@given(st.sampled_from(["", "x,y\n", "x;y\n"]), st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@example("", '"".')
def test_any_text_is_read_or_refused_and_nothing_shown_has_a_control_character(header, content):
    shown = []

    def attempt(action, *arguments):
        try:
            return action(*arguments)
        except InputError as error:
            shown.append(str(error))

    if sheet := attempt(read, header + content):
        for name in sheet.frame.columns:
            shown += [name, sheet.kind(name), *sheet.text(name).dropna(), *sheet.notes]
            for ask in (sheet.numbers, sheet.dates, sheet.labels):
                attempt(ask, name)
    assert shown
    assert not [c for c in "".join(shown) if unicodedata.category(c) in ("Cc", "Cf")]


def test_written_files_keep_formulas_as_text_and_leave_numbers_and_labels_alone():
    risky = ["=1+1", "+SUM(A1)", "-2+3", "@home", " =A1", "\t1"]
    plain = ["-1", "-2.5e-3", "+", "-", "+/-", "-ve", "a=b", "Да", "two\nlines", "a\r=1"]
    table = pd.DataFrame({"=name": risky + plain, "number": -1.5, "mixed": [-1, "=x"] * 8})
    back = pd.read_csv(io.BytesIO(to_csv(table)), dtype=str)
    assert back["'=name"].tolist() == [f"'{cell}" for cell in risky] + [*plain[:-1], "a\n=1"]
    assert (set(back["number"]), set(back["mixed"])) == ({"-1.5"}, {"-1", "'=x"})
    assert table["=name"].tolist() == risky + plain
