"""Pages of several results: a subject's conditions, and a study's subjects."""

from typing import Any

import numpy as np

from ..group.conditions import Conditions
from ..group.study import FEWEST_TO_TEST, Group
from ..result.contrast import LEVEL, contrast_rows
from ..result.table import source_table
from .charts import conditions_figure
from .head import head_figure
from .pages import about, render
from .slices import MOST_SHOWN, group_figure, sources_figure
from .style import drawing, embedded


def conditions_page(conditions: Conditions, parts: list[dict], origin: dict[str, Any]) -> str:
    """Return the report of a joint fit; ``parts`` name the folders of its recordings."""
    first, images = conditions.results[0], {}
    tables = [source_table(result) for result in conditions.results]
    # A source is listed as it is in the recording in which it is largest.
    rows = [max(each, key=lambda row: row["peak_nAm"]) for each in zip(*tables, strict=True)]
    marked = [cluster for each in conditions.contrasts.values() for cluster in each.significant]
    with drawing():
        if rows:
            where = sources_figure(first, True) if first.anatomy else head_figure(first)
            panels = [
                (
                    row["label"],
                    [
                        (w.name, w.mean[j], None if w.margin is None else w.margin[j])
                        for w in conditions.waveforms
                    ],
                    [(c.start, c.stop) for c in marked if c.source == j],
                )
                for j, row in enumerate(rows)
            ]
            images = {
                "where": embedded(where),
                "when": embedded(conditions_figure(conditions.times, panels)),
            }
    tested = [row for item in conditions.contrasts.items() for row in contrast_rows(*item)]
    facts = about(first) | {
        "condition": ", ".join(each.name for each in conditions.waveforms),
        "trials": sum(result.measured.nave for result in conditions.results),
    }
    return render(
        "conditions.html",
        origin,
        **facts,
        images=images,
        sources=rows,
        conditions=conditions,
        parts=[*zip(parts, conditions.results, strict=True)],
        differences=[row for row in tested if row["p"] <= LEVEL],
    )


def group_page(groups: list[Group], absent: list[tuple[str, str]], origin: dict[str, Any]) -> str:
    with drawing():
        sections = [_section(group) for group in groups]
    return render(
        "group.html",
        origin,
        sections=sections,
        absent=absent,
        fewest=FEWEST_TO_TEST,
        most=MOST_SHOWN,
    )


def _section(group: Group) -> dict[str, Any]:
    sources, images = group.sources[:MOST_SHOWN], {}
    is_power = any(not np.isnan(source.changes).all() for source in sources)
    if sources:
        centres = np.array([source.centre for source in sources])
        images["where"] = embedded(group_figure(centres, [source.positions for source in sources]))
    if sources and not is_power:
        panels = [
            (
                source.label,
                [
                    (w.name, w.mean[0], None if w.margin is None else w.margin[0])
                    for w in source.waveforms()
                ],
                [
                    (cluster.start, cluster.stop)
                    for (index, _), (contrast, _) in group.contrasts.items()
                    for cluster in contrast.significant
                    if index == j
                ],
            )
            for j, source in enumerate(sources)
        ]
        images["when"] = embedded(conditions_figure(group.times, panels))
    gaps = [dict(zip(s.people, 1000 * s.distances, strict=True)) for s in sources]
    return {
        "group": group,
        "images": images,
        "is_power": is_power,
        "rows": group.source_rows(),
        "differences": [row for row in group.contrast_rows() if row["p"] <= LEVEL],
        "unlike": group.unlike_the_rest(),
        "gaps": gaps,
    }
