import json
from dataclasses import replace

import numpy as np
import pytest

from steadfield import InputError
from steadfield.studies import report
from steadfield.studies.catalogue import STUDIES
from steadfield.studies.runner import run_study
from steadfield.studies.study import Published, Study


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(report, "_plot", lambda study, table, path: path.touch())


@pytest.fixture
def toy():
    def trial(case, seed):
        trial.calls.append((case, seed))
        yield case, 1, {"value": np.random.default_rng(seed).normal()}

    trial.calls = []
    published = {("a", 1, "value"): Published(0, 1, 250), ("b", 1, "value"): Published(5, 1, 250)}
    return Study("toy", "nobody", "", trial, ("a", "b"), 20, "level", published, {"b": "Why."})


def test_rows_are_set_against_the_paper(toy, tmp_path):
    table = run_study(toy, tmp_path)
    values = [np.random.default_rng(seed).normal() for _, seed in toy.trial.calls[::2]]
    assert len(set(values)) == 20
    assert table["mean"].tolist() == pytest.approx([np.mean(values)] * 2)
    assert table["tolerance"][0] == pytest.approx(3 * np.sqrt(1 / 250 + 1 / 20))
    assert table["status"].tolist() == ["matches", "differs"]
    assert "differs in value (note 1) |\n\n1. Why." in (tmp_path / "toy.md").read_text()


def test_a_torn_line_costs_only_its_own_task(toy, tmp_path):
    run_study(toy, tmp_path / "whole")
    run_study(toy, tmp_path, repetitions=7, cases=["b"])
    stored = tmp_path / "toy.jsonl"
    stored.write_bytes(stored.read_bytes()[:-9])
    toy.trial.calls.clear()
    run_study(toy, tmp_path)
    assert len(toy.trial.calls) == 40 - 6
    run_study(toy, tmp_path)
    assert len(toy.trial.calls) == 40 - 6
    assert (tmp_path / "toy.csv").read_bytes() == (tmp_path / "whole" / "toy.csv").read_bytes()


def test_other_settings_never_mix_or_replace(toy, tmp_path):
    run_study(toy, tmp_path, repetitions=1)
    stored = (tmp_path / "toy.jsonl").read_text()
    assert json.loads(stored.split("\n")[0])["versions"]["numpy"] == np.__version__
    with pytest.raises(InputError, match="seed 0, and this run has 1"):
        run_study(toy, tmp_path, seed=1)
    with pytest.raises(InputError, match="method"):
        run_study(replace(toy, about="Changed."), tmp_path)
    assert (tmp_path / "toy.jsonl").read_text() == stored
    assert run_study(toy, tmp_path, seed=1, repetitions=2, overwrite=True)["repetitions"][0] == 2


def test_a_strangers_file_is_kept(toy, tmp_path):
    (tmp_path / "toy.csv").write_text("mine")
    with pytest.raises(InputError, match="earlier results"):
        run_study(toy, tmp_path)


def test_command(run_cli, tmp_path):
    listing = run_cli("study").out
    assert all(name in listing for name in STUDIES)
    assert "must be one of additive" in run_cli("study", "table-99").err
    assert "must be one of ridge" in run_cli("study", "additive", "--only", "lars").err
    options = ("--skip", "Alternating", "--repetitions", 2, "--out", tmp_path)
    done = run_cli("study", "fused-lasso", *options)
    assert "| staircase, normalised path | 0.001 | 2 | 1.000 (0.00) |" in done.out
    assert "| alternating" not in done.out
