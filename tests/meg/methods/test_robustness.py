import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadfield import InputError
from steadfield.meg import localize, methods
from steadfield.meg.evaluation.robustness import sensitivity, stability


@pytest.fixture(scope="module")
def average(recording):
    return recording.evoked.copy().crop(0.02, 0.06), recording.forward, recording.noise_cov


def test_a_strong_source_survives_and_moves_with_the_error(average):
    report = sensitivity(*average, levels_mm=(0, 2, 10), n_draws=3)
    assert_array_equal(report.survival[:, 0], 1)
    none, small, large = report.median_shift_mm[:, 0]
    assert none == 0
    assert 0.5 < small < 4
    assert 5 < large < 20
    assert "100%" in str(report)


def test_a_users_method_sees_the_same_errors_as_ours(average, simulator):
    def through_mne(evoked, forward, noise_cov):
        with mne.use_log_level("error"):
            inverse = mne.minimum_norm.make_inverse_operator(
                evoked.info, forward, noise_cov, depth=0
            )
            return mne.minimum_norm.apply_inverse(evoked, inverse, 0.1, "sLORETA")

    options = {"levels_mm": [15], "n_draws": 2}
    theirs = sensitivity(*average, through_mne, bem=simulator.bem, **options)
    ours = sensitivity(*average, methods.SLORETA(0.1), n_jobs=2, **options)
    assert theirs.shifts_mm[..., 0].max() > 10
    assert_allclose(theirs.shifts_mm, ours.shifts_mm)


def test_lost_and_new_sources_are_counted(inputs):
    def method(epochs, forward, noise_cov):
        return [[0, 0, 0.05], [0.05, 0, 0.05]] if len(epochs) > 5 else [[0, 0, 0.053], [0, 0.05, 0]]

    report = stability(*inputs, method, counts=[10, 5], n_draws=2)
    assert_array_equal(report.survival, [[1, 1], [1, 0]])
    assert_allclose(report.median_shift_mm, [[0, 0], [3, np.nan]])
    assert_array_equal(report.new_sources, [[0, 0], [1, 1]])


def test_the_estimate_changes_more_as_trials_are_removed(inputs):
    report = stability(*inputs, "mixed_norm", n_draws=2, tmin=0)
    assert_array_equal(report.levels, [25, 10, 5])
    assert_array_equal(report.positions, localize(*inputs, "mixed_norm", tmin=0).positions)
    assert_array_equal(report.survival[:, 0], 1)
    assert np.all(np.diff(report.change.mean(axis=1)) > 0)


def test_what_cannot_be_done_is_refused(average, inputs):
    with pytest.raises(InputError, match="needs bem"):
        sensitivity(*average, lambda *_: [])
    with pytest.raises(InputError, match="Epochs"):
        stability(*average)
    with pytest.raises(InputError, match="from 1 to 30"):
        stability(*inputs, counts=[31])
    with pytest.raises(InputError, match="metres"):
        stability(*inputs, lambda *_: [[10, 20, 60]])
