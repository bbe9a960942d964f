import io
import sys

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    level = 5.0 * (np.arange(100) >= 52) + np.random.default_rng(0).normal(size=100)
    return pd.DataFrame({"Time (s)": np.arange(100) / 4, "=1+1": level, "note": "[red]"})


def test_writes_segments_once(run_cli, frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    command = ("changepoints", tmp_path / "t.csv", "--out", tmp_path / "out")
    assert "(counted from 0): 52\n" in run_cli(*command).out
    segments = pd.read_csv(tmp_path / "out" / "segments.csv")
    assert segments["first_Time (s)"].tolist() == [0, 13]
    np.testing.assert_allclose(segments["'=1+1"][0], frame["=1+1"][:52].mean())
    assert (tmp_path / "out" / "changepoints.png").stat().st_size
    assert "earlier results" in run_cli(*command).err


def test_rows_out_of_order_are_refused(run_cli, frame, tmp_path):
    frame.iloc[[0, 2, 1, 3]].to_csv(tmp_path / "t.csv", index=False)
    assert "line 4: 'Time (s)' is out of order" in run_cli("changepoints", tmp_path / "t.csv").err


def test_head_positions(run_cli, real_data, tmp_path):
    trace = real_data / "sensors" / "head-movement.pos"
    run_cli("changepoints", trace, "--columns", "Q4,Q5,Q6", "--noise-sd", 0.001, "--out", tmp_path)
    segments = pd.read_csv(tmp_path / "segments.csv")
    assert segments.loc[0, ["first_Time", "last_Time"]].tolist() == [9, 14]
    sizes = segments["last_sample"] - segments["first_sample"] + 1
    levels = np.repeat(segments[["q4", "q5", "q6"]].to_numpy(), sizes, axis=0)
    assert np.abs(np.loadtxt(trace, skiprows=1)[:, 4:7] - levels).max() < 0.004


@pytest.fixture
def run_dated(run_cli, frame, tmp_path):
    def run(times, *options, name="Datum"):
        table = pd.DataFrame({name: times, "x": frame["=1+1"][: len(times)]})
        table.to_csv(tmp_path / "t.csv", index=False)
        return run_cli("changepoints", tmp_path / "t.csv", *options)

    return run


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y"])
def test_dates_are_printed_and_must_be_in_order(run_dated, form):
    days = pd.date_range("2020-01-01", periods=100).strftime(form)
    assert f"{days[52]} {days[99]}" in " ".join(run_dated(days).out.split())
    assert run_dated(days[::-1]).status == 0
    assert "'Datum' is out of order" in run_dated(np.random.default_rng(0).permutation(days)).err


def test_unclear_day_and_month(run_dated, tmp_path):
    months = pd.date_range("2010-01-01", periods=100, freq="MS").strftime("%d/%m/%Y")
    done = run_dated(months)
    assert "in order either way" in done.err
    assert months[52] in done.out
    days = ["11/01/2020", "12/01/2020", "01/02/2020", "02/02/2020"]
    assert "--date-order dmy" in run_dated(days).err
    assert "out of order" in run_dated(days, "--date-order", "mdy").err
    assert run_dated(days, "--date-order", "dmy", "--out", tmp_path / "out").status == 0


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z"])
def test_the_end_of_summer_time_is_in_order(run_dated, form):
    times = pd.date_range("2023-10-28 20:00", periods=100, freq="10min", tz="Europe/Berlin")
    assert run_dated(times.strftime(form)).status == 0


def test_times_of_day_and_plain_labels(run_dated):
    clock = pd.date_range("2023-01-01 23:00", periods=100, freq="min").strftime("%H:%M:%S")
    assert run_dated(clock).status == 0
    assert "out of order" in run_dated(clock[[0, 2, 1, 3]]).err
    assert "order was not checked" in run_dated([f"s{i}" for i in range(100)], name="sample").err


def test_options_for_reading(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("1:2\n" + "0:926\n" * 20 + "0:1.148\n" * 20)
    command = ("changepoints", tmp_path / "t.csv", "--sep", ":", "--header", 1, "--columns", 2)
    assert "--decimal comma" in run_cli(*command).err
    assert "1148" in run_cli(*command, "--decimal", "comma").out


def test_the_input_is_never_replaced(run_cli, frame, tmp_path):
    frame.to_csv(path := tmp_path / "segments.csv")
    before = path.read_bytes()
    assert "the input" in run_cli("changepoints", path, "--out", tmp_path, "--overwrite").err
    assert path.read_bytes() == before


@pytest.mark.parametrize("command", [["changepoints"], ["fit", "--target", "Time (s)"]])
def test_a_console_that_lacks_a_letter(run_cli, frame, tmp_path, monkeypatch, command):
    frame.rename(columns={"=1+1": "β_level"}).to_csv(tmp_path / "t.csv", index=False)
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", console)
        assert run_cli(*command, tmp_path / "t.csv").status == 0
    assert rb"\u03b2_level" in console.buffer.getvalue()


@pytest.mark.parametrize("step", ["D", "28D", "MS", "ME", "QS", "YS"])
def test_absent_rows_and_empty_cells_are_gaps(run_cli, tmp_path, step):
    t, dates = np.arange(200), pd.date_range("1900-01-01", periods=200, freq=step).astype(str)
    sales = t + 9 * (t % 4 == 0) + 30 * (t >= 150) + np.random.default_rng(0).normal(size=200)
    sales[7] = np.nan
    pd.DataFrame({"date": dates, "sales": sales}).drop(range(40, 61)).to_csv(
        tmp_path / "t.csv", index=False
    )
    done = run_cli("changepoints", tmp_path / "t.csv", "--out", tmp_path / "out")
    assert "(counted from 0): 129\nModel: straight lines and a season of 4 " in done.out
    assert "skips 21 steps" in done.err
    assert "from line 9" in done.err
    change = pd.read_csv(tmp_path / "out" / "changes.csv").iloc[0]
    assert change[["kind", "at_date", "latest_date"]].tolist() == ["level", dates[150], dates[150]]
    slopes = pd.read_csv(tmp_path / "out" / "segments.csv")["slope_sales"]
    np.testing.assert_allclose(slopes, 1, atol=0.03)


def test_options_fix_the_search(run_cli, frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)

    def run(*options):
        return run_cli("changepoints", tmp_path / "t.csv", *options)

    assert "Model: straight lines" in run("--model", "Trend").out
    assert "season of 5 " in run("--period", 5).out
    assert "from 0): none" in run("--penalty", 1e4).out
    assert "from 0): 25, 50, 75\n" in run("--n-changes", 3, "--min-size", 25).out
    assert "--n-changes or --penalty" in run("--n-changes", 1, "--penalty", 9).err
