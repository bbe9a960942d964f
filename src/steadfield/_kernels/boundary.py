"""The integrals of a boundary-element model with linear collocation (de Munck 1992)."""

import numpy as np

from .._types import Floats, Ints
from .jit import kernel, vector_kernel

_SMALL = 0.2  # below this, seven terms of a series are exact to eleven digits


@vector_kernel
def _odd_series(x: float, square: float) -> float:
    """Twice atanh(x) if ``square`` is x squared, and twice atan(x) if it is minus that."""
    tail = 1 / 7 + square * (1 / 9 + square * (1 / 11 + square / 13))
    return 2 * x * (1 + square * (1 / 3 + square * (1 / 5 + square * tail)))


@vector_kernel
def _far_integrals(ratios: Floats, tangents: Floats, integrals: Floats) -> None:
    """Series stand in for logarithms and arc tangents, which would not vectorise."""
    for edge in range(3):
        for p in range(ratios.shape[1]):
            integrals[edge, p] = _odd_series(ratios[edge, p], ratios[edge, p] ** 2)
    for p in range(ratios.shape[1]):
        tangent = tangents[0, p] / tangents[1, p]
        integrals[3, p] = _odd_series(tangent, -(tangent**2))


@kernel
def _near_integrals(ratios: Floats, tangents: Floats, integrals: Floats) -> None:
    for p in range(ratios.shape[1]):
        widest = max(ratios[0, p], ratios[1, p], ratios[2, p])
        if widest > _SMALL or not abs(tangents[0, p]) < _SMALL * tangents[1, p]:
            # From one of its own corners or edges, a triangle is seen edge on.
            seen = widest < 1 - 1e-10
            for edge in range(3):
                integrals[edge, p] = 2 * np.arctanh(ratios[edge, p]) if seen else 0.0
            integrals[3, p] = 2 * np.arctan2(tangents[0, p], tangents[1, p]) if seen else 0.0


@vector_kernel
def add_solid_angles(
    points: Floats, vertices: Floats, triangles: Ints, frames: Floats, angles: Floats
) -> None:
    """Add to ``angles`` (vertices, points) the solid angle of each vertex's hat function.

    ``points`` is (3, points). ``frames`` is (triangles, 4, 4): for the edge opposite each corner,
    its outward normal in the plane and its length; then the normal and twice the area.
    """
    count = points.shape[1]
    x, y, z = points[0], points[1], points[2]
    distances = np.empty((len(vertices), count))
    for v in range(len(vertices)):
        vx, vy, vz = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        for p in range(count):
            distances[v, p] = np.sqrt((vx - x[p]) ** 2 + (vy - y[p]) ** 2 + (vz - z[p]) ** 2)
    ratios, tangents, integrals = np.empty((3, count)), np.empty((2, count)), np.empty((4, count))
    for t in range(len(triangles)):
        frame, first = frames[t], triangles[t, 0]
        ra, rb, rc = distances[first], distances[triangles[t, 1]], distances[triangles[t, 2]]
        la, lb, lc, area = frame[0, 3], frame[1, 3], frame[2, 3], frame[3, 3]
        nx, ny, nz = frame[3, 0], frame[3, 1], frame[3, 2]
        level = nx * vertices[first, 0] + ny * vertices[first, 1] + nz * vertices[first, 2]
        for p in range(count):
            a, b, c = ra[p], rb[p], rc[p]
            ratios[0, p], ratios[1, p], ratios[2, p] = la / (b + c), lb / (c + a), lc / (a + b)
        for p in range(count):
            a, b, c = ra[p], rb[p], rc[p]
            # Van Oosterom and Strackee's formula, its dot products by the law of cosines.
            tangents[0, p] = area * (level - nx * x[p] - ny * y[p] - nz * z[p])
            tangents[1, p] = ((a + b) * (b + c) * (c + a) - a * la**2 - b * lb**2 - c * lc**2) / 2
        _far_integrals(ratios, tangents, integrals)
        _near_integrals(ratios, tangents, integrals)
        for corner in range(3):
            v, slope = triangles[t, corner], frame[corner, 3] / area
            gx, gy, gz = (
                slope * frame[corner, 0],
                slope * frame[corner, 1],
                slope * frame[corner, 2],
            )
            start = 1 + gx * vertices[v, 0] + gy * vertices[v, 1] + gz * vertices[v, 2]
            wa = (gx * frame[0, 0] + gy * frame[0, 1] + gz * frame[0, 2]) / area
            wb = (gx * frame[1, 0] + gy * frame[1, 1] + gz * frame[1, 2]) / area
            wc = (gx * frame[2, 0] + gy * frame[2, 1] + gz * frame[2, 2]) / area
            row = angles[v]
            for p in range(count):
                edges = wa * integrals[0, p] + wb * integrals[1, p] + wc * integrals[2, p]
                hat = start - gx * x[p] - gy * y[p] - gz * z[p]
                row[p] += hat * integrals[3, p] + tangents[0, p] * edges


@vector_kernel
def free_potentials(sources: Floats, points: Floats, potentials: np.ndarray) -> None:
    """Fill ``potentials`` (sources, 3, points) for unit dipoles in an endless unit conductor.

    ``points`` is (4, points): each one's place, and a factor for its potential.
    """
    for s in range(len(sources)):
        sx, sy, sz = sources[s, 0], sources[s, 1], sources[s, 2]
        for p in range(points.shape[1]):
            x, y, z = points[0, p] - sx, points[1, p] - sy, points[2, p] - sz
            square = x * x + y * y + z * z
            size = points[3, p] / (4 * np.pi * square * np.sqrt(square))
            potentials[s, 0, p] = size * x
            potentials[s, 1, p] = size * y
            potentials[s, 2, p] = size * z
