"""Sources, their regions and maps on slices of an MRI, in MNI space.

Only what lies inside the inner skull is drawn, so a picture never shows a face.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from mne.transforms import apply_trans
from scipy.spatial import ConvexHull

from ..._types import Bools, Floats
from ..head.anatomy import Anatomy
from ..head.template_head import template_surfaces
from ..head.volumes import Volume, template_t1
from ..result import Result
from ..result.places import CHI2_95
from .style import FIELD, HEAT, WIDTH, colour, signed

MOST_SHOWN = 8
_PIXEL = 1.25  # mm
_LIMITS = np.array([[-80, 80], [-114, 82], [-66, 90]])  # mm, around a brain
_CUTS = ((1, 2), (0, 2), (0, 1))  # the axes across and up each slice
_GAP = 14  # mm between two sources in a row


@dataclass(frozen=True, eq=False)
class Brain:
    t1: Volume
    hull: Floats  # the planes that bound the inner skull

    @classmethod
    def of(cls, anatomy: Anatomy | None = None) -> "Brain":
        if anatomy is None:
            return cls(template_t1(), ConvexHull(template_surfaces(1, 162)[0]["rr"]).equations)
        # Every fourth vertex leaves the hull just inside the skull.
        return cls(anatomy.t1, ConvexHull(anatomy.inner_skull[::4]).equations)

    def cut(self, axes: tuple[int, int], level: float) -> tuple[Floats, Floats, Bools]:
        """The slice's points (rows, columns, 3) in metres, its greys, and what is inside."""
        across, up = (
            np.arange(_LIMITS[axis, 0], _LIMITS[axis, 1], _PIXEL) + _PIXEL / 2 for axis in axes
        )
        points = np.full((len(up), len(across), 3), level)
        points[..., axes[0]], points[..., axes[1]] = np.meshgrid(across / 1000, up / 1000)
        planes = self.hull.astype(np.float32)
        inside = np.max(points.astype(np.float32) @ planes[:, :3].T + planes[:, 3], axis=2) < 0
        greys = self.t1.at(points, order=1) * inside
        white = np.percentile(greys[inside], 99) if inside.any() else 1
        return points, np.clip(greys / max(white, 1e-9), 0, 1), inside


def sources_figure(result: Result, points: bool) -> Figure:
    """Three slices through each source: with its 95% region, or through a map's two top peaks."""
    places = result.places
    centres = places.mni[: MOST_SHOWN if points else 2]
    brain = Brain.of(result.anatomy)
    figure, panels = _layout(len(centres), key=not points)
    for index, (centre, row) in enumerate(zip(centres, panels, strict=True)):
        for panel, axes in zip(row, _CUTS, strict=True):
            cut = _draw_slice(panel, brain, axes, centre, index)
            if points:
                _draw_region(panel, centre, places.mni_cov[index], axes, colour(index))
            else:
                key = _draw_map(panel, axes, result, *cut)
                panel.plot(*(1000 * centre[list(axes)]), "+", color="w", ms=7, mew=1)
    if not points:
        bar = figure.add_axes(
            (0.38, 0.32 / figure.get_figheight(), 0.24, 0.09 / figure.get_figheight())
        )
        figure.colorbar(key, bar, orientation="horizontal").outline.set_visible(False)
        bar.text(1.03, 0.5, result.unit, transform=bar.transAxes, va="center")
    return figure


def group_figure(centres: Floats, members: list[Floats]) -> Figure:
    """The template's slices through each group's centre, with every subject's source on them."""
    brain = Brain.of()
    figure, panels = _layout(len(centres := centres[:MOST_SHOWN]))
    for index, (centre, row) in enumerate(zip(centres, panels, strict=True)):
        for panel, axes in zip(row, _CUTS, strict=True):
            _draw_slice(panel, brain, axes, centre, index)
            dots = 1000 * members[index][:, axes]
            panel.plot(*dots.T, "o", ms=3.2, mfc=colour(index), mec="w", mew=0.4)
    return figure


def _layout(count: int, key: bool = False) -> tuple[Figure, list[list[Axes]]]:
    """Two sources to a row, or one large if it is alone."""
    widths = [np.ptp(_LIMITS[axes[0]]) for axes in _CUTS]
    across, tall = min(count, 2), np.ptp(_LIMITS[1]) + 8
    width, rows = across * (sum(widths) + _GAP) - _GAP, -(-count // across)
    height = rows * tall + key * 0.55 * width / WIDTH
    figure, panels = Figure(figsize=(WIDTH, WIDTH * height / width)), []
    for index in range(count):
        left, top = index % across * (sum(widths) + _GAP), height - index // across * tall
        lefts = left + np.cumsum([0, *widths[:-1]])
        boxes = [
            (x / width, (top - tall + 8) / height, w / width, (tall - 8) / height)
            for x, w in zip(lefts, widths, strict=True)
        ]
        panels.append([figure.add_axes(box) for box in boxes])
    return figure, panels


def _draw_slice(
    panel: Axes, brain: Brain, axes: tuple[int, int], centre: Floats, index: int
) -> tuple[Floats, Bools]:
    depth = 3 - sum(axes)
    points, greys, inside = brain.cut(axes, centre[depth])
    panel.imshow(
        greys, "gray", vmin=0, vmax=1, origin="lower", extent=_extent(axes), interpolation="none"
    )
    middle, half = _LIMITS[axes[1]].mean(), np.ptp(_LIMITS[1]) / 2
    panel.set(
        xlim=_LIMITS[axes[0]], ylim=(middle - half, middle + half), xticks=[], yticks=[], fc="k"
    )
    panel.spines[:].set_visible(False)
    corner = {"transform": panel.transAxes, "color": "w", "size": 7.5}
    panel.text(0.04, 0.03, f"{'xyz'[depth]} = {signed(1000 * centre[depth])}", **corner)  # type: ignore[arg-type]
    if axes[0] == 0:
        panel.text(0.04, 0.92, "L", **corner)  # type: ignore[arg-type]
    else:
        badge = {"boxstyle": "circle,pad=0.22", "fc": colour(index), "ec": "none"}
        panel.text(0.05, 0.89, str(index + 1), weight="bold", bbox=badge, **corner)  # type: ignore[arg-type]
    return points, inside


def _draw_region(
    panel: Axes, centre: Floats, covariance: Floats, axes: tuple[int, int], tint: str
) -> None:
    # A cut through an ellipsoid's centre is the ellipse of the precision's block.
    precisions, directions = np.linalg.eigh(np.linalg.inv(covariance)[np.ix_(axes, axes)])
    width, height = 2000 * np.sqrt(CHI2_95 / precisions)
    angle, place = np.degrees(np.arctan2(*directions[::-1, 0])), 1000 * centre[list(axes)]
    panel.add_artist(
        Ellipse(tuple(place), width, height, angle=angle, fc=f"{tint}55", ec=tint, lw=1.3)
    )
    panel.plot(*place, "o", ms=3.5, mfc=tint, mec="w", mew=0.6)


def _draw_map(
    panel: Axes, axes: tuple[int, int], result: Result, points: Floats, inside: Bools
) -> ScalarMappable:
    assert result.anatomy is not None
    space, values = result.problem.sources, np.zeros(len(result.problem.sources.positions))
    values[result.locations] = peak_map(result)
    in_head = apply_trans(np.linalg.inv(result.anatomy.to_mni), points[inside])
    reach = max(space.spacing, 0.004)
    gaps, nearest = space.tree.query(in_head, k=[*range(1, min(4, len(values)) + 1)])
    weights = (1 - gaps / (1.2 * reach)).clip(0) ** 2
    image = np.zeros(inside.shape)
    image[inside] = np.sum(weights * values[nearest], axis=1) / weights.sum(axis=1).clip(0.02)
    key = map_key(result)
    colours = np.array(key.to_rgba(image))
    colours[..., 3] = np.clip(2.5 * np.abs(image) / np.abs(values).max() - 0.6, 0, 0.85)
    panel.imshow(colours, origin="lower", extent=_extent(axes), interpolation="none")
    return key


def peak_map(result: Result) -> Floats:
    """Each location's largest value in the map's own unit; signed only for a change of power."""
    values = result.map * (1e9 if result.unit == "nAm" else 1)
    return values[:, 0] if result.unit == "pseudo-T" else np.abs(values).max(axis=1)


def map_key(result: Result) -> ScalarMappable:
    top = np.abs(peak_map(result)).max()
    if result.unit == "pseudo-T":
        return ScalarMappable(Normalize(-top, top), FIELD)
    return ScalarMappable(Normalize(0, top), HEAT)


def _extent(axes: tuple[int, int]) -> tuple[float, float, float, float]:
    (left, right), (bottom, top) = _LIMITS[list(axes)]
    ends = [
        start + _PIXEL * np.ceil((stop - start) / _PIXEL)
        for start, stop in ((left, right), (bottom, top))
    ]
    return left, ends[0], bottom, ends[1]
