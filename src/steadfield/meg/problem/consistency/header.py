"""What a recording's header says was done to the data and to each channel."""

import mne
import numpy as np
from mne.io.constants import FIFF

from ....exceptions import InputError
from ..messages import Doubt, listed

# FIF's names for data that are fields over time; the others are errors, spectra and the like.
_FIELDS = (
    "average",
    "single_epoch",
    "partial_average",
    "alternating_subaverage",
    "sample_cut_out_by_graph",
)
# Neuromag's coils of these families differ in size by a few millimetres, and files mislabel them.
_ALIKE = {3013: 3012, 3014: 3012, 3015: 3012, 3023: 3022, 3024: 3022, 3025: 3022}
_OUTSIDE_ORDER = 3  # of the harmonics that stand for interference, as in SSS


def holds_fields(evoked: mne.Evoked) -> bool:
    return evoked.kind in _FIELDS


def check_content(evoked: mne.Evoked) -> None:
    """Refuse values that are not fields or potentials."""
    if not holds_fields(evoked):
        raise InputError(
            f"The data are a {evoked.kind.replace('_', ' ')}, which no source produces; "
            "give the average or the trials."
        )
    if np.iscomplexobj(evoked.data):
        raise InputError("The data are complex, as after apply_hilbert; give the real signal.")
    if not evoked.nave > 0:
        raise InputError(f"The data claim {evoked.nave} trials; set their nave to the true count.")


def derived_channels(info: mne.Info) -> tuple[list[str], list[str]]:
    """Return the EEG channels that are not one electrode's potential, and a note on them.

    Without other channels, that is an error.
    """
    labels = {
        FIFF.FIFFV_COIL_EEG_BIPOLAR: "bipolar derivations",
        FIFF.FIFFV_COIL_EEG_CSD: "current source densities",
    }
    derived = {
        channel["ch_name"]: labels[channel["coil_type"]]
        for channel in info["chs"]
        if channel["kind"] == FIFF.FIFFV_EEG_CH and channel["coil_type"] in labels
    }
    if not derived:
        return [], []
    what = " and ".join(sorted(set(derived.values())))
    picks = mne.pick_types(info, meg=True, eeg=True, ref_meg=False)
    if len({info.ch_names[pick] for pick in picks} - set(derived)) < len(derived):
        raise InputError(
            f"The EEG channels are {what}, and a forward model gives potentials against a common "
            "reference; give the data from before that step."
        )
    return list(derived), [f"Left out, as {what}: {listed(list(derived))}."]


def check_coils(info: mne.Info, forward_info: mne.Info, names: list[str]) -> None:
    """Refuse a forward model whose channels have these names but are other sensors."""
    ours, theirs = ({ch["ch_name"]: ch for ch in each["chs"]} for each in (info, forward_info))
    for name in names:
        pair = ours[name], theirs[name]
        if pair[0]["kind"] == pair[1]["kind"] == FIFF.FIFFV_EEG_CH:
            continue
        # FIF keeps the compensation grade in the upper half of the coil type.
        grades, coils = zip(*(divmod(int(ch["coil_type"]), 1 << 16) for ch in pair), strict=True)
        if grades[0] != grades[1]:
            raise InputError(
                f"The data are at CTF compensation grade {grades[0]} and the forward model at "
                f"grade {grades[1]}; compute the forward model from these data's info, or use "
                "apply_gradient_compensation."
            )
        if _ALIKE.get(coils[0], coils[0]) != _ALIKE.get(coils[1], coils[1]):
            raise InputError(
                f"{name} has coil type {coils[0]} in the data and {coils[1]} in the forward "
                "model; compute the forward model from these data's info."
            )


def shielding_projections(info: mne.Info, names: list[str]) -> tuple[list, list[str]]:
    """Active shielding adds fields from outside the helmet, so those are projected out."""
    meg = {info.ch_names[pick] for pick in mne.pick_types(info, meg=True, ref_meg=False)}
    used = [name for name in names if name in meg]
    if not (info.get("maxshield") and used):
        return [], []
    projections = mne.preprocessing.compute_proj_hfc(info, _OUTSIDE_ORDER, used, verbose="error")
    note = (
        "The data were recorded with active shielding and not Maxwell-filtered. Fields from "
        "outside the helmet were projected out; Maxwell filtering removes them more exactly."
    )
    return projections, [Doubt(note)]


def maxwell_steps(info: mne.Info) -> list[dict]:
    """The header's spatial Maxwell filterings, each with its ``creator``."""
    return [
        {"creator": step.get("creator") or "", **step["max_info"]["sss_info"]}
        for step in info["proc_history"]
        if step.get("max_info", {}).get("sss_info", {}).get("nfree")
    ]
