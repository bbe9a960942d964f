"""A beta rhythm that falls or rises after the event, in real MEG background."""

import numpy as np

from steadfield.meg import localize
from steadfield.meg.methods import Beamformer

from ..localiser import backgrounds, real, scoring
from ..localiser.case import as_epochs, coloured
from .conditions import random_sources, true_maps

_TRIALS = 80
_CASES = {"no change": (1.0,), "a fall": (0.5,), "a rise": (1.6,), "a fall and a rise": (0.5, 1.6)}


def power(seeds):
    raw, forward = real.sample_raw("meg"), real.sample_head("meg")[0]
    method = Beamformer(control=(-0.2, 0.15), band=(15, 30))
    for name, factors in _CASES.items():
        scores, signs = [], []
        for seed in seeds:
            rng = np.random.default_rng([seed, 10])
            noise, times = backgrounds.random_trials(raw, _TRIALS, rng, flip=True, tmax=0.65)
            places, directions, _ = random_sources(len(factors), rng, times, (1, 1))
            shape = (_TRIALS, len(factors), len(times))
            rhythm = 25e-9 * coloured(shape, 200, lambda f: np.exp(-(((f - 21) / 6) ** 2)), rng)
            rhythm *= np.where(times > 0.2, np.array(factors)[:, None], 1)
            trials = noise + true_maps(raw.info, places, directions, rng) @ rhythm
            result = localize(
                as_epochs(trials, raw.info, times[0]), forward, None, method, tmin=0.25, tmax=0.6
            )
            changed = places[np.array(factors) != 1]
            scores.append(scoring.score_result(result, changed))
            for place, change in zip(result.positions, result.power_changes, strict=True):
                signs.append(
                    (change > 0) == (factors[np.linalg.norm(places - place, axis=1).argmin()] > 1)
                )
        yield {
            "case": name,
            "no source": scoring.nothing(scores),
            "found / false / median mm": scoring.known(scores) if len(changed) else "",
            "right sign": f"{np.mean(signs):.0%}" if len(changed) else "",
        }
