"""The simulated recordings of the MEG accuracy benchmark, and how an answer is scored."""

from dataclasses import dataclass, replace
from functools import cache

import mne
import numpy as np

from steadfield.meg import ForwardError, Noise, Simulator, earth_movers_distance
from steadfield.meg.head import template

FIRST_SEED = 1000  # the method was developed on seeds below this
NOTHING_FOUND_MM = 100.0
SPURIOUS_MM = 15.0

ERRORS = {
    "no error": ForwardError(0, 0, 0),
    "gain": ForwardError(0, 0, 0.05),
    "pose": ForwardError(2, 1.5, 0),
    "gain and pose": ForwardError(2, 1.5, 0.05),
}
# The 10 fT of sensor noise is 4 fT after the filter.
BRAIN_NOISE = Noise(sensor_ft=4, brain_ft=20, lowpass_hz=40, covariance_samples=20_000)
WRONG_MODELS = ["sphere for a BEM", "pose error x3", "correlated pair", "cluster of five", "patch"]


@dataclass(frozen=True)
class Cell:
    group: str
    name: str
    amplitude_nam: float | None  # None alternates 20 and 80

    def __str__(self):
        return f"{self.name}, {self.amplitude_nam or '20 and 80'} nAm"


CELLS = [
    *(Cell("white", name, amplitude) for name in ERRORS for amplitude in (20, 80)),
    *(Cell("brain", name, a) for name in ("ctf275", "neuromag306", "opm") for a in (20, 80)),
    *(Cell("wrong", name, None) for name in WRONG_MODELS),
]


@cache
def simulator(system="ctf275"):
    if system != "sphere":
        return Simulator.template(system, sfreq=500.0)
    # The same grid, with the fields of the sphere that fits the upper skull.
    true = simulator()
    skull = true.bem["surfs"][0]["rr"]
    skull = mne.transforms.apply_trans(np.linalg.inv(template.template_trans()["trans"]), skull)
    upper = skull[skull[:, 2] > 0.02]
    fit = np.linalg.lstsq(np.c_[2 * upper, np.ones(len(upper))], np.sum(upper**2, axis=1))[0]
    sphere = mne.make_sphere_model(fit[:3], None, verbose="error")
    forward = mne.make_forward_solution(
        true.info, true.forward["mri_head_t"], true.forward["src"], sphere, verbose="error"
    )
    return replace(true, forward=forward, bem=sphere)


def case(cell, seed):
    """Return a simulation, its analyst's conductor, and how many separate sources it has."""
    amplitude, count = cell.amplitude_nam or (20, 80)[seed % 2], 1 + seed % 3
    if cell.group == "white":
        maker = simulator()
        sources = maker.random_sources(count, amplitude, seed=seed)
        return maker.run(sources, error=ERRORS[cell.name], seed=seed), maker.bem, count
    if cell.group == "brain":
        maker = simulator(cell.name)
        depth = (30, 53) if cell.name == "opm" else (42, 65)  # on-scalp sensors are nearer
        sources = maker.random_sources(count, amplitude, depth_mm=depth, seed=seed)
        options = {"noise": BRAIN_NOISE, "baseline_samples": 100}
        simulation = maker.run(sources, error=ERRORS["gain and pose"], **options, seed=seed)
        return simulation, maker.bem, count

    maker, error = simulator(), ForwardError()
    sources = maker.random_sources(count, amplitude, seed=seed)
    if cell.name == "sphere for a BEM":
        maker = simulator("sphere")
    elif cell.name == "pose error x3":
        error = ForwardError(6, 4.5)
    elif cell.name == "correlated pair":
        sources, count = maker.random_sources(2, amplitude, correlation=1, seed=seed), 2
    else:
        [centre], count = maker.random_sources(1, amplitude, depth_mm=(52, 65), seed=seed), 1
        sources = [replace(centre, radius_mm=7.5)]
        if cell.name == "cluster of five":
            steps = 0.008 * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
            fifth = replace(centre, moment=centre.moment / 5)
            sources = [replace(fifth, position=centre.position + step) for step in steps]
    return maker.run(sources, error=error, seed=seed), maker.bem, count


def score(positions, moments, simulation):
    """Return the earth mover's distance in mm, and the number of spurious sources."""
    if not len(positions):
        return NOTHING_FOUND_MM, 0
    distance = earth_movers_distance(positions, moments, simulation.positions, simulation.moments)
    gaps = np.linalg.norm(positions[:, None] - simulation.positions, axis=2).min(axis=1)
    return round(1000 * distance, 2), int(np.sum(1000 * gaps > SPURIOUS_MM))
