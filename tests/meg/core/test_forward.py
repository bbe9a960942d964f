"""Our forward models, against MNE's."""

import mne
import numpy as np
import pytest
from mne.transforms import Transform
from numpy.testing import assert_allclose, assert_array_equal

from steadfield import InputError
from steadfield.meg.head import template
from steadfield.meg.head.bem import solve_bem
from steadfield.meg.head.conductors import volume_grid
from steadfield.meg.head.forward import dipole_fields, forward_model
from steadfield.meg.head.template_head import template_surfaces, template_trans


def with_electrodes(info):
    montage = mne.channels.make_standard_montage("fsaverage_1020")
    cap = mne.create_info(montage.ch_names[::3], info["sfreq"], "eeg").set_montage(montage)
    for channel in cap["chs"][:10]:
        channel["loc"][3:6] = 0.02, 0.01, 0.14  # a reference electrode
    meg, eeg = (mne.io.RawArray(np.zeros((each["nchan"], 2)), each) for each in (info, cap))
    return meg.add_channels([eeg], force_update_info=True).info


def assert_same_fields(ours, theirs, tolerance):
    assert ours.ch_names == theirs.ch_names
    assert_allclose(ours["source_rr"], theirs["source_rr"], atol=1e-8)
    ours, theirs = ours["sol"]["data"], theirs["sol"]["data"]
    errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    assert errors.max() < tolerance


@pytest.fixture(scope="module")
def grid():
    """Some of it lies outside the skull."""
    points = np.random.default_rng(0).uniform(-0.07, 0.07, (150, 3))
    return mne.setup_volume_source_space(pos={"rr": points, "nn": points}, verbose="error")


@pytest.mark.parametrize(("layers", "skull"), [(1, None), (3, 0.006), (3, 0.1)])
def test_a_bem_gives_mnes_fields(grid, layers, skull):
    info, surfaces = template.sensor_info("neuromag306"), template_surfaces(layers, 162)
    if layers == 3:
        info, surfaces[1]["sigma"] = with_electrodes(info), skull
    ours, theirs = solve_bem(surfaces), mne.make_bem_solution([dict(each) for each in surfaces])
    expected = mne.make_forward_solution(info, template_trans(), grid, theirs)
    assert expected["nsource"] < 150
    assert_allclose(ours["solution"], theirs["solution"], atol=1e-5 * theirs["solution"].max())
    # MNE puts some electrodes a few hundredths of a millimetre further from the scalp than need be.
    tolerance = 1e-5 if layers == 1 else 5e-3
    for bem in (ours, theirs):
        assert_same_fields(forward_model(info, template_trans(), grid, bem), expected, tolerance)
    assert_same_fields(
        mne.make_forward_solution(info, template_trans(), grid, ours), expected, 1e-4
    )
    few = dipole_fields(info, theirs, template_trans(), expected["source_rr"][:2])
    assert_allclose(few.reshape(-1, 6)[:306], expected["sol"]["data"][:306, :6], atol=1e-9)


def test_a_sphere_gives_mnes_fields(grid):
    info, sphere = template.sensor_info(), mne.make_sphere_model((0, 0.01, 0.04), 0.08)
    expected = mne.make_forward_solution(info, None, grid, sphere)
    assert_same_fields(forward_model(info, None, grid, sphere), expected, 1e-6)


def test_compensated_ctf_gives_mnes_fields(real_data, grid):
    info = mne.io.read_info(next((real_data / "somatosensory").glob("*-ave.fif")))
    assert info.compensation_grade
    bem = solve_bem(template_surfaces(1, 162))
    expected = mne.make_forward_solution(
        info, template_trans(), grid, bem, eeg=False, on_inside="ignore"
    )
    info = mne.pick_info(info, mne.pick_types(info, meg=True, exclude=[]))
    assert_same_fields(forward_model(info, template_trans(), grid, bem), expected, 1e-4)


def test_mne_converts_saves_and_inverts_our_forward_model(tmp_path):
    info, bem = template.sensor_info(), template.template_bem(162)
    forward = forward_model(info, template_trans(), volume_grid(bem["surfs"][0], 25), bem)
    mne.convert_forward_solution(forward, surf_ori=True).save(tmp_path / "a-fwd.fif")
    stored = mne.read_forward_solution(tmp_path / "a-fwd.fif")
    assert_same_fields(stored, forward, 1e-6)
    assert_array_equal(stored["src"][0]["vertno"], forward["src"][0]["vertno"])
    inverse = mne.minimum_norm.make_inverse_operator(info, forward, mne.make_ad_hoc_cov(info))
    assert inverse["nsource"] == forward["nsource"]
    mne.write_bem_solution(tmp_path / "a-bem-sol.fif", bem)
    assert_array_equal(
        mne.read_bem_solution(tmp_path / "a-bem-sol.fif")["solution"], bem["solution"]
    )


def test_an_open_surface_and_an_empty_conductor_are_refused():
    [surface] = template_surfaces(1, 162)
    with pytest.raises(InputError, match="not closed"):
        solve_bem([surface | {"tris": surface["tris"][5:]}])
    far = mne.setup_volume_source_space(pos={"rr": np.ones((1, 3)), "nn": np.ones((1, 3))})
    with pytest.raises(InputError, match="No source lies inside"):
        forward_model(template.sensor_info(), Transform("head", "mri"), far, solve_bem([surface]))
