"""The curvature that block descent works with: each group's own, less what most groups share."""

import numpy as np

from ..._kernels.block_descent import Curvature
from ..._types import Floats, Ints

_MOST_SHARED = 16
# Independent columns give eigenvalues up to four times their mean; only larger ones stand out.
_BULK_EDGE = 4.0


class SharedDirections:
    """The leading principal directions of some columns, where they stand out from the rest.

    Attributes
    ----------
    directions : ndarray of shape (samples, directions)
        Orthonormal.
    excess : ndarray of shape (directions,)
        The share of the curvature along each that stands out.
    """

    def __init__(self, rows: Floats, norms: Floats) -> None:
        count = min(_MOST_SHARED, min(rows.shape) // 4)
        self.directions, self.excess = np.empty((rows.shape[1], 0)), np.empty(0)
        if not count:
            return
        inverses = 1 / np.where(norms > 0, norms, np.inf)[:, None]
        sketch = rows.T @ (np.random.default_rng(0).normal(size=(len(rows), count)) * inverses)
        basis = np.linalg.qr(rows.T @ (rows @ sketch * inverses**2))[0]
        loadings = rows @ basis * inverses
        energies, turn = np.linalg.eigh(loadings.T @ loadings)
        bulk = (np.count_nonzero(norms) - energies.sum()) / (min(rows.shape) - count)
        edge = _BULK_EDGE * max(bulk, 1e-3)
        self.directions = basis @ turn[:, energies > edge]
        self.excess = 1 - edge / energies[energies > edge]

    def curvature(self, rows: Floats, sizes: Ints, widest: int) -> Curvature:
        """That of consecutive groups of ``rows``, with room for groups of the ``widest`` size."""
        starts = np.concatenate([[0], sizes.cumsum()])
        loadings = rows @ self.directions * np.sqrt(self.excess)
        values, vectors = np.empty(len(rows)), np.empty((len(rows), widest))
        for size in set(sizes.tolist()):
            alike = sizes == size
            places = slice(None) if alike.all() else np.repeat(alike, sizes)
            own = rows[places].reshape(-1, size, rows.shape[1])
            shared = loadings[places].reshape(len(own), size, -1)
            # Dot products are quicker than a matrix product for each of many small groups.
            blocks = np.vecdot(own[:, None], own[:, :, None]) if size <= 16 else own @ own.mT
            spectra, bases = np.linalg.eigh(blocks - shared @ shared.mT)
            values[places], vectors[places, :size] = spectra.ravel(), bases.mT.reshape(-1, size)
        return Curvature(starts, np.maximum(values, 0.0), vectors, loadings, self.excess)


def joined(old: Curvature, new: Curvature) -> Curvature:
    """The curvature of the old groups followed by the new."""
    starts = np.concatenate([old.starts[:-1], old.starts[-1] + new.starts])
    return Curvature(
        starts,
        np.concatenate([old.values, new.values]),
        np.concatenate([old.vectors, new.vectors]),
        np.concatenate([old.loadings, new.loadings]),
        old.decay,
    )
