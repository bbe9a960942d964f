"""Error stated on the entries of a forward model's gain, carried into the whitened regression."""

from dataclasses import dataclass
from typing import Any, Self

import mne
import numpy as np
from scipy.linalg import block_diag

from ...._checks import as_choice, as_number
from ...._types import Floats, Ints
from ....error_models import AdditiveError, MeasurementError, MultiplicativeError
from ....exceptions import InputError
from ...problem import Problem
from ..blocks import gain_in

_MOST_DENSE = 1500  # columns; beyond, the error's terms between a location's axes are dropped


def relative_error(
    forward: mne.Forward, level: float, kind: str = "multiplicative"
) -> AdditiveError | MultiplicativeError:
    """Return an error model whose standard deviation is the fraction ``level`` of the gain.

    That is, of each entry if ``kind`` is ``"multiplicative"``, and of each column's root mean
    square if it is ``"additive"``. Neither depends on the gain's units.

    Parameters
    ----------
    forward : mne.Forward
    level : float
    kind : {"multiplicative", "additive"}

    Returns
    -------
    MultiplicativeError or AdditiveError
        To pass to `localize` as ``error``, with a correction.

    References
    ----------
    Davies (2017), for the two kinds of error.

    Examples
    --------
    >>> from steadfield import meg
    >>> lab = meg.Simulator.template(spacing_mm=15, true_vertices=642)
    >>> type(meg.methods.relative_error(lab.forward, 0.1)).__name__
    'MultiplicativeError'
    """
    level = as_number(level, "level (a fraction, so 0.1 for 10%)", 0, 2)
    if as_choice(kind, "kind", ["additive", "multiplicative"]) == "multiplicative":
        return MultiplicativeError(log_variance=np.log1p(level**2))
    if len(kinds := set(forward["info"].get_channel_types())) > 1:
        raise InputError(
            f"The forward model mixes channels of different units ({', '.join(sorted(kinds))}), "
            "so a column has no one size; use multiplicative error, or pick one kind of channel."
        )
    return AdditiveError(level**2 * np.mean(np.square(forward["sol"]["data"], dtype=float), axis=0))


@dataclass(frozen=True, eq=False)
class StatedGain:
    """Some locations' columns of the gain as the forward model holds them, with their error.

    Rows are sorted by channel name, so that random draws do not depend on the channels' order.
    """

    values: Floats
    error: Any  # `moments` needs a MeasurementError
    whitener: Floats
    turns: Floats  # (locations, stated axes, the problem's axes)

    @classmethod
    def of(cls, problem: Problem, error: MeasurementError, locations: Ints) -> Self:
        forward, names = problem.forward, problem.measured.ch_names
        gain, order = forward["sol"]["data"], np.argsort(names)
        error.moments(np.zeros((1, gain.shape[1])))  # refuses a model of another size
        rows = {name: row for row, name in enumerate(forward["sol"]["row_names"])}
        columns = np.arange(gain.shape[1]).reshape(forward["nsource"], -1)[locations]
        values = gain[np.array([[rows[names[row]]] for row in order]), columns.ravel()].astype(
            float
        )
        turns = forward["source_nn"][columns] @ problem.sources.orientations[locations].mT
        return cls(values, error.take(columns.ravel()), problem.whitener[:, order], turns)

    def whitened(self, values: Floats) -> Floats:
        """Return what these stated values make of the problem's gain."""
        return gain_in(self.turns, self.whitener @ values)

    def moments(self, basis: Floats) -> tuple[Floats, Floats]:
        """Return the unbiased whitened gain in ``basis``, and what error adds to its Gram matrix.

        Rows err independently, so each adds its covariance times the squared norm of its column
        of the whitener. A diagonal matrix is returned as its diagonal.
        """
        weights = np.sum(self.whitener**2, axis=0)
        weighted = self.values * np.sqrt(weights / weights.mean())[:, None]
        excess = weights.sum() * self.error.moments(weighted).covariance
        turns = self.turns @ basis
        mixes = np.count_nonzero(turns, axis=2).max() > 1
        if excess.ndim == 2:
            excess = gain_in(turns, gain_in(turns, excess).T)
        else:
            blocks = turns.mT * excess.reshape(len(turns), 1, -1) @ turns
            whole = mixes and len(excess) <= _MOST_DENSE
            excess = block_diag(*blocks) if whole else blocks.diagonal(axis1=1, axis2=2).ravel()
        return gain_in(turns, self.whitener @ self.error.moments(self.values).design), excess
