"""What the MEG commands print."""

from collections.abc import Iterable, Sequence
from math import dist, isnan
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from ..meg.pipeline.cohort import Outcome
    from ..meg.pipeline.demo import Demo
    from ..meg.report import Entry
    from ..meg.result import Result

_PLACE = {"x_mm": "x mm", "y_mm": "y mm", "z_mm": "z mm", "peak_ms": "peak ms", "peak_nAm": "nAm"}


def print_result(result: "Result") -> None:
    from ..meg.result.table import source_table

    if result.warning:
        print(f"Unexplained: {result.warning}")
    _print_notes(note for note in result.notes if note != result.warning)
    sources = source_table(result)
    if not sources:
        if not result.warning:
            print("No source stands out from the noise in this window.")
        return
    columns = {"source": "source", **_PLACE}
    if not isnan(sources[0]["region_long_mm"]):
        columns |= {"region_long_mm": "95% within mm", "probability": "probability"}
    if any(row["extent_mm"] > 0 for row in sources):
        columns["extent_mm"] = "radius mm"
    rows = [
        [f"{row[key]:.2f}" if key == "probability" else row[key] for key in columns]
        for row in sources
    ]
    _print_table(columns.values(), rows)
    print(
        f"The fit explains {result.peak_goodness_of_fit:.0%} of the peak at "
        f"{1000 * result.peak_time:.4g} ms, and {result.goodness_of_fit:.0%} of the window's "
        "whitened power."
    )
    if result.warning:
        print("These sources do not account for the response; see the first line.")


def print_demo(demo: "Demo") -> None:
    """Print each true source above the found one that is nearest to it."""
    from ..meg.result.table import source_table

    _print_notes(demo.result.notes)
    truths = dict(zip(demo.names, (1000 * demo.positions).tolist(), strict=True))
    found: dict[str, list[list]] = {name: [] for name in truths}
    for source in source_table(demo.result):
        values = [source[key] for key in _PLACE]
        miss, name = min((dist(values[:3], place), name) for name, place in truths.items())
        found[name].append(["  found", *values, miss, source["region_long_mm"]])
    rows = []
    for name, time, size in zip(truths, demo.peak_times, demo.peak_amplitudes, strict=True):
        rows += [[f"true {name}", *truths[name], 1000 * time, 1e9 * size]]
        rows += found[name] or [["  missed"]]
    _print_table(["", *_PLACE.values(), "off by mm", "95% within mm"], rows)


def print_comparison(entries: "list[Entry]") -> None:
    _print_notes(entries[0].result.notes)
    rows = [
        [
            row["method"],
            row["sources"],
            *(row[key] for key in _PLACE),
            f"{row['goodness_of_fit']:.0%}",
            f"{row['seconds']:.2f}",
        ]
        for row in (entry.summary for entry in entries)
    ]
    _print_table(["method", "peaks", *_PLACE.values(), "fit", "seconds"], rows)


def print_cohort(outcomes: "list[Outcome]") -> None:
    """Print each recording's strongest source."""
    rows = [
        [
            outcome.summary["id"],
            outcome.summary.get("sources", "failed"),
            outcome.summary.get("outcome", ""),
            *(source[key] for source in outcome.sources[:1] for key in _PLACE),
        ]
        for outcome in outcomes
    ]
    _print_table(["id", "sources", "outcome", *_PLACE.values()], rows)


def print_written(path: Path) -> None:
    print(f"Wrote {path}")


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"- {note}")


def _print_table(headings: Iterable[str], rows: Iterable[Sequence[str | float]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _cell(value: str | float) -> str:
    if not isinstance(value, float):
        return "".join(filter(str.isprintable, str(value)))
    return "" if isnan(value) else f"{value:.2g}" if 1e-4 < value < 0.1 else f"{value:.1f}"
