"""Time courses, and the evidence for each number of sources."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from ..._types import Floats
from ..result import Result
from .style import CONDITION_COLOURS, FAINT, INK, MUTED, WIDTH, colour, signed

# A source's label; each condition's name, mean and margin; the spans in which they differ.
Panel = tuple[str, list[tuple[str, Floats, Floats | None]], list[tuple[float, float]]]


def time_course_figure(result: Result, height: float = 2.7) -> Figure:
    """Draw each source's signed course in the map's own unit, with its peak marked."""
    figure, panel = _chart(WIDTH, height)
    times, courses, bands = 1000 * result.times, result.map_courses, result.time_course_bands
    label = "moment (nAm)" if result.unit == "nAm" else result.unit
    if (power := getattr(result, "power_courses", None)) is not None:
        for span in (result.times[[0, -1]], (result.settings or {})["control"]):
            panel.axvspan(*(1000 * np.array(span)), color=FAINT, alpha=0.3, lw=0, zorder=-99)
        times, courses, label = (
            1000 * np.array(result.problem.all_times),
            100 * power,
            "power (% change)",
        )
    in_window = (times >= 1000 * result.times[0]) & (times <= 1000 * result.times[-1])
    panel.axhline(0, color=FAINT, lw=0.8, zorder=-50)
    for index, course in enumerate(courses):
        peak, tint = np.abs(course * in_window).argmax(), colour(index)
        panel.plot(times, course, "o-", markevery=[peak], ms=4, lw=1.6, c=tint, zorder=-index)
        if bands is not None:
            panel.fill_between(
                times, *(1e9 * bands[:, index]), color=tint, alpha=0.16, lw=0, zorder=-40
            )
        beside = offset_copy(
            panel.transData, figure, y=6 if course[peak] > 0 else -13, units="points"
        )
        panel.text(
            times[peak],
            course[peak],
            str(index + 1),
            c=tint,
            ha="center",
            weight="bold",
            transform=beside,
        )
    panel.set(xlabel="time (ms)", ylabel=label, ymargin=0.12)
    return figure


def conditions_figure(times: Floats, sources: list[Panel]) -> Figure:
    """Draw one chart for each source, with a line for each condition."""
    across = min(len(sources), 2 if len(sources) in (2, 4) else 3)
    rows = -(-len(sources) // across)
    figure = Figure(figsize=(WIDTH, 2.3 * rows + 0.4), layout="constrained")
    for index, (label, conditions, spans) in enumerate(sources):
        panel = figure.add_subplot(rows, across, index + 1)
        panel.axhline(0, color=FAINT, lw=0.8)
        for span in spans:
            panel.axvspan(*(1000 * np.array(span)), color=FAINT, alpha=0.45, lw=0)
        lines = []
        for (_, mean, margin), tint in zip(conditions, cycle(CONDITION_COLOURS), strict=False):
            lines += panel.plot(1000 * times, 1e9 * mean, c=tint, lw=1.4)
            if margin is not None:
                limits = 1e9 * (mean - margin), 1e9 * (mean + margin)
                panel.fill_between(1000 * times, *limits, color=tint, alpha=0.15, lw=0)
        panel.set_title(
            f"{index + 1}  {label}", color=colour(index), weight="bold", parse_math=False
        )
        panel.set(xlabel="time (ms)", ylabel="moment (nAm)" * (index % across == 0))
        if index == 0:
            names = [name for name, _, _ in conditions]
            legend = figure.legend(lines, names, loc="outside upper left", ncols=6, frameon=False)
            for text in legend.get_texts():  # users' names stay text
                text.set_parse_math(False)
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
        text = "chosen" if count == chosen else signed(value, ".1f" if value > -10 else ",.0f")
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
