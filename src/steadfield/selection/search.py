"""The support that minimises an information criterion, by a search from two starts.

The starts are the best of the forward-stepwise and of the lasso path, each with backward pruning.
From each, the best single addition, deletion or swap is made until none helps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.subsets import DEPENDENT
from .._types import Bools, Floats, Ints
from ..solvers.design import Design
from ..solvers.l1.lars import lars_path
from .criteria import information_criterion
from .pruning import largest_support, refit_columns

# Gram columns are made in batches: one product costs little more than one column.
_BATCH = 32
# With this few columns, starting from all of them is cheap and finds dense truths.
_FEW_COLUMNS = 200
_FIRST_LENGTH = 40


@dataclass(frozen=True)
class ChosenSupport:
    """The chosen support, and the lowest criterion found at each size, less the empty model's."""

    support: Ints
    scores: Floats


@dataclass(frozen=True)
class Neighbours:
    """A least-squares fit, and the mean squared residual after each single move from it."""

    score: float
    log_det: float
    added: Floats
    dropped: Floats
    swapped: Floats
    added_log_det: Floats
    dropped_log_det: Floats
    swapped_pivot: Floats


class SupportSearch:
    """The search for one target.

    Parameters
    ----------
    design : Design
        With columns whose mean square is one or zero.
    y : (rows,) array
    n : int
        Independent observations: one fewer than the rows if the data were centred.
    criterion, strictness
        As in `information_criterion`.
    """

    def __init__(
        self, design: Design, y: Floats, n: int, criterion: str, strictness: float = 1.0
    ) -> None:
        self.design, self.y, self.n = design, y, n
        self.criterion, self.strictness = criterion, strictness
        self.correlation = design.correlate(y)
        self.total = float(y @ y) / len(y)
        self.p = int(np.count_nonzero(design.diagonal))

    @cached_property
    def limit(self) -> int:
        """The largest support that is considered."""
        return self.p if self.p <= self.n - 2 else min(self.p, self.n // 2)

    def score(self, size: ArrayLike, mean_square: ArrayLike, log_det: ArrayLike = 0.0) -> Floats:
        """The criterion of supports that leave these mean squared residuals."""
        rows = len(self.y)
        return information_criterion(
            self.criterion,
            size,
            rows * np.minimum(mean_square, self.total),  # an impossible move is infinite
            log_det,
            total=rows * self.total,
            n=self.n,
            p=self.p,
            strictness=self.strictness,
        )

    def run(self) -> ChosenSupport:
        """Search, along longer paths for as long as the choice comes near their end."""
        if not (self.total and self.limit and self.correlation.any()):
            return ChosenSupport(np.empty(0, np.intp), np.zeros(1))
        length = min(largest_support(self.n, self.p), _FIRST_LENGTH)
        if self.limit == self.p <= _FEW_COLUMNS:
            length = self.p
        while True:
            choice = self._search(length)
            if 2 * len(choice.support) <= length or length == self.limit:
                return choice
            length = min(2 * length, self.limit)

    def gram_columns(self, indices: Ints) -> Floats:
        """Gram columns as rows, from the cache that the design shares with the solvers."""
        with self.design.cache() as cache:
            return cache.fetch(self.design, indices)

    def neighbours(self, support: Ints) -> Neighbours:
        """Every addition (p,), deletion (k,) and swap (k, p), from one inverse."""
        columns = self.gram_columns(support)
        block = columns[:, support]
        inverse, log_det = np.linalg.inv(block), np.linalg.slogdet(block)[1]
        coef, loadings = inverse @ self.correlation[support], inverse @ columns
        rest = self.total - coef @ self.correlation[support]
        correlation = self.correlation - coef @ columns
        pivot = self.design.diagonal - np.einsum("ij,ij->j", loadings, columns)
        inflation = inverse.diagonal()
        dropped = rest + coef**2 / inflation
        swapped_correlation = correlation + loadings * (coef / inflation)[:, None]
        swapped_pivot = pivot + loadings**2 / inflation[:, None]
        swapped_pivot[:, support] = 0
        return Neighbours(
            score=float(self.score(len(support), rest, log_det)),
            log_det=log_det,
            added=rest - _gain(correlation, pivot),
            dropped=dropped,
            swapped=dropped[:, None] - _gain(swapped_correlation, swapped_pivot),
            added_log_det=log_det + np.log(np.maximum(pivot, DEPENDENT)),
            dropped_log_det=log_det + np.log(inflation),
            swapped_pivot=np.maximum(swapped_pivot, DEPENDENT),
        )

    def _search(self, length: int) -> ChosenSupport:
        lowest = np.full(self.limit + 1, np.inf)
        found: dict[tuple[int, ...], float] = {}
        lasso = lars_path(self.design, self.y, max_active=length).supports
        for members in self._forward(length), lasso[lasso.sum(axis=1) <= self.limit]:
            refits = refit_columns(self.design.X, self.y, members)
            scores = refits.scores(self.criterion, self.n, self.p, self.strictness)
            np.minimum.at(lowest, refits.size, scores)
            best = refits.best(scores)
            start = refits.support(best)
            if tuple(start) not in found:
                found[tuple(start)] = scores[best]
                # Moves are judged by differences of squares, which a perfect fit turns to noise.
                if refits.rss[best] > 1e-10 * refits.rss[-1]:
                    found |= self._improve(start)
        for support, score in found.items():
            lowest[len(support)] = min(lowest[len(support)], score)
        winner = min(found, key=lambda support: (found[support], len(support)))
        searched = np.flatnonzero(np.isfinite(lowest))[-1] + 1
        return ChosenSupport(np.array(winner, np.intp), lowest[:searched] - lowest[0])

    def _forward(self, length: int) -> Bools:
        """The nested supports of forward selection."""
        correlation, pivot = self.correlation.copy(), self.design.diagonal.copy()
        factor = np.empty((length, len(pivot)))
        members = np.zeros((length, len(pivot)), bool)
        ready: dict[int, Floats] = {}
        for size in range(length):
            gain = _gain(correlation, pivot)
            best = int(gain.argmax())
            if gain[best] <= 1e-20 * self.total:
                return members[:size]
            if best not in ready:
                batch = np.union1d(np.argsort(gain)[-_BATCH:], [best])
                ready = dict(zip(batch.tolist(), self.gram_columns(batch), strict=True))
            root = np.sqrt(pivot[best])
            factor[size] = row = (ready[best] - factor[:size, best] @ factor[:size]) / root
            correlation -= row * (correlation[best] / root)
            pivot -= row * row
            members[size:, best] = True
        return members

    def _improve(self, support: Ints) -> dict[tuple[int, ...], float]:
        """The score of each support on the way down from this one."""
        visited: dict[tuple[int, ...], float] = {}
        while tuple(support) not in visited:
            near, k = self.neighbours(support), len(support)
            visited[tuple(support)] = near.score
            moves = []
            if k < self.limit:
                j = near.added.argmin()
                score = self.score(k + 1, near.added[j], near.added_log_det[j])
                moves.append((score, np.append(support, j)))
            if k:
                i = near.dropped.argmin()
                score = self.score(k - 1, near.dropped[i], near.dropped_log_det[i])
                moves.append((score, np.delete(support, i)))
                i, j = np.unravel_index(near.swapped.argmin(), near.swapped.shape)
                log_det = near.dropped_log_det[i] + np.log(near.swapped_pivot[i, j])
                score = self.score(k, near.swapped[i, j], log_det)
                moves.append((score, np.append(np.delete(support, i), j)))
            score, moved = min(moves, key=lambda move: float(move[0]))
            if score < near.score - 1e-6:
                support = np.sort(moved)
        return visited


def _gain(correlation: Floats, pivot: Floats) -> Floats:
    """How much each column would lower the mean squared residual; -inf if it is dependent."""
    return np.where(pivot > DEPENDENT, correlation**2 / np.maximum(pivot, DEPENDENT), -np.inf)
