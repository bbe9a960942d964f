"""The picture of a segmentation."""

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._checks import as_floats
from .._types import Floats
from ..exceptions import InputError

if TYPE_CHECKING:
    from .result import Changepoints

_MOST_PANELS = 8
_MOST_LABELS = 12
_MOST_BANDS = 2000  # points along the band of the noise, which draws slowly


def plot_changes(found: "Changepoints", times: ArrayLike | None, label: str | None) -> Figure:
    """See `Changepoints.plot`."""
    n = len(found.signal)
    if times is None and isinstance(found.times, pd.DatetimeIndex | pd.PeriodIndex):
        times = found.times
    x, are_dates = (np.arange(float(n)), False) if times is None else _as_axis(times)
    if len(x) != n:
        raise InputError(f"times has {len(x)} values; pass one for each of the {n} samples.")
    signal, trend = found.signal.reshape(n, -1), found.trend.reshape(n, -1)
    explained = np.nanstd(trend, axis=0) / np.maximum(np.nanstd(signal, axis=0), 1e-300)
    shown = np.sort(np.argsort(-explained, kind="stable")[:_MOST_PANELS])
    size = (9, 2.2 + 1.1 * len(shown))
    figure, axes = plt.subplots(
        len(shown), sharex=True, squeeze=False, figsize=size, layout="constrained"
    )
    for panel, channel in zip(axes[:, 0], shown, strict=True):
        _draw_channel(panel, found, x, channel)
        unnamed = f"Channel {channel}" if signal.shape[1] > 1 else ""
        panel.set_ylabel(found.names[channel] if found.names else unnamed, parse_math=False)
    top, bottom = axes[0, 0], axes[-1, 0]
    if len(found.indices) <= _MOST_LABELS:
        for index, kind in zip(found.indices, found.kinds, strict=True):
            place = {"xycoords": top.get_xaxis_transform(), "textcoords": "offset points"}
            style = {"rotation": 90, "va": "top", "color": "C3", "fontsize": 8}
            top.annotate(kind, (x[index], 1), (2, -3), **place, **style)
    if are_dates:
        bottom.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        bottom.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    bottom.set_xlabel(label or ("Sample" if times is None else "Time"), parse_math=False)
    title = f"Change points: {len(found.indices)}\nModel: {found.model}"
    top.set_title(title, loc="left", fontsize=10, pad=14)
    return figure


def _as_axis(times: ArrayLike) -> tuple[Floats, bool]:
    """Numbers as they are, and dates as Matplotlib's days, on their own clock."""
    if np.ndim(times) != 1 or np.asarray(times).dtype.kind in "biuf":
        return as_floats(times, "times", 1), False
    index = pd.Index(times)
    if isinstance(index, pd.TimedeltaIndex):
        return as_floats(index.total_seconds(), "times", 1), False
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    try:
        stamps = pd.to_datetime(index, format="ISO8601").tz_localize(None)
    except (TypeError, ValueError) as error:
        raise InputError("times must be numbers, dates, or text like 2024-12-31.") from error
    return as_floats(dates.date2num(stamps.to_numpy()), "times", 1), True


def _draw_channel(panel: Axes, found: "Changepoints", x: Floats, channel: int) -> None:
    n, indices = len(x), found.indices
    signal, trend = (values.reshape(n, -1)[:, channel] for values in (found.signal, found.trend))
    panel.plot(x, signal, ".-" if n < 300 else "-", color="0.6", linewidth=0.7, markersize=4)
    steps = "steps-post" if found.model.shape == "level" else "default"
    panel.plot(x, trend, drawstyle=steps, color="C0", linewidth=1.8, zorder=3)
    if found.season is not None:
        panel.plot(x, trend + found.season.reshape(n, -1)[:, channel], color="C0", linewidth=0.5)
    if found.model.spread != "constant" and len(indices):
        rows = np.unique([*range(0, n, n // _MOST_BANDS + 1), *indices - 1, *indices, n - 1])
        spreads = found.spreads.reshape(len(indices) + 1, -1)[:, channel]
        band = 2 * spreads[np.searchsorted(indices, rows, "right")]
        low, high = trend[rows] - band, trend[rows] + band
        panel.fill_between(x[rows], low, high, color="C0", alpha=0.15, linewidth=0)
    across = panel.get_xaxis_transform()
    panel.vlines(x[indices], 0, 1, "C3", ":", linewidth=0.8, transform=across)
    spans = [(x[first], x[last] - x[first]) for first, last in found.intervals if last > first]
    panel.broken_barh(spans, (0, 1), color="C3", alpha=0.12, linewidth=0, transform=across)
