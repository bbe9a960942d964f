"""Selected columns that an unselected, strongly correlated column could stand in for."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._types import Floats, Ints
from ..selection.search import SupportSearch

STRONG_CORRELATION = 0.7
# A swap that costs the criterion less than this has odds of better than 1 to 150.
CLOSE_MARGIN = 10.0


@dataclass(frozen=True)
class Rival:
    """``rival`` could stand in for ``column``; ``correlation`` is that of their true values."""

    column: int
    rival: int
    correlation: float


def find_rivals(search: SupportSearch, support: Ints, error_share: Floats) -> tuple[Rival, ...]:
    """The closest rival of each selected column that has one.

    A rival's correlation is beyond chance, and strong once the error is allowed for. It also
    either fits nearly as well, or one of the two has error, which moves weight between them.
    ``error_share`` is the part of each column's variance that is error.
    """
    if not 0 < len(support) < search.p:
        return ()
    observed = search.gram_columns(support)
    observed[:, support] = 0
    chance = np.tanh(-ndtri(0.001 / (len(support) * search.p)) / np.sqrt(max(search.n - 2, 1)))
    reliability = np.clip(1 - error_share, 0.05, 1)
    true = observed / np.sqrt(np.outer(reliability[support], reliability))
    suspect = (np.abs(observed) > chance) & (np.abs(true) > STRONG_CORRELATION)
    if not suspect.any():
        return ()
    near = search.neighbours(support)
    close = search.score(len(support), near.swapped, near.log_det) < near.score + CLOSE_MARGIN
    suspect &= close | (error_share[support, None] + error_share > 0.01)
    closest = np.abs(np.where(suspect, true, 0)).argmax(axis=1)
    return tuple(
        Rival(int(support[i]), int(j), float(np.clip(true[i, j], -1, 1)))
        for i, j in enumerate(closest)
        if suspect[i, j]
    )
