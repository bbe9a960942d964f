"""The last fit: every block at once, under the levels of error that the data show."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ...._types import Bools, Floats
from . import constants
from .blocks import Extents
from .fit import AnyFit, Fit, climbed
from .point import Point
from .state import Maps

_ROUNDS = 3
_SAME_LEVELS = 0.05  # relative
_SETTLED = 1e-5  # deviance
_ANCHORINGS = 2
_ANCHOR_REACH = 0.002  # metres


def refined(fit: AnyFit) -> AnyFit:
    if not fit.state.dipoles:
        return fit
    fit = fit.each(_gains_or_rough)
    for _ in range(_ROUNDS):
        before, fit = fit.levels, climbed(fit.each(_with_likeliest_levels), 2)
        if np.allclose(fit.levels, before, rtol=_SAME_LEVELS, atol=0):
            break
    fit = _with_extents(climbed(fit, 6))
    # The last small steps hardly move the gains, which are most of the work.
    fit = climbed(fit.each(lambda each: Fit(each.point)), 6, _SETTLED)
    fit = fit.each(lambda each: Fit(each.point, fine=True))
    return fit if fit.model.problem.bem is None else _made_exact(fit)


def _plain(fit: Fit) -> Fit:
    """Levels are the errors' true sizes, so they are learned with no allowance for lumps."""
    return fit.under(replace(fit.misfit, lumpy=False))


def _gains_or_rough(fit: Fit) -> Fit:
    """Start from wrong MEG gains if the rough misfit follows the field as theirs would."""
    misfit, stated = fit.misfit.learned(*fit.residual_at_mode()), fit.state.gain_level
    rough = Fit(Point(fit.point.maps, misfit), fine=True)
    if stated == 0 or not fit.model.fields.meg.any():
        return rough
    plain = _plain(rough.under(misfit.smoother()))
    part = np.arange(len(plain.descent))[plain.slices["gains"]][fit.model.fields.meg]
    variances, axes = np.linalg.eigh(plain.covariance[np.ix_(part, part)])
    pull = plain.covariance[part] @ plain.descent @ axes / variances
    level = _likeliest_gain_level((1 / variances - 1).clip(0) / stated**2, pull / stated, stated)
    if level == stated:
        return rough
    state = replace(fit.state, gain_level=level)
    gains = Fit(Point(Maps(fit.model, state), replace(plain.misfit, lumpy=True)), fine=True)
    return max(rough, gains, key=lambda start: _plain(start).log_evidence())


def _likeliest_gain_level(information: Floats, pull: Floats, stated: float) -> float:
    """The gains' spread with the highest evidence, on the axes of their information."""
    levels = np.geomspace(stated, max(stated, constants.MOST_GAIN), 30)[:, None]
    evidence = pull**2 / (information + levels**-2) - np.log1p(information * levels**2)
    return float(levels[evidence.sum(axis=1).argmax(), 0])


def _with_likeliest_levels(fit: Fit) -> Fit:
    """MacKay's rule: a variance is a sum of squares over the degrees of freedom behind it."""
    state, plain, meg = fit.state, _plain(fit), fit.model.fields.meg
    if "gains" in plain.slices:
        values, seen = plain.at_mode("gains")
        level = state.gain_level * np.sqrt(values**2 @ meg / max(seen @ meg, 1e-9))
        level = max(fit.model.problem.error.gain, min(level, constants.MOST_GAIN))
        state = replace(state, gain_level=level)
    if "pose" in plain.slices and not fit.model.fields.is_sphere:
        (values, seen), trust = plain.at_mode("pose"), constants.POSE_TRUST
        level = np.sqrt((state.pose_level**2 * values @ values + trust) / (seen.sum() + trust))
        state = replace(state, pose_level=float(np.clip(level, 1, constants.MOST_POSE)))
    misfit = fit.misfit.learned(*plain.residual_at_mode())
    if not meg.any():  # electrodes are too few to show that the head model is better than usual
        misfit = misfit.at_least_typical()
    if misfit.is_rough:
        misfit = misfit.reprofiled(fit.point.residual)
    point = Point(Maps(fit.model, state), misfit)
    return Fit(Point(point.maps, misfit.along(point.denoised_courses())), fine=True)


def exact_pose_step(fit: AnyFit) -> Floats:
    """Return the step towards an exact pose, times the posterior probability of one.

    The data say little about the pose, so much of its estimate is noise, which moves every source.
    """
    if "pose" not in fit.slices:
        return np.zeros(len(fit.descent))
    part = fit.slices["pose"]
    pose = next(block.values for block in fit.blocks if block.name == "pose")
    covariance = fit.covariance[part, part]
    pull = np.linalg.solve(covariance, pose)
    # The Savage-Dickey ratio: the posterior's density at an exact pose over the prior's.
    log_ratio = -(pose @ pull + np.linalg.slogdet(covariance)[1]) / 2
    return -expit(log_ratio + np.log(constants.EXACT_POSE_ODDS)) * fit.covariance[:, part] @ pull


def _with_extents(fit: AnyFit) -> AnyFit:
    """Give a radius to each dipole whose evidence is higher as a patch."""
    if not fit.model.movable:
        return fit

    def with_patches(patches: Bools) -> AnyFit:
        spreads = 1e-6 * constants.EXTENT**2 * patches
        return fit.each(lambda each: _with_dipoles(each, "spread", spreads.tolist()))

    trial = with_patches(np.ones(len(fit.state.dipoles), bool))
    part = trial.slices[Extents.name]
    means, variances = (trial.covariance @ trial.descent)[part], np.diag(trial.covariance)[part]
    # The Savage-Dickey ratio: the prior's density at a point over the posterior's.
    log_odds = (means.clip(0) ** 2 / variances + np.log(variances)) / 2 + constants.EXTENT_ODDS
    if log_odds.max() < 0:
        return fit
    return climbed(climbed(with_patches(log_odds > 0)).each(_with_likeliest_levels))


def _made_exact(fit: AnyFit) -> AnyFit:
    """Refit with the conductor's own fields, again if that moves a source far."""
    for _ in range(_ANCHORINGS):
        start = fit.state.positions
        fit = climbed(fit.each(_anchored))
        if np.abs(fit.state.positions - start).max() < _ANCHOR_REACH:
            break
    return fit


def _anchored(fit: Fit) -> Fit:
    model, positions = fit.model, fit.state.positions
    if model.problem.bem is None:
        return fit
    interpolants = [model.fields.interpolant(position) for position in positions]
    pose = model.pose_root @ fit.state.pose
    exact = model.fields.anchored(interpolants, positions, pose, model.problem.bem)
    return _with_dipoles(fit, "interpolant", exact)


def _with_dipoles(fit: Fit, attribute: str, values: list) -> Fit:
    pairs = zip(fit.state.dipoles, values, strict=True)
    dipoles = tuple(replace(dipole, **{attribute: value}) for dipole, value in pairs)
    return Fit(Point(Maps(fit.model, replace(fit.state, dipoles=dipoles)), fit.misfit), fine=True)
