"""The command on real data, against single-dipole fits by ``mne.fit_dipole``."""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def somatosensory(run_cli, real_data, tmp_path):
    def run(condition):
        folder = real_data / "somatosensory"
        files = (folder / "somato-ave.fif", "--cov", folder / "somato-diag-cov.fif")
        window = ("--tmin", 0.03, "--tmax", 0.07)
        done = run_cli("localize", *files, "--condition", condition, *window, "--out", tmp_path)
        assert done.status == 0, done.err
        return tmp_path / "sources.csv"

    return run


def test_the_somatosensory_response_lies_between_its_two_dipoles(
    somatosensory, read_rows, positions_mm
):
    table = somatosensory("average")
    rows = read_rows(table)
    assert 1 <= len(rows) <= 4
    assert max(float(row["peak_nAm"]) for row in rows) <= 50
    line = np.linspace([-58.2, 6.7, 98.8], [-24.5, -7.3, 112.6], 100)
    assert np.linalg.norm(line - positions_mm(table)[0], axis=1).min() <= 15


def test_the_plus_minus_average_has_at_most_one_source(somatosensory, read_rows):
    assert len(read_rows(somatosensory("plusminus"))) <= 1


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
