from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from steadfield import InputError
from steadfield.meg import ForwardError, Noise, localize
from steadfield.meg.head.pose import moved
from steadfield.meg.result.contrast import between_trials, within_subjects


@pytest.fixture(scope="module")
def study(lab, sources, trials_of):
    """The first source is doubled in the second half of the trials."""
    doubled = [replace(sources[0], moment=2 * sources[0].moment), *sources[1:]]
    halves = [
        trials_of(each, 0, 60, error=ForwardError())[n::2]
        for n, each in enumerate((sources, doubled))
    ]
    result = localize(mne.concatenate_epochs(halves), lab.forward, tmin=0)
    places = np.array([source.position for source in sources])
    return result, halves, np.linalg.norm(places[:, None] - result.positions, axis=2).argmin(axis=1)


def sizes(courses, sources):
    return np.sum(courses[..., 40:] * [source.time_course for source in sources], axis=-1)


def test_a_doubled_source_comes_out_doubled_and_its_neighbours_unchanged(study, sources):
    result, halves, order = study
    first, second = (result.apply(half) for half in halves)
    assert first.shape == (30, 3, 90)
    assert_allclose(
        sizes(second.mean(0)[order], sources) / sizes(first.mean(0)[order], sources),
        [2, 1, 1],
        rtol=0.1,
    )
    assert (result.contrast(*halves).p_values[order] <= 0.05).tolist() == [True, False, False]


def test_averages_trials_and_continuous_data_agree(study):
    result, (epochs, _), _ = study
    trials = result.apply(epochs)
    assert_allclose(result.apply(epochs.average()), trials.mean(axis=0), atol=1e-18)
    running = result.apply(mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info))
    assert_allclose(np.diff(running[:, :90]), np.diff(trials[0]), atol=1e-18)
    assert_allclose(
        result.unsmoothed_courses, result.time_courses, atol=0.1 * result.time_courses.max()
    )


def test_other_channels_projectors_and_head_positions_give_the_same_waveforms(
    lab, sources, trials_of
):
    result = localize(trials_of(sources, 1), lab.forward, tmin=0)
    plain = trials_of(sources, 2).average()
    expected = result.apply(plain)
    other = plain.copy().reorder_channels(plain.ch_names[::-1]).drop_channels(plain.ch_names[:9])
    other.info["bads"], other.data[20] = [other.ch_names[20]], np.nan
    projected = (
        plain.copy()
        .add_proj(mne.compute_proj_evoked(plain.copy().crop(None, 0), n_mag=2))
        .apply_proj()
    )
    info = moved(lab.info, lab.info["dev_head_t"]["trans"], np.array([0.008, 0, 0.008, 0, 0, 0.05]))
    elsewhere = trials_of(sources, 2, simulator=replace(lab, info=info)).average()
    for recording in (other, projected, elsewhere):
        assert_allclose(result.apply(recording), expected, atol=0.1 * expected.max())
    with pytest.raises(InputError, match="lacks most of the result's channels"):
        result.apply(plain.copy().pick(plain.ch_names[:50]))


def test_bands_hold_the_course_that_endless_trials_would_give(lab, sources, trials_of):
    exact, inside = lab.run(sources, noise=Noise(sensor_ft=0), baseline_samples=40).evoked, []
    for seed in range(3):
        result = localize(trials_of(sources, seed), lab.forward, tmin=0)
        (low, high), truth = result.time_course_bands, result.apply(exact)[:, 40:]
        inside.append((low <= truth) & (truth <= high))
        assert np.max(high - low) < 0.4 * truth.max()
    assert np.mean(inside) > 0.93
    assert localize(exact, lab.forward, mne.make_ad_hoc_cov(lab.info)).time_course_bands is None


def test_a_map_gives_its_peaks_waveforms_and_no_source_gives_none(lab, sources, trials_of):
    epochs = trials_of(sources[:1], 0)
    found = localize(epochs, lab.forward, method="sloreta", tmin=0).apply(epochs.average())
    assert np.corrcoef(found[0, 40:], sources[0].time_course)[0, 1] > 0.98
    empty = localize(noise := trials_of([], 0), lab.forward, tmin=0)
    assert empty.apply(noise).shape == (30, 0, 90)
    assert not empty.contrast(noise[::2], noise[1::2]).clusters


def test_contrasts_keep_their_level_in_both_directions():
    rng, times = np.random.default_rng(0), np.arange(30.0)
    noise = ndimage.gaussian_filter1d(rng.standard_t(5, (300, 24, 2, 30)), 2)
    between = [between_trials(each[:8], each[8:], times, 100).significant for each in noise]
    assert 0.02 < np.mean([*map(bool, between)]) <= 0.07
    assert (
        np.mean([bool(within_subjects(each[:10], times, 100).significant) for each in noise[:150]])
        <= 0.07
    )


def test_a_cluster_does_not_run_from_one_source_into_the_next():
    first, second = np.random.default_rng(0).standard_normal((2, 20, 2, 10))
    first[:, 0, 7:] += 5
    first[:, 1, :3] += 5
    found = between_trials(first, second, np.arange(10.0)).significant
    assert sorted((each.source, each.start, each.stop) for each in found) == [(0, 7, 9), (1, 0, 2)]
