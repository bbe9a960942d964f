"""Simulated recordings whose sources, noise and lead-field error are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Self

import mne
import numpy as np
from mne.bem import ConductorModel
from scipy.spatial import KDTree

from ..._checks import as_count, as_floats, as_number
from ..._types import Floats, Ints, Seed
from ...error_models.base import ErrorModel
from ...exceptions import InputError
from ..head import conductors, template
from ..head.forward import forward_model
from ..head.pose import moved
from ..head.sensors import sensor_geometry
from ..problem.forward_error import ForwardError

# Sensor noise of each kind, for each tesla of a magnetometer's: T, T/m and V.
_NOISE_UNITS = {"mag": 1.0, "grad": 100.0, "eeg": 2e7}
_PATCH_DIPOLES = 19
_BRAIN_DIPOLES = 1000


@dataclass(frozen=True, eq=False)
class Source:
    """A dipole, or with ``radius_mm`` a flat disc of parallel dipoles that faces its moment.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> place, moment = np.array([-0.04, 0, 0.09]), np.array([0, 2e-8, 0])
    >>> lab.run([meg.Source(place, moment, np.hanning(50))], seed=0).evoked.data.shape
    (274, 50)
    """

    position: Floats  # (3,), metres, head frame
    moment: Floats  # (3,), Am, where the time course is 1
    time_course: Floats  # (samples,), from time zero
    radius_mm: float = 0.0

    def points(self) -> Floats:
        position = as_floats(self.position, "position", 1)
        if as_number(self.radius_mm, "radius_mm") == 0:
            return position[None]
        index = np.arange(_PATCH_DIPOLES) + 0.5
        spiral = np.sqrt(index / _PATCH_DIPOLES) * np.exp(1j * index * np.pi * (3 - np.sqrt(5)))
        plane = np.linalg.svd(np.atleast_2d(self.moment))[2][1:]
        return (
            position + self.radius_mm / 1000 * np.column_stack([spiral.real, spiral.imag]) @ plane
        )


@dataclass(frozen=True)
class Noise:
    """Noise in the average, as standard deviations after filtering, on a typical magnetometer.

    10 fT there goes with 10 fT/cm on planar gradiometers and 0.2 microvolts on EEG.
    """

    sensor_ft: float = 10.0
    brain_ft: float = 0.0  # from a thousand random dipoles
    lowpass_hz: float | None = None  # filters the noise; the time courses are used as given
    covariance_samples: int | None = None  # estimate the covariance from so many; None is exact


@dataclass(frozen=True, eq=False)
class Simulation:
    """A recording, what an analyst would have with it, and the truth."""

    evoked: mne.Evoked
    epochs: mne.Epochs | None
    forward: mne.Forward
    noise_cov: mne.Covariance  # of single trials
    positions: Floats  # (dipoles, 3); a patch has many
    moments: Floats  # (dipoles, 3, times)
    pose: Floats  # (6,), the sensors' true movement: metres, then radians
    gains: Floats  # (channels,), relative error


@dataclass(frozen=True, eq=False)
class Simulator:
    """Makes recordings in ``true_bem``, to be analysed with ``forward`` and ``bem``.

    References
    ----------
    Davies (2017), for additive and multiplicative error. Pose and gain errors are ours.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(2, seed=0), error=meg.ForwardError(), seed=0)
    >>> run.evoked.data.shape, run.positions.shape
    ((274, 125), (2, 3))
    """

    info: mne.Info
    forward: mne.Forward
    bem: ConductorModel
    true_bem: ConductorModel

    @classmethod
    @cache
    def template(
        cls,
        system: str = "ctf275",
        sfreq: float = 1000.0,
        spacing_mm: float = 8.0,
        true_vertices: int = 2562,
    ) -> Self:
        """The template head in a sensor array; by default its true conductor is a finer mesh."""
        info, bem = template.sensor_info(system, sfreq), template.template_bem()
        grid = conductors.volume_grid(bem["surfs"][0], spacing_mm)
        forward = forward_model(info, template.template_trans(), grid, bem)
        return cls(info, forward, bem, template.template_bem(true_vertices))

    def random_sources(
        self,
        count: int,
        amplitude_nam: float = 20.0,
        *,
        samples: int = 125,
        correlation: float = 0.0,
        depth_mm: tuple[float, float] = (42, 65),
        seed: Seed = None,
    ) -> list[Source]:
        """Draw sources off the grid, 30 mm or more apart, that the sensors can see.

        Each lies ``depth_mm`` from its nearest sensor and points in a random direction within the
        plane of its two strongest fields. Time courses are bumps at different latencies, mixed
        with a shared one: ``correlation`` is the shared part of their power.
        """
        rng = np.random.default_rng(seed)
        grid, spacing = self.forward["source_rr"], self._spacing
        cells = rng.choice(self._inner, 5000)
        candidates = grid[cells] + rng.uniform(-spacing / 2, spacing / 2, (len(cells), 3))
        depths = 1000 * self._sensors.query(candidates)[0]
        allowed = (depths >= depth_mm[0]) & (depths <= depth_mm[1])
        shared = as_number(correlation, "correlation", 0, 1)
        clock = np.linspace(0, 1, as_count(samples, "samples"))
        latencies = 0.15 + 0.7 * (rng.permutation(count) + rng.uniform(0.3, 0.7, count)) / max(
            count, 1
        )
        sources = []
        for latency in latencies:
            if not allowed.any():
                raise InputError(
                    f"{count} sources do not fit at depth_mm={depth_mm}; ask for fewer."
                )
            pick = allowed.argmax()
            allowed &= np.linalg.norm(candidates - candidates[pick], axis=1) >= 0.03
            block = self.forward["sol"]["data"][:, 3 * cells[pick] : 3 * cells[pick] + 3]
            visible = np.linalg.svd(block / self._units[:, None], full_matrices=False)[2][:2]
            visible *= np.sign(visible.sum(axis=1, keepdims=True))
            angle = rng.uniform(0, 2 * np.pi)
            moment = 1e-9 * amplitude_nam * np.array([np.cos(angle), np.sin(angle)]) @ visible
            own, common = np.exp(-0.5 * ((clock - np.array([[latency], [0.5]])) / 0.08) ** 2)
            course = np.sqrt(1 - shared) * own + np.sqrt(shared) * common
            sources.append(Source(candidates[pick], moment, course / course.max()))
        return sources

    def run(
        self,
        sources: Sequence[Source],
        *,
        noise: Noise = Noise(),
        error: ForwardError | ErrorModel | None = None,
        samples: int = 125,
        baseline_samples: int = 0,
        trials: int = 1,
        seed: Seed = None,
    ) -> Simulation:
        """Simulate one recording. ``samples`` sets its length only if there are no sources.

        A ``ForwardError`` moves and miscalibrates the sensors that record. An additive or
        multiplicative error is put into the returned forward model, as in Davies (2017). With more
        than one trial, the trials are returned too.
        """
        error_rng, noise_rng, covariance_rng = np.random.default_rng(seed).spawn(3)
        names, forward = self.forward.ch_names, self.forward
        pose, gains = np.zeros(6), np.zeros(len(names))
        if isinstance(error, ForwardError):
            pose, gains = error.draw(names, error_rng)
        elif error is not None:
            forward = forward.copy()
            forward["sol"]["data"] = error.perturb(
                np.asarray(forward["sol"]["data"], float), 1.0, error_rng
            )

        positions, moments = _dipoles(
            sources, samples, as_count(baseline_samples, "baseline_samples", 0)
        )
        signal = np.zeros((len(names), moments.shape[2]))
        if sources:
            signal = (1 + gains[:, None]) * np.tensordot(
                self._fields(positions.tobytes(), pose.tobytes()), moments, 2
            )
        mixing = np.sqrt(as_count(trials, "trials")) * self._noise_mixing(noise, pose, gains)
        data = signal + self._noise(mixing, noise, (trials, signal.shape[1]), noise_rng)
        if noise.covariance_samples is None:
            covariance, freedom = mixing @ mixing.T, 10**6
        else:
            freedom = as_count(noise.covariance_samples, "covariance_samples")
            sample = self._noise(mixing, noise, (1, freedom), covariance_rng)[0]
            covariance = sample @ sample.T / freedom

        # Reference channels are kept, empty, because CTF compensation is described by them.
        recorded = np.zeros((trials, len(self.info.ch_names), signal.shape[1]))
        recorded[:, [self.info.ch_names.index(name) for name in names]] = data
        start = -baseline_samples / self.info["sfreq"]
        with mne.use_log_level("error"):
            evoked = mne.EvokedArray(recorded.mean(axis=0), self.info, start, "simulated", trials)
            epochs = mne.EpochsArray(recorded, self.info, tmin=start) if trials > 1 else None
        noise_cov = mne.Covariance(covariance, names, [], [], freedom)
        return Simulation(evoked, epochs, forward, noise_cov, positions, moments, pose, gains)

    @cached_property
    def _units(self) -> Floats:
        return np.array([_NOISE_UNITS[kind] for kind in self.forward["info"].get_channel_types()])

    @cached_property
    def _neighbour_distances(self) -> Floats:
        grid = self.forward["source_rr"]
        return KDTree(grid).query(grid, k=7)[0]

    @property
    def _spacing(self) -> float:
        return float(np.median(self._neighbour_distances[:, 1]))

    @property
    def _inner(self) -> Ints:
        """Grid points with all six neighbours: near them, a point is inside the skull."""
        inner = np.flatnonzero(self._neighbour_distances[:, -1] < 1.1 * self._spacing)
        if not len(inner) or mne.forward.is_fixed_orient(self.forward):
            raise InputError(
                "Random sources and brain noise need a forward model on a volume grid."
            )
        return inner

    @cached_property
    def _sensors(self) -> KDTree:
        return KDTree(sensor_geometry(self.forward["info"], self.forward.ch_names)[0])

    # A fine conductor is slow, and studies repeat the same sources under other noise.
    @lru_cache(maxsize=16)  # noqa: B019
    def _fields(self, position_bytes: bytes, pose_bytes: bytes) -> Floats:
        positions, pose = (
            np.frombuffer(position_bytes).reshape(-1, 3),
            np.frombuffer(pose_bytes).copy(),
        )
        info = moved(self.info, self.info["dev_head_t"]["trans"], pose) if pose.any() else self.info
        fields = conductors.point_fields(info, self.true_bem, self.forward["mri_head_t"], positions)
        if (outside := np.isnan(fields[0, :, 0])).any():
            place = np.round(1000 * positions[outside.argmax()])
            raise InputError(
                f"A source at {place} mm is outside the skull; positions are in metres."
            )
        picks = mne.pick_types(info, meg=True, eeg=True, ref_meg=False, exclude=[])
        modelled = [info.ch_names[pick] for pick in picks]
        return fields[[modelled.index(name) for name in self.forward.ch_names]]

    def _noise_mixing(self, noise: Noise, pose: Floats, gains: Floats) -> Floats:
        """The matrix that turns independent unit noise into the average's noise."""
        mixing = np.diag(1e-15 * as_number(noise.sensor_ft, "sensor_ft") * self._units)
        if as_number(noise.brain_ft, "brain_ft") == 0:
            return mixing
        rng = np.random.default_rng(0)
        places = self.forward["source_rr"][rng.choice(self._inner, _BRAIN_DIPOLES)]
        fields = self._fields(places.tobytes(), pose.tobytes())
        brain = np.einsum("cdo,do->cd", fields, rng.standard_normal(places.shape))
        spreads = np.linalg.norm(brain, axis=1) / self._units
        typical = np.median(spreads[self._units == 1] if 1 in self._units else spreads)
        return np.hstack(
            [mixing, (1 + gains[:, None]) * brain * (1e-15 * noise.brain_ft / typical)]
        )

    def _noise(
        self, mixing: Floats, noise: Noise, shape: tuple[int, int], rng: np.random.Generator
    ) -> Floats:
        trials, samples = shape
        taps = np.ones(1)
        if noise.lowpass_hz is not None:
            sfreq = self.info["sfreq"]
            cutoff = as_number(noise.lowpass_hz, "lowpass_hz", 0, 0.49 * sfreq, above_low=True)
            taps = mne.filter.create_filter(None, sfreq, None, cutoff, verbose="error")
        if mixing.shape[1] > len(mixing):  # the same covariance from fewer draws
            mixing = np.linalg.qr(mixing.T).R.T
        length = samples + len(taps) - 1
        white = rng.standard_normal((trials, len(mixing), length))
        if len(taps) > 1:
            response = np.fft.rfft(taps / np.linalg.norm(taps), length)
            white = np.fft.irfft(np.fft.rfft(white) * response, length)[..., -samples:]
        return mixing @ white


def _dipoles(sources: Sequence[Source], samples: int, baseline: int) -> tuple[Floats, Floats]:
    lengths = {len(source.time_course) for source in sources} or {as_count(samples, "samples")}
    if len(lengths) > 1:
        raise InputError(f"Time courses differ in length ({sorted(lengths)}); make them equal.")
    positions, moments = [np.empty((0, 3))], [np.empty((0, 3, baseline + lengths.pop()))]
    for source in sources:
        points = source.points()
        course = np.pad(as_floats(source.time_course, "time_course", 1), (baseline, 0))
        moment = np.outer(as_floats(source.moment, "moment", 1), course) / len(points)
        positions.append(points)
        moments.append(np.tile(moment, (len(points), 1, 1)))
    return np.concatenate(positions), np.concatenate(moments)
