"""The default localiser

Two sources under gain and pose error, from MNE objects to a result. `mixed_norm` with SURE is run
once on the same input. The large case is a sphere, and its memory is on top of the forward model's.
"""

import time

import mne
import numpy as np

from steadfield.meg import ForwardError, Simulator, Source, localize
from steadfield.meg.head import conductors, template

from ..harness import measure


def rows():
    maker = Simulator.template(true_vertices=642)
    case = maker.run(maker.random_sources(2, seed=2000), error=ForwardError(gain=0.05), seed=2000)
    inputs = case.evoked, case.forward, case.noise_cov
    options = {"loose": 1.0, "depth": 0.9, "rng": 0, "verbose": "error"}
    mne.inverse_sparse.mixed_norm(*inputs, alpha=90, **options)  # compiles
    start = time.perf_counter()
    mne.inverse_sparse.mixed_norm(*inputs, alpha="sure", **options)
    peer = {"MNE mixed_norm": time.perf_counter() - start}
    calls = {
        "function": lambda: localize(*inputs),
        "function, with bem": lambda: localize(*inputs, bem=maker.bem),
    }
    yield from measure("auto", f"274 x {case.forward['nsource']} x 3 x 125", calls, peer)

    info, sphere = (
        template.sensor_info("neuromag306"),
        mne.make_sphere_model((0, 0, 0.045), None, verbose="error"),
    )
    forward = conductors.volume_forward(info, sphere, spacing_mm=5)
    sources = [
        Source(np.array([x, 0.0, 0.085]), np.array([0, 2e-8, 0]), np.sin(np.arange(1000) * x))
        for x in (-0.045, 0.03)
    ]
    large = Simulator(info, forward, sphere, sphere).run(sources, error=ForwardError(), seed=0)
    calls = {"function": lambda: localize(large.evoked, forward, large.noise_cov, bem=sphere)}
    yield from measure("auto", f"306 x {forward['nsource']} x 3 x 1000", calls)
