import csv

import numpy as np
import pandas as pd

from steadfield.tables import write_table


def test_formulas_are_written_as_text(tmp_path):
    columns = {
        "=1+1": ["@x", "β\r=2"],
        "n": [-1.5, np.nan],
        "mixed": [-1, " +A1"],
        "kind": pd.Categorical(["-a", None]),
    }
    frame = pd.DataFrame(columns, index=[7, 7])
    before = frame.copy()
    write_table(frame, tmp_path / "o.csv")
    with (tmp_path / "o.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=1+1", "n", "mixed", "kind"],
            ["'@x", "-1.5", "-1", "'-a"],
            ["β\r=2", "", "' +A1", ""],
        ]
    pd.testing.assert_frame_equal(frame, before)


def test_digits_and_an_empty_table(tmp_path):
    write_table(pd.DataFrame({"x": [1 / 3]}), tmp_path / "o.csv", float_format="%.3g")
    assert (tmp_path / "o.csv").read_text() == "x\n0.333\n"
    write_table(pd.DataFrame(columns=["a", "b"]), tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text() == "a,b\n"
