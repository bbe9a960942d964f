"""A fit back in time and on the channels."""

import numpy as np
from scipy import fft, linalg

from ...._types import Floats
from ...problem.spectrum import cosine_transform
from .point import Point
from .waveforms import SLOWEST, shrunk


def time_courses(point: Point) -> Floats:
    """Return each map's amplitude (maps, times), smoothed as far as its noise calls for."""
    spectrum = point.model.spectrum
    cosines = cosine_transform(point.unit_filters @ point.model.problem.data) / spectrum.spreads
    cosines[:, spectrum.cosines] = 0
    for row, spread in zip(cosines, point.spreads, strict=True):
        row[:] = spread * shrunk(row)
    cosines[:, spectrum.cosines] = point.denoised_courses()
    # The slowest noise is only bounded, so shrinking there would take a response's size with it.
    cosines[:, spectrum.cosines[:SLOWEST]] = point.courses[:, :SLOWEST]
    courses = fft.idct(cosines * spectrum.spreads, norm="ortho")
    return _unattenuated(point, courses)


def fitted_field(point: Point, courses: Floats | None = None) -> Floats:
    """Return what the fit puts on the channels (channels, times), projected as the data are."""
    courses = time_courses(point) if courses is None else courses
    return point.model.problem.projector @ point.maps.columns.T @ courses


def _unattenuated(point: Point, courses: Floats) -> Floats:
    """Undo the shrinkage of wrong maps, where it leaves much of a clear response.

    Whitening stresses a map's fine detail, in which it is most wrong. So on the slowest and the
    prominent time courses, the amplitudes become the least squares of the channels as measured.
    """
    problem, spectrum = point.model.problem, point.model.spectrum
    response, measured = problem.response, problem.measured.data
    if not (len(courses) and response.clear):
        return courses
    field = fitted_field(point, courses)
    if response.explained(measured, field) >= point.model.enough:
        return courses
    shapes = np.zeros((len(point.misfit.courses) + SLOWEST, len(spectrum.spreads)))
    slowest = np.eye(SLOWEST, len(spectrum.cosines))
    shapes[:, spectrum.cosines] = np.vstack([point.misfit.courses, slowest])
    basis = linalg.orth(fft.idct(shapes * spectrum.spreads, norm="ortho").T)
    maps = problem.projector @ point.maps.columns.T / response.units[:, None]
    sizes = np.linalg.norm(maps, axis=0).clip(1e-300)
    rest = (measured - field) / response.units[:, None] @ basis
    # Maps that are nearly alike are not set against each other.
    plain = courses + np.linalg.lstsq(maps / sizes, rest, rcond=0.1)[0] / sizes[:, None] @ basis.T
    # If even that leaves the response, it is not these sources', and they must not take it up.
    left = response.is_left(response.explained(measured, fitted_field(point, plain)))
    return courses if left else plain
