"""The table, record and plots of ``steadfield fit``."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corrections.diagnostics import reliability, sensitivity_curve
from ..corrections.refit import CorrectedLeastSquares
from ..error_models.base import error_moments
from ..tables import write_table
from ._regression_table import RegressionData

_MOST_PLOTTED = 30


def coefficient_table(model: Any, data: RegressionData) -> pd.DataFrame:
    """The model's table; with an error model, also the uncorrected estimate and the reliability."""
    table = model.table()
    if data.error is None:
        return table
    error, W = model.error_.take(model.support_), data.X.to_numpy()[:, model.support_]
    if hasattr(model, "naive_coef_"):
        naive = np.append(model.naive_intercept_, model.naive_coef_[model.support_])
    else:
        refit = CorrectedLeastSquares(error_moments(error, W), data.y, fit_intercept=True)
        naive = np.append(refit.intercept(refit.naive_coef), refit.naive_coef)
    shares = [
        reliability(column[~np.isnan(column), None], error.take(np.array([j])))[0]
        for j, column in enumerate(W.T)
    ]
    table.insert(4, "uncorrected", naive)
    table.insert(5, "reliability", np.append(np.nan, shares))
    return table


def report(model: Any, data: RegressionData, table: pd.DataFrame, target: str) -> str:
    """What the command prints: for a ratio, that in place of the interval of its logarithm."""
    scale = {
        "linear": "",
        "logistic": f" (logistic, odds of {data.event})",
        "poisson": " (Poisson)",
    }[data.family]
    if data.family != "linear":
        table = table.drop(columns=["lower", "upper"])
        ratios = list(table.columns[-3:])
        table = table[[*table.columns[:2], *ratios, *table.columns[2:-3]]]
    heading = (
        f"{target}{scale}: {len(table) - 1} of {data.X.shape[1]} predictors, {len(data.y)} rows, "
        f"{'no error model' if data.error is None else 'corrected for error'}, 95% intervals"
    )
    body = table.rename_axis(None).to_string(float_format="{:.4g}".format, na_rep="")
    notes = [note.replace("Use keep to", "Use --keep to") for note in model.notes_]
    return "\n".join([heading, body, *notes])


def write_results(
    folder: Path,
    model: Any,
    data: RegressionData,
    table: pd.DataFrame,
    source: str,
    target: str,
    about_rows: dict[str, str | None],
) -> None:
    """Write the tables, a record of the fit, and those plots that have something to show."""
    import matplotlib.pyplot as plt

    write_table(table.reset_index(), folder / "coefficients.csv")
    variance = error_moments(model.error_, data.X.to_numpy()).variance
    names = data.X.columns
    record = {
        "format_version": 1,
        "steadfield": version("steadfield"),
        "table": source,
        "target": target,
        "rows": len(data.y),
        "dropped_lines": data.dropped_lines,
        "estimator": type(model).__name__,
        "criterion": getattr(model, "criterion", None),
        "error": data.error and type(data.error).__name__,
        "error_variance": dict(zip(names, variance.tolist(), strict=True)),
        "noise_variance": float(model.noise_variance_) if data.family == "linear" else None,
        "notes": model.notes_,
        "family": data.family,
        "event": data.event,
        "keep": data.keep,
        **about_rows,
        "credible_sets": [list(names[s]) for s in getattr(model, "credible_sets_", ())],
        "confounders": list(names[getattr(model, "confounders_", [])]),
    }
    (folder / "fit.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    change = {"linear": target, "logistic": "the log odds", "poisson": "the log rate"}[data.family]
    plots = {"coefficients": _plot_coefficients(table.iloc[1:], change)}
    if hasattr(model, "inclusion_") and record["criterion"] in (None, "average"):
        write_table(_inclusion_table(model), folder / "inclusion.csv")
        plots["inclusion"] = model.plot_inclusion()
    if hasattr(model, "plot_criterion"):
        plots["criterion"] = model.plot_criterion()
    # The curve refits the support alone, on complete rows of equal weight.
    plain = data.family == "linear" and not (data.rows or record["confounders"])
    if plain and data.error and variance[model.support_].any() and data.X.notna().all(axis=None):
        plots["sensitivity"] = sensitivity_curve(data.X, data.y, data.error, model.support_).plot()
    for name, ax in plots.items():
        ax.figure.savefig(folder / f"{name}.png", dpi=130)
        plt.close(ax.figure)


def _inclusion_table(model: Any) -> pd.DataFrame:
    sets = pd.array([None] * len(model.inclusion_), dtype="Int64")
    for number, members in enumerate(model.credible_sets_, 1):
        sets[members] = number
    columns = {"column": model.columns_, "inclusion": model.inclusion_, "credible_set": sets}
    table = pd.DataFrame(columns | {"averaged": model.averaged_coef_})
    return table.sort_values("inclusion", ascending=False, kind="stable")


def _plot_coefficients(table: pd.DataFrame, target: str) -> Any:
    import matplotlib.pyplot as plt

    clearest = np.argsort((table.stderr / table.estimate.abs()).to_numpy())[:_MOST_PLOTTED]
    shown, rows = table.iloc[clearest], np.arange(len(clearest))
    ax = plt.subplots(figsize=(6.4, 1.8 + 0.3 * len(shown)), layout="constrained")[1]
    estimate, lower, upper = shown[["estimate", "lower", "upper"]].to_numpy().T
    half = np.array([estimate - lower, upper - estimate])
    ax.errorbar(estimate, rows, xerr=half, fmt="o", capsize=3, label="estimate, 95% interval")
    if "uncorrected" in shown:
        ax.plot(shown.uncorrected, rows, "x", color="C1", zorder=3, label="uncorrected")
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.set_yticks(rows, [name[:40] for name in shown.index], parse_math=False)
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    ax.set_xlabel(f"change in {target[:40]} for one unit of the predictor", parse_math=False)
    if len(shown) < len(table) or table.empty:
        ax.set_title(
            f"The {len(shown)} clearest of {len(table)}" if len(table) else "None selected"
        )
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return ax
