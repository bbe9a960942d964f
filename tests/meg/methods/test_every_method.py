import json
from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadfield.exceptions import InputError
from steadfield.meg import Noise, localize, methods
from steadfield.meg.evaluation.simulation import Source
from steadfield.meg.head import conductors

NAMES = methods.NAMES[1:]
SPARSE = ["lasso", "elastic_net", "sqrt_lasso", "ped", "mixed_norm"]


@pytest.fixture(scope="module")
def on_cortex(simulator, source, cortex):
    space = cortex["src"][1]
    vertex = np.linalg.norm(space["rr"] - source.position, axis=1).argmin()
    normal = Source(space["rr"][vertex], 8e-8 * space["nn"][vertex], np.hanning(10))
    return simulator.run([normal], trials=60, seed=1)


def distances_mm(result, positions):
    return 1000 * np.linalg.norm(result.positions[:, None] - positions, axis=2)


@pytest.mark.parametrize("name", NAMES)
def test_one_source_is_found_whatever_the_units_and_channel_order(inputs, recording, name):
    result = localize(*inputs, name, tmin=0)
    assert distances_mm(result, recording.positions)[0, 0] < (30 if name in NAMES[:2] else 15)
    assert result.goodness_of_fit > (0.5 if name == "dspm" else 0.8)
    assert isinstance(result.stc, mne.VolSourceEstimate)
    json.dumps(result.settings)

    epochs, forward, cov = (item.copy() for item in inputs)
    epochs = mne.EpochsArray(epochs.get_data() * 1e6, epochs.info, tmin=epochs.tmin, verbose=False)
    epochs.reorder_channels(epochs.ch_names[::-1])
    cov["data"], forward["sol"]["data"] = cov["data"] * 1e12, forward["sol"]["data"] * 1e-3
    other = localize(epochs, forward, cov, name, tmin=0)
    assert_allclose(other.positions, result.positions)
    assert_allclose(other.moments / 1e9, result.moments, atol=1e-4 * np.abs(result.moments).max())


@pytest.mark.parametrize("name", SPARSE)
def test_a_sparse_peak_carries_the_whole_source(inputs, source, name):
    result = localize(*inputs, name, tmin=0)
    assert_allclose(result.moments[0, :, 10], source.moment, atol=12e-9)


@pytest.mark.parametrize("name", [*SPARSE, "com_lasso"])
def test_noise_gives_an_empty_result_that_says_why(simulator, name):
    run = simulator.run([], samples=30, trials=20, seed=2)
    result = localize(run.epochs, run.forward, run.noise_cov, name)
    assert result.moments.shape == (0, 3, 30)
    assert "no source" in result.notes[-1]


@pytest.mark.parametrize("name", ["beamformer", *SPARSE, "com_lasso"])
def test_a_source_off_the_grid_is_found_in_almost_no_noise(simulator, source, name):
    run = simulator.run([source], noise=Noise(sensor_ft=1e-3), trials=30, seed=1)
    result = localize(run.epochs, run.forward, run.noise_cov, name)
    assert distances_mm(result, run.positions)[0, 0] < 15


def test_mixed_norm_allows_for_filtered_noise(simulator):
    run = simulator.run([], noise=Noise(lowpass_hz=8), samples=100, seed=2)
    assert not len(localize(run.evoked, run.forward, run.noise_cov, "mixed_norm").positions)


def test_only_the_beamformer_loses_two_correlated_sources(simulator, source):
    mirrored = replace(source, position=source.position * [-1, 1, 1])
    run = simulator.run([source, mirrored], trials=30, seed=4)
    for name in SPARSE:
        result = localize(run.evoked, run.forward, run.noise_cov, name)
        assert distances_mm(result, run.positions)[:2].min(axis=0).max() < 15
        assert result.peak_amplitudes[:2].min() > 30e-9
    result = localize(run.epochs, run.forward, run.noise_cov, "beamformer")
    nearest = result.problem.sources.tree.query(run.positions)[1]
    assert np.linalg.norm(result.currents[nearest], axis=1).max() < 10e-9


@pytest.mark.parametrize("name", SPARSE)
def test_a_deep_and_a_shallow_source_of_equal_field_are_both_found(simulator, source, name):
    deep = replace(source, position=np.array([-0.022, 0.0, 0.066]), time_course=np.arange(20) / 19)
    fields = [simulator.run([s], seed=0).evoked.data.std(axis=0).max() for s in (source, deep)]
    run = simulator.run([source, replace(deep, moment=deep.moment * fields[0] / fields[1])], seed=5)
    result = localize(run.evoked, run.forward, run.noise_cov, name)
    assert distances_mm(result, run.positions).min(axis=0).max() < 15


def test_the_lasso_is_optimal_with_fixed_orientations(recording, cortex):
    settings = methods.Lasso(penalty=0.2, loose=0)
    result = localize(recording.evoked, cortex, recording.noise_cov, settings, tmin=0)
    problem = result.problem
    gain = problem.gain * problem.column_scale()
    threshold = 0.2 * np.abs(gain.T @ problem.data).max()
    pull = gain.T @ problem.whitener @ result.residual.data
    signs = np.sign(result.stc.data)
    assert np.abs(pull).max() <= threshold * (1 + 1e-6)
    assert_allclose(pull[result.locations][signs != 0], threshold * signs[signs != 0], rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("loose", [0, 0.2, 1])
def test_surf_ori_does_not_change_the_vectors(on_cortex, cortex, name, loose):
    turned = mne.convert_forward_solution(cortex, surf_ori=True, use_cps=False, verbose=False)
    settings = methods.METHODS[name](loose=loose)
    plain, other = (
        localize(on_cortex.epochs, forward, on_cortex.noise_cov, settings)
        for forward in (cortex, turned)
    )
    assert_allclose(other.moments, plain.moments, atol=1e-3 * np.abs(plain.moments).max())


@pytest.mark.parametrize("name", NAMES)
def test_a_single_time_point(inputs, recording, name):
    data_cov = mne.compute_covariance(inputs[0], tmin=0, verbose="error")
    result = localize(*inputs, name, data_cov=data_cov, tmin=0.04, tmax=0.04)
    assert distances_mm(result, recording.positions)[0, 0] < 30


@pytest.mark.parametrize("name", ["com_lasso", "beamformer"])
def test_induced_activity_that_the_average_cancels_is_found(simulator, source, name):
    run = simulator.run([], samples=40, trials=40, seed=6)
    fields = conductors.point_fields(simulator.info, simulator.bem, None, source.position[None])
    waves = np.random.default_rng(0).standard_normal((40, 1, 40)) * np.sqrt(np.arange(40) / 19.5)
    data = run.epochs.get_data() + (fields[:, 0] @ source.moment)[:, None] * (waves - waves.mean(0))
    epochs = mne.EpochsArray(data, run.epochs.info, baseline=None, verbose=False)
    result = localize(epochs, run.forward, run.noise_cov, name)
    assert distances_mm(result, source.position[None])[0, 0] < 15
    if name == "com_lasso":
        sizes = np.linalg.norm(result.moments[0], axis=0)
        assert np.sqrt(np.mean(sizes**2)) == pytest.approx(50e-9, rel=0.15)
        assert sizes[-10:].mean() > 2 * sizes[:10].mean()


def test_methods_for_an_average_run_on_the_somatosensory_recording(real_data):
    folder = real_data / "somatosensory"
    with mne.use_log_level("error"):
        evoked = mne.read_evokeds(folder / "somato-ave.fif", "average")
        cov = mne.read_cov(folder / "somato-diag-cov.fif")
        sphere = mne.make_sphere_model((0, 0, 0.04), None)
    forward = conductors.volume_forward(evoked.info, sphere, spacing_mm=12)
    line = np.linspace([-58.2, 6.7, 98.8], [-24.5, -7.3, 112.6]) / 1000
    for name in ["minimum_norm", "dspm", "sloreta", *SPARSE]:
        result = localize(evoked, forward, cov, name, tmin=0.03, tmax=0.07)
        assert distances_mm(result, line)[0].min() < (30 if name == "dspm" else 15), name


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: methods.Lasso(penalty=30), "fraction"),
        (lambda: methods.MixedNorm(penalty="cv"), "auto"),
        (lambda: methods.ElasticNet(ridge=-1), "ridge"),
        (lambda: methods.DSPM(lambda2=0), "lambda2"),
        (lambda: methods.Beamformer(statistic="pseudo_t"), "control"),
        (lambda: methods.Simex(extrapolant="cubic"), "quadratic"),
    ],
)
def test_bad_settings_are_refused_when_they_are_made(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_an_average_is_refused_where_trials_are_needed(recording):
    for name in "beamformer", "com_lasso":
        with pytest.raises(InputError, match="Epochs, or give data_cov"):
            localize(recording.evoked, recording.forward, recording.noise_cov, name)
