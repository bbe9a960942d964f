"""Sources between the columns: move them there, merge those that meet, and look for more."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats, Ints
from .arrays import column_products, quadratic_forms, squared
from .between import Between, Curve, Neighbourhoods, along_a_curve, unit_columns
from .likelihood import Likelihood, Sources
from .result import CovarianceFit
from .search import POOR_MISFIT, CovarianceSearch

_GROSS = 10  # a misfit that dependent snapshots or correlated sources seldom reach
_LOOK_AHEAD = 20
_ALIKE = 0.8  # squared coherence of columns that are first taken for one source


def refine(search: CovarianceSearch, fit: CovarianceFit) -> CovarianceFit:
    """Refit by maximum likelihood if columns have near neighbours, or the noise has collapsed."""
    if search.blocks.shape[2] == 1 and (moved := _between_columns(search, fit)) is not None:
        return moved
    least = search.noise.covariance(search.noise_floor.clip(0)).diagonal().real
    if search.noise.has_variances and (fit.noise_covariance.diagonal().real < 10 * least).any():
        return _on_columns(search, fit)
    return fit


def _between_columns(search: CovarianceSearch, fit: CovarianceFit) -> CovarianceFit | None:
    """None if nothing lies between the columns, or the sources are too many to move."""
    rows, A = search.rows, search.blocks[..., 0]
    is_scaling = rows.shape[0] == rows.shape[1]  # data of full rank are only standardised
    columns, sizes = unit_columns(rows.diagonal()[:, None] * A if is_scaling else rows @ A)
    aligned = along_a_curve(columns)
    between: Between = Neighbourhoods(columns) if aligned is None else Curve(aligned)
    if isinstance(between, Neighbourhoods):
        # A strong source between columns can leave the support empty.
        loudest = np.abs(search.spectrum[1][:, -1].conj() @ columns).argmax()
        if not between.has_neighbours(np.append(fit.support, loudest)):
            return None
    support, power = _merged(columns, fit.support, fit.power * sizes[fit.support])
    if len(support) > between.most_sources:
        return None
    stepwise = _Stepwise.of(search, between, min(search.most, between.most_sources + 1))
    start = stepwise.start(support, power)
    if not np.isfinite(start.deviance):
        return None
    sources = stepwise.settled(start)
    if len(sources.places) > between.most_sources:
        return None

    nearest = np.array([place.column for place in sources.places], np.intp)
    position = None
    if isinstance(between, Curve):
        position = nearest + np.array([place.offset[0] for place in sources.places])
    order = np.argsort(nearest if position is None else position)
    lengths = np.array([squared(between.field(place)[0]).sum() for place in sources.places])
    return replace(
        fit,
        support=nearest[order],
        power=(sources.power * lengths / sizes[nearest])[order],
        orientation=np.ones((len(order), 1)),
        noise_covariance=search.noise.covariance(sources.weights),
        misfit=stepwise.misfit(sources),
        position=None if position is None else position[order],
    )


def _on_columns(search: CovarianceSearch, fit: CovarianceFit) -> CovarianceFit:
    """The likeliest powers and noise. Least squares can make the noise negative; this cannot."""
    fields = np.einsum("mlk,lk->ml", search.blocks[:, fit.support], fit.orientation)
    columns, sizes = unit_columns(search.rows @ fields)
    stepwise = _Stepwise.of(search, Neighbourhoods(columns, rigid=True), len(sizes))
    start = stepwise.start(np.arange(len(sizes)), fit.power * sizes)
    sources = stepwise.likelihood.maximised(start)
    noise, misfit = search.noise.covariance(sources.weights), stepwise.misfit(sources)
    return replace(fit, power=sources.power / sizes, noise_covariance=noise, misfit=misfit)


def _merged(columns: np.ndarray, support: Ints, power: Floats) -> tuple[Ints, Floats]:
    """Give the power of each column to a stronger one that is much like it."""
    coherence = squared(columns[:, support].conj().T @ columns[:, support])
    power, kept = power.copy(), np.zeros(len(support), dtype=bool)
    for source in np.argsort(-power):
        likeness = coherence[source] * kept
        if likeness.max() > _ALIKE:
            power[likeness.argmax()] += power[source]
        else:
            kept[source] = True
    return support[kept], power[kept]


@dataclass(frozen=True)
class _Stepwise:
    """Drops and adds sources, each of which must lower the deviance by ``least_gain``."""

    likelihood: Likelihood
    least_gain: float
    entries: int
    most: int

    @classmethod
    def of(cls, search: CovarianceSearch, between: Between, most: int) -> "_Stepwise":
        rows, floor = search.rows, search.noise_floor
        covariance, noise = rows @ search.covariance @ rows.conj().T, search.noise.transformed(rows)
        likelihood = Likelihood(between, covariance, search.degrees, noise, floor)
        return cls(likelihood, search.least_gain, search.entries - len(floor), most)

    def start(self, support: Ints, power: Floats) -> Sources:
        """With noise that would explain all the power: too little would make a wall to climb."""
        likelihood, noise = self.likelihood, self.likelihood.noise
        total = noise.with_matrix(np.eye(len(likelihood.covariance)))
        gram = noise.gram()
        scales = np.sqrt(gram.diagonal().clip(1e-300))  # or the rank would depend on the units
        weights = np.linalg.lstsq(gram / scales / scales[:, None], total / scales)[0] / scales
        return likelihood.at([likelihood.between.at_column(c) for c in support], power, weights)

    def settled(self, start: Sources) -> Sources:
        sources = self._pruned(self._fitted(start))
        for _ in range(2 * self.most):
            more = self._with_another(sources)
            # As in an F test: if the model fits badly anyway, a new source must bring more.
            if more is None or not self._gains(more, sources, max(self.misfit(more), 1)):
                break
            sources = self._pruned(more)
        return sources if self.misfit(sources) < _GROSS else self._completed(sources)

    def _completed(self, sources: Sources) -> Sources:
        """Many missing sources hide each other. Add them together, if the model then holds."""
        trial = sources
        for _ in range(_LOOK_AHEAD):
            if (more := self._with_another(trial)) is None or not self._gains(more, trial):
                break
            trial = more
        return self._pruned(trial) if self.misfit(trial) < POOR_MISFIT else sources

    def misfit(self, sources: Sources) -> float:
        return self.likelihood.chi_square(sources) / max(self.entries - self._unknowns(sources), 1)

    def _unknowns(self, sources: Sources) -> int:
        return sum(1 + len(place.offset) for place in sources.places)

    def _gains(self, more: Sources, fewer: Sources, multiple: float = 1.0) -> bool:
        return fewer.deviance - more.deviance > multiple * self.least_gain

    def _fitted(self, sources: Sources) -> Sources:
        likelihood = self.likelihood
        for _ in range(4):
            sources = likelihood.maximised(sources)
            places = [likelihood.between.anchored(place) for place in sources.places]
            if all(new is old for new, old in zip(places, sources.places, strict=True)):
                return sources
            sources = likelihood.at(places, sources.power, sources.weights)
        return likelihood.maximised(sources)

    def _pruned(self, sources: Sources) -> Sources:
        while k := len(sources.places):
            # Wald's test knows when a neighbour could take a source's power over.
            information = self.likelihood.scoring(sources)[0]
            scales = np.sqrt(information.diagonal().clip(1e-300))
            inverse = np.linalg.inv(
                information / np.outer(scales, scales) + 1e-9 * np.eye(len(scales))
            )
            evidence = (sources.power * scales[:k]) ** 2 / inverse.diagonal()[:k]
            weakest = int(evidence.argmin())
            if evidence[weakest] > 2 * self.least_gain:
                break
            places = sources.places[:weakest] + sources.places[weakest + 1 :]
            fewer = self.likelihood.at(places, np.delete(sources.power, weakest), sources.weights)
            if not np.isfinite(fewer.deviance):
                break
            fewer = self._fitted(fewer)
            if self._gains(sources, fewer):
                break
            sources = fewer
        return sources

    def _with_another(self, sources: Sources) -> Sources | None:
        if len(sources.places) >= self.most or 2 * self._unknowns(sources) >= self.entries:
            return None
        likelihood = self.likelihood
        atoms = sources.whitener @ likelihood.between.columns
        precision = column_products(atoms, atoms).clip(1e-300)
        excess = quadratic_forms(likelihood.residual(sources), atoms) / precision
        column = int(excess.argmax())
        if excess[column] <= 0:
            return None
        places = [*sources.places, likelihood.between.at_column(column)]
        power = np.append(sources.power, excess[column] / precision[column])
        return self._fitted(likelihood.at(places, power, sources.weights))
