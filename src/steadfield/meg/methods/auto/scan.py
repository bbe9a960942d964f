"""Every location as one more source, beside sources that are free to adjust."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...._types import Floats, Ints
from . import constants
from .fit import Fit
from .misfit import Axes
from .model import Model
from .state import Dipole


class Scanner:
    """The fields of some locations, on each one's visible directions."""

    def __init__(self, model: Model, locations: Ints) -> None:
        self.model, self.locations = model, locations
        space, problem = model.space, model.problem
        blocks = problem.lead_field.reshape(len(model.units), -1, space.n_orient)[:, locations]
        fields = blocks.transpose(1, 2, 0) * space.orientation_scale[locations, :, None]
        scaled = fields / model.units
        powers, turns = np.linalg.eigh(scaled @ scaled.mT)
        visible = powers > constants.SILENT**2 * powers[:, -1:]
        turns = turns * (visible / np.sqrt(powers.clip(1e-300)))[:, None]
        # In MEG the weakest direction is silent nearly everywhere.
        turns = turns[..., visible.mean(axis=0) >= min(0.5, visible.mean(axis=0).max())]
        self.directions = (
            turns.mT * space.orientation_scale[locations, None] @ space.orientations[locations]
        )
        self._fields = (turns.mT @ scaled).transpose(1, 0, 2).astype(np.float32)
        self._axes: Axes | None = None

    def scan(self, fit: Fit) -> "Scan":
        """Return each location's amplitudes in the residual, in units of their noise."""
        point, misfit = fit.point, fit.misfit
        self._turn_to(misfit.axes)
        data, count = misfit.axes.data, len(misfit.courses)
        # One more row stands for all time courses outside the components.
        roots = np.sqrt(np.vstack([misfit.weights, np.ones(data.shape[1])]))
        rests = [*misfit.data[:, None], data - misfit.courses.T @ misfit.data]
        scores, factors = [], []
        grams = self._products @ (roots**2).T.astype(np.float32)
        for c, (root, rest) in enumerate(zip(roots, rests, strict=True)):
            taken = np.linalg.qr((point.columns * root).T).Q
            if c < count and len(fit.slopes):
                slopes = (fit.slopes[:, c] * root).T
                slopes = slopes - taken @ (taken.T @ slopes)
                values, turns = np.linalg.eigh(slopes.T @ slopes)
                free = values > 0.5
                taken = np.hstack([taken, slopes @ (turns[:, free] / np.sqrt(1 + values[free]))])
            rest = (rest * root).T
            probes = np.hstack([rest - taken @ (taken.T @ rest), taken]) * root[:, None]
            probed = self._gain @ probes.astype(np.float32)
            match, overlap = np.split(probed, [rest.shape[1]], axis=2)
            factors.append(self._cholesky(grams[..., c], overlap))
            scores.append(_forward_solve(factors[-1], match))
        amplitudes = scores[-1]
        if count:
            amplitudes += np.concatenate(scores[:-1], axis=2) @ misfit.courses.astype(np.float32)
        return Scan(self, amplitudes, np.array(factors), misfit.courses)

    def _turn_to(self, axes: Axes) -> None:
        if axes is not self._axes:
            self._axes = axes
            self._gain = self._fields @ (axes.whitener * self.model.units).T.astype(np.float32)
            pairs = zip(*np.tril_indices(len(self._gain)), strict=True)
            self._products = np.stack([self._gain[a] * self._gain[b] for a, b in pairs])

    def _cholesky(self, grams: np.ndarray, overlap: np.ndarray) -> np.ndarray:
        """The factors (directions, directions, locations) of what the fit leaves of each Gram."""
        factor = np.zeros((len(overlap), *overlap.shape[:2]), np.float32)
        for a, b, whole in zip(*np.tril_indices(len(overlap)), grams, strict=True):
            value = whole - np.einsum("lq,lq->l", overlap[a], overlap[b])
            value -= np.sum(factor[a, :b] * factor[b, :b], axis=0)
            # The margin is for single precision, and keeps a new source off an old one.
            factor[a, b] = (
                np.sqrt(value.clip(0) + 1e-3 * whole + 1e-30) if a == b else value / factor[b, b]
            )
        return factor


@dataclass(frozen=True, eq=False)
class Scan:
    scanner: Scanner
    amplitudes: np.ndarray  # (directions, locations, bins)
    factors: np.ndarray  # (components + 1, directions, directions, locations)
    courses: Floats
    only: Floats | None = None  # a time course to match, in place of the waveforms

    @cached_property
    def surprises(self) -> np.ndarray:
        """(locations, waveforms), each at its best fixed orientation."""
        if self.only is not None:
            return np.sum((self.amplitudes @ self._basis(0).T) ** 2, axis=0) / 2
        waveforms, count = self.scanner.model.waveforms, len(self.amplitudes)
        parts = [waveforms.coordinates(part) for part in self.amplitudes]
        own = [waveforms.products(part, part) for part in parts]
        mean = sum(own) / count
        squares = sum((each - mean) ** 2 for each in own)
        for a, b in zip(*np.triu_indices(count, 1), strict=True):
            squares += 2 * waveforms.products(parts[a], parts[b]) ** 2
        # A bound on the largest eigenvalue, which is exact for one source.
        return waveforms.surprises(mean + np.sqrt(squares * (1 - 1 / count)))

    def peaks(self, count: int) -> list[tuple[float, Dipole]]:
        """Return up to ``count`` separate dipoles with their surprises, the highest first."""
        scanner = self.scanner
        peaks: list[tuple[float, Dipole]] = []
        positions = scanner.model.space.positions[scanner.locations]
        scores = self.surprises.max(axis=1)
        while len(peaks) < count and np.isfinite(scores.max()):
            row = int(scores.argmax())
            peaks.append((float(scores[row]), self.dipole_at(row)))
            scores[np.linalg.norm(positions - positions[row], axis=1) < constants.APART] = -np.inf
        return peaks

    def _basis(self, waveform: int) -> Floats:
        if self.only is None:
            return self.scanner.model.waveforms.basis(waveform)
        return self.only[None] / np.linalg.norm(self.only)

    def dipole_at(self, row: int) -> Dipole:
        model = self.scanner.model
        position = model.space.positions[self.scanner.locations[row]]
        basis = self._basis(int(self.surprises[row].argmax()))
        left, _, right = np.linalg.svd(self.amplitudes[:, row] @ basis.T, full_matrices=False)
        shares = (self.courses @ (right[0] @ basis)) ** 2
        factor = np.tensordot(np.r_[shares, 1 - shares.sum()], self.factors[..., row], 1)
        axis = np.linalg.lstsq(factor.T, left[:, 0])[0] @ self.scanner.directions[row]
        if not axis.any():  # a silent location
            axis = model.space.orientations[self.scanner.locations[row], -1]
        return Dipole(
            position, axis[None] / np.linalg.norm(axis), model.fields.interpolant(position)
        )


def spread_over(model: Model, count: int) -> Ints:
    """About ``count`` locations or fewer, evenly over the source space."""
    positions, size = model.space.positions, model.space.spacing
    chosen = np.arange(len(positions))
    while len(chosen) > count:
        size *= 1.15
        cells = np.floor((positions - positions.min(axis=0)) / size + 0.01).astype(np.int64)
        chosen = np.unique(cells @ [1, 2**20, 2**40], return_index=True)[1]
    return np.sort(chosen)


def _forward_solve(factor: np.ndarray, values: np.ndarray) -> np.ndarray:
    solved = np.empty(values.shape, np.float32)
    for a in range(len(values)):
        known = sum(factor[a, b, :, None] * solved[b] for b in range(a))
        solved[a] = (values[a] - known) / factor[a, a, :, None]
    return solved
