"""Parts of the default localiser whose effect on a whole result is too slight for a small test."""

from dataclasses import replace

import numpy as np
import pytest

from steadfield.meg import Problem, Source
from steadfield.meg.methods.auto.courses import fitted_field
from steadfield.meg.methods.auto.detection import Detector
from steadfield.meg.methods.auto.fit import Fit
from steadfield.meg.methods.auto.misfit import Misfit
from steadfield.meg.methods.auto.model import Model
from steadfield.meg.methods.auto.point import Point
from steadfield.meg.methods.auto.search import SourceSearch
from steadfield.meg.methods.auto.state import Dipole, Maps, State

BUMP = np.exp(-0.5 * np.linspace(-4, 4, 60) ** 2)
ALONG_Y = np.array([0.0, 1.0, 0.0])


def model_of(case):
    return Model(Problem.from_mne(case.evoked, case.forward, case.noise_cov), True)


def point_at(model, places, misfit=None):
    dipoles = tuple(Dipole(p, ALONG_Y[None], model.fields.interpolant(p)) for p in np.array(places))
    state = replace(State.empty(model), dipoles=dipoles)
    return Point(Maps(model, state), misfit or Misfit.cautious(model))


def test_a_short_baseline_teaches_the_pattern_of_diffuse_brain_noise(cap):
    case, rng = cap.run([], seed=0), np.random.default_rng(0)
    problem = Problem.from_mne(case.evoked, case.forward, case.noise_cov)
    brain = problem.whitener @ problem.typical_fields
    mixing = np.hstack([np.eye(63), 80 * brain / np.linalg.norm(brain)])
    baseline = (
        np.linalg.pinv(problem.whitener) @ mixing @ rng.standard_normal((mixing.shape[1], 12))
    )
    mended = replace(problem, baseline=baseline, trusted_cov=False).recalibrated()
    spreads = np.linalg.svd(mended.whitener @ np.linalg.pinv(problem.whitener) @ mixing)[1]
    assert spreads[0] < 2 * spreads[-1]


def test_noise_louder_than_measured_shows_in_the_residual(ball):
    model = model_of(ball.run([], seed=0))
    vars(model)["spectrum"] = replace(model.spectrum, data=2.5 * model.spectrum.data)
    search = SourceSearch(model, 3)
    search.run()
    assert not search.fit.state.dipoles


def test_of_two_equal_signals_the_one_that_needs_a_large_moment_is_less_likely(ball):
    log_odds = []
    for depth in (0.055, 0.012):
        place = ball.bem["r0"] + [0, 0, depth]
        case = ball.run([], samples=60, seed=0)
        signal = ball.run([Source(place, 1e-7 * ALONG_Y, BUMP)], seed=0).evoked.data
        signal -= case.evoked.data
        size = np.linalg.norm(signal / np.sqrt(np.diag(case.noise_cov.data))[:, None])
        case.evoked.data += 20 * signal / size
        model = model_of(case)
        log_odds.append(Detector(model).log_odds(Fit(point_at(model, [place])))[0])
    assert log_odds[1] < log_odds[0] - 3


def test_neighbours_that_cancel_are_held_back(ball):
    places = np.array([[0.03, 0.0, 0.09], [0.033, 0.0, 0.09]])
    pair = [Source(p, s * 2e-7 * ALONG_Y, BUMP) for p, s in zip(places, (1, -1), strict=True)]
    point = point_at(model_of(ball.run(pair, seed=0)), places)
    apart = point_at(point.model, places + np.array([[0, 0, 0], [-0.07, 0, 0]]))
    assert point.sizes[0] > 10 * apart.sizes[0]


def test_a_wrong_map_is_not_shrunk_by_the_noise_that_it_resembles(cap):
    place = np.array([0.03, 0.0, 0.08])
    case = cap.run([Source(place, 3e-7 * ALONG_Y, BUMP)], baseline_samples=60, seed=0)
    pattern = case.evoked.data[:, 90] / np.sqrt(case.noise_cov.data[0, 0])
    case.noise_cov.data[:] += 0.3 * np.outer(pattern, pattern) * case.noise_cov.data[0, 0]
    problem = Problem.from_mne(case.evoked, case.forward, case.noise_cov, tmin=0)
    point = point_at(Model(problem, True), [place + np.array([0.012, 0, 0.012])])
    field = fitted_field(point)
    measured, fitted = problem.measured.data[:, 30], field[:, 30]
    assert measured @ fitted / (fitted @ fitted) == pytest.approx(1, abs=0.05)
