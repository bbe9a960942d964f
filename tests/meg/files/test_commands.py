import datetime
import hashlib
import json
import os
import re
import subprocess
import sys

import mne
import numpy as np
import pytest

from steadfield.cli import _meg_options
from steadfield.meg import methods


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_finds_its_sources_and_a_second_run_compiles_nothing(
    run_cli, tmp_path, positions_mm, monkeypatch
):
    monkeypatch.setenv("MNE_USE_NUMBA", "true")  # as for localize, and not left changed
    done = run_cli("demo", "--out", tmp_path / "demo")
    assert (done.out.count("true "), done.out.count("  found")) == (3, 3)
    found = positions_mm(tmp_path / "demo" / "sources.csv")
    truth = np.array([[-41, 9, 97], [-50, 12, 57], [49, 14, 58]])
    assert np.linalg.norm(found - truth[:, None], axis=2).min(axis=1).max() < 6
    assert "MNI coordinates and slices" in (tmp_path / "demo" / "report.html").read_text("utf-8")

    files = [tmp_path / "demo" / f"demo-{end}.fif" for end in ("ave", "cov", "bem", "trans")]
    arguments = [files[0], "--cov", files[1], "--bem", files[2], "--trans", files[3], "--tmin", 0]
    code = "from steadfield.cli import main; main()"
    out = python(code, "localize", *arguments, "--out", tmp_path / "again", NUMBA_DEBUG_CACHE="1")
    assert "data loaded from" in out
    assert "data saved to" not in out
    np.testing.assert_allclose(positions_mm(tmp_path / "again" / "sources.csv"), found, atol=0.01)


def test_help_loads_neither_numba_nor_mne():
    code = """if True:
        import contextlib, sys
        from steadfield.cli import main
        for command in ([], ["localize"], ["compare"], ["demo"]):
            with contextlib.suppress(SystemExit):
                main([*command, "--help"])
        print(sorted({"numba", "mne", "matplotlib"} & set(sys.modules)))
    """
    out = python(code)
    assert "Head model" in out
    assert out.splitlines()[-1] == "[]"


def test_help_lists_the_methods_that_exist():
    assert set(_meg_options.METHODS.split(", ")) == set(methods.NAMES)
    assert set(_meg_options.CORRECTIONS.split(", ")) == set(methods.CORRECTIONS)


@pytest.mark.usefixtures("no_figures")
def test_a_raw_file_alone_is_enough(run_cli, study, raw, tmp_path, positions_mm):
    raw.save(tmp_path / "run_raw.fif")
    settings = ("--condition", 1, "--tmin", 0, "--tmax", 0.1, "--spacing-mm", 14)
    out = tmp_path / "out"
    done = run_cli(
        "localize", tmp_path / "run_raw.fif", *settings, "--gain-error", 0.02, "--out", out
    )
    assert "noise was estimated" in done.out
    (found,) = positions_mm(out / "sources.csv")
    assert np.linalg.norm(found - 1000 * study.position) < 3
    grid = mne.read_source_spaces(out / "sources-src.fif")
    vertex = mne.read_source_estimate(out / "sources-vl.stc").get_peak()[0]
    assert np.linalg.norm(1000 * grid[0]["rr"][vertex] - found) < 14
    record = json.loads((out / "record.json").read_text())
    assert record["result"]["calibration"]["gain_level"] >= record["settings"]["gain_error"] == 0.02
    digest = hashlib.sha256((tmp_path / "run_raw.fif").read_bytes()).hexdigest()
    assert record["inputs"]["data"]["sha256"] == digest


def test_no_output_names_the_subject(run_cli, study, tmp_path, monkeypatch):
    folder = tmp_path / "Quillfeather_1987-03-04"
    folder.mkdir()
    monkeypatch.chdir(folder)
    evoked = study.evoked.copy()
    born = datetime.date(1987, 3, 4)
    evoked.info["subject_info"] = {
        "first_name": "Odile",
        "last_name": "Quillfeather",
        "birthday": born,
    }
    evoked.comment = "touch_OdileQUILLFEATHER 4.3.1987"
    evoked.save(folder / "Odile-ave.fif")
    done = run_cli("localize", folder / "Odile-ave.fif", "--spacing-mm", 20, "--out", "out")
    assert done.status == 0
    for path in (folder / "out").iterdir():
        text = re.sub(rb"base64,[^\"]*", b"", path.read_bytes())
        assert not re.search(rb"(?i)odile|quillfeather|1987-03|3\.1987", text), path.name
    assert "touch_[removed] [removed]" in (folder / "out" / "report.html").read_text("utf-8")


def test_compare_reports_each_method_and_correction(run_cli, study, tmp_path, read_rows):
    names = "auto, sLORETA,beamformer,minimum-norm+corrected"
    arguments = (*study.model, "--methods", names, "--additive-error", 0.02, "--out", tmp_path)
    done = run_cli("compare", study.epo, *arguments)
    assert done.status == 0, done.err
    rows = read_rows(tmp_path / "methods.csv")
    expected = ["auto", "sloreta", "beamformer", "minimum_norm+corrected"]
    assert [row["method"] for row in rows] == expected
    for row in rows:
        found = np.array([float(row[f"{axis}_mm"]) for axis in "xyz"])
        assert np.linalg.norm(found - 1000 * study.position) < 30
        assert f"<h2>{row['method']}</h2>" in (tmp_path / "report.html").read_text("utf-8")
    results = json.loads((tmp_path / "record.json").read_text())["results"]
    assert results[expected[-1]]["method_settings"]["correction"] == "corrected"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("localize missing.fif", "does not exist"),
        ("localize {cov}", "give an undamaged evoked, epochs or raw file"),
        ("localize {cut}", "give an undamaged evoked, epochs or raw file"),
        ("localize {ave} --condition [red]x", "one of 'Touch'"),
        ("localize {ave} --cov {ave}", "give a -cov.fif file"),
        ("localize {ave} --forward {cov}", "give a -fwd.fif file"),
        ("localize {ave} --forward {fwd} --bem {cov}", "give a -bem.fif"),
        ("localize {ave} --bem {cov} --trans {ave}", "no transform between head and MRI"),
        ("localize {ave} --bem {cov}", "--bem needs --trans"),
        ("localize {ave} --trans {cov}", "give --bem too"),
        ("localize {ave} --head-pos {cov}", "give a .pos file"),
        ("localize {ave} --highpass 1", "need a continuous recording"),
        ("localize {ave} --forward {fwd} --tmin 30 --tmax 70", "run from -0.204 to 0.116 s"),
        ("localize {ave} --spacing-mm 0.008", "at least 2"),
        ("localize {ave} --gain-error 5", "0.01 for 1%"),
        ("localize {ave} --method music", "one of auto, minimum_norm"),
        ("localize {ave} --correction simex", "takes no correction"),
        ("localize {ave} --method lasso --correction corrected", "needs --additive-error"),
        ("localize {ave} --method lasso --additive-error 0.1", "only by a correction"),
        ("compare {ave} --forward {fwd} --methods dspm,beamformer", "single trials"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run_cli, study, tmp_path, line, message):
    (tmp_path / "cut-ave.fif").write_bytes(study.ave.read_bytes()[:30_000])
    arguments = [word.format(**vars(study), cut=tmp_path / "cut-ave.fif") for word in line.split()]
    done = run_cli(*arguments, "--out", tmp_path / "out")
    assert (done.status, done.out, done.err.count("Error: ")) == (1, "", 1)
    assert message in done.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["cut-ave.fif"]
