"""Binary and count outcomes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import root
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import steadfield as sf

ERROR = sf.AdditiveError(0.3)
KINDS = {"logistic": sf.SparseLogisticRegression, "poisson": sf.SparsePoissonRegression}
LASSOS = {"logistic": sf.CorrectedLogisticLasso, "poisson": sf.CorrectedPoissonLasso}
each_family = pytest.mark.parametrize("family", KINDS)


def trial(seed, family, n=600, p=40):
    rng = np.random.default_rng(seed)
    X, coef = rng.standard_normal((n, p)), np.zeros(p)
    coef[:3] = np.array([1, -1, 1]) * (1 if family == "logistic" else 0.5)
    eta = X @ coef + rng.normal(0, 0.7, n) * (family == "overdispersed")
    y = rng.random(n) < expit(eta) if family == "logistic" else rng.poisson(np.exp(eta))
    return X, ERROR.perturb(X, 1.0, rng), y * 1.0, coef


@each_family
def test_without_error_it_is_statsmodels_fit(family):
    X, _, y, _ = trial(0, family, p=4)
    law = sm.families.Binomial() if family == "logistic" else sm.families.Poisson()
    theirs = sm.GLM(y, sm.add_constant(X), law).fit(cov_type="HC0")
    model = KINDS[family](keep=range(4)).fit(X, y)
    np.testing.assert_allclose(model.table().estimate, theirs.params, atol=1e-7)
    np.testing.assert_allclose(model.covariance(), theirs.cov_params(), rtol=0.05, atol=5e-5)
    ours = model.predict_proba(X)[:, 1] if family == "logistic" else model.predict(X)
    np.testing.assert_allclose(ours, theirs.fittedvalues, rtol=1e-5)


def test_the_logistic_fit_solves_the_published_score():
    _, W, y, _ = trial(0, "logistic", p=3)

    def score(parameters):
        level, coef = parameters[0], parameters[1:]
        sufficient = W + np.outer(y, 0.3 * coef)
        mean = expit(level + (sufficient - 0.15 * coef) @ coef)
        return (y - mean) @ sm.add_constant(sufficient - np.outer(mean, 0.3 * coef))

    model = sf.SparseLogisticRegression(ERROR).fit(W, y)
    np.testing.assert_allclose(model.table().estimate, root(score, [0, 0.7, -0.7, 0.7]).x, 1e-6)


@pytest.mark.parametrize("family", [*KINDS, "overdispersed"])
def test_bias_and_coverage(family):
    ratios, covered = [], []
    for seed in range(30):
        _, W, y, coef = trial(seed, family)
        model = KINDS.get(family, sf.SparsePoissonRegression)(ERROR).fit(W, y)
        lower, upper = model.conf_int().T
        ratios += list(model.coef_[:3] / coef[:3])
        covered += list(((lower < coef) & (coef < upper))[model.support_])
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)
    assert np.mean(covered) >= 0.9


def test_counts_are_predicted_at_their_level_from_true_and_from_noisy_inputs():
    X, W, y, coef = trial(0, "poisson", n=5000, p=5)
    model = sf.SparsePoissonRegression(ERROR).fit(W, y)
    assert model.predict(X).mean() == pytest.approx(np.exp(X @ coef).mean(), rel=0.04)
    assert model.predict_noisy(W).mean() == pytest.approx(y.mean())


def test_exposure_is_an_offset():
    X, _, _, coef = trial(0, "poisson", p=3)
    rng = np.random.default_rng(0)
    years = rng.uniform(1, 500, 600)
    y = rng.poisson(years * np.exp(X @ coef - 5))
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=years).fit()
    ours = sf.SparsePoissonRegression().fit(X, y, exposure=years)
    np.testing.assert_allclose(ours.table().estimate, theirs.params, rtol=1e-6)


def test_separated_classes_give_a_finite_fit_and_a_warning():
    X = trial(0, "logistic", n=80, p=5)[0]
    with pytest.warns(sf.SteadfieldWarning, match="no maximum"):
        model = sf.SparseLogisticRegression().fit(X, np.where(X[:, 2] > 0, "yes", "no"))
    assert list(model.support_) == [2]
    assert np.mean((model.predict(X) == "yes") == (X[:, 2] > 0)) > 0.95


def test_framingham_has_the_published_slope(real_data):
    table = pd.read_csv(real_data / "regression" / "framingham.csv")
    W, error = sf.AdditiveError.average_replicates(
        [table[["smoking"]].assign(sbp=table[name]) for name in ("sbp1", "sbp2")]
    )
    model = sf.SparseLogisticRegression(error, keep=["smoking"]).fit(W, table.disease)
    assert model.coef_[1] == pytest.approx(1.90, abs=0.05)
    row = model.set_params(keep=["smoking", "sbp"]).fit(W, table.disease).table().loc["sbp"]
    assert 1 < row.ratio_lower < row.odds_ratio == pytest.approx(np.exp(row.estimate))
    assert model.naive_coef_[1] == pytest.approx(1.66, abs=0.01)


def test_without_error_the_lassos_are_those_of_other_packages():
    X, _, y, _ = trial(0, "logistic", n=200, p=10)
    ours = sf.CorrectedLogisticLasso(alpha=0.03).fit(X, y)
    theirs = sm.Logit(y, sm.add_constant(X)).fit_regularized(
        alpha=np.r_[0, np.full(10, 6.0)], acc=1e-12, disp=False
    )
    np.testing.assert_allclose(np.r_[ours.intercept_, ours.coef_], theirs.params, atol=1e-5)
    X, _, y, _ = trial(0, "poisson", n=200, p=10)
    ours = sf.CorrectedPoissonLasso(alpha=0.1).fit(X, y)
    theirs = sm.Poisson(y, sm.add_constant(X)).fit_regularized(
        alpha=np.r_[0, np.full(10, 20.0)], acc=1e-12, disp=False
    )
    np.testing.assert_allclose(np.r_[ours.intercept_, ours.coef_], theirs.params, atol=1e-5)


def test_the_corrected_logistic_lasso_meets_its_optimality_conditions():
    _, W, y, _ = trial(0, "logistic", n=150, p=300)
    model = sf.CorrectedLogisticLasso(ERROR, alpha=0.1).fit(W, y)
    coef, active = model.coef_, model.coef_ != 0
    residual = y - expit(model.intercept_ + W @ coef + (y - 0.5) * 0.3 * (coef @ coef))
    score = (residual @ W + 0.3 * coef * (residual @ residual)) / 150
    assert active.sum() > 3
    np.testing.assert_allclose(score[active], 0.1 * np.sign(coef[active]), atol=1e-7)
    assert np.abs(score[~active]).max() <= 0.1 + 1e-7


def test_a_penalty_with_no_root_is_raised():
    _, W, y, _ = trial(0, "poisson", n=150, p=300)
    with pytest.warns(sf.SteadfieldWarning, match="no root at alpha=0.001"):
        assert sf.CorrectedPoissonLasso(ERROR, alpha=0.001).fit(W, y / 2).alpha_ > 0.01


@each_family
def test_the_cross_validated_lasso_gains_from_the_correction(family):
    _, W, y, coef = trial(1, family, n=1000)
    plain, corrected = (LASSOS[family](error).fit(W, y).coef_ for error in (None, ERROR))
    assert np.linalg.norm(corrected - coef) < 0.75 * np.linalg.norm(plain - coef)


def test_simex_corrects_a_classifier_and_gives_intervals():
    X, W, y, coef = trial(0, "logistic", n=1500, p=3)
    labels = np.where(y, "ill", "fit")
    model = sf.Simex(LogisticRegression(C=1e6), ERROR, n_draws=10, levels=(1, 2)).fit(W, labels)
    score = sf.SparseLogisticRegression(ERROR).fit(W, y)
    assert np.abs(model.coef_ - coef).max() < 0.6 * np.abs(model.estimator_.coef_ - coef).max()
    np.testing.assert_allclose(
        model.predict_proba(X)[:, 1], expit(X @ model.coef_ + model.intercept_)
    )
    assert model.score(X, labels) > 0.7
    np.testing.assert_allclose(model.stderr(), score.stderr_, rtol=0.3)
