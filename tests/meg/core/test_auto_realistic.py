"""Small, seeded imitations of what real recordings do to a localiser."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadfield.meg import Auto, ForwardError, Noise, Source, localize
from steadfield.meg.head import conductors
from steadfield.meg.result.result import CHI2_95

SFREQ = 200.0
TIMES = np.arange(-40, 81) / SFREQ
PLACE = np.array([0.035, 0.0, 0.085])


def bump(latency=0.15, width=0.02):
    return np.exp(-0.5 * ((TIMES - latency) / width) ** 2)


def field(maker, place=PLACE, moment=(0.3, 1, 0.2), conductor=None):
    """A dipole's map, scaled to a root mean square of one in the sensors' own units."""
    places = np.atleast_2d(place)
    values = conductors.point_fields(maker.info, conductor or maker.bem, None, places).sum(axis=1)
    values = values @ moment
    values = values - values.mean() * ("eeg" in maker.info)
    return values / np.sqrt(np.mean((values / units(maker)) ** 2))


def units(maker):
    sizes = {"mag": 1e-13, "grad": 3e-12, "eeg": 1e-5}
    return np.array([sizes[kind] for kind in maker.info.get_channel_types()])


def background(maker, trials, seed):
    """Trials of unit size: drifting 1/f activity of uneven strength, alpha, and sensor noise."""
    rng = np.random.default_rng(seed)
    gain = maker.forward["sol"]["data"] / units(maker)[:, None]
    gain = gain[:, rng.choice(gain.shape[1], 150)] * rng.lognormal(0, 0.8, 150)
    hertz = np.fft.rfftfreq(512, 1 / SFREQ)
    spectra = np.tile(1 / np.maximum(hertz, 0.4) ** 0.6, (150, 1))
    spectra[:3] += 5 * np.exp(-((hertz - 10) ** 2))
    white = np.fft.rfft(rng.standard_normal((trials, 150, 512), np.float32))
    brain = gain @ np.fft.irfft(white * spectra * (hertz < 40))[..., : len(TIMES)]
    brain /= (brain - brain[..., :40].mean(axis=2, keepdims=True)).std()
    return (brain + 0.1 * rng.standard_normal(brain.shape)) * units(maker)[:, None]


def epochs(maker, trials):
    info = mne.create_info(maker.info.ch_names, SFREQ, maker.info.get_channel_types())
    for target, channel in zip(info["chs"], maker.info["chs"], strict=True):
        target.update(loc=channel["loc"], coil_type=channel["coil_type"])
    info["dev_head_t"] = maker.info["dev_head_t"]
    return mne.EpochsArray(trials, info, tmin=TIMES[0], baseline=(None, 0))


def solve(maker, trials, route="average", method="auto", **options):
    recording = epochs(maker, trials)
    covariance = mne.compute_covariance(recording, tmax=0) if route == "covariance" else None
    recording = recording if route == "trials" else recording.average()
    return localize(recording, maker.forward, covariance, method, **{"tmin": 0} | options)


def miss_mm(result, place=PLACE):
    return 1e3 * np.linalg.norm(result.positions - place, axis=1).min()


def inside(result, place=PLACE):
    miss = result.positions[0] - place
    return miss @ np.linalg.solve(result.position_cov[0], miss) < CHI2_95


ROUTES = pytest.mark.parametrize("route", ["trials", "covariance", "average"])


@ROUTES
def test_drifting_lumpy_background_gives_no_source(cap, route):
    results = [solve(cap, background(cap, 20, seed), route) for seed in range(20)]
    assert sum(result.outcome != "no response" for result in results) <= 1


def test_nor_does_it_when_the_baseline_was_cut_off(cap):
    found = 0
    for seed in range(20):
        recording = epochs(cap, background(cap, 20, seed))
        covariance = mne.compute_covariance(recording, tmax=0)
        found += len(localize(recording.average().crop(0), cap.forward, covariance).positions) > 0
    assert found <= 2


@pytest.mark.parametrize("method", ["lasso", "sqrt_lasso", "mixed_norm"])
def test_sparse_methods_use_the_same_noise(cap, method):
    for seed in range(3):
        assert solve(cap, background(cap, 20, seed), method=method).outcome == "no response"
    trials = background(cap, 20, 0) + np.outer(2 * field(cap), bump())
    assert miss_mm(solve(cap, trials, method=method)) < 20


@pytest.mark.parametrize("method", ["sloreta", "minimum_norm"])
def test_linear_methods_fit_a_smooth_response(cap, method):
    trials = background(cap, 40, 0) + np.outer(1.5 * field(cap, [0, 0.01, 0.06]), bump(0.2, 0.06))
    assert solve(cap, trials, "trials", method).peak_goodness_of_fit > 0.8


@ROUTES
def test_a_large_smooth_slow_response_is_explained(cap, route):
    places = [[0.03, -0.02, 0.08], [-0.03, -0.02, 0.08], [0, 0.04, 0.08], [0, 0.01, 0.05]]
    maps = np.array([field(cap, place, (0, 0.2, 1)) for place in places]).T
    waves = np.array([bump(0.25 + 0.02 * index, 0.12) for index in range(4)]) * (TIMES > 0)
    result = solve(cap, background(cap, 40, 1) + 0.25 * maps @ waves, route)
    assert result.outcome == "sources"
    assert result.peak_goodness_of_fit > 0.8


@pytest.mark.parametrize("route", ["covariance", "average"])
def test_a_spike_is_found_though_the_baseline_holds_others(cap, route):
    rng = np.random.default_rng(0)
    waves = [bump(0.05, 0.01) + bump(rng.uniform(-0.3, -0.03), 0.01) for _ in range(20)]
    trials = background(cap, 20, 2) + 5 * field(cap)[:, None] * np.array(waves)[:, None]
    result = solve(cap, trials, route)
    assert miss_mm(result) < 8
    assert result.peak_goodness_of_fit > 0.9


def lumpy_error(cap, rng):
    """Heavy tails on single channels, and small fields as if from holes in the skull."""
    holes = [PLACE + 0.02 * rng.standard_normal(3) for _ in range(4)]
    holes = [
        cap.bem["r0"] + 0.075 * (h - cap.bem["r0"]) / np.linalg.norm(h - cap.bem["r0"])
        for h in holes
    ]
    spikes = rng.standard_t(2.5, 64)
    error = sum(field(cap, hole, rng.standard_normal(3)) for hole in holes) / 3
    return 0.15 * (error + units(cap) * spikes / spikes.std())


def test_a_rough_lumpy_misfit_neither_moves_nor_multiplies_a_strong_source(cap):
    misses, counts = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        signal = np.outer(field(cap) + lumpy_error(cap, rng), bump())
        # Channels' filters differ, so some of the map arrives a little late.
        signal += np.outer(0.4 * lumpy_error(cap, rng), bump(0.16) - bump(0.14))
        result = solve(cap, background(cap, 1, seed) + 300 * signal)
        assert inside(result)
        misses.append(1e3 * np.linalg.norm(result.positions[0] - PLACE))
        counts.append(len(result.positions))
    assert np.mean(misses) < 8
    assert sum(counts) <= 9


def test_a_channel_far_out_is_discounted(cap):
    wrong = field(cap)
    wrong[np.abs(wrong).argmax()] *= -1
    result = solve(cap, background(cap, 1, 0) + 300 * np.outer(wrong, bump()))
    assert len(result.positions) == 1
    assert miss_mm(result) < 2
    assert "Discounted" in result.notes[-1]


EYES = np.array([[-0.031, 0.078, -0.008], [0.031, 0.078, -0.008]])


def outside_field(ball, places, moment):
    return field(ball, places, moment, mne.make_sphere_model((0, 0.01, 0.02), None))


@ROUTES
def test_blinks_are_reported_as_such_beside_a_source(ball, route):
    trials = background(ball, 30, 3) + np.outer(field(ball), bump(0.12))
    trials[::3] += np.outer(8 * outside_field(ball, EYES, (0, 0.3, 1)), bump(0.2, 0.05))
    result = solve(ball, trials, route)
    assert len(result.positions) == 1
    assert miss_mm(result) < 10
    assert result.artefacts[0].region == "eyes"
    assert any("from the eyes" in note for note in result.notes)


def test_a_response_from_the_jaw_alone_is_unexplained_and_named(ball):
    jaw = outside_field(ball, [0.045, 0.035, -0.05], (0.2, 1, 0.4))
    result = solve(ball, background(ball, 10, 0) + np.outer(5 * jaw, bump()))
    assert (result.outcome, len(result.positions)) == ("unexplained", 0)
    assert "outside the brain (right jaw" in result.warning
    assert result.notes[0] == result.warning


def test_a_frontal_source_is_not_taken_for_the_eyes(ball):
    place = np.array([0.02, 0.075, 0.04])
    signal = np.outer(2 * field(ball, place, (1, -0.3, 0)), bump())
    result = solve(ball, background(ball, 30, 0) + signal)
    assert not result.artefacts
    assert miss_mm(result, place) < 8


@pytest.mark.parametrize("method", ["auto", "lasso"])
def test_shuffled_channels_are_unexplained_and_give_no_source(cap, method):
    trials = background(cap, 20, 0) + np.outer(4 * field(cap), bump())
    result = solve(cap, trials[:, np.random.default_rng(0).permutation(64)], method=method)
    assert (result.outcome, len(result.positions)) == ("unexplained", 0)
    assert ("names, order and positions" in result.warning) == (method == "auto")


def test_a_jump_on_one_channel_is_named(cap):
    trials = background(cap, 4, 0) + np.outer(4 * field(cap), bump(0.3))
    trials[:, 9] += 35 * units(cap)[9] * bump(0.1, 0.003)
    result = solve(cap, trials)
    assert miss_mm(result) < 10
    assert result.outcome == "unexplained"
    assert "lies on E9;" in result.warning


def test_weak_sources_are_found_by_their_waveform_and_get_a_probability(ball):
    results = [
        solve(ball, background(ball, 40, seed) + np.outer(0.08 * field(ball), bump()), "trials")
        for seed in range(4)
    ]
    assert [len(result.positions) for result in results] == [1] * 4
    assert all(inside(result) and 0.5 < result.probabilities[0] <= 1 for result in results)


def test_a_covariance_from_too_few_samples_is_mended(ball):
    signal = np.outer(0.6 * field(ball), bump())
    results = [solve(ball, background(ball, 8, seed) + signal, "covariance") for seed in range(4)]
    assert all("so it was regularised" in " ".join(result.notes) for result in results)
    assert max(miss_mm(result) for result in results) < 8
    assert sum(len(result.positions) for result in results) <= 6


def test_time_courses_are_signed_and_true_to_size(ball):
    wave = bump(0.1) - 0.6 * bump(0.2, 0.03)
    moment = 6e-8 * np.cross(PLACE - ball.bem["r0"], [1, 1, 0]) / 0.06
    signal = conductors.point_fields(ball.info, ball.bem, None, PLACE[None])[:, 0] @ moment
    result = solve(ball, background(ball, 40, 0) + np.outer(signal, wave), "trials")
    size = np.linalg.norm(moment)
    np.testing.assert_allclose(result.directions, [moment / size], atol=0.1)
    np.testing.assert_allclose(result.time_courses, [size * wave[40:]], atol=0.12 * size)
    assert result.extents.tolist() == [0]


def test_a_broad_patch_gets_an_extent(head):
    place, moment = np.array([0.03, 0.01, 0.085]), np.array([0, 3e-7, 0])
    case = head.run([Source(place, moment, bump(), radius_mm=18)], seed=0)
    result = localize(case.evoked, case.forward, case.noise_cov)
    assert result.extents.tolist() == [pytest.approx(0.018, abs=0.004)]
    assert miss_mm(result, place) < 2


def test_a_sphere_with_the_wrong_centre_does_not_move_the_sensors(ball):
    true = replace(ball, true_bem=mne.make_sphere_model(ball.bem["r0"] + [0, -0.006, 0.01], None))
    case = true.run(ball.random_sources(3, 60, seed=4), noise=Noise(), seed=4)
    result = localize(case.evoked, case.forward, case.noise_cov)
    assert len(result.positions) == 3
    assert np.linalg.norm(result.calibration.translation_mm) < 3
    assert max(miss_mm(result, place) for place in case.positions) < 4


def test_a_turned_cap_widens_the_region_as_stated(cap):
    trials = background(cap, 20, 0) + np.outer(10 * field(cap), bump())
    loose, tight = (solve(cap, trials, error=ForwardError(electrode_mm=mm)) for mm in (15, 0))
    assert loose.region_axes[0].prod() > 1.5 * tight.region_axes[0].prod()


@pytest.mark.parametrize("count", [1, 3])
def test_a_given_number_of_sources_is_returned(cap, count):
    other = np.array([-0.04, 0.02, 0.07])
    signal = np.outer(3 * field(cap), bump(0.1)) + np.outer(2 * field(cap, other), bump(0.25))
    result = solve(cap, background(cap, 30, 0) + signal, "trials", Auto(n_sources=count))
    assert len(result.positions) == count
    assert np.linalg.norm(result.positions[0] - PLACE) < 0.012
    assert (result.probabilities > 0.5).tolist() == [True, True, False][:count]


def test_more_sources_than_the_data_support_are_refused(cap):
    with pytest.raises(ValueError, match="at most 10 sources"):
        solve(cap, background(cap, 4, 0), method=Auto(n_sources=11))


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1e6]), st.sampled_from(["trials", "average"]))
def test_units_and_channel_order_change_nothing_in_real_noise(cap, seed, factor, route):
    recording = epochs(cap, background(cap, 12, seed) + np.outer(2 * field(cap), bump()))
    recording = recording if route == "trials" else recording.average()
    other = recording.copy().apply_function(lambda values: factor * values)
    other.reorder_channels(list(np.random.default_rng(seed).permutation(other.ch_names)))
    first, second = (localize(each, cap.forward, tmin=0) for each in (recording, other))
    np.testing.assert_allclose(second.positions, first.positions, atol=1e-5)
    np.testing.assert_allclose(second.probabilities, first.probabilities, atol=1e-3)
    np.testing.assert_allclose(second.peak_amplitudes / factor, first.peak_amplitudes, rtol=1e-3)


def test_a_doubtful_neighbour_widens_a_region(cap, monkeypatch):
    other = np.outer(field(cap, PLACE + np.array([-0.025, 0.02, 0.01]), (1, 0, 0.3)), bump(0.16))
    trials = background(cap, 20, 0) + np.outer(3 * field(cap), bump())

    def volumes():
        results = (
            solve(cap, trials + size * other, "trials") for size in np.geomspace(1.05, 1.4, 7)
        )
        return np.array([result.region_axes[0].prod() for result in results])

    doubting = volumes()
    monkeypatch.setattr("steadfield.meg.methods.auto.regions._doubt", lambda _: 0.0)
    assert np.max(doubting / volumes()) > 1.05


def test_a_wrong_skull_in_a_sphere_is_covered_by_the_region(cap):
    layers = {"sigmas": (0.33, 1.0, 0.016, 0.33)}
    true = mne.make_sphere_model(cap.bem["r0"], 0.09, **layers)
    result = solve(cap, background(cap, 20, 0) + np.outer(30 * field(cap, conductor=true), bump()))
    assert miss_mm(result) > 5
    assert inside(result)


def test_a_clear_peak_gets_a_source_in_a_window_too_short_to_convince(cap):
    trials = background(cap, 20, 0) + np.outer(1.05 * field(cap, [0, 0.01, 0.06]), bump(0.35, 0.05))
    result = solve(cap, trials, tmin=0.345, tmax=0.355)
    assert result.response.clear
    assert (result.outcome, result.probabilities.tolist()) == ("sources", [0.5])


def test_a_rhythm_that_the_baseline_shows_too_is_no_response(ball):
    found = 0
    for seed in range(4):
        case = ball.run([], samples=200, baseline_samples=200, seed=seed)
        rhythm = np.sin(2 * np.pi * 20 * case.evoked.times + seed)
        pattern = field(ball) / np.linalg.norm(field(ball) / np.sqrt(np.diag(case.noise_cov.data)))
        case.evoked.data += 2.2 * np.outer(pattern, rhythm)
        found += len(localize(case.evoked, case.forward, case.noise_cov, tmin=0).positions)
    assert found == 0


def test_a_short_window_is_seen_with_its_surroundings(cap, monkeypatch):
    def count():
        cases = (
            background(cap, 20, seed) + np.outer(0.4 * field(cap), bump()) for seed in range(6)
        )
        results = [solve(cap, trials, tmin=0.14, tmax=0.16) for trials in cases]
        assert all(result.moments.shape[2] == 5 for result in results)
        return sum(len(result.positions) and miss_mm(result) < 25 for result in results)

    with_context = count()
    monkeypatch.setattr("steadfield.meg.methods.auto.constants.CONTEXT", 0.0)
    assert with_context >= count() + 2


def test_a_weak_source_is_not_steered_by_the_loudest_noise(head):
    course = np.exp(-0.5 * ((np.arange(50) - 18) / 5) ** 2)
    source = Source(np.array([-0.045, 0, 0.085]), np.array([0, 2.2e-9, 0]), course)
    for seed in range(5):
        run = head.run([source], noise=Noise(5, 8), baseline_samples=40, trials=30, seed=seed)
        assert miss_mm(localize(run.epochs, head.forward, tmin=0), source.position) < 20
