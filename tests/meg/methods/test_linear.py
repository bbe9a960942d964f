from dataclasses import replace

import mne
import numpy as np
import pytest
from mne.beamformer import apply_lcmv, apply_lcmv_cov, make_lcmv
from mne.minimum_norm import apply_inverse, make_inverse_operator
from numpy.testing import assert_allclose

from steadfield.exceptions import InputError
from steadfield.meg import Problem, localize, methods

KINDS = {"MNE": methods.MinimumNorm, "dSPM": methods.DSPM, "sLORETA": methods.SLORETA}


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="module")
def epochs(recording):
    return recording.epochs.copy().apply_baseline((None, -0.004), verbose="error")


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-6 * np.abs(theirs).max())


def whitened_depth(exponent):
    return {"exp": exponent, "limit": None, "limit_depth_chs": "whiten", "combine_xyz": "fro"}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("depth", [0, 0.8])
def test_minimum_norms_agree_with_mne(recording, epochs, name, depth):
    evoked, forward, cov = epochs.average(), recording.forward, recording.noise_cov
    weighting = whitened_depth(depth) if depth else None
    inverse = make_inverse_operator(evoked.info, forward, cov, depth=weighting)
    ours = localize(evoked, forward, cov, KINDS[name](lambda2=1 / 9, depth=depth))
    assert_close(ours.stc.data, apply_inverse(evoked, inverse, 1 / 9, name).data)


@pytest.mark.parametrize("loose", [0, 0.2])
def test_constrained_orientations_agree_with_mne(recording, epochs, cortex, loose):
    evoked, cov = epochs.average(), recording.noise_cov
    inverse = make_inverse_operator(evoked.info, cortex, cov, loose=loose, depth=None)
    ours = localize(evoked, cortex, cov, methods.DSPM(0.1, loose=loose))
    assert isinstance(ours.stc, mne.SourceEstimate)
    assert_close(ours.stc.data, apply_inverse(evoked, inverse, 0.1, "dSPM").data)


def test_a_prior_reproduces_mnes_default_on_a_real_recording(real_data):
    evoked = mne.read_evokeds(real_data / "sample" / "sample-ave.fif", 0, baseline=(None, 0))
    evoked.pick("meg").drop_channels(["MEG 2443"])
    cov = mne.read_cov(real_data / "sample" / "sample-cov.fif")
    grid = mne.setup_volume_source_space(pos=20.0, sphere=(0, 0, 0.045, 0.07), exclude=15)
    forward = mne.make_forward_solution(
        evoked.info, None, grid, mne.make_sphere_model(head_radius=None)
    )
    inverse = make_inverse_operator(evoked.info, forward, cov)
    settings = methods.DSPM(1 / 9, depth=0, prior=inverse["depth_prior"]["data"])
    assert_close(
        localize(evoked, forward, cov, settings).stc.data, apply_inverse(evoked, inverse).data
    )


def test_the_fit_of_a_long_window_is_the_field_of_its_currents(simulator):
    run = simulator.run([], samples=200, seed=0)
    result = localize(run.evoked, run.forward, run.noise_cov, methods.MinimumNorm(0.1))
    assert_close(result.fitted.data, run.forward["sol"]["data"] @ result.currents.reshape(-1, 200))


def test_gcv_minimises_its_definition(recording, inputs):
    problem = Problem.from_mne(*inputs, tmin=0)
    gram = problem.gain @ problem.gain.T
    gram *= len(gram) / np.trace(gram)

    def score(lambda2):
        rest = np.eye(len(gram)) - gram @ np.linalg.inv(gram + lambda2 * np.eye(len(gram)))
        return np.sum((rest @ problem.data) ** 2) / np.trace(rest) ** 2

    chosen = localize(*inputs, methods.MinimumNorm("gcv", 0), tmin=0).settings["lambda2"]
    assert score(chosen) < min(score(chosen * 1.5), score(chosen / 1.5))


def test_the_beamformer_agrees_with_mne(recording, epochs):
    evoked, forward, cov = epochs.average(), recording.forward, recording.noise_cov
    data_cov = mne.compute_covariance(epochs, tmin=0)
    options = {"noise_cov": cov, "pick_ori": "max-power", "reduce_rank": True}
    filters = make_lcmv(evoked.info, forward, data_cov, weight_norm="unit-noise-gain", **options)
    theirs = np.abs(apply_lcmv(evoked.copy().crop(0), filters).data) * np.sqrt(evoked.nave)
    settings = methods.Beamformer(reg=0.05)
    given = localize(evoked, forward, cov, settings, data_cov=data_cov, tmin=0)
    assert_close(np.abs(given.stc.data), theirs)
    assert_close(np.abs(localize(epochs, forward, cov, settings, tmin=0).stc.data), theirs)
    assert_close(given.pseudo_z, apply_lcmv_cov(data_cov, filters).data[:, 0])


def test_unit_gain_agrees_with_mne(recording, epochs, cortex):
    fixed = mne.convert_forward_solution(cortex, force_fixed=True, use_cps=False)
    fixed["sol"]["data"] = fixed["sol"]["data"].astype(float)
    evoked, data_cov = epochs.average(), mne.compute_covariance(epochs)
    filters = make_lcmv(evoked.info, fixed, data_cov, 0.05, recording.noise_cov, weight_norm=None)
    settings = methods.Beamformer(0.05, statistic="unit_gain")
    ours = localize(evoked, fixed, recording.noise_cov, settings, data_cov=data_cov)
    assert_close(ours.stc.data, apply_lcmv(evoked, filters).data)


def test_standard_errors_agree_with_simulation(simulator, source, recording):
    """Appendix A: a constant source, with the covariance estimated from the same samples."""
    place = recording.forward["source_rr"]
    place = place[np.linalg.norm(place - source.position, axis=1).argmin()]
    steady = replace(source, position=place, moment=source.moment / 5, time_course=np.ones(600))
    run = simulator.run([steady], trials=12, seed=3)
    epochs = mne.EpochsArray(run.epochs.get_data(), run.epochs.info)
    samples = np.hstack(epochs.get_data())
    data_cov = mne.Covariance(samples @ samples.T / 7200, epochs.ch_names, [], [], 7200)
    result = localize(epochs, run.forward, run.noise_cov, "beamformer", data_cov=data_cov)
    assert_allclose(result.positions[0], place)
    spread = np.linalg.norm(result.moments[0], axis=0).std()
    assert spread == pytest.approx(result.moment_errors[0], rel=0.1)


def test_pseudo_t_is_the_difference_in_power_over_twice_the_noise(recording, epochs, source):
    forward, cov = recording.forward, recording.noise_cov
    settings = methods.Beamformer(0.05, control=(-0.08, -0.004))
    result = localize(epochs, forward, cov, settings, tmin=0)
    assert np.linalg.norm(result.positions[0] - source.position) < 0.015
    active = mne.compute_covariance(epochs, tmin=0)
    control = mne.compute_covariance(epochs, tmin=-0.08, tmax=-0.004)
    options = {"pick_ori": "max-power", "reduce_rank": True, "weight_norm": "unit-noise-gain"}
    filters = make_lcmv(epochs.info, forward, active + control, noise_cov=cov, **options)
    powers = [apply_lcmv_cov(window, filters).data * 599 / 600 for window in (active, control)]
    assert_close(result.stc.data[:, :1], (powers[0] - powers[1]) / 2)


def test_a_channel_that_is_bad_only_in_data_cov_is_dropped(recording, epochs):
    data_cov, name = mne.compute_covariance(epochs), epochs.ch_names[3]
    others = recording.forward, recording.noise_cov, "beamformer"
    dropped = localize(epochs.average().drop_channels(name), *others, data_cov=data_cov)
    data_cov["bads"], evoked = [name], epochs.average()
    assert_close(localize(evoked, *others, data_cov=data_cov).stc.data, dropped.stc.data)
    assert not evoked.info["bads"]


def test_unusable_covariances_and_windows_are_refused(inputs, epochs):
    with pytest.raises(InputError, match="singular"):
        localize(*inputs, methods.Beamformer(reg=0), tmin=0, tmax=0.004)
    with pytest.raises(InputError, match="seconds"):
        localize(*inputs, methods.Beamformer(control=(-100, -4)))
    data_cov = mne.compute_covariance(epochs)
    with pytest.raises(InputError, match="diagonal"):
        localize(*inputs, "beamformer", data_cov=data_cov.copy().as_diag())
    with pytest.raises(InputError, match="Epochs"):
        localize(
            epochs.average(), *inputs[1:], methods.Beamformer(control=(-0.1, 0)), data_cov=data_cov
        )
