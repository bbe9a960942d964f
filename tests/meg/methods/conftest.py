import mne
import numpy as np
import pytest

from steadfield.meg import Simulator
from steadfield.meg.evaluation.simulation import Source
from steadfield.meg.head import template

CENTRE = (0, 0.01, 0.045)


@pytest.fixture(scope="package")
def simulator():
    """Every other CTF sensor around a sphere, with an 11 mm grid."""
    info = template.sensor_info("ctf275", 250.0)
    info = mne.pick_info(info, np.arange(0, len(info.ch_names), 2), verbose="error")
    sphere = mne.make_sphere_model(CENTRE, None, verbose="error")
    grid = mne.setup_volume_source_space(
        pos=11.0, sphere=(*CENTRE, 0.078), exclude=15, verbose="error"
    )
    forward = mne.make_forward_solution(info, None, grid, sphere, verbose="error")
    return Simulator(info, forward, sphere, sphere)


@pytest.fixture(scope="package")
def source():
    return Source(np.array([0.046, 0.002, 0.085]), np.array([3e-9, 50e-9, 7e-9]), np.hanning(20))


@pytest.fixture(scope="package")
def recording(simulator, source):
    """One strong source off the grid, in 30 trials."""
    return simulator.run([source], trials=30, baseline_samples=30, seed=1)


@pytest.fixture(scope="package")
def inputs(recording):
    return recording.epochs, recording.forward, recording.noise_cov


@pytest.fixture(scope="package")
def cortex(simulator):
    """A free-orientation forward model on two patches of surface with tilted normals."""
    rng = np.random.default_rng(0)
    points = simulator.forward["source_rr"][::3]
    normals = rng.standard_normal(points.shape)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    halves = [
        mne.setup_volume_source_space(pos={"rr": points[h], "nn": normals[h]}, verbose="error")
        for h in (points[:, 0] <= 0, points[:, 0] > 0)
    ]
    src = halves[0] + halves[1]
    forward = mne.make_forward_solution(simulator.info, None, src, simulator.bem, verbose="error")
    for space, number in zip(forward["src"], (101, 102), strict=True):
        space.update(type="surf", id=number, patch_inds=None)
    return forward
