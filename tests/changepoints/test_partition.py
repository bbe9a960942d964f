import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from steadfield._kernels.serial_noise import replace_spikes, whiten_flicker
from steadfield.changepoints.description import fit_noise
from steadfield.changepoints.partition import Cost, Series
from steadfield.studies.signal_designs import autoregressive_noise, flicker_noise, steps


def squares(y, weights, degree, a, b):
    """The weighted residual sum of squares of a polynomial in each channel."""
    total = 0.0
    for row, roots in zip(y[:, a:b], np.sqrt(weights[:, a:b]), strict=True):
        design = np.vander(np.arange(b - a), degree + 1) * roots[:, None]
        total += np.sum((row * roots - design @ np.linalg.lstsq(design, row * roots)[0]) ** 2)
    return total


def problem(seed, channels, n):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.3, 3, (channels, n)) * (rng.random((channels, n)) > 0.1)
    return steps(rng.normal(0, 4, (4, channels)), n)[0].T + rng.normal(size=(channels, n)), weights


@given(st.integers(0, 9999), st.integers(1, 3))
def test_levels_reach_the_exact_optimum(seed, channels):
    rng, n, penalty = np.random.default_rng(seed), 150, 14.0 + 2 * channels
    y = steps(rng.normal(0, 3, (6, channels)), n)[0] + rng.normal(size=(n, channels))
    sums = np.cumsum(np.pad(y, ((1, 0), (0, 0))), axis=0)
    best = np.zeros(n + 1)
    for end in range(1, n + 1):
        gains = np.square(sums[end] - sums[:end]).sum(axis=1) / (end - np.arange(end))
        best[end] = (best[:end] - gains).min() + penalty
    points = Series(y.T).partition(Cost(False, np.ones(channels)), penalty)
    gains = np.square(np.diff(sums[points], axis=0)).sum(axis=1) / np.diff(points)
    assert (penalty - gains).sum() == pytest.approx(best[-1])


@pytest.mark.parametrize("sloped", [False, True])
@pytest.mark.parametrize("shortest", [3, 11])
def test_weights_gaps_and_a_shortest_segment_reach_the_exact_optimum(sloped, shortest):
    n, penalty, cost = 40, 20.0, Cost(sloped, np.ones(2))
    for seed in range(4):
        y, weights = problem(seed, 2, n)
        best = np.append(0, np.full(n, np.inf))
        for b in range(shortest, n + 1):
            starts = range(b - shortest + 1)
            best[b] = penalty + min(best[a] + squares(y, weights, sloped, a, b) for a in starts)
        series = Series(y, weights, shortest)
        for among in (None, np.arange(n + 1)):
            points = series.partition(cost, penalty, among)
            reached = series.misfit(cost, points) + penalty * (len(points) - 1)
            assert reached == pytest.approx(best[-1], rel=0.05 if among is None else 1e-6)


@given(st.integers(0, 999), st.booleans())
def test_gains_and_sharpness_are_those_of_plain_regressions(seed, sloped):
    y, weights = problem(seed, 2, 60)
    series, cost, points = Series(y, weights), Cost(sloped, np.ones(2)), np.array([0, 25, 60])
    split = squares(y, weights, sloped, 0, 25) + squares(y, weights, sloped, 25, 60)
    gain, sharpness = (squares(y, weights, sloped + more, 0, 60) - split for more in (0, 1))
    assert series.gains(cost, points)[0] == pytest.approx(gain, abs=1e-3)
    assert series.sharpness(cost, points)[0] == pytest.approx(sharpness, abs=1e-3)


def noise_of(values):
    n = len(values)
    return fit_noise(values.copy(), np.array([0, n]), False, 0.0, 1e-12, np.empty((2, n)))


def test_long_run_variance_of_an_autoregression():
    noise = noise_of(lfilter([1], [1, -0.5, -0.2], autoregressive_noise(0, 50_000, 0)))
    assert noise.long_run == pytest.approx(1 / 0.3**2, rel=0.06)
    assert not noise.plain


def test_flicker_noise_is_whitened_and_recognised():
    values = flicker_noise(0, 20_000)
    assert noise_of(values).flicker
    whiten_flicker(values)
    octaves = np.split(np.abs(np.fft.rfft(values)) ** 2, [20, 80, 320, 1280, 5120])[1:-1]
    assert np.ptp(np.log([octave.mean() for octave in octaves])) < 0.3


def test_spikes_go_and_corners_stay():
    clean, out = -np.abs(np.arange(41.0) - 20) * 50, np.empty(41)
    assert replace_spikes(clean, np.ones(1), 3.0, 4.0, out) == (0, 0)
    np.testing.assert_array_equal(out, clean)
    assert replace_spikes(9.0 * np.isin(range(41), [0, 7, 8]), np.ones(1), 3.0, 4.0, out) == (3, 3)
    assert not out.any()
