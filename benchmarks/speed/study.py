"""What follows localisation in a study, at the usual size and at ten times it."""

import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np

from steadfield import meg
from steadfield.meg.pipeline.demo_cohort import CONDITIONS, simulated_subject, write_demo_cohort

from ..harness import measure, measure_command

_WINDOW = {"tmin": 0, "tmax": 0.25}


def function(feature, size, call, peers=None):
    return measure(feature, size, {"function": call}, peers)


def head_models(info):
    anatomy = meg.Anatomy.from_template(info)
    yield from function("fit the template", "", partial(meg.Anatomy.from_template, info))
    for spacing in (8, 3.7):
        grid, bem = anatomy.grid(spacing), anatomy.conductor(info)
        size, geometry = f"274 x {grid[0]['nuse']} x 3", (info, anatomy.trans, grid, bem)

        def with_mne(spacing=spacing, bem=bem):
            mne.make_forward_solution(info, anatomy.trans, anatomy.grid(spacing), bem)

        yield from function(
            "forward", size, partial(anatomy.forward, info, spacing), {"MNE": with_mne}
        )
        yield from function("local spheres", size, partial(meg.local_spheres_forward, *geometry))


def conditions(epochs, forward):
    result = meg.localize(epochs, forward, **_WINDOW)
    power = meg.methods.Beamformer(band=(15, 30), control=(-0.2, 0))
    response = result.fitted.data
    response = np.pad(response, ((0, 0), (epochs.time_as_index(0)[0], 0)))
    noise = (epochs.get_data() - epochs.average().data)[..., : response.shape[1]]
    for repeats in (1, 10):
        # New trials: the fitted response, in random mixtures of the trials' noise.
        mixing = np.random.default_rng(0).choice([-1, 1], (100 * repeats, len(noise)))
        data = response + np.tensordot(mixing / np.sqrt(len(noise)), noise, 1)
        trials, size = mne.EpochsArray(data, epochs.info, tmin=epochs.tmin), f"{len(data)} trials"
        yield from function("auto", size, partial(meg.localize, trials, forward, **_WINDOW))
        yield from function("apply", size, partial(result.apply, trials))
        yield from function("contrast", size, partial(result.contrast, trials[::2], trials[1::2]))
        yield from function(
            "power", size, partial(meg.localize, trials, forward, None, power, **_WINDOW)
        )
        parts = [trials[start :: 2 * repeats] for start in range(2 * repeats)]
        call = partial(meg.localize_jointly, parts, forward, **_WINDOW)
        yield from function("joint fit", f"{len(parts)} x 50 trials", call)
    for count in (12, 120):
        call = partial(meg.match_sources, dict.fromkeys(map(str, range(count)), result))
        yield from function("match sources", f"{count} subjects", call)


def rows():
    with mne.use_log_level("error"):
        raw = simulated_subject(np.random.default_rng(2000))
        epochs = mne.Epochs(raw, tmin=-0.2, tmax=0.3, preload=True)
        yield from head_models(raw.info)
        yield from conditions(epochs, meg.Anatomy.from_template(raw.info).forward(raw.info))
    with tempfile.TemporaryDirectory() as place:
        write_demo_cohort(root := Path(place, "study"), 12)
        options = [word for name in CONDITIONS for word in ("--condition", name)]
        arguments = ["localize", root, *options, "--tmin", 0, "--tmax", 0.25, "--out", "out"]
        yield measure_command("BIDS to a group report", "12 x 100 trials", arguments, runs=1)
