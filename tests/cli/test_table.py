import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadfield import InputError
from steadfield.cli import _table
from steadfield.cli._table import read_table, write_csv

CLEAN = "x,y\n0.5,-2\n1.25,3\n4,1000.5\n"
VALUES = [[0.5, -2], [1.25, 3], [4, 1000.5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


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
        ("x,y\nmm,s\n1,2\n3,4\n", "line 2, column 'x': 'mm'"),
        ("x;y\n1,234;2\n3;4\n", "line 2: '1,234' could be a decimal or thousands"),
        ("x;y\n0,5;2\n1.234;4\n", "line 3, column 'x': '1.234'"),
        ("1,5\n2,5\n", "one number or two"),
        ("x,y\n1,2,3,4,5\n1,2\n3,4\n5,6\n", "line 2: more cells"),
        ("x,y\n1,2,3\n1,2\n3,4\n5,6\n", "line 2: more cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "2 column names for rows of 4"),
        ('x,y\n1,"2\n3,4\n5,6\n', "never closed"),
        ("x,x\n1,2\n", "several columns named 'x'"),
        ("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: 'Total' looks like a summary"),
        ("a,b\n1,2\n", "no column 'x'; its columns are 'a', 'b'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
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
    monkeypatch.setattr(_table, "MAX_MEGABYTES", 1e-5)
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


def test_formulas_are_written_as_text(tmp_path):
    write_csv(tmp_path / "o.csv", {"=1+1": ["@x", "plain"], "n": [-1.5, 2]})
    assert (tmp_path / "o.csv").read_text() == "'=1+1,n\n'@x,-1.5\nplain,2.0\n"
