"""What `find_changepoints` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import Floats, Ints
from .segments import observed_means

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class SignalModel:
    """The model that the changes were found under. ``str`` gives it in words.

    Attributes
    ----------
    shape : {"level", "trend"}
        What a segment is.
    periods : tuple of float
        The lengths of up to two seasons, in samples; ``period`` is the first, or None.
    spread : {"constant", "follows the level", "changes"}
        The size of the noise.
    heavy_tails : bool
        Whether the noise is skewed or has many outliers, and was clipped for the search.
    correlation_time : float
        Of the noise, in samples; 1 if it is white.
    judged_against : {"noise", "given noise", "slow noise", "variance"}
        What changes were judged against. ``"variance"`` is that of the whole record, which
        wanders: its changes are the large ones, and no false-alarm rate applies.
    """

    shape: str = "level"
    periods: tuple[float, ...] = ()
    spread: str = "constant"
    heavy_tails: bool = False
    correlation_time: float = 1.0
    judged_against: str = "noise"

    @property
    def period(self) -> float | None:
        """The length of the first season, in samples; None without one."""
        return self.periods[0] if self.periods else None

    def __str__(self) -> str:
        words = "levels" if self.shape == "level" else "straight lines"
        if self.periods:
            seasons = "a season" if len(self.periods) == 1 else "seasons"
            words += f" and {seasons} of {' and '.join(f'{p:.5g}' for p in self.periods)} samples"
        if self.judged_against == "variance":
            return f"{words}; the record wanders, so only large changes count"
        if self.judged_against == "given noise":
            return f"{words}, in white noise of the given size"
        traits = ["heavy-tailed"] * self.heavy_tails
        traits += ["autocorrelated"] * (self.correlation_time > 2)
        size = "" if self.spread == "constant" else f" whose size {self.spread}"
        return f"{words}, in {', '.join(traits) or 'nearly white'} noise{size}"


@dataclass(frozen=True, eq=False)
class Changepoints:
    """A signal cut into segments.

    Attributes
    ----------
    indices : ndarray of shape (changes,)
        The first sample of each new segment, counted from 0.
    levels : ndarray of shape (changes + 1,) or (changes + 1, channels)
        The mean of each segment.
    noise_sd : float or ndarray of shape (channels,)
        The long-run deviation that changes were judged against: 0 for a noise-free channel, and
        infinite for one that only rises or only falls, which takes no part.
    signal : ndarray
        The data.
    names : list of str or None
        The channels' names, if the data had any.
    kinds : list of str
        What changed: "level", "slope", "noise", or several, as in "level and slope".
    intervals : ndarray of shape (changes, 2)
        The first and last index of a 95% interval for each change, given the others.
    model : SignalModel
        What was chosen, or fixed.
    season : ndarray shaped like the data, or None
        The repeating part.
    times : pandas.Index or None
        The index of the data, if they had one.
    """

    indices: Ints
    levels: Floats
    noise_sd: Any
    signal: Floats = field(repr=False)
    names: list[str] | None = None
    kinds: list[str] = field(kw_only=True)
    intervals: Ints = field(kw_only=True)
    model: SignalModel = field(kw_only=True)
    season: Floats | None = field(kw_only=True, repr=False)
    times: Any = field(kw_only=True, repr=False)

    @property
    def fitted(self) -> Floats:
        """Each sample's level: the mean of its segment."""
        return self._per_sample(self.levels)

    @property
    def trend(self) -> Floats:
        """Each sample on its segment's level or line, fitted to the data less the season."""
        return self._lines[0]

    @property
    def slopes(self) -> Floats:
        """Each segment's rise per sample, shaped like ``levels``; 0 if segments are levels."""
        return self._lines[1]

    @property
    def spreads(self) -> Floats:
        """The root mean square of each segment's residuals, shaped like ``levels``."""
        return np.sqrt(self._means(np.square(self._adjusted - self.trend)))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each change: its sample, kind and interval, also as times if there are any."""
        import pandas as pd

        first, last = self.intervals.T
        columns = {"sample": self.indices, "kind": self.kinds, "earliest": first, "latest": last}
        if self.times is not None and not self.times.equals(pd.RangeIndex(len(self.signal))):
            places = {"time": self.indices, "earliest_time": first, "latest_time": last}
            columns |= {name: self.times[rows] for name, rows in places.items()}
        return pd.DataFrame(columns)

    def plot(self, times: ArrayLike | None = None, label: str | None = None) -> "Figure":
        """Draw the data, the model and the changes, for the eight channels that change most.

        Parameters
        ----------
        times : array of numbers or dates, optional
            One for each sample. By default the dates that index the data, or else the sample.
        label : str, optional
            For the time axis.
        """
        from .plotting import plot_changes

        return plot_changes(self, times, label)

    @property
    def _adjusted(self) -> Floats:
        return self.signal if self.season is None else self.signal - self.season

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        data = self._adjusted
        centres = self._per_sample(self._means(data))
        if self.model.shape == "level":
            return centres, np.zeros_like(self.levels)
        time = (np.arange(len(data)) + np.zeros(data.shape).T).T
        time -= self._per_sample(self._means(np.where(np.isnan(data), np.nan, time)))
        spread = self._means(np.where(np.isnan(data), np.nan, time**2))
        slopes = self._means(time * (data - centres)) / np.maximum(spread, 1e-300)
        return centres + self._per_sample(slopes) * time, slopes

    def _per_sample(self, values: Floats) -> Floats:
        return np.repeat(values, np.diff(self.indices, prepend=0, append=len(self.signal)), axis=0)

    def _means(self, values: Floats) -> Floats:
        return observed_means(values, self.indices)
