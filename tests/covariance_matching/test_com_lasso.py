import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from steadfield import InputError, com_lasso
from steadfield.covariance_matching.matching import Matching
from steadfield.covariance_matching.noise import as_noise
from steadfield.covariance_matching.weighting import inverse_root
from steadfield.studies.signal_designs import snapshot_trial


def easy(seed=0, **changes):
    settings = {"columns": 200, "sources": 3, "noise_variance": 2.0, "is_complex": False}
    return snapshot_trial(seed, 20, **settings | changes)


def bands(m, count):
    return [toeplitz(np.eye(m)[k]) for k in range(count)]


def kronecker_form(A, S, basis, known):
    """The design and target of the slides, with the noise projected out."""
    root = np.linalg.cholesky(np.linalg.inv(np.kron(S.T, S))).conj().T

    def weighted(matrices):
        columns = root @ np.reshape([M.ravel("F") for M in matrices], (-1, S.size)).T
        return np.vstack([columns.real, columns.imag])

    noise = weighted(basis)
    outside = np.eye(len(noise)) - noise @ np.linalg.pinv(noise)
    design = weighted([np.outer(a, a.conj()) for a in A.T])
    return outside @ design, outside @ weighted([S - known])[:, 0]


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("kind", ["white", "diagonal", "known", "banded"])
def test_gram_form_equals_the_kronecker_form(is_complex, kind):
    A, Y, _ = snapshot_trial(0, 7, columns=30, sources=3, is_complex=is_complex)
    S, known = Y @ Y.conj().T / Y.shape[1], 10 * np.eye(7)
    noise, basis = {
        "white": ("white", [np.eye(7)]),
        "diagonal": ("diagonal", [np.diag(row) for row in np.eye(7)]),
        "known": (known, []),
        "banded": (bands(7, 3), bands(7, 3)),
    }[kind]
    design, target = kronecker_form(A, S, basis, known * (kind == "known"))
    matching = Matching(inverse_root(S), A, S, as_noise(noise, 7))
    design /= matching.sizes
    exact = {"rtol": 0, "atol": 1e-10}
    np.testing.assert_allclose(matching.gram(np.arange(30)), design.T @ design, **exact)
    np.testing.assert_allclose(matching.diagonal, np.square(design).sum(axis=0), **exact)
    np.testing.assert_allclose(matching.correlation, target @ design, **exact)
    np.testing.assert_allclose(matching.energy, target @ target, **exact)


def test_the_setting_of_the_slides():
    trials = [snapshot_trial(seed, 25) for seed in range(50)]
    fits = [com_lasso(A, Y) for A, Y, _ in trials]
    assert sum(np.array_equal(f.support, t[2]) for f, t in zip(fits, trials, strict=True)) >= 49
    assert np.mean([fit.power.mean() for fit in fits]) == pytest.approx(1, abs=0.02)
    assert np.mean([fit.noise_covariance[0, 0].real for fit in fits]) == pytest.approx(10, rel=0.02)
    assert np.mean([fit.misfit for fit in fits]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", ["known", "scaled", "banded", "redundant"])
def test_coloured_noise(kind):
    A, Y, support = easy(noise_variance=0, snapshots=2000)
    true = 4 * np.eye(20) + 1.9 * bands(20, 2)[1]
    Y += np.linalg.cholesky(true) @ np.random.default_rng(1).normal(size=Y.shape)
    choices = {"known": true, "scaled": [1e-9 * true], "banded": bands(20, 2)}
    fit = com_lasso(A, Y, choices.get(kind, [true, *bands(20, 2)]))
    np.testing.assert_array_equal(fit.support, support)
    np.testing.assert_allclose(fit.noise_covariance, true, atol=0.15)
    assert fit.misfit < 1.3 < com_lasso(A, Y).misfit


@given(st.integers(0, 999), st.booleans())
@example(406, False)  # a noise variance near its floor, so the likelihood refits
def test_units_order_and_the_covariance_as_input(seed, is_complex):
    A, Y, _ = easy(seed, is_complex=is_complex)
    rng = np.random.default_rng(seed)
    rows, columns = 10 ** rng.uniform(-13, -5, (20, 1)), 10 ** rng.uniform(-6, 6, 200)
    order = rng.permutation(20)
    Z = (rows * Y)[order]
    plain = com_lasso(A, Y, "diagonal")
    other = com_lasso(
        (rows * A * columns)[order],
        noise="diagonal",
        covariance=Z @ Z.conj().T / Z.shape[1],
        n_snapshots=Z.shape[1],
    )
    np.testing.assert_array_equal(other.support, plain.support)
    np.testing.assert_allclose(other.power * columns[plain.support] ** 2, plain.power, rtol=1e-6)


@pytest.mark.parametrize("noise", ["white", "diagonal"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_projected_data_and_a_flat_sensor(noise, dtype):
    A, Y, support = easy(snapshots=1000)
    Y[:-1] -= Y[:-1].mean(axis=0)
    Y[-1] = 0
    fit = com_lasso(A, Y.astype(dtype), noise)
    np.testing.assert_array_equal(fit.support, support)
    assert fit.rank == 18
    np.testing.assert_allclose(fit.power, 1, atol=0.2)


@pytest.mark.parametrize("variance", [0, 1e-12, 1e-8, 1e-3])
def test_little_or_no_noise(variance):
    A, Y, support = easy(noise_variance=variance)
    np.testing.assert_array_equal(com_lasso(A, Y).support, support)


@pytest.mark.parametrize("sources", [0, 5])
def test_fewer_snapshots_than_sensors(sources):
    settings = {"columns": 2000, "snapshots": 20, "sources": sources, "power": 3}
    trials = [snapshot_trial(seed, 40, **settings) for seed in range(20)]
    assert sum(np.array_equal(com_lasso(A, Y).support, truth) for A, Y, truth in trials) >= 18


def test_more_sources_than_sensors_and_than_the_first_search():
    A, Y, support = snapshot_trial(0, 40, columns=1000, snapshots=5000, sources=70)
    np.testing.assert_array_equal(com_lasso(A, Y).support, support)
    assert len(com_lasso(A, Y, max_sources=5).support) <= 5


def test_zero_duplicate_and_noise_like_columns():
    A, Y, support = easy()
    extended = np.column_stack([A, np.zeros(20), A[:, support[0]], np.eye(20)[0]])
    found = com_lasso(extended, Y, "diagonal").support
    assert sorted(np.where(found == 201, support[0], found)) == list(support)


def test_groups_find_the_orientation():
    rng, direction = np.random.default_rng(0), np.array([0.6, 0, 0.8])
    A = rng.normal(size=(30, 300))
    A[:, 1::3] = 0
    Y = np.outer(A[:, 30:33] @ direction, rng.normal(0, 2, 900)) + rng.normal(size=(30, 900))
    fit = com_lasso(A, Y, group_size=3)
    assert fit.support.tolist() == [10]
    np.testing.assert_allclose(fit.orientation[0], direction, atol=0.02)
    assert fit.power[0] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Y": np.ones((5, 20))}, "pass 20 rows"),
        ({"Y": np.zeros((20, 9))}, "all zero"),
        ({"Y": np.full((20, 9), np.nan * 1j)}, "NaN at row 0, column 0"),
        ({"Y": None, "covariance": np.eye(20)}, "both covariance and n_snapshots"),
        ({"noise": "pink"}, "white, diagonal"),
        ({"noise": -np.eye(20)}, "positive semi-definite"),
        ({"noise": np.eye(20) + 1j}, "not symmetric"),
        ({"noise": [np.tri(20)]}, "not symmetric"),
        ({"group_size": 3}, "must divide"),
    ],
)
def test_bad_input(changes, message):
    A, Y, _ = easy()
    with pytest.raises(InputError, match=message):
        com_lasso(A, **{"Y": Y} | changes)
