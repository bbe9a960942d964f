"""Waveforms, contrasts and joint fits, on known sources in real MEG background."""

from functools import cache

import mne
import numpy as np

from steadfield.meg import ForwardError, localize, localize_jointly
from steadfield.meg.head.conductors import volume_forward
from steadfield.meg.head.forward import dipole_fields
from steadfield.meg.head.pose import moved

from ..localiser import backgrounds, real, scoring
from ..localiser.case import as_epochs, evoked_wave, unit


def random_sources(count, rng, times, nam):
    places = backgrounds.places_in(real.sample_head("meg")[0], count, rng)
    directions = unit(np.cross(places - [0, 0.01, 0.05], rng.standard_normal(places.shape)))
    waves = [
        1e-9 * rng.uniform(*nam) * evoked_wave(times, rng.uniform(0.1, 0.2), rng) for _ in places
    ]
    return places, directions, np.array(waves)


def true_maps(info, places, directions, rng):
    pose, gains = ForwardError().draw(info.ch_names, rng)
    posed = moved(info, info["dev_head_t"]["trans"], pose)
    fields = dipole_fields(posed, real.sample_bem(), real.sample_trans(), places)
    return (1 + gains[:, None]) * np.einsum("cso,so->cs", fields, directions)


def _background(count, rng):
    return backgrounds.random_trials(real.sample_raw("meg"), count, rng, flip=True)


def waveforms(seeds):
    """Three sources in 120 trials. In every other trial the first is doubled."""
    info, forward = real.sample_raw("meg").info, real.sample_head("meg")[0]
    doubled, others, covered, found, false, leaked = [], [], [], [], [], []
    leakage = []
    for seed in seeds:
        rng = np.random.default_rng([seed, 8])
        noise, times = _background(120, rng)
        places, directions, waves = random_sources(3, rng, times, (50, 90))
        maps = true_maps(info, places, directions, rng)
        plain, extra = maps @ waves, np.outer(maps[:, 0], waves[0])
        epochs = as_epochs(
            noise + plain + extra * (np.arange(120) % 2)[:, None, None], info, times[0]
        )
        result = localize(epochs, forward, tmin=0)
        gaps = np.linalg.norm(places[:, None] - result.positions, axis=2)
        if not gaps.size or gaps.min(axis=1).max() > 0.02:
            continue
        order, courses = gaps.argmin(axis=1), result.apply(epochs)
        halves = [np.sum(courses[start::2, order].mean(axis=0) * waves, axis=1) for start in (0, 1)]
        ratios = halves[1] / halves[0]
        doubled.append(ratios[0])
        others += list(ratios[1:])
        clean = [result.apply(mne.EvokedArray(plain + n * extra, info, times[0])) for n in (0, 1)]
        exact_ratios = np.divide(*(np.sum(each[order] * waves, axis=1) for each in clean[::-1]))
        leakage.append(np.abs(exact_ratios / [2, 1, 1] - 1).max())
        # The bands are for the noise: the course that endless trials would give.
        exact = result.apply(mne.EvokedArray(plain + extra / 2, info, times[0]))[:, times >= -1e-9]
        low, high = result.time_course_bands
        covered.append(np.mean((low <= exact) & (exact <= high)))
        p_values = result.contrast(epochs[1::2], epochs[::2]).p_values
        found.append(p_values[order[0]] <= 0.05)
        leaked.append(np.delete(p_values, order[0]).min() <= 0.05)
        alike = as_epochs(noise + plain, info, times[0])
        pooled = localize(alike, forward, tmin=0)
        for split in (rng.permutation(120) for _ in range(15)):
            contrast = pooled.contrast(alike[split[:40]], alike[split[40:]], n_permutations=200)
            false.append(bool(contrast.significant))

    def summary(values):
        return f"{np.median(values):.2f} ({np.min(values):.2f} to {np.max(values):.2f})"

    yield {
        "cases with all three found": f"{len(doubled)} of {len(seeds)}",
        "the doubled source's ratio": summary(doubled),
        "its neighbours'": summary(others),
        "worst departure without noise": f"{np.max(leakage):.1%}",
        "inside the 95% band": f"{np.mean(covered):.0%}",
        "doubling found": f"{np.mean(found):.0%}",
        "a neighbour called different": f"{np.mean(leaked):.0%}",
        "false contrasts": f"{np.mean(false):.1%} of {len(false)}",
    }


@cache
def _run(number):
    """The header and forward model of the first run, or of one with the head 15 mm away."""
    info = real.sample_raw("meg").info
    info = moved(
        info, info["dev_head_t"]["trans"], number * np.array([0.006, 0.006, 0.0124, 0, 0, 0])
    )
    return info, volume_forward(info, real.sample_bem(), real.sample_trans())


def joint(seeds):
    """Two sources in two runs of 30 trials, each with its own pose and gain error."""
    scores = {"one run": [], "pooled average": [], "joint": []}
    for seed in seeds:
        rng = np.random.default_rng([seed, 9])
        runs, sources = [], None
        for number in (0, 1):
            noise, times = _background(30, rng)
            sources = sources or random_sources(2, rng, times, (40, 80))
            signal = true_maps(_run(number)[0], *sources[:2], rng) @ sources[2]
            runs.append(as_epochs(noise + signal, _run(number)[0], times[0]))
        forwards = [_run(number)[1] for number in (0, 1)]
        pooled = as_epochs(np.concatenate([run.get_data() for run in runs]), runs[0].info, times[0])
        results = {
            "one run": [localize(*pair, tmin=0) for pair in zip(runs, forwards, strict=True)],
            "pooled average": [localize(pooled, forwards[0], tmin=0)],
            "joint": localize_jointly(runs, forwards, tmin=0)[:1],
        }
        for name, each in results.items():
            scores[name] += [scoring.score_result(result, sources[0]) for result in each]
    for name, each in scores.items():
        errors = scoring.pooled(each, "errors")
        yield {
            "fit": name,
            "found / false / median mm": scoring.known(each),
            "mean error of those within 25 mm": f"{errors[errors < 25].mean():.1f}",
            "in its region / region mm": scoring.coverage(each),
        }
