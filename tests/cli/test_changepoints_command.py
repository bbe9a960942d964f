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
