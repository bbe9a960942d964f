import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import comb

from steadfield.selection.criteria import CRITERIA, information_criterion
from steadfield.selection.pruning import refit_columns, refit_gram


def problem(seed, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, 12)) * 10.0 ** rng.uniform(-4, 4, 12)
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + noise * rng.standard_normal(40)
    members = rng.random((6, 12)) < 0.4
    members[-1] = True
    return X, y, members


def least_squares_rss(X, y, support):
    basis = np.linalg.qr(X[:, support])[0]
    return np.sum((y - basis @ (y @ basis)) ** 2)


@given(st.integers(0, 1000))
def test_refits_and_pruning_match_brute_force(seed):
    X, y, members = problem(seed)
    refits = refit_columns(X, y, members)
    supports = [list(np.flatnonzero(row)) for row in members]
    while last := supports[-1]:
        smaller = [[j for j in last if j != gone] for gone in last]
        supports.append(min(smaller, key=lambda support: least_squares_rss(X, y, support)))
    assert [list(refits.support(i)) for i in range(len(refits.rss))] == supports
    unit = X / np.linalg.norm(X, axis=0)
    assert refits.rss == pytest.approx([least_squares_rss(X, y, s) for s in supports])
    log_dets = [np.linalg.slogdet(unit[:, s].T @ unit[:, s])[1] for s in supports]
    assert refits.log_det == pytest.approx(log_dets, abs=1e-9)
    assert refit_gram(X.T @ X, y @ X, y @ y, members).rss == pytest.approx(refits.rss)


@pytest.mark.parametrize("criterion", sorted(set(CRITERIA) - {"efic_raw"}))
@pytest.mark.parametrize("scale", [1e-13, 1, 1e6])
def test_noise_free_data_give_the_true_support_in_any_units(criterion, scale):
    X, y, members = problem(0, noise=0)
    y = y * scale
    for refits in refit_columns(X, y, members), refit_gram(X.T @ X, y @ X, y @ y, members):
        assert list(refits.support(refits.best(refits.scores(criterion, 40, 12)))) == [0, 1, 2]


def test_signed_pruning_deletes_negative_coefficients_first():
    X, y, members = problem(1)
    y = y - 5 * X[:, 7] / X[:, 7].std()
    refits = refit_columns(X, y, members[-1:], positive=True)
    assert refits.rss[0] == np.inf
    assert 7 not in refits.support(1)
    assert (refits.coef[np.isfinite(refits.rss)] >= 0).all()


def test_duplicate_and_zero_columns_are_left_out():
    X, y, members = problem(2)
    X[:, 5], X[:, 6] = 3 * X[:, 0], 0
    assert set(refit_columns(X, y, members[-1:]).support(0)) == set(range(12)) - {5, 6}


def test_no_candidates_leave_the_empty_support():
    X, y, members = problem(3)
    refits = refit_columns(X, 0 * y, members[:0])
    assert refits.support(refits.best(refits.scores("ebic_r", 40, 12))).size == 0


def test_criteria_differ_between_supports_as_their_published_forms_do():
    n, p, total = 50, 300, 170.0
    k, rss, log_det = np.array([0, 2, 5]), np.array([total, 60, 11]), np.array([0, -0.1, -0.7])
    fit, unit = n * np.log(rss), rss * n / total
    d = np.log(p) / np.log(n)
    efic_penalty = log_det + k * np.log(n) + (1 + 2 * (1 + 1.5 / d) * d) * k * np.log(n)
    published = {
        "aic": fit + 2 * k,
        "bic": fit + k * np.log(n),
        "ric": fit + 2 * k * np.log(p),
        "fic": fit + log_det + k * np.log(n) - (k + 2) * np.log(unit / n),
        "ebic": fit + k * np.log(n) + 2 * np.log(comb(p, k)),
        "efic": (n - k - 2) * np.log(unit) + efic_penalty,
        "efic_raw": (n - k - 2) * np.log(rss) + efic_penalty,
        "ebic_r": fit + k * np.log(n / 2 / np.pi * p**2) + (k + 2) * np.log(total / rss),
    }
    for name in CRITERIA:
        ours = information_criterion(name, k, rss, log_det, total=total, n=n, p=p)
        assert np.diff(ours) == pytest.approx(np.diff(published[name])), name
