"""Draw the plots of docs/figures.md from the tables in docs/figures. Nothing is measured here."""

import re

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from .tables import PAGES, published

IMAGES = PAGES.parent / "images"
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.3,
    "svg.hashsalt": "steadfield",  # the same tables give the same file
}
OURS = {"color": "#c8431a", "marker": "o", "markersize": 6.5, "zorder": 3}
OURS_TOO = OURS | {"markerfacecolor": "white"}
OTHERS = [
    {"color": colour, "marker": marker, "markersize": 5}
    for colour, marker in zip(["#0072b2", "#009e73", "#333333", "#aa6fb0"], "s^xD", strict=True)
]
PEERS = dict(zip(["fit_dipole", "gamma_map", "mixed_norm", "trap_music"], OTHERS, strict=True))
AREAS = {
    "auto": "default localiser",
    "commands": "MEG commands",
    "study": "forward models",
    "imaging": "linear imaging",
    "lasso": "lasso, elastic net",
    "group_lasso": "group lasso",
    "tuning": "tuning, square-root lasso",
    "averaging": "sparse estimators",
    "corrections": "corrections",
    "regression_options": "SIMEX of plain models",
    "changepoints": "change points",
    "com_lasso": "COM-Lasso",
}


def number(cell, part=0):
    """The first number in one part of a cell such as "0.96 / 0.00 / 4.9"; NaN if there is none."""
    found = re.search(r"-?\d+(\.\d+)?", [*cell.split(" / "), *[""] * part][part])
    return float(found[0]) if found else np.nan


def by_label(rows):
    """Rows by their first cell, without its Markdown."""
    return {re.sub("[*`]", "", next(iter(row.values()))): row for row in rows}


def dots(ax, rows, series, title, part=0):
    """A line for each of {label: row}, with a dot for each of {name: (column, style)}."""
    shifts = np.linspace(-0.25, 0.25, len(series)) * (len(series) > 1)
    for shift, (name, (column, style)) in zip(shifts, series.items(), strict=True):
        values = [number(row[column], part) for row in rows.values()]
        ax.plot(values, np.arange(len(rows)) + shift, ls="", label=name, clip_on=False, **style)
    for line in range(0, len(rows), 2):
        ax.axhspan(line - 0.5, line + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(axis="y", length=0)
    ax.set(ylim=(len(rows) - 0.5, -0.5), title=title)


def log_axis(ax, ticks, unit=""):
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:g}{unit}" for tick in ticks])
    ax.minorticks_off()


def panels(count, height, **options):
    figure = Figure(figsize=(8, height), layout="constrained")
    return figure, figure.subplots(1, count, **options)


def with_legend(figure, ax):
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def peers(*names):
    return {name: (name, PEERS[name]) for name in names or PEERS}


def real_recordings(tables):
    figure, (left, right) = panels(2, 3)
    rows = by_label(tables["localiser-strongest"])
    cases = {
        "known source, EEG": "stimulation",
        "half of its electrodes": "stimulation, half",
        "a quarter of them": "stimulation, quarter",
        "somatosensory, MEG": "somatosensory",
    }
    series = {"steadfield": ("ours", OURS)}
    shown = {label: rows[name] for label, name in cases.items()}
    for row in shown.values():  # on the peers' input, which has a covariance if there is one
        row["ours"] = row["average, covariance"] or row["average"]
    dots(left, shown, series | peers(), "Error of the strongest source, mm")
    log_axis(left, [1, 3, 10, 30, 100])
    rows = by_label(tables["localiser-nothing"])
    shown = {name: row for name, row in rows.items() if "simulated" not in name}
    series = {"steadfield": ("average, covariance", OURS)} | peers("gamma_map", "mixed_norm")
    dots(right, shown, series, "Cases with no source, %")
    return with_legend(figure, left)


def known_sources(tables):
    figure, axes = panels(3, 4.2, sharey=True)
    series = {"steadfield": ("average, covariance", OURS), "given the trials": ("trials", OURS_TOO)}
    titles = "Share found within 15 mm", "False sources a case", "Median error, mm"
    for part, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        dots(ax, by_label(tables["localiser-known"]), series | peers(), title, part)
    axes[1].set_xscale("symlog", linthresh=1)
    axes[1].set_xticks(ticks := [0, 0.5, 1, 3, 10, 30], map(str, ticks))
    axes[1].minorticks_off()
    axes[1].set_xlim(left=-0.15)
    log_axis(axes[2], [5, 10, 20, 50, 100])
    return with_legend(figure, axes[0])


def head_models(tables):
    figure, axes = panels(2, 2.5, sharey=True, sharex=True)
    models = ["sphere", "template", "own BEM"]
    series = dict(zip(models, zip(models, (OTHERS[0], OURS, OTHERS[2]), strict=True), strict=True))
    titles = {"error mm": "Error in the head, mm", "MNI error mm": "Error in MNI space, mm"}
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        rows = {}
        for row in tables["study-heads"]:
            case = f"{row['sensors']}, {row['subject']}"
            rows.setdefault(case, {})[row["head model"]] = row[column]
        dots(ax, rows, series, title)
    return with_legend(figure, axes[0])


def prediction(tables):
    figure, ax = panels(1, 3)
    real = {row["estimator"]: row["mean"] for row in tables["averaging-riboflavin"]}
    columns = {
        "SparseRegression": ("**default**", OURS),
        'criterion="ebic_r"': ('`criterion="ebic_r"`', OURS_TOO),
        "LassoCV": ("`LassoCV`", OTHERS[0]),
        "abess": ("abess", OTHERS[1]),
    }
    rows = {"riboflavin, real outcome": {"abess": ""} | real}
    for design, row in by_label(tables["averaging-prediction"]).items():
        rows[design] = {title: cell.split(" / ")[-1] for title, cell in row.items()}
    dots(ax, rows, columns, "R² on new rows")
    return with_legend(figure, ax)


def coefficients(tables):
    figure, axes = panels(2, 3, sharey=True)
    rows = by_label(tables["regression-davies"])
    lines = {
        "SparseRegression": ("l1, SparseRegression", OURS),
        "with no error model": ("l1, SparseRegression with no error model", OURS_TOO),
        "Lasso": ("l1, Lasso", OTHERS[0]),
        "corrected lasso": ("l1, CorrectedElasticNet", OTHERS[1]),
        "best in Davies (2017)": ("l1, best in Davies (2017)", OTHERS[2]),
    }
    kinds = {"additive": "variance", "multiplicative": "log-variance"}
    for ax, (kind, measure) in zip(axes, kinds.items(), strict=True):
        for name, (label, style) in lines.items():
            cells = [(title, cell) for title, cell in rows[label].items() if title.startswith(kind)]
            ax.plot(*np.vectorize(number)(cells).T, label=name, linewidth=1, **style)
        ax.set_xlabel(f"{measure} of the {kind} error")
    axes[0].set(title="l1 error of the coefficients", ylim=0)
    return with_legend(figure, axes[0])


def change_points(tables):
    figure, axes = panels(2, 4.6, sharey=True, sharex=True)
    series = {
        "steadfield": ("ours", OURS),
        "ruptures": ("ruptures", OTHERS[0]),
        "ruptures, tuned on the answers": ("ruptures, best", OTHERS[0] | {"fillstyle": "none"}),
        "no change": ("no change", OTHERS[2]),
    }
    for part, (ax, title) in enumerate(zip(axes, ("Covering", "F1"), strict=True)):
        dots(ax, by_label(tables["changepoints-annotated"]), series, title, part)
    return with_legend(figure, axes[0])


def speed(tables):
    """Every timing that has a peer, and the name of each area's worst."""
    figure, ax = panels(1, 4)
    labels, worst = [], []
    areas = [name.removeprefix("speed-") for name in tables if name.startswith("speed-")]
    for area, label in (AREAS | {area: area for area in areas if area not in AREAS}).items():
        if rows := [row for row in tables.get(f"speed-{area}", ()) if row["speed-up"]]:
            ratios = [number(row["speed-up"]) for row in rows]
            places = len(labels) + 0.5 * (np.arange(len(rows)) * 0.618 % 1 - 0.5)
            ax.plot(ratios, places, ls="", alpha=0.6, **OURS | {"markersize": 4.5})
            labels.append(label)
            worst.append("{speed-up}: {feature}\n{size}".format_map(rows[np.argmin(ratios)]))
    dots(ax, dict.fromkeys(labels), {}, "Times as fast as the fastest peer")
    log_axis(ax, [0.5, 1, 2, 5, 10, 30, 100, 300], "x")
    ax.axvline(1, color="0.2", linewidth=1)
    ax.axvline(2, color="0.2", linewidth=0.7, linestyle=":")
    names = ax.secondary_yaxis("right")
    names.set_yticks(range(len(worst)), [text.replace("`", "") for text in worst], fontsize=7.5)
    names.tick_params(length=0)
    return figure


PLOTS = real_recordings, known_sources, head_models, prediction, coefficients, change_points, speed


def draw(tables, folder=IMAGES):
    with mpl.rc_context(STYLE):
        for plot in PLOTS:
            path = folder / f"{plot.__name__.replace('_', '-')}.svg"
            plot(tables).savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(published())
