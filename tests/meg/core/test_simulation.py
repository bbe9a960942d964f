from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import steadfield as sf
from steadfield.meg import ForwardError, Noise, earth_movers_distance


def test_the_signal_is_mnes(head):
    [source] = head.random_sources(1, seed=0)
    case = head.run([source], noise=Noise(sensor_ft=0))
    size = np.linalg.norm(source.moment)
    dipole = mne.Dipole([0.0], [source.position], [size], [source.moment / size], [100])
    forward, _ = mne.make_forward_dipole(dipole, head.bem, head.info, head.forward["mri_head_t"])
    expected = forward["sol"]["data"] * size * source.time_course
    np.testing.assert_allclose(case.evoked.data, expected, atol=1e-5 * expected.max())


def test_filtered_noise_has_its_covariance_and_its_band(ball):
    noise = Noise(brain_ft=20, lowpass_hz=100)
    case = ball.run([], noise=noise, samples=4000, trials=2, seed=0)
    ratio = case.evoked.data.var(axis=1) * case.evoked.nave / np.diag(case.noise_cov.data)
    assert np.median(ratio) == pytest.approx(1, abs=0.05)
    assert np.median(case.evoked.get_data("mag").std(axis=1)) == pytest.approx(
        22.4e-15, rel=0.1, abs=0
    )
    spectrum = np.abs(np.fft.rfft(case.evoked.data[0])) ** 2
    assert spectrum[600:].sum() < 0.01 * spectrum.sum()
    np.testing.assert_allclose(case.epochs.average().data, case.evoked.data)


def test_each_kind_of_error_lands_where_it_is_documented(ball):
    sources, silent = ball.random_sources(1, seed=0), Noise(sensor_ft=0)
    clean = ball.run(sources, noise=silent)
    gained = ball.run(sources, noise=silent, error=ForwardError(0, 0, 0.05), seed=0)
    np.testing.assert_allclose(gained.evoked.data, (1 + gained.gains[:, None]) * clean.evoked.data)
    assert gained.gains.std() == pytest.approx(0.05, rel=0.15)
    thesis = ball.run(
        sources, noise=silent, error=sf.MultiplicativeError(log_variance=0.04), seed=0
    )
    np.testing.assert_array_equal(thesis.evoked.data, clean.evoked.data)
    true = ball.forward["sol"]["data"]
    ratios = thesis.forward["sol"]["data"][true != 0] / true[true != 0]
    assert np.log(ratios).var() == pytest.approx(0.04, rel=0.02)


def test_patches_and_correlation(ball):
    first, second = ball.random_sources(2, correlation=1, seed=0)
    np.testing.assert_allclose(first.time_course, second.time_course)
    case = ball.run([replace(first, radius_mm=5)])
    assert 0.004 < np.linalg.norm(case.positions - first.position, axis=1).max() <= 0.005
    np.testing.assert_allclose(case.moments.sum(axis=0), np.outer(first.moment, first.time_course))
    with pytest.raises(ValueError, match="outside the skull; positions are in metres"):
        ball.run([replace(first, position=1000 * first.position)])


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 5))
def test_earth_movers_distance_is_scipys_on_a_line(seed, found, true):
    rng = np.random.default_rng(seed)
    (a, wa), (b, wb) = (rng.uniform(0.01, 1, (2, count)) for count in (found, true))
    line = np.array([0.6, 0.0, 0.8])
    distance = earth_movers_distance(np.outer(a, line), 1e-9 * wa, np.outer(b, line), wb)
    assert distance == pytest.approx(wasserstein_distance(a, b, wa, wb), abs=1e-7)
