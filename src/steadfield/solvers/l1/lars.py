"""The exact lasso path, knot by knot."""

import numpy as np
from numpy.typing import ArrayLike

from ..._checks import as_count, as_floats, as_number
from ..._kernels.active_set import EXHAUSTED, FULL, RESUME, UNBOUNDED, trace
from ..._types import Floats, Ints
from ...exceptions import InputError
from ..design import Design, Gram
from ..results import TOLERANCE, Path
from .engine import Engine

STOPS = {
    EXHAUSTED: "The path reached its limit of steps.",
    UNBOUNDED: "The corrected objective has no minimum nearby at smaller penalties.",
    FULL: "Smaller penalties select more than max_active features.",
}


def lars_path(
    X: ArrayLike | Design,
    y: ArrayLike,
    *,
    max_active: int | None = None,
    alpha_min: float = 0.0,
    weights: ArrayLike | None = None,
    positive: bool = False,
) -> Path:
    """Return the lasso's solution at every penalty where its support changes.

    The objective is that of `lasso`, and coefficients are linear in ``alpha`` between knots.
    Of columns that are linearly dependent, only the first to enter is used.

    Parameters
    ----------
    X : array of shape (samples, features) or Design
    y : array of shape (samples,)
    max_active : int, optional
        End at the knot where one feature more than this would enter.
    alpha_min : float
        End at this penalty.
    weights, positive
        As in `elastic_net`.

    Returns
    -------
    Path
        A solution at each knot. ``stop`` says why it ended above ``alpha_min``, if it did.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import lars_path
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> path = lars_path(X, y, max_active=2)
    >>> [np.flatnonzero(coef).tolist() for coef in path.coef]
    [[], [3], [3, 4]]
    """
    engine = Engine(X, as_floats(y, "y", 1), weights, positive)
    start, largest = engine.unpenalised()[0], engine.largest_l1()[0]
    return _trace(
        engine.design, engine.correlations[0], engine.energies[0], engine.weights, bool(positive),
        start, largest, alpha_min, max_active,
    )  # fmt: skip


def gram_lars_path(
    gram: Gram,
    correlation: ArrayLike,
    energy: float,
    *,
    max_active: int | None = None,
    alpha_min: float = 0.0,
    positive: bool = False,
) -> Path:
    """Return `lars_path` for ``(energy - 2 c'b + b'Gb) / 2 + alpha |b|_1``.

    A column of ``G`` is asked for only when its variable enters.

    Parameters
    ----------
    gram : Gram
        The matrix ``G``, which for a design is ``X'X / n``.
    correlation : array of shape (features,)
        The vector ``c``, or ``X'y / n``.
    energy : float
        ``y'y / n``. It sets the scale of the duality gaps and of rounding error.
    max_active, alpha_min, positive
        As in `lars_path`.

    Returns
    -------
    Path

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani (2004).

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.solvers import Gram, gram_lars_path
    >>> identity = Gram(np.ones(3), lambda indices: np.eye(3)[indices])
    >>> gram_lars_path(identity, [3.0, -1.0, 2.0], energy=14.0).alphas.tolist()
    [3.0, 2.0, 1.0, 0.0]
    """
    c = as_floats(correlation, "correlation", 1)
    if len(c) != gram.n_features:
        raise InputError(f"correlation has {len(c)} values; pass {gram.n_features}.")
    largest = (c if positive else np.abs(c)).max(initial=0.0)
    return _trace(
        gram, c, as_number(energy, "energy"), np.ones(len(c)), bool(positive),
        np.zeros(len(c)), largest, alpha_min, max_active,
    )  # fmt: skip


def _trace(
    gram: Gram,
    c: Floats,
    energy: float,
    weights: Floats,
    positive: bool,
    start: Floats,
    largest: float,
    alpha_min: float,
    max_active: int | None,
) -> Path:
    p = gram.n_features
    alpha_min = as_number(alpha_min, "alpha_min")
    limit = p if max_active is None else as_count(max_active, "max_active", 0)
    free = np.flatnonzero(start)
    room = min(limit, gram.rank) + len(free) + 3
    knots = 5 * room  # pages that are never written cost nothing
    alphas, gaps, coef = np.zeros(knots), np.zeros(knots), np.empty((knots, p))
    alphas[0], coef[0] = max(largest, alpha_min), start
    factor, floats, ints = (
        np.empty((room, room)),
        np.empty((5, p + 1)),
        np.empty((2, p + 1), np.intp),
    )
    progress = np.array([0, len(free), 0, -1], np.intp)
    signs, barred = np.sign(start), np.zeros(p, bool)
    with gram.cache() as cache:
        if free.size:
            ints[0, : len(free)] = free
            block = cache.fetch(gram, free)[:, free]
            factor[: len(free), : len(free)] = np.linalg.cholesky(block).T
        while True:
            state = trace(
                cache.rows, cache.slots, gram.diagonal, gram.norms, weights, positive, c, energy,
                alpha_min, limit, alphas, coef, gaps, progress, signs, barred, factor, floats, ints,
            )  # fmt: skip
            knot, size, _, entering = progress.tolist()
            if state != RESUME:
                break
            if knot + 1 == len(alphas):
                alphas, gaps, coef = map(_doubled, (alphas, gaps, coef))
            if size + 1 == len(factor):
                factor = np.pad(factor, (0, len(factor)))
            if entering >= 0 and cache.slots[entering] < 0:
                wanted = _next_to_enter(gram, entering, floats[2, :p], cache.slots)
                cache.make(gram, wanted, ints[0, :size])
    gaps = gaps[: knot + 1]
    return Path(alphas[: knot + 1], coef[: knot + 1], gaps, gaps <= TOLERANCE, STOPS.get(state, ""))


def _next_to_enter(gram: Gram, entering: int, distances: Floats, slots: Ints) -> Ints:
    """A large design is slow to read, so one pass also makes the columns likely to come next."""
    if not (isinstance(gram, Design) and gram.X.size > 200_000):
        return np.array([entering])
    count = min(24 if gram.X.size > 2_000_000 else 8, len(slots))
    waits = np.where(slots < 0, distances, np.inf)
    waits[entering] = -np.inf
    nearest = np.argpartition(waits, count - 1)[:count]
    return np.union1d(nearest[waits[nearest] < np.inf], [entering])


def _doubled(array: Floats) -> Floats:
    longer = np.empty((2 * len(array), *array.shape[1:]))
    longer[: len(array)] = array
    return longer
