"""Choosing the sources on the non-negative lasso path, and refitting them without bias."""

import numpy as np

from .._types import Floats, Ints
from ..selection.pruning import refit_gram
from ..solvers.design import Gram
from ..solvers.l1.lars import gram_lars_path
from .arrays import column_products
from .matching import Matching
from .noise import Noise
from .weighting import inverse_root

MOST_SOURCES = 640
_FIRST_DEPTH = 40


def select_support(matching: Matching, entries: int, most: int, scatter: float) -> Ints:
    """The best support on the path or pruned from its end, going deeper while that is large."""
    columns = len(matching.sizes)
    limit = min(MOST_SOURCES, columns, entries // 2)
    usable = matching.diagonal > 0
    scales = 1 / np.sqrt(np.where(usable, matching.diagonal, np.inf))
    depth = min(_FIRST_DEPTH, limit)
    gram = Gram(
        usable.astype(float), lambda rows: matching.gram(rows) * scales[rows, None] * scales, depth
    )
    while True:
        path = gram_lars_path(
            gram, matching.correlation * scales, matching.energy, max_active=depth, positive=True
        )
        used = np.flatnonzero(path.supports.any(axis=0))
        refits = refit_gram(
            matching.gram(used, used),
            matching.correlation[used],
            matching.energy + scatter,
            path.supports[:, used],
            positive=True,
        )
        allowed = (refits.size <= most) & (matching.noise_power(used, refits.coef) > 0)
        allowed[-1] = True  # the empty support
        scores = np.where(allowed, refits.scores("ebic_r", entries, columns), np.inf)
        support = used[refits.support(refits.best(scores))]
        if depth == limit or 2 * len(support) <= depth:
            return support
        depth = min(2 * depth, limit)


class PowerRefit:
    """Powers and noise on a support, weighted by the covariance that a first fit gives.

    The weight ``S^-1`` follows the errors of ``S``, and biases every power low.
    """

    def __init__(
        self, whitener: np.ndarray, A: np.ndarray, covariance: np.ndarray, noise: Noise
    ) -> None:
        first = Matching(whitener, A, covariance, noise).solve()[1]
        second = Matching(inverse_root(first, 1e-6) @ whitener, A, covariance, noise)
        self._powers, model = second.solve()
        self.power = self._powers / second.sizes
        self.noise_weights = second.noise_weights(self._powers)
        # In coordinates where the fitted covariance is the identity.
        root = inverse_root(model, 1e-6)
        self._atoms = root @ second.atoms
        self._seen = root @ second.covariance @ root.conj().T

    def log_likelihood_ratios(self) -> Floats:
        """Twice the log-likelihood that each source adds to the rest, for one real snapshot."""
        precision = column_products(self._atoms, self._atoms)
        seen = column_products(self._atoms, self._seen @ self._atoms) / precision
        ratio = np.maximum(seen / np.maximum(1 - self._powers * precision, 1e-12), 1)
        return np.where(self._powers > 0, ratio - 1 - np.log(ratio), 0)
