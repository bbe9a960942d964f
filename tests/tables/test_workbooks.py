from datetime import datetime

import numpy as np
import openpyxl
import pytest

from steadfield import InputError
from steadfield.tables import read_table, workbooks

ROWS = [["x", "y"], [1.234, 2], [1e-17, 1537.72]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "t.XLSX")
        return tmp_path / "t.XLSX"

    return book


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["A title"], [], *([None, *row] for row in ROWS)],
        [*ROWS[:2], [1e-17, "1.537,72"]],
        [*ROWS[:2], [1e-17, "1,537.72"]],
    ],
)
def test_saved_forms_give_the_same_numbers(book, rows):
    table = read_table(book(data=rows))
    assert table.names == ["x", "y"]
    assert table.numbers(table.names).tolist() == ROWS[1:]
    assert table.lines[-1] == len(rows)


def test_dates_truth_and_text(book):
    days = [datetime(2024, 2, 1), datetime(2024, 2, 1, 6, 30)]
    rows = [["day", "id", "ok\nor not"], [days[0], "01", True], [days[1], 2, False]]
    table = read_table(book(data=rows))
    np.testing.assert_array_equal(table.times("day"), np.array(days, "datetime64[s]"))
    assert table.text("id") == ["01", "2"]
    assert table.numbers(["ok or not"]).tolist() == [[1], [0]]


def test_sheets(book, caplog):
    path = book(notes=[["Read me"], ["first"]], data=ROWS, more=[["z"], [1], [2]])
    assert read_table(path).names == ["x", "y"]
    assert "Read sheet 'data' of t.XLSX; `sheet` chooses another: 'notes', 'more'" in caplog.text
    assert read_table(path, sheet="More").names == ["z"]
    with pytest.raises(InputError, match="no sheet 'other'"):
        read_table(path, sheet="other")


def test_empty_damaged_and_oversized(book, monkeypatch):
    with pytest.raises(InputError, match="is empty"):
        read_table(book())
    path = book(data=ROWS)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_MEGABYTES", 1e-3)
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_table(path)
