"""What every imaging method offers to ``localize`` and to the corrections."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..._types import Floats, Ints
from ..problem import Problem
from ..problem.trials import Trials
from ..result import Result


@dataclass(frozen=True, eq=False)
class PenalisedForm:
    """The penalised regression that a method solved, for the corrections that alter it.

    Attributes
    ----------
    basis : ndarray (locations, orientations, orientations)
        Each location's currents are its matrix times its part of ``solution``. This is the depth
        weighting, with any change of axes.
    solution : ndarray (columns, times) or None
        None for the minimum norm, which selects nothing.
    l1, l2 : float
        The penalties in ``|r|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2``, for methods of that form.
    """

    basis: Floats
    solution: Floats | None = None
    l1: float = 0.0
    l2: float = 0.0


@dataclass(frozen=True, eq=False)
class MethodFit:
    """A method's solution of ``data = gain @ coef``, and the means to repeat and report it.

    Attributes
    ----------
    problem : Problem
        As solved: a method may have recalibrated its whitener.
    coef : ndarray (columns, times)
        In Am.
    report : callable
        ``report(coef)`` gives the ``Result`` for this ``coef`` or a corrected one.
    refit : callable, optional
        ``refit(gain, locations)`` solves again, with the tuning held, on a whitened ``gain`` that
        stands for the problem's at those ``locations``.
    regression : PenalisedForm, optional
    selected : ndarray, optional
        The locations that the method singles out, if not all those with a current.
    """

    problem: Problem
    coef: Floats
    report: Callable[[Floats], Result]
    refit: Any = None
    regression: Any = None
    selected: Ints | None = None


@dataclass(frozen=True)
class Method(ABC):
    """The settings of an imaging method.

    Parameters
    ----------
    loose : float
        On a surface, the prior variance of currents along it, relative to those across it.
    """

    name: ClassVar[str]
    corrections: ClassVar[tuple[str, ...]] = ("simex",)
    needs_trials: ClassVar[bool] = False
    fits_error: ClassVar[bool] = False  # it estimates a ForwardError with the sources

    loose: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def fit(self, problem: Problem, trials: Trials) -> MethodFit:
        """Tune the method and solve ``problem``."""
