"""The local maxima of a map."""

import numpy as np
from scipy.spatial import KDTree

from ..._types import Floats, Ints

_MOST_PEAKS = 10
_LOWEST_PEAK = 0.2  # of the highest
_PEAK_RADIUS = 0.015  # metres


def map_peaks(positions: Floats, power: Floats, spacing: float) -> Ints:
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
