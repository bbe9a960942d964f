"""A fit back in time and on the channels."""

from scipy import fft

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
    return fft.idct(cosines * spectrum.spreads, norm="ortho")


def fitted_field(point: Point) -> Floats:
    """Return what the fit puts on the channels (channels, times), projected as the data are."""
    return point.model.problem.projector @ point.maps.columns.T @ time_courses(point)
