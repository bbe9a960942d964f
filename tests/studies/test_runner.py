import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from steadfield import InputError, _versions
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
    assert len(toy.trial.calls) == 40 - 6 + 1  # one stored repetition is checked
    run_study(toy, tmp_path)
    assert len(toy.trial.calls) == 40 - 6 + 1
    assert (tmp_path / "toy.csv").read_bytes() == (tmp_path / "whole" / "toy.csv").read_bytes()


def test_other_settings_never_mix_or_replace(toy, tmp_path):
    run_study(toy, tmp_path, repetitions=1)
    stored = (tmp_path / "toy.jsonl").read_text()
    assert json.loads(stored.split("\n")[0])["versions"]["numpy"] == np.__version__
    with pytest.raises(InputError, match="seed 0, and this run has 1"):
        run_study(toy, tmp_path, seed=1)
    assert (tmp_path / "toy.jsonl").read_text() == stored
    assert run_study(toy, tmp_path, seed=1, repetitions=2, overwrite=True)["repetitions"][0] == 2


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr(_versions, "version", lambda name: "99.0")


def test_the_stored_seed_is_the_default(toy, tmp_path):
    run_study(toy, tmp_path, seed=5, repetitions=2)
    assert run_study(toy, tmp_path).equals(run_study(toy, tmp_path / "whole", seed=5))


def test_an_upgrade_that_changes_nothing_extends(toy, tmp_path, upgrade):
    run_study(toy, tmp_path, repetitions=5)
    upgrade()
    table = run_study(replace(toy, about="Reworded."), tmp_path)
    assert table.equals(run_study(toy, tmp_path / "whole"))
    footer = (tmp_path / "toy.md").read_text().splitlines()[-1]
    assert footer.index(f"numpy {np.__version__}") < footer.index("numpy 99.0")


@pytest.mark.parametrize("upgraded", [True, False])
@pytest.mark.parametrize("cases", [("a", "b"), ("a",), ("c",)])
def test_changed_results_are_reported_and_never_mixed(toy, tmp_path, upgrade, upgraded, cases):
    before = run_study(replace(toy, about="As it was."), tmp_path, repetitions=5)
    stored = (tmp_path / "toy.jsonl").read_bytes()
    (tmp_path / "toy.md").unlink()
    if upgraded:
        upgrade()
    changed = replace(toy, cases=cases, trial=lambda case, seed: toy.trial(case, seed + 1))
    with pytest.raises(InputError, match="cannot be extended") as refusal:
        run_study(changed, tmp_path)
    assert ("is now 99.0" in str(refusal.value)) == upgraded
    assert "As it was." in (tmp_path / "toy.md").read_text()
    assert run_study(changed, tmp_path, repetitions=0).equals(before)
    assert (tmp_path / "toy.jsonl").read_bytes() == stored


def test_a_study_that_release_0_1_0_stored(run_cli, tmp_path, upgrade):
    path = Path(shutil.copy(Path(__file__).parent / "released" / "naive-ridge.jsonl", tmp_path))
    stored = path.read_bytes()
    (tmp_path / "naive-ridge.csv").write_text("that release's report")
    upgrade()
    table = run_study(STUDIES["naive-ridge"], tmp_path, repetitions=2)
    figures = [json.loads(line)["rows"][0][2] for line in stored.splitlines()[1:]]
    assert table["mean"][0] == pytest.approx(np.mean([f["mean_over_formula"] for f in figures]))
    assert "steadfield 0.1.0" in (tmp_path / "naive-ridge.md").read_text()
    assert "# naive-ridge" in run_cli("study", "all", "--repetitions", 0, "--out", tmp_path).out
    assert path.read_bytes() == stored
    assert set(run_study(STUDIES["naive-ridge"], tmp_path, repetitions=3)["repetitions"]) == {3}
    assert path.read_bytes().startswith(stored)


@pytest.mark.parametrize(
    ("content", "message"), [("", "does not hold"), ('{"format": 2}', "later steadfield")]
)
def test_a_store_that_cannot_be_opened_is_kept(toy, tmp_path, content, message):
    (tmp_path / "toy.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        run_study(toy, tmp_path)
    assert (tmp_path / "toy.jsonl").read_text() == content


def test_bad_counts_are_refused_before_anything_is_lost(toy, run_cli, tmp_path):
    done = run_cli("study", "naive-ridge", "--repetitions", 10**9, "--out", tmp_path / "new")
    assert "--repetitions must be at most 20,000" in done.err
    assert not (tmp_path / "new").exists()
    run_study(toy, tmp_path, repetitions=1)
    with pytest.raises(InputError, match="no results"):
        run_study(toy, tmp_path, repetitions=0, overwrite=True)
    assert len(run_study(toy, tmp_path, repetitions=0)) == 2


def test_a_second_run_is_kept_out(toy, tmp_path):
    def trial(case, seed):
        with ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match="Another run"):
            pool.submit(run_study, toy, tmp_path).result()
        return toy.trial(case, seed)

    assert len(run_study(replace(toy, trial=trial), tmp_path, repetitions=1)) == 2


def test_a_dead_worker_is_one_message(toy, tmp_path):
    with pytest.raises(ChildProcessError, match="A worker died"):
        run_study(replace(toy, trial=lambda case, seed: os._exit(1)), tmp_path, n_jobs=2)
    assert len(run_study(toy, tmp_path)) == 2


def test_a_strangers_file_is_kept(toy, tmp_path):
    (tmp_path / "toy.csv").write_text("mine")
    with pytest.raises(InputError, match="no earlier run wrote"):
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
