"""What a BIDS dataset says about one of its recordings, as mne-bids reads it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import mne

if TYPE_CHECKING:
    from mne_bids import BIDSPath

DATATYPES = ("meg", "eeg")
_SIDECARS = {"events": ".tsv", "channels": ".tsv", "electrodes": ".tsv", "coordsystem": ".json"}


def dataset_path(path: Path) -> "BIDSPath | None":
    """Return the recording's place in the BIDS dataset that holds it, if one does."""
    path = path.absolute()
    roots = [root for root in path.parents[2:4] if (root / "dataset_description.json").exists()]
    named = path.name.startswith("sub-") and path.stem.endswith(f"_{path.parent.name}")
    # mne-bids does not read FIL's files, whose own reader takes their tables.
    if not (roots and named and path.parent.name in DATATYPES) or path.suffix == ".bin":
        return None
    from mne_bids import get_bids_path_from_fname

    found = get_bids_path_from_fname(path, check=False)
    return found if found.extension else found.update(extension=".pdf", check=False)


def sidecars(path: "BIDSPath") -> dict[str, Path]:
    found = {
        suffix: path.find_matching_sidecar(suffix, extension, on_error="ignore")
        for suffix, extension in _SIDECARS.items()
    }
    return {suffix: Path(file) for suffix, file in found.items() if file}


def with_sidecars(native: Any, path: "BIDSPath", has_own_geometry: bool) -> Any:
    """Return the recording with the dataset's events, channel types, bad channels and electrodes.

    mne-bids opens KIT and 4D files without their head position, so those keep their own.
    """
    import mne_bids

    if isinstance(native, list):
        return native
    if isinstance(native, mne.BaseEpochs):
        return mne_bids.read_epochs_bids(path)
    described = mne_bids.read_raw_bids(path)
    if not has_own_geometry:
        return described
    kinds = zip(described.ch_names, described.get_channel_types(), strict=True)
    own = dict(zip(native.ch_names, native.get_channel_types(), strict=True))
    changed = {name: kind for name, kind in kinds if own.get(name, kind) != kind}
    native.set_channel_types(changed, on_unit_change="ignore")
    native.info["bads"] = [name for name in described.info["bads"] if name in own]
    native.set_meas_date(described.info["meas_date"])
    return native.set_annotations(described.annotations)
