import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, gammaln, softmax

from steadfield._kernels.tilted_counts import tilted_counts
from steadfield.solvers.losses import Logistic, Poisson, Squares

LOSSES = [Squares(), Logistic(), Poisson(), Poisson(conditional=False)]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_score_has_the_derivatives_that_it_states(loss):
    y, eta, q, h = np.array([0.0, 1, 1]), np.array([0.3, -1, 2]), np.array([0.1, 0.5, 1]), 1e-6
    score = loss.score(y, eta, q)
    for by, (d_eta, d_q) in {"eta": (h, 0), "q": (0, h)}.items():
        up, down = loss.score(y, eta + d_eta, q + d_q), loss.score(y, eta - d_eta, q - d_q)
        for name in "residual", "pull":
            slope = (getattr(up, name) - getattr(down, name)) / (2 * h)
            np.testing.assert_allclose(getattr(score, f"{name}_{by}"), slope, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES[1:], ids=repr)
@pytest.mark.parametrize("x", [-1.5, 0.4, 2.0])
def test_the_score_is_unbiased_at_any_true_value(loss, x):
    slope, variance = 0.8, 0.5
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    w, counts = x + np.sqrt(variance) * nodes, np.arange(2 if loss == Logistic() else 50)
    law = (
        stats.bernoulli(expit(slope * x)) if len(counts) == 2 else stats.poisson(np.exp(slope * x))
    )
    total = np.zeros(2)
    for y in counts:
        score = loss.score(np.full(60, float(y)), slope * w, np.full(60, slope**2 * variance))
        parts = [score.residual, score.residual * w + score.pull * variance * slope]
        total += law.pmf(y) * (parts @ weights) / weights.sum()
    np.testing.assert_allclose(total, 0, atol=1e-7)


@given(st.floats(-6, 9), st.floats(1e-6, 3), st.integers(0, 3000))
def test_the_conditional_mean_of_a_count_is_that_of_the_whole_sum(eta, q, y):
    counts = np.arange(40_000.0)
    law = softmax(counts * (eta + y * q) - counts**2 * q / 2 - gammaln(counts + 1))
    score = Poisson().score(*np.array([[y], [eta], [q]], float))
    assert y - score.residual == pytest.approx(law @ counts, rel=1e-6, abs=1e-8)


def test_the_dispersion_of_negative_binomial_counts_is_found():
    rng = np.random.default_rng(0)
    eta = rng.normal(1, 0.5, 20_000)
    y = rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))).astype(float)
    assert Poisson().adapted(y, eta, 0).excess == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("q", [1e-6, 0.01, 0.3, 5.0, 60.0])
def test_tilted_counts_match_a_plain_sum(q):
    tilts, counts = np.linspace(-20, 8, 57) + 3 * q, np.arange(6000.0)
    weights = softmax(np.outer(tilts, counts) - counts**2 * q / 2 - gammaln(counts + 1), axis=1)
    mean = weights @ counts
    spread = weights * (counts - mean[:, None])
    expected = mean, spread @ counts, spread @ counts**2
    np.testing.assert_allclose(tilted_counts(tilts, np.full(57, q)), expected, 1e-6, 1e-10)
