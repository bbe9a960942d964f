import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadfield import AdditiveError, InputError, MultiplicativeError
from steadfield.meg import ForwardError, Problem, localize, methods
from steadfield.meg.methods.blocks import columns_of, gain_in
from steadfield.meg.methods.corrections.entry_errors import StatedGain

KINDS = {"additive": AdditiveError, "multiplicative": MultiplicativeError, "pose": ForwardError}
COMBINATIONS = [
    (name, correction, kind)
    for name in methods.NAMES[1:]
    for correction in methods.METHODS[name].corrections
    for kind in KINDS
    if KINDS[kind] in methods.CORRECTIONS[correction].errors
    if kind != "pose" or name in ("lasso", "beamformer")
]
WINDOW = {"tmin": 0.028, "tmax": 0.048}


def quick(correction):
    return methods.Simex(n_draws=12) if correction == "simex" else correction


@pytest.fixture(scope="module")
def wrong(simulator, source):
    errors = {k: methods.relative_error(simulator.forward, 0.1, k) for k in list(KINDS)[:2]}
    errors["pose"] = ForwardError()
    return {
        kind: (simulator.run([source], error=error, trials=60, seed=7), error)
        for kind, error in errors.items()
    }


@pytest.mark.parametrize(("name", "correction", "kind"), COMBINATIONS)
def test_every_combination_finds_the_source(wrong, name, correction, kind):
    run, error = wrong[kind]
    inputs = run.epochs, run.forward, run.noise_cov
    result = localize(*inputs, name, quick(correction), error=error, **WINDOW)
    reach = 0.03 if name in ("minimum_norm", "dspm") else 0.015
    assert np.linalg.norm(result.positions[0] - run.positions[0]) < reach
    assert result.settings["correction"] == correction


@pytest.mark.parametrize("name", ["minimum_norm", "lasso"])
@pytest.mark.parametrize("correction", methods.CORRECTIONS)
def test_zero_error_gives_exactly_the_uncorrected_fit(inputs, name, correction):
    corrected = localize(*inputs, name, quick(correction), error=AdditiveError(0), **WINDOW)
    assert_array_equal(corrected.currents, localize(*inputs, name, **WINDOW).currents)


@pytest.mark.parametrize("correction", methods.CORRECTIONS)
def test_a_correction_undoes_attenuation(simulator, source, correction):
    """One column, so that selection plays no part: 50% error shrinks the current by a fifth."""
    point = {"rr": source.position[None], "nn": np.eye(3)[1:2]}
    grid = mne.setup_volume_source_space(pos=point, verbose="error")
    forward = mne.make_forward_solution(simulator.info, None, grid, simulator.bem, verbose="error")
    forward = mne.convert_forward_solution(forward, force_fixed=True, verbose="error")
    run, error = simulator.run([source], seed=8), methods.relative_error(forward, 0.5, "additive")
    rng, sizes = np.random.default_rng(0), []
    for _ in range(8):
        observed = forward.copy()
        observed["sol"]["data"] = error.perturb(forward["sol"]["data"].astype(float), 1.0, rng)
        inputs = run.evoked, observed, run.noise_cov, methods.Lasso(1e-3)
        results = localize(*inputs), localize(*inputs, quick(correction), error=error)
        sizes.append([result.moments[0, 1, 10] / source.moment[1] for result in results])
    naive, corrected = np.mean(sizes, axis=0)
    assert naive < 0.85
    assert corrected == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
def test_error_is_carried_through_whitening_turning_and_depth(recording, cortex, kind):
    """The stated excess of the Gram matrix is its mean excess over simulated errors."""
    rng = np.random.default_rng(0)
    forward = mne.convert_forward_solution(cortex, surf_ori=True, use_cps=False, verbose="error")
    cov = recording.noise_cov.copy()
    mixing = rng.standard_normal(cov.data.shape) * rng.uniform(0.2, 3, (len(cov.data), 1))
    cov["data"] = cov.data[0, 0] * (mixing @ mixing.T / len(mixing) + 0.1 * np.eye(len(mixing)))
    true = np.array(forward["sol"]["data"], float)
    levels = rng.uniform(0.05, 0.3, true.shape[1])
    error = KINDS[kind](levels * (np.mean(true**2, axis=0) if kind == "additive" else 1))
    locations, basis = np.array([40, 300]), rng.standard_normal((2, 3, 3))
    problem = Problem.from_mne(recording.evoked, forward, cov)
    exact = gain_in(basis, problem.gain[:, columns_of(locations, problem)])
    stated, seen, claimed = StatedGain.of(problem, error, locations), [], []
    for _ in range(1000):
        values = stated.error.perturb(stated.values, 1.0, rng)
        gain, excess = StatedGain(values, stated.error, stated.whitener, stated.turns).moments(
            basis
        )
        seen.append((gain - exact).T @ (gain - exact))
        claimed.append(excess)
    seen, claimed = np.mean(seen, axis=0), np.mean(claimed, axis=0)
    assert_allclose(claimed, seen, atol=0.04 * seen.max())


def test_simex_depends_on_neither_channel_order_nor_n_jobs(wrong):
    run, error = wrong["additive"]
    reordered = run.evoked.copy().reorder_channels(run.evoked.ch_names[::-1])
    first, second = (
        localize(data, run.forward, run.noise_cov, "lasso", methods.Simex(8, n_jobs=n), error=error)
        for data, n in ((run.evoked, 1), (reordered, 2))
    )
    assert_allclose(second.moments, first.moments, atol=1e-13)


def test_a_correction_keeps_to_the_selected_locations_unless_told_otherwise(wrong):
    run, error = wrong["additive"]
    inputs = run.evoked, run.forward, run.noise_cov, "lasso"
    selected = set(localize(*inputs).locations)
    assert set(localize(*inputs, quick("simex"), error=error).locations) == selected
    everywhere = methods.Simex(2, selected_only=False)
    assert set(localize(*inputs, everywhere, error=error).locations) > selected


@pytest.mark.parametrize(
    ("name", "correction", "error", "reason"),
    [
        ("auto", "simex", None, "fits a ForwardError itself"),
        ("auto", None, AdditiveError(1), "fits a ForwardError itself"),
        ("lasso", None, AdditiveError(1), "would ignore"),
        ("com_lasso", "simex", None, "takes no correction"),
        ("sqrt_lasso", "corrected", AdditiveError(1), "squared loss"),
        ("beamformer", "conditional_score", AdditiveError(1), "takes simex"),
        ("lasso", "conditional_score", MultiplicativeError(0.1), "derived for AdditiveError"),
        ("lasso", "corrected", None, "not ForwardError"),
        ("lasso", "simex", AdditiveError([1, 2]), "2 columns"),
        ("lasso", "simex", 0.1, "not float"),
        ("lars", None, None, "minimum_norm"),
    ],
)
def test_a_senseless_combination_is_refused_with_the_reason(
    inputs, name, correction, error, reason
):
    with pytest.raises(InputError, match=reason):
        localize(*inputs, name, correction, error=error)
