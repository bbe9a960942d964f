"""The command on real data, against single-dipole fits by ``mne.fit_dipole``."""

import json

import mne
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_figures")
WINDOWS = pytest.mark.parametrize("window", [("--tmin", 0.03, "--tmax", 0.07), ()], ids=str)


@pytest.fixture
def somatosensory(run_cli, real_data, tmp_path):
    def run(condition, *window):
        folder = real_data / "somatosensory"
        files = (folder / "somato-ave.fif", "--cov", folder / "somato-diag-cov.fif")
        done = run_cli("localize", *files, "--condition", condition, *window, "--out", tmp_path)
        assert done.status == 0, done.err
        return tmp_path / "sources.csv"

    return run


@WINDOWS
def test_the_somatosensory_response_lies_between_its_two_dipoles(
    somatosensory, read_rows, positions_mm, window
):
    table = somatosensory("average", *window)
    rows = read_rows(table)
    assert 1 <= len(rows) <= (4 if window else 7)  # the whole epoch holds later areas too
    assert max(float(row["peak_nAm"]) for row in rows) <= 50
    line = np.linspace([-58.2, 6.7, 98.8], [-24.5, -7.3, 112.6], 100)
    assert np.linalg.norm(line - positions_mm(table)[0], axis=1).min() <= 15


@WINDOWS
def test_the_plus_minus_average_has_no_source(somatosensory, read_rows, window):
    assert not read_rows(somatosensory("plusminus", *window))


def test_the_auditory_response_is_found_in_its_bem(run_cli, real_data, tmp_path, positions_mm):
    ave, cov, bem, trans = (
        real_data / "sample" / f"sample-{end}.fif" for end in ("ave", "cov", "1280-bem", "trans")
    )
    files = (ave, "--cov", cov, "--bem", bem, "--trans", trans)
    window = ("--tmin", 0.07, "--tmax", 0.11)
    done = run_cli("localize", *files, "--condition", "right auditory", *window, "--out", tmp_path)
    assert "EEG channels were left out: a single-layer BEM" in done.out
    misses = np.linalg.norm(positions_mm(tmp_path / "sources.csv") - [-61.0, 1.2, 56.6], axis=1)
    assert misses.min() <= 15


def test_the_whole_auditory_epoch_has_both_cortices(run_cli, real_data, tmp_path, positions_mm):
    ave, cov, bem, trans = (
        real_data / "sample" / f"sample-{end}.fif" for end in ("ave", "cov", "1280-bem", "trans")
    )
    files = (ave, "--cov", cov, "--bem", bem, "--trans", trans)
    run_cli("localize", *files, "--condition", "right auditory", "--out", tmp_path)
    left, right = sorted(positions_mm(tmp_path / "sources.csv").tolist())
    assert np.linalg.norm(np.subtract(left, [-61.0, 1.2, 56.6])) <= 15
    assert np.linalg.norm(np.subtract(right, [52.7, 2.7, 60.6])) <= 25  # its mirror in the MRI


def findings(folder):
    return json.loads((folder / "record.json").read_text())["result"]


def test_the_stimulating_contact_is_found_inside_its_region(run_cli, real_data, tmp_path):
    ave, fwd = (real_data / "stimulation" / f"stimulation-{end}.fif" for end in ("ave", "fwd"))
    run_cli("localize", ave, "--forward", fwd, "--tmin", 1e-4, "--tmax", 125e-5, "--out", tmp_path)
    found = findings(tmp_path)
    [miss] = np.array(found["positions_m"]) - [0.0348, -0.0034, 0.0397]
    assert np.linalg.norm(miss) < 0.01
    assert miss @ np.linalg.solve(found["position_cov_m2"][0], miss) < 7.81


@pytest.mark.parametrize(
    "data", [["burst-ave.fif"], ["attention_raw.fif", "--condition", "square"]]
)
def test_eeg_responses_are_explained(run_cli, real_data, tmp_path, data):
    done = run_cli("localize", real_data / "eeg" / data[0], *data[1:], "--out", tmp_path)
    assert findings(tmp_path)["outcome"] == "sources"
    assert findings(tmp_path)["peak_goodness_of_fit"] >= 0.8
    assert "of the peak at" in done.out


def test_mislabelled_channels_are_the_first_thing_said(run_cli, real_data, tmp_path):
    evoked = mne.read_evokeds(real_data / "eeg" / "burst-ave.fif", verbose="error")[0].pick("eeg")
    evoked.data = np.random.default_rng(0).permutation(evoked.data)
    evoked.save(tmp_path / "shuffled-ave.fif")
    done = run_cli("localize", tmp_path / "shuffled-ave.fif", "--out", tmp_path / "out")
    assert done.out.startswith("Unexplained: There is a response at 311")
    assert "No source stands out" not in done.out
    assert findings(tmp_path / "out")["outcome"] == "unexplained"


def test_a_number_of_sources_can_be_asked_for(run_cli, real_data, tmp_path, read_rows):
    burst = real_data / "eeg" / "burst-ave.fif"
    run_cli("localize", burst, "--sources", 4, "--spacing-mm", 12, "--out", tmp_path)
    assert len(read_rows(tmp_path / "sources.csv")) == 4
    refused = run_cli("localize", burst, "--sources", 2, "--method", "lasso", "--out", tmp_path)
    assert "--sources applies to auto" in refused.err
