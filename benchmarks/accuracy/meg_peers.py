"""Score MNE's solvers on the MEG accuracy benchmark, adding to ``meg_peers.json``.

The scores are stored because each case costs over a minute. Delete the file to start again.
"""

import argparse
import json
from pathlib import Path

import mne
import numpy as np
from mne.beamformer import trap_music
from mne.inverse_sparse import gamma_map, mixed_norm
from mne.minimum_norm import apply_inverse, make_inverse_operator
from scipy.spatial import KDTree

from .meg_cases import CELLS, FIRST_SEED, case, score

STORE = Path(__file__).with_suffix(".json")


def from_estimate(estimate, forward):
    rows = np.searchsorted(forward["src"][0]["vertno"], estimate.vertices[0])
    return forward["source_rr"][rows], estimate.data


def from_dipoles(dipoles):
    return np.array([d.pos[0] for d in dipoles]), np.array([d.amplitude for d in dipoles])


def sure(evoked, forward, cov, reweightings=1, weak=False, **_):
    options = {"loose": 1.0, "depth": 0.9, "pick_ori": "vector", "n_mxne_iter": reweightings}
    if weak:  # the lower half of the default grid lies in the noise, and takes minutes
        options["sure_alpha_grid"] = np.geomspace(100, 10, 15)[:7]
    return from_estimate(mixed_norm(evoked, forward, cov, "sure", rng=0, **options), forward)


def reweighted(evoked, forward, cov, **_):
    return sure(evoked, forward, cov, reweightings=5)


def gamma(evoked, forward, cov, **_):
    estimate = gamma_map(evoked, forward, cov, alpha=1.0, loose=1.0, pick_ori="vector")
    return from_estimate(estimate, forward)


def music(evoked, forward, cov, count, **_):
    return from_dipoles(trap_music(evoked, forward, cov, n_dipoles=count))


def sloreta(evoked, forward, cov, count, **_):
    """The ``count`` highest local maxima."""
    operator = make_inverse_operator(evoked.info, forward, cov, loose=1.0)
    positions, values = from_estimate(apply_inverse(evoked, operator, method="sLORETA"), forward)
    power = np.sum(values**2, axis=1)
    around = KDTree(positions).query_ball_point(positions, 0.015)
    peaks = [row for row in np.argsort(-power) if power[row] == power[around[row]].max()][:count]
    return positions[peaks], values[peaks]


def dipole(evoked, forward, cov, bem, **_):
    """One dipole, fitted to the mean of the 11 samples around the peak."""
    peak = np.argmax(np.sum((evoked.data / np.sqrt(np.diag(cov.data))[:, None]) ** 2, axis=0))
    mean = evoked.data[:, max(peak - 5, 0) : peak + 6].mean(axis=1, keepdims=True)
    fitted, _ = mne.fit_dipole(mne.EvokedArray(mean, evoked.info), cov, bem, forward["mri_head_t"])
    return from_dipoles([fitted])


PEERS = {
    "mixed_norm": sure,
    "mixed_norm, reweighted": reweighted,
    "gamma_map": gamma,
    "trap_music": music,
    "sLORETA": sloreta,
    "fit_dipole": dipole,
}


def applies(peer, cell, count):
    if peer == "fit_dipole":
        return count == 1 and cell.group == "white"
    if peer == "mixed_norm, reweighted" and cell.group != "white":
        return False
    return not (peer.startswith("mixed_norm") and cell.name in ("gain", "pose"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=3)
    mne.set_log_level("error")
    store = {"format": 1, "mne": mne.__version__, "scores": {}}
    if STORE.exists():
        store = json.loads(STORE.read_text())
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().cases):
        for cell in CELLS:
            simulation, bem, count = case(cell, seed)
            evoked = simulation.evoked.copy()
            if evoked.times[0] < 0:
                evoked.apply_baseline((None, evoked.times[evoked.times < 0][-1])).crop(0)
                # The peers take samples as independent, which filtered ones are only at 100 Hz.
                evoked.decimate(5)
            for peer, solve in PEERS.items():
                key = f"{cell} | {peer} | {seed}"
                if key not in store["scores"] and applies(peer, cell, count):
                    # With one trial, the covariance is already that of the average.
                    weak = cell.name in ("ctf275", "neuromag306") and cell.amplitude_nam == 20
                    hints = {"count": count, "bem": bem, "weak": weak}
                    found = solve(evoked, simulation.forward, simulation.noise_cov, **hints)
                    store["scores"][key] = "{} {}".format(*score(*found, simulation))
                    STORE.write_text(json.dumps(store, indent=0, sort_keys=True) + "\n")
                    print(key, store["scores"][key], flush=True)


if __name__ == "__main__":
    main()
