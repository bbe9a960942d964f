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
from ._regression_table import Regression

_MOST_PLOTTED = 30


def coefficient_table(model: Any, data: Regression) -> pd.DataFrame:
    """The model's table; with an error model, also the uncorrected estimate and the reliability."""
    table = model.table()
    if data.error is not None:
        error, W = model.error_.take(model.support_), data.X.to_numpy()[:, model.support_]
        naive = CorrectedLeastSquares(error_moments(error, W), data.y, fit_intercept=True)
        table["uncorrected"] = np.append(naive.intercept(naive.naive_coef), naive.naive_coef)
        table["reliability"] = np.append(np.nan, reliability(W, error) if W.size else [])
    return table


def write_results(
    folder: Path, model: Any, data: Regression, table: pd.DataFrame, source: str, target: str
) -> None:
    """Write the table, a record of the fit, and those plots that have something to show."""
    import matplotlib.pyplot as plt

    write_table(table.reset_index(), folder / "coefficients.csv")
    variance = error_moments(model.error_, data.X.to_numpy()).variance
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
        "error_variance": dict(zip(data.X.columns, variance.tolist(), strict=True)),
        "noise_variance": float(model.noise_variance_),
        "notes": model.notes_,
    }
    (folder / "fit.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    plots = {"coefficients": _plot_coefficients(table.iloc[1:], target)}
    if hasattr(model, "plot_criterion"):
        plots["criterion"] = model.plot_criterion()
    if data.error is not None and variance[model.support_].any():
        plots["sensitivity"] = sensitivity_curve(data.X, data.y, data.error, model.support_).plot()
    for name, ax in plots.items():
        ax.figure.savefig(folder / f"{name}.png", dpi=130)
        plt.close(ax.figure)


def _plot_coefficients(table: pd.DataFrame, target: str) -> Any:
    import matplotlib.pyplot as plt

    clearest = np.argsort((table.stderr / table.estimate.abs()).to_numpy())[:_MOST_PLOTTED]
    shown, rows = table.iloc[clearest], np.arange(len(clearest))
    ax = plt.subplots(figsize=(6.4, 1.8 + 0.3 * len(shown)), layout="constrained")[1]
    half = shown.upper - shown.estimate
    ax.errorbar(shown.estimate, rows, xerr=half, fmt="o", capsize=3, label="estimate, 95% interval")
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
