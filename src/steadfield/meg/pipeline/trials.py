"""Cutting a continuous recording into trials."""

import mne
import numpy as np

from ..._progress import step
from ..._types import Bools, Floats, Ints
from ...exceptions import InputError
from ..io.events import joins
from ..problem.limits import check_recording_size
from ..problem.messages import Doubt
from .filters import PIECE, Filters
from .job import Job

_BEFORE, _AFTER = 0.2, 0.5  # seconds of baseline, and of window unless one is given
_LONGEST_REACH = 10.0  # seconds from an event
_ARTEFACT = 5.0  # times a channel's usual range in a trial


def cut_trials(
    raw: mne.io.BaseRaw, samples: Ints, name: str, job: Job, filters: Filters, notes: list[str]
) -> mne.BaseEpochs:
    """Return the filtered trials around these samples, less the incomplete and the spoilt."""
    sfreq, edges = raw.info["sfreq"], joins(raw)
    stretch = np.searchsorted(edges, samples, side="right").clip(1, len(edges) - 1)
    room = np.array([samples - edges[stretch - 1], edges[stretch] - 1 - samples])
    before, after = reach = _reach(job, room / sfreq, sfreq)
    check_recording_size(len(samples), raw.info["nchan"], before + after + 1)
    whole = np.flatnonzero((room >= reach[:, None]).all(axis=0))
    data = np.empty((len(whole), raw.info["nchan"], before + after + 1))
    events = np.column_stack([samples, np.zeros_like(samples), np.ones_like(samples)])
    span, kept = (-before / sfreq, after / sfreq), np.empty(0, int)
    # A piece is bounded both in its length and in its trials, which may overlap.
    pieces = samples[whole] // (PIECE // raw.info["nchan"])
    pieces += np.arange(len(whole)) // max(PIECE // max(data[:1].size, 1), 1)
    with step("Filtering and cutting trials" if filters else "Cutting trials"):
        for chosen in np.split(whole, np.flatnonzero(np.diff(pieces)) + 1) if len(whole) else ():
            piece = filters.piece(raw, samples[chosen[0]] - before, samples[chosen[-1]] + after)
            cut = mne.Epochs(piece, events[chosen], 1, *span, None, preload=True, proj=False)
            if len(cut):
                data[len(kept) : len(kept) + len(cut)] = cut.get_data(copy=False)
                kept, info = np.r_[kept, chosen[cut.selection]], cut.info
    if not len(kept):
        raise InputError(
            f"None of the {len(samples)} trials, from {span[0]:.3g} to {span[1]:.3g} s around an "
            "event, lies within the good parts of the recording; check the events and the window."
        )
    clean = np.flatnonzero(~_spoilt(data[: len(kept)], info))
    for new, old in enumerate(clean):  # in place, as a copy may not fit
        data[new] = data[old]
    lost = {
        "incomplete or marked bad": len(samples) - len(kept),
        "with an artefact": len(kept) - len(clean),
    }
    note = (
        f"Trials ran from {span[0]:.3g} to {span[1]:.3g} s; {len(clean)} of {len(samples)} were "
        "used"
        + "".join(f", {count} {reason} left out" for reason, count in lost.items() if count)
        + "."
    )
    notes.append(Doubt(note) if 2 * len(clean) < len(samples) else note)
    kept = kept[clean]
    return mne.EpochsArray(
        data[: len(kept)], info, events[kept], span[0], {name: 1}, proj=False, selection=kept
    )


def _reach(job: Job, room: Floats, sfreq: float) -> Ints:
    """Samples before and after an event. What was not asked for gives way in short stretches."""
    stated = job.baseline if isinstance(job.baseline, tuple) else ()
    times = [
        time
        for time in (0.0, job.tmin, job.tmax, *stated, *(job.control or ()))
        if time is not None
    ]
    if not all(abs(time) <= _LONGEST_REACH for time in times):
        raise InputError(
            f"The window must lie within {_LONGEST_REACH:g} s of the event; "
            "give `tmin`, `tmax` and `baseline` in seconds."
        )
    needed = np.array([-min(times), max(times)])
    wanted = needed.copy()
    if job.baseline == "auto" or None in stated[:1]:
        wanted[0] = max(_BEFORE - min(job.tmin or 0, 0), needed[0])
    if job.tmax is None:
        wanted[1] = max(_AFTER + max(job.tmin or 0, 0), needed[1])
    available = np.quantile(room, 0.25, axis=1, method="lower")
    is_short = np.median(room, axis=1) < wanted
    return np.round(np.where(is_short, np.maximum(available, needed), wanted) * sfreq).astype(int)


def _spoilt(trials: Floats, info: mne.Info) -> Bools:
    """The trials in which a channel jumps, unless that is most of them."""
    good = mne.pick_types(info, meg=True, eeg=True, ref_meg=False)
    ranges = np.ptp(trials, axis=2)[:, good]
    usual = np.median(ranges, axis=0)
    spoilt = np.any((ranges > _ARTEFACT * usual) & (usual > 0), axis=1)
    return spoilt & (spoilt.mean() <= 0.5)
