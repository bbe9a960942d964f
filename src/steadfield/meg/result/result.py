"""What localisation returns, and the way back to MNE objects."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import mne
import numpy as np

from ..._types import Floats, Ints
from ...exceptions import InputError
from ..head.anatomy import Anatomy
from ..problem import Problem
from ..problem.baseline import time_window
from ..problem.messages import Doubt, doubts_first
from ..problem.response import Response
from . import waveforms
from .contrast import Contrast, between_trials
from .details import Artefact, Calibration, Selection
from .dipoles import as_dipole
from .outcome import unexplained_cause
from .peaks import map_peaks
from .places import CHI2_95, Places


@dataclass(frozen=True, eq=False)
class Result:
    """Sources, strongest first.

    Attributes
    ----------
    positions : ndarray (k, 3)
        Metres, head frame. For a distributed method, the peaks of its map. k may be 0.
    moments : ndarray (k, 3, times)
        Am.
    position_cov : ndarray (k, 3, 3)
        Square metres; NaN from methods that give no uncertainty.
    locations, currents : ndarray (n,), ndarray (n, 3, times)
        The estimate on the forward model's own locations, ascending.
    statistic : ndarray (n, times) or None
        What ``stc`` shows in place of the currents' size, such as dSPM.
    sensor_field : ndarray (channels, times)
        The fitted sensor values, artefacts included.
    probabilities : ndarray (k,)
        That each source is real and not noise; NaN from methods that give none.
    extents : ndarray (k,)
        Each source's radius in metres, 0 for a point; NaN likewise.
    artefacts : tuple of Artefact
        Activity that was fitted outside the brain, such as blinks.
    power_changes : ndarray (k,) or None
        From a beamformer with a control window: the power over the control's, less one.
    unit : str
        Of ``statistic``, or ``"nAm"`` where the map shows currents.
    """

    problem: Problem = field(repr=False)
    method: str
    positions: Floats
    moments: Floats = field(repr=False)
    position_cov: Floats = field(repr=False)
    locations: Ints = field(repr=False)
    currents: Floats = field(repr=False)
    sensor_field: Floats = field(repr=False)
    statistic: Floats | None = None
    selection: Selection | None = None
    calibration: Calibration | None = None
    settings: dict[str, Any] | None = None  # what the method chose, such as its penalty
    remarks: tuple[str, ...] = ()
    probabilities: Floats = field(default=None, repr=False)  # type: ignore[arg-type]
    extents: Floats = field(default=None, repr=False)  # type: ignore[arg-type]
    artefacts: tuple[Artefact, ...] = field(default=(), repr=False)
    power_changes: Floats | None = field(default=None, repr=False)
    unit: str = field(default="nAm", repr=False)
    # What a method knows better than the forward model and the noise: the sources' fields
    # (k, 3, channels), each channel's error, and directions that conditions share.
    source_fields: Floats | None = field(default=None, repr=False)
    map_errors: Floats | None = field(default=None, repr=False)
    shared_directions: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("probabilities", "extents"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, np.full(len(self.positions), np.nan))

    @classmethod
    def from_sources(
        cls,
        problem: Problem,
        method: str,
        positions: Floats,
        moments: Floats,
        position_cov: Floats,
        sensor_field: Floats,
        **details: Any,
    ) -> Self:
        """Build from point sources in order; the estimate holds each at its nearest location."""
        locations, slots = np.unique(problem.sources.tree.query(positions)[1], return_inverse=True)
        currents = np.zeros((len(locations), *moments.shape[1:]))
        np.add.at(currents, slots, moments)
        sources = positions, moments, position_cov
        return cls(problem, method, *sources, locations, currents, sensor_field, **details)

    @classmethod
    def from_map(
        cls,
        problem: Problem,
        method: str,
        coef: Floats,
        statistic: Floats | None = None,
        sensor_field: Floats | None = None,
        **details: Any,
    ) -> Self:
        """Build from ``coef`` (locations x orientations, times), in Am.

        Peaks are those of ``statistic`` (locations, times) if given, else of the currents.
        ``sensor_field`` is ``lead_field @ coef``, from a caller that has it more cheaply.
        """
        space = problem.sources
        blocks = coef.reshape(len(space.positions), space.n_orient, -1)
        power = np.einsum("lot,lot->l", blocks, blocks)
        locations = np.flatnonzero(power)
        lead_field = problem.lead_field
        if len(locations) < len(power):
            blocks = blocks[locations]
            lead_field = lead_field[:, np.repeat(power > 0, space.n_orient)]
        if sensor_field is None:
            sensor_field = lead_field @ blocks.reshape(-1, coef.shape[1])
        in_head_axes = space.n_orient == 3 and np.all(space.orientation_scale == 1)
        axes = space.orientations[locations].transpose(0, 2, 1)
        currents = blocks if in_head_axes else axes @ blocks
        if statistic is not None:
            power = np.einsum("lt,lt->l", statistic, statistic)
            statistic = statistic[locations] if len(locations) < len(power) else statistic
        peaks = map_peaks(space.positions[locations], power[locations], space.spacing)
        unknown = np.full((len(peaks), 3, 3), np.nan)
        sources = space.positions[locations[peaks]], currents[peaks], unknown
        return cls(
            problem, method, *sources, locations, currents, sensor_field, statistic, **details
        )

    def with_peaks(self, peaks: Ints, **details: Any) -> Self:
        """Return the map with these of the forward model's locations as its sources."""
        unknown = np.full(len(peaks), np.nan)
        return replace(
            self,
            positions=self.problem.sources.positions[peaks],
            moments=self.currents[np.searchsorted(self.locations, peaks)],
            position_cov=np.full((len(peaks), 3, 3), np.nan),
            probabilities=unknown,
            extents=unknown,
            **details,
        )

    @property
    def times(self) -> Floats:
        return self.problem.times

    @property
    def notes(self) -> tuple[str, ...]:
        """What puts the result in doubt, then what was done to the input."""
        outside = tuple(
            f"Activity from the {each.region}, largest at "
            f"{1000 * self.times[np.abs(each.course).argmax()]:.4g} ms, was fitted as an artefact."
            for each in self.artefacts
        )
        warning = [Doubt(self.warning)] if self.warning else []
        return doubts_first([*warning, *self.problem.notes, *outside, *self.remarks])

    @property
    def doubts(self) -> tuple[str, ...]:
        """Those of the notes that put the result in doubt."""
        return tuple(note for note in self.notes if isinstance(note, Doubt))

    @property
    def response(self) -> Response:
        return self.problem.response

    @cached_property
    def warning(self) -> str | None:
        """Why the outcome is ``"unexplained"``, with the likely cause; otherwise None."""
        return unexplained_cause(self)

    @property
    def outcome(self) -> str:
        """``"sources"``, ``"no response"``, or ``"unexplained"``: a response left unfitted."""
        if self.warning:
            return "unexplained"
        return "sources" if len(self.positions) else "no response"

    @cached_property
    def directions(self) -> Floats:
        """Each source's main direction (k, 3), in which its largest deflection is positive."""
        shared = self.shared_directions
        return main_directions(self.moments) if shared is None else shared

    @property
    def time_courses(self) -> Floats:
        """The signed moments (k, times) along :attr:`directions`, in Am."""
        return np.einsum("ka,kat->kt", self.directions, self.moments)

    @cached_property
    def time_course_bands(self) -> Floats | None:
        """The 95% limits (2, k, times) of :attr:`time_courses` at each time; ``auto`` on trials."""
        return None if self.selection is None else waveforms.bands(self)

    @cached_property
    def unsmoothed_courses(self) -> Floats:
        """The least-squares time courses (k, times), which no smoothing or penalty has shrunk."""
        return waveforms.own_filters(self) @ self.measured.data

    def apply(self, recording: mne.Evoked | mne.BaseEpochs | mne.io.BaseRaw) -> Floats:
        """Return these sources' signed waveforms in other data from the same sensors.

        Parameters
        ----------
        recording : mne.Evoked, mne.Epochs or mne.io.Raw
            It may have other bad channels and projectors, and another head position.

        Returns
        -------
        ndarray (k, times), or (trials, k, times) from Epochs
            In Am along :attr:`directions`, over all of the recording's times, and not smoothed.
        """
        return waveforms.waveforms(self, recording)

    def contrast(
        self,
        first: mne.BaseEpochs,
        second: mne.BaseEpochs,
        *,
        n_permutations: int = 1000,
        seed: int = 0,
    ) -> Contrast:
        """Test where in the window these sources differ between two conditions' trials.

        Find the sources in both conditions, pooled or jointly. Those of one alone have fitted its
        noise, which makes them look larger there.

        Returns
        -------
        Contrast
        """
        if not (isinstance(first, mne.BaseEpochs) and isinstance(second, mne.BaseEpochs)):
            raise InputError("A contrast needs the trials of both conditions, as mne.Epochs.")
        if not np.array_equal(first.times, second.times):
            raise InputError("The two conditions have different times; cut them alike.")
        window = time_window(first.times, *self.times[[0, -1]])
        pair = [self.apply(epochs)[..., window] for epochs in (first, second)]
        return between_trials(pair[0], pair[1], first.times[window], n_permutations, seed)

    @cached_property
    def anatomy(self) -> Anatomy | None:
        """The one that was given, or else a template if the recording has enough to fit one."""
        with suppress(InputError):
            return self.problem.anatomy or Anatomy.from_template(self.problem.info)
        return None

    @cached_property
    def places(self) -> Places:
        error = self.anatomy.error if self.anatomy else 0.0
        rest = (error**2 - self.problem.template_error**2) * np.eye(3)
        return Places.of(self.anatomy, self.positions, self.position_cov + rest)

    @property
    def mni_positions(self) -> Floats:
        """(k, 3), in metres of MNI305 as MNE uses it; NaN without an :attr:`anatomy`."""
        return self.places.mni

    @property
    def labels(self) -> list[str]:
        """Each source's likeliest atlas label that can hold one; empty without an atlas."""
        return self.places.labels

    @property
    def label_shares(self) -> list[dict[str, float]]:
        """For each source, the share of its region in each label, the largest first."""
        return self.places.shares

    @cached_property
    def map_courses(self) -> Floats:
        """What the map shows at each source (k, times), in its :attr:`unit`."""
        if self.statistic is None or self.unit == "nAm":
            return 1e9 * self.time_courses
        nearest = self.problem.sources.tree.query(self.positions)[1]
        return self.statistic[np.searchsorted(self.locations, nearest)]

    @property
    def peak_time(self) -> float:
        """When the measured map is largest, in seconds."""
        return float(self.times[self.response.peak])

    @property
    def peak_goodness_of_fit(self) -> float:
        """The fraction of that map's power that the fit explains, on the channels as measured."""
        return self.response.explained(self.measured.data, self.fitted.data)

    @property
    def peak_amplitudes(self) -> Floats:
        """Each source's largest moment, in Am."""
        return np.linalg.norm(self.moments, axis=1).max(axis=1)

    @property
    def peak_times(self) -> Floats:
        return self.times[np.linalg.norm(self.moments, axis=1).argmax(axis=1)]

    @property
    def region_axes(self) -> Floats:
        """The semi-axes (k, 3) of the 95% ellipsoids, in metres, longest first."""
        if np.isnan(self.position_cov).any():
            return np.full(self.positions.shape, np.nan)
        return np.sqrt(CHI2_95 * np.linalg.eigvalsh(self.position_cov)[:, ::-1].clip(0))

    @property
    def measured(self) -> mne.Evoked:
        return self.problem.measured

    @cached_property
    def fitted(self) -> mne.Evoked:
        return self.problem.to_evoked(self.problem.projector @ self.sensor_field, "fitted")

    @cached_property
    def residual(self) -> mne.Evoked:
        return self.problem.to_evoked(self.measured.data - self.fitted.data, "residual")

    @property
    def goodness_of_fit(self) -> float:
        """The fraction of the whitened data's power that the sources explain."""
        return float(_explained(*(power.sum() for power in self._powers)))

    @cached_property
    def map(self) -> Floats:
        """The estimate (n, times) at :attr:`locations`: signed if orientations are fixed."""
        space = self.problem.sources
        if self.statistic is not None:
            return self.statistic
        if space.n_orient == 1:
            return (space.orientations[self.locations] @ self.currents)[:, 0]
        return np.sqrt(np.einsum("lot,lot->lt", self.currents, self.currents))

    @cached_property
    def stc(self) -> Any:
        """That map as an MNE source estimate."""
        return self._estimate(self.map)

    @cached_property
    def vector_stc(self) -> Any:
        """The moments as a vector source estimate, in the head frame."""
        return self._estimate(self.currents)

    @cached_property
    def dipoles(self) -> list[mne.Dipole]:
        """One ``mne.Dipole`` for each source, over the window, with its region as ``conf``."""
        percent = 100 * _explained(*self._powers)
        parts = zip(self.positions, self.moments, self.position_cov, strict=True)
        return [as_dipole(self.times, *part, percent) for part in parts]

    @cached_property
    def _powers(self) -> tuple[Floats, Floats]:
        data = self.problem.data
        residual = data - self.problem.whitener @ self.sensor_field
        return np.sum(residual**2, axis=0), np.sum(data**2, axis=0)

    def _estimate(self, values: Floats) -> Any:
        step = 1 / self.measured.info["sfreq"]
        return self.problem.sources.estimate(self.locations, values, self.times[0], step)


def main_directions(moments: Floats) -> Floats:
    axes = np.linalg.eigh(moments @ moments.mT)[1][..., -1]
    along = np.einsum("ka,kat->kt", axes, moments)
    return np.where((along.max(axis=1) >= -along.min(axis=1))[:, None], axes, -axes)


def _explained(residual: Floats, total: Floats) -> Floats:
    return np.clip((total - residual) / np.where(total > 0, total, 1), 0, 1)
