import cvxpy
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import steadfield as sf
from steadfield.corrections.corrected import corrected_elastic_net, corrected_path
from steadfield.exceptions import SteadfieldWarning
from steadfield.studies.designs import thesis_trial

ERROR = sf.AdditiveError(0.2)


@pytest.mark.parametrize(
    ("p", "alpha", "l1_ratio"), [(12, 0.1, 1), (12, 0.1, 0), (80, 1.5, 0.2), (80, 1, 0)]
)
@pytest.mark.parametrize("kind", ["scalar", "columns", "full", "multiplicative"])
def test_convex_problems_agree_with_cvxpy(p, alpha, l1_ratio, kind):
    covariance = {
        "columns": np.diag(np.linspace(0, 0.2, p)),
        "full": 0.1 * scipy.linalg.toeplitz(0.5 ** np.arange(p)),
    }.get(kind, 0.1 * np.eye(p))
    error = {
        "scalar": sf.AdditiveError(0.1),
        "columns": sf.AdditiveError(np.diag(covariance)),
        "full": sf.AdditiveError(covariance=covariance),
        "multiplicative": sf.MultiplicativeError(0.1, log_mean=0),
    }[kind]
    trial = thesis_trial(0, error, n=60, p=p)
    gram, xty = trial.W.T @ trial.W / 60 - covariance, trial.y @ trial.W / 60
    if kind == "multiplicative":  # the divisors of Davies (2017, section 6.4.1)
        gram, xty = (gram + covariance) / np.exp(0.1 + covariance), xty / np.exp(0.05)
    b, curvature = cvxpy.Variable(p), gram + alpha * (1 - l1_ratio) * np.eye(p)
    objective = cvxpy.quad_form(b, curvature) / 2 - xty @ b + alpha * l1_ratio * cvxpy.norm1(b)
    least = cvxpy.Problem(cvxpy.Minimize(objective)).solve(cvxpy.CLARABEL)
    b.value = corrected_elastic_net(trial.W, trial.y, error, alpha, l1_ratio).coef
    assert objective.value == pytest.approx(least, abs=1e-6)


@given(st.integers(0, 1000))
def test_a_non_convex_path_holds_local_minima(seed):
    trial = thesis_trial(seed, ERROR, n=50, p=120)
    path = corrected_path(trial.W, trial.y, ERROR, 30)
    gram = trial.W.T @ trial.W / 50 - 0.2 * np.eye(120)
    assert path.stop
    for alpha, b in zip(path.alphas, path.coef, strict=True):
        force, active = trial.y @ trial.W / 50 - gram @ b, b != 0
        np.testing.assert_allclose(force[active], alpha * np.sign(b[active]), atol=1e-7)
        assert np.abs(force).max() <= alpha + 1e-7
        assert np.linalg.eigvalsh(gram[np.ix_(active, active)]).min(initial=1) > 0


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalty_with_no_minimum_is_raised(l1_ratio):
    trial = thesis_trial(0, ERROR)
    with pytest.warns(SteadfieldWarning, match="no minimum at alpha=0.001"):
        model = sf.CorrectedElasticNet(ERROR, 1e-3, l1_ratio=l1_ratio).fit(trial.W, trial.y)
    again = sf.CorrectedElasticNet(ERROR, model.alpha_, l1_ratio=l1_ratio).fit(trial.W, trial.y)
    np.testing.assert_allclose(again.coef_, model.coef_, atol=1e-8)
    assert np.linalg.norm(model.coef_ - trial.coef) < np.linalg.norm(trial.coef)


@pytest.mark.parametrize("alpha", ["cv", "ebic_r"])
@pytest.mark.parametrize("error", [sf.AdditiveError(0.4), sf.MultiplicativeError(0.25)], ids=repr)
def test_tuned_correction_beats_the_lasso(error, alpha):
    trials = [thesis_trial(seed, error) for seed in range(12)]
    errors = [
        np.mean([t.measure(model.fit(t.W, t.y).coef_)["l1"] for t in trials])
        for model in (sf.CorrectedElasticNet(error, alpha), sf.Lasso(alpha))
    ]
    assert errors[0] < 0.9 * errors[1]


def test_cross_validation_does_not_undo_the_correction():
    error = sf.AdditiveError(0.6)
    trial = thesis_trial(1, error, n=3000, p=10)
    for l1_ratio in 0, 1:
        model = sf.CorrectedElasticNet(error, l1_ratio=l1_ratio).fit(trial.W, trial.y)
        assert trial.measure(model.coef_)["share"] == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.1, 1), (0.1, 0), ("cv", 0.5), ("ebic_r", 1)])
def test_zero_error_is_the_elastic_net(alpha, l1_ratio):
    trial = thesis_trial(2, p=60)
    model = sf.CorrectedElasticNet(sf.AdditiveError(0), alpha, l1_ratio=l1_ratio)
    plain = sf.ElasticNet(alpha, l1_ratio=l1_ratio).fit(trial.W, trial.y)
    np.testing.assert_allclose(model.fit(trial.W, trial.y).coef_, plain.coef_, atol=1e-12)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_units_do_not_matter(l1_ratio):
    trial = thesis_trial(3, ERROR, p=150)
    Y = np.column_stack([trial.y, 5 * trial.X[:, 0] + trial.y])
    for standardize, scale in (False, np.full(150, 1e-5)), (True, np.geomspace(1e-5, 1e6, 150)):
        settings = {"l1_ratio": l1_ratio, "standardize": standardize}
        plain = sf.CorrectedElasticNet(ERROR, **settings).fit(trial.W, Y)
        tesla = sf.CorrectedElasticNet(sf.AdditiveError(0.2 * scale**2), **settings)
        tesla.fit(trial.W * scale, Y * 1e-13)
        np.testing.assert_allclose(tesla.coef_ * scale * 1e13, plain.coef_, atol=1e-6)


def test_columns_without_signal_of_their_own_get_no_coefficient():
    error = sf.AdditiveError(covariance=0.1 + 0.1 * np.eye(20))
    trial = thesis_trial(4, error, p=20)
    trial.W[:, :2] = 3
    trial.W[0, 1] = 4  # constant in one fold only
    assert not sf.CorrectedElasticNet(error).fit(trial.W, trial.y).coef_[:2].any()
