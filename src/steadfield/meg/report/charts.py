"""Time courses, and the evidence for each number of sources."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from ..result import Result
from .style import FAINT, INK, MUTED, WIDTH, colour


def time_course_figure(result: Result, height: float = 2.7) -> Figure:
    """Draw the size of each source's moment, with its peak marked."""
    figure, panel = _chart(WIDTH, height)
    times = 1000 * result.times
    for index, size in enumerate(1e9 * np.linalg.norm(result.moments, axis=1)):
        peak, tint = size.argmax(), colour(index)
        panel.plot(times, size, "o-", markevery=[peak], ms=4, lw=1.6, c=tint, zorder=-index)
        above = offset_copy(panel.transData, figure, y=6, units="points")
        panel.text(
            times[peak],
            size[peak],
            str(index + 1),
            c=tint,
            ha="center",
            weight="bold",
            transform=above,
        )
    panel.set(xlabel="time (ms)", ylabel="moment (nAm)", ylim=(0, None))
    return figure


def artefact_figure(result: Result) -> Figure:
    """Draw the size of each artefact's map, in units of the noise."""
    figure, panel = _chart(WIDTH, 1.9)
    styles = cycle(["-", "--", ":", "-."])
    for artefact, style in zip(result.artefacts, styles, strict=False):
        size = np.sqrt(np.mean((artefact.pattern / result.response.units) ** 2))
        course = size * np.abs(artefact.course)
        panel.plot(1000 * result.times, course, style, c=INK, lw=1.4, label=artefact.region)
    panel.set(xlabel="time (ms)", ylabel="times the noise", ylim=(0, None))
    panel.legend(frameon=False)
    return figure


def evidence_figure(log_evidence: np.ndarray, chosen: int) -> Figure:
    """Draw how far each count's evidence falls short of the chosen one's."""
    figure, panel = _chart(WIDTH / 2.05, 2.6)
    counts = np.flatnonzero(np.isfinite(log_evidence))
    shortfall = log_evidence[counts] - log_evidence[counts].max()
    panel.plot(counts, shortfall, "o-", color=FAINT, mfc=MUTED, mec="w", ms=7)
    panel.plot(chosen, shortfall[counts == chosen], "o", color=colour(0), mec="w", ms=10)
    for count, value in zip(counts, shortfall, strict=True):
        text = "chosen" if count == chosen else f"{value:,.0f}".replace("-", "\N{MINUS SIGN}")
        panel.annotate(
            text, (count, value), (0, 9), textcoords="offset points", ha="center", color=INK
        )
    panel.set_yscale("symlog", linthresh=10)
    panel.set(xlabel="number of sources", ylabel="log evidence, less the best", xticks=counts)
    panel.set(xlim=(-0.5, counts[-1] + 0.5), ylim=(2 * min(shortfall.min(), -5), 6))
    panel.set_yticks([])
    panel.set_yticks([], minor=True)
    return figure


def _chart(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    box = (0.7 / width, 0.45 / height, 1 - 0.85 / width, 1 - 0.7 / height)
    return figure, figure.add_axes(box)
