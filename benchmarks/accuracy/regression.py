"""Accuracy of regression under measurement error: ``python -m benchmarks.accuracy.regression``.

Prints three tables. Seeds start at 10,000, above all those used to choose the defaults.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import steadfield as sf
from steadfield.exceptions import SteadfieldWarning
from steadfield.studies.designs import THESIS_ERRORS, selection_trial, thesis_trial

from ..tables import table_header, table_line

FIRST_SEED = 10_000
THESIS_BEST = (1.44, 3.68, 5.18, 5.99, 0.49, 1.46, 4.09, 4.86)


def measure(model, make_trial, repetitions):
    """Mean measures, with the coverage of 95% intervals pooled over selected variables."""
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + repetitions):
        trial = make_trial(seed)
        row = trial.measure(model.fit(trial.W, trial.y).coef_)
        row["zeros"] = np.abs(trial.coef).sum()
        if isinstance(model, sf.SparseRegression):
            lower, upper = model.conf_int().T
            inside = (lower <= trial.coef) & (trial.coef <= upper)
            row |= {"true_inside": inside[trial.support].sum(), "inside": inside.sum()}
            row["sets"] = len(model.credible_sets_)
            row["true_sets"] = sum(trial.coef[members].any() for members in model.credible_sets_)
        rows.append(row)
    frame = pd.DataFrame(rows)
    means = frame.mean()
    means["l1_error"] = frame.l1.sem()
    if "inside" in means:
        means["coverage"] = means.true_inside / means.true_positives
        means["coverage_of_all"] = means.inside / (means.true_positives + means.false_positives)
    return means


def davies():
    def row(make_model, field="l1"):
        for error in THESIS_ERRORS.values():
            model = make_model(error)
            yield model and measure(model, partial(thesis_trial, error=error), 250)[field]

    def line(label, values, digits=2):
        cells = ("-" if value is None else f"{value:.{digits}f}" for value in values)
        print(table_line(label, *cells), flush=True)

    def score(error):
        additive = isinstance(error, sf.AdditiveError)
        return sf.ConditionalScore(error, penalty="lasso") if additive else None

    print(table_header("regression-davies", "", *THESIS_ERRORS))
    line("l1, best in Davies (2017)", THESIS_BEST)
    line("l1, `Lasso`", row(lambda error: sf.Lasso()))
    line('l1, `Simex(Lasso("ebic_r"))`', row(partial(sf.Simex, sf.Lasso("ebic_r"), n_draws=20)))
    line("l1, `CorrectedElasticNet`", row(sf.CorrectedElasticNet))
    line('l1, `ConditionalScore(penalty="lasso")`', row(score))
    line("l1, `SparseRegression` with no error model", row(lambda error: sf.SparseRegression()))
    line('l1, `criterion="ebic_r"`', row(partial(sf.SparseRegression, criterion="ebic_r")))
    default = pd.DataFrame(row(sf.SparseRegression, slice(None)))
    line("**l1, `SparseRegression`**", default.l1)
    line("its standard error", default.l1_error)
    line("true positives, of 5", default.true_positives)
    line("false positives", default.false_positives)
    line("coverage, selected true variables", default.coverage, 3)
    line("coverage, all selected", default.coverage_of_all, 3)


def recovery():
    sizes = (30, 40, 60, 80, 100, 150, 200)
    print(table_header("regression-recovery", "rows", *sizes))
    for name, criterion in ("default", "average"), ('`criterion="ebic_r"`', "ebic_r"):
        model = sf.SparseRegression(criterion=criterion)
        rates = (measure(model, partial(selection_trial, n=n), 200).exact for n in sizes)
        print(table_line(name, *(f"{r:.3f}" for r in rates)), flush=True)


def correlated():
    titles = "rows", "correlation, layout", "error", "all zeros", "corrected lasso", "EBIC_R"
    print(
        table_header(
            "regression-correlated", *titles, "default", "TP, FP", "coverage", "credible sets"
        )
    )
    for n, repetitions in (100, 60), (1000, 10):
        for adjacent in False, True:
            for correlation in 0.5, 0.9:
                for variance in 0.1, 0.4:
                    error = sf.AdditiveError(variance)
                    design = {"n": n, "size": 10, "correlation": correlation, "adjacent": adjacent}
                    models = sf.CorrectedElasticNet(error), sf.SparseRegression(error, "ebic_r")
                    lasso, plain, ours = (
                        measure(model, partial(thesis_trial, error=error, **design), repetitions)
                        for model in (*models, sf.SparseRegression(error))
                    )
                    cells = (
                        f"{correlation}, {'adjacent' if adjacent else 'scattered'}",
                        variance,
                        *(f"{l1:.2f}" for l1 in (ours.zeros, lasso.l1, plain.l1, ours.l1)),
                        f"{ours.true_positives:.1f}, {ours.false_positives:.1f}",
                        f"{ours.coverage:.2f} / {ours.coverage_of_all:.2f}",
                        f"{ours.true_sets / ours.sets:.2f}",
                    )
                    print(table_line(n, *cells), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", SteadfieldWarning)
    tables = {table.__name__: table for table in (davies, recovery, correlated)}
    for name in sys.argv[1:] or tables:
        tables[name]()
