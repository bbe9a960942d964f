"""The search over sets of sources: add while anything stands out, then drop what does not."""

from dataclasses import replace

import numpy as np

from ...._types import Floats
from . import constants, moves
from .courses import fitted_field
from .detection import Detector, misfitting_maps
from .fit import Fit, climbed, fitted
from .misfit import Misfit
from .model import Model
from .point import Point
from .scan import Scanner, spread_over
from .state import Maps, State

_RELEARNINGS = 4
_FORCED_STARTS = 5


class SourceSearch:
    """After :meth:`run`, ``fit`` holds the maps that are more likely real than not.

    With ``exactly``, it holds ``most`` dipoles whatever their odds.
    """

    def __init__(self, model: Model, most: int, exactly: bool = False) -> None:
        self.model, self.most, self.exactly = model, most, exactly
        self.detector = Detector(model)
        self.scanner = Scanner(model, spread_over(model, constants.SCANNED_LOCATIONS))
        self.fit = Fit(Point(Maps(model, State.empty(model)), Misfit.cautious(model)))
        self.log_odds: Floats = np.empty(0)  # that each of its maps is real
        self.next_best: float | None = None  # the log odds of the best map left out
        self.rejected: Fit | None = None  # with that map, if it was fitted
        self.gave_up = False  # on something well above the noise, that no dipole fits

    def run(self) -> None:
        self._grow()
        self._prune()
        self._explain_the_peak()
        self._drop_misfits()
        while self.exactly and len(self.fit.state.dipoles) < self.most:
            self._force_a_dipole()
            self.next_best = self.rejected = None

    def rivals(self) -> list[tuple[Floats, float]]:
        """The positions if a doubtful map is absent or a rejected one real, and the log odds."""
        fit, rivals = self.fit, []
        if self.rejected is not None:
            rivals.append((self.rejected.state.positions, self.next_best or 0.0))
        for column in np.flatnonzero(self.log_odds < constants.CERTAIN):
            point = Point(Maps(fit.model, fit.state.without_map(int(column))), fit.misfit)
            rivals.append((climbed(Fit(point), 3).state.positions, -self.log_odds[column]))
        return rivals

    def _grow(self) -> None:
        """Add maps, a few past the last that convinces, since each hides in the others' misfit."""
        most_convincing, doubtful = 0, 0
        while self._has_room(self.fit) and doubtful <= constants.LOOK_AHEAD:
            scan = self.scanner.scan(self.fit)
            hope = float(scan.surprises.max()) - self.detector.addition_cost
            if len(self.log_odds) and hope < constants.HOPELESS[doubtful > 0]:
                self.next_best = min(hope - constants.HOPELESS[0], 0.0)
                return
            self._accept(moves.grown(self.fit, scan))
            convincing = int(np.sum(self.log_odds > 0))
            doubtful = 0 if convincing > most_convincing else doubtful + 1
            most_convincing = max(convincing, most_convincing)

    def _prune(self) -> None:
        while len(self.log_odds) and self.log_odds.min() < 0:
            self.rejected, self.next_best = self.fit, float(self.log_odds.min())
            state = self.fit.state.without_map(int(self.log_odds.argmin()))
            self._accept(fitted(self.model, state, self.fit.misfit))

    def _explain_the_peak(self) -> None:
        """A response that is clear by its size has sources, even if none convinces by itself."""
        response, measured = self.model.problem.response, self.model.problem.measured.data
        if not response.clear:
            return
        fit = self.fit
        # No source is added for the sake of a faulty channel.
        discount = np.sqrt(np.where(fit.misfit.faulty_channels, fit.misfit.channel_excess, 1))
        response = replace(response, units=response.units * discount)
        explained = response.explained(measured, field := fitted_field(fit.point))
        while explained < self.model.enough and self._has_room(fit):
            rest = (measured - field) / response.units[:, None]
            course = self.model.spectrum.whiten(rest[:, response.peak] @ rest)
            left = fit.under(fit.misfit.along(np.vstack([fit.point.denoised_courses(), course])))
            fit = moves.grown(left, replace(self.scanner.scan(left), only=course))
            after = response.explained(measured, field := fitted_field(fit.point))
            if 1 - after > (1 - constants.WORTHWHILE) * (1 - explained):
                return
            explained = after
            if not response.is_left(explained):
                self.fit, self.log_odds = fit, np.maximum(self.detector.log_odds(fit), 0)
                self.next_best = self.rejected = None

    def _drop_misfits(self) -> None:
        while len(self.log_odds) and (misfits := misfitting_maps(self.fit)).any():
            state = self.fit.state.without_map(column := int(misfits.argmax()))
            self.fit = fitted(self.model, state, self.fit.misfit)
            self.log_odds = np.delete(self.log_odds, column)
            self.gave_up, self.next_best, self.rejected = True, None, None

    def _force_a_dipole(self) -> None:
        """Add the best that is not half of a real source, which would leave both in doubt."""
        before, convincing = self.fit, np.sum(self.log_odds > 0)
        for _, dipole in self.scanner.scan(before).peaks(_FORCED_STARTS):
            state = before.state.with_dipole(len(before.state.dipoles), dipole)
            self._accept(fitted(self.model, state, before.misfit))
            if np.sum(self.log_odds > 0) >= convincing:
                return

    def _has_room(self, fit: Fit) -> bool:
        most_maps = min(2 * self.most + 2, max(self.model.problem.rank // 3, 1))
        return len(fit.state.dipoles) < self.most and len(fit.state.owners) < most_maps

    def _accept(self, fit: Fit) -> None:
        """Learn the levels of error from the fit, and judge its maps under them."""
        if len(fit.state.owners):
            fit = moves.on_principal_axes(_with_learned_error(moves.hopped(fit)))
        self.fit, self.log_odds = fit, self.detector.log_odds(fit)


def _with_learned_error(fit: Fit) -> Fit:
    """A faulty channel bends the fit and raises the level, so finding one means learning again."""
    for _ in range(_RELEARNINGS):
        before = fit.misfit
        misfit = before.learned(*fit.residual_at_mode()).at_least_typical()
        if misfit.is_rough:
            misfit = misfit.reprofiled(fit.point.residual)
        elif (misfit.smooth, misfit.rough) == (before.smooth, before.rough):
            break
        fit = climbed(fit.under(misfit), 4)
        if np.max(misfit.axes.profile / before.axes.profile) < 1.5:
            break
    return fit
