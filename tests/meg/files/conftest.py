"""A small simulated study on disk: one source under an OPM array."""

import csv
from types import SimpleNamespace

import mne
import numpy as np
import pytest

from steadfield.meg import localize
from steadfield.meg.evaluation.simulation import Simulator, Source
from steadfield.meg.head import template


@pytest.fixture(autouse=True)
def _quiet_mne():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Files, and the objects in them. Tests must copy an object before changing it."""
    folder = tmp_path_factory.mktemp("study")
    with mne.use_log_level("error"):
        info = template.sensor_info("opm", 250.0)
        sphere = mne.make_sphere_model((0, 0, 0.04), None)
        inner = mne.setup_volume_source_space(pos=14, sphere=(0, 0.015, 0.05, 0.072))
        forward = mne.make_forward_solution(info, None, inner, sphere)
        position = np.array([-0.041, 0.012, 0.083])
        course = np.exp(-0.5 * ((np.arange(30) - 10) / 4) ** 2)
        source = Source(position, np.array([0, 20e-9, 0]), course)
        simulation = Simulator(info, forward, sphere, sphere).run(
            [source], baseline_samples=51, trials=12, seed=0
        )
        simulation.evoked.comment = "Touch"
        paths = {name: folder / f"study-{name}.fif" for name in ("ave", "epo", "cov", "fwd")}
        simulation.evoked.save(paths["ave"])
        simulation.epochs.save(paths["epo"])
        simulation.noise_cov.save(paths["cov"])
        forward.save(paths["fwd"])
    return SimpleNamespace(
        **paths,
        **vars(simulation),
        position=position,
        model=("--cov", paths["cov"], "--forward", paths["fwd"], "--tmin", 0),
    )


@pytest.fixture(scope="session")
def result(study):
    return localize(study.evoked, study.forward, study.noise_cov, tmin=0)


@pytest.fixture
def raw(study):
    """The study's trials end to end, with trigger codes 1, 1, 2, 1, 1, 2, ..."""
    trials = study.epochs.get_data()
    recording = mne.io.RawArray(np.hstack(trials), study.epochs.info, first_samp=1000)
    trigger = np.zeros((1, recording.n_times))
    for trial, code in enumerate([1, 1, 2] * 4):
        trigger[0, trial * trials.shape[2] + 51 :][:3] = code
    line = mne.io.RawArray(trigger, mne.create_info(["STI101"], 250.0, "stim"), first_samp=1000)
    return recording.add_channels([line], force_update_info=True)


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the drawing, which is most of a small run, where a test does not look at it."""
    monkeypatch.setattr("steadfield.meg.io.saving.result_page", lambda *_: "")


@pytest.fixture
def read_rows():
    def read(path):
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def positions_mm(read_rows):
    def read(path):
        rows = [[row[f"{axis}_mm"] for axis in "xyz"] for row in read_rows(path)]
        return np.array(rows, float).reshape(-1, 3)

    return read
