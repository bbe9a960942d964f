"""A penalty chosen along a path, and the evidence for it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._types import Floats, Ints
from ..solvers.results import Path, Solution


@dataclass(frozen=True, eq=False)
class Tuning:
    """A path, its scores and the fit that was chosen.

    Attributes
    ----------
    rule : str
    scores : ndarray of shape (alphas,)
        Smaller is better; infinite where a penalty could not be scored.
    best : int
        The chosen penalty's place on the path.
    solution : Solution
        The fit at that penalty. If ``pruned``, only the features that pruning kept take part.
    features, narrow_path
        The features that the path uses, and the path of those alone: every target keeps one.
    pruned : bool
        Whether a subset of the largest support scored better than every support on the path.
    score : float
        The score of ``solution``.
    threshold : float
        PED's threshold; zero for other methods.
    """

    rule: str
    scores: Floats
    best: int
    solution: Solution
    score: float
    features: Ints = field(repr=False)
    narrow_path: Path = field(repr=False)
    pruned: bool = False
    threshold: float = 0.0

    @classmethod
    def of(cls, rule: str, path: Path, scores: Floats, best: int) -> "Tuning":
        """Choose the solution at ``best``."""
        features = np.flatnonzero(path.supports.any(axis=0))
        solution = Solution(path.coef[best].copy(), path.gap[best], path.converged[best])
        narrow = replace(path, coef=path.coef[..., features])
        return cls(rule, scores, best, solution, float(scores[best]), features, narrow)

    def along(self, rows: slice) -> "Tuning":
        """Keep only these rows of the path."""
        path = self.narrow_path
        path = Path(
            path.alphas[rows], path.coef[rows], path.gap[rows], path.converged[rows], path.stop
        )
        return replace(self, scores=self.scores[rows], narrow_path=path)

    def rescaled(self, unit: float, growth: float) -> "Tuning":
        """For a target ``unit`` times as large, whose penalties are ``growth`` times as large."""
        path, loss = self.narrow_path, unit**2 if self.rule == "cv" else 1.0
        return replace(
            self,
            scores=self.scores * loss,
            score=self.score * loss,
            solution=replace(self.solution, coef=self.solution.coef * unit),
            narrow_path=replace(path, alphas=path.alphas * growth, coef=path.coef * unit),
        )

    @property
    def alphas(self) -> Floats:
        """The penalties of the path."""
        return self.narrow_path.alphas

    @property
    def alpha(self) -> float:
        """The chosen penalty."""
        return float(self.alphas[self.best])

    @property
    def path(self) -> Path:
        """The solutions that were scored."""
        coef = np.zeros((len(self.alphas), *self.solution.coef.shape))
        coef[..., self.features] = self.narrow_path.coef
        return replace(self.narrow_path, coef=coef)

    def plot(self, feature_names: Any = None) -> Any:
        """Draw the coefficients and the scores against the penalty; returns the figure."""
        import matplotlib.pyplot as plt

        figure, (above, below) = plt.subplots(2, sharex=True, layout="constrained")
        coef, chosen = self.narrow_path.coef, self.solution.support[self.features]
        if coef.ndim == 3:
            coef = np.linalg.norm(coef, axis=1)
        strongest = np.argsort(-np.abs(coef[self.best] * chosen))[: min(8, chosen.sum())]
        above.plot(self.alphas, coef[:, ~chosen], color="0.85", linewidth=0.8)
        above.plot(self.alphas, coef[:, chosen], color="0.55", linewidth=0.8)
        lines, features = above.plot(self.alphas, coef[:, strongest]), self.features[strongest]
        names = features if feature_names is None else np.asarray(feature_names)[features]
        legend = figure.legend(lines, map(str, names), loc="outside right upper")
        legend.set_visible(len(names) > 0)
        for text in legend.get_texts():
            text.set_parse_math(False)
        above.set(ylabel="coefficient" if self.solution.coef.ndim == 1 else "norm over targets")

        below.plot(self.alphas, self.scores, ".-", color="0.2", markersize=4)
        label = f"chosen: {self.solution.support.sum()} features" + ", pruned" * self.pruned
        below.plot(self.alpha, self.score, "o", color="C3", label=label)
        below.legend()
        below.set(xlabel="alpha", ylabel="held-out loss" if self.rule == "cv" else self.rule)
        if self.alphas.any():
            below.set_xscale("log", nonpositive="mask")
        below.invert_xaxis()
        for axes in above, below:
            axes.axvline(self.alpha, color="C3", linestyle=":")
        return figure
