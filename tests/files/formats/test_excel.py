"""Workbooks count what their cells show."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import crosstally as ct

pytestmark = pytest.mark.usefixtures("folder")
FRAME = pd.DataFrame({"country": list("aaabbb"), "id": range(6), "y": [0, 0, 1, 1, 1, 1], "p": [0, 1, 0, 1, 1, 1]})


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def text(rows):
    Path("t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return "t.csv"


def test_sheets(cli):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, part in (("notes", FRAME[["id"]]), ("first", FRAME[:4]), ("second", FRAME[["y", "p"]])):
            part.to_excel(book, sheet_name=name)
    command = ("score", "book.xlsx", "--truth", "y", "--pred", "p")
    assert "'first', 'second'. Choose one with --sheet" in cli(*command, fails=True)
    assert json.loads(cli(*command, "--sheet", "Second", "--json"))["total"] == 6
    assert ct.count("y", "id", data="book.xlsx").total == 4


@pytest.mark.parametrize("sheet", [None, "Sheet1"])
def test_an_index_that_pandas_merged_holds_for_all_its_rows(sheet):
    FRAME.set_index(["country", "y", "id"]).to_excel("t.xlsx", startrow=2, startcol=1)
    groups = ct.count_by("y", "p", by="country", data=ct.scan("t.xlsx", sheet=sheet))
    assert groups == ct.count_by(FRAME.y, FRAME.p, by=FRAME.country)
    assert ct.count("y", "p", data=ct.scan("t.xlsx", sheet=sheet, where={"country": "b"})).total == 3


def test_merged_titles_headers_and_empty_cells_make_no_rows():
    rows = [["Results"], [], ["y", "p", "notes"], [], ["a", "a"], ["b", "a"]]
    cm = ct.count("y", "p", data=workbook(rows, ["A1:C2", "A3:A4", "B3:B4", "F5:F9", "A20:B30"]))
    assert cm == ct.count(["a", "b"], ["a", "a"])


def test_a_merged_header_is_not_a_label_beside_a_second_line_of_header():
    rows = [["y", "p", "scores"], [None, None, "a", "b"], ["a", "a", 1, 0], ["b", "a", 1, 0]]
    cm = ct.count("y", "p", invalid="drop", data=workbook(rows, ["A1:A2", "B1:B2", "C1:D1"]))
    assert (cm.labels, cm.total, cm.dropped) == (("a", "b"), 2, 1)


def test_merged_cells_without_a_header():
    data = ct.scan(workbook([[1, 1], [None, 2], [2, 2]], ["A1:A2"]), header=False)
    assert ct.count("1", "2", data=data) == ct.count([1, 1, 2], [1, 2, 2])


@pytest.mark.parametrize("write", [workbook, text])
@pytest.mark.parametrize("classes", [(0, 1), ("no", "yes")])
@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_a_formula_that_failed_is_missing(write, classes, error):
    no, yes = classes
    path = write([["y", "p"], [no, no], [error, error], [yes, no], [yes, error]])
    with pytest.raises(ct.InputError, match=r"row 2 .* is missing"):
        ct.count("y", "p", data=path)
    cm = ct.count("y", "p", invalid="drop", data=path)
    assert (cm.labels, cm.accuracy(), cm.dropped) == (classes, 0.5, 2)


@pytest.mark.parametrize("write", [workbook, text])
def test_a_formula_that_failed_is_no_set_of_tags(write):
    data = ct.scan(write([["y", "p"], ["red|blue", "red|blue"], ["red", "#N/A"]]), tags="|")
    with pytest.raises(ct.InputError, match="is missing"):
        ct.count_by("y", "p", axis=-1, data=data)
    groups = ct.count_by("y", "p", axis=-1, invalid="wrong", data=data)
    assert {tag: cm.accuracy() for tag, cm in groups.items()} == {"blue": 0.5, "red": 0.5}


def test_a_formulas_error_can_be_declared_as_a_class():
    assert ct.count("y", "p", labels=["#N/A", "a"], data=text([["y", "p"], ["#N/A", "#N/A"], ["a", "a"]])).total == 2
