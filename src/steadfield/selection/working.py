"""The least-squares problem that stands in for a loss near one fit, with honest evidence.

Gaussian theory overrates a column when the noise has long tails, when its variance goes with the
column, when rows are clustered, and when the loss is far from quadratic. Each has its remedy here.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri

from .._kernels.columns import score_variances
from .._types import Floats, Ints
from ..solvers.losses import Logistic, Loss
from ..solvers.newton import NewtonFit, newton_fit
from ..solvers.rows import Rows

# A prior deviation of 2.5 for one deviation of a column keeps a separated fit finite.
WEAK_RIDGE = 1 / 2.5**2


@dataclass(frozen=True)
class Outcome:
    """A target, its loss and its rows.

    With ``relative_error``, a column's error grows with its value. Noise that goes with a column is
    then a sign of its effect, and is not held against it.
    """

    y: Floats
    loss: Loss
    rows: Rows
    fit_intercept: bool
    relative_error: bool = False

    def with_intercept(self, X: Floats) -> Floats:
        """``X``, after a column of ones if there is an intercept."""
        whole = np.ones((len(X), X.shape[1] + self.fit_intercept), order="F")
        whole[:, int(self.fit_intercept) :] = X
        return whole

    def fit(self, X: Floats, start: Floats | None = None) -> NewtonFit:
        """Fit standardised columns and the intercept, which comes first."""
        X = self.with_intercept(X)
        ridge = np.full(X.shape[1], 0.0 if self.loss.is_linear else WEAK_RIDGE)
        ridge[: self.fit_intercept] = 0.0
        if start is None:
            start = np.zeros(X.shape[1])
            level = self.loss.link(float(self.rows.mean(self.y))) - np.mean(self.rows.offset)
            start[: self.fit_intercept] = level
        return newton_fit(X, self.y, self.loss, self.rows, ridge, start)


class Working:
    """The problem near the fit of the columns ``reference`` of ``X``.

    ``plain_gram`` is ``X'X``, if it is at hand.

    Attributes
    ----------
    residual, raw_residual : (n,)
        On the scale of `transform`. The first has had its tails made Gaussian, if they were not.
    """

    def __init__(
        self,
        X: Floats,
        outcome: Outcome,
        reference: Ints,
        fit: NewtonFit,
        plain_gram: Floats | None = None,
    ) -> None:
        self.X, self.outcome, self.reference, self.fit = X, outcome, reference, fit
        rows, self.is_linear = outcome.rows, outcome.loss.is_linear
        gradient, curvature = outcome.loss.newton(outcome.y, fit.eta)
        self.root = np.sqrt(rows.weights * curvature)
        raw = gradient / curvature
        tamed = normal_scores(raw) if self.is_linear else raw
        self._shares = _cluster_shares(self.root * tamed, rows)
        self._is_plain = self.is_linear and not rows.weighted and self._shares is None
        self.raw_residual = self.residual = self.centred(self.transform(raw))
        if tamed is not raw:
            self.residual = self.centred(self.transform(tamed))
        if plain_gram is not None and self._is_plain:
            vars(self)["gram"] = plain_gram

    def transform(self, values: Floats, adjoint: bool = False) -> Floats:
        """Weight the rows, and take out what those of a cluster share."""
        if self._is_plain:
            return values
        values = values if adjoint else (values.T * self.root).T
        if self._shares is not None:
            rows = self.outcome.rows
            values = values - (rows.totals(values).T * self._shares).T[rows.clusters]
        return (values.T * self.root).T if adjoint else values

    @cached_property
    def design(self) -> Floats:
        """The transformed columns, orthogonal to the intercept."""
        # Columns are centred, so in a plain problem they are so already.
        return self.X if self._is_plain else self.centred(self.transform(self.X))

    @cached_property
    def gram(self) -> Floats:
        """Sums of products of `design`."""
        return self.design.T @ self.design

    @property
    def plain_gram(self) -> Floats | None:
        """``X'X``, if that is what `gram` is."""
        return self.gram if self._is_plain else None

    def centred(self, values: Floats) -> Floats:
        """Take the intercept out of transformed values, in place."""
        if self.outcome.fit_intercept and self._is_plain:
            values -= values.mean(axis=0)
        elif self.outcome.fit_intercept:
            ones = self.transform(np.ones(len(values)))
            values -= np.multiply.outer(ones, ones @ values / (ones @ ones))
        return values

    def response(self, raw: bool, without: Ints | None = None) -> Floats:
        """The fit plus the residual, less the part of the columns ``without``."""
        residual = self.raw_residual if raw else self.residual
        if without is None or not without.size:
            return self._fitted + residual
        coef = self.fit.coef[int(self.outcome.fit_intercept) :]
        rest = ~np.isin(self.reference, without)
        return self.design[:, self.reference[rest]] @ coef[rest] + residual

    @cached_property
    def _fitted(self) -> Floats:
        level = self.fit.coef[: self.outcome.fit_intercept].sum()
        return self.centred(self.transform(self.fit.eta - self.outcome.rows.offset - level))

    @cached_property
    def inflation(self) -> tuple[float, Floats]:
        """The variance of a score over the model's: for all columns, and each one's factor more."""
        rows, count = self.outcome.rows, len(self.residual)
        independent = rows.clusters is None and not rows.weighted
        if not self.X.size or (independent and isinstance(self.outcome.loss, Logistic)):
            return 1.0, np.ones(self.X.shape[1])  # the mean of a binary outcome fixes its variance
        order = ends = np.arange(count)
        if rows.clusters is not None:
            order = np.argsort(rows.clusters, kind="stable")
            ends = np.cumsum(np.bincount(rows.clusters)) - 1
        residual, design = self.residual, np.ascontiguousarray(self.design)
        ratios, concentration, skews = score_variances(design, residual, order, ends + 1)
        if self.is_linear:
            ratios /= np.mean(residual**2) or 1.0
        chance = np.sqrt(2 * concentration)
        doubt = 2 * np.median(chance) / np.sqrt(len(chance)) if independent else 0.0
        common = max(1.0, float(np.median(ratios) - doubt))
        own = np.maximum(ratios / common - 2.5 * chance, 1.0)
        if self.outcome.relative_error and independent:
            common, own = 1.0, np.ones(len(own))
        if self.is_linear:
            # Ties can leave the scores skewed. Bennett's bound then says how long the tail is.
            skew = np.abs(skews * np.mean(residual**2 * residual)) / (
                np.mean(residual**2) ** 1.5 or 1.0
            )
            reach = np.maximum(skew * np.sqrt(2 * np.log(len(skews)) + 6), 1e-4)
            own *= reach**2 / (2 * ((1 + reach) * np.log1p(reach) - reach))
        return common, own

    def curvature_odds(self) -> Floats:
        """For each column, the log-likelihood ratio less its quadratic approximation."""
        odds, reference = np.zeros(self.X.shape[1]), self.reference
        if self.is_linear:
            return odds
        outcome, gram, fit = self.outcome, self.gram, self.fit
        if self._shares is not None:  # likelihood ratios take the rows as independent
            design = (self.X.T * self.root).T
            gram = design.T @ design
        inverse = np.linalg.inv(
            gram[np.ix_(reference, reference)] + WEAK_RIDGE * np.eye(len(reference))
        )
        loadings = inverse @ gram[reference]
        pivots = np.maximum(gram.diagonal() - np.sum(loadings * gram[reference], axis=0), 1e-9)
        gradient = outcome.rows.weights * outcome.loss.newton(outcome.y, fit.eta)[0]
        steps = gradient @ self.X / pivots
        steps[reference] = 0.0
        if (near := np.flatnonzero(steps**2 * pivots > 4)).size:
            moves = (self.X[:, near] - self.X[:, reference] @ loadings[:, near]).T
            if outcome.fit_intercept:
                moves -= (moves @ self.root**2 / (self.root @ self.root))[:, None]
            moves *= steps[near, None]
            far = np.abs(moves).max(axis=1) > 0.3
            near, moves = near[far], moves[far]
            now, *then = (
                outcome.loss.deviance(outcome.y, fit.eta + length * moves) @ outcome.rows.weights
                for length in (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
            )
            odds[near] = np.minimum(now - np.min(then, axis=0) - (steps**2 * pivots)[near], 0) / 2
        coef = fit.coef[int(outcome.fit_intercept) :]
        wald = coef**2 / inverse.diagonal()
        for a in np.flatnonzero(wald < 40)[np.argsort(wald[wald < 40])][:12]:
            j, start = reference[a], np.delete(fit.coef, a + outcome.fit_intercept)
            ratio = outcome.fit(self.X[:, np.delete(reference, a)], start).objective - fit.objective
            # Its twins would do the same work, so they share the correction.
            likeness = gram[j] ** 2 / np.maximum(gram[j, j] * gram.diagonal(), 1e-300)
            odds += (ratio - wald[a]) / 2 * np.where(likeness > 0.25, likeness, 0.0)
        return odds


def normal_scores(residual: Floats) -> Floats:
    """Residuals that are plainly not Gaussian, replaced by the Gaussian quantiles of their ranks.

    Under any law of the noise, any weighted sum of those has Gaussian tails.
    """
    count, ordered = len(residual), np.sort(residual)
    quantiles, centred = _quantiles(count), ordered - ordered.mean()
    energy = centred @ centred
    # The Shapiro-Francia statistic, at about its 2% point.
    if count < 8 or (centred @ quantiles) ** 2 >= (1 - 3.5 / count) * energy * (
        quantiles @ quantiles
    ):
        return residual
    # Values that differ only by rounding are ties, and share their mean quantile.
    ties = np.append(0, np.cumsum(np.diff(ordered) > 1e-9 * np.sqrt(energy / count)))
    shared = (np.bincount(ties, quantiles) / np.bincount(ties))[ties]
    # The slope of the middle of the quantile plot keeps the scale of a shift.
    middle = slice(count // 10, count - count // 10)
    slope = centred[middle] @ quantiles[middle] / (quantiles[middle] @ quantiles[middle])
    scores = np.empty(count)
    scores[np.argsort(residual)] = shared * max(slope, 0.05 * np.sqrt(energy / count))
    return scores


@lru_cache(maxsize=2)
def _quantiles(count: int) -> Floats:
    return ndtri((np.arange(count) + 0.625) / (count + 0.25))


def _cluster_shares(residual: Floats, rows: Rows) -> Floats | None:
    """The part of its cluster's total to take from each row, so that rows become uncorrelated."""
    if rows.clusters is None:
        return None
    sizes, squares = np.bincount(rows.clusters), residual @ residual
    pairs = sizes @ (sizes - 1.0)
    if not (pairs and squares):
        return None
    products = np.sum(rows.totals(residual) ** 2) - squares
    correlation = np.clip(products / pairs / (squares / len(residual)), 0.0, 0.95)
    return (1 - 1 / np.sqrt(1 + sizes * correlation / (1 - correlation))) / sizes
