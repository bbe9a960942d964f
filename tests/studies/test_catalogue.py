import numpy as np
import pytest
from sklearn.linear_model import ElasticNetCV

from steadfield.studies import monte_carlo
from steadfield.studies.catalogue import STUDIES
from steadfield.studies.designs import thesis_trial
from steadfield.studies.fits import standardise, tuned
from steadfield.studies.runner import run_study


@pytest.mark.parametrize(("method", "ratio"), [("lasso", 1.0), ("elastic_net", 0.5)])
def test_tuning_agrees_with_scikit_learn(method, ratio):
    trial = thesis_trial(0, p=60)
    columns, scales = standardise(trial.W)
    folds = [(np.flatnonzero(np.arange(100) % 10 != k), np.arange(k, 100, 10)) for k in range(10)]
    peer = ElasticNetCV(l1_ratio=ratio, eps=0.01, cv=folds, tol=1e-10)
    peer.fit(columns, trial.y / trial.y.std())
    ours = tuned(method, trial.W, trial.y)(trial.W, trial.y)
    np.testing.assert_allclose(ours, peer.coef_ * trial.y.std() / scales, atol=1e-6)


@pytest.mark.parametrize("name", ["additive", "multiplicative"])
def test_every_published_row_of_the_monte_carlo_tables_is_measured(name, monkeypatch):
    simex, study = monte_carlo.simex, STUDIES[name]
    monkeypatch.setattr(monte_carlo, "simex", lambda *a, **k: simex(*a, **k | {"n_draws": 1}))
    rows = [row for case in study.cases for row in study.trial(case, 0)]
    measured = {(method, level, key): m[key] for method, level, m in rows for key in m}
    assert set(study.published) <= set(measured)
    assert np.isfinite(list(measured.values())).all()
    assert measured["lasso", 0, "l1"] < 2 < measured["ridge", 0, "l1"]


def test_a_support_too_large_to_refit_keeps_the_naive_fit(monkeypatch):
    monkeypatch.setattr(monte_carlo, "tuned", lambda *_: lambda W, y: np.ones(500))
    monkeypatch.setattr(monte_carlo, "_simex", lambda *_, **__: np.ones(500))
    rows = {(method, level): row for method, level, row in STUDIES["additive"].trial("lasso", 0)}
    assert rows["lasso, post-sparse score", 0.2] == rows["lasso", 0.2]


def test_meg_lasso_finds_a_source_until_the_lead_field_is_wrong():
    errors = {level: row["bias"] for _, level, row in STUDIES["meg-error"].trial("lasso", 0)}
    assert errors[0] < 1 < 5 < errors[10]


def test_depth_weighting_moves_variance_to_the_lowest_slice():
    rows = STUDIES["meg-depth"].trial("lasso", 0)
    lowest = {method: row["percent_of_variance"] for method, level, row in rows if level == 1}
    assert lowest["lasso, depth-weighted"] > 2 * lowest["lasso, unweighted"]


@pytest.mark.parametrize(
    ("name", "wrong"),
    [("covariance-error", {"diagonal"}), ("naive-ridge", {"thesis"}), ("recovery-theorem", set())],
)
def test_formulas(name, wrong, tmp_path):
    table = run_study(STUDIES[name], tmp_path, repetitions=30)
    assert set(table.loc[table["status"] == "differs", "method"]) == wrong
    assert "matches" in set(table["status"])
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_efic_is_least_at_the_true_size():
    rows = STUDIES["selection-path"].trial("criteria", 0)
    assert [size for name, size, row in rows if name == "EFIC" and not row["above_the_least"]] == [
        5
    ]
