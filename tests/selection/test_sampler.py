from itertools import product

import numpy as np
import pytest
from scipy import stats

from steadfield._kernels.supports import _exp, _log
from steadfield.selection.averaging import linearise
from steadfield.selection.background import Background, spectrum
from steadfield.selection.chain import Chain, Urn
from steadfield.selection.credible import credible_sets
from steadfield.selection.working import Outcome, normal_scores
from steadfield.solvers.losses import Squares
from steadfield.solvers.rows import Rows


def test_the_vectorised_functions_agree_with_the_library():
    for x in np.geomspace(1e-200, 1e200, 101):
        assert _log(x) == pytest.approx(np.log(x), abs=1e-10)
    for x in np.linspace(-290, 290, 101):
        assert _exp(x) == pytest.approx(np.exp(x), rel=1e-9, abs=0)


@pytest.mark.parametrize("terms", [[0, 1, 2, 3], [0, 1, 1, 2, 2]])
def test_draws_follow_the_posterior_found_by_enumeration(terms):
    rng, n, terms = np.random.default_rng(3), 30, np.array(terms)
    X = rng.standard_normal((n, len(terms))) + rng.standard_normal((n, 1))
    y = 0.5 * X[:, 0] + 0.2 * X[:, 2] + rng.standard_normal(n)
    none, urn = np.empty(0, int), Urn(0.5, 0.3, 1.0, caution=1.0)
    chain = Chain(terms, terms.max() + 1, 1.0)
    chain.aim(linearise(X, Outcome(y, Squares(), Rows.plain(n), False), none), none, 0)
    values, basis = spectrum(X @ X.T)
    sizes = np.array([0, 0.01, 0.05])
    chain._use(Background(sizes, values, basis.T @ X, basis.T @ np.c_[y, y]))
    draws, prior = chain.run(urn, 3000, 0, np.iinfo(np.int64).max // 2), chain._filled(urn)

    total, inclusion, mean, background = 0, 0, 0, 0
    for levels in product(range(-1, len(prior.ridges)), repeat=terms.max() + 1):
        weight, seen = 1.0, []
        for term, level in enumerate(levels):
            if level >= 0:
                weight *= prior.rates[level] * (seen.count(level) + urn.seed)
                weight *= np.exp(prior.log_odds[prior.starts[term]] - prior.crowding * len(seen))
                weight /= prior.candidates - len(seen)
                seen.append(level)
        by_column = np.array(levels)[terms]
        slabs = np.where(by_column >= 0, 1 / prior.ridges[by_column], 0)
        for size, share in zip(sizes, (1, 0.5, 0.5), strict=True):
            covariance = np.eye(n) + (X * (slabs + size)) @ X.T
            solved = np.linalg.solve(covariance, y)
            mass = weight * share * np.linalg.det(covariance) ** -0.5 * (y @ solved / n) ** (-n / 2)
            total, inclusion = total + mass, inclusion + mass * (by_column >= 0)
            mean, background = mean + mass * slabs * (solved @ X), background + mass * (size > 0)
    assert chain.common == 1
    np.testing.assert_allclose(draws.inclusion, inclusion / total, atol=0.025)
    np.testing.assert_allclose(draws.means.mean(axis=0), mean / total, atol=0.015)
    assert np.mean(draws.backgrounds > 0) == pytest.approx(background / total, abs=0.025)


def test_only_residuals_that_are_not_gaussian_get_normal_scores():
    gaussian = np.random.default_rng(0).standard_normal(300)
    assert normal_scores(gaussian) is gaussian
    scores = normal_scores(np.exp(gaussian))
    assert stats.shapiro(scores).statistic > 0.999
    assert stats.spearmanr(scores, gaussian).statistic == pytest.approx(1)


def test_rivals_share_a_credible_set_and_separate_effects_do_not():
    rng = np.random.default_rng(0)
    first, others = rng.random(1000) < 0.6, rng.random((2, 1000)) < 0.85
    present, gram = np.column_stack([first, ~first, *others]), 0.1 * np.eye(4) + 0.9
    gram[:2, 2:] = gram[2:, :2] = 0
    sets = credible_sets(present, present.mean(axis=0), gram, np.arange(4))
    assert [list(members) for members in sets] == [[0, 1]]
