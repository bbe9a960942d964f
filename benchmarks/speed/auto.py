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

_SEEDS = {4: (2002, 2005, 2008), 6: (2003, 2006, 2009)}  # by the number of sources


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def on_the_cortex(count, seeds, quick):
    cases = [cortex(seed) for seed in seeds]
    assert {len(case.truth) for case in cases} == {count}
    averaging = seconds(lambda: [(case.evoked, case.covariance) for case in cases])
    size = f"306 x {cases[0].forward['nsource']} x 3 x 71, {count} sources"
    feature = f"auto, {len(cases)} cases" if cases[1:] else "auto"

    def ours(trials, exact):
        for case in cases:
            data, covariance = (case.recording, None) if trials else (case.evoked, case.covariance)
            localize(data, case.forward, covariance, tmin=0, bem=case.bem if exact else None)

    for name, exact in (("gamma_map", False), ("mixed_norm", True)):
        taken = sum(seconds(partial(PEERS[name], case, count, quick)) for case in cases)
        peer = f"MNE {name} " + ("tuned for speed" if quick else "at its defaults")
        for route, trials in (("average", False), ("trials", True)):
            call = {route + ", with bem" * exact: partial(ours, trials, exact)}
            yield from measure(feature, size, call, {peer: taken + averaging * trials})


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
        for count, seeds in _SEEDS.items():
            yield from on_the_cortex(count, seeds[:1], quick=False)
            yield from on_the_cortex(count, seeds, quick=True)
        yield from at_ten_times_the_size()
