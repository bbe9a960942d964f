"""Least-squares refits of candidate supports, and backward pruning of the last of them.

The true support is often not on a lasso path, but lies inside a late support of it.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.subsets import deletion_order, refit_subsets
from .._types import Bools, Floats, Ints
from .criteria import information_criterion


@dataclass(frozen=True)
class Candidates:
    """Refitted supports: those given, in order, then the pruned ones, then the empty one.

    Attributes
    ----------
    columns : (u,) int
        The variables that any candidate uses.
    coef : (candidates, u)
        Least-squares coefficients, zero outside each support.
    size, rss, log_det : (candidates,)
        What `information_criterion` takes. ``rss`` is infinite for an inadmissible candidate.
    """

    columns: Ints
    coef: Floats
    size: Ints
    rss: Floats
    log_det: Floats

    def support(self, index: int) -> Ints:
        """The variables of one candidate."""
        return self.columns[self.coef[index] != 0]

    def scores(self, criterion: str, n: float, p: int, strictness: float = 1.0) -> Floats:
        """Each candidate's criterion, for ``n`` independent observations and ``p`` columns."""
        admissible = np.isfinite(self.rss) & ((self.size < n) | (self.size == 0))
        total = float(self.rss[-1])
        rss = np.where(admissible, self.rss, total)
        scores = information_criterion(
            criterion, self.size, rss, self.log_det, total=total, n=n, p=p, strictness=strictness
        )
        return np.where(admissible, scores, np.inf)

    def best(self, scores: Floats) -> int:
        """The index of the lowest score; ties go to the smaller support."""
        return int(np.lexsort((self.size, scores))[0])


def largest_support(n: float, p: int) -> int:
    """How many variables a path should reach before it is pruned; criteria fail near ``n``."""
    return int(min(p, n / 2, max(20, n / np.log(max(n, 2)))))


def refit_gram(
    gram: Floats,
    xty: Floats,
    total: float,
    members: Bools,
    *,
    prune: bool = True,
    positive: bool = False,
) -> Candidates:
    """Refit supports from ``X'X`` (u, u), ``X'y`` and ``y'y`` of the variables that they use.

    Each row of ``members`` (candidates, u) marks a support. With ``positive``, pruning deletes
    the smallest signed t-value, and a refit with a negative coefficient is inadmissible.
    """
    gram, norms = _unit_diagonal(gram)
    xty = xty / norms
    coef, log_det = _refit(gram, xty, members)
    last = coef[-1] if prune and len(coef) else np.zeros(len(xty))
    pruned_coef, pruned_log_det = _refit_pruned(gram, xty, last, positive)
    coef, log_det = np.vstack([coef, pruned_coef]), np.concatenate([log_det, pruned_log_det])
    # A difference is no more accurate than its terms, so the floor grows with the coefficients.
    rss = np.maximum(total - coef @ xty, 1e-13 * (total + np.square(coef).sum(axis=1)))
    if positive:
        rss[(coef < 0).any(axis=1)] = np.inf
    size = np.count_nonzero(coef, axis=1)
    return Candidates(np.arange(len(xty)), coef / norms, size, rss, log_det)


def refit_columns(
    X: Floats, y: Floats, members: Bools, *, prune: bool = True, positive: bool = False
) -> Candidates:
    """Refit some supports, such as a path's, by least squares, for a criterion to score.

    The residuals of close fits are formed outright, to stay accurate for nearly noise-free data.

    Parameters
    ----------
    X : ndarray of shape (samples, features)
    y : ndarray of shape (samples,)
    members : ndarray of bool, of shape (candidates, features)
        Each row marks a support.
    prune : bool
        Add ever smaller subsets of the last support, by deleting the smallest t-value each time.
    positive : bool
        Delete by signed t-values, and admit no refit with a negative coefficient.

    Returns
    -------
    Candidates
        Its ``scores(criterion, n, p)`` has one for each candidate, ``best(scores)`` is the index of
        the lowest, and ``support(index)`` gives its columns.

    References
    ----------
    Owrang and Jansson (2018), for scoring the supports of a path. The pruning is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfield.selection import refit_columns
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 30))
    >>> y = 2 * X[:, 3] - X[:, 4] + 0.1 * rng.normal(size=100)
    >>> refits = refit_columns(X, y, np.arange(30)[None] < 10)
    >>> refits.support(refits.best(refits.scores("ebic_r", n=100, p=30))).tolist()
    [3, 4]
    """
    columns = np.flatnonzero(members.any(axis=0))
    block = X[:, columns]
    gram, members = block.T @ block, members[:, columns]
    refits = refit_gram(gram, y @ block, float(y @ y), members, prune=prune, positive=positive)
    rss = refits.rss.copy()
    close = rss < 1e-6 * (y @ y + np.square(refits.coef) @ np.diag(gram))
    rss[close] = np.square(y - refits.coef[close] @ block.T).sum(axis=1)
    return replace(refits, columns=columns, rss=rss)


def independent_columns(X: Floats) -> Ints:
    """The columns that are not combinations of those before them, whatever their units."""
    p = X.shape[1]
    members = np.ones((1, p), dtype=bool)
    refit_subsets(_unit_diagonal(X.T @ X)[0], np.zeros(p), members, np.zeros((1, p)), np.zeros(1))
    return np.flatnonzero(members)


def _unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    norms = np.sqrt(np.maximum(np.diag(gram), 0))
    norms[norms == 0] = 1
    return np.ascontiguousarray(gram / np.outer(norms, norms)), norms


def _refit(gram: Floats, xty: Floats, members: Bools) -> tuple[Floats, Floats]:
    coef, log_det = np.zeros(members.shape), np.zeros(len(members))
    refit_subsets(gram, xty, np.array(members, dtype=bool, order="C"), coef, log_det)
    return coef, log_det


def _refit_pruned(gram: Floats, xty: Floats, coef: Floats, signed: bool) -> tuple[Floats, Floats]:
    """Refits of ever smaller subsets of the support of ``coef``, down to the empty one."""
    support = np.flatnonzero(coef)
    inverse = np.asarray(np.linalg.inv(gram[np.ix_(support, support)]), dtype=float)
    strongest_first = support[deletion_order(inverse, coef[support], signed)[::-1]]
    members = np.zeros((max(len(support), 1), len(xty)), dtype=bool)
    members[:, strongest_first] = np.tri(len(members), len(support), -1, dtype=bool)
    # Growing subsets share their factor, so refit upwards.
    pruned_coef, log_det = _refit(gram, xty, members)
    return pruned_coef[::-1], log_det[::-1]
