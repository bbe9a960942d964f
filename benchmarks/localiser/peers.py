"""MNE's solvers at their best: on the covariance of the average, with clusters merged."""

import mne
import numpy as np
from mne.beamformer import trap_music
from mne.inverse_sparse import gamma_map, mixed_norm
from scipy.cluster.hierarchy import fcluster, linkage

_SAMPLES = 40
_CLUSTER = 0.015  # metres
_FAINTEST = 0.1  # of the strongest cluster
# The lower half of MNE's default grid lies in the noise, and takes minutes.
_QUICK_MIXED_NORM = {"sure_alpha_grid": np.geomspace(100, 10, 8), "tol": 1e-3}
_QUICK_GAMMA_MAP = {"tol": 1e-4, "maxit": 500}


def _prepared(case):
    """The window, thinned to about its independent samples, and the covariance of the average."""
    evoked = case.evoked.copy()
    if evoked.baseline is None:
        evoked.apply_baseline((None, 0))
    if "eeg" in evoked:
        evoked.set_eeg_reference(projection=True)
    evoked.apply_proj().crop(*case.window).decimate(max(len(evoked.times) // _SAMPLES, 1))
    covariance = case.covariance.copy()
    if not covariance["diag"]:
        covariance = mne.cov.regularize(covariance, evoked.info, 0.05, 0.05, 0.05, rank=None)
    covariance["data"], evoked.nave = covariance.data / evoked.nave, 1
    return evoked, case.forward, covariance


def _merged(estimate, forward):
    """The centres of clusters of active locations, strongest first."""
    rows, start = [], 0
    for space, vertices in zip(forward["src"], estimate.vertices, strict=True):
        rows += list(start + np.searchsorted(space["vertno"], vertices))
        start += space["nuse"]
    places = forward["source_rr"][rows]
    if len(places) < 2:
        return places
    sizes = np.linalg.norm(estimate.data.reshape(len(places), -1), axis=1)
    labels = fcluster(linkage(places, "average"), _CLUSTER, "distance")
    weights = (labels == np.unique(labels)[:, None]) * sizes
    totals = weights.sum(axis=1)
    order = np.argsort(-totals)[: np.sum(totals >= _FAINTEST * totals.max())]
    return weights[order] @ places / totals[order, None]


def _mixed_norm(case, count, quick=True):
    options = {"loose": 1.0, "depth": 0.9, "rng": 0} | (_QUICK_MIXED_NORM if quick else {})
    return _merged(mixed_norm(*_prepared(case), "sure", **options), case.forward)


def _gamma_map(case, count, quick=True):
    options = _QUICK_GAMMA_MAP if quick else {}
    try:
        estimate = gamma_map(*_prepared(case), alpha=1.0, loose=1.0, **options)
    except Exception as error:
        if "No active dipoles" not in str(error):
            raise
        return np.empty((0, 3))
    return _merged(estimate, case.forward)


def _trap_music(case, count):
    return np.array([dipole.pos[0] for dipole in trap_music(*_prepared(case), n_dipoles=count)])


def _fit_dipole(case, count):
    """One dipole, at the peak of the whitened data."""
    evoked, forward, covariance = _prepared(case)
    whitener, names = mne.cov.compute_whitener(covariance, evoked.info)
    peak = np.linalg.norm(whitener @ evoked.get_data(names), axis=0).argmax()
    evoked.crop(evoked.times[peak], evoked.times[peak])
    if case.bem is None:  # only the lead field is known, so scan it
        gain = mne.pick_channels_forward(forward, names, ordered=True)["sol"]["data"]
        bases = np.linalg.qr((whitener @ gain).reshape(len(names), -1, 3).transpose(1, 0, 2)).Q
        fits = np.linalg.norm(whitener @ evoked.get_data(names)[:, 0] @ bases, axis=1)
        return forward["source_rr"][[fits.argmax()]]
    trans = None if case.bem["is_sphere"] else forward["mri_head_t"]
    return mne.fit_dipole(evoked, covariance, case.bem, trans)[0].pos


PEERS = {
    "fit_dipole": _fit_dipole,
    "gamma_map": _gamma_map,
    "mixed_norm": _mixed_norm,
    "trap_music": _trap_music,
}
