import numpy as np
import pandas as pd
import pytest

from steadfield import InputError
from steadfield.tables import AmbiguousDates

DAYS = pd.date_range("2024-01-01", periods=45)


def column(cells):
    return "when;x\n" + "".join(f"{cell};1\n" for cell in cells)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y"),
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%m/%d/%y %I:%M %p", "%Y-%m-%dT01:00+0100"),
    ],
)
def test_forms_of_dates(read, form):
    table = read(column(DAYS.strftime(form)))
    assert table.holds_times("when")
    assert table.numeric_names() == ["x"]
    np.testing.assert_array_equal(table.times("when"), DAYS.to_numpy())


def test_day_and_month_are_never_guessed(read):
    table = read(column(["01/01/2024", "01/02/2024", "01/03/2024"]))
    with pytest.raises(AmbiguousDates, match=r"line 3.*'01/02/2024'.*`date_order=dmy`"):
        table.times("when")
    assert table.times("when", "dmy")[1] == np.datetime64("2024-02-01")
    assert table.times("when", "MDY")[1] == np.datetime64("2024-01-02")


@pytest.mark.parametrize("odd", ["01/15/2024", "30/02/2024", "soon", ""])
def test_a_date_unlike_the_others(read, odd):
    with pytest.raises(InputError, match=r"line 4, column 'when'.*not a date"):
        read(column(["13/01/2024", "14/01/2024", odd, "16/01/2024"])).times("when")


def test_times_of_day(read):
    times = read(column(["12:00 AM", "9:30:01.5", "1:00 pm"])).times("when")
    assert (times / np.timedelta64(1, "s")).tolist() == [0, 34201.5, 46800]


@pytest.mark.parametrize("cell", ["May", "T1", "s-01", "2020", "2020.5"])
def test_labels_and_numbers_are_not_dates(read, cell):
    assert not read(column([cell] * 3)).holds_times("when")
