import json

import mne
import nibabel
import numpy as np
import pytest
from mne.transforms import apply_trans
from numpy.testing import assert_allclose

from steadfield import InputError
from steadfield.meg import Anatomy, local_spheres_forward, localize, match_sources, save
from steadfield.meg.head import template
from steadfield.meg.head.conductors import head_to_mri, point_fields
from steadfield.meg.head.sensors import fit_sphere, spiral
from steadfield.meg.head.template_head import shipped_surface, template_surfaces, template_trans
from steadfield.meg.head.volumes import template_t1
from steadfield.meg.report.slices import Brain
from steadfield.meg.result.table import source_table


def digitised(scales):
    """CTF-275 with a head that is the template, stretched; and its true way to MNI space."""
    to_head = np.diag([*scales, 1]) @ np.linalg.inv(template_trans()["trans"])
    scalp = apply_trans(to_head, shipped_surface("head")["rr"])
    places = mne.channels.make_standard_montage("fsaverage_1005").get_positions()
    fiducials = {name: apply_trans(to_head, places[name]) for name in ("nasion", "lpa", "rpa")}
    montage = mne.channels.make_dig_montage(
        **fiducials, hsp=scalp[scalp[:, 2] > 0.02][::9], coord_frame="head"
    )
    return template.sensor_info("ctf275", 200.0).set_montage(montage), np.linalg.inv(to_head)


@pytest.mark.parametrize("scales", [(1, 1, 1), (0.85, 0.95, 0.9), (0.68, 0.66, 0.7)])
def test_the_template_fit_recovers_a_stretched_head(scales):
    info, to_mni = digitised(scales)
    points = apply_trans(np.linalg.inv(to_mni), 0.05 * spiral(20))
    assert_allclose(
        apply_trans(Anatomy.from_template(info).to_mni, points),
        apply_trans(to_mni, points),
        atol=0.002,
    )


def test_the_template_picture_is_nilearns():
    from nilearn.datasets import load_mni152_template

    theirs = load_mni152_template(1).get_fdata()[::4, ::4, ::4]
    assert np.corrcoef(theirs.ravel(), template_t1().values[::4, ::4, ::4].ravel())[0, 1] > 0.999


@pytest.fixture(scope="module")
def placed(tmp_path_factory):
    """A source in a template head, and an atlas of the left and right halves of MNI space."""
    folder = tmp_path_factory.mktemp("atlas")
    halves = np.broadcast_to(np.where(np.arange(50) < 25, 1, 2)[:, None, None], (50, 60, 50))
    affine = np.diag([4.0, 4, 4, 1])
    affine[:3, 3] = -98, -130, -80
    nibabel.save(nibabel.Nifti1Image(halves.astype(np.int16), affine), folder / "halves.nii.gz")
    (folder / "halves.tsv").write_text("index\tname\n1\t=left\n2\tright\n")
    with mne.use_log_level("error"):
        info = digitised((0.92, 0.92, 0.92))[0]
        anatomy = Anatomy.from_template(info, folder / "halves.nii.gz")
        place = apply_trans(np.linalg.inv(anatomy.to_mni), np.array([[-0.004, -0.02, 0.06]]))
        field = point_fields(info, anatomy.conductor(info), anatomy.trans, place)[:, 0, 1]
        data = np.outer(3e-8 * field, np.r_[np.zeros(30), np.hanning(20)])
        evoked = mne.EvokedArray(
            data + 5e-15 * np.random.default_rng(0).standard_normal(data.shape), info, -0.15
        )
        return evoked, anatomy.forward(info, 14), anatomy


def test_a_region_is_shared_between_labels_and_includes_the_templates_error(placed):
    evoked, forward, anatomy = placed
    result = localize(evoked, forward, anatomy=anatomy, tmin=0)
    assert_allclose(result.mni_positions, [[-0.004, -0.02, 0.06]], atol=0.002)
    [shares] = result.label_shares
    assert result.labels == ["=left"] == list(shares)[:1]
    assert 0.6 < shares["=left"] < 0.95
    assert_allclose(sum(shares.values()), 1)
    assert np.linalg.eigvalsh(result.position_cov).min() > 0.003**2
    assert np.linalg.eigvalsh(result.places.mni_cov).min() > anatomy.error**2
    assert np.linalg.eigvalsh(localize(evoked, forward, tmin=0).position_cov).min() < 0.003**2


def test_estimates_and_dipoles_go_back_to_mne_whole(placed):
    result = localize(*placed[:2], anatomy=placed[2], tmin=0)
    assert result.stc.subject == "fsaverage"
    image = result.stc.as_volume(placed[1]["src"])
    peak = np.unravel_index(image.get_fdata().argmax(), image.shape)[:3]
    assert np.linalg.norm(apply_trans(image.affine, peak) - 1000 * result.mni_positions[0]) < 12
    limits = result.dipoles[0].conf
    assert_allclose(1e9 * limits["vol"], source_table(result)[0]["region_mm3"])
    total = sum(limits[axis] ** 2 for axis in ("depth", "long", "trans"))
    assert_allclose(total, 1.96**2 * np.trace(result.position_cov[0]))


def test_results_make_a_group_in_python(placed, tmp_path):
    result = localize(*placed[:2], anatomy=placed[2], tmin=0)
    save(group := match_sources({"a": result, "b": [result]}), tmp_path)
    assert_allclose(group.sources[0].centre, result.mni_positions[0])
    assert ",'=left,2,2," in (tmp_path / "group_sources.csv").read_text()


def test_each_map_is_shown_in_its_own_unit(placed):
    result = localize(*placed[:2], method="dspm", tmin=0)
    row = source_table(result)[0]
    assert (row["unit"], row["peak_value"]) == (
        "dSPM",
        pytest.approx(result.stc.data.max(), rel=0.05),
    )


def test_local_spheres_are_one_sphere_on_a_spherical_head_and_survive_saving(tmp_path):
    info, [skull] = template.sensor_info("neuromag306"), template_surfaces(1, 162)
    directions = skull["rr"] - skull["rr"].mean(axis=0)
    centre = np.array([0.002, 0.01, 0.045])
    skull["rr"] = centre + 0.075 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    src = mne.setup_volume_source_space(pos=25, sphere=(*centre, 0.07))
    single = mne.make_forward_solution(info, None, src, mne.make_sphere_model(centre, None))["sol"][
        "data"
    ]
    local = local_spheres_forward(info, None, src, [skull])["sol"]["data"]
    assert np.linalg.norm(local - single) < 0.005 * np.linalg.norm(single)
    real = local_spheres_forward(info, template_trans(), src, template_surfaces(1, 162))
    real.save(tmp_path / "x-fwd.fif")
    assert_allclose(
        mne.read_forward_solution(tmp_path / "x-fwd.fif")["sol"]["data"],
        real["sol"]["data"],
        atol=1e-10,
        rtol=1e-5,
    )


@pytest.mark.parametrize("system", ["neuromag", "ctf"])
def test_local_spheres_are_nearer_a_real_bem_than_one_sphere(real_data, system):
    path = "sample/sample-ave.fif" if system == "neuromag" else "somatosensory/somato-ave.fif"
    info, trans = (
        mne.io.read_info(real_data / path),
        mne.read_trans(real_data / "sample" / "sample-trans.fif"),
    )
    bem = mne.make_bem_solution(mne.read_bem_surfaces(real_data / "sample" / "sample-1280-bem.fif"))
    src = mne.setup_volume_source_space(pos=20, bem=bem, mindist=10)
    centre = fit_sphere(apply_trans(np.linalg.inv(head_to_mri(trans)), bem["surfs"][0]["rr"]))[0]
    true, single = (
        mne.make_forward_solution(info, trans, src, each, eeg=False)["sol"]["data"]
        for each in (bem, mne.make_sphere_model(centre, None))
    )
    local = local_spheres_forward(info, trans, src, bem)["sol"]["data"]
    assert np.linalg.norm(local - true) < 0.9 * np.linalg.norm(single - true)


def test_the_samples_auditory_source_in_its_own_mri_and_in_the_template(
    real_data, run_cli, tmp_path
):
    sample, anatomy = real_data / "sample", real_data / "anatomy"
    common = (
        sample / "sample-ave.fif",
        "--condition",
        "right auditory",
        "--tmin",
        0.07,
        "--tmax",
        0.11,
    )
    common += ("--cov", sample / "sample-cov.fif", "--channels", "meg", "--spacing-mm", 12)
    own = ("--subjects-dir", anatomy, "--subject", "sample", "--trans", sample / "sample-trans.fif")
    left = {}
    for name, options in {"own": own, "template": ()}.items():
        assert run_cli("localize", *common, *options, "--out", tmp_path / name).status == 0
        rows = json.loads((tmp_path / name / "record.json").read_text())["result"]["sources"]
        left[name] = min(rows, key=lambda row: row["x_mm"])
    head, mni, guess = (
        np.array([[left[name][f"{frame}{axis}_mm"] for axis in "xyz"]])
        for name, frame in (("own", ""), ("own", "mni_"), ("template", "mni_"))
    )
    assert_allclose(
        mni, mne.head_to_mni(head / 1000, "sample", mne.read_trans(own[-1]), anatomy), atol=0.01
    )
    assert np.linalg.norm(guess - mni) < 15
    assert left["own"]["label"] == "Left-Cerebral-Cortex"
    for path in (tmp_path / "own").iterdir():
        assert str(anatomy).encode() not in path.read_bytes()

    stc = mne.read_source_estimate(tmp_path / "own" / "sources-vl.stc")
    src = mne.read_source_spaces(tmp_path / "own" / "sources-src.fif")
    assert src[0]["subject_his_id"] is None
    labels = (anatomy / "sample" / "mri" / "aseg.mgz", ["Left-Cerebral-Cortex", "Brain-Stem"])
    cortex, stem = stc.extract_label_time_course(labels, src)
    assert cortex.max() > 0 == stem.max()
    stc.save_as_volume(tmp_path / "x.nii.gz", src, mri_resolution=True)
    stc.plot(src, "sample", anatomy, show=False).clear()


def test_a_head_shape_alone_gives_a_coregistration_and_slices_show_no_face(real_data):
    info = mne.io.read_info(real_data / "sample" / "sample-ave.fif")
    trans = mne.read_trans(real_data / "sample" / "sample-trans.fif")
    guessed, given = (
        Anatomy.from_subject("sample", real_data / "anatomy", each) for each in (info, trans)
    )
    points = [0, 0.01, 0.05] + 0.05 * spiral(20)
    assert np.linalg.norm(apply_trans(guessed.to_mni - given.to_mni, points), axis=1).mean() < 0.008
    whole_head = Anatomy.from_subject("individual", real_data / "anatomy", trans)
    places, greys, _ = Brain.of(whole_head).cut((1, 2), 0.0)
    face = (places[..., 1] > 0.05) & (places[..., 2] < -0.04)
    assert whole_head.t1.at(places)[face].max() > 0 == greys[face].max()
    with pytest.raises(InputError, match="has no mri/transforms/talairach"):
        Anatomy.from_subject("nobody", real_data / "anatomy", trans)
