"""Exact support recovery of the tuned estimators: ``python -m benchmarks.accuracy.tuning``."""

import warnings

import numpy as np

import steadfield as sf
from steadfield.exceptions import SteadfieldWarning

from ..tables import table_header, table_line

ROWS, REPETITIONS, SIZE = (40, 60, 100, 200), 200, 5
MODELS = {
    "lasso, EBIC_R": sf.Lasso("ebic_r"),
    "lasso, EBIC_R, no pruning": sf.Lasso("ebic_r", prune=False),
    "lasso, EFIC": sf.Lasso("efic"),
    "lasso, BIC": sf.Lasso("bic"),
    "elastic net, EBIC_R": sf.ElasticNet("ebic_r"),
    "square-root lasso, pivotal": sf.SqrtLasso(),
    "PED, EBIC_R": sf.PED(),
}


def recovers(model, n, seed):
    rng = np.random.default_rng([n, seed])
    X = rng.normal(size=(n, int(np.ceil(n**1.3))))
    X *= n**0.5 / np.linalg.norm(X, axis=0)
    y = X[:, :SIZE] @ rng.choice([-1, 1], SIZE) + 10**-0.15 * rng.normal(size=n)
    coef = model.set_params(fit_intercept=False).fit(X, y).coef_
    return np.array_equal(np.flatnonzero(coef), np.arange(SIZE))


def main():
    warnings.simplefilter("ignore", SteadfieldWarning)  # BIC runs into the limit on size
    print(table_header("tuning-recovery", "estimator", *(f"n = {n}" for n in ROWS)))
    for name, model in MODELS.items():
        count = REPETITIONS // 4 if isinstance(model, sf.PED) else REPETITIONS
        rates = (np.mean([recovers(model, n, seed) for seed in range(count)]) for n in ROWS)
        print(table_line(name, *(f"{rate:.2f}" for rate in rates)), flush=True)


if __name__ == "__main__":
    main()
