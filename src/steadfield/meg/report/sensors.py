"""The measured field beside the fitted one, over the head and over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.spatial.distance import cdist

from ..._types import Floats, Ints
from ..head.sensors import sensor_geometry
from ..result import Result
from .outline import head_centre
from .style import FAINT, FIELD, INK, MUTED, WIDTH

_KINDS = {
    "mag": ("MEG", "fT", 1e15),
    "grad": ("Planar gradiometers", "fT/cm", 1e13),
    "eeg": ("EEG", "\N{MICRO SIGN}V", 1e6),
}
_STAGES = ("measured", "fitted", "residual")
_AXIS = np.linspace(-1, 1, 72)
_PIXELS = np.stack(np.meshgrid(_AXIS, _AXIS), axis=-1).reshape(-1, 2)
_PITCH = 2.2  # between the centres of neighbouring maps, in their radii
_ROW = 3.1
_MOST_POINTS = 600  # along a trace
_MOST_VECTOR_POINTS = 40_000  # more make a large page; fewer are slow to turn into pixels


class _Layout:
    """Turns the values of one kind of channel into an image of the head from above."""

    def __init__(self, result: Result, rows: Ints, kind: str) -> None:
        names = [result.measured.ch_names[row] for row in rows]
        positions, normals = sensor_geometry(result.problem.forward["info"], names)
        offsets = positions - head_centre(result)
        outward = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
        facing = np.full(len(rows), float(kind == "eeg"))
        if kind == "mag":
            facing = np.sum(normals * outward, axis=1)
        # Channels at one site (a planar pair, an OPM's axes) give one value: the radial
        # field where most sites measure it, and otherwise the size of the vector.
        together = cdist(positions, positions) < 0.004
        sites = np.unique(np.argmax(together * (1 + np.abs(facing)), axis=1))
        self.signed = np.mean(np.abs(facing[sites]) > 0.5) > 0.5
        if self.signed:
            sites = sites[np.abs(facing[sites]) > 0.5]
        self._mixing = np.diag(np.sign(facing))[sites] if self.signed else together[sites]
        polar = np.arccos(outward[sites, 2])
        azimuth = np.arctan2(outward[sites, 1], outward[sites, 0])
        radii = 0.96 * polar / max(polar.max(), np.pi / 2)
        self.places = radii[:, None] * np.column_stack([np.cos(azimuth), np.sin(azimuth)])
        self._between, self._to_pixels = (
            cdist(self.places, self.places),
            cdist(_PIXELS, self.places),
        )
        gap = np.median(np.sort(self._between, axis=1)[:, 1]) if len(sites) > 1 else 0.1
        # Nothing is known far from every sensor, so the map fades out there.
        reach = self._to_pixels.min(axis=1).reshape(len(_AXIS), -1)
        self.opacity = np.clip(4 - 2 * reach / max(gap, 0.1), 0, 1)

    def images(self, values: Floats) -> Floats:
        """Interpolate (channels, maps) to (maps, rows, columns), with multiquadrics."""
        at_sites = self._mixing @ values if self.signed else np.sqrt(self._mixing @ values**2)
        kernel = np.hypot(self._between, 0.05) - 1e-3 * np.eye(len(at_sites))
        pixels = np.hypot(self._to_pixels, 0.05) @ np.linalg.solve(kernel, at_sites)
        return pixels.T.reshape(-1, len(_AXIS), len(_AXIS))


def maps_figure(result: Result) -> Figure:
    """Draw measured, fitted and residual maps at one or two peaks, for each kind of channel."""
    kinds, samples = _kinds(result), _telling_samples(result)
    lefts = (3 * _PITCH + 0.7) * np.arange(len(samples))
    width, height = 6 * _PITCH + 0.7, _ROW * len(kinds)
    figure = Figure(figsize=(WIDTH, WIDTH * height / width))
    panel = figure.add_axes((0, 0, 1, 1))
    panel.set_axis_off()
    for row, (kind, rows) in enumerate(kinds.items()):
        label, unit, factor = _KINDS[kind]
        layout, y = _Layout(result, rows, kind), -_ROW * row
        for left, sample in zip(lefts, samples, strict=True):
            values = np.column_stack([getattr(result, s).data[rows, sample] for s in _STAGES])
            images = layout.images(factor * values)
            limit = np.abs(images[:2] * layout.opacity).max() or 1.0
            span = "\N{PLUS-MINUS SIGN}" if layout.signed else "size, 0 to "
            title = f"{label} at {1000 * result.times[sample]:z.0f} ms"
            panel.text(left - 1, y + 1.32, title, size=9.5)
            scale = f"{span}{float(f'{limit:.2g}'):g} {unit}"
            panel.text(left + 2 * _PITCH + 1, y + 1.32, scale, ha="right", color=MUTED)
            dots = layout.places + np.array([left, y])
            panel.plot(*dots.T, ".", ms=1.6, mew=0, color=INK, alpha=0.5)
            for column, (stage, image) in enumerate(zip(_STAGES, images, strict=True)):
                _draw_map(panel, (left + column * _PITCH, y), image / limit, layout)
                panel.text(left + column * _PITCH, y - 1.25, stage, ha="center", color=MUTED)
    panel.set(xlim=(-_PITCH / 2, width - _PITCH / 2), ylim=(1.6 - height, 1.6))
    return figure


def residual_figure(result: Result) -> Figure:
    """Draw every channel over time, before and after the fit is taken away, on one scale."""
    kinds = _kinds(result)
    height = 1.6 * len(kinds) + 0.6
    figure = Figure(figsize=(WIDTH, height))
    margins = {"left": 0.07, "right": 0.985, "top": 1 - 0.28 / height, "bottom": 0.45 / height}
    panels = figure.subplots(
        len(kinds), 2, sharex=True, sharey="row", squeeze=False,
        gridspec_kw=margins | {"wspace": 0.06, "hspace": 0.32},
    )  # fmt: skip
    every = slice(None, None, len(result.times) // _MOST_POINTS + 1)
    times = 1000 * result.times[every]
    dense = len(times) * len(result.problem.kinds) > _MOST_VECTOR_POINTS
    for pair, (kind, rows) in zip(panels, kinds.items(), strict=True):
        label, unit, factor = _KINDS[kind]
        pair[0].set_ylabel(unit)
        for panel, stage in zip(pair, ("measured", "residual"), strict=True):
            values = factor * getattr(result, stage).data[rows, every]
            traces = np.stack(np.broadcast_arrays(times, values), axis=-1)
            panel.add_collection(
                LineCollection(list(traces), colors=INK, lw=0.4, alpha=0.3, rasterized=dense)
            )
            panel.set_title(f"{label}, {stage}")
            panel.autoscale_view()
    for panel in panels[-1]:
        panel.set_xlabel("time (ms)")
    return figure


def _kinds(result: Result) -> dict[str, Ints]:
    kinds = result.problem.kinds
    return {kind: np.flatnonzero(kinds == kind) for kind in _KINDS if kind in kinds}


def _telling_samples(result: Result) -> list[int]:
    """The strongest source's peak and the next at another time; failing those, the data's."""
    peaks = np.linalg.norm(result.moments, axis=1).argmax(axis=1)
    candidates = [*peaks, *np.argsort(-np.sum(result.problem.data**2, axis=0))]
    first = candidates[0]
    apart = [sample for sample in candidates if abs(sample - first) > len(result.times) / 8]
    return sorted([first, *apart[:1]])


def _draw_map(panel: Axes, centre: tuple[float, float], image: Floats, layout: _Layout) -> None:
    x, y = centre
    rim = Circle(centre, 1, fc="none", ec=FAINT, lw=1.2, zorder=3)
    panel.add_artist(rim)
    rgba = FIELD((image + 1) / 2, alpha=layout.opacity, bytes=True)
    extent = (x - 1, x + 1, y - 1, y + 1)
    panel.imshow(rgba, origin="lower", extent=extent, interpolation="none").set_clip_path(rim)
    known = np.ma.masked_where(layout.opacity < 0.5, image)
    levels = np.linspace(-0.9, 0.9, 10)
    panel.contour(
        x + _AXIS,
        y + _AXIS,
        known,
        levels,
        colors=INK,
        linewidths=0.4,
        alpha=0.3,
        linestyles="solid",
    ).set_clip_path(rim)
    panel.plot(
        x + np.array([-0.12, 0, 0.12]), y + np.array([0.995, 1.12, 0.995]), color=FAINT, lw=1.2
    )
