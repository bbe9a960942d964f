import mne
import numpy as np
import pytest

from steadfield.meg import Noise, Simulator, Source
from steadfield.meg.head import conductors, template


@pytest.fixture(autouse=True)
def _quiet_mne():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def lab():
    """CTF-275 at 200 Hz around a sphere."""
    info = template.sensor_info("ctf275", 200.0)
    sphere = mne.make_sphere_model((0, 0.01, 0.045), 0.09, verbose="error")
    return Simulator(info, conductors.volume_forward(info, sphere, spacing_mm=12), sphere, sphere)


@pytest.fixture(scope="session")
def sources():
    """Three that overlap in time, the first two 35 mm apart."""
    places = [(-0.045, 0.0, 0.085), (-0.05, 0.02, 0.057), (0.048, 0.01, 0.07)]
    moments = [(0, 30, 0), (0, 5, 30), (0, 25, 10)]
    courses = np.exp(-0.5 * ((np.arange(50) - np.c_[[18, 24, 28]]) / 5) ** 2)
    parts = zip(np.array(places), 1e-9 * np.array(moments), courses, strict=True)
    return [Source(*part) for part in parts]


@pytest.fixture(scope="session")
def trials_of(lab):
    def run(sources, seed, trials=30, simulator=lab, **options):
        noise = Noise(sensor_ft=5, brain_ft=8)
        return simulator.run(
            sources,
            noise=noise,
            baseline_samples=40,
            samples=50,
            trials=trials,
            seed=seed,
            **options,
        ).epochs

    return run
