"""The options that ``localize`` and ``compare`` share."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..meg.pipeline.job import Job

METHODS = (
    "auto, minimum_norm, dspm, sloreta, beamformer, lasso, elastic_net, sqrt_lasso, ped, "
    "mixed_norm, com_lasso"
)
CORRECTIONS = "simex, conditional_score, corrected"


def _option(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


def _recording(metavar: str, text: str) -> Any:
    return _option("Recording", metavar, text)


def _head(metavar: str, text: str) -> Any:
    return _option("Head model", metavar, text)


def _error(metavar: str, text: str) -> Any:
    return _option("Lead-field error (standard deviations)", metavar, text)


File = Path | None
Number = float | None

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]

Condition = Annotated[str | None, _recording("NAME", "Condition or event, if there are several.")]
Tmin = Annotated[Number, _recording("S", "Start of the window, in seconds.")]
Tmax = Annotated[Number, _recording("S", "End of the window, in seconds.")]
Cov = Annotated[File, _recording("FILE", "Noise covariance. Default: from the recording.")]
DataCov = Annotated[File, _recording("FILE", "Data covariance, for beamformer and com_lasso.")]
Bads = Annotated[list[str] | None, _recording("CH,CH", "More channels to leave out.")]
Channels = Annotated[str, _recording("KIND", "all (default), meg, mag, grad or eeg.")]
Events = Annotated[File, _recording("FILE", "Events of a raw file. Default: its own.")]
Highpass = Annotated[Number, _recording("HZ", "High-pass filter for a raw file.")]
Lowpass = Annotated[Number, _recording("HZ", "Low-pass filter.")]

Forward = Annotated[File, _head("FILE", "Forward model. Default: a grid in the BEM or a sphere.")]
Bem = Annotated[File, _head("FILE", "BEM surfaces or solution.")]
Trans = Annotated[File, _head("FILE", "Head-to-MRI transform, for --bem.")]
Spacing = Annotated[float, _head("MM", "Spacing of the grid. Default: 8.")]
HeadPos = Annotated[File, _head("FILE", "Head positions (.pos) of data that were not compensated.")]

Translation = Annotated[Number, _error("MM", "Of the head's position, each axis. Default: 2.")]
Rotation = Annotated[Number, _error("DEG", "Of the head's rotation, each axis. Default: 1.5.")]
Gain = Annotated[Number, _error("FRACTION", "Of each channel's gain. Default: 0.01.")]
Additive = Annotated[Number, _error("FRACTION", "Added to each entry, for a correction.")]
Multiplicative = Annotated[Number, _error("FRACTION", "Scaling each entry, for a correction.")]


def job_from(arguments: dict[str, Any]) -> "Job":
    """Return the job that a command's arguments describe; its fields have the options' names."""
    from ..meg.pipeline.job import Job

    given = {field.name: arguments[field.name] for field in fields(Job)}
    given["bads"] = split_list(given["bads"])
    return Job(**given)


def split_list(values: list[str] | None) -> tuple[str, ...]:
    """Return the items of an option that may be repeated, and separated by commas or semicolons."""
    items = ",".join(values or ()).replace(";", ",").split(",")
    return tuple(item.strip() for item in items if item.strip())
