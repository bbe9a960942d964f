"""What the sparse linear, logistic and Poisson regressions share."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._checks import as_number
from .._types import Floats, Ints
from ..corrections.averaged import AveragedFit, averaged_regression
from ..corrections.standardised import Standardised
from ..error_models import AdditiveError
from ..error_models.base import error_moments
from ..exceptions import InputError, SteadfieldWarning
from ..solvers.losses import Loss
from ..solvers.rows import Rows
from ._inference import Inference, Refitted
from ._sample import as_labels, as_row_values, distinct_rows

_FEW_CLUSTERS, _LARGEST_TERM = 15, 200
# Replicates whose differences have a kurtosis of 7; Gaussian ones have 3.
_LONG_TAILS = 3.0


class AveragedModel(Inference):
    """Averages over supports, and refits the columns that stand out."""

    keep: Any
    groups: Any
    strictness: float
    #: Makes ``SelectFromModel`` keep every non-zero coefficient, not only those above the mean.
    penalty = "l1"
    _fills_gaps = True

    def get_support(self, indices: bool = False) -> Any:
        """The columns of ``X`` that have a coefficient, as a mask or as indices."""
        check_is_fitted(self)
        places = self.support_ if self._factors is None else self._factors.sources[self.support_]
        return np.unique(places) if indices else np.isin(np.arange(self.n_features_in_), places)

    def plot_inclusion(self, target: int = 0, most: int = 25, ax: Any = None) -> Any:
        """Plot the ``most`` likeliest columns, coloured by credible set; returns the axes."""
        import matplotlib.pyplot as plt

        target = self._target(target)
        fit, names = self._averaged[target], self.columns_
        sets = np.full(len(names), len(fit.credible_sets))
        for number, members in enumerate(fit.credible_sets):
            sets[members] = number
        shown = np.argsort(-fit.inclusion, kind="stable")[:most]
        shown = shown[np.argsort(sets[shown], kind="stable")]
        ax = ax or plt.subplots(figsize=(6.4, 1.4 + 0.22 * len(shown)), layout="constrained")[1]
        colours = [f"C{s % 7}" if s < len(fit.credible_sets) else "0.7" for s in sets[shown]]
        ax.barh(np.arange(len(shown)), fit.inclusion[shown], color=colours)
        ax.set_yticks(np.arange(len(shown)), [names[j][:40] for j in shown], parse_math=False)
        ax.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5))
        ax.set_xlabel("inclusion probability (a colour for each credible set; grey: in none)")
        return ax

    def _average(
        self,
        X: Floats,
        y: Floats,
        loss: Loss,
        sample_weight: Any,
        clusters: Any,
        offset: Floats | None = None,
    ) -> list[AveragedFit]:
        """Fit each target."""
        strictness = as_number(self.strictness, "strictness")
        moments = error_moments(self.error_, X)
        weights = as_row_values(sample_weight, "sample_weight", len(X))
        counted = int(np.count_nonzero(weights))
        if clusters is None:
            used, weights = distinct_rows(X, y if offset is None else np.c_[y, offset], weights)
        else:
            used = np.flatnonzero(weights)
            clusters = np.unique(
                as_labels(clusters, "clusters", len(X))[used], return_inverse=True
            )[1]
            weights = weights[used] / weights[used].mean()
            if clusters.max() < 1:
                raise InputError("clusters puts every row in one cluster; errors need several.")
        self._copies = 0
        if used is not None and len(used) < len(X):
            self._copies = counted - len(used)
            moments, y = moments.of_rows(used), y[used]
            offset = None if offset is None else offset[used]
        self._rows = Rows(weights, clusters, 0.0 if offset is None else offset)
        terms = self._terms()
        kept = self._named_columns([] if self.keep is None else self.keep, "keep")
        self._kept = kept = np.flatnonzero(np.isin(terms, terms[kept]))
        if kept.size and len(kept) >= len(y) - bool(self.fit_intercept):
            raise InputError(
                f"keep names {len(kept)} columns, too many for {len(y)} sample(s); keep fewer."
            )
        if (sizes := np.bincount(np.delete(terms, kept), minlength=1)).max() > _LARGEST_TERM:
            raise InputError(
                f"The factor or group of {self.columns_[np.argmax(terms == sizes.argmax())]!r} has "
                f"{sizes.max()} columns, and at most {_LARGEST_TERM} can be selected together. "
                "Name it in keep, or if it labels rows, pass it as clusters."
            )
        data = Standardised.of(moments, self._rows, bool(self.fit_intercept))
        self._means = data.mean
        targets = np.ascontiguousarray(y.reshape(len(y), -1).T)
        return [averaged_regression(data, t, loss, terms, kept, strictness) for t in targets]

    def _terms(self) -> Ints:
        """A number for each column, equal for those that are selected together."""
        count = self.n_features_in_
        terms = np.arange(count)
        if self.groups is not None:
            terms = as_labels(self.groups, "groups", count, "column")
        return terms if self._factors is None else terms[self._factors.sources]

    def _set_fits(
        self, fits: list[AveragedFit], rows: int | slice, doubts: Sequence[str] = ()
    ) -> None:
        """Set the attributes; ``rows`` is 0 to leave out the axis of targets."""
        self._averaged = fits
        coef, naive = np.zeros((2, len(fits), len(fits[0].inclusion)))
        for target, fit in enumerate(fits):
            coef[target, fit.support] = fit.root.estimate.coef
            naive[target, fit.support] = fit.root.naive_coef

        def stacked(values: Iterator[Any]) -> Any:
            return np.array(list(values))[rows]

        self.coef_, self.naive_coef_ = coef[rows], naive[rows]
        self.intercept_ = stacked(fit.root.estimate.intercept for fit in fits)
        self.naive_intercept_ = stacked(fit.root.naive_intercept for fit in fits)
        self.averaged_coef_ = stacked(fit.averaged.coef for fit in fits)
        self.averaged_intercept_ = stacked(fit.averaged.intercept for fit in fits)
        self.inclusion_ = stacked(fit.inclusion for fit in fits)
        self.credible_sets_ = [fit.credible_sets for fit in fits][rows]
        self.support_ = np.unique(np.concatenate([fit.support for fit in fits]))
        self.confounders_ = np.unique(np.concatenate([fit.confounders for fit in fits]))
        self._set_refits([Refitted(fit.support, fit.root.estimate, fit.mixture) for fit in fits])

        doubts = list(dict.fromkeys([*doubts, *(d for fit in fits for d in self._doubts(fit))]))
        self.reliable_ = not doubts
        self.notes_ = doubts + list(dict.fromkeys(n for fit in fits for n in self._remarks(fit)))
        self._rows = replace(self._rows, weights=np.ones(1), clusters=None, offset=0.0)
        if doubts:
            more = f" See notes_ for {len(doubts) - 1} more." if len(doubts) > 1 else ""
            warnings.warn(doubts[0] + more, SteadfieldWarning, stacklevel=3)

    def _linear_predictor(self, X: ArrayLike, noisy: bool) -> Floats:
        """The averaged one, (samples, targets). A missing reading is predicted from the others."""
        W = self._inputs(X)
        W = error_moments(self.error_, W).design if noisy else W
        gaps = np.isnan(W) if self._may_lack.any() else np.zeros(0, bool)
        results = []
        for fit in self._averaged:
            filled = np.where(gaps, self._means, W) if gaps.any() else W
            for j, filler in fit.fillers.items() if gaps.any() else ():
                filled[gaps[:, j], j] = filled[gaps[:, j]] @ filler.coef + filler.intercept
            predictor = fit.noisy if noisy else fit.averaged
            results.append(filled @ predictor.coef + predictor.intercept)
        return np.column_stack(results)

    def _long_tailed(self, support: Ints) -> Ints:
        if not isinstance(self.error_, AdditiveError) or not self.error_.tails.ndim:
            return support[:0]
        return support[self.error_.tails[support] > _LONG_TAILS]

    def _doubts(self, fit: AveragedFit) -> Iterator[str]:
        if fit.root.overstated and self._ratio_name:
            yield (
                f"The corrected score has a root for only {fit.root.strength:.0%} of the stated "
                "error, so the coefficients are still attenuated. That happens with strong effects "
                "and few rows; otherwise check the error's variance and units."
            )
        elif fit.root.overstated:
            yield (
                "The stated error is more than the residuals leave room for, so only part of it "
                "was corrected; check its variance and units."
            )
        if fit.root.separated:
            yield (
                "The selected columns fit some rows perfectly, so the likelihood has no maximum. "
                "The coefficients have a weak prior, and their sizes mean little."
            )
        if self._ratio_name and (tails := self._long_tailed(fit.support)).size:
            yield (
                f"The replicates of {self._listed(tails)} differ by errors far from Gaussian, for "
                "which this correction is biased; transform the readings, as by a logarithm."
            )
        if (lost := np.setdiff1d(self._kept, fit.support)).size:
            yield (
                "These kept columns are constant, or combinations of other kept ones, so they have "
                f"no coefficient: {self._listed(lost)}."
            )
        if self._rows.clusters is not None and self._rows.independent < _FEW_CLUSTERS:
            yield (
                f"There are only {self._rows.independent} clusters, so selection and intervals "
                "are rough."
            )

    def _remarks(self, fit: AveragedFit) -> Iterator[str]:
        for members in [m for m in fit.credible_sets if len(set(self._terms()[m])) > 1][:5]:
            yield f"One effect lies among these correlated columns: {self._listed(members)}."
        if fit.stand_ins.size:
            yield (
                f"Left out, as the columns that predict them explain the target better: "
                f"{self._listed(fit.stand_ins)}. Use keep to estimate them."
            )
        if fit.is_diffuse:
            yield (
                "Much of the signal lies in effects too small to single out. The averaged "
                "coefficients, which make the predictions, include them."
            )
        elif not np.setdiff1d(fit.support, self._kept).size and len(fit.support) < len(
            fit.inclusion
        ):
            other = " other" * bool(fit.support.size)
            yield f"No{other} column explains more of the target than chance would."
        if fit.confounders.size:
            yield f"Also adjusted for possible confounders: {self._listed(fit.confounders)}."
        if fit.fillers:
            yield (
                f"Missing readings of {self._listed(list(fit.fillers))} were predicted from the "
                "other columns, which assumes that only those decide whether one is missing."
            )
        if fit.root.overdispersed:
            yield "The counts vary more than Poisson counts do, which the fit allows for."
        if self._copies:
            yield f"{self._copies} rows are exact copies of others, and count only as their weight."
