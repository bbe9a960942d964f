import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from steadfield import InputError
from steadfield.meg.io.conditions import choose, numbered
from steadfield.meg.pipeline.job import Job
from steadfield.meg.pipeline.recordings import open_data, read_condition

NAMES = ["Auditory/Left", "Auditory/Right", "Visual/Left"]


def read(path, **settings):
    job = Job(path, **settings)
    return read_condition(job, open_data(job), [])[0]


def read_raw(raw, folder, **settings):
    raw.save(folder / "run_raw.fif", fmt="double")
    return read(folder / "run_raw.fif", tmax=0.1, **settings)


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [("auditory/left", [0]), (" VISUAL / left", [2]), ("auditory", [0, 1]), ("Left", [0, 2])],
)
def test_conditions_match_in_any_case_and_by_tag(typed, chosen):
    assert choose(typed, NAMES, pool=True) == [NAMES[index] for index in chosen]


@pytest.mark.parametrize("typed", [None, "auditory", "touch"])
def test_an_unclear_condition_lists_what_is_there(typed):
    with pytest.raises(InputError, match="'Auditory/Left', 'Auditory/Right', 'Visual/Left'"):
        choose(typed, NAMES)


def test_conditions_that_differ_only_in_case_must_be_spelled():
    assert choose("ab", ["AB", "ab"]) == ["ab"]
    with pytest.raises(InputError, match="could be several"):
        choose("Ab", ["AB", "ab"])


@given(st.lists(st.text("aA /", max_size=3), min_size=1, max_size=6))
def test_every_condition_of_a_file_can_be_chosen(names):
    labels = numbered([name or "unnamed" for name in names])
    assert [labels.index(*choose(label, labels)) for label in labels] == list(range(len(names)))


def test_a_standard_error_is_not_a_condition(study, tmp_path):
    mne.write_evokeds(tmp_path / "both-ave.fif", [study.epochs.standard_error(), study.evoked])
    assert read(tmp_path / "both-ave.fif").comment == "Touch"


def test_files_are_known_by_content_whatever_their_name(study, tmp_path):
    for source, kind in ((study.ave, mne.Evoked), (study.epo, mne.BaseEpochs)):
        (tmp_path / "Data.FIF").write_bytes(source.read_bytes())
        assert isinstance(read(tmp_path / "Data.FIF"), kind)


def test_epochs_are_selected_by_condition(study, tmp_path):
    events = np.column_stack([100 * np.arange(12), np.zeros(12, int), [1, 2, 3] * 4])
    data = study.epochs.get_data()
    codes = dict(zip(NAMES, [1, 2, 3], strict=True))
    mne.EpochsArray(data, study.epochs.info, events, -0.2, codes).save(tmp_path / "x-epo.fif")
    chosen = read(tmp_path / "x-epo.fif", condition="left")
    assert_allclose(chosen.get_data(), data[events[:, 2] != 2], rtol=1e-6)


def test_a_projector_does_not_spread_a_channel_named_bad(study, tmp_path):
    evoked = study.evoked.copy().add_proj(mne.compute_proj_evoked(study.evoked, n_mag=1))
    evoked.data[0] = 1e-9
    evoked.save(tmp_path / "x-ave.fif")
    recording = read(tmp_path / "x-ave.fif", bads=("opm01-z",))
    assert recording.info["bads"] == ["OPM01-Z"]
    assert_allclose(recording.data[1:], study.evoked.data[1:], rtol=1e-6)


def test_trials_are_cut_at_the_trigger(study, raw, tmp_path):
    epochs = read_raw(raw, tmp_path, condition="2")
    expected = study.epochs[2::3].crop(-0.2, 0.1)
    assert_allclose(epochs.get_data(), expected.get_data(), atol=1e-20)


def test_a_trigger_line_that_rises_early_makes_no_event(raw, tmp_path):
    raw[-1, 2 * 81 + 50] = 1  # just before the first 2
    assert len(read_raw(raw, tmp_path, condition="1")) == 8


@pytest.mark.parametrize("form", ["annotations", "eve.fif", "eve.txt", "events.tsv"])
def test_every_form_of_events_gives_the_same_trials(raw, tmp_path, form):
    events = mne.find_events(raw)
    onsets = (events[:, 0] - raw.first_samp) / 250
    path = None if form == "annotations" else tmp_path / f"run-{form}"
    if form == "events.tsv":
        rows = [f"{onset}\tn/a\t{code}" for onset, code in zip(onsets, events[:, 2], strict=True)]
        path.write_text("\r\n".join(["\ufeffOnset\tduration\ttrial_type", *rows, ""]), "utf-8")
    elif path:
        mne.write_events(path, events)
    else:
        raw.set_annotations(mne.Annotations(onsets, 0, events[:, 2].astype(str)))
    epochs = read_raw(raw.drop_channels("STI101"), tmp_path, condition="2", events=path)
    assert_array_equal(epochs.events[:, 0], events[2::3, 0])


def test_a_bids_table_can_mark_a_span_as_bad(raw, tmp_path):
    rows = ["onset\tduration\ttrial_type", "0.204\t0\tx", "0.528\t0\tx", "0.5\t0.01\tBAD_blink"]
    (tmp_path / "events.tsv").write_text("\n".join(rows))
    assert read_raw(raw, tmp_path, events=tmp_path / "events.tsv").events[:, 0].tolist() == [1051]


@pytest.mark.parametrize("slip", ["LEFT", "left."])
def test_events_that_are_spelt_nearly_alike_are_pointed_out(raw, tmp_path, slip):
    (tmp_path / "events.tsv").write_text(f"onset\ttrial_type\n0.204\tleft\n0.528\t{slip}\n")
    raw.save(tmp_path / "run_raw.fif")
    job = Job(tmp_path / "run_raw.fif", condition="left", events=tmp_path / "events.tsv", tmax=0.1)
    assert len(read_condition(job, open_data(job), notes := [])[0]) == 1
    assert any("differs only in case" in note for note in notes)


def test_bad_spans_leave_trials_out_and_are_not_events(raw, tmp_path):
    raw.set_annotations(mne.Annotations(0.5, 0.01, "BAD_blink"))
    assert_array_equal(read_raw(raw, tmp_path, condition="1").selection, [0, 2, 3, 4, 5, 6, 7])


def test_a_vendors_file_brings_its_own_markers(tmp_path):
    data = np.random.default_rng(0).standard_normal((400, 2)).astype("<f4")
    data.tofile(tmp_path / "x.eeg")
    common = "[Common Infos]\nDataFile=x.eeg\n"
    (tmp_path / "x.vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile=x.vmrk\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=2\n"
        "SamplingInterval=4000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\nCh1=Cz,,1,uV\nCh2=Pz,,1,uV\n"
    )
    (tmp_path / "x.vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
        "Mk1=Stimulus,S  1,101,1,0\nMk2=Stimulus,S  2,201,1,0\n"
    )
    (trial,) = read(tmp_path / "x.vhdr", condition="s 2", tmax=0.1).get_data()
    assert_allclose(trial, 1e-6 * data[150:226].T, atol=1e-12)


def test_too_many_trials_are_refused_before_they_are_read(raw, tmp_path, monkeypatch):
    monkeypatch.setattr("steadfield.meg.problem.limits.MAX_TRIALS", 1000)
    with pytest.raises(InputError, match="8 trials hold over"):
        read_raw(raw, tmp_path, condition="1")


def test_a_trial_with_a_jump_is_left_out(raw, tmp_path):
    raw[5, 81 + 60 : 81 + 65] = 1e-10
    assert_array_equal(read_raw(raw, tmp_path, condition="1").selection, [0, 2, 3, 4, 5, 6, 7])


def test_filters_are_mnes(study):
    expected = mne.read_evokeds(study.ave)[0].filter(None, 40)
    assert_allclose(read(study.ave, lowpass=40).data, expected.data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tmax": 0.1}, "'1', '2'"),
        ({"condition": "1", "tmin": 30, "tmax": 70}, "in seconds"),
        ({"condition": "1", "tmax": 9}, "None of the 8 trials"),
        ({"condition": "1", "highpass": 40, "lowpass": 1}, "below `lowpass`"),
        ({"condition": "1", "lowpass": 200}, "at most 122.5"),
        ({"condition": "1", "bads": ("MEG 2443",)}, "no channel 'MEG 2443'"),
        ({"condition": "1", "channels": "eeg"}, "no good eeg channel"),
    ],
)
def test_unusable_settings_name_their_cause(raw, tmp_path, settings, message):
    raw.save(tmp_path / "run_raw.fif")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "run_raw.fif", **settings)


def test_ctf_channels_need_no_scanner_number_and_keep_their_references(real_data, tmp_path):
    path = real_data / "sensors" / "ctf275_grade3_raw.fif"
    with pytest.raises(InputError, match="no events were found; give `events`"):
        read(path)
    mne.write_events(
        tmp_path / "x-eve.fif", np.array([[mne.io.read_raw(path).first_samp + 110, 0, 1]])
    )
    epochs = read(path, events=tmp_path / "x-eve.fif", tmax=0.2, bads=("mlc11",), channels="MEG")
    assert epochs.info["bads"] == ["MLC11-2908"]
    assert epochs.compensation_grade == 3
    assert epochs.get_channel_types().count("ref_meg") == 29
