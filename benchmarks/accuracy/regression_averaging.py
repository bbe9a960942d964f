"""Averaging over supports: ``python -m benchmarks.accuracy.regression_averaging [TABLE ...]``.

Seeds start at 1000, above all those used to choose the defaults.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steadfield as sf

from ..harness import DATA
from ..tables import table_header, table_line
from . import regression_designs as designs

ESTIMATORS = {
    "linear": sf.SparseRegression,
    "logistic": sf.SparseLogisticRegression,
    "poisson": sf.SparsePoissonRegression,
    "overdispersed": sf.SparsePoissonRegression,
}


def fits(make_case, seeds, family="linear", **settings):
    for seed in seeds:
        case = make_case(seed)
        yield case, ESTIMATORS[family](case.error, **settings).fit(case.W, case.y, **case.rows)


def tally(pairs):
    """Totals over runs, from which every rate follows."""
    rows = []
    for case, model in pairs:
        (lower, upper), true, shown = model.conf_int().T, case.coef != 0, model.coef_ != 0
        kept = np.isin(np.arange(len(true)), model.keep or [])
        claimed = np.where(kept, (lower > 0) | (upper < 0), shown)
        rows.append(
            {
                "runs": 1,
                "shown": shown.sum(),
                "covered": np.sum((lower <= case.coef) & (case.coef <= upper)),
                "first_covered": lower[0] <= case.coef[0] <= upper[0],
                "first_claimed": claimed[0],
                "true": np.sum(shown & true),
                "false": np.sum(shown & ~true),
                "any_false": np.any(claimed & ~true),
                "sets": len(model.credible_sets_),
                "good_sets": sum(true[members].any() for members in model.credible_sets_),
                "set_columns": sum(map(len, model.credible_sets_)),
                "ratio": np.sum(model.coef_[true] / case.coef[true]),
                "effects": true.sum(),
            }
        )
    return pd.DataFrame(rows).astype(float).sum()


def share(part, whole):
    return f"{part / whole:.3f} of {whole:.0f}" if whole else "none"


def prediction(seeds):
    """l2 error / R^2 on new true rows."""
    import abess

    error = sf.AdditiveError(designs.ERROR_VARIANCE)
    peers = {
        '`criterion="ebic_r"`': sf.SparseRegression(error, "ebic_r"),
        "corrected lasso": sf.CorrectedElasticNet(error),
        "`LassoCV`": LassoCV(),
        "abess": abess.LinearRegression(),
        "abess, cross-validated": abess.LinearRegression(cv=5),
    }
    print(table_header("averaging-prediction", "design", *peers, "**default**", "its `coef_`"))
    for name, design in designs.HARD_DESIGNS.items():
        rows = []
        for seed in seeds(40 if "riboflavin" in name or "thirty" in name else 100):
            trial = designs.planted(seed, **design)
            models = [clone(peer).fit(trial.W, trial.y) for peer in peers.values()]
            ours = sf.SparseRegression(error).fit(trial.W, trial.y)
            lines = [(model.coef_, model.intercept_) for model in models]
            lines += [
                (ours.averaged_coef_, ours.averaged_intercept_),
                (ours.coef_, ours.intercept_),
            ]
            rows.append([(trial.l2(b), trial.r2(trial.new @ b + a)) for b, a in lines])
        print(
            table_line(name, *(f"{a:.3f} / {b:.3f}" for a, b in np.mean(rows, axis=0))), flush=True
        )


def riboflavin(seeds):
    """Cross-validated R^2 of the real outcome."""
    X, y = designs.riboflavin()
    models = {
        '`criterion="ebic_r"`': sf.SparseRegression(criterion="ebic_r"),
        "`LassoCV`": LassoCV(),
        "`LassoCV`, standardised": make_pipeline(StandardScaler(), LassoCV()),
        "**default**": sf.SparseRegression(),
    }
    print(table_header("averaging-riboflavin", "estimator", "mean", "least", "most"))
    for name, model in models.items():
        folds = (KFold(5, shuffle=True, random_state=seed) for seed in seeds(8))
        scores = [r2_score(y, cross_val_predict(model, X, y, cv=cv)) for cv in folds]
        print(table_line(name, *(f"{f(scores):.3f}" for f in (np.mean, min, max))), flush=True)


def coverage(seeds):
    """Of the intervals of reported columns, and of credible sets."""
    cases = {name: partial(designs.hard, **design) for name, design in designs.HARD_DESIGNS.items()}
    cases["riboflavin, effects of 3"] = partial(designs.hard, kind="riboflavin", size=3, count=2)
    cases["weak confounders, no effect"] = designs.confounded
    cases["weak confounders, effect 0.3"] = partial(designs.confounded, effect=0.3)
    for design, noise, effect in (
        ("genotypes", "log-normal", 4.0),
        ("Gaussian", "t(2)", 0.5),
        ("shared scale", "Gaussian", 0.5),
        ("clusters", "Gaussian", 0.5),
        ("weights", "Gaussian", 0.5),
    ):
        make = partial(designs.unrelated, design=design, noise=noise, effect=effect)
        cases[f"{design} columns, {noise} noise"] = make
    for flaw in "t(5)", "proportional":
        cases[f"replicates of a tenth, {flaw} error"] = partial(designs.exposure, flaw=flaw)
    print(
        table_header(
            "averaging-coverage",
            "design",
            "true, false",
            "intervals",
            "credible sets",
            "columns in a set",
        )
    )
    for name, make in cases.items():
        t = tally(fits(make, seeds(40 if "thirty" in name or "of 3" in name else 150)))
        cells = f"{t.true / t.runs:.2f}, {t.false / t.runs:.2f}", share(t.covered, t.shown)
        size = f"{t.set_columns / max(t.sets, 1):.1f}"
        print(table_line(name, *cells, share(t.good_sets, t.sets), size), flush=True)


def nulls(seeds):
    """How often an effect that does not exist is reported."""
    print(table_header("averaging-nulls", "design", "estimator", "runs with a false effect"))
    for others in 0, 300:
        for keep in None, [0]:
            t = tally(
                fits(
                    partial(designs.confounded, others=others),
                    seeds(200 if others else 500),
                    keep=keep,
                )
            )
            name = f"weak confounders, {others} idle columns" + ", `keep`" * bool(keep)
            print(table_line(name, "linear", share(t.first_claimed, t.runs)), flush=True)
    for p, effect in (3, 0), (10, 0), (5, 1), (10, 1), (50, 0), (50, 1):
        make = partial(designs.unrelated, design="Gaussian", noise="log-normal", effect=effect, p=p)
        t = tally(fits(make, seeds(200)))
        name = f"{p} columns{', three true' * effect}; log-normal"
        print(table_line(name, "linear", share(t.any_false, t.runs)), flush=True)
    for design, noise, family in (
        ("Gaussian", "Gaussian", "linear"),
        ("genotypes", "log-normal", "linear"),
        ("genotypes", "t(2)", "linear"),
        ("genotypes", "mostly zero", "linear"),
        ("genotypes", "rare events", "linear"),
        ("log-normal", "log-normal", "linear"),
        ("shared scale", "Gaussian", "linear"),
        ("variance follows a column", "Gaussian", "linear"),
        ("clusters", "Gaussian", "linear"),
        ("weights", "Gaussian", "linear"),
        ("genotypes", "rare events", "logistic"),
        ("log-normal", "rare events", "logistic"),
        ("genotypes", "overdispersed counts", "poisson"),
        ("Gaussian", "overdispersed counts", "poisson"),
    ):
        t = tally(fits(partial(designs.unrelated, design=design, noise=noise), seeds(100), family))
        print(table_line(f"{design}; {noise}", family, share(t.any_false, t.runs)), flush=True)


def generalised(seeds):
    """Logistic and Poisson at 600 x 300. A missed effect counts as an estimate of 0."""
    titles = "outcome", "effects", "columns", "true, false", "bias", "uncorrected", "intervals"
    print(table_header("averaging-generalised", *titles, "credible sets"))
    for family, size, kind in (
        ("logistic", 1.0, "independent"),
        ("logistic", 0.7, "independent"),
        ("logistic", 1.0, "ar"),
        ("poisson", 0.5, "independent"),
        ("poisson", 0.3, "independent"),
        ("poisson", 0.5, "ar"),
        ("overdispersed", 0.5, "independent"),
    ):
        make = partial(designs.generalised, family=family, size=size, kind=kind)
        pairs = list(fits(make, seeds(100), family))
        t = tally(pairs)
        naive = np.mean([m.naive_coef_[c.coef != 0] / c.coef[c.coef != 0] for c, m in pairs])
        cells = f"{t.true / t.runs:.2f}, {t.false / t.runs:.2f}", f"{t.ratio / t.effects - 1:+.1%}"
        rates = share(t.covered, t.shown), share(t.good_sets, t.sets)
        print(table_line(family, size, kind, *cells, f"{naive - 1:+.1%}", *rates), flush=True)


def classification(seeds):
    """Held-out log loss, 200 x 500 with no error."""
    print(
        table_header(
            "averaging-classification",
            "effects",
            "columns",
            "`LogisticRegressionCV`, l1",
            "default",
        )
    )
    peer = LogisticRegressionCV(l1_ratios=[1], solver="liblinear", scoring="neg_log_loss")
    for count, size, kind in (3, 1.5, "independent"), (5, 1, "ar"), (30, 0.5, "independent"):
        losses = []
        for seed in seeds(20):
            rng = np.random.default_rng(seed)
            X = designs.columns(rng, kind, 1200, 500)
            y = designs.outcome(rng, "logistic", size * X[:, rng.choice(500, count, False)].sum(1))
            models = (m.fit(X[:200], y[:200]) for m in (peer, sf.SparseLogisticRegression()))
            losses.append([log_loss(y[200:], m.predict_proba(X[200:])) for m in models])
        cells = (f"{loss:.3f}" for loss in np.mean(losses, axis=0))
        print(table_line(f"{count} of {size}", kind, *cells), flush=True)


def readings(seeds):
    """The kept exposure, when its readings are uneven."""
    print(table_header("averaging-readings", "readings", "outcome", "bias", "coverage"))
    for flaw in "t(5)", "proportional", "by row", "missing":
        for family in "linear", "logistic", "poisson":
            make = partial(designs.exposure, flaw=flaw, family=family)
            pairs = list(fits(make, seeds(200), family, keep=[0, 1]))
            bias = np.mean([model.coef_[0] / case.coef[0] for case, model in pairs]) - 1
            t = tally(pairs)
            print(
                table_line(flaw, family, f"{bias:+.1%}", share(t.first_covered, t.runs)), flush=True
            )


def cohorts(seeds):
    """Framingham and NHANES III."""
    table = pd.read_csv(DATA / "regression" / "framingham.csv")
    tables = [
        table[[name, "smoking"]].set_axis(["sbp", "smoking"], axis=1) for name in ("sbp1", "sbp2")
    ]
    W, error = sf.AdditiveError.average_replicates(tables)
    model = sf.SparseLogisticRegression(error, keep=["smoking"]).fit(W, table.disease)
    print(model.summary(), f"\nuncorrected: {model.naive_coef_[0]:.3f}\n")
    table = pd.read_csv(DATA / "regression" / "nhanes_survival.csv").dropna(subset="smoke")
    sbp, error = sf.AdditiveError.average_replicates(
        [table[[name]].set_axis(["sbp"], axis=1) for name in ("sbp1", "sbp2")]
    )
    W = sbp.join(table[["sex", "age", "smoke", "diabetes"]])
    model = sf.SparsePoissonRegression(error, keep=["sbp"]).fit(W, table.d, exposure=table.t)
    print(f"{len(W)} rows\n{model.summary()}\nuncorrected: {model.naive_coef_[0]:.3f}")


if __name__ == "__main__":
    everything = prediction, riboflavin, coverage, nulls, generalised, classification, readings
    tables = {table.__name__: table for table in (*everything, cohorts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; default: all")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.tables or tables:
        first = options.first_seed
        tables[name](lambda count, first=first: range(first, first + round(count * options.share)))
