import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadfield import InputError
from steadfield.meg.head import template
from steadfield.meg.io import reading
from steadfield.meg.pipeline.analysis import Analysis
from steadfield.meg.pipeline.choice import MethodChoice
from steadfield.meg.pipeline.job import Job


def load(path, **settings):
    return Analysis.load(Job(path, spacing_mm=30, **settings), [MethodChoice()])[0]


def load_sample(real_data, **settings):
    return load(real_data / "sample" / "sample-ave.fif", condition="left visual", **settings)


@pytest.fixture
def bem_files(tmp_path):
    bem = template.template_bem(162)
    mne.write_bem_surfaces(tmp_path / "x-bem.fif", bem["surfs"])
    mne.write_bem_solution(tmp_path / "x-bem-sol.fif", bem)
    mne.write_trans(tmp_path / "x-trans.fif", template.template_trans())
    return {"bem": tmp_path / "x-bem.fif", "trans": tmp_path / "x-trans.fif"}


def test_surfaces_and_a_solution_give_the_same_conductor(bem_files, tmp_path):
    solved, stored = (reading.read_bem(tmp_path / name) for name in ("x-bem.fif", "x-bem-sol.fif"))
    assert_allclose(solved["solution"], stored["solution"], atol=1e-5)


def test_a_bem_too_large_to_solve_is_refused(bem_files, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BEM_VERTICES", 100)
    with pytest.raises(InputError, match="over 100 vertices"):
        reading.read_bem(bem_files["bem"])


def test_a_transform_serves_in_either_direction(study, bem_files, tmp_path):
    inverse = mne.transforms.invert_transform(template.template_trans())
    mne.write_trans(tmp_path / "inverse-trans.fif", inverse)
    one = load(study.ave, **bem_files)
    other = load(study.ave, bem=bem_files["bem"], trans=tmp_path / "inverse-trans.fif")
    assert_allclose(one.forward["source_rr"], other.forward["source_rr"], atol=1e-6)


def test_a_head_that_cuts_the_sensors_is_refused(study, bem_files):
    trans = mne.transforms.Transform("head", "mri", mne.transforms.translation(0, 0, -0.11))
    mne.write_trans(bem_files["trans"], trans, overwrite=True)
    with pytest.raises(InputError, match="check that the transform and BEM"):
        load(study.ave, **bem_files)


def test_without_a_head_shape_the_sphere_is_the_usual_one(real_data):
    analysis = load(
        real_data / "somatosensory" / "somato-ave.fif", condition="average", conductor="sphere"
    )
    assert_allclose(analysis.bem["r0"], [0, 0, 0.04])
    assert analysis.forward["nchan"] == 144


def test_a_sphere_is_fitted_to_the_head_shape_and_leaves_eeg_out(real_data):
    analysis = load_sample(real_data, conductor="sphere")
    assert_allclose(analysis.bem["r0"], [-0.0042, 0.0164, 0.0518], atol=1e-4)
    assert set(analysis.recording.get_channel_types()) == {"mag", "grad"}
    assert "60 EEG channels were left out" in " ".join(analysis.notes)


def test_eeg_alone_gets_a_layered_sphere(real_data):
    analysis = load_sample(real_data, channels="eeg", conductor="sphere")
    assert len(analysis.bem["layers"]) == 4
    assert analysis.forward["nchan"] == 60


def test_eeg_alone_cannot_use_a_single_layer(real_data, bem_files):
    with pytest.raises(InputError, match="single-layer BEM cannot model them; give three layers"):
        load_sample(real_data, channels="eeg", **bem_files)


def test_sensors_without_positions_are_named_with_the_remedy(real_data, tmp_path):
    info = mne.io.read_info(real_data / "sensors" / "opm-info.fif")
    mne.EvokedArray(np.zeros((82, 5)), info).save(tmp_path / "opm-ave.fif")
    with pytest.raises(InputError, match=r"no position: G2-MW-Y.*`bads=") as refusal:
        load(tmp_path / "opm-ave.fif")
    analysis = load(tmp_path / "opm-ave.fif", bads=str(refusal.value).split("'")[1].split(","))
    # This array's frame has its origin near the top of the head.
    assert analysis.bem["r0"][2] < 0
    assert np.isfinite(analysis.forward["sol"]["data"]).all()
    assert analysis.forward["nchan"] == 68


def test_a_missing_device_to_head_transform_is_refused(study, tmp_path):
    evoked = study.evoked.copy()
    evoked.info["dev_head_t"] = None
    evoked.save(tmp_path / "x-ave.fif")
    with pytest.raises(InputError, match="no device-to-head transform; set"):
        load(tmp_path / "x-ave.fif")


def test_a_forward_model_of_another_head_position_is_noted(study, tmp_path):
    evoked = study.evoked.copy()
    evoked.info["dev_head_t"]["trans"][0, 3] = 0.012
    evoked.save(tmp_path / "x-ave.fif")
    notes = load(tmp_path / "x-ave.fif", forward=study.fwd).run(MethodChoice()).notes
    assert ["12 mm from" in note for note in notes] == [True] + [False] * (len(notes) - 1)
    assert not load(study.ave, forward=study.fwd).run(MethodChoice()).doubts


def test_only_head_positions_during_trials_are_averaged(raw, tmp_path):
    raw.save(tmp_path / "run_raw.fif")
    # The head is 4 mm aside for the first half of the trials, and far away after the last.
    trace = np.zeros((4, 10))
    trace[:, 0], trace[:, 4] = [4.0, 5.9, 8.0, 60.0], [0.004, 0, 0.02, 0.02]
    mne.chpi.write_head_pos(tmp_path / "run.pos", trace)
    analysis = load(
        tmp_path / "run_raw.fif", condition="1", tmax=0.1, head_pos=tmp_path / "run.pos"
    )
    assert_allclose(
        analysis.forward["info"]["dev_head_t"]["trans"][:3, 3], [0.002, 0, 0], atol=1e-6
    )
    assert_allclose(np.sqrt(analysis.error.movement[0, 0]), 0.002)


def test_a_measured_trace_is_read_as_mne_reads_it(real_data):
    path = real_data / "sensors" / "head-movement.pos"
    assert_allclose(reading.read_head_positions(path), mne.chpi.read_head_pos(path))
