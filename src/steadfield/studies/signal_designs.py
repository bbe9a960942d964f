"""Seeded snapshots and signals with a known truth."""

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats, Ints, Seed


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool) -> np.ndarray:
    """Real or circular complex values of unit variance."""
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape)) / np.sqrt(2) if is_complex else values


def snapshot_trial(
    seed: Seed,
    sensors: int,
    *,
    columns: int | None = None,
    snapshots: int | None = None,
    sources: int = 20,
    power: float = 1.0,
    noise_variance: ArrayLike = 10.0,
    is_complex: bool = True,
) -> tuple[np.ndarray, np.ndarray, Ints]:
    """``A``, ``Y`` and the support. The defaults are Owrang's (2018), who leaves the power open."""
    rng = np.random.default_rng(seed)
    columns = columns or int(np.ceil((sensors**2 - 1) ** 1.2))
    snapshots = snapshots or int(np.ceil(4 * sensors * np.log(sensors)))
    A = gaussian(rng, (sensors, columns), is_complex)
    A *= np.sqrt(sensors) / np.linalg.norm(A, axis=0)
    support = np.sort(rng.choice(columns, sources, replace=False))
    Y = np.sqrt(power) * A[:, support] @ gaussian(rng, (sources, snapshots), is_complex)
    Y += np.sqrt(np.reshape(noise_variance, (-1, 1))) * gaussian(rng, Y.shape, is_complex)
    return A, Y, support


def steps(levels: ArrayLike, n: int) -> tuple[Floats, Ints]:
    """A signal of ``n`` samples that holds each level equally long, and its change points."""
    levels = np.asarray(levels, dtype=float)
    edges = np.arange(len(levels) + 1) * n // len(levels)
    return np.repeat(levels, np.diff(edges), axis=0), edges[1:-1]


def autoregressive_noise(seed: Seed, shape: int | tuple[int, ...], rho: float) -> Floats:
    """Stationary AR(1) noise of unit variance along the first axis."""
    from scipy.signal import lfilter

    shocks = np.random.default_rng(seed).standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1.0], [1.0, -rho], shocks, axis=0)


def flicker_noise(seed: Seed, n: int) -> Floats:
    """Noise of spectrum 1/f, cut from a record four times as long that has unit variance."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(4 * n))
    noise = np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)).clip(1)))
    return noise[:n] / noise.std()


def rainfall(seed: Seed, n: int) -> Floats:
    """Dry on seven days in ten, and gamma distributed on the others."""
    rng = np.random.default_rng(seed)
    return (rng.random(n) < 0.3) * rng.gamma(0.7, 8, n)


def steering(degrees: ArrayLike, sensors: int = 16) -> np.ndarray:
    """Columns of a line array with sensors half a wavelength apart."""
    return np.exp(1j * np.pi * np.outer(np.arange(sensors), np.sin(np.radians(degrees))))


def array_snapshots(
    seed: Seed, degrees: ArrayLike, decibels: ArrayLike, snapshots: int = 200, sensors: int = 16
) -> np.ndarray:
    """Uncorrelated sources at these angles, and at these powers over each sensor's unit noise."""
    rng, columns = np.random.default_rng(seed), steering(degrees, sensors)
    sources = gaussian(rng, (columns.shape[1], snapshots), True)
    noise = gaussian(rng, (sensors, snapshots), True)
    return columns * 10 ** (np.asarray(decibels) / 20) @ sources + noise
