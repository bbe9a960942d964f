"""Nothing is lost, and what a run leaves behind is true."""

import json
import os
import shutil
from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadfield import InputError
from steadfield.meg.pipeline import cohort, filters, trials
from steadfield.meg.pipeline.analysis import Analysis
from steadfield.meg.pipeline.bids import bids_members
from steadfield.meg.pipeline.choice import MethodChoice
from steadfield.meg.pipeline.job import Job
from steadfield.meg.pipeline.noise import read_noise
from steadfield.meg.pipeline.provenance import provenance
from steadfield.meg.pipeline.recordings import open_data, read_condition

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def run_cohort(run_cli, study, tmp_path):
    (tmp_path / "cohort.csv").write_text("id,data\n" + "".join(f"{n},{study.ave}\n" for n in "abc"))
    return lambda *more: run_cli(
        "localize", tmp_path / "cohort.csv", *study.model, "--out", tmp_path / "out", *more
    )


def test_a_stopped_cohort_has_a_true_summary_and_goes_on(
    run_cohort, tmp_path, read_rows, monkeypatch
):
    def statuses():
        return [row["status"] for row in read_rows(tmp_path / "out" / "summary.csv")]

    def stop_at_b(job, choice, folder, overwrite):
        if folder.name == "b":
            raise KeyboardInterrupt
        return localize_job(job, choice, folder, overwrite)

    localize_job = cohort.localize_job
    with monkeypatch.context() as patched:
        patched.setattr(cohort, "localize_job", stop_at_b)
        assert run_cohort().status == 130
    assert statuses() == ["ok", "pending", "pending"]
    written = (tmp_path / "out" / "a" / "record.json").stat().st_mtime_ns
    assert run_cohort().status == 0
    assert statuses() == ["ok"] * 3
    assert (tmp_path / "out" / "a" / "record.json").stat().st_mtime_ns == written
    assert "of other inputs, settings or versions" in run_cohort("--gain-error", 0.02).err
    (tmp_path / "out" / "b" / "sources.csv").unlink()
    assert run_cohort("--overwrite").status == 0
    assert (tmp_path / "out" / "b" / "sources.csv").exists()


def test_a_dead_worker_fails_its_own_recording_alone(run_cohort, tmp_path, read_rows, monkeypatch):
    def run(member, choice, folder):
        if member.id == "b":
            (folder / "b" / ".steadfield-staging").mkdir(parents=True, exist_ok=True)
            os._exit(9)
        return member.id, "not run", "not run"

    monkeypatch.setattr(cohort, "_run", run)
    assert "Traceback" not in run_cohort("--jobs", 2).err
    problems = [row["problem"] for row in read_rows(tmp_path / "out" / "summary.csv")]
    assert ["killed" in problem for problem in problems] == [False, True, False]
    assert not (tmp_path / "out" / "b").exists()


def test_a_cohorts_table_is_never_replaced_by_its_summary(run_cli, study, tmp_path):
    (table := tmp_path / "summary.csv").write_text(text := f"id,data\na,{study.ave}\n")
    done = run_cli("localize", table, *study.model, "--out", tmp_path, "--overwrite")
    assert "would replace the input" in done.err
    assert table.read_text() == text


def test_overwriting_spares_a_users_own_dipole_file(run_cli, study, tmp_path):
    arguments = ("localize", study.ave, *study.model, "--out", tmp_path)
    (mine := tmp_path / "sources-1-manual-fit.dip").write_text("mine")
    assert run_cli(*arguments).status == 0
    assert "pass --overwrite." in run_cli(*arguments).err
    assert run_cli(*arguments, "--overwrite").status == 0
    assert mine.read_text() == "mine"


def test_a_raw_file_cut_short_is_said_to_be_before_anything_else(run_cli, study, raw, tmp_path):
    raw.save(path := tmp_path / "x_raw.fif", buffer_size_sec=0.2)
    path.write_bytes(path.read_bytes()[: int(0.8 * path.stat().st_size)])
    done = run_cli(
        "localize", path, *study.model, "--condition", 1, "--tmax", 0.1, "--out", tmp_path / "out"
    )
    lines = done.out.splitlines()
    assert lines[0].startswith("In doubt: The recording's file is cut short")
    assert lines[-2].startswith("- ")
    assert (
        "cut short"
        in json.loads((tmp_path / "out" / "record.json").read_text())["result"]["doubts"][0]
    )


def test_every_part_of_a_split_file_is_hashed(raw, tmp_path):
    parts = mne.concatenate_raws([raw.copy() for _ in range(8)]).save(
        tmp_path / "x_raw.fif", split_size="3MB"
    )
    assert len(parts) > 1
    found = provenance(Job(parts[0]), [MethodChoice()])["inputs"]["data"]
    assert found["bytes"] == sum(part.stat().st_size for part in parts)


def test_impossible_units_in_a_file_are_refused(run_cli, study, tmp_path):
    evoked = study.evoked.copy()
    evoked.data *= 1e15
    evoked.save(tmp_path / "x-ave.fif")
    done = run_cli(
        "localize", tmp_path / "x-ave.fif", "--forward", study.fwd, "--out", tmp_path / "out"
    )
    assert "physically impossible" in done.err


def test_a_grid_too_fine_is_refused_before_it_is_made(run_cli, tmp_path, real_data):
    data = (real_data / "sample" / "sample-ave.fif", "--condition", "left visual")
    assert (
        "a larger --spacing-mm"
        in run_cli("localize", *data, "--spacing-mm", 2, "--out", tmp_path / "out").err
    )


@pytest.mark.parametrize(
    "typed", [("-0.2", "-0.1"), ("-0.2,-0.1",), ("-0,2;-0,1",), ("(-0.2, -0.1)",)]
)
def test_a_baseline_is_read_as_people_type_it(run_cli, study, tmp_path, typed):
    done = run_cli("localize", study.ave, *study.model, "--baseline", *typed, "--out", tmp_path)
    assert "The baseline was -0.2 to -0.1 s." in done.out


def test_filtering_piece_by_piece_equals_filtering_the_whole(raw, tmp_path, monkeypatch):
    data = np.tile(raw.get_data()[[0, 1, -1]], 12)
    data[:2] += 1e-12 * np.sin(2 * np.pi * 50 * np.arange(data.shape[1]) / 250)
    long = mne.io.RawArray(data, mne.pick_info(raw.info, [0, 1, 128]))
    long.save(tmp_path / "x_raw.fif", fmt="double")
    monkeypatch.setattr(trials, "PIECE", 3000)
    job = Job(tmp_path / "x_raw.fif", condition="2", tmax=0.1, highpass=1, notch=50)
    found = read_condition(job, open_data(job), [])[0]
    whole = filters.Filters(1, None, 50).applied(long)
    expected = mne.Epochs(whole, found.events, tmin=-0.2, tmax=0.1, baseline=None).get_data("meg")
    assert_allclose(found.get_data(), expected, atol=1e-18)
    assert expected.std() < 3e-13


def test_an_empty_room_recording_is_filtered_like_the_data(study, tmp_path):
    noise = 1e-13 * np.random.default_rng(0).standard_normal((128, 10_000))
    mne.io.RawArray(noise, study.evoked.info).save(tmp_path / "room_raw.fif")
    job, notes = Job(study.ave, cov=tmp_path / "room_raw.fif"), []
    plain, smooth = (
        read_noise(job, each, notes)
        for each in (study.evoked, study.evoked.copy().filter(None, 25))
    )
    assert_allclose(np.diag(plain.data), 1e-26, rtol=0.1)
    assert_allclose(np.diag(smooth.data).mean() / 1e-26, 27 / 125, rtol=0.1)
    assert "after a low-pass at 25 Hz" in notes[1]


def test_a_trace_that_ends_early_is_refused_by_the_command(raw, tmp_path):
    raw.save(tmp_path / "x_raw.fif")
    rows = np.zeros((2, 10))
    rows[:, 0] = 4.0, 4.5
    mne.chpi.write_head_pos(tmp_path / "x.pos", rows)
    with pytest.raises(InputError, match="trace of this whole recording"):
        Analysis.load(
            Job(tmp_path / "x_raw.fif", condition="1", tmax=0.1, head_pos=tmp_path / "x.pos"),
            [MethodChoice()],
        )


def test_a_pipelines_derivatives_give_one_recording_a_subject(tmp_path):
    ends = ("ave", "epo", "proc-clean_epo", "proc-ica_epo", "proc-icafit_epo", "proc-ica+ecg_ave")
    ends += (
        "run-01_proc-filt_raw",
        "run-02_proc-clean_raw",
        "proc-clean_cov",
        "fwd",
        "trans",
        "inv",
    )
    for name in (*(f"sub-01_task-x_{end}" for end in ends), "sub-average_task-x_proc-clean_ave"):
        (folder := tmp_path / name.split("_")[0] / "meg").mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.fif").touch()
    [member] = bids_members(Job(tmp_path))
    assert member.id == "sub-01_task-x"
    found = {
        role: path.name.removeprefix("sub-01_task-x_") for role, path in member.job.files.items()
    }
    assert found == {
        "data": "proc-clean_epo.fif",
        "cov": "proc-clean_cov.fif",
        "forward": "fwd.fif",
    }


def test_runs_are_joined_on_request_and_share_their_sources(run_cli, study, tmp_path, read_rows):
    (folder := Path(tmp_path, "bids", "sub-01", "meg")).mkdir(parents=True)
    for run in (1, 2):
        study.epochs[run - 1 :: 2].save(folder / f"sub-01_task-x_run-{run}_epo.fif")
    shutil.copy(study.fwd, folder / "sub-01_fwd.fif")
    done = run_cli(
        "localize", tmp_path / "bids", "--join-runs", "--tmin", 0, "--out", tmp_path / "out"
    )
    assert done.status == 0, done.err
    first, second = read_rows(tmp_path / "out" / "summary.csv")
    assert (first["id"], first["run"], second["run"]) == ("sub-01_task-x", "1", "2")
    assert first["x_mm"] == second["x_mm"] != ""
