"""The search over sets of sources: add, swap and drop moves, and starts from the group lasso."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from ...._types import Floats
from .fit import Fit, no_sources, refine
from .posterior import Model, State
from .proposals import Scanner, group_sparse_positions

_PROPOSALS = 2
_SCREENING_STEPS = 3
_ELSEWHERE = 0.012  # metres
_SUSPECT_SHIFT = 0.002  # metres
_UNEXPLAINED = 0.1  # diffuse power, as a share of the data's, that may hide more sources

evidence = attrgetter("log_evidence")


class Search:
    """Holds the best fit found for each number of sources."""

    def __init__(self, model: Model, most: int) -> None:
        self.model, self.most = model, most
        self.scanner = Scanner(model)
        self.fits = {0: no_sources(model)}

    @property
    def best(self) -> Fit:
        return max(self.fits.values(), key=evidence)

    def run(self) -> None:
        self._grow(self.fits[0])
        if self._may_hide_sources(self.best):
            # Correlated sources can each be useless alone, which stops a greedy search.
            start = group_sparse_positions(self.model, self.most, len(self.best.state.positions))
            if len(start) > 1:
                self._shrink(self._try(self.fits[0].state, [start]))
                if len(self.best.state.positions) + 1 not in self.fits:
                    self._grow(self.best)
        self._blame_pose(self.best.state)

    def _blame_pose(self, state: State) -> None:
        """Retry with a loose pose: a large pose error can pass for a wrong conductor."""
        if state.levels.shift > _SUSPECT_SHIFT and self.model.pose_root.any():
            levels = replace(state.levels, pose=3 * state.levels.pose, shift=_SUSPECT_SHIFT / 4)
            start = replace(state.with_positions(state.positions), levels=levels)
            self._record(refine(self.model, start))

    def _grow(self, fit: Fit) -> None:
        while len(fit.state.positions) < self.most:
            state, leader = fit.state, self.best.log_evidence
            starts = [
                np.vstack([state.positions, new]) for new in self.scanner.best(state, _PROPOSALS)
            ]
            fit = self._try(state, starts, rival=leader)
            if fit.log_evidence <= leader:
                return
            fit = self._swap(fit)

    def _shrink(self, fit: Fit) -> None:
        """Drop the least useful source, for as long as that helps or leaves a new size."""
        while (count := len(fit.state.positions)) > 1:
            starts = [np.delete(fit.state.positions, source, axis=0) for source in range(count)]
            smaller = self._try(fit.state, starts, screening_steps=1)
            if smaller.log_evidence < fit.log_evidence and count - 1 in self.fits:
                return
            fit = smaller

    def _swap(self, fit: Fit) -> Fit:
        """Move each source to the best place that the others leave, where that helps."""
        for source in range(len(fit.state.positions)):
            others = np.delete(fit.state.positions, source, axis=0)
            new = self.scanner.best(fit.state.with_positions(others), 1)
            if np.linalg.norm(new - fit.state.positions[source]) > _ELSEWHERE:
                start = np.insert(others, source, new, axis=0)
                fit = max(fit, self._try(fit.state, [start], rival=fit.log_evidence), key=evidence)
        return fit

    def _try(
        self,
        parent: State,
        starts: list[Floats],
        rival: float = -np.inf,
        screening_steps: int = _SCREENING_STEPS,
    ) -> Fit:
        """Screen the starts cheaply, refine the best in full, and record it."""
        screened = [
            refine(
                self.model, parent.with_positions(start), steps=screening_steps, with_gains=False
            )
            for start in starts
        ]
        fit = refine(self.model, max(screened, key=evidence).state, rival=rival)
        self._record(fit)
        return fit

    def _record(self, fit: Fit) -> None:
        count = len(fit.state.positions)
        self.fits[count] = max(self.fits.get(count, fit), fit, key=evidence)

    def _may_hide_sources(self, fit: Fit) -> bool:
        components = self.model.components
        diffuse = fit.state.levels.diffuse * components.rank
        return bool(np.any(diffuse > _UNEXPLAINED * components.power))
