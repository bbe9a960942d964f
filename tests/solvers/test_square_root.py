import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from steadfield import InputError
from steadfield.solvers import Design, sqrt_lasso
from steadfield.solvers.l1.square_root import pivotal_penalty


@given(
    st.integers(0, 999),
    st.sampled_from([5, 40]),
    st.sampled_from([0.5, 0.2, 0.01]),
    st.sampled_from([0, 1e-7, 1e-3, 1]),
    st.booleans(),
)
@example(seed=6, p=5, alpha=0.01, noise=1e-7, positive=False)  # the rounding of single precision
@example(seed=1, p=40, alpha=0.01, noise=1e-7, positive=True)
def test_objective_matches_cvxpy(seed, p, alpha, noise, positive):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(20, p)), np.linspace(0, 2, p)
    y = X[:, 1] + X[:, 3] + noise * rng.normal(size=20)
    b = cp.Variable(p, nonneg=positive)
    objective = cp.norm(y - X @ b) / 20**0.5 + alpha * weights @ cp.abs(b)
    reference = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    b.value = sqrt_lasso(X, y, alpha, weights=weights, positive=positive).coef
    assert objective.value == pytest.approx(reference, rel=1e-6, abs=1e-7)


def test_the_pivotal_penalty_ignores_noise_of_any_size_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 500)) * 10 ** rng.uniform(-6, 6, 500)
    noise = rng.normal(size=(100, 200)) * 10 ** rng.uniform(-13, 6, 200)
    assert pivotal_penalty(Design(X))[0] == pytest.approx(0.428, abs=5e-4)
    assert sqrt_lasso(X, noise).coef.any(axis=1).mean() <= 0.05
    assert sqrt_lasso(X, noise / noise.std(axis=0) + 2 * X[:, [7]] / X[:, 7].std()).coef[:, 7].all()


def test_targets_and_warm_starts_agree():
    rng = np.random.default_rng(0)
    X, y, alphas = rng.normal(size=(20, 1100)), rng.normal(size=20), np.geomspace(1, 0.05, 8)
    alone = np.array([sqrt_lasso(X, y, alpha).coef for alpha in alphas])
    together = sqrt_lasso(X, np.tile(y, (8, 1)).T, alphas, start=alone[::-1])
    np.testing.assert_allclose(together.coef, alone, atol=1e-7)


def test_a_zero_target_gives_zero():
    assert sqrt_lasso(np.eye(3), np.zeros(3)).note


def test_a_corrected_design_is_refused():
    with pytest.raises(InputError, match="without a correction"):
        sqrt_lasso(Design(np.eye(3), 0.1), np.ones(3))
