"""Which samples show the noise and each channel's offset."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ..._checks import as_number
from ..._types import Floats
from ...exceptions import InputError
from .messages import Doubt

Interval: TypeAlias = tuple[float | None, float | None]
BaselineInterval: TypeAlias = Interval | str | None

MIN_BASELINE = 10  # samples; fewer say too little of the noise
_ENOUGH = 0.05  # seconds before a window, that beat a longer baseline which reaches into it
_OFFSET = 3.0  # times the spread; a smaller one is not worth the noise of a few samples' mean


@dataclass(frozen=True)
class Baseline:
    """Samples of a recording, and whether their mean has yet to be subtracted."""

    samples: slice
    subtracted: bool = False
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return self.samples.stop - self.samples.start

    @classmethod
    def of(
        cls,
        data: Floats,
        times: Floats,
        window: slice,
        stated: BaselineInterval,
        applied: Interval | None,
    ) -> Self:
        """Choose for ``data`` (channels, samples), which the interval ``applied`` has corrected."""
        if stated is None:
            return cls(slice(0, 0))
        if isinstance(stated, str) and stated == "auto":
            return cls._usual(data, times, window, applied)
        samples = time_window(times, *as_interval(stated, "baseline"), name="baseline")
        if samples.stop - samples.start < MIN_BASELINE:
            raise InputError(f"`baseline` must hold at least {MIN_BASELINE} samples; widen it.")
        notes: tuple[str, ...] = (f"The baseline was {_span(times, samples)}.",)
        if _overlap(samples, window) > (window.stop - window.start) / 2:
            overlap = "Most of the window lies in the baseline, so its activity counts as noise."
            notes += (Doubt(overlap),)
        return cls(samples, True, notes)

    @classmethod
    def _usual(cls, data: Floats, times: Floats, window: slice, applied: Interval | None) -> Self:
        """The header's baseline or the time before zero, less what the window takes of it."""
        usual = slice(0, int(np.sum(times < 0)))
        start, stop = (end or 0.0 for end in applied or (0.0, 0.0))
        if stop < 0:  # what follows may be anticipation, not noise
            usual = slice(0, int(np.sum(times <= stop)))
        elif start > max(times[0], 0):
            usual = slice(int(np.sum(times < start)), int(np.sum(times <= (stop or np.inf))))
        if (outside := _outside(usual, window, times)) is not None:
            note = f"The baseline was {_span(times, outside)}, outside the window."
            return cls(outside, True, (note,))
        count = usual.stop - usual.start
        if count in (0, len(times)):
            return cls(slice(0, 0))
        if count < MIN_BASELINE and not _has_offsets(data, usual):
            return cls(slice(0, 0))
        if applied is not None:
            return cls(usual)
        note = "The data had no baseline correction; the mean before time zero was removed."
        return cls(usual, True, (note,))

    def corrected(self, data: Floats) -> Floats:
        """Return data (..., samples) without their offsets."""
        if not self.subtracted:
            return data
        return data - data[..., self.samples].mean(axis=-1, keepdims=True)

    def noise(self, data: Floats) -> Floats:
        """Return the baseline of data (channels, samples) about its mean; none if it is short."""
        if self.length < MIN_BASELINE:
            return data[:, :0]
        return data[:, self.samples] - data[:, self.samples].mean(axis=1, keepdims=True)


def as_interval(value: Any, name: str) -> Interval:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise InputError(f"`{name}` must be a start and a stop in seconds, not {value!r}.")
    start, stop = (None if end is None else as_number(end, f"`{name}`", -1e9) for end in value)
    return start, stop


def time_window(
    times: Floats, tmin: float | None, tmax: float | None, name: str | None = None
) -> slice:
    """Return the samples nearest to ``tmin`` through ``tmax``; None is an end of the data."""
    start = times[0] if tmin is None else as_number(tmin, "`tmin`", -1e9)
    stop = times[-1] if tmax is None else as_number(tmax, "`tmax`", -1e9)
    slack = (times[1] - times[0]) / 2 if len(times) > 1 else 1e-9
    inside = np.flatnonzero((times > start - slack) & (times <= stop + slack))
    # An end far past the data is milliseconds given for seconds.
    reach = max(times[-1] - times[0], 1.0)
    if start > stop or not len(inside) or stop > times[-1] + reach or start < times[0] - reach:
        arguments = f"`{name}`" if name else "tmin and tmax"
        raise InputError(
            f"The {name or 'window'} {start:g} to {stop:g} s is empty or outside the data, which "
            f"run from {times[0]:.4g} to {times[-1]:.4g} s; give {arguments} in seconds."
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def _outside(usual: slice, window: slice, times: Floats) -> slice | None:
    """Where to look instead, if the window reaches into the usual baseline.

    A window that starts with the data and runs past the baseline is just "all of it".
    """
    if _overlap(usual, window) <= 1:
        return None
    before, ends_inside = slice(usual.start, window.start), window.stop <= usual.stop + 1
    if (count := before.stop - before.start) >= MIN_BASELINE:
        seconds = times[window.start] - times[usual.start]
        if ends_inside or seconds >= _ENOUGH or 2 * count >= usual.stop - usual.start:
            return before
    for after in (slice(window.stop, usual.stop), slice(window.stop, len(times))):
        if ends_inside and after.stop - after.start >= MIN_BASELINE:
            return after
    return None


def _has_offsets(data: Floats, samples: slice) -> bool:
    offsets = np.abs(data[:, samples].mean(axis=1))
    return bool(np.mean(offsets > _OFFSET * data.std(axis=1)) > 0.25)


def _overlap(first: slice, second: slice) -> int:
    return min(first.stop, second.stop) - max(first.start, second.start)


def _span(times: Floats, samples: slice) -> str:
    return f"{times[samples.start]:z.4g} to {times[samples.stop - 1]:z.4g} s"
