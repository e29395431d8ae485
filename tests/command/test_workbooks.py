"""Workbooks in and out, against openpyxl and against XML as other programs write it."""

import csv
import datetime
import io
import struct
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

X = [0.5, 1.25, 0.75, 9.5, 9.25, 8.5]


def book_of(**columns):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    book.active.append(["x", *columns])
    for row in zip(X, *columns.values(), strict=True):
        book.active.append(row)
    return book


def edited(book, part, change):
    book.save(saved := io.BytesIO())
    with (
        zipfile.ZipFile(saved) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(part) else old.read(name))
    return out.getvalue()


def with_rows(rows):
    """A workbook whose sheet has this XML for its cells, under a prefix."""
    space = "http://purl.oclc.org/ooxml/spreadsheetml/main"
    rows = rows.replace("</", "</s:").replace("<", "<s:").replace("<s:/", "</")
    sheet = f'<s:worksheet xmlns:s="{space}"><s:sheetData>{rows}</s:sheetData></s:worksheet>'
    return edited(book_of(), "sheet1.xml", lambda _: sheet)


@pytest.fixture
def save(posterity):
    def write(book):
        path = posterity.folder / "t.xlsx"
        path.write_bytes(book) if isinstance(book, bytes) else book.save(path)
        return path

    return write


@pytest.fixture
def cells(posterity, save):
    """Each column of a workbook, as the command writes it out as text."""

    def read(book, *flags):
        done = posterity.run("cluster", save(book), "--columns", "x", "-o", "-", *flags)
        assert done.returncode == 0, done.stderr
        names, *rows = csv.reader(io.StringIO(done.stdout))
        return {
            name: [row[j] for row in rows] for j, name in enumerate(names[: names.index("cluster")])
        }

    return read


@pytest.mark.parametrize("from_1904", [False, True])
def test_dates_times_durations_and_flags(cells, from_1904):
    book = book_of(
        day=[datetime.date(2024, 2, 29)] * 5 + ["n.a."],
        moment=[datetime.datetime(1969, 7, 20, 20, 17, 40)] * 6,
        clock=[datetime.time(7, 5, 9)] * 6,
        span=[datetime.timedelta(hours=26, seconds=9)] * 6,
        flag=[True] * 5 + [False],
    )
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    found = cells(book)
    assert [column[0] for column in found.values()] == [
        "0.5",
        "2024-02-29",
        "1969-07-20 20:17:40",
        "07:05:09",
        "93609",
        "true",
    ]
    assert (found["day"][5], found["flag"][5]) == ("", "false")


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ('0.0 "days"', "59.5"),
        ("0.0\\ \\m\\m", "59.5"),
        ("0.0 mm", "59.5"),
        ("[Red]#,##0_);[Red](#,##0)", "59.5"),
        ("General", "59.5"),
        ("0%", "59.5"),
        ("[$-F800]dddd", "1900-02-28 12:00:00"),
        ("mmm-yy", "1900-02-28 12:00:00"),
        ("yyyy-mm-dd hh:mm:ss.000", "1900-02-28 12:00:00"),
        ("[mm]:ss", "5140800"),
    ],
)
def test_a_cell_s_format_says_what_its_number_is(cells, code, shown):
    book = book_of(y=[59.5] * 6)
    for cell in book.active["B"][1:]:
        cell.number_format = code
    assert cells(book)["y"][0] == shown


def test_cells_as_other_programs_write_them(cells):
    names = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("x", "a", "b"))
    rest = [
        '<c t="inlineStr"><is><r><t>ri</t></r><r><t>ch</t></r><rPh><t>hint</t></rPh></is></c>',
        '<c t="str"><f>A1</f><v>a_x000A_b_x005F_x0041_</v></c><c><f>1+1</f><v>2</v></c>',
        '<c r="C4"><v>1E-3</v></c>',
        '<c t="e"><v>#DIV/0!</v></c><c t="e"><v>#N/A</v></c>',
        '<c s="0"/><c><v>3</v></c>',
        '<c t="d"><v>2024-01-31</v></c>',
    ]
    rows = "".join(f"<row><c><v>{x}</v></c>{more}</row>" for x, more in zip(X, rest, strict=True))
    found = cells(with_rows(f"<row>{names}</row>{rows}"))
    assert found["a"] == ["rich", "a\nb_x0041_", "", "", "", "2024-01-31"]
    assert found["b"] == ["", "2", "0.001", "", "3", ""]


def test_titles_blank_rows_merged_cells_and_totals(cells):
    book = book_of(site=["north", None, None, "south", None, None])
    sheet = book.active
    sheet.insert_rows(5)
    sheet.insert_rows(1, 3)
    sheet.insert_cols(1, 2)
    sheet["A1"], sheet["B12"], sheet["C12"] = "Measured parts", "Total", sum(X)
    sheet.merge_cells("D5:D7")
    assert cells(book) == {"x": [str(x) for x in X], "site": ["north"] * 3 + ["south", "", ""]}


def test_messages_give_the_sheet_s_own_rows(posterity, save):
    book = book_of(y=[1.5, 2.5, 3.5, "oops", 5.5, 6.5], z=["=A2"] * 6)
    book.active.insert_rows(1, 2)
    assert 'row 7, column "y"' in posterity.refusal("cluster", save(book))
    assert (
        "6 formulas without a stored value"
        in posterity.run("cluster", "t.xlsx", "--ignore", "y").stderr
    )


def test_numbers_beside_text_with_decimal_commas_are_not_taken_for_thousands(posterity, save):
    path = save(book_of(y=[1.234, "1,5", 1.125, 2.375, "2,25", 2.625]))
    for flags in ([], ["--decimal", "comma"]):
        assert 'column "y": expected a number with a decimal' in posterity.refusal(
            "cluster", path, *flags
        )


def test_the_sheet_is_the_only_table_or_is_named(posterity, save, cells):
    book = book_of()
    notes = book.create_sheet("Notes", 0)
    for line in ("Read me", "These are notes.", "So are these."):
        notes.append([line])
    book.copy_worksheet(book["Data"]).title = "Old"
    book["Old"]["A2"] = 7
    assert '"Data", "Old" all hold tables. Choose one, as with --sheet "Data"' in posterity.refusal(
        "cluster", save(book)
    )
    assert '"Notes", "Data", "Old"' in posterity.refusal("cluster", "t.xlsx", "--sheet", "New")
    book["Old"].sheet_state = "hidden"
    assert (cells(book)["x"][0], cells(book, "--sheet", "old")["x"][0]) == ("0.5", "7")


def test_what_is_written_keeps_its_types_and_runs_nothing(posterity, save):
    words = ["=1+1", "0417", " <a> & b ", "_x0041_", "é\nß", "9007199254740993"]
    days = [datetime.datetime(2024, 2, 29, hour) for hour in range(6)]
    book = book_of(word=words, day=days, flag=[True, False, None] * 2)
    book.active["B2"].data_type = "s"
    book.active["B5"] = "_x005F_x0041_"
    posterity.answer("cluster", save(book), "-o", "out.xlsx")
    sheet = openpyxl.load_workbook(posterity.folder / "out.xlsx").active
    found = {name: list(values) for name, *values in sheet.iter_cols(values_only=True)}
    assert (found["x"], found["word"], found["day"]) == (X, words, days)
    assert (found["flag"], sheet["B2"].data_type) == ([True, False, None] * 2, "s")


def test_more_rows_than_a_sheet_takes_are_refused_before_the_columns_are_read(posterity):
    (posterity.folder / "t.csv").write_text("x\n" + "word\n" * 2**20)
    assert "at most 1,048,575 rows" in posterity.refusal(
        "cluster", "t.csv", "--header", "-o", "t.xlsx"
    )


def claiming_3_gib_for_each_part():
    parts = edited(book_of(), "", bytes).split(b"PK\1\2")
    size = struct.pack("<I", 3 << 30)
    return b"PK\1\2".join(parts[:1] + [part[:20] + size + part[24:] for part in parts[1:]])


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"x,y\n1,2\n", "is no workbook"),
        (lambda: edited(book_of(), "", bytes)[:-30], "damaged or cut short"),
        (lambda: edited(book_of(), "sheet1.xml", lambda text: text[:-40]), "is malformed"),
        (
            lambda: edited(book_of(), "sheet1.xml", lambda _: '<!DOCTYPE a [<!ENTITY b "c">]><a/>'),
            "document type",
        ),
        (lambda: with_rows(""), "sheet is empty"),
        (lambda: with_rows("<a>" * 99), "nested more than 64"),
        (lambda: with_rows('<row><c t="s"><v>99</v></c></row>'), "text that the file lacks"),
        (lambda: with_rows("<row><c><v>1,5</v></c></row>"), "should be a number"),
        (
            lambda: with_rows('<row><c r="B1"><v>1</v></c><c r="A1"><v>1</v></c></row>'),
            "out of order",
        ),
        (lambda: with_rows('<row><c r="A1048577"><v>1</v></c></row>'), "no sheet has a cell"),
        (lambda: with_rows(f"<row><c><v>{'1' * (5 << 20)}</v></c></row>"), "more than 4 MiB"),
        (claiming_3_gib_for_each_part, "more than 256 MiB"),
    ],
)
def test_a_bad_workbook_is_refused(posterity, save, make, said):
    message = posterity.refusal("cluster", save(make()))
    assert "t.xlsx" in message
    assert said in message
