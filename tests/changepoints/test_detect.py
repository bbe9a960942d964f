import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from steadfield import InputError, find_changepoints
from steadfield.changepoints.detect import MODELS
from steadfield.studies.signal_designs import autoregressive_noise, steps


def near(found, truth, margin):
    return len(found) == len(truth) and np.abs(found - truth).max() <= margin


@pytest.mark.parametrize("rho", [0, 0.5])
@pytest.mark.parametrize("shape", [100, 2000, (300, 5), (200, 40)])
def test_noise_has_no_change_points(rho, shape):
    found = [find_changepoints(autoregressive_noise(seed, shape, rho)) for seed in range(60)]
    assert np.mean([result.indices.size == 0 for result in found]) >= 0.95


def test_copies_of_a_channel_are_not_further_evidence():
    copies = [np.tile(autoregressive_noise(seed, (500, 1), 0), 10) for seed in range(40)]
    assert sum(find_changepoints(y).indices.size > 0 for y in copies) <= 2


@pytest.mark.parametrize(("rho", "changes"), [(0, 3), (0, 49), (0.5, 9), (0.9, 2)])
def test_finds_steps_in_noise(rho, changes):
    signal, truth = steps(5 * (np.arange(changes + 1) % 2), 1000)
    found = [find_changepoints(signal + autoregressive_noise(s, 1000, rho)) for s in range(20)]
    assert sum(near(result.indices, truth, 10) for result in found) >= 18


def test_steps_that_were_filtered_with_their_noise():
    signal, truth = steps([0, 1.5, 0], 2000)
    noisy = signal + np.random.default_rng(0).normal(size=(20, 2000))
    found = [
        find_changepoints(y).indices for y in sosfiltfilt(butter(4, 0.08, output="sos"), noisy)
    ]
    assert sum(near(indices, truth, 10) for indices in found) >= 18


@given(st.integers(0, 999), st.integers(-13, 6))
def test_units_offsets_and_channel_order(seed, exponent):
    y = steps([[0, 0], [2, 1], [0, 3]], 200)[0] + autoregressive_noise(seed, (200, 2), 0.4)
    units, offsets = np.array([10.0**exponent, -3.0]), np.array([1e6, -50.0])
    plain, other = find_changepoints(y), find_changepoints(((y + offsets) * units)[:, ::-1])
    np.testing.assert_array_equal(other.indices, plain.indices)
    np.testing.assert_allclose(other.levels[:, ::-1] / units - offsets, plain.levels, atol=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-12, 1e-6, 0.1])
def test_clean_step(noise):
    y = (np.arange(100) >= 52) + np.random.default_rng(0).normal(0, noise, 100)
    found = find_changepoints(y)
    assert found.indices.tolist() == [52]
    np.testing.assert_allclose(found.levels, [y[:52].mean(), y[52:].mean()], atol=1e-14)


@pytest.mark.parametrize("noise", [0.15, 0.2, 0.3])
def test_coarsely_rounded_step(noise):
    noisy = 2 * (np.arange(100) >= 52) + np.random.default_rng(0).normal(0, noise, (30, 100))
    for y in noisy.round().astype(int):
        if 1 not in y[51:53]:  # a sample midway between the levels belongs to either
            assert find_changepoints(y).indices.tolist() == [52]


def test_a_clock_a_constant_and_an_outlier_change_nothing():
    y = steps([0, 4], 200)[0] + autoregressive_noise(0, 200, 0)
    y[[0, 30]] = 500
    table = np.column_stack([np.arange(200), y, np.ones(200)])
    assert find_changepoints(table).indices.tolist() == [100]


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=30))
def test_any_short_series_gives_its_own_means(values):
    found = find_changepoints(values)
    means = [piece.mean() for piece in np.split(np.array(values), found.indices)]
    np.testing.assert_allclose(found.levels, means)


@pytest.mark.parametrize("y", [[0.0], [3.0, 3.0], np.full(1000, 0.1), np.zeros((5, 2))])
def test_constant_signal(y):
    assert find_changepoints(y).indices.size == 0


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([], {}, "empty"),
        ([1, np.nan], {}, "NaN at row 1"),
        (pd.DataFrame({"a": [1, np.inf]}), {}, "row 1, column 'a'"),
        ([1, 2], {"noise_sd": 0}, "above 0"),
        (pd.DataFrame({"a": range(9), "b": np.nan}), {}, "row 0, column 'b'"),
        ([1, np.nan, 2, 3, np.inf, 4], {}, "infinity at row 4"),
        (["a", "b"], {}, "array of numbers"),
        (np.broadcast_to(0.0, 10**9), {}, "the limit is"),
        (range(30), {"model": "spline"}, "level, trend"),
        (range(30), {"period": 16}, "half of the 30"),
        (range(30), {"min_size": 31}, "only 30 samples"),
        (range(30), {"n_changes": 3, "min_size": 10}, "at most 2 changes"),
        (range(30), {"n_changes": 1, "penalty": 3}, "not both"),
        (range(30), {"noise_sd": 1, "model": "level+noise"}, "fixes the noise"),
        (np.ones(30), {"n_changes": 1}, "constant"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(InputError, match=message):
        find_changepoints(y, **options)


def test_a_given_noise_level_sets_what_counts():
    y = steps([0, 0.1, 5], 90)[0]
    assert find_changepoints(y, noise_sd=1).indices.tolist() == [60]
    assert find_changepoints(y, noise_sd=0.01).indices.tolist() == [30, 60]


@given(st.integers(0, 999), st.integers(0, 12), st.integers(1, 9), st.sampled_from(MODELS))
def test_a_fixed_count_and_shortest_segment(seed, count, shortest, model):
    y = steps([0, 5, 1, 9], 120)[0] + autoregressive_noise(seed, 120, 0.3)
    found = find_changepoints(y, model=model, n_changes=count, min_size=shortest)
    assert len(found.indices) == count
    assert np.diff([0, *found.indices, 120]).min() >= shortest


def test_a_fixed_count_takes_the_largest_changes():
    y = steps([0, 2, 20, 40], 400)[0] + autoregressive_noise(0, 400, 0) / 4
    found = [find_changepoints(y, n_changes=count).indices.tolist() for count in (1, 2, 3)]
    assert found == [[200], [200, 300], [100, 200, 300]]


def test_a_fixed_penalty_is_that_of_ruptures():
    ruptures = pytest.importorskip("ruptures")
    y = steps([0, 1, 0, 3], 300)[0] + autoregressive_noise(0, 300, 0)
    for penalty in (10, 30, 200):
        expected = ruptures.KernelCPD("linear", min_size=5).fit(y).predict(pen=penalty)[:-1]
        found = find_changepoints(y, noise_sd=1, penalty=penalty, min_size=5)
        assert found.indices.tolist() == expected


@given(st.integers(0, 9999), st.sampled_from([4, 9, 26, 70, 300]), st.integers(1, 3))
def test_any_mixture_gives_a_consistent_result(seed, n, channels):
    rng = np.random.default_rng(seed)
    y = rng.standard_t(2, (n, channels)) * steps(10 ** rng.uniform(-2, 1, (3, channels)), n)[0]
    y = (y.cumsum(axis=0) if seed % 3 == 0 else y).round(seed % 4)
    y[4:][rng.random((n - 4, channels)) < 0.3 * (seed % 2)] = np.nan
    before, found = y.copy(), find_changepoints(y)
    np.testing.assert_array_equal(y, before)
    assert np.diff([0, *found.indices, n]).min() > 0
    assert (found.intervals[:, 0] <= found.indices).all()
    assert (found.intervals[:, 1] >= found.indices).all()
    means = pd.DataFrame(y).groupby(np.searchsorted(found.indices, range(n), "right")).mean()
    np.testing.assert_allclose(found.levels, means, atol=1e-9)
