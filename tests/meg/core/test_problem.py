import mne
import numpy as np
import pytest
from mne.cov import compute_whitener

from steadfield.meg import Noise, Problem


@pytest.fixture(scope="module")
def recorded(ball):
    return ball.run(ball.random_sources(1, seed=0), baseline_samples=300, seed=0)


@pytest.fixture
def evoked(recorded):
    return recorded.evoked.copy()


def test_whitening_agrees_with_mne_under_projectors_and_nave(ball):
    noise = Noise(brain_ft=20, covariance_samples=3000)
    case = ball.run([], noise=noise, samples=20, trials=4, seed=1)
    case.evoked.add_proj(mne.compute_proj_evoked(case.evoked, n_grad=1, n_mag=2, n_eeg=0))
    problem = Problem.from_mne(case.evoked, case.forward, case.noise_cov)
    theirs, _ = compute_whitener(case.noise_cov, case.evoked.info, pca=True)
    assert problem.rank == len(theirs) == 303
    whitened = 2 * theirs @ case.evoked.data
    expected = whitened.T @ whitened
    np.testing.assert_allclose(problem.data.T @ problem.data, expected, atol=1e-6 * expected.max())


def test_a_channel_bad_in_data_or_covariance_is_as_if_dropped(recorded, evoked):
    name, forward, cov = evoked.ch_names[7], recorded.forward, recorded.noise_cov
    dropped = Problem.from_mne(evoked.copy().drop_channels(name), forward, cov)
    marked_cov = cov.copy()
    marked_cov["bads"] = [name]
    in_cov = Problem.from_mne(evoked, forward, marked_cov)
    evoked.info["bads"], evoked.data[7] = [name], np.nan
    for problem in (in_cov, Problem.from_mne(evoked, forward, cov)):
        np.testing.assert_allclose(problem.data, dropped.data)
        np.testing.assert_allclose(problem.gain, dropped.gain)
        assert name in problem.notes[0]


@pytest.mark.parametrize(("factor", "fault"), [(0, "dead"), (30, "wild")])
@pytest.mark.parametrize("start", [None, 0], ids=["baseline", "no baseline"])
def test_unmarked_faulty_channels_are_named_and_left_out(recorded, evoked, factor, fault, start):
    evoked.data[40] = factor * np.random.default_rng(0).permutation(evoked.data[40])
    problem = Problem.from_mne(evoked.crop(start), recorded.forward, recorded.noise_cov)
    assert f"Left out, {fault}: {evoked.ch_names[40]}." in problem.notes
    assert problem.rank == 305


def test_a_strong_shallow_source_is_not_a_wild_channel(ball):
    case = ball.run(ball.random_sources(1, 500, depth_mm=(0, 45), seed=2), seed=2)
    assert Problem.from_mne(case.evoked, case.forward, case.noise_cov).rank == 306


@pytest.mark.parametrize("lost_in", ["data", "both"])
def test_rank_lost_to_ica_is_found(recorded, evoked, lost_in):
    cov, rng = recorded.noise_cov.copy(), np.random.default_rng(0)
    spread = np.sqrt(np.diag(cov.data))
    patterns = np.linalg.qr(rng.standard_normal((306, 3)))[0]
    cleaning = spread[:, None] * (np.eye(306) - patterns @ patterns.T) / spread
    evoked.data = (cleaning @ evoked.data).astype(np.float32)
    if lost_in == "both":
        cov["data"] = cleaning @ cov.data @ cleaning.T
    problem = Problem.from_mne(evoked, recorded.forward, cov)
    assert problem.rank == 303
    assert "of rank 303" in problem.notes[-1]


def test_an_uncorrected_average_is_corrected_and_says_so(recorded, evoked):
    clean = Problem.from_mne(evoked, recorded.forward, recorded.noise_cov)
    evoked.data += 100 * evoked.data[:, :1]
    before = evoked.data.copy()
    offset = Problem.from_mne(evoked, recorded.forward, recorded.noise_cov)
    np.testing.assert_allclose(offset.data, clean.data, atol=1e-9)
    assert any("no baseline correction" in note for note in offset.notes)
    np.testing.assert_array_equal(evoked.data, before)


def test_a_right_covariance_passes_the_baseline_check(recorded):
    problem = Problem.from_mne(recorded.evoked, recorded.forward, recorded.noise_cov)
    np.testing.assert_array_equal(problem.recalibrated().whitener, problem.whitener)


@pytest.mark.parametrize("fault", ["scale", "gradiometers", "diagonal", "few samples", "none"])
def test_a_wrong_covariance_is_mended_from_the_baseline(ball, fault):
    noise = Noise(brain_ft=30, covariance_samples=330 if fault == "few samples" else None)
    case = ball.run([], noise=noise, samples=300, baseline_samples=1500, seed=3)
    cov = case.noise_cov
    if fault in ("scale", "gradiometers"):
        factor = np.where(np.array(case.evoked.get_channel_types()) == "grad", 3, 1)
        cov["data"] = cov.data * (9 if fault == "scale" else np.outer(factor, factor))
    elif fault != "few samples":
        cov = cov.as_diag() if fault == "diagonal" else None
    problem = Problem.from_mne(case.evoked, case.forward, cov, tmin=0).recalibrated()
    assert "baseline" in " ".join(problem.notes[1:])
    # White noise of this shape has a largest eigenvalue of 4.
    assert np.mean(problem.data**2) == pytest.approx(1, abs=0.25)
    assert np.linalg.norm(problem.data, 2) ** 2 / 300 < 9


def test_every_eeg_reference_gives_the_same_problem(cap):
    case = cap.run(cap.random_sources(1, depth_mm=(20, 50), seed=0), seed=0)
    plain = Problem.from_mne(case.evoked, case.forward, case.noise_cov)
    assert plain.rank == 63
    for options in ({"projection": True}, {}, {"ref_channels": ["E1", "E2"]}):
        evoked = case.evoked.copy().set_eeg_reference(**options)
        problem = Problem.from_mne(evoked, case.forward, case.noise_cov)
        np.testing.assert_allclose(problem.gain.T @ problem.data, plain.gain.T @ plain.data, 1e-6)


def test_a_forward_model_for_another_head_position_is_noted(recorded, evoked):
    evoked.info["dev_head_t"]["trans"][0, 3] += 0.012
    assert "12 mm from" in Problem.from_mne(evoked, recorded.forward, recorded.noise_cov).notes[0]


def spoil_value(evoked):
    evoked.data[4, 9] = np.inf


def spoil_transform(evoked):
    evoked.info["dev_head_t"] = None


def spoil_position(evoked):
    evoked.info["chs"][4]["loc"][:] = np.nan


def spoil_grade(evoked):
    for channel in evoked.info["chs"]:
        channel["coil_type"] = int(channel["coil_type"]) | 3 << 16


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (spoil_value, "MEG 0123 holds NaN or infinity at sample 9"),
        (spoil_transform, "no device-to-head transform"),
        (spoil_position, "no position: MEG 0123. Mark them as bad"),
        (spoil_grade, "grade 3 and the forward model at grade 0"),
        (lambda evoked: evoked.rename_channels(str.lower), "none of the data's channels"),
    ],
)
def test_unusable_data_are_refused(recorded, evoked, spoil, message):
    spoil(evoked)
    with pytest.raises(ValueError, match=message):
        Problem.from_mne(evoked, recorded.forward, recorded.noise_cov)


@pytest.mark.parametrize("window", [(30, 70), (0.07, 0.03), (0, 70), (0.5, 0.6)])
def test_a_bad_window_lists_the_times(recorded, window):
    with pytest.raises(ValueError, match=r"from -0.3 to 0.124 s; give tmin and tmax in seconds"):
        Problem.from_mne(recorded.evoked, recorded.forward, tmin=window[0], tmax=window[1])


def test_other_bad_inputs_are_refused(recorded, evoked):
    with pytest.raises(ValueError, match=r"list of conditions \('simulated'\)"):
        Problem.from_mne([evoked], recorded.forward)
    with pytest.raises(ValueError, match="give a covariance"):
        Problem.from_mne(evoked.copy().crop(0), recorded.forward)
    cov = recorded.noise_cov.copy()
    cov.data[0, 1] = 5 * cov.data[0, 0]
    with pytest.raises(ValueError, match="not symmetric"):
        Problem.from_mne(evoked, recorded.forward, cov)
    cov.data[1, 0] = cov.data[0, 1]
    with pytest.raises(ValueError, match="not positive semi-definite"):
        Problem.from_mne(evoked, recorded.forward, cov)


@pytest.mark.parametrize("kind", ["empirical", "diagonal", "none"])
def test_sss_data_have_their_rank(real_data, ball, kind):
    raw = mne.io.read_raw_fif(real_data / "sensors" / "neuromag_sss_raw.fif").pick("meg")
    raw.info["bads"] = []
    evoked = mne.EvokedArray(raw.get_data(), raw.info, tmin=-0.5)
    cov = mne.Covariance(np.cov(evoked.data), evoked.ch_names, [], [], 1000)
    cov = {"empirical": cov, "diagonal": cov.copy().as_diag(), "none": None}[kind]
    forward = mne.make_forward_solution(raw.info, None, ball.forward["src"], ball.bem)
    assert Problem.from_mne(evoked, forward, cov).rank == mne.compute_rank(raw, rank="info")["meg"]
