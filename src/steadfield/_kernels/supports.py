"""A Gibbs sampler over supports, with the coefficients and the noise integrated out.

A term is one column, or several adjacent ones that enter together. Each term in the support has a
level, which names the ridge of its Gaussian slab. The state is the swept Gram matrix, from which
every column is judged at once, and a change of support costs (size x columns).
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp  # an unsigned index needs no test for wrap-around, so its loop vectorises

from .._types import Bools, Floats, Ints
from .jit import inner_kernel, vector_kernel

_NEVER = -1e9
# Draws between fresh starts, against rounding.
_REFRESH = 16
_LOG_2 = float(np.log(2))
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))


class Products(NamedTuple):
    """Sums of products under each background: the first axis of all but the first two fields.

    Background ``g`` has the Gram matrix ``gram - projections' diag(shares[g]) projections``, whose
    rows are made in ``rows`` when first needed. Of the two targets, only the first has a say in the
    support, and only the second has its coefficients recorded. With ``freedom`` 0 the noise
    variance is known to be one.
    """

    gram: Floats
    projections: Floats
    shares: Floats
    diagonals: Floats
    correlations: Floats
    totals: Floats
    log_weights: Floats
    rows: Floats
    made: Bools
    freedom: float


class Prior(NamedTuple):
    """A term joins level ``l`` at odds of ``rates[l] (count[l] + seed) / absent`` times its own.

    Each term that is already present lowers the log odds by ``crowding``.

    Term ``t`` is the columns from ``starts[t]``, and its own log odds are at the first of them.
    ``singles`` is 1 for a column that is a term by itself, and ``groups`` lists the other terms.
    """

    starts: Ints
    terms: Ints
    singles: Floats
    groups: Ints
    log_odds: Floats
    ridges: Floats
    rates: Floats
    seed: float
    crowding: float
    candidates: float


class Record(NamedTuple):
    """What each draw was, and the sum over draws of each column's probability given the rest."""

    means: Floats
    variances: Floats
    backgrounds: Ints
    log_posterior: Floats
    inclusion: Floats


class SweptSupport(NamedTuple):
    """The support, swept. ``counters`` is indexed by the constants below.

    ``loadings`` may be padded with zeros. ``weights`` and ``block`` are workspace.
    """

    levels: Ints
    counters: Ints
    rss: Floats
    members: Ints
    places: Ints
    level_counts: Floats
    inverse: Floats
    loadings: Floats
    coef: Floats
    correlation: Floats
    pivots: Floats
    weights: Floats
    block: Floats


COLUMNS, TERMS, BACKGROUND, WORK = range(4)


@vector_kernel
def _log(x: float) -> float:
    """The logarithm to 1e-10, in a form that vectorises, which the library's does not."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11)))))
    return 2 * z * series + exponent * _LOG_2


@vector_kernel
def _exp(x: float) -> float:
    """The exponential to 1e-10 between -300 and 300, and constant outside; see `_log`."""
    x = min(max(x, -300.0), 300.0)
    power = np.floor(x * (1 / _LOG_2) + 0.5)
    r = x - power * _LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    return series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@inner_kernel
def _subtract_mixture(rows: Floats, weights: Floats, count: int, out: Floats) -> None:
    """``out -= weights[:count] @ rows[:count]``, four rows to a pass."""
    for block in range(count // 4):
        r0 = uintp(4 * block)
        r1, r2, r3 = r0 + uintp(1), r0 + uintp(2), r0 + uintp(3)
        a, b, c, d = weights[r0], weights[r1], weights[r2], weights[r3]
        for i in range(uintp(len(out))):
            out[i] -= a * rows[r0, i] + b * rows[r1, i] + c * rows[r2, i] + d * rows[r3, i]
    for r in range(uintp(count - count % 4), uintp(count)):
        a = weights[r]
        for i in range(uintp(len(out))):
            out[i] -= a * rows[r, i]


@inner_kernel
def _subtract_outer(rows: Floats, weights: Floats, count: int, row: Floats) -> None:
    """``rows[:count, : len(row)] -= outer(weights[:count], row)``."""
    for r in range(count):
        weight = weights[r]
        for i in range(len(row)):
            rows[r, i] -= weight * row[i]


@vector_kernel
def _gram_row(problem: Products, background: int, j: int) -> Floats:
    if background == 0:
        return problem.gram[j]
    row = problem.rows[background - 1, j]
    if not problem.made[background - 1, j]:
        plain, projections = problem.gram[j], problem.projections
        weights = np.empty(len(projections))
        for i in range(len(row)):
            row[i] = plain[i]
        for r in range(len(projections)):
            weights[r] = problem.shares[background, r] * projections[r, j]
        _subtract_mixture(projections, weights, len(weights), row)
        problem.made[background - 1, j] = True
    return row


@vector_kernel
def _add_column(state: SweptSupport, gram: Floats, j: int, ridge: float) -> None:
    k, loadings, inverse, coef = state.counters[COLUMNS], state.loadings, state.inverse, state.coef
    members, correlation, pivots = state.members, state.correlation, state.pivots
    pivot, reach, width = max(pivots[j], 0.0) + ridge, correlation[j], len(pivots)
    row, weights, scale = loadings[k], state.weights, 1 / pivot
    for i in range(width):
        row[i] = gram[i] * scale
    for a in range(k):
        weights[a] = row[members[a]]
    _subtract_mixture(loadings, weights, k, row)
    for a in range(k):
        weights[a] = loadings[a, j]
        inverse[k, a] = inverse[a, k] = -weights[a] * scale
        coef[a] -= weights[a] * reach * scale
    inverse[k, k] = scale
    _subtract_outer(loadings, weights, k, row)
    _subtract_outer(inverse, weights, k, inverse[k, :k])
    for i in range(width):
        correlation[i] -= reach * row[i]
        pivots[i] -= pivot * row[i] * row[i]
    coef[k], members[k], state.places[j] = reach * scale, j, k
    state.rss[0] -= reach * reach * scale
    state.counters[COLUMNS] += 1
    state.counters[WORK] += (k + 2) * width


@vector_kernel
def _drop_column(state: SweptSupport, j: int) -> None:
    last, place, members = state.counters[COLUMNS] - 1, state.places[j], state.members
    loadings, inverse, coef, weights = state.loadings, state.inverse, state.coef, state.weights
    correlation, pivots = state.correlation, state.pivots
    pivot, row, width = 1 / inverse[place, place], loadings[last], len(pivots)
    dropped = coef[place]
    # The last column takes its place, and it waits in the last one's.
    for i in range(width):
        loadings[place, i], row[i] = row[i], loadings[place, i]
    for a in range(last + 1):
        inverse[place, a], inverse[last, a] = inverse[last, a], inverse[place, a]
    for a in range(last + 1):
        inverse[a, place], inverse[a, last] = inverse[a, last], inverse[a, place]
    coef[place], members[place] = coef[last], members[last]
    for i in range(width):
        correlation[i] += dropped * pivot * row[i]
        pivots[i] += pivot * row[i] * row[i]
    state.rss[0] += dropped * pivot * dropped
    for a in range(last):
        weights[a] = inverse[a, last] * pivot
        coef[a] -= weights[a] * dropped
    _subtract_outer(loadings, weights, last, row)
    _subtract_outer(inverse, weights, last, inverse[last, :last])
    state.places[members[last]] = place
    state.places[j] = -1
    state.counters[COLUMNS] = last


@vector_kernel
def _add(problem: Products, prior: Prior, state: SweptSupport, term: int, level: int) -> None:
    for j in range(prior.starts[term], prior.starts[term + 1]):
        gram = _gram_row(problem, state.counters[BACKGROUND], j)
        _add_column(state, gram, j, prior.ridges[level])
    state.levels[term] = level
    state.level_counts[level] += 1
    state.counters[TERMS] += 1


@vector_kernel
def _restart(problem: Products, prior: Prior, state: SweptSupport, background: int) -> None:
    """Make the state afresh from its levels."""
    pivots, correlation, places = state.pivots, state.correlation, state.places
    diagonal, plain = problem.diagonals[background], problem.correlations[background, 0]
    for j in range(len(pivots)):
        pivots[j], correlation[j], places[j] = diagonal[j], plain[j], -1
    state.rss[0] = problem.totals[background, 0]
    state.counters[COLUMNS], state.counters[TERMS], state.counters[BACKGROUND] = 0, 0, background
    state.level_counts[:] = 0.0
    for term, level in enumerate(state.levels):
        if level >= 0:
            _add(problem, prior, state, term, level)


@vector_kernel
def _log_posterior(problem: Products, prior: Prior, state: SweptSupport, background: int) -> float:
    """Of the present support under any background, over that of the empty one under none."""
    k, members = state.counters[COLUMNS], state.members
    factor, solved, counts = np.empty((k, k)), np.empty(k), np.zeros(len(prior.ridges))
    value, rss, terms = problem.log_weights[background], problem.totals[background, 0], 0
    for a in range(k):
        j, row = members[a], factor[a]
        gram, level = _gram_row(problem, background, j), state.levels[prior.terms[j]]
        ridge = prior.ridges[level]
        pivot, reach = gram[j] + ridge, problem.correlations[background, 0, j]
        for b in range(a):
            entry = gram[members[b]]
            for c in range(b):
                entry -= row[c] * factor[b, c]
            row[b] = entry / factor[b, b]
            pivot -= row[b] ** 2
            reach -= row[b] * solved[b]
        row[a] = np.sqrt(max(pivot, ridge))
        solved[a] = reach / row[a]
        rss -= solved[a] ** 2
        value -= _log(row[a] ** 2 / ridge) / 2
        if prior.starts[prior.terms[j]] == j:
            odds = prior.rates[level] * (counts[level] + prior.seed) / (prior.candidates - terms)
            value += _log(odds) + prior.log_odds[j] - min(prior.crowding * terms, 30.0)
            counts[level] += 1
            terms += 1
    total = problem.totals[0, 0]
    return value + _fit_gain(problem.freedom, total, total - rss)


@vector_kernel
def _fit_gain(freedom: float, rss: float, gain: float) -> float:
    """The rise in log-likelihood when the residual sum of squares falls from ``rss``."""
    return gain / 2 if freedom == 0 else -freedom / 2 * _log(max(1 - gain / rss, 1e-14))


@vector_kernel
def _column_evidence(freedom: float, rss: float, reach: float, pivot: float, ridge: float) -> float:
    """The log Bayes factor of an absent column."""
    pivot = max(pivot, 0.0) + ridge
    return _fit_gain(freedom, rss, reach * reach / pivot) - _log(pivot / ridge) / 2


@vector_kernel
def _weigh_groups(
    problem: Products, prior: Prior, state: SweptSupport, terms: Ints, ridge: float
) -> None:
    """Put the log Bayes factor of each absent term in ``weights``, at its first column."""
    members, loadings, block, weights = state.members, state.loadings, state.block, state.weights
    present, background, starts = state.counters[COLUMNS], state.counters[BACKGROUND], prior.starts
    for term in terms if background else terms[:0]:
        for j in range(starts[term], starts[term + 1]):
            if not problem.made[background - 1, j]:
                _gram_row(problem, background, j)
    gram = problem.rows[background - 1] if background else problem.gram
    correlation, pivots, levels, rss = state.correlation, state.pivots, state.levels, state.rss[0]
    for term in terms:
        first, size = uintp(starts[term]), uintp(starts[term + 1] - starts[term])
        for a in range(size):
            weights[first + a] = _NEVER
        if levels[term] >= 0 or present + np.intp(size) > len(members):
            continue
        log_det, gain, ratio = 0.0, 0.0, 1.0
        for a in range(size):  # a row of L D L', with the inverse of D on the diagonal
            reach, pivot = correlation[first + a], pivots[first + a] + ridge
            for b in range(a):
                entry = gram[first + a, first + b]
                for c in range(uintp(present)):
                    entry -= gram[first + a, uintp(members[c])] * loadings[c, first + b]
                for c in range(b):
                    entry -= block[c, a] * block[b, c]
                block[b, a], block[a, b] = entry, entry * block[b, b]
                pivot -= entry * block[a, b]
                reach -= block[a, b] * block[b, size]
            pivot = max(pivot, ridge)
            block[a, a], block[a, size] = 1 / pivot, reach
            gain, ratio = gain + reach * reach * block[a, a], ratio * (pivot / ridge)
            if ratio > 1e200:
                log_det, ratio = log_det + _log(ratio), 1.0
        weights[first] = _fit_gain(problem.freedom, rss, gain) - (log_det + _log(ratio)) / 2


@vector_kernel
def _weigh(problem: Products, prior: Prior, state: SweptSupport, ridge: float) -> float:
    """Fill ``weights`` with each absent term's Bayes factor and odds, over a returned log scale."""
    weights, correlation, pivots = state.weights, state.correlation, state.pivots
    half, share, log_odds = problem.freedom / 2, 1 / state.rss[0], prior.log_odds
    # `_column_evidence`, with the branch outside the loops and fewer divisions.
    if state.counters[COLUMNS] == len(state.members):
        weights[:] = _NEVER
    elif half:
        for j in range(len(weights)):
            inverse = 1 / (abs(pivots[j]) + ridge)
            rest = abs(1 - correlation[j] * correlation[j] * inverse * share) + 1e-14
            weights[j] = log_odds[j] + _log(ridge * inverse) * 0.5 - half * _log(rest)
    else:
        for j in range(len(weights)):
            inverse = 1 / (abs(pivots[j]) + ridge)
            gain = correlation[j] * correlation[j] * inverse
            weights[j] = log_odds[j] + (_log(ridge * inverse) + gain) * 0.5
    if len(prior.groups):
        _weigh_groups(problem, prior, state, prior.groups, ridge)
    for term in prior.groups:
        weights[prior.starts[term]] += log_odds[prior.starts[term]]
    for a in range(state.counters[COLUMNS]):
        weights[state.members[a]] = _NEVER
    # Positive numbers are ordered as their bits are, and a maximum of integers vectorises.
    bits = np.int64(0)
    for j in range(len(weights)):
        bits = max(bits, np.float64(weights[j]).view(np.int64))
    top = np.int64(bits).view(np.float64)
    for j in range(len(weights)):
        weights[j] = _exp(weights[j] - top)
    state.counters[WORK] += 8 * len(weights)
    return top


@vector_kernel
def _pick(weights: Floats, uniform: float, nothing: float) -> int:
    """Draw an index in proportion to its weight, or -1 in proportion to ``nothing``."""
    total = nothing
    for i in range(len(weights)):
        total += weights[i]
    rest = uniform * total - nothing
    for i in range(len(weights) if rest >= 0 else 0):
        rest -= weights[i]
        if rest < 0:
            return i
    return -1


@vector_kernel
def _level_odds(prior: Prior, state: SweptSupport, odds: Floats) -> float:
    """Fill in the prior odds that an absent term joins each level, and return their sum."""
    absent, total = max(prior.candidates - state.counters[TERMS], 1.0), 0.0
    absent *= _exp(min(prior.crowding * state.counters[TERMS], 30.0))
    for level in range(len(odds)):
        odds[level] = prior.rates[level] * (state.level_counts[level] + prior.seed) / absent
        total += odds[level]
    return total


@vector_kernel
def _step(
    problem: Products, prior: Prior, state: SweptSupport, uniform: Floats, odds: Floats
) -> None:
    """Empty one place in the support, or open a new one, and draw what fills it, if anything."""
    starts, ridges, size, level = prior.starts, prior.ridges, state.counters[TERMS], -1
    if uniform[0] < 0.5:
        if size == 0:
            return
        rank, term = int(2 * uniform[0] * size), 0
        for j in state.members[: state.counters[COLUMNS]]:
            term = prior.terms[j]
            rank -= starts[term] == j
            if rank < 0:
                break
        level, state.levels[term] = state.levels[term], -1
        for j in range(starts[term], starts[term + 1]):
            _drop_column(state, j)
        state.level_counts[level] -= 1
        state.counters[TERMS] -= 1
    total = _level_odds(prior, state, odds)
    if level < 0:
        level = max(_pick(odds, uniform[1], 0.0), 0)
    top = _weigh(problem, prior, state, ridges[level])
    j = _pick(state.weights, uniform[2], (state.counters[TERMS] + 1) / total * _exp(-top))
    if j < 0:
        return
    term, rss = prior.terms[j], state.rss[0]
    for other, ridge in enumerate(ridges):
        if prior.singles[j]:
            evidence = _column_evidence(
                problem.freedom, rss, state.correlation[j], state.pivots[j], ridge
            )
        else:
            _weigh_groups(problem, prior, state, prior.terms[j : j + 1], ridge)
            evidence = state.weights[j]
        odds[other] = evidence + _log(odds[other])
    top = odds.max()
    for other in range(len(odds)):
        odds[other] = _exp(odds[other] - top)
    _add(problem, prior, state, term, max(_pick(odds, uniform[3], 0.0), 0))


@vector_kernel
def _write(problem: Products, state: SweptSupport, record: Record, draw: int) -> None:
    k, members, background = state.counters[COLUMNS], state.members, state.counters[BACKGROUND]
    correlation, rest = problem.correlations[background, 1], problem.totals[background, 1]
    for a in range(k):
        mean = 0.0
        for b in range(k):
            mean += state.inverse[a, b] * correlation[members[b]]
        record.means[draw, members[a]] = mean
        rest -= mean * correlation[members[a]]
    noise = max(rest, 1e-14 * problem.totals[0, 1]) / max(problem.freedom - 2, 1)
    noise = noise if problem.freedom else 1.0
    for a in range(k):
        record.variances[draw, members[a]] = noise * state.inverse[a, a]
    record.backgrounds[draw] = background


@vector_kernel
def _add_inclusion(
    problem: Products,
    prior: Prior,
    state: SweptSupport,
    uniform: float,
    odds: Floats,
    inclusion: Floats,
) -> None:
    """Add each column's probability given the others, which varies less than its presence."""
    total = _level_odds(prior, state, odds)
    top = _weigh(problem, prior, state, prior.ridges[max(_pick(odds, uniform, 0.0), 0)])
    weights, singles, nothing = state.weights, prior.singles, _exp(-top) / total
    for j in range(len(weights)):
        inclusion[j] += singles[j] * weights[j] / (weights[j] + nothing)
    for a, j in enumerate(state.members[: state.counters[COLUMNS]]):
        level, pivot = state.levels[prior.terms[j]], 1 / state.inverse[a, a]
        gain = state.coef[a] ** 2 * pivot
        evidence = _fit_gain(problem.freedom, state.rss[0] + gain, gain) + prior.log_odds[j]
        evidence -= _log(pivot / prior.ridges[level]) / 2
        state.level_counts[level] -= 1
        state.counters[TERMS] -= 1
        without = _level_odds(prior, state, odds)
        state.level_counts[level] += 1
        state.counters[TERMS] += 1
        inclusion[j] += 1 / (1 + singles[j] * _exp(-evidence) / without)


@vector_kernel
def sample_supports(
    problem: Products,
    prior: Prior,
    state: SweptSupport,
    rng: np.random.Generator,
    record: Record,
    fewest: int,
    budget: int,
) -> int:
    """Fill the record, or stop after ``fewest`` draws once the budget of work is spent."""
    odds, uniform, count = np.empty(len(prior.ridges)), np.empty(4), len(problem.totals)
    state.counters[WORK] = 0
    _restart(problem, prior, state, state.counters[BACKGROUND])
    # Fixed within a run, since a length that follows the state would favour some states.
    steps = 10 + state.counters[TERMS]
    for draw in range(len(record.means)):
        if draw >= fewest and state.counters[WORK] > budget:
            return draw
        for _ in range(steps):
            for i in range(4):
                uniform[i] = rng.random()
            _step(problem, prior, state, uniform, odds)
        background = state.counters[BACKGROUND]
        other = (background + 1 + int(rng.random() * (count - 1))) % count
        now = _log_posterior(problem, prior, state, background)
        then = _log_posterior(problem, prior, state, other) if other != background else _NEVER
        if np.log(rng.random()) < then - now:
            now = then
            _restart(problem, prior, state, other)
        elif draw % _REFRESH == _REFRESH - 1:
            _restart(problem, prior, state, background)
        record.log_posterior[draw] = now
        _write(problem, state, record, draw)
        _add_inclusion(problem, prior, state, rng.random(), odds, record.inclusion)
    return len(record.means)


@vector_kernel
def weigh_backgrounds(
    problem: Products, prior: Prior, state: SweptSupport, log_posteriors: Floats
) -> None:
    """Fill in the log posterior of the state's support under each background."""
    _restart(problem, prior, state, 0)
    for background in range(len(log_posteriors)):
        log_posteriors[background] = _log_posterior(problem, prior, state, background)
