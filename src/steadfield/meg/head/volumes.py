"""MRI volumes and atlases, looked up by MNI position."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np
from mne.transforms import apply_trans
from scipy import ndimage

from ..._types import Floats
from ...exceptions import InputError

# FreeSurfer's affine from its MNI305 to the MNI152 of NIfTI templates and atlases, in metres.
MNI305_TO_152 = np.array(
    [
        [0.9975, -0.0073, 0.0176, -0.0000429],
        [0.0146, 1.0009, -0.0024, 0.0015496],
        [-0.0130, -0.0093, 0.9971, 0.0011840],
        [0, 0, 0, 1],
    ]
)
MAX_VOXELS = 5 * 10**8
_MM = np.diag([1000.0, 1000, 1000, 1])
_NO_SOURCES = re.compile(
    r"(?i)white.?matter|^wm-|vent|csf|unknown|background|hypointens|^cc_|plexus"
)
_NAME_TABLES = (".tsv", ".csv", ".txt")


@dataclass(frozen=True, eq=False)
class Volume:
    values: np.ndarray
    from_mni: Floats  # 4 x 4, from MNI305 in metres to voxel indices

    @classmethod
    def read(cls, path: Path, mni_to_world: Floats) -> Self:
        """``mni_to_world`` leads to the image's own world coordinates, in metres."""
        import nibabel

        try:
            image: Any = nibabel.load(path)
            if not 3 <= len(image.shape) <= 4 or np.prod(image.shape, dtype=float) > MAX_VOXELS:
                raise ValueError(
                    f"its shape is {image.shape}; the limit is {MAX_VOXELS:.0e} values"
                )
            values = np.asarray(image.dataobj)
        except (OSError, ValueError, EOFError, nibabel.filebasedimages.ImageFileError) as error:
            raise InputError(
                f"{path.name} cannot be read; give a NIfTI or MGZ volume. ({error})"
            ) from error
        if values.ndim == 4 and values.shape[3] > 1:  # one map of probabilities for each label
            values = np.where(values.max(axis=3) > 0, values.argmax(axis=3) + 1, 0)
        return cls(
            values.reshape(values.shape[:3]), np.linalg.inv(image.affine) @ _MM @ mni_to_world
        )

    def at(self, points: Floats, order: int = 0) -> np.ndarray:
        """The values at MNI points (..., 3), and zero outside the volume."""
        voxels = np.moveaxis(apply_trans(self.from_mni, points), -1, 0)
        return ndimage.map_coordinates(self.values, voxels, float, order)


@cache
def template_t1() -> Volume:
    """The MNI152 T1 in nilearn's wheel, found without the seconds that importing it takes."""
    spec: Any = find_spec("nilearn")
    name = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    return Volume.read(Path(spec.origin).parent / "datasets" / "data" / name, MNI305_TO_152)


@dataclass(frozen=True, eq=False)
class Atlas:
    volume: Volume
    names: dict[int, str]

    @classmethod
    def read(cls, path: Path, mni_to_world: Floats) -> Self:
        """Names come from a table of the same name beside it or, for MGZ, from FreeSurfer's."""
        volume = Volume.read(path, mni_to_world)
        sample = np.nan_to_num(volume.values[::2, ::2, ::2])
        if not sample.any() or np.abs(sample - sample.round()).max() > 1e-3:
            raise InputError(f"{path.name} holds no whole-number labels; give an `atlas`.")
        names = {}
        if table := atlas_table(path):
            names = _read_names(table)
        elif path.suffix.lower() == ".mgz":
            names = {int(number): name for name, number in mne.read_freesurfer_lut()[0].items()}
        return cls(volume, names)

    def shares(self, points: Floats) -> dict[str, float]:
        """Return the share of these MNI points in each label, the largest first."""
        numbers, counts = np.unique(
            np.nan_to_num(self.volume.at(points)).round(), return_counts=True
        )
        shares: dict[str, float] = {}
        for number, count in zip(numbers.astype(int).tolist(), counts, strict=True):
            if number:
                name = self.names.get(number, str(number))
                shares[name] = shares.get(name, 0) + float(count / len(points))
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


def likeliest_label(shares: dict[str, float]) -> str:
    """The largest share that can hold a source: white matter and fluid cannot."""
    return next((name for name in shares if not _NO_SOURCES.search(name)), next(iter(shares), ""))


def atlas_table(atlas: Path) -> Path | None:
    stem = re.sub(r"(?i)\.(nii|mgz|img|hdr)(\.gz)?$", "", atlas.name)
    tables = [
        atlas.with_name(name + suffix) for name in (stem, atlas.name) for suffix in _NAME_TABLES
    ]
    return next(filter(Path.is_file, tables), None)


def _read_names(path: Path) -> dict[int, str]:
    """BIDS's columns index and name, or else the first of numbers and the first of words."""
    from ...tables import read_table

    table = read_table(path)
    if not (table.find("index") and table.find("name")) and not table.names[0][:1].isalpha():
        table = read_table(path, header=0)
    numeric = table.numeric_names()
    words = [name for name in table.names if name not in numeric]
    if not (numeric and words):
        raise InputError(f"{path.name} must have a column of label numbers and one of names.")
    numbers = table.numbers([table.find("index") or numeric[0]])[:, 0].astype(int)
    return dict(zip(numbers.tolist(), table.text(table.find("name") or words[0]), strict=True))
