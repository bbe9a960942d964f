"""Several recordings' fits as one, in which each block is shared as far as it is the same thing.

Sources, and the head model's error at each, belong to the subject. The pose belongs to a run, so
its conditions share it; gains belong to the sensors, and the cap to the electrodes' positions.
Amplitudes, artefacts and noise are each recording's own.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg

from ...._types import Floats
from .blocks import Artefacts, Block, Cap, Gains, Pose, blocks_of
from .fit import Fit, followed
from .point import Point
from .state import Maps


class JointFit:
    """Has what `climbed` and `refined` ask of a `Fit`. ``state`` and ``model`` are the first's."""

    def __init__(self, points: Sequence[Point], fine: bool = False) -> None:
        self.fits = [Fit(point, fine, blocks_of(point, fine, points[0])) for point in points]
        self.fine, self.state, self.model = fine, points[0].state, points[0].model
        # Each unknown block once, with the first recording that has it.
        self._owners: dict[Hashable, tuple[int, Block]] = {}
        for run, fit in enumerate(self.fits):
            for block in fit.blocks:
                self._owners.setdefault(_identity(block.name, fit.point, run), (run, block))
        self.blocks = [block for _, block in self._owners.values()]
        ends = np.cumsum([0, *(len(block.values) for block in self.blocks)])
        parts = {key: slice(*ends[i : i + 2]) for i, key in enumerate(self._owners)}
        self.counts = Counter(block.name for block in self.blocks)
        self.slices = {
            block.name: part
            for block, part in zip(self.blocks, parts.values(), strict=True)
            if self.counts[block.name] == 1
        }
        self._size = ends[-1]
        self._indices = [
            np.r_[(*(parts[_identity(b.name, fit.point, run)] for b in fit.blocks), slice(0, 0))]
            for run, fit in enumerate(self.fits)
        ]
        self.cost = self.cost_at(points)

    def cost_at(self, points: Sequence[Point]) -> float:
        penalty = sum(block.penalty(points[run].state) for run, block in self._owners.values())
        return float(penalty + sum(point.deviance for point in points))

    @cached_property
    def curvature(self) -> Floats:
        """The recordings' information adds up, and each prior counts once."""
        total = np.eye(self._size)
        for fit, index in zip(self.fits, self._indices, strict=True):
            total[np.ix_(index, index)] += fit.curvature - np.eye(len(index))
        return total

    @cached_property
    def covariance(self) -> Floats:
        return linalg.inv(self.curvature, check_finite=False)

    @cached_property
    def descent(self) -> Floats:
        total = -np.concatenate([np.empty(0), *(block.values for block in self.blocks)])
        for fit, index in zip(self.fits, self._indices, strict=True):
            total[index] += fit.pull
        return total

    def stepped(self, step: Floats) -> list[Point]:
        pairs = zip(self.fits, self._indices, strict=True)
        return [fit.stepped(step[index]) for fit, index in pairs]

    def at(self, points: Sequence[Point]) -> "JointFit":
        return JointFit([followed(point) for point in points], self.fine)

    @property
    def levels(self) -> list[float]:
        return [level for fit in self.fits for level in fit.levels]

    def each(self, change: Callable[[Fit], Fit]) -> "JointFit":
        """Change every recording's fit. Those that share a block then take its widest prior."""
        fits = [change(fit) for fit in self.fits]
        points = [fit.point for fit in fits]
        for name, level in ((Pose.name, "pose_level"), (Gains.name, "gain_level")):
            keys = [_identity(name, point, run) for run, point in enumerate(points)]
            levels = [getattr(point.state, level) for point in points]
            for run, point in enumerate(points):
                widest = max(v for v, key in zip(levels, keys, strict=True) if key == keys[run])
                if widest != levels[run]:
                    state = replace(point.state, **{level: widest})
                    points[run] = Point(Maps(point.model, state), point.misfit)
        return JointFit(points, fits[0].fine)


def _identity(name: str, point: Point, run: int) -> Hashable:
    """Blocks with the same identity are the same unknowns."""
    model, problem = point.model, point.model.problem
    if name == Pose.name:
        placements = (info["dev_head_t"] for info in (problem.info, problem.forward["info"]))
        return name, model.pose_root.tobytes(), *(t and t["trans"].tobytes() for t in placements)
    if name == Gains.name:
        return name, problem.error.gain, *problem.measured.ch_names
    if name == Cap.name:
        electrodes = model.fields.sensors[~model.fields.meg]
        return name, len(model.cap_maps), *np.round(np.median(electrodes, axis=0), 2)
    return (name, run) if name == Artefacts.name else name
