"""Cases from the product's own simulator, for the mechanisms that only they exercise."""

from dataclasses import replace

import numpy as np

from steadfield.meg import ForwardError

from ..accuracy import meg_cases
from .case import Case


def _as_case(simulation, truth):
    inputs = simulation.evoked, simulation.forward, None, simulation.noise_cov
    return Case(*inputs, window=(None, None), truth=truth)


def cell(seed, name):
    """A row of ``benchmarks.accuracy.meg``, at 80 nAm where it has a choice."""
    [*_, chosen] = (cell for cell in meg_cases.CELLS if cell.name == name)
    simulation = meg_cases.case(chosen, seed)[0]
    return _as_case(simulation, simulation.positions)


def turning(seed):
    maker = meg_cases.simulator()
    [source] = maker.random_sources(1, 40, seed=seed)
    across = np.cross(source.moment, source.position - [0, 0.01, 0.045])
    across *= 4e-8 / np.linalg.norm(across)
    second = replace(source, moment=across, time_course=np.roll(source.time_course, 25))
    return _as_case(
        maker.run([source, second], error=ForwardError(), seed=seed), source.position[None]
    )


def broad_patch(seed):
    """A disc of 18 mm radius that stands across the upper brain."""
    maker, rng = meg_cases.simulator(), np.random.default_rng(seed)
    [source] = maker.random_sources(1, 200, seed=seed)
    turn = rng.uniform(0, 2 * np.pi)
    position = np.array([0.03 * np.cos(turn), 0.01 + 0.03 * np.sin(turn), 0.085])
    moment = 2e-7 * np.array([-np.sin(turn), np.cos(turn), 0])
    source = replace(source, position=position, moment=moment, radius_mm=18)
    return _as_case(maker.run([source], error=ForwardError(), seed=seed), position[None])
