"""What is known of the rows beside the design: weights, clusters and an offset."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """Sampling weights with a mean of one, cluster numbers from 0, and a known part of the fit."""

    weights: Floats
    clusters: Ints | None = None
    offset: Floats | float = 0.0

    @classmethod
    def plain(cls, count: int) -> "Rows":
        """Independent rows of equal weight."""
        return cls(np.ones(count))

    @cached_property
    def weighted(self) -> bool:
        """Whether the weights differ."""
        return bool(np.ptp(self.weights))

    @cached_property
    def independent(self) -> int:
        """The number of clusters, or of rows."""
        return len(self.weights) if self.clusters is None else int(self.clusters.max()) + 1

    def mean(self, values: Floats) -> Floats:
        """The weighted mean over rows."""
        return self.weights @ values / len(values)

    def totals(self, values: Floats) -> Floats:
        """The sum over each cluster."""
        return values if self.clusters is None else self._membership @ values

    @cached_property
    def _membership(self) -> csr_array:
        count = len(self.weights)
        return csr_array((np.ones(count), (self.clusters, np.arange(count))))
