import json
from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

from steadfield import InputError
from steadfield.meg import localize
from steadfield.meg.io import saving
from steadfield.meg.io.estimates import write_estimate
from steadfield.meg.io.saving import save

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_files_hold_the_result(result, tmp_path, read_rows, positions_mm):
    save(result, str(tmp_path))
    (row,) = read_rows(tmp_path / "sources.csv")
    assert_allclose(positions_mm(tmp_path / "sources.csv"), 1000 * result.positions, rtol=1e-5)
    assert_allclose(float(row["peak_ms"]), 40, atol=4.1)
    assert_allclose(float(row["peak_nAm"]), 20, rtol=0.15)
    assert float(row["direction_y"]) > 0.95
    ellipsoid = 1e6 * chi2.ppf(0.95, 3) * result.position_cov[0]
    assert_allclose(float(row["region_long_mm"]) ** 2, np.linalg.norm(ellipsoid, 2), rtol=1e-4)
    volume = 4 / 3 * np.pi * np.sqrt(np.linalg.det(ellipsoid))
    assert_allclose(float(row["region_mm3"]), volume, rtol=1e-4)

    courses = np.loadtxt(tmp_path / "time_courses.csv", delimiter=",", skiprows=1)
    assert_allclose(courses[:, 1:].T, 1e9 * result.moments[0], rtol=1e-6)
    assert_allclose(
        mne.read_dipole(tmp_path / "sources-1.dip").pos[0], result.positions[0], atol=1e-5
    )
    stc = mne.read_source_estimate(tmp_path / "sources-vl.stc")
    assert_allclose(stc.data, result.stc.data, rtol=1e-6)
    record = json.loads((tmp_path / "record.json").read_text())
    assert record["format_version"] == 1
    assert record["versions"]["mne"] == mne.__version__
    assert_allclose(record["result"]["position_cov_m2"], result.position_cov)


def test_no_source_is_a_valid_result_and_replaces_all_of_an_earlier_one(
    study, result, tmp_path, read_rows
):
    save(result, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    empty = localize(study.evoked, study.forward, study.noise_cov, tmax=-0.1)
    with pytest.raises(InputError, match="earlier results"):
        save(empty, tmp_path)
    assert len(read_rows(tmp_path / "sources.csv")) == 1
    save(empty, tmp_path, overwrite=True)
    assert read_rows(tmp_path / "sources.csv") == []
    assert mne.read_source_estimate(tmp_path / "sources-vl.stc").data.shape[0] == 0
    assert not list(tmp_path.glob("*.dip"))
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_map_has_no_regions_and_its_record_is_strict_json(study, tmp_path, read_rows):
    found = localize(study.evoked, study.forward, study.noise_cov, "sloreta")
    save(replace(found, settings={"lambda2": np.float32("nan")}), tmp_path)
    assert read_rows(tmp_path / "sources.csv")[0]["region_mm3"] == ""
    record = json.loads((tmp_path / "record.json").read_text(), parse_constant=pytest.fail)
    assert record["result"]["position_cov_m2"] is None


def test_a_run_stopped_while_writing_leaves_nothing(result, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(saving, "result_page", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(result, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_mixed_estimate_is_split_into_files_that_mne_reads(tmp_path):
    vertices = [np.array(numbers, int) for numbers in ([3], [], [1, 2], [7])]
    data = np.arange(8.0).reshape(4, 2)
    write_estimate(tmp_path, mne.MixedSourceEstimate(data, vertices, 0, 0.01))
    names = ("sources-lh.stc", "sources-1-vl.stc", "sources-2-vl.stc")
    assert_allclose(np.vstack([mne.read_source_estimate(tmp_path / n).data for n in names]), data)
