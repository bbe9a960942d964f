"""The pages, put together from templates and figures."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from ..._types import Floats
from ..result import Result
from ..result.privacy import condition_name
from ..result.table import source_table
from . import charts, sensors
from .head import has_regions, head_figure
from .slices import sources_figure
from .style import colour, drawing, embedded

_LISTED_GAINS = 5


@dataclass(frozen=True)
class Entry:
    """One method's part in a comparison."""

    name: str
    result: Result
    seconds: float

    @property
    def summary(self) -> dict[str, Any]:
        """Its row of ``methods.csv``, with the place and time of its strongest source."""
        sources = source_table(self.result)
        return (
            {
                "method": self.name,
                "sources": len(sources),
                "active_locations": len(self.result.locations),
                "goodness_of_fit": self.result.goodness_of_fit,
                "seconds": self.seconds,
            }
            | {
                key: sources[0][key] if sources else np.nan
                for key in ("x_mm", "y_mm", "z_mm", "peak_ms", "peak_nAm")
            }
            | {
                "outcome": self.result.outcome,
                "peak_value": sources[0]["peak_value"] if sources else np.nan,
                "unit": self.result.unit,
            }
        )


def result_page(result: Result, origin: dict[str, Any], truth: Floats | None = None) -> str:
    """Return the report of one result; ``origin`` holds the record's inputs, settings, versions."""
    is_power = result.power_changes is not None
    with drawing():
        figures = {"head": head_figure(result, truth)}
        if len(result.positions) and result.anatomy is not None:
            figures["slices"] = sources_figure(result, has_regions(result))
        if not is_power:
            figures["maps"] = sensors.maps_figure(result)
        if len(result.times) > 1:
            if not is_power:
                figures["residual"] = sensors.residual_figure(result)
            if len(result.positions):
                figures["courses"] = charts.time_course_figure(result)
        if result.artefacts:
            figures["artefacts"] = charts.artefact_figure(result)
        if result.selection is not None:
            evidence = result.selection.log_evidence
            figures["evidence"] = charts.evidence_figure(evidence, len(result.positions))
        images = {name: embedded(figure) for name, figure in figures.items()}
    return render(
        "result.html",
        origin,
        **about(result),
        is_power=is_power,
        band=(result.settings or {}).get("band"),
        images=images,
        sources=source_table(result),
        points=has_regions(result),
        simulated=truth is not None,
        gains=_largest_gains(result),
    )


def comparison_page(entries: list[Entry], origin: dict[str, Any]) -> str:
    """Return the report of several methods on one recording."""
    shared = [n for n in entries[0].result.notes if all(n in e.result.notes for e in entries)]
    parts = []
    with drawing():
        for entry in entries:
            result = entry.result
            images = {"head": embedded(head_figure(result, slices=True))}
            if len(result.positions) and len(result.times) > 1:
                images["courses"] = embedded(charts.time_course_figure(result, height=1.9))
            parts.append(
                entry.summary
                | {
                    "images": images,
                    "rows": source_table(result),
                    "points": has_regions(result),
                    "settings": result.settings,
                    "warning": result.warning,
                    "doubts": [note for note in result.doubts if note not in shared],
                    "notes": [
                        note for note in result.notes if note not in (*shared, *result.doubts)
                    ],
                }
            )
    first = entries[0].result
    doubts = [note for note in first.doubts if note in shared]
    notes = [note for note in shared if note not in doubts]
    return render(
        "comparison.html", origin, **about(first), parts=parts, doubts=doubts, notes=notes
    )


def _largest_gains(result: Result) -> list[tuple[str, float, float]]:
    """The channels whose gain error stands out most from its own uncertainty, if any does."""
    if result.calibration is None:
        return []
    gains, spreads = result.calibration.gains, result.calibration.gains_sd
    clear = np.flatnonzero(np.abs(gains) > 3 * spreads)
    largest = clear[np.argsort(-np.abs(gains[clear]))][:_LISTED_GAINS]
    return [(result.measured.ch_names[row], gains[row], spreads[row]) for row in largest]


def _number(value: float, spec: str = ".1f", sign: str = "") -> str:
    if np.isnan(value):
        return "\N{EN DASH}"
    return format(float(value), f"{sign}z{spec}").replace("-", "\N{MINUS SIGN}")


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_setting, value[:8])) + (", ..." if len(value) > 8 else "")
    if isinstance(value, dict):
        return "; ".join(f"{key} {_setting(item)}" for key, item in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def about(result: Result) -> dict[str, Any]:
    """What a page's header says of a recording."""
    return {
        "result": result,
        "condition": condition_name(result.measured),
        "trials": result.measured.nave,
        "kinds": Counter(result.problem.kinds.tolist()),
    }


def render(template: str, origin: dict[str, Any], **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, setting=_setting)
    environment.globals["colour"] = colour
    environment.tests["known"] = lambda value: not np.isnan(value)
    return environment.get_template(template).render(origin=origin, **content)
