from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import KFold

import steadfield as sf
from steadfield.exceptions import SteadfieldWarning
from steadfield.selection.tuning import tune
from steadfield.solvers import Design, elastic_net_path

SELECTORS = [sf.Lasso("ebic_r"), sf.ElasticNet("EBIC"), sf.SqrtLasso("efic"), sf.PED("ebic_r")]
TUNED = [*SELECTORS, sf.Lasso(), sf.ElasticNet(), sf.ElasticNet(l1_ratio=0), sf.SqrtLasso("cv")]
TUNED += [sf.SqrtLasso(), sf.PED("xi"), sf.PED("cv", threshold=1)]


def problem(seed=0, n=60, p=100, k=3, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 2 + X[:, :k] @ rng.choice([-1, 1], k) + noise * rng.normal(size=n)


@pytest.mark.parametrize("cv", [4, KFold(3, shuffle=True, random_state=0)])
def test_cross_validation_matches_scikit_learn(cv):
    X, y = problem(p=30)
    ours = sf.Lasso("cv", cv=cv).fit(X, y)
    peer = linear_model.LassoCV(cv=cv, tol=1e-12, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(ours.tuning_.alphas, peer.alphas_)
    np.testing.assert_allclose(ours.tuning_.scores, peer.mse_path_.mean(axis=1), rtol=1e-7)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), atol=1e-8)


@pytest.mark.parametrize("model", TUNED, ids=repr)
def test_units_order_and_other_targets_do_not_matter(model):
    X, y = problem()
    expected = clone(model).fit(X, y).coef_
    assert expected[:3].any()
    rows = np.random.default_rng(0).permutation(60)
    Y = np.column_stack([1e-13 * y, np.ones(60), 1e6 * y])
    coef = clone(model).fit(1e-5 * X[rows, ::-1], Y[rows]).coef_[:, ::-1]
    np.testing.assert_allclose(coef[0] / 1e-8, expected, rtol=1e-4)
    np.testing.assert_allclose(coef[2] / 1e11, expected, rtol=1e-4)
    assert not coef[1].any()


@pytest.mark.parametrize("model", SELECTORS, ids=repr)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_criteria_find_the_support(model, noise):
    assert np.flatnonzero(clone(model).fit(*problem(noise=noise)).coef_).tolist() == [0, 1, 2]


@pytest.mark.parametrize("model", [*SELECTORS, sf.SqrtLasso()], ids=repr)
def test_noise_gives_an_empty_result_that_says_why(model):
    X, y = problem(k=0)
    fitted = clone(model).fit(X, y)
    assert "No feature" in fitted.note_
    np.testing.assert_allclose(fitted.predict(X), y.mean())


@pytest.mark.parametrize("model", TUNED, ids=repr)
def test_the_chosen_settings_give_the_same_fit(model):
    X, y = problem()
    tuned = clone(model).set_params(prune=False).fit(X, y)
    names = [
        name for name in ("alpha", "l1_ratio", "weights", "threshold") if name in model.get_params()
    ]
    chosen = {name: getattr(tuned, name + "_", None) for name in names}
    np.testing.assert_allclose(
        clone(model).set_params(**chosen).fit(X, y).coef_, tuned.coef_, atol=1e-6
    )


def test_pruning_finds_supports_that_are_not_on_the_path():
    def recovered(prune):
        fits = (
            sf.Lasso("ebic_r", prune=prune).fit(*problem(seed, 40, 121, 5, 0.7))
            for seed in range(40)
        )
        return np.mean([np.flatnonzero(fit.coef_).tolist() == [0, 1, 2, 3, 4] for fit in fits])

    assert recovered(prune=False) < 0.5 < 0.7 < recovered(prune=True)


def test_an_unpenalised_feature_is_never_pruned():
    model = sf.Lasso("ebic_r", weights=np.arange(100) != 50).fit(*problem())
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2, 50]


def test_a_choice_at_the_size_limit_is_flagged():
    with pytest.warns(SteadfieldWarning, match="aic chose close to 20 features"):
        sf.Lasso("aic").fit(*problem(p=1000))


def test_a_column_that_is_constant_in_a_fold_does_no_harm():
    X, y = problem()
    X[:, 9] = 0.1 + (np.arange(60) == 0)
    assert np.isfinite(sf.Lasso(cv=5).fit(X, y).tuning_.scores).all()


def test_only_penalties_that_every_fold_reached_are_chosen():
    def fit_path(X, y, alphas):
        return elastic_net_path(Design(X, 0.4), y, alphas)

    def loss(X_test, y_test, path, rows):
        return path.alphas

    tuning = tune(fit_path, *problem(), loss=loss)
    assert 0 < tuning.best == np.isfinite(tuning.scores).sum() - 1 < len(tuning.path) - 1


@pytest.mark.parametrize("rule", ["cv", "ebic_r"])
def test_targets_can_share_one_penalty(rule):
    X, y = problem()
    Y = np.column_stack([y - 2, X[:, 5] + 0.5 * problem(1, k=0, noise=1)[1] - 1])
    tuning = tune(elastic_net_path, X, Y, rule)
    assert tuning.solution.support[[0, 1, 2, 5]].all()
    np.testing.assert_array_equal(tuning.path.coef[tuning.best], tuning.solution.coef)


def test_rescaling_applies_after_tuning():
    X, y = problem()
    tuned = sf.ElasticNet(rescale=True).fit(X, y)
    fixed = sf.ElasticNet(tuned.alpha_, l1_ratio=tuned.l1_ratio_, rescale=True).fit(X, y)
    np.testing.assert_allclose(tuned.predict(X), fixed.predict(X))


def test_the_plot_shows_scores_and_names_as_typed():
    tuning = sf.Lasso("ebic_r").fit(*problem()).tuning_
    figure = replace(tuning, rule="cv").plot([f"$\\x{j}$" for j in range(100)])
    figure.canvas.draw()
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), tuning.scores)
    assert {text.get_text() for text in figure.legends[0].get_texts()} == {
        "$\\x0$",
        "$\\x1$",
        "$\\x2$",
    }
    plt.close(figure)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sf.Lasso("best"), "one of cv, aic"),
        (sf.Lasso(cv=61), "n_samples=60"),
        (sf.Lasso(cv=[]), "no splits"),
        (sf.ElasticNet("bic", l1_ratio=0), "use 'cv'"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(sf.InputError, match=message):
        model.fit(*problem())
