import mne
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from steadfield.meg import Simulator
from steadfield.meg.head import conductors, sensors, template

CENTRE = (0.0, 0.01, 0.045)


@pytest.fixture(autouse=True)
def _quiet_mne():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def head():
    """CTF-275 around the template head."""
    return Simulator.template(spacing_mm=12, true_vertices=642)


@pytest.fixture(scope="session")
def sphere():
    return mne.make_sphere_model(CENTRE, 0.09, verbose="error")


def in_sphere(info, sphere):
    return Simulator(info, conductors.volume_forward(info, sphere, spacing_mm=12), sphere, sphere)


@pytest.fixture(scope="session")
def ball(sphere):
    """Neuromag-306 around a sphere, whose fields are quick to compute."""
    return in_sphere(template.sensor_info("neuromag306"), sphere)


@pytest.fixture(scope="session")
def cap(sphere):
    """64 EEG electrodes on the sphere."""
    info = mne.create_info([f"E{number}" for number in range(64)], 1000.0, "eeg")
    places = dict(zip(info.ch_names, CENTRE + 0.09 * sensors.spiral(64, -0.4), strict=True))
    info.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"), verbose="error")
    return in_sphere(info, sphere)


@pytest.fixture(scope="session")
def cortex(tmp_path_factory):
    """Two wrinkled hemispheres inside the sphere."""
    folder = tmp_path_factory.mktemp("subjects")
    (folder / "toy" / "surf").mkdir(parents=True)
    directions = sensors.spiral(500)
    triangles = ConvexHull(directions).simplices
    inward = np.linalg.det(directions[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    shape = directions * (1 + 0.12 * np.sin(9 * directions[:, 1:2])) * [22, 45, 32]
    for name, side in (("lh", -28), ("rh", 28)):
        points = shape + 1000 * np.array(CENTRE) + [side, 0, 15]
        mne.write_surface(folder / "toy" / "surf" / f"{name}.white", points, triangles)
    return mne.setup_source_space(
        "toy", "all", subjects_dir=folder, add_dist=False, verbose="error"
    )
