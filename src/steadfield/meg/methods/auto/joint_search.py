"""The search over sources that several recordings share.

Each recording is searched alone. Their sources are then merged, fitted to all, and judged by the
evidence of all; sources too weak for any one recording are sought in the sum of their scans.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln, logsumexp

from ...._types import Floats
from . import constants
from .courses import fitted_field
from .fit import Fit, climbed
from .joint_fit import JointFit
from .model import Model
from .point import Point
from .search import SourceSearch
from .state import Dipole, Maps, State

_OTHER_AXIS = 0.5  # share of a direction outside a dipole's axes, past which it gets one more


class JointSearch:
    """After :meth:`run`, ``fit`` holds the shared sources, and ``log_odds`` those of their maps."""

    def __init__(self, models: list[Model], most: int, exactly: bool = False) -> None:
        self.most, self.exactly = most, exactly
        self.searches = [SourceSearch(model, most) for model in models]
        self.log_odds: Floats = np.empty(0)
        self.next_best: float | None = None

    def run(self) -> None:
        for search in self.searches:
            search.run()
        alone = [search.fit for search in self.searches]
        states = [replace(State.empty(f.model), artefacts=f.state.artefacts) for f in alone]
        pairs = zip(alone, states, strict=True)
        self.fit = JointFit([Point(Maps(fit.model, state), fit.misfit) for fit, state in pairs])
        self._accept(self._with(self._merged()))
        self._prune()
        while len(self.fit.state.dipoles) < self.most and self._grew():
            pass
        if not self.exactly:
            self._prune()

    def rivals(self) -> list[tuple[Floats, float]]:
        """The positions without each doubtful map, and the log odds of that."""
        return [
            (climbed(self._without(int(column)), 3).state.positions, -self.log_odds[column])
            for column in np.flatnonzero(self.log_odds < constants.CERTAIN)
        ]

    def _merged(self) -> list[Dipole]:
        """Every recording's sources, the surest first, less those that a surer one stands for."""
        found = [
            (search.log_odds[search.fit.state.owners == index].max(), run, dipole)
            for run, search in enumerate(self.searches)
            for index, dipole in enumerate(search.fit.state.dipoles)
        ]
        merged: list[tuple[Dipole, set[int]]] = []
        for _, run, dipole in sorted(found, key=lambda each: -each[0]):
            gaps = [
                np.inf if run in runs else np.linalg.norm(other.position - dipole.position)
                for other, runs in merged
            ]
            if min(gaps, default=np.inf) > constants.SAME_SOURCE:
                merged.append((dipole, {run}))
                continue
            other, runs = merged[nearest := gaps.index(min(gaps))]
            across = dipole.axes[0] - dipole.axes[0] @ other.axes.T @ other.axes
            if (size := np.linalg.norm(across)) > _OTHER_AXIS and self.fit.model.movable:
                other = replace(other, axes=np.vstack([other.axes, across / size]))
            merged[nearest] = other, runs | {run}
        return [replace(dipole, shift=np.zeros(3)) for dipole, _ in merged[: self.most]]

    def _grew(self) -> bool:
        places = self.fit.model.space.positions[self.searches[0].scanner.locations]
        scans, rows, surprises = [], [], []
        for search, fit in zip(self.searches, self.fit.fits, strict=True):
            scans.append(search.scanner.scan(fit))
            rows.append(
                KDTree(fit.model.space.positions[search.scanner.locations]).query(places)[1]
            )
            surprises.append(scans[-1].surprises.max(axis=1)[rows[-1]].clip(0))
        best = int(np.sum(surprises, axis=0).argmax())
        at_best = np.array(surprises)[:, best]
        hope = combined(at_best) - self.searches[0].detector.addition_cost
        if hope < constants.HOPELESS[0] and not self.exactly:
            self.next_best = min(hope - constants.HOPELESS[0], 0.0)
            return False
        run, before = int(at_best.argmax()), (self.fit, self.log_odds)
        self._accept(self._with([scans[run].dipole_at(int(rows[run][best]))]))
        if self.log_odds[-1] > 0 or self.exactly:
            return True
        self.next_best, (self.fit, self.log_odds) = float(self.log_odds[-1]), before
        return False

    def _prune(self) -> None:
        """Drop the least likely map, unless a clear response needs it."""
        while len(self.log_odds) and self.log_odds.min() < 0:
            before, clear = (self.fit, self.log_odds), _responses_left(self.fit)
            self._accept(self._without(int(self.log_odds.argmin())))
            if _responses_left(self.fit) > clear:
                self.fit, self.log_odds = before[0], np.maximum(before[1], 0)
                return
            self.next_best = float(before[1].min())

    def _with(self, dipoles: list[Dipole]) -> JointFit:
        def added(fit: Fit) -> State:
            own = fit.model.fields.interpolant
            new = (replace(dipole, interpolant=own(dipole.position)) for dipole in dipoles)
            return replace(fit.state, dipoles=(*fit.state.dipoles, *new))

        return self._changed(added)

    def _without(self, column: int) -> JointFit:
        return self._changed(lambda fit: fit.state.without_map(column))

    def _changed(self, change: Callable[[Fit], State]) -> JointFit:
        return self.fit.each(lambda fit: Fit(Point(Maps(fit.model, change(fit)), fit.misfit)))

    def _accept(self, fit: JointFit) -> None:
        """Climb on the maps' own time courses, and judge them."""
        for steps in (3, 9) if fit.state.dipoles else ():
            own = fit.each(lambda f: f.under(f.misfit.along(f.point.denoised_courses())))
            fit = climbed(own, steps)
        self.fit, self.log_odds = fit, np.empty(0)
        if fit.state.dipoles:
            pairs = zip(self.searches, fit.fits, strict=True)
            judges = [search.detector.judge(each) for search, each in pairs]
            brain = len(fit.fits[0].point.maps.brain)

            def judge(column: int, trust: float) -> float:
                return (
                    combined(np.array([j(column, trust) for j in judges]))
                    if column < brain
                    else 0.0
                )

            self.log_odds = self.searches[0].detector.log_odds(fit.fits[0], judge)[:brain]


def combined(surprises: Floats) -> float:
    """The surprise of independent ones together: Fisher's rule, or Bonferroni's for one alone."""
    total, orders = max(float(surprises.clip(0).sum()), 1e-9), np.arange(len(surprises))
    fisher = total - logsumexp(orders * np.log(total) - gammaln(orders + 1))
    return float(max(fisher, surprises.max() - np.log(len(surprises))))


def _responses_left(joint: JointFit) -> int:
    count = 0
    for fit in joint.fits:
        response, measured = fit.model.problem.response, fit.model.problem.measured.data
        count += response.clear and response.is_left(
            response.explained(measured, fitted_field(fit.point))
        )
    return count
