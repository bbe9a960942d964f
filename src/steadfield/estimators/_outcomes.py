"""Binary and count outcomes: their checks, predictions and scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from .._checks import as_floats, check_finite
from .._types import Floats
from ..exceptions import InputError
from ..solvers.losses import Poisson
from ._sample import as_row_values


class BinaryOutcome(ClassifierMixin):
    """Predictions of a model of the log odds of ``classes_[1]``."""

    _ratio_name = "odds_ratio"
    _linear_predictor: Any

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log odds of ``classes_[1]``, from true inputs."""
        return self._linear_predictor(X, noisy=False)[:, 0]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, from true inputs."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`."""
        return log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> Any:
        """The likelier class, from true inputs."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _encoded(self, y: Any, sample_weight: Any) -> Any:
        """Set ``classes_``, and return 0 for the first and 1 for the second."""
        self.classes_, codes = two_classes(y, sample_weight)
        return codes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class CountOutcome(RegressorMixin):
    """Predictions of a model of the logarithm of a mean."""

    _ratio_name = "rate_ratio"
    _linear_predictor: Any

    def predict(self, X: ArrayLike) -> Floats:
        """The expected count for one unit of exposure, from true inputs."""
        return Poisson().mean(self._linear_predictor(X, noisy=False)[:, 0])

    def _counts(self, y: Any) -> Any:
        if y is None:
            return None
        counts = as_floats(column_or_1d(y, warn=True), "y", 1)
        if counts.min() < 0:
            raise InputError(
                f"y is negative at row {counts.argmin()}; a Poisson fit needs counts or rates."
            )
        if not counts.any():
            raise InputError("y is zero in every row; a Poisson fit needs some events.")
        return counts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def two_classes(y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
    """The two classes in order, and each row's as 0 or 1. None is left for the usual check."""
    import pandas as pd

    if y is None:
        return None, None
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        check_finite(labels, "y")
    elif (absent := pd.isna(labels)).any():
        raise InputError(f"y has no value at row {absent.argmax()}; remove such rows.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > 2 or labels.dtype == object:
        kind = type_of_target(labels, input_name="y", raise_unknown=True)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. The target y is {kind}, with "
            f"{len(classes)} values; for a continuous one use a regressor."
        )
    if len(np.unique(codes[as_row_values(sample_weight, "sample_weight", len(codes)) > 0])) < 2:
        raise InputError("y holds only one class; a classifier needs rows of both classes.")
    return classes, codes.astype(float)
