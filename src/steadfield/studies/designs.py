"""Seeded regression problems with a known truth."""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Ints, Seed
from ..error_models import AdditiveError, MeasurementError, MultiplicativeError

#: The eight error levels of Davies (2017).
THESIS_ERRORS: dict[str, MeasurementError] = {
    **{f"additive {v}": AdditiveError(v) for v in (0.1, 0.2, 0.4, 0.6)},
    **{f"multiplicative {v}": MultiplicativeError(v) for v in (0.01, 0.04, 0.16, 0.25)},
}


@dataclass(frozen=True)
class Trial:
    """``y = X @ coef + noise``, of which the analyst sees ``y`` and ``W``: ``X`` with error."""

    X: Floats
    W: Floats
    y: Floats
    coef: Floats

    @property
    def support(self) -> Ints:
        """The columns that have an effect."""
        return np.flatnonzero(self.coef)

    def measure(self, estimate: Floats) -> dict[str, float]:
        """The l1 error, true and false positives, exact recovery and share of the true l1 norm."""
        true, found = self.coef != 0, estimate != 0
        return {
            "l1": float(np.abs(estimate - self.coef).sum()),
            "true_positives": float((found & true).sum()),
            "false_positives": float((found & ~true).sum()),
            "exact": float((found == true).all()),
            "share": float(np.abs(estimate[true]).sum() / np.abs(self.coef).sum()),
        }


def thesis_trial(
    seed: Seed,
    error: MeasurementError | None = None,
    *,
    n: int = 100,
    p: int = 500,
    size: int = 5,
    correlation: float = 0.0,
    adjacent: bool = False,
) -> Trial:
    """The study of Davies (2017): coefficients from N(0, 4) and noise of variance 0.1.

    Columns are standard normal, with ``correlation ** |i - j|`` between them. One seed gives the
    same ``X`` and ``y`` whatever the error.

    Parameters
    ----------
    seed : int or Generator
    error : AdditiveError or MultiplicativeError, optional
        What turns ``X`` into the observed ``W``.
    n, p, size : int
        The numbers of rows, columns and non-zero coefficients.
    correlation : float
        Between neighbouring columns.
    adjacent : bool
        Put the non-zero coefficients side by side.

    Returns
    -------
    Trial

    References
    ----------
    Davies (2017), tables 4 and 5.

    Examples
    --------
    >>> import steadfield as sf
    >>> from steadfield.studies.designs import thesis_trial
    >>> trial = thesis_trial(0, sf.AdditiveError(0.2))
    >>> trial.W.shape, len(trial.support)
    ((100, 500), 5)
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if correlation:
        for j in range(1, p):
            X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    if adjacent:
        support = rng.integers(p - size + 1) + np.arange(size)
    else:
        support = rng.choice(p, size, replace=False)
    coef = np.zeros(p)
    coef[support] = rng.normal(0, 2, size)
    y = X @ coef + rng.normal(0, np.sqrt(0.1), n)
    return Trial(X, X if error is None else error.perturb(X, 1.0, rng), y, coef)


def selection_trial(
    seed: Seed, n: int, *, noise_variance: float = 10**-0.3, correlation: float = 0.0
) -> Trial:
    """A study after Owrang (2018): five coefficients of +-1 among ``ceil(n ** 1.3)``, no error.

    Columns have a mean square of one, and the same ``correlation`` between every pair.

    Parameters
    ----------
    seed : int or Generator
    n : int
        The number of rows.
    noise_variance, correlation : float

    Returns
    -------
    Trial

    References
    ----------
    Owrang (2018), figure 3.5.

    Examples
    --------
    >>> from steadfield.studies.designs import selection_trial
    >>> selection_trial(0, 40).X.shape
    (40, 121)
    """
    rng = np.random.default_rng(seed)
    p = int(np.ceil(n**1.3))
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1))
    X /= np.sqrt(np.mean(X**2, axis=0))
    coef = np.zeros(p)
    coef[rng.choice(p, 5, replace=False)] = rng.choice([-1.0, 1.0], 5)
    return Trial(X, X, X @ coef + rng.normal(0, np.sqrt(noise_variance), n), coef)
