"""Whether each map of a fit is more than the recording's own noise would give.

A map's time course is measured against the noise that passes through its own filter. Trials show
that noise. An average shows it less well, through other dipoles in the residual and through the
baseline, so there the noise has heavy tails.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...._types import Bools, Floats
from ...problem.spectrum import cosine_transform, dipolar_probes, smoothed
from . import constants
from .blocks import SHARED
from .fit import Fit
from .misfit import MEDIAN_SQUARE, with_leakage
from .model import Model
from .scan import Scanner, spread_over
from .waveforms import SLOWEST, surprise

Judge = Callable[[int, float], float]
_SHORTLIST = 6  # waveforms that are tried against the trials


class Detector:
    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def addition_cost(self) -> float:
        """The surprise at which one more source is as likely real as not."""
        return self.model.looks - np.log(constants.FALSE_ADDITION)

    def log_odds(self, fit: Fit, judge: Judge | None = None) -> Floats:
        """Return the log odds that each map is real, given the others."""
        owners, brain = fit.state.owners, len(fit.point.maps.brain)
        if not len(owners):
            return np.empty(0)
        judge = judge or self.judge(fit)
        surprises = np.array([judge(j, 1.0) for j in range(len(owners))])
        # A further axis has one place and one orientation to try, and a source the whole brain.
        log_odds = surprises + np.log(constants.FALSE_ADDITION)
        for owner in np.unique(owners):
            main = np.where(owners == owner, surprises, -np.inf).argmax()
            log_odds[main] = surprises[main] - self.addition_cost
        if not brain:
            return log_odds
        rarity = self._rarity(fit)
        log_odds[:brain] -= rarity
        # The first source decides that there is a response at all, so it has more to prove.
        first = int(log_odds[:brain].argmax())
        alone = judge(first, constants.FIRST_FREEDOM) - rarity[first]
        alone -= self.model.looks - np.log(constants.FALSE_ALARM)
        if alone < 0:
            log_odds[:brain] = np.minimum(log_odds[:brain], alone - 0.01)
        log_odds[first] = alone
        return log_odds

    def judge(self, fit: Fit) -> Judge:
        """A map's surprise, trusting such a share of what is known of an average's noise."""
        point, trials = fit.point, self.model.spectrum.trials
        courses, filters = standardised_courses(fit), point.unit_filters
        noises = None if trials is None else (filters @ trials).transpose(1, 0, 2)
        if noises is None:
            variances = self._residual_variances(fit) * self._baseline_excess(filters)
        else:
            # The search favours a filter whose noise is low by chance, so lean on the others'.
            own, groups = smoothed(np.mean(noises**2, axis=1)), noises.shape[1]
            pooled = 1 + (own - 1) * groups / (groups + constants.POOLED_TRIALS)
            variances = np.maximum(own, pooled)

        def judge(column: int, trust: float) -> float:
            spreads, noise = np.sqrt(variances[column]), None if noises is None else noises[column]
            return self._surprise(courses[column], spreads, noise, trust * self._freedom)

        return judge

    @cached_property
    def _freedom(self) -> float:
        """How well an average's noise is known.

        Transients fade as trials are averaged, but lumps are tamed only by a good covariance or a
        long baseline.
        """
        problem = self.model.problem
        seconds = problem.baseline.shape[1] / problem.measured.info["sfreq"]
        measured = np.inf if problem.trusted_cov else constants.FREEDOM_A_SECOND * seconds
        return float(np.clip(min(problem.measured.nave, measured), *constants.NOISE_FREEDOM))

    @cached_property
    def _probes(self) -> Scanner:
        return Scanner(self.model, spread_over(self.model, constants.PROBES))

    def _rarity(self, fit: Fit) -> Floats:
        """Large moments are rare, and a dipole that the sensors hardly see needs one."""
        fields = fit.point.maps.fields / self.model.units
        norms = np.linalg.norm(fields, axis=(1, 2))[fit.state.owners[: len(fit.point.maps.brain)]]
        return constants.MOMENT_TAIL * np.log(
            np.maximum(self.model.usual_field / norms.clip(1e-300), 1)
        )

    def _surprise(
        self,
        course: Floats,
        spreads: Floats,
        trials: Floats | None,
        freedom: float,
    ) -> float:
        """The most that a course surprises, as any waveform."""
        waveforms, course = self.model.waveforms.rescaled(spreads), course / spreads
        scores = waveforms.scores(course, freedom)
        if trials is None:
            return float(scores.max())
        values = []
        for index in np.argsort(-scores)[:_SHORTLIST]:
            basis = waveforms.basis(index)
            ratio = _studentised(float(np.sum((basis @ course) ** 2)), trials / spreads @ basis.T)
            values.append(surprise(*ratio) - waveforms.log_counts[index])
        return max(values)

    def _residual_variances(self, fit: Fit) -> Floats:
        """What dipoles elsewhere gather from the residual, where that is more than was measured."""
        squares = self._probes.scan(fit).amplitudes.astype(float) ** 2
        squares = squares.reshape(-1, squares.shape[2])
        if not squares.any():  # the fit has used up every dimension
            return np.ones(squares.shape[1])
        around = smoothed(np.median(squares[squares.any(axis=1)], axis=0) / MEDIAN_SQUARE)
        return np.maximum(around, 1)

    def _baseline_excess(self, filters: Floats) -> Floats:
        """How much more of the baseline each filter passes than is usual, on each cosine."""
        problem, cosines = self.model.problem, self.model.spectrum.cosines
        if problem.held_out is None:
            return np.ones((len(filters), len(cosines)))
        baseline = cosine_transform(problem.held_out[0])[:, 1:]
        usual = np.mean((dipolar_probes(problem) @ baseline) ** 2, axis=0).clip(1e-300)
        excess = smoothed(smoothed((filters @ baseline) ** 2 / usual))
        nearest = cosines * problem.baseline.shape[1] / len(problem.times) - 1
        excess = np.array([np.interp(nearest, np.arange(len(usual)), each) for each in excess])
        return np.maximum((1 + excess) / 2, 1)


def _studentised(energy: float, trials: Floats) -> tuple[float, float, float]:
    """An energy over that of the trials (groups, dimensions), as Satterthwaite's F would have it.

    Returns it with its effective dimensions and the degrees of freedom of the trials' own.
    """
    count, dimensions = trials.shape
    trust = (count - 1) / (count - 1 + constants.TRIAL_PRIOR)
    own = np.sum(trials**2, axis=1)
    squares = (np.sum((trials @ trials.T) ** 2) - own @ own) / (count * (count - 1))
    effective = float(np.clip(own.mean() ** 2 / max(squares, 1e-300), 1, dimensions))
    level = max(own.mean(), dimensions)
    return energy * effective / level, effective, (count - 1) / trust * effective


def standardised_courses(fit: Fit) -> Floats:
    """Each map's amplitudes (maps, bins) over their noise, with the other sources free to move."""
    point = fit.point
    courses = point.rest / point.spreads[:, None]
    for column, owner in enumerate(fit.state.owners):
        others = (fit.owners != owner) & (fit.owners != SHARED)
        responses = fit.responses[:, column, others]
        covariance = responses @ np.linalg.solve(fit.curvature[np.ix_(others, others)], responses.T)
        covariance += np.diag(point.amplitude_cov[:, column, column])
        shares = np.sqrt(_share_without_own_error(fit, column))
        values, turns = np.linalg.eigh(covariance * np.outer(shares, shares))
        scores = point.amplitudes[:, column] @ turns / np.sqrt(values.clip(1e-300)) @ turns.T
        courses[column] += scores @ fit.misfit.courses
    return courses


def _share_without_own_error(fit: Fit, column: int) -> Floats:
    """Of an amplitude's variance in each component: were the map absent, so would its error be."""
    point, misfit = fit.point, fit.misfit
    others = np.delete(point.amplitudes, column, 1) @ np.delete(point.maps.columns, column, 0)
    theirs = with_leakage(np.mean((others / fit.model.units) ** 2, axis=1))
    theirs = np.minimum(theirs / misfit.powers, 1)
    squares = np.einsum("ck,ckr->cr", point.amplitude_cov[:, column], point.weighted) ** 2
    noise, whole = squares.sum(axis=1), np.sum(squares / misfit.weights, axis=1)
    # A ghost that takes up a lump of the rough error also lowers that error's estimated level.
    margin = constants.ROUGH_MARGIN * misfit.powers * (squares @ misfit.rough_variances)
    return (noise + theirs * (whole - noise + margin)).clip(1e-300) / whole.clip(1e-300)


def misfitting_maps(fit: Fit) -> Bools:
    """The maps on whose time course most of the data, and far more than noise, is left over.

    They are a dipole's best try at something that no dipole makes.
    """
    model, point = fit.model, fit.point
    courses = point.denoised_courses()
    courses = courses / np.linalg.norm(courses, axis=1, keepdims=True).clip(1e-300)
    fitted = model.problem.projector @ point.maps.columns.T / model.units[:, None] @ point.courses
    residual, squares = model.maps - fitted, courses**2
    left = residual @ courses.T
    # The noise at each course's own frequencies, from what else the residual holds there.
    others = np.sum((residual - left.T[..., None] * courses[:, None]) ** 2, axis=1)
    noise = np.sum(squares * smoothed(others) / smoothed(1 - squares).clip(0.05), axis=1)
    whole = np.sum((model.maps @ courses.T) ** 2, axis=0)
    limit = np.maximum(constants.MISFIT_SHARE * whole, constants.MISFIT_NOISE * noise)
    return (
        np.sum(left**2, axis=0) > limit
        if residual.shape[1] > SLOWEST
        else np.zeros(len(limit), bool)
    )
