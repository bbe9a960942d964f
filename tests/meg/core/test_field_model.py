import mne
import numpy as np
import pytest
from mne.transforms import Transform

from steadfield.meg import ForwardError, Problem, movement_averaged
from steadfield.meg.fields.model import FieldModel
from steadfield.meg.head import conductors, template
from steadfield.meg.head.pose import moved

POSITIONS = np.array([[0.031, 0.012, 0.083], [-0.042, -0.017, 0.064], [0.004, 0.047, 0.071]])
POSE = np.array([0.002, -0.003, 0.002, 0.03, -0.02, 0.03])


def model_of(info, forward):
    data = np.random.default_rng(0).standard_normal((info["nchan"], 5))
    evoked = mne.EvokedArray(1e-14 * data, info)
    return FieldModel(Problem.from_mne(evoked, forward, mne.make_ad_hoc_cov(info)))


def fields(model, positions=POSITIONS, pose=POSE):
    return model.fields([model.interpolant(place) for place in POSITIONS], positions, pose)


def by_mne(info, forward, bem):
    posed = moved(info, info["dev_head_t"]["trans"], POSE)
    return conductors.point_fields(posed, bem, forward["mri_head_t"], POSITIONS).transpose(1, 2, 0)


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("system", ["ctf275", "neuromag306", "opm"])
def test_sphere_fields_are_mnes_off_the_grid_and_at_any_pose(system):
    info, sphere = template.sensor_info(system), mne.make_sphere_model((0.002, 0.01, 0.045), 0.08)
    forward = conductors.volume_forward(info, sphere, spacing_mm=20)
    assert relative(fields(model_of(info, forward))[0], by_mne(info, forward, sphere)) < 1e-5


def test_ctf_compensation_is_mnes(real_data, sphere):
    info = mne.io.read_info(real_data / "sensors" / "ctf275_grade3_raw.fif")
    info["bads"] = []
    forward = conductors.volume_forward(info, sphere, spacing_mm=20)
    expected = by_mne(info, forward, sphere)
    assert relative(fields(model_of(info, forward))[0], expected) < 1e-5


def test_bem_fields_are_close_and_exact_once_anchored(head):
    model, expected = model_of(head.info, head.forward), by_mne(head.info, head.forward, head.bem)
    assert relative(fields(model, pose=0 * POSE)[0], expected) > 0.1
    assert relative(fields(model)[0], expected) < 0.01
    patches = model.anchored([model.interpolant(p) for p in POSITIONS], POSITIONS, POSE, head.bem)
    assert relative(model.fields(patches, POSITIONS, POSE)[0], expected) < 1e-6


def test_slopes_are_those_of_the_fields(head):
    model = model_of(head.info, head.forward)
    for slope, step in zip(fields(model)[1:], 1e-5 * np.eye(9), strict=True):
        ahead, behind = (fields(model, POSITIONS + s[:3], POSE + s[3:])[0] for s in (step, -step))
        assert relative(slope, (ahead - behind) / 2e-5) < 0.05


def test_the_whole_lead_field_follows_the_pose(ball):
    model = model_of(ball.info, ball.forward)
    posed = moved(ball.info, ball.info["dev_head_t"]["trans"], POSE)
    expected = mne.make_forward_solution(posed, None, ball.forward["src"], ball.bem)["sol"]["data"]
    assert relative(model.lead_field(POSE), expected) < 1e-5
    slopes = model.structured_error(ForwardError()).derivatives
    rest = model.problem.lead_field
    assert relative(np.tensordot(POSE / 100, slopes, 1), model.lead_field(POSE / 100) - rest) < 0.01


def test_a_conductor_that_is_not_the_forwards_is_refused(ball):
    model, other = model_of(ball.info, ball.forward), mne.make_sphere_model((0.06, 0, 0.1), None)
    with pytest.raises(ValueError, match="pass the conductor that the forward"):
        model.anchored([model.interpolant(place) for place in POSITIONS], POSITIONS, POSE, other)


def test_a_trace_gives_the_mean_forward_and_the_spread(ball):
    start = ball.info["dev_head_t"]["trans"][:3, 3]
    trace = np.zeros((4, 10))
    trace[:, 0], trace[:, 4:7] = np.arange(4), start
    trace[3, 4] += 0.008
    forwards = []
    for shift in trace[[0, 3], 4:7]:
        info, matrix = ball.info.copy(), np.eye(4)
        matrix[:3, 3] = shift
        info["dev_head_t"] = Transform("meg", "head", matrix)
        forwards.append(mne.make_forward_solution(info, None, ball.forward["src"], ball.bem))
    averaged = movement_averaged(ball.forward, ball.info, ball.bem, trace)
    expected = 0.75 * forwards[0]["sol"]["data"] + 0.25 * forwards[1]["sol"]["data"]
    assert relative(averaged["sol"]["data"], expected) < 1e-6
    np.testing.assert_allclose(
        averaged["info"]["dev_head_t"]["trans"][:3, 3] - start, [0.002, 0, 0]
    )
    error = ForwardError.from_head_positions(trace, translation_mm=1, rotation_deg=0)
    np.testing.assert_allclose(np.diag(error.pose_covariance), [13e-6, 1e-6, 1e-6, 0, 0, 0])


@pytest.mark.parametrize("levels", [{"gain": 5}, {"translation_mm": -1}, {"movement": np.eye(3)}])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(ValueError, match=next(iter(levels))):
        ForwardError(**levels)
