"""The maps that eyes, muscles and the heart can make.

No head model is right for them. So each region gives a family of maps: those of dipoles scattered
over it, in several crude conductors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..._types import Floats
from ..head.sensors import HEAD_CENTRE, fit_sphere, spiral
from .model import FieldModel

_ADULT_RADIUS = 0.095  # metres, of a sphere through the electrodes
_SCATTER = np.vstack([np.zeros(3), spiral(8)])
_MAPS = 14


@dataclass(frozen=True)
class Region:
    """Millimetres in an adult's head frame."""

    name: str
    places: tuple[tuple[float, float, float], ...]  # active together
    radius: float
    in_eeg: bool = True  # a far source's potentials are those of a deep one in the brain


REGIONS = (
    Region("eyes", ((-31, 80, -5), (31, 80, -5)), 15),
    Region("left jaw", ((-50, 30, -42),), 20),
    Region("right jaw", ((50, 30, -42),), 20),
    Region("mouth", ((0, 60, -65),), 20, in_eeg=False),
    Region("neck or heart", ((0, -45, -70),), 25, in_eeg=False),
    Region("heart", ((-20, 30, -280),), 60, in_eeg=False),
)


def outside_maps(model: FieldModel, units: Floats) -> dict[str, Floats]:
    """Return each region's principal maps (maps, channels), scaled by their spreads.

    MEG and EEG have maps of their own, as their sizes are unrelated here. A random map of a region
    has unit norm in ``units``.
    """
    maps = {}
    for region in REGIONS:
        places = (np.array(region.places)[:, None] + region.radius * _SCATTER) / 1000
        families = []
        if model.meg.any():
            families.append(_magnetic(model, places))
        if region.in_eeg and not model.meg.all():
            families.append(_electric(model, places))
        parts = [_principal(family / units) * units for family in families]
        if parts := [part for part in parts if np.isfinite(part).all()]:
            maps[region.name] = np.vstack(parts) / np.sqrt(len(parts))
    return maps


def _magnetic(model: FieldModel, places: Floats) -> Floats:
    """Currents in a sphere around the head and in empty space, and small current loops."""
    points, rest = places.reshape(-1, 3), np.zeros((1, 6))
    free = model.coils.free_space_fields(points)
    steps = [model.coils.free_space_fields(points + step) - free for step in 1e-4 * np.eye(3)]
    loops = [steps[a - 2][:, a - 1] - steps[a - 1][:, a - 2] for a in range(3)]
    kinds = [free, np.stack(loops, axis=1)]
    if np.linalg.norm(points.mean(axis=0) - HEAD_CENTRE) < 0.15:
        kinds.append(model.coils.fields(points, HEAD_CENTRE / 2, rest)[0])
    return np.concatenate([_together(fields, places) for fields in kinds])


def _electric(model: FieldModel, places: Floats) -> Floats:
    """Dipoles in an unbounded conductor, in a head scaled to the cap."""
    eeg = ~model.meg
    electrodes = np.nan_to_num(model.sensors[eeg])
    scale = fit_sphere(electrodes)[1] / _ADULT_RADIUS
    offsets = electrodes.T - scale * places.reshape(-1, 3, 1)
    distances = np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 0.015)
    fields = np.zeros((len(offsets), 3, len(eeg)))
    fields[..., eeg] = offsets / distances**3
    fields[..., eeg] -= fields[..., eeg].mean(axis=2, keepdims=True)
    return _together(fields, places)


def _together(fields: Floats, places: Floats) -> Floats:
    """The sum over a region's places, and a little of each alone; (samples, 3, channels)."""
    fields = fields.reshape(*places.shape[:2], *fields.shape[1:])
    fields = fields / np.linalg.norm(fields, axis=(2, 3), keepdims=True).clip(1e-300)
    return np.concatenate([fields.sum(axis=0), *(0.3 * fields)]) if len(fields) > 1 else fields[0]


def _principal(fields: Floats) -> Floats:
    fields = fields.reshape(-1, fields.shape[-1])
    wide = len(fields) < fields.shape[1]
    gram = fields @ fields.T if wide else fields.T @ fields
    top = [max(len(gram) - _MAPS, 0), len(gram) - 1]
    values, vectors = linalg.eigh(np.nan_to_num(gram), subset_by_index=top)
    maps = vectors.T @ fields if wide else (vectors * np.sqrt(values.clip(0))).T
    return maps / np.linalg.norm(maps).clip(1e-300)
