import numpy as np
import pandas as pd
import pytest

import steadfield as sf
from steadfield.corrections.diagnostics import reliability, selection_conditions, sensitivity_curve
from steadfield.studies.designs import thesis_trial

ERROR = sf.AdditiveError(0.4)


def test_reliability_is_the_attenuation_of_the_slope():
    trial = thesis_trial(0, ERROR, n=20_000, p=5)
    W = pd.DataFrame(trial.W, columns=list("abcde")).assign(e=1.0)
    ratios = reliability(W, sf.AdditiveError({"b": 0.4}))
    assert ratios == pytest.approx([1, 1 / 1.4, 1, 1, np.nan], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_conditions_approach_their_population_values(correlation):
    W = thesis_trial(0, ERROR, n=100_000, p=5, correlation=correlation).W
    found = selection_conditions(W, [0, 0, 2, 0, 0], ERROR)
    assert found.irrepresentable == pytest.approx(correlation / 1.4, abs=0.015)
    assert found.corrected_irrepresentable == pytest.approx(correlation, abs=0.015)
    assert found.measurement_error == pytest.approx(correlation * 0.4 / 1.4**2, abs=0.01)


@pytest.mark.parametrize("l1_ratio", [0.7, 1])
def test_the_irrepresentable_condition_predicts_noise_free_recovery(l1_ratio):
    outcomes = set()
    for seed in range(30):
        X = thesis_trial(seed, n=30, p=40).X
        coef = np.append([1, -1, 1], np.zeros(37))
        holds = selection_conditions(X, coef, alpha=1e-3, l1_ratio=l1_ratio).irrepresentable < 1
        fit = sf.ElasticNet(1e-3, l1_ratio=l1_ratio).fit(X, X @ coef)
        outcomes.add((holds, (np.sign(fit.coef_) == coef).all()))
    assert outcomes == {(True, True), (False, False)}


def test_the_sensitivity_curve_runs_from_the_naive_fit_through_the_corrected_one():
    trial = thesis_trial(1, ERROR, p=50)
    model = sf.SparseRegression(ERROR, "ebic_r").fit(trial.W, trial.y)
    support = model.support_
    curve = sensitivity_curve(trial.W, trial.y, ERROR, support, factors=[0, 1])
    np.testing.assert_allclose(curve.coef, [model.naive_coef_[support], model.coef_[support]])
    np.testing.assert_allclose(curve.upper[1], model.conf_int()[support, 1])
    unknown = sensitivity_curve(trial.W, trial.y, sf.AdditiveError(1), support)
    assert unknown.factors[-1] == pytest.approx(0.4 * curve.largest_factor)


def test_a_support_that_cannot_be_refitted_is_refused():
    trial = thesis_trial(0, n=20, p=30)
    with pytest.raises(sf.InputError, match="smaller support"):
        sensitivity_curve(trial.W, trial.y, ERROR)
    with pytest.raises(sf.InputError, match="smaller support"):
        selection_conditions(trial.W, np.ones(30))
