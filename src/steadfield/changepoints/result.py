"""What `find_changepoints` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import as_floats
from .._types import Floats, Ints
from ..exceptions import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 8


@dataclass(frozen=True, eq=False)
class Changepoints:
    """A signal cut into segments of constant level.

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
    """

    indices: Ints
    levels: Floats
    noise_sd: Any
    signal: Floats = field(repr=False)
    names: list[str] | None = None

    @property
    def fitted(self) -> Floats:
        """Each sample's level."""
        sizes = np.diff(self.indices, prepend=0, append=len(self.signal))
        return np.repeat(self.levels, sizes, axis=0)

    def plot(self, times: ArrayLike | None = None, label: str = "Sample") -> "Figure":
        """Draw the data, levels and changes against ``times``, for the eight that change most."""
        import matplotlib.pyplot as plt

        n = len(self.signal)
        x = np.arange(n) if times is None else as_floats(times, "times", 1)
        if len(x) != n:
            raise InputError(f"times has {len(x)} values; pass one for each of the {n} samples.")
        signal, fitted = self.signal.reshape(n, -1), self.fitted.reshape(n, -1)
        explained = fitted.std(axis=0) / np.maximum(signal.std(axis=0), np.finfo(float).tiny)
        shown = np.sort(np.argsort(-explained, kind="stable")[:_MOST_PANELS])
        figure, axes = plt.subplots(
            len(shown),
            sharex=True,
            squeeze=False,
            figsize=(9, 1.8 + 1.1 * len(shown)),
            layout="constrained",
        )
        for panel, channel in zip(axes[:, 0], shown, strict=True):
            panel.plot(x, signal[:, channel], ".-" if n < 300 else "-", color="0.6", linewidth=0.7)
            panel.plot(x, fitted[:, channel], drawstyle="steps-post", color="C0", linewidth=1.8)
            across = panel.get_xaxis_transform()
            panel.vlines(x[self.indices], 0, 1, "C3", ":", linewidth=0.8, transform=across)
            unnamed = f"Channel {channel}" if signal.shape[1] > 1 else ""
            panel.set_ylabel(self.names[channel] if self.names else unnamed, parse_math=False)
        axes[-1, 0].set_xlabel(label, parse_math=False)
        axes[0, 0].set_title(f"Change points: {len(self.indices)}", loc="left")
        return figure
