import re
import shutil
from pathlib import Path

import pytest

from steadfield import InputError
from steadfield.cli._cohort_table import table_members
from steadfield.meg.pipeline.bids import bids_members
from steadfield.meg.pipeline.job import Job


def members_of(folder, text, **settings):
    (folder / "cohort.csv").write_text(text, encoding="utf-8")
    return table_members(Job(folder / "cohort.csv", **settings))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.usefixtures("no_figures")
def test_a_bad_recording_fails_alone(run_cli, study, tmp_path, read_rows):
    evoked = study.evoked.copy()
    evoked.comment = "=1+1"
    evoked.save(tmp_path / "good-ave.fif")
    (tmp_path / "Quillfeather-ave.fif").write_text("damaged")
    rows = [
        "id,data,name",
        "=1+1,good-ave.fif,Odile",
        "../b,Quillfeather-ave.fif,",
        ",good-ave.fif,",
    ]
    (tmp_path / "cohort.csv").write_text("\n".join(rows))
    out = tmp_path / "out"
    done = run_cli("localize", tmp_path / "cohort.csv", *study.model, "--out", out)
    assert done.status == 1
    assert "1 of 3 recordings failed" in done.err
    assert {path.name for path in out.glob("[!.]*")} == {"_1_1", "recording-003", "summary.csv"}
    first, second, third = read_rows(out / "summary.csv")
    assert (first["id"], first["condition"], first["status"]) == ("'=1+1", "'=1+1", "ok")
    assert first["x_mm"] == third["x_mm"] == read_rows(out / "_1_1" / "sources.csv")[0]["x_mm"]
    assert (second["status"], second["x_mm"]) == ("failed", "")
    assert "data file cannot be read" in second["problem"]
    assert not re.search("Quillfeather|Odile", (out / "summary.csv").read_text())

    again = run_cli("localize", tmp_path / "cohort.csv", *study.model, "--tmax", 0.1, "--out", out)
    assert "holds earlier results" in again.err


def test_a_bids_folder_gives_the_same_on_two_cores(
    run_cli, study, raw, tmp_path, read_rows, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for subject in ("sub-01", "sub-02"):
        (folder := Path("bids", subject, "meg")).mkdir(parents=True)
        raw.save(folder / f"{subject}_task-touch_meg.fif")
        shutil.copy(study.fwd, folder / f"{subject}_fwd.fif")
    settings = ("--condition", 1, "--tmin", 0, "--tmax", 0.1)
    for jobs in (1, 2):
        done = run_cli("localize", "bids", *settings, "--jobs", jobs, "--out", f"out{jobs}")
        assert done.status == 0, done.err
    rows = read_rows(Path("out1/summary.csv"))
    assert [row["id"] for row in rows] == ["sub-01_task-touch", "sub-02_task-touch"]
    assert rows == read_rows(Path("out2/summary.csv"))


@pytest.mark.parametrize(
    "text",
    [
        'id,data,tmin,bads,head_pos\n01,a/x.fif,0.03,"A,B",x.pos\n02,y.fif,,,\n',
        "\ufeffTouch study\n\nID;Data;Tmin;Bads;Head-pos\n"
        "01;a\\x.fif;0,03;A,B;x.pos\n;;;;\n02;y.fif;n/a;;\n",
    ],
)
def test_a_row_overrides_the_options_however_the_table_was_saved(tmp_path, text):
    first, second = members_of(tmp_path, text, tmin=0.01, bads=("C",))
    assert (first.id, second.id) == ("01", "02")
    assert first.job == Job(
        tmp_path / "a/x.fif", head_pos=tmp_path / "x.pos", tmin=0.03, bads=("C", "A", "B")
    )
    assert second.job == Job(tmp_path / "y.fif", tmin=0.01, bads=("C",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,id\nx.fif,a\n", "no column 'data'"),
        ("data,covariance\nx.fif,c.fif\n", "to 'cov'"),
        ("data,conditon\nx.fif,a\n", "to 'condition'"),
        ("data,tmin\nx.fif,0.1\nx.fif,30 ms\n", "line 3"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        members_of(tmp_path, text)


def test_ids_that_would_share_a_folder_are_refused(run_cli, tmp_path):
    (tmp_path / "cohort.csv").write_text("id,data\nA,x.fif\na,y.fif\n")
    done = run_cli("localize", tmp_path / "cohort.csv", "--out", tmp_path / "out")
    assert "give each its own id" in done.err


def test_bids_files_go_with_the_recordings_that_share_their_entities(tmp_path):
    one, two = "sub-01/ses-a/meg/sub-01_ses-a", "sub-02/meg/sub-02"
    touch(
        tmp_path,
        *(f"{one}_task-x_run-{run}_{end}" for run in (1, 2) for end in ("meg.fif", "events.tsv")),
        *(f"{one}_task-x_run-2_{end}" for end in ("ave.fif", "cov.fif")),
        *(f"{one}_{end}" for end in ("cov.fif", "trans.fif", "acq-calibration_meg.dat")),
        *(f"{one}_{end}" for end in ("task-noise_meg.fif", "acq-crosstalk_meg.fif")),
        *(f"{two}_task-x_split-0{part}_meg.fif" for part in (1, 2)),
        f"{two}_task-y_meg.ds/sub-02_task-y_meg.res4",
        "sub-01/sub-01_bem.fif",
        "sub-emptyroom/meg/sub-emptyroom_task-z_meg.fif",
    )
    (tmp_path / f"{two}_task-x_channels.tsv").write_text("name\tstatus\nA\tgood\nB\tbad\n")
    members = {member.id: member.job for member in bids_members(Job(tmp_path))}
    found = {
        name: {role: path.name.split("_", 1)[1] for role, path in job.files.items()}
        for name, job in members.items()
    }
    anatomy = {"bem": "bem.fif", "trans": "ses-a_trans.fif"}
    assert found == {
        "sub-01_ses-a_task-x_run-1": anatomy
        | {
            "data": "ses-a_task-x_run-1_meg.fif",
            "cov": "ses-a_cov.fif",
            "events": "ses-a_task-x_run-1_events.tsv",
        },
        "sub-01_ses-a_task-x_run-2": anatomy
        | {"data": "ses-a_task-x_run-2_ave.fif", "cov": "ses-a_task-x_run-2_cov.fif"},
        "sub-02_task-x": {"data": "task-x_split-01_meg.fif"},
        "sub-02_task-y": {"data": "task-y_meg.ds"},
    }
    assert members["sub-02_task-x"].bads == ("B",)


def test_two_equally_fitting_companions_are_not_guessed_between(tmp_path):
    ends = ("task-x_run-1_ave.fif", "task-x_cov.fif", "run-1_cov.fif")
    touch(tmp_path, *(f"sub-01/sub-01_{end}" for end in ends))
    (member,) = bids_members(Job(tmp_path))
    assert "Several cov.fif files" in member.fault
