"""A state's best amplitudes, and what they leave."""

from functools import cached_property

import numpy as np

from ...._types import Floats
from . import constants
from .misfit import Misfit
from .state import Maps


class Point:
    """``amplitudes`` (components, maps) and ``residual`` (components, rank).

    ``sizes`` sets the amplitudes' prior. A step passes on its start's, so that costs compare.
    """

    def __init__(self, maps: Maps, misfit: Misfit, sizes: Floats | None = None) -> None:
        self.maps, self.misfit, self.state, self.model = maps, misfit, maps.state, maps.model
        self.columns = maps.columns @ misfit.axes.whitener.T
        self.weighted = self.columns * misfit.weights[:, None]
        self._solve(self._sizes() if sizes is None else sizes)
        if sizes is None and (cancellation := self._cancellation()) > 1.2:
            self._solve(self.sizes * min(cancellation, constants.MOST_CANCELLATION) ** 2)

    def _solve(self, sizes: Floats) -> None:
        misfit, self.sizes = self.misfit, sizes
        precisions = sizes / (len(self.model.units) * misfit.powers[:, None])
        normal = self.weighted @ self.columns.T + precisions[:, None] * np.eye(len(self.columns))
        self.amplitude_cov = np.linalg.inv(normal)
        self.amplitudes = (self.amplitude_cov @ self.weighted @ misfit.data[..., None])[..., 0]
        self.residual = misfit.data - self.amplitudes @ self.columns
        self.deviance = np.sum(misfit.weights * self.residual**2)
        self.deviance += np.sum(precisions * self.amplitudes**2)

    @cached_property
    def filters(self) -> Floats:
        """What takes maps (rank,) to amplitudes where there is only noise: (maps, rank)."""
        gram = self.columns @ self.columns.T
        return np.linalg.solve(gram + 1e-6 * np.diag(np.diag(gram) + 1e-300), self.columns)

    @cached_property
    def spreads(self) -> Floats:
        """The noise that each filter lets through."""
        return np.linalg.norm(self.filters, axis=1).clip(1e-300)

    @cached_property
    def unit_filters(self) -> Floats:
        """The filters with unit noise, on the problem's whitened coordinates."""
        return self.filters / self.spreads[:, None] @ self.misfit.axes.rotation

    @cached_property
    def rest(self) -> Floats:
        """The amplitudes (maps, bins) on the time courses outside the components."""
        everywhere = self.filters @ self.misfit.axes.data.T
        return everywhere - everywhere @ self.misfit.courses.T @ self.misfit.courses

    @cached_property
    def courses(self) -> Floats:
        """Each map's amplitude on every cosine, (maps, bins)."""
        return self.amplitudes.T @ self.misfit.courses + self.rest

    def denoised_courses(self) -> Floats:
        denoised = self.model.waveforms.denoised
        pairs = zip(self.courses, self.spreads, strict=True)
        courses = [spread * denoised(course / spread) for course, spread in pairs]
        return np.array(courses).reshape(self.courses.shape)

    def _cancellation(self) -> float:
        """The maps' own powers over the data's; well above one, they must be cancelling."""
        power = len(self.model.units) * self.misfit.powers.max()
        return float(np.max(self.amplitudes**2 @ self.sizes) / power)

    def _sizes(self) -> Floats:
        """No map may much exceed the data, or large neighbours that cancel would be believed."""
        squares = np.sum((self.maps.columns / self.model.units) ** 2, axis=1)
        squares[: len(self.maps.brain)] += (constants.DEEPEST * self.model.usual_field) ** 2
        # A lone map has nothing to cancel, and the prior would only draw it outwards.
        return squares * (constants.LONE_PRIOR if len(squares) == 1 else 1)
