from dataclasses import replace

import mne
import numpy as np
import pytest
from mne.transforms import Transform

from steadfield.meg import Auto, ForwardError, Noise, Source, earth_movers_distance, localize
from steadfield.meg.head import conductors, template
from steadfield.meg.head.pose import moved
from steadfield.meg.result.result import CHI2_95

BUMP = np.exp(-0.5 * np.linspace(-4, 4, 60) ** 2)
EXACT = ForwardError(0, 0, 0)


def solve(case, **options):
    return localize(case.evoked, case.forward, case.noise_cov, **options)


def distance_mm(result, case):
    return 1e3 * earth_movers_distance(
        result.positions, result.moments, case.positions, case.moments
    )


def test_pose_and_gains_are_recovered_with_the_sources(head):
    case = head.run(head.random_sources(3, 80, seed=1), error=ForwardError(3, 2, 0.05), seed=1)
    result = solve(case, bem=head.bem, error=ForwardError(3, 2))
    assert len(result.positions) == 3
    found = result.calibration
    assert found.gain_level == pytest.approx(0.05, rel=0.2)
    assert np.std((found.gains - case.gains) / found.gains_sd) == pytest.approx(1, abs=0.3)
    assert np.all(np.abs(found.translation_mm - 1e3 * case.pose[:3]) < 3 * found.translation_sd_mm)
    assert np.all(found.translation_sd_mm < 0.8 * found.translation_prior_mm)
    assert distance_mm(solve(case, error=EXACT), case) > 2 * distance_mm(result, case)


def test_an_exact_pose_is_not_corrected_away(head):
    cases = [head.run(head.random_sources(1, seed=seed), seed=seed) for seed in range(3)]
    assert np.mean([distance_mm(solve(case), case) for case in cases]) < 1.5
    error = ForwardError(0, 0, 0.05)
    cases = [head.run(head.random_sources(1, 80, seed=s), error=error, seed=s) for s in range(3)]
    assert np.mean([distance_mm(solve(case), case) for case in cases]) < 1.4


def test_rotation_in_a_sphere_is_uncertainty_and_never_a_correction():
    info = template.sensor_info()
    info["dev_head_t"]["trans"][:3, 3] = [0, 0.006, 0.015]
    sphere = mne.make_sphere_model((0, 0, 0), 0.08)
    place, turn = np.array([0.03, 0.0, 0.045]), np.array([0, 0, 0, 0.03, 0.03, 0])
    field = conductors.point_fields(
        moved(info, info["dev_head_t"]["trans"], turn), sphere, None, place[None]
    )
    data = np.outer(field[:, 0, 1], 8e-8 * BUMP) + np.random.default_rng(0).normal(
        0, 1e-14, (274, 60)
    )
    forward = conductors.volume_forward(info, sphere, spacing_mm=12)
    result = localize(mne.EvokedArray(data, info), forward, mne.make_ad_hoc_cov(info), bem=sphere)
    np.testing.assert_allclose(result.calibration.rotation_deg, 0, atol=0.1)
    np.testing.assert_allclose(result.calibration.rotation_sd_deg, 1.5, rtol=0.05)
    miss = result.positions[0] - place
    assert np.linalg.norm(miss) > 0.001
    assert miss @ np.linalg.solve(result.position_cov[0], miss) < CHI2_95


def test_regions_cover_the_truth_and_shrink(ball):
    error, misses = ForwardError(), []
    for seed in range(20):
        case = ball.run(ball.random_sources(1, 40, samples=30, seed=seed), error=error, seed=seed)
        result = solve(case, error=error)
        miss = result.positions[0] - case.positions[0]
        misses.append(miss @ np.linalg.solve(result.position_cov[0], miss))
    assert 1.5 < np.mean(misses) < 4.5  # chi-square with three degrees of freedom

    def size(amplitude, error):
        case = ball.run(ball.random_sources(1, amplitude, seed=0), seed=0)
        return solve(case, error=error).region_axes[0].prod()

    assert size(20, error) > size(80, error) > size(80, ForwardError(0.5, 0.4)) > size(80, EXACT)


@pytest.mark.parametrize("noise", [Noise(), Noise(4, 20, lowpass_hz=40, covariance_samples=20000)])
def test_noise_alone_gives_a_valid_empty_result(ball, noise):
    for seed in range(4):
        result = solve(ball.run([], noise=noise, baseline_samples=100 * (seed % 2), seed=seed))
        assert result.positions.shape == (0, 3)
    assert result.moments.shape == (0, 3, 225)
    assert (result.dipoles, result.goodness_of_fit, result.stc.data.any()) == ([], 0, False)
    assert "No source stands out" in result.selection.reason
    np.testing.assert_array_equal(result.residual.data, result.measured.data)


def test_units_and_channel_order_do_not_matter(ball):
    case = ball.run(
        ball.random_sources(2, seed=2), error=ForwardError(), baseline_samples=40, seed=2
    )
    expected = solve(case)
    names = list(np.random.default_rng(0).permutation(case.evoked.ch_names))
    evoked, forward = case.evoked.copy().reorder_channels(names), case.forward.copy()
    evoked.data *= 1e6
    forward["sol"]["data"] = forward["sol"]["data"] * 1e-3
    cov = mne.Covariance(case.noise_cov.data * 1e12, case.noise_cov.ch_names, [], [], 1000)
    result = localize(evoked, forward, cov)
    np.testing.assert_allclose(result.positions, expected.positions, atol=1e-6)
    np.testing.assert_allclose(result.moments / 1e9, expected.moments, atol=1e-11)


@pytest.mark.parametrize("step", [1, 3])
def test_a_weak_source_is_found_with_a_single_trial_covariance(ball, step):
    case = ball.run(ball.random_sources(1, 12, seed=3), trials=100, seed=3)
    evoked = mne.EvokedArray(case.evoked.data[:, ::step], case.evoked.info, nave=100)
    result = localize(evoked, case.forward, case.noise_cov)
    assert len(result.positions) == 1
    assert distance_mm(result, case) < 10


def test_deep_and_shallow_sources_of_equal_signal_are_both_found(ball):
    deep = Source(np.array([-0.02, 0.0, 0.065]), np.array([0, 1e-7, 0]), BUMP)
    shallow = Source(np.array([0.05, 0.02, 0.09]), np.array([0, 1.5e-8, 0]), np.roll(BUMP, 12))
    case = ball.run([deep, shallow], seed=0)
    np.testing.assert_allclose(solve(case).positions, case.positions, atol=0.005)


def test_perfectly_correlated_sources_are_told_apart(ball):
    case = ball.run(ball.random_sources(3, 40, correlation=1, seed=5), seed=5)
    result = solve(case)
    assert len(result.positions) == 3
    assert distance_mm(result, case) < 6


@pytest.mark.parametrize("samples", [slice(None), slice(30, 31)], ids=["window", "one sample"])
def test_noise_free_data_give_the_source_exactly(ball, samples):
    place = np.array([0.041, 0.013, 0.087])
    source = Source(place, np.cross(place - ball.bem["r0"], [1e-7, 3e-7, 0]), BUMP[samples])
    case = ball.run([source], noise=Noise(sensor_ft=0))
    result = localize(case.evoked, case.forward, mne.make_ad_hoc_cov(ball.info))
    np.testing.assert_allclose(result.positions, case.positions, atol=2e-5)
    np.testing.assert_allclose(result.moments, case.moments, atol=2e-3 * np.abs(case.moments).max())
    assert result.goodness_of_fit > 0.9999


def test_a_rotating_source_is_one_source(ball):
    place = ball.bem["r0"] + [0, 0, 0.055]
    parts = [Source(place, 4e-8 * np.eye(3)[axis], np.roll(BUMP, 15 * axis)) for axis in (0, 1)]
    case = ball.run(parts, seed=0)
    np.testing.assert_allclose(solve(case).moments, [case.moments.sum(axis=0)], atol=6e-9)


def test_eeg_is_localised_without_a_pose(cap):
    case = cap.run(cap.random_sources(2, 40, depth_mm=(20, 45), seed=0), seed=0)
    result = solve(case, bem=cap.bem)
    assert len(result.positions) == 2
    assert distance_mm(result, case) < 4
    assert not result.calibration.translation_prior_mm.any()


def test_a_source_space_of_one_location(ball):
    case = ball.run(ball.random_sources(1, seed=0), seed=0)
    src = mne.setup_volume_source_space(pos={"rr": case.positions, "nn": np.eye(3)[:1]})
    forward = mne.make_forward_solution(ball.info, None, src, ball.bem)
    assert distance_mm(solve(replace(case, forward=forward)), case) < 3


def test_the_limit_on_sources_is_reported(ball):
    result = solve(ball.run(ball.random_sources(2, 40, seed=0), seed=0), method=Auto(max_sources=1))
    assert len(result.positions) == 1
    assert any("limit of 1" in doubt for doubt in result.doubts)


def test_holding_sources_on_the_grid(ball):
    result = solve(ball.run(ball.random_sources(1, seed=0), seed=0), method=Auto(off_grid=False))
    np.testing.assert_allclose(
        result.positions, ball.forward["source_rr"][result.locations], atol=1e-6
    )


@pytest.mark.parametrize(
    ("kind", "conversion", "loose"),
    [
        ("surface", {}, 1.0),
        ("surface", {"surf_ori": True}, 1.0),
        ("surface", {}, 0.2),
        ("surface", {}, 0.0),
        ("surface", {"force_fixed": True}, 1.0),
        ("mixed", {}, 1.0),
        ("mixed", {"surf_ori": True}, 0.2),
    ],
)
def test_cortical_sources_come_back_as_mne_objects(ball, cortex, kind, conversion, loose):
    src = cortex
    if kind == "mixed":
        volume = mne.setup_volume_source_space(pos=10.0, sphere=(0, -0.03, 0.01, 0.025))
        volume[0]["subject_his_id"] = "toy"
        src = cortex + volume
    forward = mne.make_forward_solution(ball.info, Transform("head", "mri"), src, ball.bem)
    # Of the upper vertices on the right, the one that MEG sees best.
    right = forward["src"][1]
    lever = np.linalg.norm(np.cross(right["rr"] - ball.bem["r0"], right["nn"]), axis=1)
    vertex = np.argmax(lever * (right["rr"][:, 2] > 0.07))
    case = ball.run([Source(right["rr"][vertex], 8e-8 * right["nn"][vertex], BUMP)], seed=0)
    case = replace(case, forward=mne.convert_forward_solution(forward, **conversion))
    result = solve(case, method=Auto(loose=loose))

    assert (
        type(result.stc) is {"surface": mne.SourceEstimate, "mixed": mne.MixedSourceEstimate}[kind]
    )
    assert [list(part) for part in result.stc.vertices[:2]] == [[], [vertex]]
    assert abs((result.positions[0] - right["rr"][vertex]) @ right["nn"][vertex]) < 1e-4
    # MNE's own forward step, from our vectors, gives the data back.
    field = forward["sol"]["data"].reshape(306, -1, 3)[:, result.locations[0]]
    explained = field @ result.vector_stc.data[0]
    truth = field @ case.moments[0]
    assert np.linalg.norm(explained - truth) < 0.15 * np.linalg.norm(truth)
    np.testing.assert_allclose(result.dipoles[0].amplitude, np.abs(result.stc.data[0]), rtol=1e-5)
