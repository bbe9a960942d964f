"""The default localiser, beside MNE's solvers on the simulated cortex."""

import time
from functools import partial

import mne
import numpy as np

from steadfield.meg import ForwardError, Simulator, Source, localize
from steadfield.meg.head import conductors, template

from ..harness import measure
from ..localiser.cortex import cortex
from ..localiser.peers import PEERS

_SEEDS = {4: 2002, 6: 2003}  # by the number of sources


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def on_the_cortex(count, seed):
    case = cortex(seed)
    assert len(case.truth) == count
    averaging = seconds(lambda: (case.evoked, case.covariance))
    size = f"306 x {case.forward['nsource']} x 3 x 71, {count} sources"
    average = partial(localize, case.evoked, case.forward, case.covariance, tmin=0)
    trials = partial(localize, case.recording, case.forward, tmin=0)
    for name, bem in (("gamma_map", {}), ("mixed_norm", {"bem": case.bem})):
        peer, taken = f"MNE {name}", seconds(partial(PEERS[name], case, count))
        suffix = ", with bem" * bool(bem)
        yield from measure(
            "auto", size, {"average" + suffix: partial(average, **bem)}, {peer: taken}
        )
        calls = {"trials" + suffix: partial(trials, **bem)}
        yield from measure("auto", size, calls, {peer: taken + averaging})


def at_ten_times_the_size():
    info, sphere = template.sensor_info("neuromag306"), mne.make_sphere_model((0, 0, 0.045), None)
    forward = conductors.volume_forward(info, sphere, spacing_mm=5)
    sources = [
        Source(np.array([x, 0.0, 0.085]), np.array([0, 2e-8, 0]), np.sin(np.arange(1000) * x))
        for x in (-0.045, 0.03)
    ]
    large = Simulator(info, forward, sphere, sphere).run(sources, error=ForwardError(), seed=0)
    call = partial(localize, large.evoked, forward, large.noise_cov, bem=sphere)
    size = f"306 x {forward['nsource']} x 3 x 1000, 2 sources"
    yield from measure("auto", size, {"average, with bem": call})


def rows():
    with mne.use_log_level("error"):
        for count, seed in _SEEDS.items():
            yield from on_the_cortex(count, seed)
        yield from at_ten_times_the_size()
