"""Imaging methods. docs/figures/meg.md has the method."""

from functools import partial

import mne
import numpy as np

from steadfield.meg import ForwardError, Simulator, localize, methods

from ..harness import measure

SPARSE = ("lasso", "elastic_net", "sqrt_lasso", "ped", "mixed_norm", "com_lasso")


def with_minimum_norm(run, name):
    inverse = mne.minimum_norm.make_inverse_operator(
        run.evoked.info, run.forward, run.noise_cov, depth=None
    )
    return mne.minimum_norm.apply_inverse(run.evoked, inverse, 1 / 9, name).data


def with_lcmv(run, data_cov):
    options = {"pick_ori": "max-power", "weight_norm": "unit-noise-gain"}
    filters = mne.beamformer.make_lcmv(
        run.evoked.info, run.forward, data_cov, 0.05, run.noise_cov, **options
    )
    return mne.beamformer.apply_lcmv(run.evoked, filters).data * np.sqrt(run.evoked.nave)


def estimate(run, *arguments, **options):
    return localize(run.evoked, run.forward, run.noise_cov, *arguments, **options).stc.data


def cases(spacing_mm, samples, corrections):
    simulator = Simulator.template(spacing_mm=spacing_mm, true_vertices=642)
    run = simulator.run(simulator.random_sources(3, samples=samples, seed=1), trials=30, seed=1)
    trials = np.hstack(run.epochs.get_data())
    covariance = trials @ trials.T / trials.shape[1]
    data_cov = mne.Covariance(covariance, run.epochs.ch_names, [], [], trials.shape[1])
    size = "{} x {} x {}".format(*run.forward["sol"]["data"].shape, samples)

    linear = {
        methods.MinimumNorm(1 / 9, 0): partial(with_minimum_norm, run, "MNE"),
        methods.DSPM(1 / 9, 0): partial(with_minimum_norm, run, "dSPM"),
        methods.SLORETA(1 / 9, 0): partial(with_minimum_norm, run, "sLORETA"),
        methods.Beamformer(0.05, cutoff=0): partial(with_lcmv, run, data_cov),
    }
    for method, peer in linear.items():
        call, expected = partial(estimate, run, method, data_cov=data_cov), np.abs(peer())
        assert np.abs(np.abs(call()) - expected).max() <= 1e-6 * expected.max()
        yield from measure(method.name, size, {"localize": call}, {"MNE": peer})
    for name in SPARSE:
        yield from measure(
            name, size, {"localize": partial(estimate, run, name, data_cov=data_cov)}
        )
    additive = methods.relative_error(run.forward, 0.1, "additive")
    for label, correction, error in corrections:
        call = partial(estimate, run, "lasso", correction, error=error or additive)
        yield from measure(f"lasso, {label}", size, {"localize": call})


def rows():
    selected = [(name, name, None) for name in methods.CORRECTIONS]
    others = [
        ("simex on all locations", methods.Simex(selected_only=False), None),
        ("simex of pose and gain", "simex", ForwardError()),
    ]
    with mne.use_log_level("error"):
        yield from cases(13.0, 125, selected + others)
        yield from cases(13.0, 1250, selected[1:])
