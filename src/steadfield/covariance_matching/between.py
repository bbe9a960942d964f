"""What lies between the columns of a design: a curve through them, or the space around each."""

from typing import NamedTuple

import numpy as np

from .._types import Floats, Ints
from .arrays import column_products, squared

_SPLINE_DEGREE = 7
_NEIGHBOURS = 8
_LOCAL_DIRECTIONS = 6


class Place(NamedTuple):
    """A column, and real coordinates of the way from it to a source."""

    column: int
    offset: Floats


def unit_columns(A: np.ndarray) -> tuple[np.ndarray, Floats]:
    """Columns of length one, or zero, and the squared lengths that they had."""
    sizes = column_products(A, A)
    return A * np.where(sizes > 0, sizes, np.inf) ** -0.5, sizes


def along_a_curve(columns: np.ndarray) -> np.ndarray | None:
    """Unit columns turned into phase with each other, if in their order they trace a curve."""
    if columns.shape[1] <= _SPLINE_DEGREE + 1:
        return None
    overlaps = np.einsum("ij,ij->j", columns[:, :-1].conj(), columns[:, 1:])
    if np.abs(overlaps).min() < 0.2:
        return None
    aligned = columns * np.append(1, np.cumprod(overlaps.conj() / np.abs(overlaps)))
    second = np.diff(aligned, 2)
    bend, wiggle = (squared(each).sum(axis=0) for each in (second, np.diff(second, 2)))
    # Squared fourth differences are nine or more times the second at a jump or in noise.
    is_smooth = all(size(wiggle) < 7 * size(bend) + 1e-11 for size in (np.max, np.mean))
    return aligned if is_smooth else None


class Curve:
    """Ordered columns, joined by a spline. An offset is a fraction of the step between them."""

    offset_precision = 0.0
    most_sources = 64

    def __init__(self, aligned: np.ndarray) -> None:
        from scipy.interpolate import make_interp_spline

        self.columns = aligned
        self._spline = make_interp_spline(np.arange(aligned.shape[1]), aligned.T, _SPLINE_DEGREE)

    def at_column(self, column: int) -> Place:
        return Place(column, np.zeros(1))

    def moved(self, place: Place, step: Floats) -> Place:
        position = min(max(place.column + place.offset[0] + step[0], 0), self.columns.shape[1] - 1)
        return Place(round(position), np.array([position - round(position)]))

    def field(self, place: Place) -> tuple[np.ndarray, np.ndarray]:
        """The column that a source there would have, and its derivatives (sensors, offsets)."""
        position = place.column + place.offset
        return self._spline(position)[0], self._spline(position, 1).T

    def anchored(self, place: Place) -> Place:
        return place


class Neighbourhoods:
    """Columns in any order. A source is a column plus a little of its differences from the most
    similar ones: an error in the design, with the covariance that those differences have.
    If ``rigid``, it is the column alone."""

    offset_precision = 1.0  # offsets are standard normal
    most_sources = 16  # each has seven unknowns, and the time grows fast

    def __init__(self, columns: np.ndarray, rigid: bool = False) -> None:
        self.columns = columns
        self._directions: dict[int, np.ndarray] = {}
        sensors, count = columns.shape
        # The squared coherence that no two of as many random columns would reach.
        freedom = max(sensors - 1, 1) * (1 if np.iscomplexobj(columns) else 0.5)
        self._least = 1.0 if rigid else max(1 - (100 * count**2) ** (-1 / freedom), 0.5)

    def has_neighbours(self, columns: Ints) -> bool:
        return len(columns) > 0 and bool(self._are_near(self._overlaps(columns)).any())

    def at_column(self, column: int) -> Place:
        if column not in self._directions:
            self._directions[column] = self._spread_around(column)
        return Place(column, np.zeros(self._directions[column].shape[1]))

    def moved(self, place: Place, step: Floats) -> Place:
        return Place(place.column, place.offset + step)

    def field(self, place: Place) -> tuple[np.ndarray, np.ndarray]:
        """The column that a source there would have, and its derivatives (sensors, offsets)."""
        directions = self._directions[place.column]
        return self.columns[:, place.column] + directions @ place.offset, directions

    def anchored(self, place: Place) -> Place:
        """About the same source, as seen from the column most like it."""
        field = self.field(place)[0]
        overlaps = field.conj() @ self.columns
        column = int(np.abs(overlaps).argmax())
        if column == place.column:
            return place
        rest = field * overlaps[column] / abs(overlaps[column]) ** 2 - self.columns[:, column]
        directions = self.field(self.at_column(column))[1]
        offset = (rest.conj() @ directions).real / column_products(directions, directions)
        return Place(column, offset)

    def _overlaps(self, columns: Ints) -> np.ndarray:
        return self.columns[:, columns].conj().T @ self.columns

    def _are_near(self, overlaps: np.ndarray) -> np.ndarray:
        coherence = squared(overlaps)
        return (coherence > self._least) & (coherence < 1 - 1e-12)

    def _spread_around(self, column: int) -> np.ndarray:
        overlaps = self._overlaps(np.array([column]))[0]
        if not self._are_near(overlaps).any():
            return self.columns[:, :0]
        near = np.argsort(-np.abs(overlaps))[: _NEIGHBOURS + 1]
        near = near[np.abs(overlaps[near]) > 0.3]
        centre = self.columns[:, [column]]
        turned = self.columns[:, near] * (overlaps[near].conj() / np.abs(overlaps[near]))
        # A source is about half as far from its column as the neighbours are.
        steps = (turned - centre * np.abs(overlaps[near])) / (2 * np.sqrt(len(near)))
        values, vectors = np.linalg.eigh((steps.conj().T @ steps).real)
        return (steps @ vectors[:, values > 1e-10 * values[-1]])[:, -_LOCAL_DIRECTIONS:]


Between = Curve | Neighbourhoods
