"""The MEG simulations of Davies (2017), tables 1 to 3 and 6, on slices of the template head."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from .._types import Floats
from ..solvers import elastic_net, ped, sqrt_lasso
from ..solvers.euclidean.regression import ped_alpha_max
from ..solvers.l1.net import alpha_max
from .fits import L1_RATIOS, tuned
from .published import published_figures
from .study import Row, Study

_SLICES_MM = (8, 16, 24, 32, 40)  # heights in the template's MRI frame
_SOURCE_MM = (40, -24)
_TIMES, _FITTED, _STRENGTH = 500, 50, 5.0
_METHODS = ("ridge", "lasso", "elastic_net", "sqrt_lasso", "ped")


@cache
def _head() -> tuple[Floats, Floats]:
    """Fields (sensors, locations, 2) of the two strongest orientations, and positions in mm."""
    from ..meg.head import conductors, template

    info, trans = template.sensor_info("ctf275"), template.template_trans()
    forward = conductors.volume_forward(info, template.template_bem(), trans, 8.0)
    grid = forward["source_rr"] @ trans["trans"][:3, :3].T + trans["trans"][:3, 3]
    positions = np.round(1000 * grid)
    kept = np.isin(positions[:, 2], _SLICES_MM)
    blocks = forward["sol"]["data"].reshape(forward["nchan"], -1, 3)[:, kept].astype(float)
    directions = np.linalg.eigh(np.einsum("slj,slk->ljk", blocks, blocks))[1][..., :0:-1]
    fields = np.einsum("slj,ljk->slk", blocks, directions * np.sign(directions[:, :1]))
    return 10 * fields / np.sqrt(np.mean(fields**2)), positions[kept]


def _slice(sources: int) -> tuple[Floats, Floats]:
    """The middle slice's lead field, and the coefficients of that many neighbouring sources."""
    fields, positions = _head()
    inside = positions[:, 2] == _SLICES_MM[2]
    distances = np.linalg.norm(positions[inside, :2] - _SOURCE_MM, axis=1)
    coef = np.zeros((inside.sum(), 2))
    coef[np.argsort(distances, kind="stable")[:sources], 0] = _STRENGTH
    return fields[:, inside].reshape(len(fields), -1), coef.ravel()


def _beamformer(L: Floats, data: Floats) -> Floats:
    """Unit-gain weights (columns, sensors), for two orientations at each location."""
    blocks = L.T.reshape(-1, 2, len(L))
    filtered = blocks @ np.linalg.inv(data @ data.T)
    weights = np.linalg.solve(filtered @ blocks.mT, filtered)
    return np.asarray(weights, float).reshape(-1, len(L))


def _simulate(case: str, seed: int, sources: int, noise: float, error: float) -> dict[str, float]:
    rng, (L, coef) = np.random.default_rng(seed), _slice(sources)
    course = np.repeat([1, -1], _TIMES // 2)  # of mean zero, for the beamformer
    data = np.outer(L @ coef, course) + rng.normal(0, np.sqrt(noise), (len(L), _TIMES))
    W = L + rng.normal(0, np.sqrt(error), L.shape)
    if case == "beamformer":
        estimates = (_beamformer(W, data) @ data[:, :_FITTED]).T
    else:
        method, rule = ("ped", "xi") if case == "ped_xi" else (case, None)
        estimates = tuned(method, W, data[:, 0], rule)(W, data[:, :_FITTED])
    active, true = (estimates[:, ::2] != 0) | (estimates[:, 1::2] != 0), coef[::2] != 0
    return {
        "true_positives": active[:, true].sum(axis=1).mean(),
        "false_positives": active[:, ~true].sum(axis=1).mean(),
        "bias": np.abs(estimates.mean(axis=0) - coef).sum(),
        "sd": estimates.std(axis=0).sum(),
        "rmse": np.sqrt(np.mean((estimates - coef) ** 2, axis=0)).sum(),
    }


def _by_noise(sources: int, levels: tuple[float, ...], case: str, seed: int) -> Iterator[Row]:
    for level in levels:
        found = _simulate(case, seed, sources, level, 0.0)
        yield (
            case,
            level,
            {key: found[key] for key in ("true_positives", "false_positives", "rmse")},
        )


def _by_error(case: str, seed: int) -> Iterator[Row]:
    for level in (0, 0.5, 1, 2, 5, 10):
        found = _simulate(case, seed, 1, 5.0, level)
        yield case, level, {key: found[key] for key in ("bias", "sd", "rmse")}


def _at_half_penalty(case: str, L: Floats, data: Floats) -> Floats:
    """Estimates (times, columns) with the columns as they are scaled, unlike `tuned`."""
    if case == "ridge":
        return elastic_net(L, data, np.sum(L**2) / len(L) ** 2, 0.0).coef
    if case == "ped":
        ones = np.ones(L.shape[1])
        alpha = ped_alpha_max(L, data, weights=ones) / 2
        return ped(L, data, alpha, threshold=1.0, weights=ones, scan=False).coef
    if case == "sqrt_lasso":
        return sqrt_lasso(L, data, alpha_max(L, data) / np.sqrt(np.mean(data**2, axis=0)) / 2).coef
    return elastic_net(L, data, alpha_max(L, data, L1_RATIOS[case]) / 2, L1_RATIOS[case]).coef


def _by_depth(case: str, seed: int) -> Iterator[Row]:
    rng, (fields, positions) = np.random.default_rng(seed), _head()
    L = fields.reshape(len(fields), -1) / 10
    data = L @ rng.standard_normal((L.shape[1], 2 * _TIMES)) / np.sqrt(L.shape[1])
    data += rng.standard_normal(data.shape)
    if case == "beamformer":
        weights = _beamformer(L, data)
        moments = (weights @ data).T
        scaled = {
            "unweighted": moments,
            "noise-normalised": moments / np.linalg.norm(weights, axis=1),
        }
    else:
        data, sizes = data[:, :_FITTED], np.sqrt(np.mean(L**2, axis=0))
        weighted = _at_half_penalty(case, L / sizes, data)
        scaled = {"unweighted": _at_half_penalty(case, L, data)}
        scaled |= {
            "depth-weighted": weighted / sizes,
            "depth-weighted, as field strength": weighted,
        }
    heights = np.repeat(positions[:, 2], 2)
    for name, estimates in scaled.items():
        variance = estimates.var(axis=0)
        for number, height in enumerate(_SLICES_MM, 1):
            percent = 100 * variance[heights == height].sum() / variance.sum()
            yield f"{case}, {name}", number, {"percent_of_variance": percent}


_HEAD = (
    "CTF-275 sensors around the fsaverage head; an 8 mm grid with two orientations at each "
    "location; lead-field entries scaled to a root mean square of 10. "
)
_SLICE = (
    "One axial slice; each source has strength 5. The penalty is chosen on the first time point, "
    "as in the additive study, and 50 time points are fitted; errors are summed over columns."
)
_OTHER_HEAD = {"*": "The lead field of Davies (2017) and its scale are not published."}
_ALL = (*_METHODS, "ped_xi", "beamformer")
_study = partial(Study, repetitions=3, reasons=_OTHER_HEAD, comparable=False)

MEG_SINGLE = _study(
    "meg-single",
    "Davies (2017), table 1",
    f"{_HEAD}One source. {_SLICE}",
    partial(_by_noise, 1, (2,)),
    _ALL,
    level="noise variance",
    published=published_figures("meg-single"),
)
MEG_GROUP = _study(
    "meg-group",
    "Davies (2017), table 2",
    f"{_HEAD}Five neighbouring sources. {_SLICE}",
    partial(_by_noise, 5, (2, 5, 15, 100, 400)),
    _ALL,
    level="noise variance",
    published=published_figures("meg-group"),
)
MEG_ERROR = _study(
    "meg-error",
    "Davies (2017), table 6",
    f"{_HEAD}One source, noise of variance 5, and additive error in the lead field. {_SLICE}",
    _by_error,
    _METHODS,
    level="error variance",
    published=published_figures("meg-error"),
)
MEG_DEPTH = _study(
    "meg-depth",
    "Davies (2017), table 3",
    f"{_HEAD}Five axial slices, and no source: equal background activity everywhere, and sensor "
    "noise of the same power. Sparse fits use half the largest useful penalty. Depth weighting "
    "standardises the columns, as glmnet does; 'as field strength' leaves the estimates so scaled.",
    _by_depth,
    (*_METHODS, "beamformer"),
    level="slice, from the lowest",
    published=published_figures("meg-depth"),
    reasons={"*": "The published figures come from a recording that is not public."},
)
