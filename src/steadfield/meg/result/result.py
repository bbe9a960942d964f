"""What localisation returns, and the way back to MNE objects."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import mne
import numpy as np
from scipy.spatial import KDTree

from ..._types import Floats, Ints
from ..problem import Problem
from ..problem.response import Response
from .details import Artefact, Calibration, Selection
from .outcome import unexplained_cause

CHI2_95 = 7.814727903251179  # three degrees of freedom
_MOST_PEAKS = 10
_LOWEST_PEAK = 0.2  # of the highest
_PEAK_RADIUS = 0.015  # metres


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
            statistic = statistic[locations]
        peaks = _peaks(space.positions[locations], power[locations], space.spacing)
        unknown = np.full((len(peaks), 3, 3), np.nan)
        sources = space.positions[locations[peaks]], currents[peaks], unknown
        return cls(
            problem, method, *sources, locations, currents, sensor_field, statistic, **details
        )

    @property
    def times(self) -> Floats:
        return self.problem.times

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the input, and anything else that the user should know."""
        outside = tuple(
            f"Activity from the {each.region}, largest at "
            f"{1000 * self.times[np.abs(each.course).argmax()]:.4g} ms, was fitted as an artefact."
            for each in self.artefacts
        )
        return (*filter(None, [self.warning]), *self.problem.notes, *outside, *self.remarks)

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
        axes = np.linalg.eigh(self.moments @ self.moments.mT)[1][..., -1]
        along = np.einsum("ka,kat->kt", axes, self.moments)
        return np.where((along.max(axis=1) >= -along.min(axis=1))[:, None], axes, -axes)

    @property
    def time_courses(self) -> Floats:
        """The signed moments (k, times) along :attr:`directions`, in Am."""
        return np.einsum("ka,kat->kt", self.directions, self.moments)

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
    def stc(self) -> Any:
        """The source estimate: signed where orientations are fixed, otherwise the moment's size."""
        space = self.problem.sources
        if self.statistic is not None:
            return self._estimate(self.statistic)
        if space.n_orient == 1:
            return self._estimate((space.orientations[self.locations] @ self.currents)[:, 0])
        return self._estimate(np.sqrt(np.einsum("lot,lot->lt", self.currents, self.currents)))

    @cached_property
    def vector_stc(self) -> Any:
        """The moments as a vector source estimate, in the head frame."""
        return self._estimate(self.currents)

    @cached_property
    def dipoles(self) -> list[mne.Dipole]:
        """One ``mne.Dipole`` for each source, over the whole window."""
        percent = 100 * _explained(*self._powers)
        dipoles = []
        for position, moment in zip(self.positions, self.moments, strict=True):
            size = np.linalg.norm(moment, axis=0)
            direction = np.where(size > 0, moment, moment[:, [size.argmax()]]).T
            direction /= np.linalg.norm(direction, axis=1, keepdims=True)
            places = np.tile(position, (len(size), 1))
            dipoles.append(mne.Dipole(self.times, places, size, direction, percent))
        return dipoles

    @cached_property
    def _powers(self) -> tuple[Floats, Floats]:
        data = self.problem.data
        residual = data - self.problem.whitener @ self.sensor_field
        return np.sum(residual**2, axis=0), np.sum(data**2, axis=0)

    def _estimate(self, values: Floats) -> Any:
        step = 1 / self.measured.info["sfreq"]
        return self.problem.sources.estimate(self.locations, values, self.times[0], step)


def _explained(residual: Floats, total: Floats) -> Floats:
    return np.clip((total - residual) / np.where(total > 0, total, 1), 0, 1)


def _peaks(positions: Floats, power: Floats, spacing: float) -> Ints:
    """The local maxima of a map, highest first."""
    radius = max(_PEAK_RADIUS, 1.8 * spacing)
    order = np.argsort(-power, kind="stable")
    order = order[power[order] >= _LOWEST_PEAK**2 * power.max(initial=0)]
    covered = np.zeros(len(order), bool)
    tree = KDTree(positions[order])
    peaks = []
    # Most locations have a higher one among their nearest, which spares them the full search.
    if len(order) > 8:
        distances, nearest = tree.query(positions[order], k=8)
        covered = np.any((nearest < np.arange(len(order))[:, None]) & (distances <= radius), axis=1)
    for rank in np.flatnonzero(~covered):
        if min(tree.query_ball_point(positions[order[rank]], radius)) == rank:
            peaks.append(rank)
    return order[peaks[:_MOST_PEAKS]]
