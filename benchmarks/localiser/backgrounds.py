"""Real background activity, alone or with known sources added to it."""

import mne
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from steadfield.meg import ForwardError
from steadfield.meg.head.forward import dipole_fields
from steadfield.meg.head.pose import moved

from . import real
from .case import Case, as_epochs, evoked_wave, unit

TMIN = -0.2


def _raw_and_head(kind):
    if kind == "attention":
        return real.attention_raw(), real.attention_head()
    return real.sample_raw(kind), real.sample_head(kind)


def random_trials(raw, count, rng, flip, tmax=0.4):
    sfreq, data = raw.info["sfreq"], raw.get_data()
    times = np.arange(round(TMIN * sfreq), round(tmax * sfreq) + 1) / sfreq
    starts = rng.choice(data.shape[1] - len(times), count, replace=False)
    trials = np.stack([data[:, start : start + len(times)] for start in starts])
    return trials * (rng.choice([-1, 1], (count, 1, 1)) if flip else 1), times


def background(seed, kind):
    """Random triggers; every other case flips the trials' signs too."""
    rng = np.random.default_rng([seed, 1])
    raw, head = _raw_and_head(kind)
    trials, times = random_trials(raw, rng.choice([10, 20, 40]), rng, flip=seed % 2)
    window = [(0.0, None), (None, None), (0.05, 0.15)][seed % 3]
    return Case(as_epochs(trials, raw.info, times[0]), *head, window=window)


def cropped(seed):
    """An average from which the baseline was cut, with the baseline's covariance."""
    case = background(seed, "attention")
    return Case(case.evoked.crop(0), case.forward, case.bem, case.covariance)


def places_in(forward, count, rng):
    """Off the grid, in the upper half of the brain's outer 35 mm, 40 mm or more apart."""
    grid = forward["source_rr"]
    inner = KDTree(grid).query(grid, k=19)[0][:, -1] < 0.012
    depth = KDTree(grid[~inner]).query(grid)[0]
    allowed = inner & (depth < 0.025) & (grid[:, 2] > 0.05)
    places = []
    for _ in range(count):
        places.append(grid[rng.choice(np.flatnonzero(allowed))] + rng.uniform(-0.004, 0.004, 3))
        allowed &= np.linalg.norm(grid - places[-1], axis=1) > 0.04
    return np.array(places)


def _misplaced_cap(info, rng):
    """The cap turned by 3 degrees about each axis, and each electrode slid by 2 mm."""
    info, centre = info.copy(), mne.bem.fit_sphere_to_headshape(info, units="m")[1]
    turn = Rotation.from_rotvec(rng.normal(0, np.deg2rad(3), 3))
    for channel in info["chs"]:
        turned = turn.apply(channel["loc"][:3] - centre)
        channel["loc"][:3] = centre + turned + rng.normal(0, 0.002, 3)
    return info


def _true_fields(kind, places, rng, wrong_head=True):
    """Fields (channels, sources) in a head that differs from the analyst's."""
    info = real.sample_raw(kind).info
    if kind == "eeg":
        bem = real.sample_bem(3, rng.choice([0.5, 2.0, 3.0]) if wrong_head else 1.0)
        info = _misplaced_cap(info, rng) if wrong_head else info
        fields = dipole_fields(info, bem, real.sample_trans(), places)
        return np.einsum("cso,so->cs", fields, unit(rng.standard_normal(places.shape)))
    pose, gains = ForwardError().draw(info.ch_names, rng)
    info = moved(info, info["dev_head_t"]["trans"], pose)
    fields = dipole_fields(info, real.sample_bem(), real.sample_trans(), places)
    tangents = unit(np.cross(places - [0, 0.01, 0.05], rng.standard_normal(places.shape)))
    return (1 + gains[:, None]) * np.einsum("cso,so->cs", fields, tangents)


def injected(seed, kind, count=None, nam=(25, 60), sphere=False, rough=0.0):
    """Sources added to 40 trials. ``rough`` is Student's t(2.5) error, as a share of each map."""
    rng = np.random.default_rng([seed, 2])
    raw, head = _raw_and_head(kind)
    places = places_in(head[0], count or 1 + seed % 2, rng)
    fields = _true_fields(kind, places, rng, wrong_head=not rough)
    if rough:
        errors = unit(rng.standard_t(2.5, fields.T.shape)).T
        fields = fields + rough * errors * np.linalg.norm(fields - fields.mean(axis=0), axis=0)
    trials, times = random_trials(raw, 40, rng, flip=True)
    waves = [
        1e-9 * rng.uniform(*nam) * evoked_wave(times, rng.uniform(0.09, 0.22), rng) for _ in places
    ]
    head = real.in_fitted_sphere(raw.info) if sphere else head
    return Case(as_epochs(trials + fields @ waves, raw.info, times[0]), *head, truth=places)


def spikes(seed):
    """An average of 20 spikes, in whose trials the same generator also fires at other times."""
    rng = np.random.default_rng([seed, 3])
    raw, head = _raw_and_head("eeg")
    places = places_in(head[0], 1, rng)
    field = _true_fields("eeg", places, rng)
    field *= 1e-4 / np.abs(field - field.mean()).max()
    trials, times = random_trials(raw, 20, rng, flip=True, tmax=0.3)

    def spike(latency):
        sharp, slow = np.exp(-0.5 * ((times - latency - [[0], [0.09]]) / [[0.01], [0.04]]) ** 2)
        return sharp - 0.4 * slow

    for trial in trials:
        trial += field * (spike(0.05) + sum(map(spike, rng.uniform(-0.3, -0.05, rng.poisson(1)))))
    return Case(as_epochs(trials, raw.info, times[0]), *head, truth=places)
