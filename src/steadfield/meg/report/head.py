"""Sources in three views of the head."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy import ndimage
from scipy.spatial.distance import cdist

from ..._types import Bools, Floats
from ..result import Result
from ..result.places import CHI2_95
from .outline import SCALP, SKULL, head_scale, silhouette
from .slices import map_key, peak_map
from .style import FAINT, INK, MUTED, WIDTH, colour

_PIXEL = 1.5  # mm
_BADGE_OFFSETS = 16 * np.array([(np.cos(a), np.sin(a)) for a in np.arange(3, 11) * np.pi / 4])
_ARROW = 15  # mm, for a moment that lies in the plane of the view


@dataclass(frozen=True)
class _View:
    title: str
    axes: tuple[int, int]
    ends: tuple[str, str]

    @property
    def depth(self) -> int:
        return 3 - sum(self.axes)


_VIEWS = (
    _View("From behind", (0, 2), ("left", "right")),
    _View("From the right", (1, 2), ("back", "front")),
    _View("From above", (0, 1), ("left", "right")),
)


def head_figure(result: Result, truth: Floats | None = None, *, slices: bool = False) -> Figure:
    """Draw point sources with their regions, or a map: its maxima along each line of sight.

    With ``slices`` a map is cut through its strongest peak instead.
    """
    scale = head_scale(result)
    grid = 1000 * result.problem.sources.positions
    low, high = grid.min(axis=0) - 12, grid.max(axis=0) + 12
    if scale is not None:
        low = np.minimum(low, scale * np.array([-98, -100, -45]))
        high = np.maximum(high, scale * np.array([98, 128, 158]))
    size = high - low
    widths = np.array([size[view.axes[0]] for view in _VIEWS])
    height = max(size[1:])
    figure = Figure(figsize=(WIDTH, 0.96 * WIDTH * height / widths.sum() + 0.55))
    margins = {
        "left": 0,
        "right": 1 if has_regions(result) else 0.945,
        "bottom": 0.07,
        "top": 0.92,
        "wspace": 0.04,
    }
    panels = figure.subplots(1, 3, width_ratios=list(widths), gridspec_kw=margins)
    for panel, view in zip(panels, _VIEWS, strict=True):
        across, up = view.axes
        panel.set(xlim=(low[across], high[across]), ylim=(low[up], high[up]), aspect="equal")
        panel.set_axis_off()
        title = _draw_result(panel, view, result, slices)
        if scale is None:
            panel.plot(
                *grid[:: len(grid) // 3000 + 1, view.axes].T, ".", ms=2, color=FAINT, zorder=0
            )
        else:
            for surface, fill in ((SCALP, "#f3f5f7"), (SKULL, "#ffffff")):
                outline = silhouette(result, surface, view.axes)
                [shape] = panel.fill(*outline.T, fc=fill, ec=FAINT, lw=1, zorder=0)
            for image in panel.images:  # a map's blur stays inside the skull
                image.set_clip_path(shape)
        if truth is not None:
            panel.plot(*(1000 * truth[:, view.axes]).T, "+", color=INK, ms=6, mew=0.9, zorder=6)
        _label(figure, panel, view, title)
    if len(result.positions) and not has_regions(result):
        bar = figure.add_axes((0.985, 0.2, 0.008, 0.6))
        figure.colorbar(map_key(result), bar, ticklocation="left")
        bar.set_title(result.unit, loc="right", size=8, color=MUTED)
        bar.tick_params(labelsize=7.5, length=0)
        bar.spines[:].set_visible(False)
    start = low[[0, 2]] + (4, size[2] - 8)
    panels[0].plot([start[0], start[0] + 20], [start[1]] * 2, color=MUTED, lw=1.5)
    panels[0].text(start[0] + 10, start[1] - 3, "20 mm", ha="center", va="top", color=MUTED, size=8)
    return figure


def has_regions(result: Result) -> bool:
    """Whether the result is a few point sources, as opposed to a map and its peaks."""
    return result.selection is not None


def _draw_result(panel: Axes, view: _View, result: Result, slices: bool) -> str:
    """Draw the sources or the map, and return the panel's title."""
    positions = 1000 * result.positions
    if has_regions(result):
        tips = [_draw_region(panel, view, result, index) for index in range(len(positions))]
        _draw_numbers(panel, positions[:, view.axes], tips)
        return view.title
    if not len(positions):
        return view.title
    level = positions[0, view.depth] if slices else None
    _draw_map(panel, view, result, level)
    for index, inside in enumerate(_shown(positions, view, result, level)):
        fill, edge = (colour(index), "w") if inside else ("none", colour(index))
        panel.plot(*positions[index, view.axes], "o", ms=4.5, mfc=fill, mec=edge, mew=0.8)
    _draw_numbers(panel, positions[:, view.axes], [])
    return (
        view.title
        if level is None
        else f"{'xyz'[view.depth]} = {round(level)} mm".replace("-", "\N{MINUS SIGN}")
    )


def _draw_region(panel: Axes, view: _View, result: Result, index: int) -> Floats:
    """Draw a source and its region, and return the tip of its direction line."""
    centre, tint = 1000 * result.positions[index, view.axes], colour(index)
    # The shadow of an ellipsoid is the ellipse of the covariance's block.
    variances, directions = np.linalg.eigh(result.position_cov[index][np.ix_(view.axes, view.axes)])
    width, height = 2000 * np.sqrt(CHI2_95 * variances.clip(0))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    panel.add_artist(
        Ellipse(tuple(centre), width, height, angle=angle, fc=f"{tint}40", ec=tint, lw=0.9)
    )
    moment = result.moments[index]
    peak = moment[:, np.linalg.norm(moment, axis=0).argmax()]
    tip = centre + _ARROW * peak[list(view.axes)] / np.linalg.norm(peak)
    panel.plot(*np.transpose([centre, tip]), "o-", markevery=[0], ms=3.5, lw=1.3, color=tint)
    return tip


def _draw_numbers(panel: Axes, places: Floats, obstacles: list[Floats]) -> None:
    """Put each source's number on the first side of it that has room."""
    taken = [*places, *obstacles]
    for index, place in enumerate(places):
        room = cdist(place + _BADGE_OFFSETS, taken).min(axis=1).clip(max=15)
        taken.append(place + _BADGE_OFFSETS[room.argmax()])
        badge = {"boxstyle": "circle,pad=0.22", "fc": colour(index), "ec": "w", "lw": 0.8}
        x, y = taken[-1]
        panel.text(
            x, y, str(index + 1), c="w", weight="bold", size=8, ha="center", va="center", bbox=badge
        )


def _slab(result: Result) -> float:
    """Half the thickness of a slice, in mm: enough to leave no hole in a tilted grid."""
    return max(750 * result.problem.sources.spacing, 4.0)


def _shown(places: Floats, view: _View, result: Result, level: float | None) -> Bools:
    if level is None:
        return np.full(len(places), True)
    return np.abs(places[:, view.depth] - level) < _slab(result)


def _draw_map(panel: Axes, view: _View, result: Result, level: float | None) -> None:
    places = 1000 * result.problem.sources.positions[result.locations]
    values = peak_map(result)
    shown = _shown(places, view, result, level)
    corner = np.array([panel.get_xlim()[0], panel.get_ylim()[0]])
    far = np.array([panel.get_xlim()[1], panel.get_ylim()[1]])
    rises, falls = np.zeros((2, *np.ceil((far - corner) / _PIXEL).astype(int)))
    pixels = tuple(((places[shown][:, view.axes] - corner) / _PIXEL).astype(int).T)
    np.maximum.at(rises, pixels, values[shown])
    np.maximum.at(falls, pixels, -values[shown])
    radius = _slab(result) / _PIXEL
    steps = np.arange(-int(radius), int(radius) + 1)
    disc = np.hypot(*np.meshgrid(steps, steps)) <= radius
    rises, falls = (ndimage.grey_dilation(each, footprint=disc) for each in (rises, falls))
    image = ndimage.gaussian_filter(np.where(rises >= falls, rises, -falls), radius / 4)
    extent = np.column_stack([corner, corner + _PIXEL * np.array(image.shape)]).ravel()
    rgba = map_key(result).to_rgba(image.T, bytes=True)
    panel.imshow(rgba, origin="lower", extent=tuple(extent), interpolation="none", zorder=1)


def _label(figure: Figure, panel: Axes, view: _View, title: str) -> None:
    box = panel.get_position(original=True)
    figure.text((box.x0 + box.x1) / 2, 0.95, title, ha="center", size=9.5)
    sides = f"{view.ends[0]}  \N{LEFT RIGHT ARROW}  {view.ends[1]}"
    figure.text((box.x0 + box.x1) / 2, 0.02, sides, ha="center", color=MUTED, size=8.5)
