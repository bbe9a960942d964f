"""The scalar minimum-variance beamformer (Davies 2017, section 1.6 and appendix A)."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...._checks import as_choice, as_floats, as_number
from ...._types import Bools, Floats, Ints
from ....exceptions import InputError
from ...problem import Problem
from ...problem.trials import Trials
from ...result import Result
from ...result.outcome import unexplained_cause
from ..base import Method, MethodFit
from ..blocks import by_location, explained_field, visible_axes
from ..peaks import peaks_of
from . import power

_UNITS = {"normalized": "z", "unit_gain": "nAm", "pseudo_z": "pseudo-Z", "pseudo_t": "pseudo-T"}
STATISTICS = tuple(_UNITS)


@dataclass(frozen=True, eq=False, kw_only=True)
class BeamformerResult(Result):
    """A ``Result`` with three more maps, each with a value for every row of ``currents``.

    Attributes
    ----------
    pseudo_z, pseudo_t : ndarray (n,)
        ``pseudo_t`` is None without a control window.
    standard_errors : ndarray (n,)
        Of the unit-gain output at any one time, in Am.
    p_values : ndarray (k,) or None
        With a control window: the chance that noise gives as clear a change as each source's
        ``power_changes``, anywhere.
    power_courses : ndarray (k, times of the whole trial) or None
        The same change at every time.
    """

    pseudo_z: Floats = field(repr=False)
    pseudo_t: Floats | None = field(repr=False)
    standard_errors: Floats = field(repr=False)
    p_values: Floats | None = None
    power_courses: Floats | None = field(default=None, repr=False)

    @cached_property
    def warning(self) -> str | None:
        """A change of power owes no account of the average."""
        return None if self.power_changes is not None else unexplained_cause(self)

    @property
    def moment_errors(self) -> Floats:
        """The standard error of each source's moment, in Am."""
        nearest = self.problem.sources.tree.query(self.positions)[1]
        return self.standard_errors[np.searchsorted(self.locations, nearest)]


@dataclass(frozen=True)
class Beamformer(Method):
    """The filter ``w = C^-1 l / (l' C^-1 l)``, at the orientation with the largest pseudo-Z.

    The moments are always the unit-gain output ``w'y``.

    Parameters
    ----------
    reg : float or "auto"
        Added to the diagonal of the whitened ``C``, as a share of its mean, as in MNE. The default
        is MNE's 0.05, or 1% of the largest eigenvalue if that is more: with less, a strong source
        between grid points cancels itself.
    statistic : str, optional
        What ``stc`` shows: ``"normalized"``, the output over its standard error; ``"unit_gain"``;
        ``"pseudo_z"``; or ``"pseudo_t"``. The default is the first, or the last with ``control``.
    control : (float, float), optional
        The control window of the pseudo-T, in seconds. The active one is ``tmin`` to ``tmax``.
        The sources are then the rises and falls of power that pass a permutation test.
    cutoff : float
        Orientations whose field is under this share of the location's strongest are left out.
        A nearly radial one would inflate the moments many times. Zero keeps all but silent ones.
    band : (float, float), optional
        The frequencies, in Hz, whose power is compared with the control window's.

    References
    ----------
    Van Veen et al. (1997).

    Robinson and Vrba (1998).

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> run = lab.run(lab.random_sources(1, 50, seed=0), trials=30, seed=0)
    >>> method = meg.methods.Beamformer()
    >>> result = meg.localize(run.epochs, run.forward, run.noise_cov, method)
    >>> bool(abs(result.positions[0] - run.positions[0]).max() < 0.015)
    True
    """

    name: ClassVar[str] = "beamformer"
    needs_trials: ClassVar[bool] = True

    reg: float | str = "auto"
    statistic: str | None = None
    control: tuple[float, float] | None = None
    cutoff: float = 0.2
    band: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.reg, str):
            as_choice(self.reg, "reg, if not a number,", ["auto"])
        else:
            as_number(self.reg, "reg")
        as_number(self.cutoff, "cutoff", 0, 0.99)
        if self.control is not None and as_floats(self.control, "`control`", 1).shape != (2,):
            raise InputError("`control` must be (start, stop), in seconds.")
        if self.control is None and (self._shown == "pseudo_t" or self.band is not None):
            raise InputError("The pseudo-T needs a control window; give `control` in seconds.")
        if self.band is not None:
            edges = as_floats(self.band, "`band`", 1)
            if edges.shape != (2,) or not 0 < edges[0] < edges[1]:
                raise InputError("`band` must be a low and a high frequency, in Hz.")

    @property
    def _shown(self) -> str:
        default = "normalized" if self.control is None else "pseudo_t"
        return as_choice(self.statistic or default, "statistic", STATISTICS)

    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        allowed = problem.sources.orientation_scale > 0
        changes, least = None, 0.0
        if self.control is None:
            covariance = active = trials.covariance(problem)[0]
        else:
            plain = power.on_the_sensors(problem)
            samples = self._paired_samples(plain, trials)
            least = power.loading(*samples)

            def beamform(gain: Floats, common: Floats) -> tuple[Floats, Floats]:
                inverse = self._inverse(common, problem, least)[0]
                return _filters(gain, allowed, inverse, self.cutoff)

            changes = power.real_changes(plain.gain, *samples, beamform)
            if self.band is None:
                (active, count), least = trials.covariance(problem), 0.0
                control, more = trials.window_covariance(problem, *self.control)
            else:
                problem, (count, more) = plain, (each.shape[2] for each in samples)
                active, control = power.over_the_noise(*samples)
            # One filter for both windows, so that their difference is of power and not of weights.
            covariance = (count * active + more * control) / (count + more)
        inverse, reg = self._inverse(covariance, problem, least)
        weights, directions = _filters(problem.gain, allowed, inverse, self.cutoff)
        noise = np.einsum("li,li->l", weights, weights)
        errors = np.sqrt(noise)
        noise[noise == 0] = np.inf
        pseudo_z = np.einsum("li,li->l", weights @ active, weights) / noise
        pseudo_t = None
        if self.control is not None:
            pseudo_t = np.einsum("li,li->l", weights @ (active - control), weights) / (2 * noise)

        courses = weights @ problem.data
        uncorrected = _moments(directions, courses)
        seen = np.flatnonzero(errors) if not errors.all() else slice(None)
        maps = {"pseudo_z": pseudo_z, "pseudo_t": pseudo_t}
        ranking = maps.get(self._shown, pseudo_t)
        if ranking is None:
            # Induced activity shows only in the trials' power, a weak response only in the average.
            evoked = np.vecdot(courses, courses)
            excess = _standardised(pseudo_z) + _standardised(evoked / noise)
            ranking = np.sqrt(np.maximum(excess, 1e-6 * pseudo_z))
        peaks = peaks_of(problem, ranking)
        details = {}
        if changes is not None:
            peaks = np.array([change.location for change in changes], int)
            details = self._describe(changes, plain, trials)

        def refit(gain: Floats, locations: Ints) -> Floats:
            weights, directions = _filters(gain, allowed[locations], inverse, self.cutoff)
            return _moments(directions, weights @ problem.data)

        def report(coef: Floats) -> Result:
            if (constant := maps.get(self._shown)) is not None:
                shown = np.repeat(constant[:, None], len(problem.times), axis=1)
            else:
                shown = courses
                if coef is not uncorrected:
                    shown = np.einsum("lo,lot->lt", directions, by_location(coef, problem))
                if self._shown == "normalized":
                    shown = shown / np.sqrt(noise)[:, None]
            result = BeamformerResult.from_map(
                problem,
                self.name,
                coef,
                ranking[:, None],
                # Each filter claims the whole field for itself, so their sum fits nothing.
                sensor_field=explained_field(problem, peaks, directions[peaks]),
                settings=asdict(self) | {"reg": reg, "statistic": self._shown},
                pseudo_z=pseudo_z[seen],
                pseudo_t=None if pseudo_t is None else pseudo_t[seen],
                standard_errors=errors[seen],
                unit=_UNITS[self._shown],
            )
            if changes is not None:
                result = result.with_peaks(peaks, **details)
            return replace(result, statistic=shown[seen])

        return MethodFit(problem, uncorrected, report, refit, selected=np.sort(peaks))

    def _paired_samples(self, problem: Problem, trials: Trials) -> tuple[Floats, Floats]:
        assert self.control is not None
        if trials.epochs is None or problem.measured.nave < power.FEWEST_TRIALS:
            raise InputError(
                f"A control window needs {power.FEWEST_TRIALS} or more single trials; pass Epochs."
            )
        return power.paired_samples(trials, problem, self.control, self.band)

    def _describe(
        self, changes: list[power.Change], problem: Problem, trials: Trials
    ) -> dict[str, Any]:
        assert self.control is not None
        weights = np.reshape([change.weights for change in changes], (-1, problem.rank))
        return {
            "power_changes": np.array([change.relative for change in changes]),
            "p_values": np.array([change.p for change in changes]),
            "power_courses": power.power_over_time(
                trials, problem, weights, self.band, self.control
            ),
        }

    def _inverse(self, covariance: Floats, problem: Problem, least: float) -> tuple[Floats, float]:
        values, vectors = np.linalg.eigh(covariance)
        mean = values.sum() / len(problem.kinds)
        if not mean > 0:
            raise InputError("The data covariance is zero; compute it from the trials.")
        reg = max(0.05, least, 0.01 * values[-1] / mean) if isinstance(self.reg, str) else self.reg
        values = values + reg * mean
        if values[0] <= 1e-12 * values[-1]:
            raise InputError(
                "The data covariance is singular; use more samples, or a reg above zero."
            )
        return (vectors / values) @ vectors.T, float(reg)


def _filters(gain: Floats, allowed: Bools, inverse: Floats, cutoff: float) -> tuple[Floats, Floats]:
    """Return unit-gain weights (locations, rank) and their unit orientations."""
    fields = gain.T.reshape(*allowed.shape, -1)
    filtered = (gain.T @ inverse).reshape(fields.shape)
    axes = visible_axes(fields, allowed, cutoff)
    power = axes.mT @ (fields @ filtered.mT) @ axes
    noise = axes.mT @ (filtered @ filtered.mT) @ axes
    # The best orientation is the leading generalised eigenvector of power against noise.
    values, vectors = np.linalg.eigh(noise)
    basis = vectors / np.sqrt(np.where(values > 1e-14 * values[:, -1:], values, np.inf))[:, None]
    leading = np.linalg.eigh(basis.mT @ power @ basis)[1][:, :, -1:]
    directions = (axes @ basis @ leading)[:, :, 0]
    # Its sign is arbitrary; as in MNE, it is taken along the last axis.
    lengths = np.copysign(np.linalg.norm(directions, axis=1), directions[:, -1])
    directions /= np.where(lengths == 0, np.inf, lengths)[:, None]
    weights = (directions[:, None] @ filtered)[:, 0]
    response = np.einsum("li,li->l", weights, (directions[:, None] @ fields)[:, 0])
    return weights / np.where(response == 0, np.inf, response)[:, None], directions


def _standardised(power: Floats) -> Floats:
    """In median absolute deviations, which most locations, being idle, decide."""
    centred = power - np.median(power)
    return centred / (np.median(np.abs(centred)) or 1.0)


def _moments(directions: Floats, courses: Floats) -> Floats:
    return (directions[:, :, None] * courses[:, None]).reshape(-1, courses.shape[1])
