"""The corrected score of any loss on a few columns: its root, and the sandwich around it."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats
from ..error_models.moments import Moments, as_matrix
from ..solvers.design import column_sizes
from ..solvers.losses import Loss, Score
from ..solvers.rows import Rows
from .missing import Imputation


@dataclass(frozen=True)
class Estimate:
    """Coefficients, with a covariance whose last row and column belong to the intercept.

    ``freedoms`` are Satterthwaite's degrees of freedom for each variance. They are few when few
    rows or clusters carry a coefficient, or when it rests on few replicates.
    """

    coef: Floats
    intercept: float
    covariance: Floats
    degrees_of_freedom: int
    freedoms: Floats
    noise_variance: float

    @property
    def stderr(self) -> Floats:
        """Standard errors of the coefficients, then of the intercept."""
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))


class Equations:
    """One target and a design of full column rank.

    Its parameters are the coefficients of standardised columns, then any intercept. ``strength``
    multiplies the error covariance. If ``moments`` has NaN, ``auxiliary`` (n, k) may hold a
    prediction of each column from others that are not in the design.
    """

    def __init__(
        self,
        moments: Moments,
        y: Floats,
        loss: Loss,
        rows: Rows,
        fit_intercept: bool,
        auxiliary: Floats | None = None,
    ) -> None:
        self.y, self.loss, self.rows, self.fit_intercept = y, loss, rows, fit_intercept
        self.imputation = Imputation.of(moments, rows, auxiliary)
        self.moments = moments if self.imputation is None else self.imputation.moments
        W = self.moments.design
        self.size = W.shape[1]
        self.mean = rows.mean(W) if fit_intercept else np.zeros(self.size)
        self.X = np.ones((len(y), self.size + fit_intercept), order="F")
        columns = np.subtract(W, self.mean, out=self.X[:, : self.size])
        self.scale = column_sizes(columns)
        columns /= self.scale
        self.has_error = bool(self.moments.covariance.any())
        self._squares: tuple[Rows, Floats] | None = None

    def standardised(self, coef: Floats, intercept: float) -> Floats:
        """The parameters of a fit in the data's units."""
        return np.append(coef * self.scale, [intercept + self.mean @ coef] * self.fit_intercept)

    def coef(self, parameters: Floats) -> Floats:
        """The coefficients in the data's units."""
        return parameters[: self.size] / self.scale

    def error_matrix(self, weights: Floats) -> Floats:
        """The weighted sum of the rows' error covariances, for the standardised columns."""
        error = len(weights) * as_matrix(self.moments.averaged(weights))
        if self.imputation is not None:
            error = error + self.imputation.inherited_error(weights)
        return error / np.outer(self.scale, self.scale)

    def variances(self, parameters: Floats) -> tuple[Floats, Floats | float]:
        """The variance that each row's error, and that its missing readings, give its predictor."""
        coef = self.coef(parameters)
        hidden = 0.0 if self.imputation is None else self.imputation.hidden_variance(coef)
        return np.broadcast_to(self.moments.row_products(coef) @ coef, len(self.y)), hidden

    def solve(self, start: Floats, strength: float, ridge: float = 0.0) -> Floats | None:
        """The root that damped Newton steps reach from ``start``, if they reach one."""
        penalty = np.append(np.full(self.size, ridge), [0.0] * self.fit_intercept)
        parameters = start
        for turn in range(50 if len(start) else 0):
            score, products = self._score(parameters, strength)
            total = self._total(score, products) - penalty * parameters
            jacobian = self._jacobian(score, products, strength) + np.diag(penalty)
            if not np.isfinite(jacobian).all() or np.linalg.slogdet(jacobian)[0] <= 0:
                return None
            step = np.linalg.solve(jacobian, total)
            if self.loss.is_linear:
                parameters = parameters + step
                if turn:  # the second step mends the rounding of the first
                    return parameters
                continue
            length = np.abs(step).max()
            parameters = parameters + step / max(1.0, length)
            if length < 1e-7:
                return parameters
        return None if len(start) else start

    def estimate(
        self,
        parameters: Floats,
        strength: float,
        leverage: bool = True,
        ratio: bool = False,
        ridge: float = 0.0,
    ) -> Estimate:
        """The sandwich at a root: HC2 or HC3, or HC1 without ``leverage``.

        With ``ratio``, the error is relative to the noise variance, which ``strength`` estimates.
        """
        rows, size, X, coef = self.rows, self.size, self.X, self.coef(parameters)
        score, products = self._score(parameters, strength)
        penalty = np.diag(np.append(np.full(size, ridge), [0.0] * self.fit_intercept))
        inverse = np.linalg.inv(self._jacobian(score, products, strength) + penalty)
        to_units = np.zeros((size + 1, len(parameters)))
        to_units[:size, :size] = np.diag(1 / self.scale)
        to_units[size] = np.append(-self.mean / self.scale, [1.0] * self.fit_intercept)
        to_all = (to_units @ inverse).T

        free = len(X) - len(parameters)
        variance = float(rows.weights @ score.residual**2) / max(free, 1)
        explained = sum(float(np.mean(rows.weights * part)) for part in self.variances(parameters))
        noise = variance / (1 + explained) if ratio else max(variance - explained, 0.0)
        curvature = -rows.weights * score.residual_eta
        shares = np.full(rows.independent, np.sqrt(len(X) / max(free, 1)))
        residual = score.residual
        if leverage:
            rest = 1 - _leverages(X, curvature, rows, self.information(score) + penalty)
            # A row that is fitted exactly shows nothing of its noise, so assume the usual.
            exact = rest < 1e-8
            if rows.clusters is None:
                residual = np.where(exact, np.sqrt(variance), residual)
            # Additive error evens out the residuals' variances, and HC3 then covers too often.
            even = self.has_error and self.moments.relative is None and rows.clusters is None
            shares = np.where(exact, 1.0, rest) ** (-0.5 if even or not self.loss.is_linear else -1)
        pull = residual**2 / (1 + explained) / (strength or 1.0) if ratio else score.pull
        # Each row's score, carried to the parameters: few arrays of the design's size are made.
        moved = X @ to_all
        scores = moved * (rows.weights * residual)[:, None]
        if self.has_error:
            scores += (rows.weights * pull)[:, None] * (products @ to_all[:size])
        if self.imputation is not None:
            scores += self.imputation.influence(X * curvature[:, None], coef) @ to_all
        influence = rows.totals(scores)
        influence *= shares[:, None]
        sampled = influence.T @ influence + to_all.T @ penalty @ to_all

        # How the score would move with an error covariance that is itself an estimate.
        by_error = np.zeros((size, len(parameters)))
        if self.has_error:
            by_error[:, :size] = np.diag(rows.weights @ score.pull / self.scale)
            by_error += np.outer(coef, (rows.weights * score.residual_q) @ X)
        by_error = strength * by_error @ to_all
        estimated = by_error.T @ self.moments.product_covariance(coef) @ by_error

        moved *= moved
        moved *= (rows.weights * curvature)[:, None]
        carried = rows.totals(moved)
        carried /= np.maximum(np.ones(len(carried)) @ carried, 1e-300)
        most = max(min(free, rows.independent - 1), 1)
        freedoms = np.clip(1 / np.maximum(np.einsum("ij,ij->j", carried, carried), 1e-300), 1, most)
        covariance = sampled + estimated
        if estimated.any():
            part = estimated.diagonal() / np.maximum(covariance.diagonal(), 1e-300)
            freedoms = 1 / ((1 - part) ** 2 / freedoms + part**2 / self._replicate_freedom())
        intercept = float(to_units[size] @ parameters)
        return Estimate(coef, intercept, covariance, free, freedoms, noise)

    def _replicate_freedom(self) -> float:
        """A variance from ``d`` degrees of freedom has its own variance known to about d / 7."""
        counts = self.moments.degrees_of_freedom
        return np.inf if counts is None else max(float(counts.min()) / 7, 3.0)

    def _score(self, parameters: Floats, strength: float) -> tuple[Score, Floats]:
        """Each row's score, and its error covariance times the coefficients."""
        coef, eta = self.coef(parameters), self.X @ parameters + self.rows.offset
        products = strength * self.moments.row_products(coef)
        q = np.broadcast_to(np.maximum(products @ coef, 0), eta.shape)
        if self.imputation is None:
            return self.loss.score(self.y, eta, q), products / self.scale
        eta, slope = self.loss.blurred(eta, self.imputation.hidden_variance(coef))
        score = self.loss.score(self.y, eta, q)
        score = score._replace(
            residual_eta=slope * score.residual_eta, pull_eta=slope * score.pull_eta
        )
        return score, self.imputation.with_inherited(products) / self.scale

    def _total(self, score: Score, products: Floats) -> Floats:
        weights = self.rows.weights
        total, pull = (weights * score.residual) @ self.X, weights * score.pull
        total[: self.size] += pull @ products if products.ndim == 2 else pull.sum() * products
        return total

    def information(self, score: Score | None = None) -> Floats:
        """The Gram matrix weighted by the loss's curvature, which for squares needs no score."""
        if score is not None and not self.loss.is_linear:
            return _gram(self.X, -self.rows.weights * score.residual_eta)
        if self._squares is None or self._squares[0] is not self.rows:
            self._squares = self.rows, _gram(self.X, self.rows.weights)
        return self._squares[1]

    def _jacobian(self, score: Score, products: Floats, strength: float) -> Floats:
        """Of the negative total score."""
        X, weights, size = self.X, self.rows.weights, self.size
        jacobian = -self.information(score)
        if self.has_error:
            jacobian[:size, :size] += strength * self.error_matrix(weights * score.pull)
        if self.has_error and not self.loss.is_linear:
            products = np.broadcast_to(products, (len(X), size))
            jacobian[:, :size] += 2 * (X.T * (weights * score.residual_q)) @ products
            jacobian[:size] += (products.T * (weights * score.pull_eta)) @ X
            jacobian[:size, :size] += 2 * (products.T * (weights * score.pull_q)) @ products
        return -jacobian


def _gram(X: Floats, weights: Floats) -> Floats:
    return (X.T * weights) @ X if np.ptp(weights) else X.T @ X * weights[0]


def _leverages(X: Floats, curvature: Floats, rows: Rows, information: Floats) -> Floats:
    """Of each row, or of each cluster's mean."""
    if rows.clusters is not None:
        totals = rows.totals(curvature)
        X, curvature = rows.totals(X * curvature[:, None]) / totals[:, None], totals
    return curvature * np.einsum("ji,ji->i", np.linalg.inv(information) @ X.T, X.T)


def restricted(estimate: Estimate, wanted: np.ndarray, means: Floats) -> Estimate:
    """The estimate of some coefficients, with the other columns held at ``means``."""
    to_wanted = np.eye(len(wanted) + 1)[np.append(wanted, True)]
    to_wanted[-1, :-1] = np.where(wanted, 0.0, means)
    return replace(
        estimate,
        coef=estimate.coef[wanted],
        intercept=float(to_wanted[-1] @ np.append(estimate.coef, estimate.intercept)),
        covariance=to_wanted @ estimate.covariance @ to_wanted.T,
        freedoms=estimate.freedoms[np.append(wanted, True)],
    )
