"""Seeded designs on which one chosen support fails, and the riboflavin data."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

import steadfield as sf

from ..harness import DATA

ERROR_VARIANCE = 0.2


@dataclass(frozen=True)
class Planted:
    """Noisy training rows with a known truth, and new true rows to predict."""

    W: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    new: np.ndarray

    def l2(self, coef):
        return np.linalg.norm(coef - self.coef)

    def r2(self, predicted):
        """Of the noise-free outcome of the new rows."""
        truth = self.new @ self.coef
        return 1 - np.mean((truth - predicted) ** 2) / np.mean(truth**2)


@cache
def riboflavin():
    with np.load(DATA / "regression" / "riboflavin.npz") as data:
        return data["X"], data["y"]


def columns(rng, kind, n, p):
    X = rng.standard_normal((n, p))
    if kind == "blocks":
        X = np.sqrt(0.5) * (X + np.repeat(rng.standard_normal((n, p // 20)), 20, axis=1))
    if kind == "ar":
        for j in range(1, p):
            X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    return X


def planted(seed, kind, count=5, size=1.0, n=200, p=500):
    rng, noise = np.random.default_rng(seed), 1.0
    if kind == "riboflavin":
        X, n, noise = riboflavin()[0], 60, 0.5
        X = rng.permutation((X - X.mean(axis=0)) / X.std(axis=0))
    else:
        X = columns(rng, kind, n + 1000, p)
    coef = np.zeros(X.shape[1])
    coef[rng.choice(len(coef), count, replace=False)] = size * rng.choice([-1, 1], count)
    W = X[:n] + rng.normal(0, np.sqrt(ERROR_VARIANCE), X[:n].shape)
    return Planted(W, X[:n] @ coef + rng.normal(0, noise, n), coef, X[n:])


HARD_DESIGNS = {
    "independent": {"kind": "independent"},
    "blocks of 20 at 0.5": {"kind": "blocks"},
    "AR(0.9)": {"kind": "ar"},
    "riboflavin, 60 rows": {"kind": "riboflavin"},
    "thirty of 0.4": {"kind": "independent", "count": 30, "size": 0.4},
}


@dataclass(frozen=True)
class Case:
    """What a user would pass, and the true coefficients."""

    W: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    error: object = None
    rows: dict = field(default_factory=dict)


def hard(seed, **design):
    trial = planted(seed, **design)
    return Case(trial.W, trial.y, trial.coef, sf.AdditiveError(ERROR_VARIANCE))


def confounded(seed, effect=0.0, others=0, n=500):
    """Column 0 is noisy, and goes with ten exact columns that each have a weak effect."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, 10 + others))
    x = 0.25 * Z[:, :10].sum(axis=1) + rng.normal(0, np.sqrt(0.375), n)
    coef = np.r_[effect, np.full(10, 0.08), np.zeros(others)]
    y = np.column_stack([x, Z]) @ coef + rng.standard_normal(n)
    W = np.column_stack([x + rng.normal(0, np.sqrt(0.1), n), Z])
    return Case(W, y, coef, sf.AdditiveError(np.r_[0.1, np.zeros(10 + others)]))


def unrelated(seed, design, noise, effect=0.0, n=300, p=1000):
    """Only the first three columns may have an effect."""
    rng = np.random.default_rng(seed)
    X, rows, spread = rng.standard_normal((n, p)), {}, 1.0
    if design == "genotypes":
        X = rng.binomial(2, 0.01, (n, p)).astype(float)
    elif design == "log-normal":
        X = np.exp(1.5 * X)
    elif design == "shared scale":
        spread = 1 / np.sqrt(rng.chisquare(4, n) / 4)
        X *= spread[:, None]
    elif design == "variance follows a column":
        X = rng.exponential(size=(n, p))
        spread = X[:, 5]
    draws = {
        "Gaussian": lambda: rng.standard_normal(n),
        "log-normal": lambda: rng.lognormal(size=n),
        "t(2)": lambda: rng.standard_t(2, n),
        "mostly zero": lambda: rng.exponential(size=n) * (rng.random(n) < 0.15),
        "rare events": lambda: 1.0 * (rng.random(n) < 0.08),
        "overdispersed counts": lambda: 1.0 * rng.poisson(rng.lognormal(0.5, 1, n)),
    }
    y = spread * draws[noise]()
    if design == "clusters":
        rows["clusters"] = clusters = np.arange(n) // 6
        X += rng.standard_normal((n // 6, p))[clusters] * rng.choice([0, 1, 10], p)
        y += rng.standard_normal(n // 6)[clusters]
    if design == "weights":
        rows["sample_weight"] = rng.lognormal(size=n)
    coef = np.r_[np.full(3, effect), np.zeros(p - 3)]
    return Case(X, X @ coef + y, coef, rows=rows)


def outcome(rng, family, eta):
    if family == "logistic":
        return 1.0 * (eta + rng.logistic(size=len(eta)) > 0)
    if family == "overdispersed":
        eta = eta + rng.normal(0, 0.6, len(eta))
    if family == "linear":
        return eta + rng.normal(0, 0.5, len(eta))
    return 1.0 * rng.poisson(np.exp(eta))


def generalised(seed, family, size, kind="independent", n=600, p=300):
    """Three effects, and an error variance of 0.3."""
    rng = np.random.default_rng(seed)
    X, coef = columns(rng, kind, n, p), np.zeros(p)
    coef[rng.choice(p, 3, replace=False)] = size * np.array([1, -1, 1])
    W = X + rng.normal(0, np.sqrt(0.3), X.shape)
    return Case(W, outcome(rng, family, X @ coef), coef, sf.AdditiveError(0.3))


def exposure(seed, flaw, family="linear", n=1000):
    """A noisy exposure, an exact column that goes with it, and three idle ones."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 5))
    X[:, 0] = x = 0.5 * X[:, 1] + np.sqrt(0.75) * X[:, 0]
    coef = np.array([1, 0.5, 0, 0, 0]) * (1.0 if family in ("linear", "logistic") else 0.5)
    y, W = outcome(rng, family, X @ coef), X.copy()
    if flaw in ("t(5)", "proportional"):
        errors = rng.standard_t(5, (2, n)) * np.sqrt(0.6)
        if flaw == "proportional":
            errors = rng.standard_normal((2, n)) * x
        readings = np.stack([X, X])
        readings[:, :, 0] += np.sqrt(0.5) * errors
        readings[1, 100:] = np.nan
        W, error = sf.AdditiveError.average_replicates(list(readings))
        return Case(W, y, coef, error)
    variance = np.zeros((n, 5))
    variance[:, 0] = rng.choice([0.05, 1.0], n) if flaw == "by row" else 0.3
    W += np.sqrt(variance) * rng.standard_normal((n, 5))
    if flaw == "missing":
        W[X[:, 1] + rng.standard_normal(n) > 0.6, 0] = np.nan
    return Case(W, y, coef, sf.AdditiveError(variance if flaw == "by row" else variance[0]))
