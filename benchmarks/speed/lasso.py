"""The lasso and the elastic net. docs/figures/solvers.md has the method."""

import time
import warnings
from functools import partial

import celer
import numpy as np
import skglm
from scipy.signal import butter, sosfiltfilt
from sklearn import linear_model

import steadfield as sf
from steadfield.meg.head import conductors, template
from steadfield.solvers import elastic_net, elastic_net_path, lars_path

from .. import adelie_peer
from ..harness import DATA, measure

GAP = 1e-8
FILTERS = {"smooth": (2400, 150), "rough": (250, 40)}


def lead_field(columns=2734):
    forward = conductors.volume_forward(
        template.sensor_info("ctf275"), template.template_bem(), template.template_trans()
    )
    rng = np.random.default_rng(0)
    gain = forward["sol"]["data"].astype(float).reshape(forward["nchan"], -1, 3)
    gain = gain[:, np.sort(rng.choice(gain.shape[1], columns, replace=False))]
    X = np.einsum("cjo,jo->cj", gain, rng.normal(size=(columns, 3)))
    return np.ascontiguousarray(X / np.linalg.norm(X, axis=0))


def recording(X, times, kind, seed=1):
    """Sources and noise of equal power."""
    rng = np.random.default_rng(seed)
    rate, cutoff = FILTERS[kind]
    white = rng.normal(size=(3 + len(X), times + 200))
    series = sosfiltfilt(butter(4, cutoff, fs=rate, output="sos"), white)[:, 100:-100]
    signal = X[:, rng.choice(X.shape[1], 3)] @ series[:3]
    return signal / signal.std() + series[3:] / series[3:].std()


def regression(n, p, seed=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, : n // 20] @ rng.normal(0, 2, n // 20) + rng.normal(0, 0.3, n)


def riboflavin():
    with np.load(DATA / "regression" / "riboflavin.npz") as data:
        X, y = data["X"].astype(float), data["y"].astype(float)
    return np.ascontiguousarray((X - X.mean(0)) / X.std(0)), y - y.mean()


def relative_gap(X, y, coef, alpha, l1_ratio=1.0):
    l1, l2 = len(y) * alpha * l1_ratio, len(y) * alpha * (1 - l1_ratio)
    residual = y - X @ coef
    squares = residual @ residual + l2 * coef @ coef
    shrink = l1 / max(l1, np.abs(residual @ X - l2 * coef).max())
    return ((1 + shrink**2) * squares + 2 * l1 * np.abs(coef).sum() - 2 * shrink * residual @ y) / (
        y @ y
    )


def peer_fits(X, alpha, l1_ratio):
    """For each peer, a function from a tolerance to a function from ``y`` to coefficients."""
    X = np.asfortranarray(X)

    def warm(estimator, limits, tol):
        if l1_ratio < 1:
            limits = limits | {"l1_ratio": l1_ratio}
        model = estimator(alpha=alpha, tol=tol, fit_intercept=False, warm_start=True, **limits)
        return lambda y: model.fit(X, y).coef_.copy()

    name = "Lasso" if l1_ratio == 1 else "ElasticNet"
    fits = {
        "celer": partial(warm, getattr(celer, name), {"max_iter": 1000}),
        "skglm": partial(warm, getattr(skglm, name), {"max_iter": 1000}),
        "scikit-learn": partial(warm, getattr(linear_model, name), {"max_iter": 10**6}),
    }
    if l1_ratio == 1:
        lars = partial(
            linear_model.lars_path, X, alpha_min=alpha, method="lasso", return_path=False
        )
        fits["scikit-learn LARS"] = lambda tol: lambda y: lars(y, max_iter=10**4)[2]
    return fits


def loosest_tolerance(name, gap_at):
    """The tolerance at which a peer reaches our gap, or None."""
    if name != "skglm":
        return GAP / 2  # their tolerance is the gap over twice the objective at zero
    tol = GAP
    for _ in range(5):
        gap = gap_at(tol)
        if gap <= GAP:
            return tol
        tol *= np.clip(0.7 * GAP / gap, 0.01, 0.5)
    return None


def quickest(call, budget=0.1):
    """The shortest time of the calls that fit in the budget, and at least one."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def seconds_per_target(name, make_fit, X, Y, alpha, l1_ratio, budget):
    """Time a peer on runs of five time points from all over ``Y``, until the budget is spent."""

    def gap_at(tol):
        fit = make_fit(tol)
        return max(relative_gap(X, y, fit(y), alpha, l1_ratio) for y in Y.T[:2])

    tol = loosest_tolerance(name, gap_at)
    if tol is None:
        return np.inf
    fit, spent, done = make_fit(tol), 0.0, 0
    for first in np.random.default_rng(0).permutation(np.arange(1, Y.shape[1], 5)):
        fit(Y[:, first - 1])  # the warm start that a whole run would have had
        start = time.perf_counter()
        done += len([fit(y) for y in Y.T[first : first + 5]])
        spent += time.perf_counter() - start
        if spent > budget:
            break
    return spent / done


def with_adelie(X, y, coef, alphas, l1_ratio=1.0):
    """Its time to come as near to the objectives of ``coef`` as our gap promises."""
    alphas = np.atleast_1d(alphas)
    best = adelie_peer.objective(X, y, np.atleast_2d(coef), alphas, l1_ratio)
    return adelie_peer.seconds(X, y, alphas, best + GAP * np.mean(y**2) / 2, l1_ratio)


def many_targets(X, kind, l1_ratio, fraction):
    whole = recording(X, 1200, kind)
    for times in 125, 1200:
        Y = whole[:, :times]
        alpha = fraction * np.abs(X.T @ Y).max() / len(X) / l1_ratio
        coef = elastic_net(X, Y, alpha, l1_ratio).coef
        assert max(map(partial(relative_gap, X, alpha=alpha, l1_ratio=l1_ratio), Y.T, coef)) <= GAP
        fits = peer_fits(X, alpha, l1_ratio)
        timer = partial(seconds_per_target, X=X, Y=Y, alpha=alpha, l1_ratio=l1_ratio)
        rough = {name: timer(name, fit, budget=0.1) for name, fit in fits.items()}
        peers = {
            name: times * timer(name, fits[name], budget=0.4)
            for name, seconds in rough.items()
            if seconds <= 2 * min(rough.values())
        }
        some = np.argsort(np.count_nonzero(coef, axis=1))[[times // 6, times // 2, -times // 6]]
        each = [with_adelie(X, Y[:, t], coef[t], alpha, l1_ratio) for t in some if coef[t].any()]
        peers["adelie"] = times * sum(each) / len(some)
        calls = {"function": partial(elastic_net, X, Y, alpha, l1_ratio)}
        if times == 125:
            model = sf.ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=False)
            calls["estimator"] = partial(model.fit, X, Y)
        feature = "lasso" if l1_ratio == 1 else f"elastic net at {l1_ratio}"
        feature += f", {kind}, {np.count_nonzero(coef) / times:.0f} active"
        yield from measure(feature, f"{len(X)} x {X.shape[1]} x {times}", calls, peers)


def peer_paths(X, y, alphas, l1_ratio):
    """For each peer, a function from a tolerance to the coefficients at these penalties."""
    X = np.asfortranarray(X)

    def by_lars(tol):
        knots, _, coef = linear_model.lars_path(
            X, y, method="lasso", alpha_min=alphas[-1], max_iter=10**5
        )
        place = np.interp(-alphas, -knots, np.arange(len(knots)))
        low = np.minimum(place.astype(int), len(knots) - 2)
        return (coef[:, low] + (place - low) * (coef[:, low + 1] - coef[:, low])).T

    options = {"alphas": alphas, "l1_ratio": l1_ratio}
    skglm_net = skglm.Lasso if l1_ratio == 1 else partial(skglm.ElasticNet, l1_ratio=l1_ratio)
    return {
        "celer": lambda tol: celer.celer_path(X, y, "lasso", tol=tol, max_iter=100, **options)[1].T,
        "skglm": lambda tol: skglm_net(fit_intercept=False, tol=tol).path(X, y, alphas)[1].T,
        "scikit-learn": lambda tol: (
            linear_model.enet_path(X, y, tol=tol, max_iter=10**5, **options)[1].T
        ),
    } | ({"scikit-learn LARS": by_lars} if l1_ratio == 1 else {})


def worst_gap(X, y, coef, alphas, l1_ratio):
    return max(map(partial(relative_gap, X, y, l1_ratio=l1_ratio), coef, alphas))


def accurate(runs, X, y, alphas, l1_ratio):
    """Each run that can reach our gap, at the loosest tolerance that does."""
    calls = {}
    for name, run in runs.items():
        tol = loosest_tolerance(
            name, lambda tol, run=run: worst_gap(X, y, run(tol), alphas, l1_ratio)
        )
        if tol is not None:
            run(tol)
            calls[name] = quickest(partial(run, tol))
    return calls


def one_target(size, X, y, l1_ratio):
    feature = "lasso" if l1_ratio == 1 else f"elastic net at {l1_ratio}"
    alpha = 0.05 * np.abs(y @ X).max() / len(y) / l1_ratio
    coef = elastic_net(X, y, alpha, l1_ratio).coef
    assert relative_gap(X, y, coef, alpha, l1_ratio) <= GAP
    fits = peer_fits(X, alpha, l1_ratio)
    fits = {name: lambda tol, fit=fit: [fit(tol)(y)] for name, fit in fits.items()}
    peers = accurate(fits, X, y, [alpha], l1_ratio)
    peers["adelie"] = with_adelie(X, y, coef, alpha, l1_ratio)
    model = sf.ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=False)
    calls = {
        "function": partial(elastic_net, X, y, alpha, l1_ratio),
        "estimator": partial(model.fit, X, y),
    }
    yield from measure(f"{feature}, one target", size, calls, peers)

    call = partial(elastic_net_path, X, y, l1_ratio=l1_ratio, eps=0.01)
    path = call()
    assert worst_gap(X, y, path.coef, path.alphas, l1_ratio) <= GAP
    peers = accurate(peer_paths(X, y, path.alphas, l1_ratio), X, y, path.alphas, l1_ratio)
    peers["adelie"] = with_adelie(X, y, path.coef, path.alphas, l1_ratio)
    yield from measure(f"{feature}, path of 100", size, {"function": call}, peers)
    if l1_ratio == 1:
        calls = {"function": partial(lars_path, X, y, alpha_min=path.alphas[-1])}
        lars = {"scikit-learn LARS": peers["scikit-learn LARS"]}
        yield from measure("lasso, exact path", size, calls, lars)


def rows():
    warnings.simplefilter("ignore")  # peers warn at tolerances that they cannot reach
    X = lead_field()
    for kind in FILTERS:
        yield from many_targets(X, kind, 1.0, 0.1)
        yield from many_targets(X, kind, 1.0, 0.03)
        yield from many_targets(X, kind, 0.5, 0.1)
    for l1_ratio in 1.0, 0.5:
        yield from one_target("100 x 500", *regression(100, 500), l1_ratio)
        if DATA.is_dir():
            yield from one_target("riboflavin, 71 x 4088", *riboflavin(), l1_ratio)
        yield from one_target("1000 x 5000", *regression(1000, 5000), l1_ratio)
        yield from one_target("5000 x 500", *regression(5000, 500), l1_ratio)
