"""The options that ``localize`` and ``compare`` share: one for each field of a job."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..exceptions import InputError

METHODS = (
    "auto, minimum_norm, dspm, sloreta, beamformer, lasso, elastic_net, sqrt_lasso, ped, "
    "mixed_norm, com_lasso"
)
CORRECTIONS = "simex, conditional_score, corrected"
PAIRS = ("baseline", "band", "control")

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]

# By panel of the help: each option's placeholder, and its help.
_OPTIONS = {
    "Recording": {
        "condition": ("NAME", "Condition or event. Repeat it for conditions that share sources."),
        "tmin": ("S", "Start of the window, in seconds."),
        "tmax": ("S", "End of the window, in seconds."),
        "baseline": ("S,S", "Or none. Default: the time before zero, outside the window."),
        "cov": ("FILE", "Noise covariance, or an empty-room recording. Default: from the data."),
        "data_cov": ("FILE", "Data covariance, for beamformer and com_lasso."),
        "bads": ("CH,CH", "More channels to leave out."),
        "channels": ("KIND", "all (default), meg, mag, grad or eeg."),
        "events": ("FILE", "Events of a raw file. Default: its own."),
        "highpass": ("HZ", "High-pass filter for a raw file."),
        "lowpass": ("HZ", "Low-pass filter."),
        "notch": ("HZ", "Notch filter for a raw file, at the mains frequency and its harmonics."),
    },
    "Changes of power": {
        "band": ("HZ,HZ", "Find rises and falls of power in this band."),
        "control": ("S,S", "The window that --tmin to --tmax is compared with."),
    },
    "Sensors": {
        "montage": ("NAME|FILE", "EEG positions. Default: the file's, or by standard names."),
        "markers": ("FILE", "KIT marker coils (.mrk, .sqd). Default: beside the data."),
        "head_points": ("FILE", "KIT fiducials and coils on the head (.elp), likewise."),
        "head_shape": ("FILE", "KIT head shape (.hsp), likewise."),
        "head_pos": ("FILE", "Head positions (.pos) of data that were not compensated."),
    },
    "Head model": {
        "subjects_dir": ("DIR", "FreeSurfer's folder of subjects."),
        "subject": ("NAME", "The subject in it. Default: a template, fitted to the head."),
        "trans": ("FILE", "Head-to-MRI transform, for --subject or --bem."),
        "atlas": ("FILE", "NIfTI labels in MNI space. Default: the subject's aparc+aseg."),
        "conductor": ("KIND", "auto (default: a BEM if there can be one), sphere, local-spheres."),
        "bem": ("FILE", "BEM surfaces or solution."),
        "forward": ("FILE", "Forward model. Default: a grid in the conductor."),
        "spacing_mm": ("MM", "Spacing of the grid. Default: 8."),
    },
    "Lead-field error (standard deviations)": {
        "translation_mm": ("MM", "Of the head's position, each axis. Default: 2."),
        "rotation_deg": ("DEG", "Of the head's rotation, each axis. Default: 1.5."),
        "gain_error": ("FRACTION", "Of each channel's gain. Default: 0.01."),
        "electrode_mm": ("MM", "Of an EEG cap's slide over the scalp. Default: 4."),
        "skull_error": ("LOG", "Of the log of the skull's conductivity. Default: 0.6."),
        "additive_error": ("FRACTION", "Added to each entry, for a correction."),
        "multiplicative_error": ("FRACTION", "Scaling each entry, for a correction."),
    },
}
PLACEHOLDERS = {name: kind for panel in _OPTIONS.values() for name, (kind, _) in panel.items()}
_TYPES = {"FILE": Path, "DIR": Path} | dict.fromkeys(
    ("S", "HZ", "MM", "DEG", "FRACTION", "LOG"), float
)


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option of a job, and pass it those that were set as ``settings``."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
    added = []
    for panel, options in _OPTIONS.items():
        for name, (placeholder, text) in options.items():
            kind: Any = list[str] if name in ("condition", "bads") else value_type(name)
            flag = "--" + name.replace("_", "-")
            option = typer.Option(
                flag, help=text, metavar=placeholder, rich_help_panel=panel, show_default=False
            )
            annotation: Any = Annotated[kind | None, option]
            added.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )
            )

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in PLACEHOLDERS}
        settings = {
            name: parsed(name, value) for name, value in given.items() if value not in (None, [])
        }
        command(settings=settings, **arguments)

    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run


def value_type(name: str) -> type:
    return _TYPES.get(PLACEHOLDERS[name], str)


def parsed(name: str, value: Any) -> Any:
    """Return an option as a job holds it."""
    if name == "bads":
        return split_list(value)
    if name == "condition":
        return value[0] if len(value) == 1 else tuple(value)
    if name == "montage" and Path(value).suffix.lower().lstrip(".").isalpha():
        return Path(value)
    return _pair(name, value) if name in PAIRS else value


def split_list(values: list[str] | None) -> tuple[str, ...]:
    """Return the items of an option that may be repeated, and separated by commas or semicolons."""
    items = ",".join(values or ()).replace(";", ",").split(",")
    return tuple(item.strip() for item in items if item.strip())


def joined_pairs(arguments: list[str]) -> list[str]:
    """Let a pair be typed as two words too, as in ``--baseline -0.2 0``."""
    words, end = list(arguments), re.compile(r"(?i)[-+]?[\d.]+(e-?\d+)?|none")
    for index in reversed(range(len(words) - 2)):
        is_pair = words[index].startswith("--") and words[index][2:] in PAIRS
        if is_pair and all(map(end.fullmatch, words[index + 1 : index + 3])):
            words[index + 1 : index + 3] = [f"{words[index + 1]},{words[index + 2]}"]
    return words


def _pair(name: str, text: str) -> Any:
    text = text.strip(" ()[]").lower()
    if name == "baseline" and text in ("auto", "none"):
        return None if text == "none" else text
    # With any other separator, a comma is a decimal mark.
    ends = re.split(r"\s*[;:]\s*|,?\s+(?:to\s+)?|(?<=\d)-", text)
    ends = [end.replace(",", ".") for end in ends] if len(ends) == 2 else text.split(",")
    try:
        start, stop = (
            None if name == "baseline" and end in ("", "none") else float(end) for end in ends
        )
    except ValueError:
        raise InputError(
            f"`{name}` takes two numbers, as {PLACEHOLDERS[name]}; got {text!r}."
        ) from None
    return start, stop
