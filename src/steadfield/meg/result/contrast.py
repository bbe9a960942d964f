"""Where and when sources' waveforms differ, by MNE's cluster permutation tests."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import mne
import numpy as np
from scipy.special import stdtrit

from ..._checks import as_count
from ..._types import Floats
from ...exceptions import InputError
from ..problem.limits import check_draws

LEVEL = 0.05
CONTRAST_COLUMNS = ("contrast", "source", "start_ms", "stop_ms", "difference_nAm", "p")


@dataclass(frozen=True)
class Cluster:
    """A stretch of time in which one source differs."""

    source: int  # counted from 0
    start: float  # seconds
    stop: float
    difference: float  # its mean, first less second, in Am
    p: float  # allows for all sources and times


@dataclass(frozen=True, eq=False)
class Contrast:
    """The first condition less the second.

    Attributes
    ----------
    times : ndarray (times,)
    difference : ndarray (k, times)
        Of the mean waveforms, in Am.
    clusters : tuple of Cluster
        All of them, the smallest ``p`` first. A cluster's ends are no confidence interval.
    """

    times: Floats = field(repr=False)
    difference: Floats = field(repr=False)
    clusters: tuple[Cluster, ...]

    @property
    def significant(self) -> tuple[Cluster, ...]:
        """The clusters with ``p`` of at most 0.05."""
        return tuple(cluster for cluster in self.clusters if cluster.p <= LEVEL)

    @property
    def p_values(self) -> Floats:
        """Each source's smallest ``p``; 1 where it has no cluster."""
        values = np.ones(len(self.difference))
        for cluster in reversed(self.clusters):
            values[cluster.source] = cluster.p
        return values


def between_trials(
    first: Floats, second: Floats, times: Floats, n_permutations: int = 1000, seed: int = 0
) -> Contrast:
    """Contrast two sets of independent waveforms (trials, k, times)."""
    if min(len(first), len(second)) < 2:
        raise InputError("A contrast needs at least two trials of each condition.")

    def welch(ours: Floats, theirs: Floats) -> Floats:
        variance = ours.var(axis=0, ddof=1) / len(ours) + theirs.var(axis=0, ddof=1) / len(theirs)
        return (ours.mean(axis=0) - theirs.mean(axis=0)) / np.sqrt(variance.clip(1e-300))

    difference, freedom = first.mean(axis=0) - second.mean(axis=0), len(first) + len(second) - 2
    test = mne.stats.permutation_cluster_test
    return _tested(test, [first, second], difference, times, freedom, n_permutations, seed, welch)


def within_subjects(differences: Floats, times: Floats, n_permutations: int = 4096) -> Contrast:
    """Test whether subjects' differences (subjects, k, times) are zero on average."""
    test, freedom = mne.stats.permutation_cluster_1samp_test, len(differences) - 1
    return _tested(test, differences, differences.mean(axis=0), times, freedom, n_permutations, 0)


def corrected(contrast: Contrast, tests: int) -> Contrast:
    """Allow for so many tests like it, by Bonferroni's rule."""
    clusters = (replace(each, p=min(each.p * tests, 1.0)) for each in contrast.clusters)
    return replace(contrast, clusters=tuple(clusters))


def contrast_rows(name: str, contrast: Contrast) -> list[dict[str, Any]]:
    return [
        dict(
            zip(
                CONTRAST_COLUMNS,
                (
                    name,
                    each.source + 1,
                    1e3 * each.start,
                    1e3 * each.stop,
                    1e9 * each.difference,
                    each.p,
                ),
                strict=True,
            )
        )
        for each in contrast.clusters
    ]


def _tested(
    test: Any,
    data: Any,
    difference: Floats,
    times: Floats,
    freedom: int,
    n_permutations: int,
    seed: int,
    statistic: Any = None,
) -> Contrast:
    count = check_draws(as_count(n_permutations, "`n_permutations`", 20), "n_permutations")
    if not len(difference):
        return Contrast(times, difference, ())

    def joined(values: Floats) -> Floats:
        """The sources end to end, each followed by a sample that no cluster can cross."""
        gap = np.zeros((*values.shape[:2], 1))
        return np.concatenate([values, gap], axis=2).reshape(len(values), -1)

    def one_sample(values: Floats) -> Floats:
        return values.mean(axis=0) / np.sqrt(values.var(axis=0, ddof=1).clip(1e-300) / len(values))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No clusters found")
        _, found, values, _ = test(
            [*map(joined, data)] if isinstance(data, list) else joined(data),
            threshold=stdtrit(freedom, 1 - LEVEL / 2),
            n_permutations=count,
            # With two samples and two tails, MNE's null distribution has only the positive tail.
            tail=1,
            stat_fun=lambda *values: np.abs((statistic or one_sample)(*values)),
            rng=seed,
            buffer_size=None,
            verbose="error",
        )
    clusters = []
    for (indices,), p in zip(found, values, strict=True):
        sources, samples = np.divmod(indices, len(times) + 1)
        mean = float(difference[sources[0], samples].mean())
        start, stop = times[samples[[0, -1]]].tolist()
        clusters.append(Cluster(int(sources[0]), start, stop, mean, float(p)))
    return Contrast(times, difference, tuple(sorted(clusters, key=lambda cluster: cluster.p)))
