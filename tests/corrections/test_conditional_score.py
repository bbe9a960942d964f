import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

import steadfield as sf
from steadfield.corrections.conditional_score import conditional_score
from steadfield.exceptions import SteadfieldWarning
from steadfield.studies.designs import thesis_trial

ERROR = sf.AdditiveError(0.1)


def problem(seed, n=200, p=4):
    """Correlated error, an error-free column, and noise of variance 1."""
    rng = np.random.default_rng(seed)
    covariance = 0.1 * scipy.linalg.toeplitz(0.5 ** np.arange(p))
    covariance[-1] = covariance[:, -1] = 0
    X = rng.standard_normal((n, p))
    W = sf.AdditiveError(covariance=covariance).perturb(X, 1.0, rng)
    return W, X[:, :3] @ [1, -1, 0.5] + rng.standard_normal(n), covariance


def raw_score(W, y, covariance, coef, noise, intercept=0.0):
    """The estimating equations as Davies (2017, section 3.4.2) writes them."""
    delta = W + np.outer(y, covariance @ coef) / noise
    inflation = 1 + coef @ covariance @ coef / noise
    residual = y - (intercept + delta @ coef) / inflation
    return residual @ delta / len(y), noise - np.mean(residual**2) * inflation, residual


@given(st.integers(0, 1000), st.sampled_from(["covariance", "ratio"]))
def test_closed_forms_solve_the_raw_equations(seed, known):
    W, y, covariance = problem(seed)
    model = sf.ConditionalScore(sf.AdditiveError(covariance=covariance), known=known).fit(W + 2, y)
    explained = model.coef_ @ covariance @ model.coef_
    mean_square = np.mean((y - model.predict(W + 2)) ** 2)
    noise = mean_square / (1 + explained) if known == "ratio" else mean_square - explained
    actual = covariance * noise if known == "ratio" else covariance
    score, _, residual = raw_score(W + 2, y, actual, model.coef_, noise, model.intercept_)
    np.testing.assert_allclose([*score, residual.mean()], 0, atol=1e-9)
    assert model.noise_variance_ == pytest.approx(noise, rel=0.05)


def test_a_known_ratio_of_one_is_total_least_squares():
    W, y, _ = problem(0)
    direction = np.linalg.svd(np.column_stack([W, y]))[2][-1]
    coef = conditional_score(W, y, sf.AdditiveError(1), known="ratio").coef
    np.testing.assert_allclose(coef, -direction[:-1] / direction[-1])


@pytest.mark.parametrize("known", ["covariance", "ratio"])
def test_sandwich_errors_match_the_spread_over_repetitions(known):
    estimates, errors = [], []
    for seed in range(300):
        W, y, covariance = problem(seed)
        error = sf.AdditiveError(covariance=covariance)
        fit = conditional_score(W + 1, y, error, known=known, fit_intercept=True)
        estimates.append([*fit.coef, fit.intercept])
        errors.append(fit.estimates[0].stderr)
    assert np.mean(estimates, axis=0) == pytest.approx([1, -1, 0.5, 0, -0.5], abs=0.03)
    assert np.mean(errors, axis=0) == pytest.approx(np.std(estimates, axis=0), rel=0.13)


@pytest.mark.parametrize("known", ["covariance", "ratio"])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("penalty", "alpha"),
    [("ridge", 2), ("lasso", 0.15), ("elastic_net", 0.3), ("sqrt_lasso", 0.25), ("ped", 0.5)],
)
def test_penalised_roots_solve_the_raw_equations(penalty, alpha, full, known):
    W, y, covariance = problem(1, n=100, p=120)
    W /= np.sqrt(np.mean(W**2, axis=0))
    covariance = covariance if full else np.diag(np.diag(covariance))
    error = (
        sf.AdditiveError(covariance=covariance) if full else sf.AdditiveError(np.diag(covariance))
    )
    fit = conditional_score(W, y, error, known=known, penalty=penalty, alpha=alpha)
    b, noise = fit.coef, fit.noise_variance
    assert fit.converged
    assert b.any()
    actual = covariance * noise if known == "ratio" else covariance
    score, noise_score, residual = raw_score(W, y, actual, b, noise)
    if penalty in ("sqrt_lasso", "ped"):
        score /= np.sqrt(np.mean(residual**2))
    l1, l2 = {"ridge": (0, 1), "elastic_net": (0.5, 0.5)}.get(penalty, (1, 0))
    if penalty == "ped":
        t = np.sqrt(np.linalg.norm(b) / np.abs(b).sum())
        l1, l2 = t / 2, 1 / (2 * t * np.linalg.norm(b))
    np.testing.assert_allclose(score[b != 0], alpha * (l1 * np.sign(b) + l2 * b)[b != 0], atol=1e-7)
    assert (np.abs(score[b == 0]) <= alpha * l1 + 1e-7).all()
    assert noise_score == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "plain"),
    [
        ({}, LinearRegression()),
        ({"penalty": "ridge", "alpha": 0.3}, sf.ElasticNet(0.3, l1_ratio=0)),
        ({"alpha": 0.1}, sf.Lasso(0.1)),
        ({"penalty": "lasso", "alpha": "ebic_r"}, sf.Lasso("ebic_r")),
        ({"penalty": "elastic_net"}, sf.ElasticNet()),
        ({"penalty": "sqrt_lasso"}, sf.SqrtLasso()),
        ({"penalty": "ped", "alpha": 0.4, "threshold": 1}, sf.PED(0.4, threshold=1)),
        ({"penalty": "ped"}, sf.PED()),
    ],
)
def test_zero_error_is_the_uncorrected_fit(settings, plain):
    W, y, _ = problem(2, n=60, p=20)
    W, Y = W * np.linspace(1, 3, 20), np.column_stack([y, y + W[:, 5]])
    model = sf.ConditionalScore(sf.AdditiveError(0), **settings).fit(W, Y)
    np.testing.assert_allclose(model.predict(W), plain.fit(W, Y).predict(W), atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"penalty": "lasso"}, {"penalty": "sqrt_lasso"}])
def test_units_do_not_matter(settings):
    W, y, _ = problem(3, n=100, p=20)
    plain = sf.ConditionalScore(ERROR, **settings).fit(W, y)
    tesla = sf.ConditionalScore(sf.AdditiveError(0.1e-10), **settings).fit(W * 1e-5, y * 1e-13)
    np.testing.assert_allclose(tesla.coef_ * 1e8, plain.coef_, atol=1e-7)


def test_the_post_sparse_form_refits_the_selected_columns():
    W, y, _ = problem(4, n=100, p=300)
    for support in "auto", sf.Lasso("ebic_r"), [0, 1, 2]:
        model = sf.ConditionalScore(ERROR, support=support).fit(W, y)
        alone = sf.ConditionalScore(ERROR).fit(W[:, model.support_], y)
        assert {0, 1} <= set(model.support_) <= {0, 1, 2}
        np.testing.assert_allclose(model.conf_int()[model.support_], alone.conf_int())


@pytest.mark.parametrize("settings", [{}, {"penalty": "ridge", "alpha": 1e-3}])
def test_no_admissible_root_is_reported_and_stays_finite(settings):
    trial = thesis_trial(0, p=5)
    with pytest.warns(SteadfieldWarning, match="no root"):
        model = sf.ConditionalScore(ERROR, **settings).fit(trial.W, trial.y)
    assert not model.converged_
    assert model.coef_ == pytest.approx(trial.coef, rel=0.25, abs=0.1)


def test_dependent_columns_are_left_out_and_named():
    W, y, _ = problem(5)
    model = sf.ConditionalScore(ERROR).fit(np.column_stack([W, W[:, 0] + W[:, 1]]), y)
    assert model.coef_[:4] == pytest.approx(sf.ConditionalScore(ERROR).fit(W, y).coef_)
    assert "'x4'" in model.summary()


def test_a_rule_that_finds_an_exact_fit_needs_no_penalty():
    W = problem(7, n=30, p=60)[0]
    model = sf.ConditionalScore(sf.AdditiveError(0), alpha="ebic_r").fit(W, 2 * W[:, 0])
    assert model.coef_ == pytest.approx(2 * np.eye(60)[0])


def test_refusals():
    W, y, _ = problem(6, n=20, p=30)
    for model, cause in [
        (sf.ConditionalScore(sf.MultiplicativeError(0.1), alpha=1), "needs an AdditiveError"),
        (sf.ConditionalScore(ERROR, support=None), "too few"),
        (sf.ConditionalScore(ERROR, support=[30]), "below 30"),
        (sf.ConditionalScore(ERROR, penalty="scad"), "one of"),
    ]:
        with pytest.raises(sf.InputError, match=cause):
            model.fit(W, y)
    with pytest.raises(sf.InputError, match="no valid intervals"):
        sf.ConditionalScore(ERROR, alpha=1).fit(W, y).conf_int()
