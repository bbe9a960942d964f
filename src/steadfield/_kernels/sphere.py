"""The magnetic field of a current dipole in a spherical conductor (Sarvas 1987), or in none."""

import numpy as np

from .._types import Floats, Ints
from .jit import kernel, vector_kernel


@vector_kernel
def sphere_fields(
    coils: Floats, ends: Ints, sources: Floats, centres: Floats, fields: Floats
) -> None:
    """Fill ``fields`` (sources, 3, coils), for each source in a sphere with its own centre.

    ``coils`` is (6, points): each integration point and its weighted normal. Coil ``c`` has the
    points before ``ends[c]``.
    """
    points = coils.shape[1]
    ux, uy, uz = np.empty(points), np.empty(points), np.empty(points)
    for s in range(len(sources)):
        cx, cy, cz = centres[s, 0], centres[s, 1], centres[s, 2]
        sx, sy, sz = sources[s, 0] - cx, sources[s, 1] - cy, sources[s, 2] - cz
        for p in range(points):
            x, y, z = coils[0, p] - cx, coils[1, p] - cy, coils[2, p] - cz
            nx, ny, nz = coils[3, p], coils[4, p], coils[5, p]
            r = np.sqrt(x * x + y * y + z * z)
            a = np.sqrt((x - sx) ** 2 + (y - sy) ** 2 + (z - sz) ** 2)
            along = (x - sx) * x + (y - sy) * y + (z - sz) * z
            shared = a + 2 * r + along / a
            slope = (a * a / r + a + shared) * (x * nx + y * ny + z * nz)
            slope -= shared * (sx * nx + sy * ny + sz * nz)
            inverse = 1 / (a * (r * a + along))
            slope *= inverse
            ux[p] = (nx - slope * x) * inverse
            uy[p] = (ny - slope * y) * inverse
            uz[p] = (nz - slope * z) * inverse
        _sum_by_coil(ux, uy, uz, ends, fields[s])
        for c in range(len(ends)):
            x, y, z = fields[s, 0, c], fields[s, 1, c], fields[s, 2, c]
            fields[s, 0, c] = 1e-7 * (sy * z - sz * y)
            fields[s, 1, c] = 1e-7 * (sz * x - sx * z)
            fields[s, 2, c] = 1e-7 * (sx * y - sy * x)


@vector_kernel
def free_fields(coils: Floats, ends: Ints, sources: Floats, fields: Floats) -> None:
    """As :func:`sphere_fields`, with no conductor."""
    points = coils.shape[1]
    ux, uy, uz = np.empty(points), np.empty(points), np.empty(points)
    for s in range(len(sources)):
        sx, sy, sz = sources[s, 0], sources[s, 1], sources[s, 2]
        for p in range(points):
            x, y, z = coils[0, p] - sx, coils[1, p] - sy, coils[2, p] - sz
            square = x * x + y * y + z * z
            size = 1e-7 / (square * np.sqrt(square))
            ux[p] = size * (y * coils[5, p] - z * coils[4, p])
            uy[p] = size * (z * coils[3, p] - x * coils[5, p])
            uz[p] = size * (x * coils[4, p] - y * coils[3, p])
        _sum_by_coil(ux, uy, uz, ends, fields[s])


@kernel
def _sum_by_coil(ux: Floats, uy: Floats, uz: Floats, ends: Ints, sums: Floats) -> None:
    start = 0
    for c in range(len(ends)):
        x = y = z = 0.0
        for p in range(start, ends[c]):
            x += ux[p]
            y += uy[p]
            z += uz[p]
        start = ends[c]
        sums[0, c], sums[1, c], sums[2, c] = x, y, z
