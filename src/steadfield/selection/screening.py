"""The columns that the sampler works on, in an order that the data alone decide."""

from dataclasses import replace

import numpy as np

from .._types import Bools, Floats, Ints
from .averaging import SupportSpace, average_supports, linearise
from .background import is_concentrated
from .working import Outcome

_FEWEST_SAMPLED, _MOST_SAMPLED, _ROUNDS = 1024, 4096, 4
_FEW_ROWS = 150


def canonical_order(X: Floats, y: Floats, terms: Ints) -> Ints:
    """The columns, term by term, whatever their units, signs and order or the rows'."""
    squares = np.einsum("ij,ij->i", X, X)
    probes = np.array([np.cos(7 * np.sqrt(squares)), np.cos(7 * y / (y.std() or 1.0))])
    keys = np.square(probes @ X) / len(X)
    keys = [np.bincount(terms, key)[terms].round(8) for key in keys]
    return np.lexsort([terms, *keys])


def narrowed(search: SupportSpace, columns: Ints) -> SupportSpace:
    """The search over some columns."""
    kept = np.flatnonzero(np.isin(columns, search.kept))
    X = np.take(search.X, columns, axis=1)
    return replace(search, X=X, terms=search.terms[columns], kept=kept)


def screen(search: SupportSpace, outcome: Outcome, varies: Bools) -> tuple[Ints, Ints]:
    """The columns worth sampling, and the places among them of a support to start from."""
    order = canonical_order(search.X, outcome.y, search.terms)
    order = order[varies[order]]
    room = int(np.clip(len(search.X) // 2, _FEWEST_SAMPLED, _MOST_SAMPLED)) + len(search.kept)
    if len(order) > room and len(search.X) <= _FEW_ROWS:
        # Few rows of dependent columns say too little about any one of them to screen it out.
        kernel = search.X @ search.X.T
        if is_concentrated(search.X.shape, np.trace(kernel), np.sum(kernel**2)):
            room += _MOST_SAMPLED - _FEWEST_SAMPLED
    support, columns = search.kept, order
    promise = np.zeros(search.X.shape[1])
    for turn in range(_ROUNDS if len(order) > room else 0):
        promise = np.maximum(promise / 2, _promise(search.X, outcome, support))
        by_term = np.zeros(search.terms.max() + 1)
        np.maximum.at(by_term, search.terms, promise)
        ranked = by_term[search.terms[order]].astype(np.float32)
        chosen = search.terms[order[np.argsort(-ranked, kind="stable")[:room]]]
        columns = order[np.isin(search.terms[order], chosen)]
        if turn == _ROUNDS - 1:
            break
        start = np.flatnonzero(np.isin(columns, support))
        found = average_supports(narrowed(search, columns), outcome, start, explore_only=True)
        best = columns[np.union1d(found.forced, found.draws.mode)]
        if np.isin(best, support).all():
            break
        support = best
    return columns, np.flatnonzero(np.isin(columns, support))


def _promise(X: Floats, outcome: Outcome, support: Ints) -> Floats:
    """Each column's largest ``t^2``: as an addition, a replacement or a confounder."""
    working = linearise(X[:, support], outcome, np.arange(len(support)))
    root, fitted = working.root, working.centred((working.X.T * working.root).T)
    residual = working.residual
    noise = (np.mean(residual**2) if working.is_linear else 1.0) or 1.0
    energies = np.maximum(np.einsum("i,ij,ij->j", root**2, X, X), 1e-200)
    products = (np.column_stack([residual, fitted]).T * root) @ X
    reach, rows = products[0], products[1:]
    inverse = np.linalg.pinv(fitted.T @ fitted, hermitian=True)
    loadings = inverse @ rows
    pivots = np.maximum(energies - np.einsum("ij,ij->j", loadings, rows), 1e-6 * energies)
    promise = reach**2 / pivots / noise
    for row in rows[: len(support)] ** 2 / np.sum(fitted**2, axis=0)[:, None]:
        # Beyond what the best of so many columns would reach by chance.
        promise = np.maximum(promise, len(X) * row / energies - 2 * np.log(len(support) + 1))
    promise[support] = np.inf
    return promise
