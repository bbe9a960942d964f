"""How far one set of sources is from another."""

import numpy as np
from scipy import optimize, sparse

from ..._types import Floats


def earth_movers_distance(
    positions: Floats, moments: Floats, true_positions: Floats, true_moments: Floats
) -> float:
    """Return the mean distance, in metres, that carries estimated sources onto the true ones.

    Each source weighs the norm of its moment over all times. With none it is NaN.

    Parameters
    ----------
    positions, true_positions : ndarray (k, 3)
        In metres; the two may differ in k.
    moments, true_moments : ndarray (k, 3, times)

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield import meg
    >>> here, there, moments = np.zeros((1, 3)), np.array([[0.01, 0, 0]]), np.ones((1, 3, 5))
    >>> round(meg.earth_movers_distance(here, moments, there, moments), 6)
    0.01
    """
    if not len(positions) or not len(true_positions):
        return np.nan
    weights = [np.linalg.norm(m.reshape(len(m), -1), axis=1) for m in (moments, true_moments)]
    distances = np.linalg.norm(positions[:, None] - true_positions, axis=2)
    rows, columns = distances.shape
    sent = sparse.kron(sparse.eye(rows), np.ones((1, columns)))
    received = sparse.kron(np.ones((1, rows)), sparse.eye(columns))
    totals = np.concatenate([weight / weight.sum() for weight in weights])
    # The last total follows from the others.
    constraints = sparse.vstack([sent, received], format="csr")[:-1]
    options = {"presolve": False}
    plan = optimize.linprog(distances.ravel(), A_eq=constraints, b_eq=totals[:-1], options=options)
    return float(plan.fun)
