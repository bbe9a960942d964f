"""What the MEG commands print: doubts first, then the findings, and routine notes last."""

from collections.abc import Iterable, Sequence
from math import dist, isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from .._progress import show
from ._flags import with_flags

if TYPE_CHECKING:
    from ..meg.group.conditions import Conditions
    from ..meg.pipeline.cohort import Cohort
    from ..meg.pipeline.demo import Demo
    from ..meg.report import Entry
    from ..meg.result import Result

_POSITION = {"x_mm": "x mm", "y_mm": "y mm", "z_mm": "z mm"}
_PLACE = _POSITION | {"peak_ms": "peak ms", "peak_nAm": "nAm"}


def print_findings(found: "Result | Conditions") -> None:
    from ..meg.result import Result

    if not isinstance(found, Result):
        _print_conditions(found)
        return
    _print_doubts(found.doubts, found.warning)
    _print_sources(found)
    if len(found.positions) and found.power_changes is None:
        show(
            f"The fit explains {found.peak_goodness_of_fit:.0%} of the peak at "
            f"{1000 * found.peak_time:.4g} ms, and {found.goodness_of_fit:.0%} of the window's "
            "whitened power."
        )
        if found.warning:
            show("These sources do not account for the response; see the first line.")
    _print_notes(found)


def _print_sources(result: "Result", timed: bool = True) -> None:
    from ..meg.result.table import source_table

    if not (sources := source_table(result)):
        if not result.warning:
            what = "source" if result.power_changes is None else "change of power"
            show(f"No {what} stands out from the noise in this window.")
        return
    columns = {"source": "source", **_POSITION}
    if result.power_changes is not None:
        columns["power_change"] = "power"
    elif timed:
        columns["peak_ms"] = "peak ms"
    if timed:
        columns["peak_nAm" if result.unit == "nAm" else "peak_value"] = result.unit
    if not isnan(sources[0]["region_long_mm"]):
        columns |= {"region_long_mm": "95% within mm", "probability": "probability"}
    if any(row["extent_mm"] > 0 for row in sources):
        columns["extent_mm"] = "radius mm"
    formats = {"probability": "{:.2f}".format, "power_change": "{:+.0%}".format}
    rows = [[formats.get(key, lambda v: v)(row[key]) for key in columns] for row in sources]
    _print_table(columns.values(), rows)
    if result.anatomy is not None:
        for row in sources:
            label = f": {row['label']}" if row["label"] else ""
            show(f"Source {row['source']} is at MNI {_mni(row)}{label}")


def _print_conditions(conditions: "Conditions") -> None:
    from ..meg.result.contrast import contrast_rows

    first = conditions.results[0]
    _print_doubts(conditions.doubts, first.warning)
    _print_sources(first, timed=False)
    if conditions.contrasts and len(first.positions):
        _print_differences(
            [r for item in conditions.contrasts.items() for r in contrast_rows(*item)]
        )
    _print_notes(*conditions.results)


def _print_differences(rows: list[dict[str, Any]]) -> None:
    from ..meg.result.contrast import LEVEL

    for row in (rows := [row for row in rows if row["p"] <= LEVEL]):
        show(
            f"Source {row['source']} differs from {row['start_ms']:.0f} to {row['stop_ms']:.0f} "
            f"ms: {row['contrast']} is {row['difference_nAm']:+.1f} nAm, p = {row['p']:.2g}."
        )
    if not rows:
        show("No difference between the conditions reaches the 5% level.")


def print_demo(demo: "Demo") -> None:
    """Print each true source above the found one that is nearest to it."""
    from ..meg.result.table import source_table

    _print_doubts(demo.result.doubts, demo.result.warning)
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
    _print_notes(demo.result)


def print_comparison(entries: "list[Entry]") -> None:
    doubts = dict.fromkeys(doubt for entry in entries for doubt in entry.result.doubts)
    for doubt in doubts:
        names = [entry.name for entry in entries if doubt in entry.result.doubts]
        _print_doubts([doubt if len(names) == len(entries) else f"{', '.join(names)}: {doubt}"])
    rows = [
        [
            row["method"],
            row["sources"],
            *(row[key] for key in (*_POSITION, "peak_ms")),
            f"{_cell(abs(row['peak_value']))} {row['unit']}" * bool(row["sources"]),
            f"{row['goodness_of_fit']:.0%}",
            f"{row['seconds']:.2f}",
        ]
        for row in (entry.summary for entry in entries)
    ]
    _print_table(
        ["method", "peaks", *_POSITION.values(), "peak ms", "size", "fit", "seconds"], rows
    )
    _print_notes(entries[0].result)


def print_cohort(cohort: "Cohort") -> None:
    """Print each recording's strongest source, then what the subjects share."""
    rows = []
    for outcome in cohort.outcomes:
        name = outcome.member.id
        if outcome.status == "skipped":
            show(f"Skipped {name}: {outcome.problem}")
        doubts = [doubt for part in outcome.parts for doubt in part.findings["doubts"]]
        _print_doubts(f"{name}: {doubt}" for doubt in dict.fromkeys(doubts))
        rows += [
            [
                name,
                len(part.sources),
                part.findings["outcome"],
                *(s[key] for s in part.sources[:1] for key in _PLACE),
            ]
            for part in outcome.parts[:1]
        ] or [[name, outcome.status]]
    _print_table(["id", "sources", "outcome", *_PLACE.values()], rows)
    for group in cohort.groups:
        if cohort.groups[1:]:
            show(f"Task {group.task}:")
        for row in group.source_rows():
            show(
                f"Source {row['source']} of the group is in {row['subjects']} of "
                f"{row['of_subjects']} subjects, at MNI {_mni(row)} {row['label']}"
            )
        if group.contrasts:
            _print_differences(group.contrast_rows())


def print_written(*paths: Path) -> None:
    show(f"Wrote {' and '.join(map(str, paths))}")


def _mni(row: dict[str, Any]) -> str:
    return "(" + ", ".join(f"{row[f'mni_{axis}_mm']:z.0f}" for axis in "xyz") + ") mm"


def _print_doubts(doubts: Iterable[str], unexplained: str | None = None) -> None:
    for doubt in doubts:
        show(f"{'Unexplained' if doubt == unexplained else 'In doubt'}: {with_flags(doubt)}")


def _print_notes(*results: "Result") -> None:
    for note in dict.fromkeys(
        n for result in results for n in result.notes if n not in result.doubts
    ):
        show(f"- {with_flags(note)}")


def _print_table(headings: Iterable[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(table)
    show(captured.get().removesuffix("\n"))


def _cell(value: str | float) -> str:
    if not isinstance(value, float):
        return "".join(filter(str.isprintable, str(value)))
    return "" if isnan(value) else f"{value:.2g}" if 1e-4 < value < 0.1 else f"{value:.1f}"
