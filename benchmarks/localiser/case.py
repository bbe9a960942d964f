"""One recording with what is known about it, and the ways in which a user may bring it."""

from dataclasses import dataclass, field
from functools import cached_property

import mne
import numpy as np

from steadfield.meg import localize

FIRST_SEED = 1000  # the method was developed on seeds below this


@dataclass(eq=False)
class Case:
    recording: mne.Evoked | mne.BaseEpochs
    forward: mne.Forward
    bem: mne.bem.ConductorModel | None = None
    noise_cov: mne.Covariance | None = None
    window: tuple = (0.0, None)
    truth: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    @cached_property
    def evoked(self):
        averaged = isinstance(self.recording, mne.Evoked)
        return self.recording if averaged else self.recording.average()

    @cached_property
    def covariance(self):
        """The given covariance, or the one that an MNE user would compute from the baselines."""
        if self.noise_cov is not None:
            return self.noise_cov
        if isinstance(self.recording, mne.BaseEpochs):
            return mne.compute_covariance(self.recording, tmax=0.0, method="empirical")
        baseline = self.evoked.data[:, self.evoked.times < 0]
        variances = baseline.var(axis=1) * self.evoked.nave
        info = self.evoked.info
        return mne.Covariance(variances, info.ch_names, info["bads"], info["projs"], 100)

    def localize(self, route, method="auto"):
        recording = self.recording if route == "trials" else self.evoked
        noise_cov = self.covariance if route == "average, covariance" else None
        tmin, tmax = self.window
        return localize(recording, self.forward, noise_cov, method, tmin=tmin, tmax=tmax)


def as_epochs(trials, info, tmin):
    return mne.EpochsArray(trials, info, tmin=tmin, baseline=(None, 0), proj=False)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def evoked_wave(times, latency, rng):
    """A deflection of peak one, alone or with a later one of the other sign."""
    width = rng.uniform(0.012, 0.03)
    first, second = np.exp(-0.5 * ((times - latency - [[0], [2.5 * width]]) / width) ** 2)
    wave = first - rng.choice([0, 0.4, 0.8]) * second
    return wave / wave.max()


def coloured(shape, sfreq, amplitude, rng):
    """Noise of unit variance with this amplitude spectrum, low-passed at 40 Hz."""
    frequencies = np.fft.rfftfreq(4 * shape[-1], 1 / sfreq)
    gain = amplitude(frequencies) / np.sqrt(1 + (frequencies / 40) ** 24)
    white = rng.standard_normal((*shape[:-1], 4 * shape[-1]), np.float32)
    noise = np.fft.irfft(np.fft.rfft(white) * gain.astype(np.float32))[..., : shape[-1]]
    return noise / noise.std()


def pink(frequencies):
    return (frequencies > 0) / np.sqrt(np.maximum(frequencies, 1.0))
