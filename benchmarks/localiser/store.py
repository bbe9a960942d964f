"""The peers' answers, stored because a case costs them up to a minute."""

import json
from pathlib import Path

import mne
import numpy as np

from .case import FIRST_SEED
from .families import FAMILIES
from .peers import PEERS

STORE = Path(__file__).with_name("peers.json")


def _read():
    return json.loads(STORE.read_text())["positions_mm"] if STORE.exists() else {}


def stored_positions():
    """Return {(family, peer, seed): positions in metres}."""
    positions = {}
    for key, text in _read().items():
        family, peer, seed = key.split(" | ")
        positions[family, peer, int(seed)] = np.array(text.split(), float).reshape(-1, 3) / 1000
    return positions


def run_peers(names):
    """Add the missing answers, a seed at a time, so that a run cut short has every family."""
    answers = _read()
    for index in range(max(FAMILIES[name].cases for name in names)):
        for name in names:
            family, seed = FAMILIES[name], FIRST_SEED + index
            keys = {peer: f"{name} | {peer} | {seed}" for peer in PEERS}
            if family.table == "nothing":  # these two always return the count they are given
                del keys["fit_dipole"], keys["trap_music"]
            if index >= family.cases or answers.keys() >= set(keys.values()):
                continue
            case = family.make(seed)
            count = len(case.truth) if 0 < len(case.truth) < 10 else 2
            for peer, key in keys.items():
                found = PEERS[peer](case, count)
                answers[key] = " ".join(f"{value:.1f}" for value in 1000 * found.ravel())
            content = {"format": 1, "mne": mne.__version__, "positions_mm": answers}
            STORE.write_text(json.dumps(content, indent=0, sort_keys=True) + "\n")
            print(name, seed, flush=True)
