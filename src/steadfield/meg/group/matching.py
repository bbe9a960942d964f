"""Which sources of different recordings are the same source."""

import numpy as np
from scipy.spatial.distance import cdist

from ..._types import Floats, Ints

REACH = 0.025  # metres from a group's centre: anatomy, registration and localisation together


def matched(positions: list[Floats], people: list[str]) -> tuple[Floats, Ints]:
    """Return the centres (groups, 3), and each recording's source in each (recordings, groups).

    A recording gives a group at most one source, or -1. A group needs two people. Centres are
    seeded at the densest places, then moved to their members' median.
    """
    centres, free = np.empty((0, 3)), [np.ones(len(each), bool) for each in positions]
    while len(
        places := np.vstack([each[left] for each, left in zip(positions, free, strict=True)])
    ):
        gaps = [
            np.where(left, cdist(places, each), np.inf)
            for each, left in zip(positions, free, strict=True)
        ]
        nearest = np.array([gap.min(axis=1, initial=np.inf) for gap in gaps])
        seed = int(np.sum((1 - (nearest / REACH) ** 2).clip(0), axis=0).argmax())
        near = np.flatnonzero(nearest[:, seed] < REACH)
        for recording in near:
            free[recording][gaps[recording][seed].argmin()] = False
        if len({people[recording] for recording in near}) > 1:
            centres = np.vstack([centres, places[seed]])
    members = np.full((len(positions), 0), -1)
    for _ in range(5):
        members = np.array([_assigned(each, centres) for each in positions])
        counts = np.array([len({*np.array(people)[column >= 0]}) for column in members.T], int)
        order = np.argsort(-counts, kind="stable")
        members = members[:, order[counts[order] > 1]]
        centres = np.reshape(
            [
                np.median([positions[r][s] for r, s in enumerate(column) if s >= 0], axis=0)
                for column in members.T
            ],
            (-1, 3),
        )
    return centres, members


def _assigned(places: Floats, centres: Floats) -> Ints:
    from scipy.optimize import linear_sum_assignment  # slow to load

    gaps, sources = cdist(centres, places), np.full(len(centres), -1)
    rows, columns = linear_sum_assignment(np.minimum(gaps, REACH) ** 2)
    within = gaps[rows, columns] < REACH
    sources[rows[within]] = columns[within]
    return sources
