"""Mistakes that people make with geometry, headers, rank and baseline."""

import mne
import numpy as np
import pytest
from mne.io.constants import FIFF
from mne.transforms import Transform
from numpy.testing import assert_allclose

from steadfield import InputError
from steadfield.meg import ForwardError, Problem, Source, localize, movement_averaged
from steadfield.meg.head import template
from steadfield.meg.head.conductors import point_fields
from steadfield.meg.head.template_head import template_surfaces
from steadfield.meg.problem.baseline import Baseline, time_window
from steadfield.meg.problem.consistency.geometry import check_conductor, check_sensors
from steadfield.meg.problem.consistency.trace import at_trials
from steadfield.meg.problem.rank import data_span
from steadfield.meg.problem.whitening import colourer

PLACE, MOMENT = np.array([-0.045, 0.01, 0.08]), np.array([0, 60e-9, 0])


@pytest.fixture(scope="module")
def case(ball):
    return ball.run(ball.random_sources(1, seed=0), baseline_samples=50, trials=6, seed=0)


def placed(change):
    def spoil(evoked):
        evoked.info["dev_head_t"] = Transform(
            "meg", "head", change(evoked.info["dev_head_t"]["trans"])
        )

    return spoil


def in_millimetres(matrix):
    matrix[:3, 3] *= 1000
    return matrix


def set_channels(key, change, rows=slice(None)):
    def spoil(evoked):
        for channel in evoked.info["chs"][rows]:
            channel[key] = change(channel[key])

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (placed(lambda _: np.eye(4)), "is the identity"),
        (placed(in_millimetres), "probably in millimetres"),
        (placed(np.linalg.inv), "not inverted"),
        (placed(lambda matrix: matrix @ np.diag([-1, 1, 1, 1])), "mirrors"),
        (
            placed(lambda matrix: matrix + np.eye(4, k=3) * 0.03),
            "30 mm from .* compute it for this",
        ),
        (set_channels("loc", lambda loc: loc * np.repeat([100, 1], [3, 9])), "positions in metres"),
        (
            set_channels("loc", lambda loc: loc * np.repeat([1, -1], [9, 3]), slice(2)),
            "elsewhere in the helmet",
        ),
        (set_channels("coil_type", lambda _: 5001, slice(2, 3)), "has coil type 5001 in the data"),
        (lambda evoked: setattr(evoked, "nave", 0), "claim 0 trials"),
        (lambda evoked: evoked.apply_hilbert(), "complex"),
    ],
)
def test_a_header_that_voids_the_forward_model_is_refused(case, spoil, message):
    spoil(evoked := case.evoked.copy())
    with pytest.raises(InputError, match=message):
        localize(evoked, case.forward, case.noise_cov)


def test_a_standard_error_is_refused(case):
    with pytest.raises(InputError, match="are a standard error"):
        localize(case.epochs.standard_error(), case.forward, case.noise_cov)


def test_neuromags_mislabelled_magnetometers_are_accepted(case):
    evoked = case.evoked.copy()
    set_channels("coil_type", lambda coil: {3022: 3024, 3024: 3022}.get(coil, coil))(evoked)
    assert (
        not Problem.from_mne(evoked, case.forward, case.noise_cov)
        .notes[0]
        .startswith("The forward")
    )


def test_regions_allow_for_a_header_that_disagrees_with_the_forward_model(ball, case):
    evoked = case.evoked.copy()
    evoked.info["dev_head_t"]["trans"][0, 3] += 0.012
    doubted, plain = (
        localize(each, case.forward, case.noise_cov) for each in (evoked, case.evoked)
    )
    assert "12 mm from" in doubted.notes[0] == doubted.doubts[0]
    assert doubted.calibration.translation_prior_mm[0] == pytest.approx(np.hypot(12, 2), rel=0.01)
    assert doubted.region_axes[0, 0] > plain.region_axes[0, 0]


def test_bipolar_channels_are_left_out_and_current_densities_refused(cap):
    run = cap.run(cap.random_sources(1, depth_mm=(20, 50), seed=0), seed=0)
    evoked = run.evoked.copy()
    evoked.info["chs"][0]["coil_type"] = FIFF.FIFFV_COIL_EEG_BIPOLAR
    assert (
        "Left out, as bipolar derivations: E0."
        in Problem.from_mne(evoked, run.forward, run.noise_cov).notes
    )
    densities = mne.preprocessing.compute_current_source_density(run.evoked, (0, 0, 0.04, 0.09))
    with pytest.raises(InputError, match="current source densities"):
        localize(densities, run.forward, run.noise_cov)


@pytest.mark.parametrize(
    ("data", "gain", "named"), [(1e6, 1, True), (1, 1e9, True), (1e6, 1e6, False)]
)
def test_units_that_do_not_go_together_are_named_first(cap, data, gain, named):
    run = cap.run(cap.random_sources(1, depth_mm=(20, 50), seed=0), baseline_samples=50, seed=0)
    evoked, forward = run.evoked.copy(), run.forward.copy()
    evoked.data, forward["sol"]["data"] = data * evoked.data, gain * forward["sol"]["data"]
    assert ("physically impossible" in localize(evoked, forward).notes[0]) == named


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda places: 100 * places, "another unit"),
        (lambda places: 0.65 * places, "off the scalp"),
        (lambda places: 1.3 * places, "off the scalp"),
        (lambda places: places * [-1, 1, 1], "turned, mirrored"),
        (lambda places: places[:, [1, 0, 2]] * [1, -1, 1], "turned, mirrored"),
    ],
)
def test_electrodes_that_are_not_on_this_head_are_refused(change, message):
    names = mne.channels.make_standard_montage("biosemi32").ch_names
    info = mne.create_info(names, 100.0, "eeg").set_montage("fsaverage_1005")
    bem = {"is_sphere": False, "surfs": template_surfaces(3, 162)}

    def check():
        check_sensors(info, names)
        check_conductor(info, names, bem, template.template_trans())

    check()
    places = change(np.array([channel["loc"][:3] for channel in info["chs"]]))
    for channel, place in zip(info["chs"], places, strict=True):
        channel["loc"][:3] = place
    with pytest.raises(InputError, match=message):
        check()


def test_a_shrunken_cap_is_refused_from_the_forward_model_alone(cap):
    info = cap.info.copy()
    for channel in info["chs"]:
        channel["loc"][:3] = (channel["loc"][:3] - cap.bem["r0"]) * 0.65 + cap.bem["r0"]
    forward = mne.make_forward_solution(info, None, cap.forward["src"], cap.bem)
    with pytest.raises(InputError, match="inside the brain"):
        localize(mne.EvokedArray(np.eye(64) * 1e-6, info, -0.02), forward)


def trace(times, info):
    rows = np.zeros((len(times), 10))
    rows[:, 0], rows[:, 4:7] = times, info["dev_head_t"]["trans"][:3, 3]
    return rows


def test_a_trace_in_millimetres_or_of_another_head_is_refused(ball):
    rows = trace([0, 1], ball.info)
    with pytest.raises(InputError, match="probably in millimetres"):
        ForwardError.from_head_positions(rows * np.repeat([1, 1000, 1], [4, 3, 3]))
    with pytest.raises(InputError, match="check that it is this recording's"):
        movement_averaged(
            ball.forward, ball.info, ball.bem, rows * np.repeat([1, -1, 1], [4, 3, 3])
        )


def test_a_trace_must_span_the_trials(ball):
    rows = trace(np.arange(10.0, 20), ball.info)
    assert len(at_trials(rows, np.arange(10.0, 20.5, 0.5))) == 21
    for times in (np.arange(10.0, 60), np.arange(0.0, 10)):
        with pytest.raises(InputError, match="give the trace of this whole recording"):
            at_trials(rows, times)


@pytest.mark.parametrize(
    ("job", "creator", "message"), [(5, "maxfilter", "twice"), (2, "mne-python", "does not tell")]
)
def test_movement_is_not_compensated_twice(ball, job, creator, message):
    info = ball.info.copy()
    info["proc_history"].append(
        {"creator": creator, "max_info": {"sss_info": {"job": job, "nfree": 70}}}
    )
    with pytest.raises(InputError, match=message):
        movement_averaged(ball.forward, info, ball.bem, trace([0, 1], info))


TIMES = np.arange(-100, 61) / 200


@pytest.mark.parametrize(
    ("window", "applied", "expected"),
    [
        ((None, None), None, (-0.5, -0.005)),
        ((0.05, 0.1), (-0.5, -0.1), (-0.5, -0.1)),
        ((-0.15, 0.0), (-0.5, 0.0), (-0.5, -0.155)),
        ((-0.15, 0.2), None, (-0.5, -0.155)),
        ((-0.49, 0.2), None, (-0.5, -0.005)),
        ((None, -0.3), None, (-0.295, -0.005)),
        ((None, 0.0), None, (0.005, 0.3)),
        ((-0.1, 0.1), (0.2, 0.3), (0.2, 0.3)),
    ],
)
def test_the_usual_baseline_keeps_out_of_the_window(window, applied, expected):
    chosen = Baseline.of(np.zeros((2, 161)), TIMES, time_window(TIMES, *window), "auto", applied)
    assert_allclose(TIMES[chosen.samples][[0, -1]], expected)


def test_a_response_before_time_zero_is_not_taken_for_noise(ball):
    course = np.exp(-0.5 * ((np.arange(100) - 50) / 15) ** 2)
    run = ball.run([Source(PLACE, MOMENT, course)], baseline_samples=200, seed=1)
    locked = run.evoked.copy().shift_time(-0.099).apply_baseline((None, 0))
    for options in ({"tmin": -0.1, "tmax": 0}, {"baseline": (None, -0.1)}):
        result = localize(locked, run.forward, **options)
        assert np.linalg.norm(result.positions - PLACE, axis=1).max() < 0.002
        assert_allclose(result.peak_amplitudes, 60e-9, rtol=0.05)


def test_a_few_samples_still_remove_a_large_offset(ball):
    run = ball.run(ball.random_sources(1, seed=0), baseline_samples=6, seed=0)
    evoked = run.evoked.copy()
    evoked.data += 300 * evoked.data[:, :1]
    assert (
        np.linalg.norm(localize(evoked, run.forward, run.noise_cov).positions[0] - run.positions[0])
        < 0.005
    )


@pytest.mark.parametrize("baseline", [(-200, 0), (0, -0.1), (-0.002, 0), "start", (1,)])
def test_a_faulty_baseline_names_the_argument(case, baseline):
    with pytest.raises(InputError, match="`baseline`"):
        localize(case.evoked, case.forward, baseline=baseline)


@pytest.fixture(scope="module")
def recorded(real_data):
    """Real MEG background with a 60 nAm dipole after 40 triggers."""
    raw = mne.io.read_raw_fif(real_data / "sample" / "sample_raw.fif", verbose="error").pick("meg")
    raw.load_data().del_proj()
    raw.info["bads"] = ["MEG 2443"]
    sphere = mne.make_sphere_model((0, 0.015, 0.05), None, verbose="error")
    onsets = 100 + 110 * np.arange(40) + np.random.default_rng(0).integers(0, 30, 40)
    course = np.exp(-0.5 * ((np.arange(raw.n_times) - onsets[:, None] - 15) / 4) ** 2).sum(axis=0)
    raw[:] = raw.get_data() + np.outer(
        point_fields(raw.info, sphere, None, PLACE[None])[:, 0] @ MOMENT, course
    )
    events = np.column_stack([onsets + raw.first_samp, 0 * onsets, 0 * onsets + 1])
    brain = mne.setup_volume_source_space(pos=14, sphere=(0, 0.015, 0.05, 0.08), verbose="error")
    return raw, events, mne.make_forward_solution(raw.info, None, brain, sphere, verbose="error")


def maxwell(raw):
    return mne.preprocessing.maxwell_filter(raw, origin=(0, 0.015, 0.05))


def without_components(raw):
    ica = mne.preprocessing.ICA(20, rng=0, method="infomax").fit(
        raw.copy().filter(1, None), decim=2
    )
    return ica.apply(raw, exclude=[0, 1, 2])


def in_16_bits(raw):
    return raw.apply_function(lambda x: np.round(x / (step := np.abs(x).max() / 32767)) * step)


CLEANINGS = {
    "maxwell": (maxwell, 70),
    "maxwell, 16 bits": (lambda raw: in_16_bits(maxwell(raw)), 70),
    "ica": (without_components, 302),
    "ica, 16 bits": (lambda raw: in_16_bits(without_components(raw)), 302),
}


@pytest.mark.parametrize("name", CLEANINGS)
def test_cleaned_data_give_the_same_source_with_and_without_a_covariance(recorded, name):
    (raw, events, forward), (clean, rank) = recorded, CLEANINGS[name]
    epochs = mne.Epochs(clean(raw.copy()), events, tmin=-0.2, tmax=0.15, preload=True)
    rank = epochs.info["proc_history"][0]["max_info"]["sss_info"]["nfree"] if rank < 100 else rank
    covariance = mne.compute_covariance(epochs, tmax=0, rank="full", verbose="error")
    routes = [(epochs, None), (epochs, covariance), (epochs.average(), covariance)]
    routes += [(epochs.average(), None)] * bool(rank < 100)  # with fewer samples than the rank
    results = [localize(data, forward, cov, tmin=0) for data, cov in routes]
    for result in results:
        assert result.problem.rank == rank
        assert np.linalg.norm(result.positions[0] - PLACE) < 0.008
        assert (
            np.linalg.norm(result.positions[0] - results[0].positions[0]) < result.region_axes[0, 0]
        )
        assert_allclose(result.peak_amplitudes[0], results[0].peak_amplitudes[0], rtol=0.2)


def test_a_filtered_average_that_fades_by_steps_keeps_its_rank():
    sizes = np.r_[
        np.geomspace(70, 3, 40), np.geomspace(2, 0.087, 12), np.geomspace(0.018, 0.002, 6)
    ]
    courses = np.linalg.qr(np.random.default_rng(0).standard_normal((101, 58))).Q.T
    assert data_span(sizes[:, None] * courses, False, None, None) is None


def test_cleaned_data_come_back_from_their_whitened_form(recorded):
    raw, events, forward = recorded
    plain, cleaned = (
        mne.Epochs(each, events, tmin=-0.2, tmax=0.15, preload=True)
        for each in (raw, without_components(raw.copy()))
    )
    covariance = mne.compute_covariance(plain, tmax=0, rank="full", verbose="error")
    problem = Problem.from_mne(cleaned, forward, covariance, tmin=0)
    assert problem.rank == 302
    scale = problem.measured.data.std(axis=1, keepdims=True)
    back = colourer(problem.whitener, problem.projector) @ problem.data
    assert_allclose(back / scale, problem.measured.data / scale, atol=1e-3)


def test_two_maxwell_filtered_runs_pooled_keep_the_headers_rank(recorded):
    raw, events, forward = recorded
    other = raw.copy()
    other.info["dev_head_t"]["trans"][2, 3] += 0.001
    halves = [
        mne.Epochs(maxwell(each), events[n::2], tmin=-0.2, tmax=0.15)
        for n, each in enumerate((raw, other))
    ]
    pooled = mne.concatenate_epochs(halves, on_mismatch="ignore")
    for covariance in (None, mne.compute_covariance(pooled, tmax=0, rank="full", verbose="error")):
        result = localize(pooled, forward, covariance, tmin=0)
        assert result.problem.rank == mne.compute_rank(pooled, rank="info")["meg"]
        assert np.linalg.norm(result.positions[0] - PLACE) < 0.008


def test_the_lead_field_passes_through_the_headers_maxwell_filter(recorded):
    raw, events, forward = recorded
    problem = Problem.from_mne(mne.Epochs(maxwell(raw), events, preload=True), forward)
    fields = mne.io.RawArray(problem.lead_field[:, ::9], raw.info)
    expected = problem.whitener @ maxwell(fields).get_data()
    assert np.linalg.norm(problem.gain[:, ::9] - expected) < 0.05 * np.linalg.norm(expected)
