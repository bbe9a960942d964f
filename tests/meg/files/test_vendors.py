"""Each vendor's own files, with a dipole put into them, through the command."""

import json
import shutil
import struct

import mne
import numpy as np
import pytest
from mne_bids import BIDSPath, write_raw_bids

from steadfield import InputError
from steadfield.meg.head import template
from steadfield.meg.head.conductors import point_fields
from steadfield.meg.head.montages import matched
from steadfield.meg.pipeline.job import Job
from steadfield.meg.pipeline.recordings import open_data, read_condition

pytestmark = pytest.mark.usefixtures("no_figures")

PLACE = np.array([-0.04, 0.012, 0.075])
CAP = mne.channels.make_standard_montage("biosemi64").ch_names
QUICK = ("--tmin", 0, "--spacing-mm", 14)


def signal(info, onsets, samples, nam=150, delay=0.03):
    """A dipole in the sphere that fits the head, firing after each onset."""
    is_eeg = "eeg" in info.get_channel_types()
    has_shape = len(info["dig"] or ()) > 20
    centre = mne.bem.fit_sphere_to_headshape(info, units="m")[1] if has_shape else (0, 0.01, 0.045)
    sphere = (
        mne.make_sphere_model("auto", "auto", info)
        if is_eeg
        else mne.make_sphere_model(centre, None)
    )
    field = point_fields(info, sphere, None, PLACE[None])[:, 0] @ [0, 1e-9 * nam, 0]
    lags = (np.arange(samples) - np.c_[onsets]) / info["sfreq"] - delay
    return np.outer(field, np.exp(-0.5 * (lags / (delay / 4)) ** 2).sum(axis=0))


def inject(path, raw, offset, dtype, onsets, **options):
    """Add the dipole to a file's 16-bit samples, whose channels are found by their content."""
    sensors = raw.copy().pick("meg", exclude=()).pick_types(meg=True, ref_meg=False)
    shape = raw.n_times, raw.info["nchan"] - (dtype == "<i2")  # MNE adds a trigger line to KIT's
    stored = np.memmap(path, dtype, "r+", offset, shape)
    columns = stored - stored.mean(axis=0)
    added = signal(sensors.info, onsets, raw.n_times, **options)
    for values, extra in zip(sensors.get_data(), added, strict=True):
        column = np.argmax(np.abs(values @ columns) / np.linalg.norm(columns, axis=0).clip(1e-9))
        scale = values @ columns[:, column] / max(np.sum(columns[:, column] ** 2), 1)
        stored[:, column] += np.round(extra / (scale or 1)).astype(dtype)
    stored.flush()


def copied(source, folder):
    return shutil.copytree(source, folder, copy_function=shutil.copyfile)


def events_file(folder, onsets):
    mne.write_events(folder / "x-eve.fif", np.array([[onset, 0, 1] for onset in onsets]))
    return folder / "x-eve.fif"


def read(path, **settings):
    job, notes = Job(path, **settings), []
    return read_condition(job, open_data(job), notes)[0], notes


@pytest.fixture
def miss_mm(run_cli, tmp_path, positions_mm):
    def run(*arguments, table="sources.csv"):
        done = run_cli("localize", *arguments, *QUICK, "--out", tmp_path / "out", "--overwrite")
        assert done.status == 0, done.err
        return np.linalg.norm(positions_mm(tmp_path / "out" / table)[0] - 1000 * PLACE)

    return run


@pytest.fixture
def kit(real_data, tmp_path):
    (folder := copied(real_data / "vendors" / "kit", tmp_path / "kit")).chmod(0o755)
    files = [folder / f"test{end}" for end in (".sqd", "_mrk.sqd", ".elp", ".hsp")]
    (offset,) = struct.unpack_from("<I", files[0].read_bytes(), 9 * 16)
    inject(
        files[0], mne.io.read_raw_kit(*files, preload=True), offset, "<i2", np.arange(1, 7) * 280
    )
    return files


@pytest.fixture
def four_d(real_data, tmp_path):
    (folder := copied(real_data / "vendors" / "4d", tmp_path / "4d")).chmod(0o755)
    raw = mne.io.read_raw_bti(folder / "c,rfDC", preload=True)
    inject(folder / "c,rfDC", raw, 0, ">i2", [150], nam=400)
    return folder


def test_kit_is_placed_by_the_files_beside_it_and_refused_without(kit, tmp_path, miss_mm, run_cli):
    options = ("--events", events_file(tmp_path, np.arange(1, 7) * 280), "--tmax", 0.06)
    assert miss_mm(kit[0], *options) < 10
    moved = [path.rename(tmp_path / path.name) for path in kit[1:]]
    refused = run_cli("localize", kit[0], *options, "--out", tmp_path / "no")
    assert "identity" in refused.err
    assert "--markers" in refused.err
    named = dict(zip(("markers", "head_points", "head_shape"), moved, strict=True))
    assert read(kit[0], events=options[1], **named)[0].info["dev_head_t"]["trans"][2, 3] > 0.05


def test_kit_files_of_another_recording_in_the_folder_are_not_taken(kit, tmp_path):
    shutil.copyfile(kit[0], other := kit[0].with_name("other.sqd"))
    assert open_data(Job(kit[0])).info["dig"]
    assert not open_data(Job(other)).info["dig"]


def test_4d_is_read_from_its_file_or_folder_however_short(four_d, tmp_path, miss_mm):
    assert miss_mm(four_d / "c,rfDC", "--events", events_file(tmp_path, [150])) < 10
    assert open_data(Job(four_d)).info["nchan"] == 280


def test_kit_and_4d_keep_their_head_position_in_bids(kit, four_d, tmp_path):
    raws = [mne.io.read_raw_kit(*kit), mne.io.read_raw_bti(four_d / "c,rfDC")]
    for number, raw in enumerate(raws):
        raw.info["bads"] = ["MEG 007"]
        path = BIDSPath(str(number), task="x", run=1, root=tmp_path / "bids")
        written = write_raw_bids(raw, path, events=np.array([[150, 0, 1]]), event_id={"tone": 1})
        [data] = written.directory.glob("*_meg.[sp][qd][df]")
        epochs = read(data)[0]
        np.testing.assert_allclose(
            epochs.info["dev_head_t"]["trans"], raw.info["dev_head_t"]["trans"], atol=1e-6
        )
        assert (epochs.info["bads"], list(epochs.event_id)) == (["MEG 007"], ["tone"])


def write_ctf(dataset, trials, before, averaged=0, sfreq=600.0):
    """A dataset of CTF-275's gradiometers at grade 0; ``trials`` is (trials, channels, samples)."""
    info = template.sensor_info("ctf275")
    turn = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5
    head = bytearray(1844)
    struct.pack_into(">h", head, 776, averaged)
    struct.pack_into(">ih2xddh2xi", head, 1288, *trials.shape[:0:-1], sfreq, 0, len(trials), before)
    sensors = np.zeros((trials.shape[1], 1328), np.uint8)
    for record, channel in zip(sensors, info["chs"], strict=True):
        place, normal = 100 * (channel["loc"][:3] - [0, 0, 0.19]) @ turn, channel["loc"][9:] @ turn
        struct.pack_into(
            ">hhi4dhh4x4d3d", record, 0, 5, 0, 0, -1e9, 2**20, 1, 0, 2, 0, *place, 0, *normal
        )
    names = b"".join(name.encode().ljust(32, b"\0") for name in info.ch_names)
    dataset.mkdir()
    files = {end: dataset / f"{dataset.stem}.{end}" for end in ("res4", "meg4", "hc")}
    # MNE wants one row of compensation weights; it is not in use at grade 0.
    weights = struct.pack(">h32s4s4xh1550s400x", 1, names[:32], b"G1BR", 1, names[32:63])
    files["res4"].write_bytes(head + bytes(2) + names + sensors.tobytes() + weights)
    files["meg4"].write_bytes(
        b"MEG41CP\0" + np.round(-1e9 * 2**20 * trials).astype(">i4").tobytes()
    )
    lines = []
    for name, place in {
        "nasion": (0, 0.1, 0),
        "left ear": (-0.075, 0, 0),
        "right ear": (0.075, 0, 0),
    }.items():
        in_dewar = (place - info["dev_head_t"]["trans"][:3, 3] - [0, 0, 0.19]) @ turn
        for frame, values in (("dewar", in_dewar), ("head", (place[1], -place[0], 0))):
            lines.append(f"measured {name} coil position relative to {frame} (cm):")
            lines += [
                f"\t{axis} = {100 * value}" for axis, value in zip("xyz", values, strict=True)
            ]
    files["hc"].write_text("\n".join(lines) + "\n")
    return dataset


@pytest.mark.parametrize(("form", "count"), [("average", 2), ("trials", 6), ("continuous", 6)])
def test_ctf_datasets_of_every_form(tmp_path, miss_mm, form, count):
    info = template.sensor_info("ctf275", 600.0)
    noise = 2e-14 * np.random.default_rng(0).standard_normal((count, info["nchan"], 150))
    trials = noise + signal(info, [30], 150)  # a baseline of 50 ms
    options = ()
    if form == "average":
        trials[1] = noise[1]  # the plus-minus average
    if form == "continuous":
        options = ("--events", events_file(tmp_path, 30 + 150 * np.arange(count)), "--tmax", 0.1)
    dataset = write_ctf(tmp_path / "x.ds", trials, 30 * (not options), 300 * (form == "average"))
    assert miss_mm(dataset, *options) < 10
    found = json.loads((tmp_path / "out" / "record.json").read_text())["result"]
    assert found["trials"] == {"average": 300, "trials": 6, "continuous": 5}[form]


def test_fil_leaves_out_the_slots_without_a_sensor(tmp_path, miss_mm):
    info, onsets = template.sensor_info("opm", 250.0), 100 * np.arange(1, 7)
    data = signal(info, onsets, 800) + 1e-13 * np.random.default_rng(0).standard_normal((128, 800))
    (1e15 * np.vstack([data, data[:1]]).T).astype(">f4").tofile(tmp_path / "x_meg.bin")
    (tmp_path / "x_meg.json").write_text('{"SamplingFrequency": 250, "PowerLineFrequency": 50}')
    rows = [f"{name}\tMEGMAG\tfT\tgood" for name in (*info.ch_names, "spare")]
    (tmp_path / "x_channels.tsv").write_text("\n".join(["name\ttype\tunits\tstatus", *rows]))
    rows = [
        "\t".join([ch["ch_name"], *map(str, [*1000 * ch["loc"][:3], *ch["loc"][9:]])])
        for ch in info["chs"]
    ]
    (tmp_path / "x_positions.tsv").write_text("\n".join(["name\tPx\tPy\tPz\tOx\tOy\tOz", *rows]))
    coils = {"nas": [0.0, 105, 0], "lpa": [-78.0, 0, 0], "rpa": [78.0, 0, 0]}
    (tmp_path / "x_coordsystem.json").write_text(json.dumps({"HeadCoilCoordinates": coils}))
    assert (
        miss_mm(tmp_path / "x_meg.bin", "--events", events_file(tmp_path, onsets), "--tmax", 0.1)
        < 10
    )


@pytest.fixture(scope="module")
def eeg():
    """Trials under standard names in upper case, with an eye channel that is typed as EEG."""
    with mne.use_log_level("error"):
        info, onsets = (
            mne.create_info(CAP, 250.0, "eeg").set_montage("colin27_1005"),
            125 * np.arange(1, 11),
        )
        data = signal(info, onsets, 1500) + 1e-6 * np.random.default_rng(0).standard_normal(
            (64, 1500)
        )
        names = [*map(str.upper, CAP), "VEOG"]
        raw = mne.io.RawArray(np.vstack([data, data[:1]]), mne.create_info(names, 250.0, "eeg"))
        return raw.set_annotations(mne.Annotations(onsets / 250, 0, "tone"))


@pytest.mark.parametrize("suffix", ["vhdr", "edf", "bdf", "set"])
def test_eeg_formats_get_standard_positions(eeg, tmp_path, miss_mm, suffix):
    eeg.export(path := tmp_path / f"x.{suffix}", verbose="error")
    assert miss_mm(path, "--tmax", 0.1, "--conductor", "sphere") < 5
    notes = json.loads((tmp_path / "out" / "record.json").read_text())["result"]["notes"]
    assert {"Left out, without a position: VEOG."} < set(notes)
    assert "standard 10-05" in " ".join(notes)


def test_epoched_eeglab_is_read(eeg, tmp_path):
    epochs = mne.Epochs(eeg, tmin=-0.2, tmax=0.1, preload=True)
    epochs.export(tmp_path / "x.set")
    found = read(tmp_path / "x.set")[0]
    np.testing.assert_allclose(found.get_data(), epochs.get_data()[:, :64], atol=1e-11)


def test_a_montage_is_a_name_or_a_file_in_any_unit(eeg, tmp_path):
    eeg.save(path := tmp_path / "x_raw.fif")
    places = mne.channels.make_standard_montage("biosemi64").get_positions()["ch_pos"]
    rows = [" ".join([name, *map(str, 100 * place)]) for name, place in places.items()]
    (tmp_path / "cap.sfp").write_text("\n".join(rows))
    for montage in ("BioSemi64", tmp_path / "cap.sfp"):
        found = read(path, montage=montage)[0].get_montage().get_positions()["ch_pos"]
        np.testing.assert_allclose(
            found["C4"] - found["C3"], places["C4"] - places["C3"], atol=1e-6
        )
    assert "Cz".upper() in read(path, montage="standard_1020")[0].ch_names


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)][:65], "these fit: .*biosemi128"),
        ([f"{a}-{b}" for a, b in zip([*CAP, "Oz"], ["Nz", *CAP], strict=True)], "bipolar"),
    ],
)
def test_electrodes_that_cannot_be_placed_name_the_remedy(eeg, tmp_path, names, message):
    eeg.copy().rename_channels(dict(zip(eeg.ch_names, names, strict=True))).save(
        tmp_path / "x_raw.fif"
    )
    with pytest.raises(InputError, match=message):
        read(tmp_path / "x_raw.fif")


def test_names_match_with_prefixes_dots_and_one_common_reference():
    assert matched(["EEG FP1-Ref", "EEG Cz-REF", "EEG O1-A2"], ["Fp1", "Cz", "O1"]) == {
        "EEG FP1-Ref": "Fp1",
        "EEG Cz-REF": "Cz",
    }
    assert matched(["Fc5.", "C3.."], ["FC5", "C3"]) == {"Fc5.": "FC5", "C3..": "C3"}


def test_bids_eeg_is_read_as_mne_bids_reads_it(eeg, tmp_path, run_cli, read_rows):
    root, raw = tmp_path / "bids", eeg.copy().set_channel_types({"VEOG": "eog"})
    for subject, form in (("01", "BrainVision"), ("02", "EDF")):
        path = BIDSPath(subject, task="x", datatype="eeg", root=root)
        write_raw_bids(raw, path, format=form, allow_preload=True, verbose="error")
    # One subject inherits the dataset's events, and has another modality's beside its own.
    own = root / "sub-02" / "eeg" / "sub-02_task-x_events.tsv"
    (root / "task-x_events.tsv").write_text(
        own.read_text("utf-8-sig").rstrip() + "\nn/a\t0\ttone\t1\tn/a\n"
    )
    (root / "sub-02" / "func").mkdir()
    own.rename(root / "sub-02" / "func" / own.name).write_text("onset\tduration\n1\t1\n")
    (root / "sub-03" / "anat").mkdir(parents=True)
    options = ("--tmax", 0.1, "--conductor", "sphere", *QUICK)
    done = run_cli("localize", root, *options, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    assert done.out.startswith("Skipped sub-03")
    rows = read_rows(tmp_path / "out" / "summary.csv")
    assert [(row["status"], row["condition"]) for row in rows] == [
        *[("ok", "tone")] * 2,
        ("skipped", ""),
    ]
    assert "VEOG" not in (tmp_path / "out" / "sub-01_task-x" / "record.json").read_text()


def test_active_shielding_is_read_and_its_fields_projected_out(tmp_path, miss_mm):
    info = template.sensor_info("neuromag306", 250.0)
    units = np.where(np.array(info.get_channel_types()) == "grad", 20, 1)[:, None]
    data = signal(info, [50], 100) + 1e-14 * units * np.random.default_rng(0).standard_normal(
        (306, 100)
    )
    uniform = np.array([channel["loc"][11] for channel in info["chs"]]) * (units[:, 0] == 1)
    evoked = mne.EvokedArray(
        data + 3 * np.outer(uniform, data[np.ptp(data / units, axis=1).argmax()]), info, -0.2
    )
    with evoked.info._unlock():
        evoked.info["maxshield"] = True
    evoked.save(tmp_path / "x-ave.fif")
    assert miss_mm(tmp_path / "x-ave.fif") < 10
    assert (
        "active shielding"
        in json.loads((tmp_path / "out" / "record.json").read_text())["result"]["doubts"][0]
    )
