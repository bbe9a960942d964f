import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadfield import InputError
from steadfield.tables import read_table, reading

CLEAN = "x,y\n0.5,-2\n1.25,3\n4,1000.5\n"
VALUES = [[0.5, -2], [1.25, 3], [4, 1000.5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace(";", " "),
        "sep=;\n" + GERMAN,
        "Title, with a comma\n" + GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace("\n", ",\n") + ",,\n,,\n",
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("x,y", " X , Y "),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "A title\n" + CLEAN,
        'A 5" title,\n,\n' + CLEAN,
        "Exported by,a program\nDate,2020-01-01\n\n" + CLEAN,
        "# " + CLEAN.replace(",", " "),
        'x,y\n"0,5",-2\n"1,25",3\n4,"1000,5"\n',
        ",x,y\n0,0.5,-2\n1,1.25,3\n2,4,1000.5\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("1000.5", '"1,000.5"'),
        CLEAN.replace("1000.5", "1'000.5"),
        GERMAN.replace("1000,5", "1.000,5"),
        GERMAN.replace("1000,5", "1\u202f000,5"),
        CLEAN.replace("x,y", '"Two lines\nof title"\n"x\n",y'),
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_saved_forms_give_the_same_numbers(read, text):
    np.testing.assert_array_equal(read(text).numbers(["x", "y"]), VALUES)


@pytest.mark.parametrize(
    "text", ["y\n1,5\n2\n3,25\n", "1.5\n2\n3.25", "My data\n\ny\n1.5\n2\n3.25"]
)
def test_one_column(read, text):
    table = read(text)
    np.testing.assert_array_equal(table.numbers(table.names), [[1.5], [2], [3.25]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n\n3,n/a\n", "line 4, column 'y': the value is missing"),
        ("x,y\n1,2\nNA,NA\n3,4\n", "line 3, column 'x': the value is missing"),
        ("x,y\n1,2\n3,inf\n5,6\n", "line 3, column 'y': 'inf' is not a finite"),
        ("x,y\nmm,s\n1,2\n3,4\n", "line 2: 'mm' looks like a unit"),
        ("A,B\nx,y\n1,2\n3,4\n", "line 2: 'x' looks like a unit or a second row.*`header=2`"),
        ("x;y\n1,234;2\n3;4\n", "line 2, column 'x': '1,234' could be a decimal or thousands"),
        ("x;y\n0,5;2\n1.234;4\n", "line 3, column 'x': '1.234'"),
        ("1,5\n2,5\n", "one number or two"),
        ("x,y\n1,2,3,4,5\n1,2\n3,4\n5,6\n", "line 2: more cells"),
        ("x,y\n1,2,NA\n1,2\n3,4\n5,6\n", "line 2: more cells"),
        ("x,y\n1,2\n\n3,4\nNA,NA\n", "line 5, column 'x': the value is missing"),
        ("x,y\n1,2,3\n1,2\n3,4\n5,6\n", "line 2: more cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "2 column names for rows of 4"),
        ('x,y\n1,"2\n3,4\n5,6\n', "never closed"),
        ("x,x\n1,2\n", "several columns named 'x'"),
        ("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: 'Total' looks like a summary"),
        ("a,b\n1,2\n", "no column 'x'; its columns are 'a', 'b'"),
        (b"\x89PNG\0\0", "is not text"),
    ],
)
def test_unclear_input_names_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers(["x", "y"])


def test_text_stays_as_written(read):
    table = read("Cohort\n\nSubject;Data file;tmin\n01;a b.fif;\n02;c,d.fif;0,05\n03;NA;0,1\n")
    assert table.text("subject") == ["01", "02", "03"]
    assert table.text("data_file") == ["a b.fif", "c,d.fif", ""]
    assert table.lines.tolist() == [4, 5, 6]
    np.testing.assert_array_equal(table.numbers(["TMIN"], True)[:, 0], [np.nan, 0.05, 0.1])
    assert read("data\nmy file.fif\nyour file.fif\n").text("data")[0] == "my file.fif"


@pytest.mark.parametrize("cell", ["1,234.5", "1 234", "12.5 kg", "$3", "4%"])
def test_oddly_written_numbers_are_not_passed_over(read, cell):
    table = read(f'day,id,x,y\n2020-01-02,s1,"{cell}",1\n2020-01-03,s2,"{cell}",2\n')
    assert table.numeric_names() == ["x", "y"]


def test_none_is_a_word_among_words(read):
    table = read("smoking,x\nNone,1\nlight,None\nheavy,3\n")
    assert table.text("smoking") == ["None", "light", "heavy"]
    np.testing.assert_array_equal(table.numbers(["x"], True)[:, 0], [1, np.nan, 3])


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(InputError, match="is over"):
        read(CLEAN)


@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([",.", ";,", "\t,", "\t.", " ."]))
def test_round_trip(tmp_path_factory, seed, width, marks):
    values = np.random.default_rng(seed).normal(size=(1 + seed % 30, width)) * 10.0 ** (
        seed % 9 - 6
    )
    path = tmp_path_factory.getbasetemp() / "round.csv"
    frame = pd.DataFrame(values).add_prefix("v")
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    table = read_table(path)
    np.testing.assert_allclose(table.numbers(table.numeric_names()), values, rtol=1e-14)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["größe", "café", "µV", "°C", "€"])
def test_encodings(read, encoding, name):
    text = "\ufeff" * (encoding == "utf-16-be") + CLEAN.replace("x", name)
    table = read(text.encode(encoding))
    assert table.names == [name, "y"]
    np.testing.assert_array_equal(table.numbers(table.names), VALUES)


@pytest.mark.parametrize(
    ("sep", "last", "decimal"),
    [
        (";", "1.148", "comma"),
        ("\t", "1.148", ","),
        (",", '"1,148"', "."),
        ("\t", "1,148", "point"),
    ],
)
def test_thousands_that_come_late(read, sep, last, decimal):
    text = f"t{sep}x\n" + "".join(f"{t}{sep}926\n" for t in range(3000)) + f"3000{sep}{last}\n"
    with pytest.raises(InputError, match=r"line 3002, column 'x'.*`decimal=point`"):
        read(text).numbers(["x"])
    assert read(text).numbers(["t"])[-1] == 3000
    assert read(text, decimal=decimal).numbers(["x"])[-1] == 1148


def test_a_late_number_settles_the_earlier_ones(read):
    start = "t;x\n" + "0;1.148\n" * 3000
    assert read(start + "0;1.537,72\n").numbers(["x"])[[0, -1], 0].tolist() == [1148, 1537.72]
    assert read(start + "0;0.5\n").numbers(["x"])[0] == 1.148
    assert read("t,x\n0,1.148\n1,2.250\n").numbers(["x"])[0] == 1.148


@pytest.mark.parametrize("names", ["101,102,103", "1,2,3", "400.5,401.0,401.5", "2021,2020,2019"])
@pytest.mark.parametrize("title", ["", "A title\n"])
def test_numbers_as_column_names(read, caplog, names, title):
    values = np.random.default_rng(0).normal(2, size=(30, 3)).round(3)
    text = f"{title}{names}\n" + pd.DataFrame(values).to_csv(index=False, header=False)
    table = read(text)
    assert table.names == names.split(",")
    np.testing.assert_array_equal(table.numbers(table.names), values)
    assert "read as column names; if it is data, pass `header=0`" in caplog.text
    assert len(read(text.removeprefix(title), header=0)) == 31


def test_a_first_row_like_the_rest_is_data(read, caplog):
    text = "1,2,3\n4,1,0\n2,2,5\n0,3,1\n"
    assert len(read(text)) == 4
    assert "read as data; if it names the columns, pass `header=1`" in caplog.text
    assert read(text, header=1).names == ["1", "2", "3"]
    assert read("date,101\n2020-01-01,100\n2020-01-02,102\n").names == ["date", "101"]


def test_stated_layout(read):
    assert read("1,5\n2,5\n", sep="comma").numbers(["column 2"]).tolist() == [[5], [5]]
    assert read("1,5\n2,5\n", sep=";").numbers(["column 1"]).tolist() == [[1.5], [2.5]]
    table = read("7:8\n" * 300 + CLEAN.replace(",", ":"), sep=":", header=301)
    np.testing.assert_array_equal(table.numbers(["x", "y"]), VALUES)
    assert table.lines[0] == 302


@pytest.mark.parametrize(
    "option", [{"sep": "ab"}, {"decimal": ";"}, {"header": -1}, {"header": 9}, {"sheet": "a"}]
)
def test_bad_options_are_named(read, option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}`"):
        read(CLEAN, **option)


@pytest.mark.parametrize("other", ["1", "NA"])
@pytest.mark.parametrize("mark", ".,")
def test_no_digit_is_lost(read, mark, other):
    table = read(f"x;y\n0{mark}0000000000000012345;1\n{other};2\n")
    assert table.numbers(["x"], allow_missing=True)[0, 0] == 1.2345e-15


@pytest.mark.parametrize("cell", ["1_000", "10²", "1,23,4", "(3)", "3-"])
def test_near_numbers_are_not_numbers(read, cell):
    with pytest.raises(InputError, match="line 3, column 'x'"):
        read(f"x;y\n0.5;1\n{cell};2\n1.5;3\n").numbers(["x"])


def test_limits_on_columns_and_cells(read, monkeypatch):
    with pytest.raises(InputError, match="over 200000 columns"):
        read("1," * 200_001)
    monkeypatch.setattr(reading, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="over 5 cells"):
        read(CLEAN)
