"""What the corrections share: which combinations make sense, and where they apply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ...._types import Floats, Ints
from ....error_models import AdditiveError, MeasurementError
from ....exceptions import InputError
from ...problem.forward_error import ForwardError
from ..base import Method, MethodFit
from ..blocks import active_locations, columns_of


@dataclass(frozen=True)
class Correction(ABC):
    """The settings of a correction for error in the lead field."""

    name: ClassVar[str]
    errors: ClassVar[tuple[type, ...]]  # the kinds that it can correct
    action: ClassVar[str]  # what it does, which is why it suits only some methods

    selected_only: bool = field(default=True, kw_only=True)

    def check(self, method: Method, error: ForwardError | MeasurementError) -> None:
        """Refuse a method or a kind of error for which the correction is not defined."""
        if self.name not in method.corrections:
            others = " or ".join(method.corrections) or "no correction"
            raise InputError(
                f"The correction {self.name} {self.action}, so it does not apply to {method.name}, "
                f"which takes {others}."
            )
        if not isinstance(error, self.errors):
            kinds = " or ".join(kind.__name__ for kind in self.errors)
            raise InputError(
                f"The correction {self.name} is derived for {kinds}, not {type(error).__name__}; "
                "give such an error, or use simex."
            )

    def apply(self, fit: MethodFit, error: Any) -> tuple[Floats, tuple[str, ...]]:
        """Return the corrected coefficients, and remarks for the user."""
        problem = fit.problem
        locations = np.arange(len(problem.sources.positions))
        if self.selected_only:
            locations = (
                active_locations(fit.coef, problem) if fit.selected is None else fit.selected
            )
        remarks: list[str] = []
        if isinstance(error, AdditiveError) and len(set(problem.kinds)) > 1:
            remarks.append("One additive variance was applied to channels of different units.")
        corrected = self._correct(fit, error, locations, remarks) if len(locations) else None
        if corrected is None:
            return fit.coef, ()
        coef = fit.coef.copy()
        coef[columns_of(locations, problem)] = corrected
        return coef, tuple(remarks)

    @abstractmethod
    def _correct(
        self, fit: MethodFit, error: Any, locations: Ints, remarks: list[str]
    ) -> Floats | None:
        """The coefficients at ``locations``, or None if there is no error to correct."""
