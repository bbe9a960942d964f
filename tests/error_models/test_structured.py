import numpy as np
import pytest

import steadfield as sf

rng = np.random.default_rng(0)
X, SLOPES, COEF = rng.normal(size=(5, 4)), rng.normal(size=(2, 5, 4)), rng.normal(size=4)


@pytest.mark.parametrize("unit", [1.0, 1e-9])
def test_draws_have_the_stated_covariance(unit):
    units = np.array([1.0, unit])
    covariance = np.array([[0.04, 0.01], [0.01, 0.02]]) * np.outer(units, units)
    error = sf.StructuredError(SLOPES / units[:, None, None], covariance, row_gain=0.1)
    draws = np.random.default_rng(1)
    responses = [error.perturb(X, 2.0, draws) @ COEF for _ in range(8000)]
    expected = 2 * error.response_covariance(X, COEF)
    np.testing.assert_allclose(
        np.cov(responses, rowvar=False), expected, atol=0.04 * expected.max()
    )
    np.testing.assert_array_equal(error.perturb(X, 0.0, draws), X)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="2 derivative matrices but covariance has 3"):
        sf.StructuredError(SLOPES, np.eye(3))
    with pytest.raises(ValueError, match="belongs to the one design"):
        sf.StructuredError(SLOPES, np.eye(2)).perturb(X[1:], 1.0, rng)
