"""Each column's regression on the others: on a few neighbours, or by ridge regression on all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._kernels.columns import regress_on_neighbours
from .._types import Bools, Floats, Ints
from ..selection.background import LARGEST_SPECTRUM, spectrum

_MOST_NEIGHBOURS = 30
# With this many rows for each column, a fit's own residuals are as good as held-out ones.
_TALL = 20
# The deviance by which ridge regression must beat the mean, which chance rarely gives it.
_BEYOND_CHANCE = 6.0


@dataclass(frozen=True)
class Regressions:
    """Some columns, each regressed on all the others.

    Attributes
    ----------
    targets : (t,) int
        Places among the sampled columns.
    fitted : (n, t) or None
        Predictions that owe nothing to the row's own value; None if no target can be predicted.
    neighbours : sparse (t, sampled columns)
        The coefficients of the few columns that predict each target.
    ridge : (t,)
        The ridge penalty where that predicts better than the neighbours, and otherwise infinity.
    """

    targets: Ints
    fitted: Floats | None
    neighbours: csr_array
    ridge: Floats

    @property
    def is_dense(self) -> Bools:
        """Which targets are predicted by ridge regression."""
        return np.isfinite(self.ridge)


class ColumnModel:
    """The dependence among the columns of a standardised design.

    Parameters
    ----------
    whole : (n, p)
        Every column, with a mean square of one or zero.
    columns : int array
        Those that are sampled. Targets and neighbours are among them.
    sampled : (n, len(columns))
        Their values.
    ones : (n,) or None
        The direction that centring took out.
    root : (n,), optional
        The roots of the weights, by which the rows of all three have been multiplied.
    """

    def __init__(
        self,
        whole: Floats,
        columns: Ints,
        sampled: Floats,
        ones: Floats | None,
        root: Floats | float = 1.0,
    ) -> None:
        self.whole, self.columns, self.sampled, self.ones = whole, columns, sampled, ones
        self.root = root
        self.free = len(whole) - (ones is not None)

    @cached_property
    def correlations(self) -> Floats:
        """Among the sampled columns."""
        return self.sampled.T @ self.sampled / len(self.sampled)

    def regress(self, targets: Ints) -> Regressions:
        """Regress each target by whichever method should predict new rows better."""
        n, p = self.whole.shape
        if not targets.size:
            return Regressions(targets, None, csr_array((0, len(self.columns))), np.empty(0))
        chosen, coef, unexplained = regress_on_neighbours(
            self.correlations, targets, self.free - 1.0, 2 * np.log(p) + 4, 4.0,
            min(_MOST_NEIGHBOURS, max(n // 8, 1)),
        )  # fmt: skip
        used = chosen >= 0
        sizes = used.sum(axis=1)
        neighbours = csr_array(
            (coef[used], chosen[used], np.append(0, np.cumsum(sizes))),
            shape=(len(targets), len(self.columns)),
        )
        # Each neighbour was picked from many, so it costs more than one degree of freedom.
        sparse_loss = np.log(np.maximum(unexplained, 1e-12)) + sizes * max(np.log(p), 2) / n
        ridge, dense_loss = self._best_ridge(targets)
        # A tall fit is not held out, so there its chance coefficients would pass for effects.
        sparse_loss -= (n >= _TALL * p) * _BEYOND_CHANCE / n
        dense = dense_loss < np.minimum(sparse_loss, -_BEYOND_CHANCE / n)
        ridge[~dense] = np.inf
        if not (dense.any() or used.any()):
            return Regressions(targets, None, neighbours, ridge)
        if 20 * used.sum() < len(targets) * len(self.columns) and n < _TALL * p:
            fitted = np.ascontiguousarray(self.sampled @ neighbours.T)
        else:
            fitted = self.sampled @ neighbours.T.toarray()
        if dense.any():
            fitted[:, dense] = self._ridge_fitted(targets[dense], ridge[dense])
        if np.ndim(self.root):
            fitted = (fitted.T / self.root).T
        return Regressions(targets, fitted, neighbours, ridge)

    def predictors(
        self, regressions: Regressions, t: int, information: float
    ) -> tuple[Ints, Floats | None]:
        """The places of the columns that predict a target, and if they are too many, their fit.

        There is room for a column in every ten rows, or ten events, of ``information``.
        """
        first, end = regressions.neighbours.indptr[t : t + 2]
        neighbours = regressions.neighbours.indices[first:end].astype(np.intp)
        if regressions.fitted is None or not regressions.is_dense[t]:
            return neighbours, None
        if 10 * self.whole.shape[1] <= min(information, len(self.whole)):
            return np.delete(np.arange(len(self.columns)), regressions.targets[t]), None
        return neighbours, regressions.fitted[:, t]

    def coefficients(self, regressions: Regressions, t: int) -> Floats:
        """The coefficients (p,) of one target's prediction."""
        return self.combine(regressions, 1.0 * (np.arange(len(regressions.targets)) == t))

    def combine(self, regressions: Regressions, weights: Floats) -> Floats:
        """The coefficients (p,) of a weighted sum of the targets' predictions."""
        dense, coef = regressions.is_dense, np.zeros(self.whole.shape[1])
        coef[self.columns] = np.where(dense, 0.0, weights) @ regressions.neighbours
        if (dense := dense & (weights != 0)).any():
            targets = regressions.targets[dense]
            values, projections = self._projections(targets)
            solved = projections / np.add.outer(values, regressions.ridge[dense])
            own = np.sum(solved * projections, axis=0)
            scaled = weights[dense] / np.maximum(1 - own, 1e-12)
            if self.whole.shape[1] > len(self.whole):
                coef += (self._spectrum[1] @ (solved @ scaled)) @ self.whole
            else:
                coef += self._right_spectrum[1] @ (np.sqrt(values) * (solved @ scaled))
            coef[self.columns[targets]] -= scaled * own
        return coef

    def _projections(self, targets: Ints) -> tuple[Floats, Floats]:
        """Squared singular values, and the targets on the left singular vectors."""
        if self.whole.shape[1] > len(self.whole):
            return self._spectrum[0], self._on_basis[:, targets]
        values, vectors = self._right_spectrum
        return values, (vectors[self.columns[targets]] * np.sqrt(values)).T

    @cached_property
    def _on_basis(self) -> Floats:
        return self._spectrum[1].T @ self.sampled

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """Squared singular values and left singular vectors."""
        X = self.whole
        if X.shape[1] > len(X):
            return spectrum(X @ X.T)
        values, vectors = self._right_spectrum
        return values, X @ (vectors / np.sqrt(values))

    @cached_property
    def _right_spectrum(self) -> tuple[Floats, Floats]:
        X, columns = self.whole, self.columns
        if len(columns) == X.shape[1]:
            back = np.argsort(columns)
            gram = len(X) * self.correlations[np.ix_(back, back)]
        else:
            gram = X.T @ X
        return spectrum(gram)

    def _best_ridge(self, targets: Ints) -> tuple[Floats, Floats]:
        """Each target's penalty by generalised cross-validation, and its log relative error."""
        n, p = self.whole.shape
        if p < 2 or n < 8 or min(n, p) > LARGEST_SPECTRUM:
            return np.full(len(targets), np.inf), np.zeros(len(targets))
        values, projections = self._projections(targets)
        squares = projections**2
        grid = p * np.geomspace(100, 0.01, 13)
        inverse = 1 / np.add.outer(grid, values)
        # Sherman and Morrison's formula takes the target out of the predictors.
        rest = np.maximum(1 - inverse @ squares, 1e-12)
        lengths = inverse**2 @ squares
        traces = inverse.sum(axis=1) + (self.free - len(values)) / grid
        errors = lengths / (traces[:, None] * rest + lengths) ** 2 * self.free**2 / n
        return grid[errors.argmin(axis=0)], np.log(errors.min(axis=0))

    def _ridge_fitted(self, targets: Ints, ridge: Floats) -> Floats:
        n, p = self.whole.shape
        if n >= _TALL * p:
            values, vectors = self._right_spectrum
            own = vectors[self.columns[targets]].T
            precision = vectors @ (own * (1 / np.add.outer(values, ridge) - 1 / ridge))
            diagonal = (self.columns[targets], np.arange(len(targets)))
            precision /= -(precision[diagonal] + 1 / ridge)
            precision[diagonal] = 0.0
            return self.whole @ precision
        (values, basis), projections = self._spectrum, self._projections(targets)[1]
        inverse = 1 / np.add.outer(values, ridge)
        solved = projections * inverse
        rest = np.maximum(1 - np.sum(solved * projections, axis=0), 1e-12)
        solved = basis @ solved
        outside = 1 - np.sum(basis**2, axis=1) - (0 if self.ones is None else self.ones**2 / n)
        diagonal = basis**2 @ inverse + np.outer(np.maximum(outside, 0), 1 / ridge)
        return self.sampled[:, targets] - solved / (rest * diagonal + solved**2)
