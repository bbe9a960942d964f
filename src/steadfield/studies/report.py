"""A study's table and plot."""

from pathlib import Path

import numpy as np
import pandas as pd

from .._files import output_folder
from ..tables import write_table
from .store import REPORT_SUFFIXES, Store
from .study import Study


def write_report(study: Study, table: pd.DataFrame, store: Store) -> None:
    """Replace NAME.csv, NAME.md and NAME.png, which are made from the store alone."""
    csv, markdown, picture = files = [study.name + suffix for suffix in REPORT_SUFFIXES]
    versions = "; then ".join(
        ", ".join(f"{name} {number}" for name, number in each.items()) for each in store.versions
    )
    text = f"{as_markdown(study, table)}\nSeed {store.header['seed']}; {versions}.\n"
    with output_folder(store.path.parent, files, overwrite=True) as staging:
        write_table(table, staging / csv)
        (staging / markdown).write_text(text, encoding="utf-8")
        _plot(study, table, staging / picture)


def as_markdown(study: Study, table: pd.DataFrame) -> str:
    """The method, the table, and the reason for each row that differs from the paper."""
    measures = list(table["measure"].unique())
    compared = table["published"].notna().any()
    titles = ["method", study.level, "repetitions", *map(_label, measures)]
    titles += ["published in", "agreement"] if compared else []
    lines = [_line(titles), "|---" * len(titles) + "|"]
    notes: dict[str, int] = {}
    for _, of_method in table.groupby("method", sort=False):
        for level, rows in of_method.groupby("level", sort=False):
            cells = {row.measure: _cell(row) for row in rows.itertuples()}
            line = [rows["method"].iloc[0], f"{level:g}", str(rows["repetitions"].max())]
            line += [cells.get(measure, "") for measure in measures]
            if compared:
                line += [rows["tables"].max(), _verdict(rows, notes)]
            lines.append(_line(line))
    legend = "Cells are means, with the standard deviation over repetitions in brackets"
    legend += ", as ours / published." if compared else "."
    if compared and study.comparable:
        legend += " A figure matches if it is within three standard errors of the difference."
    paragraphs = [
        f"# {study.name}",
        f"After {study.source}. {table.attrs.get('method', study.about)}",
        legend,
        "\n".join(lines),
    ]
    if notes:
        paragraphs.append("\n".join(f"{number}. {reason}" for reason, number in notes.items()))
    return "\n\n".join(paragraphs) + "\n"


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _label(measure: str) -> str:
    return {"l1": "l1 error", "share": "share of the signal"}.get(
        measure, measure.replace("_", " ")
    )


def _cell(row: pd.Series) -> str:
    def figure(mean: float, sd: float) -> str:
        digits = 3 if abs(mean) < 2 else 2
        return f"{mean:.{digits}f}" + ("" if pd.isna(sd) else f" ({sd:.2f})")

    ours = figure(row.mean, row.sd)
    if pd.isna(row.published):
        return ours
    spread = "" if pd.isna(row.published_sd) else f" ({row.published_sd:g})"
    return f"{ours} / {row.published:g}{spread}"


def _verdict(rows: pd.DataFrame, notes: dict[str, int]) -> str:
    odd = rows[rows["reason"] != ""]
    if odd.empty:
        return rows["status"].max()
    note = notes.setdefault(odd["reason"].iloc[0], len(notes) + 1)
    if odd["status"].iloc[0] == "differs":
        return f"differs in {', '.join(map(_label, odd['measure']))} (note {note})"
    return f"not comparable (note {note})"


def _plot(study: Study, table: pd.DataFrame, path: Path) -> None:
    """A column for each measure; a row for each case if the cases have methods of their own."""
    from matplotlib.figure import Figure

    measures, levels = table["measure"].unique(), np.sort(table["level"].unique())
    apart = table["method"].nunique() > max(table["case"].nunique(), 9)
    groups = [rows for _, rows in table.groupby("case", sort=False)] if apart else [table]
    size = (3.4 * len(measures) + 3.2, (2.3 if apart else 3.0) * len(groups) + 0.7)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(len(groups), len(measures), squeeze=False, sharex=True)
    for panels, group in zip(axes, groups, strict=True):
        handles, methods = {}, group["method"].unique()
        for panel, measure in zip(panels, measures, strict=True):
            for index, method in enumerate(methods):
                rows = group[(group["method"] == method) & (group["measure"] == measure)]
                if rows.empty:
                    continue
                rows, colour = rows.sort_values("level"), f"C{index}"
                x = np.searchsorted(levels, rows["level"]) + 0.2 * (index / len(methods) - 0.4)
                errors = rows["sd"] / np.sqrt(rows["repetitions"])
                handles[method] = panel.errorbar(x, rows["mean"], errors, fmt=".-", color=colour)
                panel.plot(x, rows["published"], "o--", color=colour, fillstyle="none", lw=0.7)
            panel.set_title(_label(measure), fontsize=10)
            panel.set_xticks(range(len(levels)), [f"{level:g}" for level in levels], fontsize=8)
            panel.set_visible(panel.has_data())
        last = [panel for panel in panels if panel.get_visible()][-1]
        last.legend(handles.values(), handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    key = "dots: ours, with standard errors; rings: published"
    figure.suptitle(study.name + (f" ({key})" if table["published"].notna().any() else ""))
    figure.supxlabel(study.level, fontsize=10)
    figure.savefig(path, dpi=110)
