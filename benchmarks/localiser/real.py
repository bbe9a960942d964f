"""The real recordings, over many windows and subsets of channels."""

from functools import cache
from itertools import product

import mne
import numpy as np

from steadfield.meg.head.bem import solve_bem
from steadfield.meg.head.conductors import volume_forward

from ..harness import DATA
from .case import Case

CONTACT = np.array([[34.8, -3.4, 39.7]]) / 1000
# Single-dipole fits by MNE: estimates, not ground truth. The right mirrors the left in the MRI.
HAND_AREA = np.linspace([-58.2, 6.7, 98.8], [-24.5, -7.3, 112.6], 50) / 1000
AUDITORY = np.array([[-61.0, 1.2, 56.6], [52.7, 2.7, 60.6]]) / 1000

SOMATOSENSORY_WINDOWS = [
    *((None, None), (0, 0.2), (0.02, 0.1), (0.03, 0.07)),
    *((0.04, 0.06), (0.015, 0.15), (0.035, 0.09), (0, 0.06)),
]
ERP_WINDOWS = [(None, None), (0, None), (0.2, 0.4), (0.25, 0.35)]


@cache
def _stimulation():
    folder = DATA / "stimulation"
    [evoked] = mne.read_evokeds(folder / "stimulation-ave.fif")
    return evoked, mne.read_forward_solution(folder / "stimulation-fwd.fif")


def stimulation(seed, share=1):
    evoked, forward = _stimulation()
    kept = np.sort(np.random.default_rng(seed).permutation(234)[: 234 // share])
    return Case(evoked.copy().pick(kept), forward, window=(0.0001, 0.00125), truth=CONTACT)


@cache
def _somatosensory():
    folder = DATA / "somatosensory"
    evokeds = mne.read_evokeds(folder / "somato-ave.fif")
    sphere = mne.make_sphere_model((0, 0, 0.04), None)
    forward = volume_forward(evokeds[0].info, sphere)
    return evokeds, forward, sphere, mne.read_cov(folder / "somato-diag-cov.fif")


def somatosensory(seed, condition=0):
    evokeds, *model = _somatosensory()
    window = SOMATOSENSORY_WINDOWS[seed % len(SOMATOSENSORY_WINDOWS)]
    return Case(evokeds[condition], *model, window, HAND_AREA[: 0 if condition else None])


@cache
def sample_bem(layers=1, skull=1.0):
    """The sample subject's conductor, with the skull's conductivity scaled."""
    name = "-".join(["1280"] * layers)
    surfaces = mne.read_bem_surfaces(DATA / "sample" / f"sample-{name}-bem.fif")
    surfaces.sort(key=lambda surface: -surface["id"])
    if layers == 3:
        surfaces[1]["sigma"] *= skull
    return solve_bem(surfaces)


def sample_trans():
    return mne.read_trans(DATA / "sample" / "sample-trans.fif")


@cache
def sample_raw(kind):
    raw = mne.io.read_raw_fif(DATA / "sample" / "sample_raw.fif", preload=True)
    raw.info["bads"] = ["MEG 2443", "EEG 053"]
    return raw.pick(kind, exclude="bads").filter(None, 40)


@cache
def sample_head(kind):
    bem = sample_bem(3 if kind == "eeg" else 1)
    return volume_forward(sample_raw(kind).info, bem, sample_trans()), bem


def right_auditory(seed):
    folder = DATA / "sample"
    evoked = mne.read_evokeds(folder / "sample-ave.fif", "Right Auditory").pick("meg")
    window = [(None, None), (0, None), (0, 0.2), (0.07, 0.11)][seed % 4]
    covariance = mne.read_cov(folder / "sample-cov.fif")
    return Case(evoked.drop_channels("MEG 2443"), *sample_head("meg"), covariance, window, AUDITORY)


def in_fitted_sphere(info):
    sphere = mne.make_sphere_model("auto", "auto", info)
    return volume_forward(info, sphere), sphere


@cache
def attention_raw():
    return mne.io.read_raw_fif(DATA / "eeg" / "attention_raw.fif", preload=True).pick("eeg")


@cache
def attention_head():
    return in_fitted_sphere(attention_raw().info)


@cache
def _burst():
    evoked = mne.read_evokeds(DATA / "eeg" / "burst-ave.fif")[0].pick("eeg")
    return evoked, in_fitted_sphere(evoked.info)


def burst(seed):
    step, window = list(product((1, 2), ERP_WINDOWS))[seed % 8]
    evoked, head = _burst()
    return Case(evoked.copy().pick(evoked.ch_names[::step]), *head, window=window)


def attention(seed):
    step, window = list(product((1, 2), ERP_WINDOWS))[seed % 8]
    raw = attention_raw()
    events, codes = mne.events_from_annotations(raw)
    events = events[events[:, 2] == codes["square"]]
    # Every third electrode is left out of the thinner cap.
    picks = [name for row, name in enumerate(raw.ch_names) if step == 1 or row % 3]
    epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=0.6, picks=picks, preload=True)
    return Case(epochs, *attention_head(), window=window)


def artefact(seed):
    """Averages locked to real blinks (MEG, then the two EEG caps) and to real heartbeats."""
    kind = ["meg", "eeg", "attention", "heart"][seed % 4]
    if kind == "attention":
        whole = mne.io.read_raw_fif(DATA / "eeg" / "attention_raw.fif", preload=True)
        raw, head = attention_raw(), attention_head()
        events = mne.preprocessing.find_eog_events(whole, ch_name="FPz", thresh=1e-4)
    else:
        whole = mne.io.read_raw_fif(DATA / "sample" / "sample_raw.fif", preload=True)
        sensors = "eeg" if kind == "eeg" else "meg"
        raw, head = sample_raw(sensors), sample_head(sensors)
        if kind == "heart":
            events = mne.preprocessing.find_ecg_events(whole)[0]
        else:
            events = mne.preprocessing.find_eog_events(whole)
    lead = 0.06 if kind == "heart" else 0.2
    events[:, 0] -= round(lead * raw.info["sfreq"])
    return Case(mne.Epochs(raw, events, tmin=-0.2, tmax=2 * lead, preload=True), *head)


def shuffled(seed):
    """A real response whose channels are in another order than their names."""
    case = [burst, somatosensory, stimulation][seed % 3](1)
    evoked = case.evoked.copy()
    rows = mne.pick_types(evoked.info, meg=True, eeg=True, ref_meg=False)
    evoked.data[rows] = evoked.data[np.random.default_rng(seed).permutation(rows)]
    return Case(evoked, case.forward, case.bem, window=case.window)
