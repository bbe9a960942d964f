"""Error in a design matrix that comes from a few shared parameters."""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_covariance, as_floats, as_number
from .._types import Floats
from ..exceptions import InputError
from .moments import covariance_root


class StructuredError:
    """Error that all rows share, from a few uncertain parameters; for `Simex`.

    The true design is ``X + sum_k theta_k derivatives[k] + diag(g) X``.

    Parameters
    ----------
    derivatives : array (parameters, rows, columns)
        The design's slope in each uncertain parameter.
    covariance : array (parameters, parameters)
        Of ``theta``, whose mean is zero.
    row_gain : float
        The standard deviation of each row's independent relative error ``g``.

    Examples
    --------
    A line whose sampling times all have one unknown delay, of deviation 0.1:

    >>> import numpy as np, steadfield as sf
    >>> X = np.column_stack([np.ones(5), np.arange(5.0)])
    >>> error = sf.StructuredError([np.tile([0.0, 1.0], (5, 1))], [[0.1**2]])
    >>> shift = error.perturb(X, 1.0, np.random.default_rng(0)) - X
    >>> np.allclose(shift, shift[0])
    True
    """

    def __init__(
        self, derivatives: ArrayLike, covariance: ArrayLike, row_gain: float = 0.0
    ) -> None:
        self.derivatives = as_floats(derivatives, "derivatives", 3)
        self.covariance = as_covariance(covariance, "covariance")
        self.row_gain = as_number(row_gain, "row_gain")
        if len(self.covariance) != len(self.derivatives):
            raise InputError(
                f"There are {len(self.derivatives)} derivative matrices but covariance has "
                f"{len(self.covariance)} rows; give one of each for every parameter."
            )
        self._root = covariance_root(self.covariance).T

    def perturb(self, X: Floats, strength: float, rng: np.random.Generator) -> Floats:
        """Return ``X`` with a draw of the error, at ``strength`` times its covariance."""
        self._check(X)
        theta = np.sqrt(strength) * self._root @ rng.standard_normal(len(self._root))
        gains = np.sqrt(strength) * self.row_gain * rng.standard_normal(len(X))
        return X * (1 + gains[:, None]) + np.tensordot(theta, self.derivatives, 1)

    def response_covariance(self, X: Floats, coef: ArrayLike) -> Floats:
        """Return the covariance (rows, rows) that the error adds to ``X @ coef``.

        Added to the noise covariance, it gives the weights of a fit that allows for the error.
        """
        self._check(X)
        coef = as_floats(coef, "coef", 1)
        slopes = self.derivatives @ coef
        return slopes.T @ self.covariance @ slopes + np.diag((self.row_gain * (X @ coef)) ** 2)

    def _check(self, X: Floats) -> None:
        if X.shape != self.derivatives.shape[1:]:
            raise InputError(
                f"X has shape {X.shape} but the derivatives {self.derivatives.shape[1:]}; "
                "a structured error belongs to the one design that it was made for."
            )
