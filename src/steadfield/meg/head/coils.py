"""MEG sensors as integration points, and what they read from a dipole in a sphere.

MNE gives the same fields, but takes tens of milliseconds a call, and a fit needs thousands.
"""

from functools import cache
from importlib.resources import files

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans

from ..._kernels.sphere import free_fields, sphere_fields
from ..._types import Floats
from .pose import rotations


class Coils:
    """The named channels of a recording, placed by ``device_to_head``. EEG channels read zero."""

    def __init__(self, info: mne.Info, names: list[str], device_to_head: Floats) -> None:
        channels = {channel["ch_name"]: channel for channel in info["chs"]}
        references = []
        if info.compensation_grade:
            picks = mne.pick_types(info, meg=False, ref_meg=True, exclude=[])
            references = [info.ch_names[pick] for pick in picks]
        coils = [_points(channels[name]) for name in names + references]
        points = np.concatenate(coils)
        positions = apply_trans(device_to_head, points[:, :3])
        normals = apply_trans(device_to_head, points[:, 3:], move=False)
        self._points = np.ascontiguousarray(np.hstack([positions, normals]).T)
        self._ends = np.cumsum([len(coil) for coil in coils])
        self._compensation = _compensation(info, names, references) if references else None
        centres = np.array([channels[name]["loc"][:3] for name in names])
        self.positions = apply_trans(device_to_head, centres)

    def fields(self, sources: Floats, centre: Floats, poses: Floats) -> Floats:
        """Return the fields (poses, sources, 3, channels) of unit dipoles along the head's axes.

        ``sources`` is (sources, 3), or (poses, sources, 3) for positions that differ by pose.
        """
        # Moving the head the other way is the same, and far fewer points move.
        turns, shifts = rotations(poses), poses[:, None, :3]
        sources = (sources - shifts) @ turns
        centres = np.broadcast_to((centre - shifts) @ turns, sources.shape)
        fields = np.empty((*sources.shape, len(self._ends)))
        flat = fields.reshape(-1, 3, len(self._ends))
        centres = centres.reshape(-1, 3).copy()
        sphere_fields(self._points, self._ends, sources.reshape(-1, 3), centres, flat)
        fields = self._compensated(fields)
        return turns[:, None] @ fields if poses[:, 3:].any() else fields

    def fields_in_own_spheres(self, sources: Floats, centres: Floats) -> Floats:
        """Return the fields (channels, sources, 3), each channel in a sphere about its centre.

        A channel's references share its sphere, so that they cancel as they do in the head.
        """
        count, owners = (
            len(centres),
            np.repeat(np.arange(len(self._ends)), np.diff(self._ends, prepend=0)),
        )
        weights = self._compensated(np.eye(len(self._ends))).T[:, owners]
        fields, sources = np.empty((count, len(sources), 3, 1)), np.array(sources, float, order="C")
        for field, weight, centre in zip(fields, weights, centres, strict=True):
            points = np.vstack([self._points[:3], weight * self._points[3:]])[:, weight != 0]
            everywhere, ends = np.tile(centre, (len(sources), 1)), np.array([points.shape[1]])
            sphere_fields(np.ascontiguousarray(points), ends, sources, everywhere, field)
        return fields[..., 0]

    def free_space_fields(self, sources: Floats) -> Floats:
        """Return the fields (sources, 3, channels) of unit dipoles with no conductor."""
        fields = np.empty((len(sources), 3, len(self._ends)))
        free_fields(self._points, self._ends, np.array(sources, float, order="C"), fields)
        return self._compensated(fields)

    def _compensated(self, fields: Floats) -> Floats:
        if self._compensation is None:
            return fields
        count = len(self.positions)
        return fields[..., :count] - fields[..., count:] @ self._compensation.T


def has_own_coils(info: mne.Info) -> bool:
    """Whether a MEG channel has a coil that only MNE, told of it by the user, may know."""
    picks = mne.pick_types(info, meg=True, ref_meg=bool(info.compensation_grade), exclude=[])
    return any(_coil_type(info["chs"][pick]) not in _coil_shapes() for pick in picks)


def _coil_type(channel: dict) -> int:
    return int(channel["coil_type"]) & 0xFFFF  # the rest is CTF's grade


def _points(channel: dict) -> Floats:
    """Rows of position and weighted normal, in the device frame."""
    if channel["kind"] == FIFF.FIFFV_EEG_CH:
        return np.empty((0, 6))
    # A coil that the user defined counts as a point: only the field's changes are taken from here.
    shapes = _coil_shapes()
    shape = shapes.get(_coil_type(channel), shapes[FIFF.FIFFV_COIL_POINT_MAGNETOMETER])
    origin, axes = channel["loc"][:3], channel["loc"][3:].reshape(3, 3)
    return np.hstack([origin + shape[:, 1:4] @ axes, shape[:, :1] * shape[:, 4:] @ axes])


@cache
def _coil_shapes() -> dict[int, Floats]:
    """Weight, position and normal of each point of the accurate coils in MNE's documented table."""
    text = (files("mne") / "data" / "coil_def.dat").read_text("utf-8")
    lines = (line.split() for line in text.splitlines() if line.strip() and line[0] != "#")
    shapes = {}
    for header in lines:
        coil_type, accuracy, count = map(int, header[1:4])
        points = [next(lines) for _ in range(count)]
        if accuracy == 2:
            shapes[coil_type] = np.array(points, float)
    return shapes


def _compensation(info: mne.Info, names: list[str], references: list[str]) -> Floats:
    """The weights of the reference channels that the recording's CTF grade subtracts."""
    impulses = np.eye(len(info.ch_names))[:, [info.ch_names.index(name) for name in references]]
    raw = mne.io.RawArray(impulses, info, verbose="error")
    return raw.apply_gradient_compensation(0, verbose="error").get_data(names)
