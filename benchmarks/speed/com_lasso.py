"""COM-Lasso. docs/figures/signals.md has the method."""

from functools import partial

import numpy as np
from sklearn.linear_model import lars_path

from steadfield import com_lasso
from steadfield.studies.signal_designs import array_snapshots, snapshot_trial, steering

from ..harness import measure


def _explicit_path(A, Y):
    whitener = np.linalg.inv(np.linalg.cholesky(Y @ Y.conj().T / Y.shape[1]))
    atoms = whitener @ A

    def real_form(matrices):  # an isometry on Hermitian matrices
        return (matrices.real + matrices.imag).reshape(len(A) ** 2, -1)

    noise = real_form(whitener @ whitener.conj().T)
    noise /= np.linalg.norm(noise)
    design, target = real_form(atoms[:, None] * atoms.conj()), real_form(np.eye(len(A)))
    design, target = design - noise @ (noise.T @ design), target - noise @ (noise.T @ target)
    design /= np.linalg.norm(design, axis=0)
    options = {"method": "lasso", "positive": True, "max_iter": 40, "copy_X": False}
    return lars_path(design, target[:, 0], **options)[1]


def rows():
    for sensors, step in [(16, 1), (16, 0.1), (160, 0.1)]:
        A = steering(np.arange(-89, 90, step), sensors)
        Y = array_snapshots(1, [-19.63, 10.45], [30, 0], 1000, sensors)
        assert len(com_lasso(A, Y).support) == 2
        size = f"{sensors} x {A.shape[1]:,}, 1,000 snapshots"
        yield from measure("com_lasso, off the grid", size, {"function": partial(com_lasso, A, Y)})
    for sensors, columns in [(25, None), (40, None), (300, 2000), (300, 20_000)]:
        A, Y, support = snapshot_trial(1, sensors, columns=columns)
        peers = {}
        if columns is None:
            assert set(support) <= set(_explicit_path(A, Y))
            peers = {"scikit-learn LARS": partial(_explicit_path, A, Y)}
        for noise in ("white",) if peers else ("white", "diagonal"):
            call = partial(com_lasso, A, Y, noise)
            np.testing.assert_array_equal(call().support, support)
            size = f"{sensors} x {A.shape[1]:,}, {Y.shape[1]:,} snapshots"
            yield from measure(f"com_lasso, {noise} noise", size, {"function": call}, peers)
