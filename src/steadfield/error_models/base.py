"""What every error model offers, and what additive and multiplicative error share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from .._checks import as_covariance, as_floats
from .._types import Floats, Ints
from ..exceptions import InputError
from .moments import Moments, covariance_root, restrict, times


@runtime_checkable
class ErrorModel(Protocol):
    """Anything that can make a design more wrong in the way that it is already wrong.

    Examples
    --------
    >>> import steadfield as sf
    >>> class UniformError:
    ...     def perturb(self, X, strength, rng):
    ...         return X + strength**0.5 * rng.uniform(-0.5, 0.5, X.shape)
    >>> isinstance(UniformError(), sf.ErrorModel)  # so Simex takes it
    True
    """

    def perturb(self, X: Floats, strength: float, rng: np.random.Generator) -> Floats:
        """Return ``X`` with further error of ``strength`` times the model's covariance.

        The random numbers that are drawn do not depend on ``strength``.
        """


class MeasurementError(ABC):
    """Error that is independent from row to row, so that second moments describe its effect."""

    # Attributes with one value for each column (or pair of columns), and their error-free value.
    _error_free: tuple[tuple[str, float], ...]

    def __init__(self, variance: Any, covariance: Any, prefix: str = "") -> None:
        if (variance is None) == (covariance is None):
            raise InputError(f"Give either {prefix}variance or {prefix}covariance.")
        self.names = column_names(covariance if variance is None else variance)
        if variance is None:
            self._spread = as_covariance(covariance, f"{prefix}covariance")
            return
        if getattr(variance, "ndim", 0) == 2:
            raise InputError(
                f"{prefix}variance is a matrix; give one for each column, or pass the matrix as "
                f"{prefix}covariance."
            )
        self._spread = per_column(variance, f"{prefix}variance")
        if (self._spread < 0).any():
            raise InputError(f"{prefix}variance is negative; a variance is zero or more.")

    @abstractmethod
    def moments(self, W: Floats) -> Moments:
        """The second moments of the error in the observed design ``W`` (n, p)."""

    @abstractmethod
    def apply(self, X: Floats, noise: Floats, strength: float) -> Floats:
        """Return ``X`` with the error that ``noise``, from `draw`, makes at this strength."""

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Gaussian rows with the model's covariance, for `apply`."""
        self._spread_of(X)
        return times(rng.standard_normal(X.shape), self._root)

    def perturb(self, X: Floats, strength: float, rng: np.random.Generator) -> Floats:
        """Return ``X`` with further error of ``strength`` times the model's covariance."""
        return self.apply(X, self.draw(X, rng), strength)

    def for_columns(self, columns: Sequence[str] | None) -> Self:
        """Order a model that names its columns like ``columns``; the others are error-free."""
        if self.names is None:
            return self
        place = {name: index for index, name in enumerate(() if columns is None else columns)}
        if unknown := [name for name in self.names if name not in place]:
            raise InputError(
                f"The error model names the column {unknown[0]!r}, which X does not have; "
                "pass a DataFrame with that column, or give the error as a plain array."
            )
        order, size = np.array([place[name] for name in self.names]), len(place)

        def spread_out(given: Floats, error_free: float) -> Floats:
            values = np.full((size,) * given.ndim, error_free)
            values[np.ix_(*[order] * given.ndim)] = given
            return values

        return self._rearranged(spread_out)

    def take(self, columns: Ints) -> Self:
        """The error of some columns."""
        self.for_columns(None)
        return self._rearranged(lambda given, _: restrict(given, columns))

    def spread_over(self, sources: Ints, count: int) -> Self:
        """The error of columns made from ``count`` others; a source of -1 means no error."""
        self._spread_of(np.empty((0, count)))
        model = copy(self)
        for attribute, _ in self._error_free:
            given = getattr(self, attribute)
            setattr(model, attribute, given if given.ndim else np.full(count, given))
        return model._rearranged(
            lambda given, error_free: restrict(
                np.pad(given, (0, 1), constant_values=error_free), sources
            )
        )

    def _rearranged(self, arrange: Callable[[Floats, float], Floats]) -> Self:
        model = copy(self)
        model.names = None
        vars(model).pop("_root", None)
        for attribute, error_free in self._error_free:
            given = getattr(self, attribute)
            if given.ndim:
                setattr(model, attribute, arrange(given, error_free))
        return model

    def _spread_of(self, X: Floats) -> Floats:
        """The covariance (p, p) or its diagonal (p,), checked against the design."""
        self.for_columns(None)
        p = X.shape[1]
        if self._spread.ndim and len(self._spread) != p:
            raise InputError(
                f"The error model describes {len(self._spread)} columns but X has {p}; "
                "give one variance for each column, with 0 for those without error."
            )
        return self._spread if self._spread.ndim else np.full(p, self._spread)

    @cached_property
    def _root(self) -> Floats:
        return covariance_root(self._spread)

    def _describe(self, prefix: str = "") -> str:
        if self._spread.ndim == 2:
            return f"{prefix}covariance=<{len(self._spread)} x {len(self._spread)}>"
        if self.names is not None:
            return f"{prefix}variance={dict(zip(self.names, self._spread.tolist(), strict=True))}"
        return f"{prefix}variance={np.array2string(self._spread, threshold=6, separator=', ')}"


def error_moments(error: MeasurementError | None, W: Floats) -> Moments:
    """The moments of the error in ``W``; no model means no error."""
    if error is None:
        return Moments(W, np.zeros(W.shape[1]))
    if not isinstance(error, MeasurementError):
        raise InputError(
            f"error must be an AdditiveError or a MultiplicativeError, not {error!r}; "
            "write a variance as AdditiveError(0.2), and give other error models to Simex."
        )
    return error.moments(W)


def column_names(values: Any) -> tuple[str, ...] | None:
    """The keys of a dict, the index of a Series or the columns of a DataFrame, if they are text."""
    names = tuple(values.keys()) if hasattr(values, "keys") else ()
    if names and all(isinstance(name, str) for name in names):
        return names
    if isinstance(values, Mapping):
        raise InputError("A dict of error sizes must have column names as its keys.")
    return None


def per_column(values: Any, name: str) -> Floats:
    """One number, or one for each column, as an array of our own."""
    values = list(values.values()) if isinstance(values, Mapping) else values
    return as_floats(values, name, (0, 1)).copy()
