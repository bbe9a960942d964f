"""A simulated study as a BIDS dataset: touches on the right hand, attended or ignored.

Attention enlarges the response of the right S2 by half, and nothing else. The last subject has no
left S2.
"""

from pathlib import Path

import mne
import numpy as np
from mne.transforms import Transform, apply_trans

from ..._checks import as_count
from ..._progress import track
from ..._types import Floats
from ...exceptions import InputError
from ..head import template, template_head
from ..head.bem import solve_bem
from ..head.conductors import mri_to_head
from ..head.forward import dipole_fields
from ..head.pose import moved
from ..problem.forward_error import ForwardError

CONDITIONS = ("ignored", "attended")
# MNI position in mm, moment in nAm along the head's axes, latency and width in ms.
SOURCES = {
    "left S1": ((-40, -26, 54), (-6, -24, -3), 45, 12),
    "left S2": ((-52, -22, 18), (3, 5, 20), 100, 20),
    "right S2": ((52, -20, 20), (-3, 3, 18), 135, 22),
}
_ATTENTION = 1.5
_MOST_SUBJECTS = 200
_SFREQ, _TRIALS, _TIMES = 200.0, 50, np.arange(-50, 70) / 200
_BACKGROUND = 200  # places in the brain
_BRAIN_NOISE, _SENSOR_NOISE = 60e-15, 20e-15  # tesla, in a single trial


def write_demo_cohort(root: Path, subjects: int = 12, seed: int = 0) -> None:
    """Write the dataset into a new or empty folder."""
    from mne_bids import BIDSPath, write_raw_bids

    if as_count(subjects, "`cohort`", 2) > _MOST_SUBJECTS:
        raise InputError(f"`cohort` may be at most {_MOST_SUBJECTS}.")
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root} is not an empty folder; choose a new one for the dataset.")
    generators = np.random.default_rng(seed).spawn(subjects)
    with mne.use_log_level("error"):
        for number, rng in enumerate(track(generators, "Simulating subjects"), 1):
            raw = simulated_subject(rng, lacks="left S2" if number == subjects else None)
            path = BIDSPath(f"{number:02}", task="touch", datatype="meg", root=root)
            codes = {name: code for code, name in enumerate(CONDITIONS, 1)}
            write_raw_bids(raw, path, event_id=codes, format="FIF", allow_preload=True)


def simulated_subject(rng: np.random.Generator, lacks: str | None = None) -> mne.io.RawArray:
    """A head of its own size and shape, digitised with error, and misplaced in CTF-275."""
    stretch = np.diag([*(rng.uniform(0.84, 1.0) * rng.lognormal(0, 0.025, 3)), 1])
    to_head = stretch @ mri_to_head(template_head.template_trans())
    info = digitised(template.sensor_info("ctf275", _SFREQ), to_head, rng)
    [skull] = template_head.template_surfaces(1, 642, to_head)
    mni, moments, latencies, widths = map(np.array, zip(*SOURCES.values(), strict=True))
    places = apply_trans(to_head, (mni + rng.normal(0, 3, mni.shape)) / 1000)
    centre = skull["rr"].mean(axis=0)
    noisy = centre + (rng.choice(skull["rr"], _BACKGROUND) - centre) * rng.uniform(
        0.5, 0.8, (_BACKGROUND, 1)
    )
    pose, gains = ForwardError().draw(info.ch_names, rng)
    posed = moved(info, info["dev_head_t"]["trans"], pose)
    conductor = solve_bem([skull]), Transform("head", "mri")
    fields = (1 + gains[:, None, None]) * dipole_fields(
        posed, *conductor, np.vstack([places, noisy])
    )

    sizes = rng.lognormal(0, 0.2, len(SOURCES)) * [name != lacks for name in SOURCES]
    maps = np.einsum("csa,sa->cs", fields[:, : len(SOURCES)], 1e-9 * moments * sizes[:, None])
    lags = 1000 * _TIMES - (latencies + rng.normal(0, 5, len(SOURCES)))[:, None]
    waves = np.exp(-0.5 * (lags / widths[:, None]) ** 2)
    order = rng.permutation(2 * _TRIALS) % 2
    attention = np.array([[_ATTENTION if name == "right S2" else 1] for name in SOURCES])
    data = np.hstack([maps @ (waves * attention**attended) for attended in order])
    data += _noise(fields[:, len(SOURCES) :].reshape(len(maps), -1), data.shape[1], rng)
    onsets = (np.arange(len(order)) * len(_TIMES) - _TIMES[0] * _SFREQ) / _SFREQ
    events = mne.Annotations(onsets, 0, np.array(CONDITIONS)[order])
    return mne.io.RawArray(data, info).set_annotations(events)


def digitised(info: mne.Info, to_head: Floats, rng: np.random.Generator) -> mne.Info:
    scalp = apply_trans(to_head, template_head.shipped_surface("head")["rr"])
    shape = rng.choice(scalp[scalp[:, 2] > 0.02], 100, replace=False)
    standard = mne.channels.make_standard_montage("fsaverage_1005").get_positions()
    landmarks = {name: apply_trans(to_head, standard[name]) for name in ("nasion", "lpa", "rpa")}
    shape += rng.normal(0, 0.0015, shape.shape)
    info["line_freq"] = 50.0
    return info.set_montage(
        mne.channels.make_dig_montage(**landmarks, hsp=shape, coord_frame="head")
    )


def _noise(fields: Floats, samples: int, rng: np.random.Generator) -> Floats:
    """Brain noise that falls as 1/f, and white noise from the sensors."""
    hertz = np.fft.rfftfreq(samples, 1 / _SFREQ)
    white = np.fft.rfft(rng.standard_normal((fields.shape[1], samples), np.float32))
    brain = np.nan_to_num(fields) @ np.fft.irfft(white / np.sqrt(hertz.clip(1)), samples)
    return _BRAIN_NOISE * brain / brain.std() + _SENSOR_NOISE * rng.standard_normal(brain.shape)
