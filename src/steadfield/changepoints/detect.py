"""Change points without a model or a penalty to choose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_choice, as_count, as_floats, as_number
from .._types import Bools, Floats, Ints
from ..exceptions import InputError
from .changes import LEVEL, NOISE, Changes
from .channels import FEWEST_SAMPLES, Channels, as_gapped, exact_jumps, is_monotone, scale_channels
from .choice import Cut
from .fixed_count import with_count
from .partition import Cost, Series
from .result import Changepoints, SignalModel
from .season import find_seasons, seasonal_pattern
from .segmentation import Segmentation, segment
from .segments import observed_means, segment_means
from .threshold import Threshold

MODELS = ("auto", "level", "trend", "level+noise", "trend+noise")


def find_changepoints(
    y: ArrayLike,
    *,
    model: str = "auto",
    period: float | None = None,
    n_changes: int | None = None,
    penalty: float | None = None,
    min_size: int = 1,
    noise_sd: ArrayLike | None = None,
) -> Changepoints:
    """Find where the level, the slope or the noise of a signal changes.

    Minimises the weighted squared residuals from a level or a line in each segment, in units of
    the long-run noise variance, plus a penalty for each change. The model is chosen from the data.
    The noise may be autocorrelated, skewed, of uneven size and correlated between channels. A
    record that wanders has no noise level, and its changes are judged against its whole variance.

    Parameters
    ----------
    y : array of shape (samples,) or (samples, channels)
        Evenly spaced samples; NaN marks a gap. Channels share their change points, and each may
        have its own unit and offset.
    model : {"auto", "level", "trend", "level+noise", "trend+noise"}
        Fix what a segment is: a level or a straight line, in noise of one size or, with
        ``"+noise"``, of a size that may change too. Only ``"auto"`` looks for a season.
    period : float, optional
        The length of a season, in samples; 0 for none.
    n_changes : int, optional
        Return exactly this many changes of level or slope.
    penalty : float, optional
        What a change must gain, in units of ``noise_sd`` squared. For levels in one channel the
        default is ``1 + 2 sqrt(ln N) + 2 ln N``.
    min_size : int
        The fewest samples in a segment.
    noise_sd : float or array of shape (channels,), optional
        Take the noise to be white with this deviation, in the units of ``y``, and estimate nothing.
        Use it too to say how much movement still counts as none. ``"auto"`` then means levels.

    Returns
    -------
    Changepoints
        ``indices`` holds the first sample of each new segment, ``kinds`` what changed there,
        ``intervals`` where else it could be, and ``model`` what was chosen.

    References
    ----------
    Killick, Fearnhead and Eckley (2012), for the dynamic programme. The rest is ours.

    Examples
    --------
    >>> import numpy as np, steadfield as sf
    >>> y = np.repeat([0, 5], 50) + np.random.default_rng(0).normal(size=100)
    >>> found = sf.find_changepoints(y)
    >>> found.indices.tolist(), found.kinds
    ([50], ['level'])
    >>> print(found.model)
    levels, in nearly white noise
    """
    values, observed = as_gapped(y)
    n = len(values)
    table = values.reshape(n, -1)
    request = _Request.checked(table.shape, model, period, n_changes, penalty, min_size, noise_sd)
    channels = scale_channels(table, None if observed is None else observed.reshape(n, -1))
    searched, jumps, deviations = _sort_channels(channels, request)

    changes, season = Changes.of_kind(np.empty((0, 3), np.intp), LEVEL), None
    chosen = SignalModel()
    if searched:
        signal, seen = channels.signal, channels.observed
        if len(searched) < len(signal):
            signal, seen = signal[searched], None if seen is None else seen[searched]
        spans = channels.spans[searched]
        periods, pattern = _season(signal, seen, request)
        if pattern is not None:
            signal, season = signal - pattern, np.zeros(table.shape)
            season[:, searched] = pattern.T * spans
        given = None if request.noise_sd is None else request.noise_sd[searched] / spans
        found = _search(signal, seen, given, request)
        cut = found.cut
        deviations[searched] = np.sqrt(cut.cost.variance) * spans
        changes = Changes.of(cut)
        if request.n_changes is None:
            changes = changes.joined(Changes.of_kind(found.noise_changes, NOISE), min_size, n)
        shape = "trend" if cut.cost.sloped else "level"
        chosen = SignalModel(
            shape,
            tuple(periods),
            found.spread,
            found.heavy_tails,
            cut.correlation_time,
            cut.judged_against,
        )
    elif request.n_changes:
        raise InputError(f"y is constant or too short, so n_changes={n_changes} cannot be placed.")
    if len(jumps):
        exact = Changes.of_kind(np.repeat(jumps[:, None], 3, axis=1), LEVEL)
        changes = exact.joined(changes, min_size, n)
    if channels.observed is not None:
        changes = changes.after_gaps(np.logical_or.reduce(channels.observed), min_size)

    indices = changes.places[:, 0].copy()
    levels = (
        segment_means(table, indices)[0] if observed is None else observed_means(table, indices)
    )
    names = [str(name) for name in getattr(y, "columns", [])] or None
    labels = getattr(y, "index", None)
    return Changepoints(
        indices,
        levels[:, 0] if values.ndim == 1 else levels,
        deviations[0] if values.ndim == 1 else deviations,
        values,
        names,
        kinds=changes.kinds,
        intervals=changes.places[:, 1:],
        model=chosen,
        season=None if season is None else season.reshape(values.shape),
        times=labels if hasattr(labels, "dtype") else None,
    )


@dataclass(frozen=True)
class _Request:
    """The checked options of `find_changepoints`."""

    model: str
    period: float | None
    n_changes: int | None
    penalty: float | None
    min_size: int
    noise_sd: Floats | None

    @classmethod
    def checked(
        cls,
        shape: tuple[int, ...],
        model: str,
        period: float | None,
        n_changes: int | None,
        penalty: float | None,
        min_size: int,
        noise_sd: ArrayLike | None,
    ) -> "_Request":
        n, channels = shape
        model, min_size = as_choice(model, "model", MODELS), as_count(min_size, "min_size")
        if min_size > n:
            raise InputError(f"`min_size` is {min_size}, but there are only {n} samples; lower it.")
        if period is not None:
            period = as_number(period, "`period`")
            if period and not 2 <= period <= n / 2:
                raise InputError(
                    f"`period` is {period:g}; give it in samples, from 2 to half of the {n}, "
                    "or 0 for no season."
                )
        if n_changes is not None:
            n_changes = as_count(n_changes, "`n_changes`", 0)
            if penalty is not None:
                raise InputError("Pass `n_changes` or `penalty`, not both.")
        if penalty is not None:
            penalty = as_number(penalty, "`penalty`", above_low=True)
        given = None
        if noise_sd is not None:
            given = as_floats(noise_sd, "noise_sd", (0, 1))
            if given.size not in (1, channels) or given.min() <= 0:
                raise InputError(
                    f"noise_sd must be one number above 0, or one for each of {channels}."
                )
            if model.endswith("noise"):
                raise InputError(f"`noise_sd` fixes the noise, so `model` cannot be {model}.")
            given, model = np.broadcast_to(given, channels), model.replace("auto", "level")
        return cls(model, period, n_changes, penalty, min_size, given)

    @property
    def shapes(self) -> tuple[bool, ...]:
        """Whether segments are sloped, for each shape that is allowed."""
        return (False, True) if self.model == "auto" else (self.model.startswith("trend"),)

    @property
    def takes_every_jump(self) -> bool:
        unset = self.n_changes is None and self.penalty is None and not self.period
        return unset and self.min_size == 1


def _sort_channels(channels: Channels, request: _Request) -> tuple[list[int], Ints, Floats]:
    """The channels to search, the jumps of noise-free ones, and the noise of those not searched."""
    count, n = channels.signal.shape
    jumps, deviations = np.empty(0, np.intp), np.zeros(count)
    varying = [channel for channel in range(count) if channels.resolution[channel] < 1]
    if request.noise_sd is not None:
        return varying, jumps, deviations
    noisy: list[int] = []
    monotone: list[int] = []
    for channel in varying:
        row = channels.seen(channel)
        exact = exact_jumps(row, channels.resolution[channel]) if request.takes_every_jump else None
        if exact is not None:
            seen = channels.observed
            jumps = np.union1d(
                jumps, exact if seen is None else np.flatnonzero(seen[channel])[exact]
            )
        else:
            (monotone if count > 1 and is_monotone(row) else noisy).append(channel)
    if not noisy and not len(jumps):
        noisy = monotone
    deviations[monotone] = np.inf
    return noisy if n >= FEWEST_SAMPLES else [], jumps, deviations


def _season(
    signal: Floats, observed: Bools | None, request: _Request
) -> tuple[list[float], Floats | None]:
    if request.period:
        return [request.period], seasonal_pattern(signal, observed, request.period)[0]
    if request.period is None and request.model == "auto":
        return find_seasons(signal, observed)
    return [], None


def _search(
    signal: Floats, observed: Bools | None, noise_sd: Floats | None, request: _Request
) -> Segmentation:
    if noise_sd is None:
        weigh = request.model not in ("level", "trend")
        found = segment(signal, observed, request.shapes, weigh, request.min_size)
        cut, penalty = found.cut, request.penalty
    else:
        weights = None if observed is None else observed.astype(float)
        series, cost = Series(signal, weights), Cost(request.shapes[0], noise_sd**2)
        cut = Cut(series, cost, Threshold.independent(len(signal)), series.whole, "given noise")
        found, penalty = Segmentation(cut), request.penalty or cut.threshold(series.n, cost.sloped)
    cut.series.shortest = request.min_size
    if request.n_changes is not None:
        cut = cut._replace(points=with_count(cut.series, cut.cost, request.n_changes))
    elif penalty is not None:
        cut = cut._replace(points=cut.series.partition(cut.cost, penalty))
    return found._replace(cut=cut)
