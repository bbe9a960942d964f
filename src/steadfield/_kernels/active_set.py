"""Exact minimisation of ``b'Gb/2 - c'b + sum_j w_j (l1 |b_j| + l2 b_j**2 / 2)``.

Both drivers keep the upper Cholesky factor of the active block of ``G`` up to date. They share a
file because numba's cache does not notice changes to helpers in another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uintp  # an unsigned index needs no test for wrap-around, so its loop vectorises

from .._types import Bools, Floats, Ints
from .jit import inner_kernel, vector_kernel

# The state of a problem. FOLLOW starts from the solution before it, RESUME from its own.
FOLLOW, RESUME, SOLVED, EXHAUSTED, UNBOUNDED, FULL = range(6)

# Bounds on rounding error, relative to the terms that make up a gradient or a pivot.
_ROUNDING = 1e-13
_SINGULAR = 1e-14
_DEPENDENT = 1e-11
# Of the largest possible gradient. A square-root lasso that needs a smaller penalty interpolates.
_LEAST_PENALTY = 3e-9
# What came of a step.
_ARRIVED, _BLOCKED, _STUCK, _ENDLESS = range(4)


class Features(NamedTuple):
    """The columns ``members`` of ``X``. A row of ``gram`` that is not yet ``made`` is made here."""

    X: Floats
    members: Ints
    gram: Floats
    made: Bools
    diagonal: Floats
    norms: Floats
    weights: Floats
    positive: bool


class Batch(NamedTuple):
    """Problems and their solutions, a row for each.

    With ``is_root``, ``l1`` is multiplied by ``noise``, the size of the residual; else that is 1.
    On a path each problem starts from the one before, and none follows a fit that is unbounded
    or has more than ``max_active`` features.
    """

    targets: Floats
    energies: Floats
    l1: Floats
    l2: Floats
    is_root: bool
    is_path: bool
    max_active: int
    max_steps: int
    coef: Floats
    state: Ints
    steps: Ints
    gap: Floats
    noise: Floats

    @property
    def reached(self) -> Bools:
        """Which problems have a solution, converged or not."""
        return (self.state >= SOLVED) & (self.state < UNBOUNDED)


class _Iterate(NamedTuple):
    """Coefficients, and the factor of the ``active`` ones. ``shortlist`` may enter next."""

    b: Floats
    signs: Floats
    gradient: Floats
    factor: Floats
    active: Ints
    shortlist: Ints
    scores: Floats
    work: Floats
    rows: Ints


@vector_kernel
def _subtract_rows(rows: Floats, index: Ints, factors: Floats, count: int, out: Floats) -> None:
    """``out -= factors[:count] @ rows[index[:count]]``, four rows to a pass."""
    for first in range(0, count, 4):
        last = count - 1
        r0, r1 = index[first], index[min(first + 1, last)]
        r2, r3 = index[min(first + 2, last)], index[min(first + 3, last)]
        f0 = factors[first]
        f1 = factors[first + 1] if first + 1 < count else 0.0
        f2 = factors[first + 2] if first + 2 < count else 0.0
        f3 = factors[first + 3] if first + 3 < count else 0.0
        for j in range(len(out)):
            out[j] -= f0 * rows[r0, j] + f1 * rows[r1, j] + f2 * rows[r2, j] + f3 * rows[r3, j]


@vector_kernel
def _make_row(features: Features, now: _Iterate, j: int) -> None:
    X, row, rows, work = features.X, features.gram[j], now.rows, now.work
    for k in range(len(row)):
        row[k] = 0.0
    for i in range(len(X)):
        rows[i], work[i] = i, -X[i, j] / len(X)
    _subtract_rows(X, rows, work, len(X), row)
    row[j], features.made[j] = features.diagonal[j], True


@vector_kernel
def _forward(factor: Floats, vector: Floats, size: int) -> float:
    """Solve with the transposed factor in place, and return the squared norm of the result."""
    squares, one, two, three = 0.0, uintp(1), uintp(2), uintp(3)
    whole = uintp(size - size % 4)
    for first in range(size // 4):  # four rows to a pass
        i = uintp(4 * first)
        a = vector[i] * (1 / factor[i, i])
        b = (vector[i + one] - a * factor[i, i + one]) * (1 / factor[i + one, i + one])
        c = vector[i + two] - a * factor[i, i + two] - b * factor[i + one, i + two]
        c *= 1 / factor[i + two, i + two]
        d = vector[i + three] - a * factor[i, i + three] - b * factor[i + one, i + three]
        d = (d - c * factor[i + two, i + three]) * (1 / factor[i + three, i + three])
        vector[i], vector[i + one], vector[i + two], vector[i + three] = a, b, c, d
        squares += a * a + b * b + c * c + d * d
        for j in range(i + uintp(4), uintp(size)):
            vector[j] -= (
                a * factor[i, j]
                + b * factor[i + one, j]
                + c * factor[i + two, j]
                + d * factor[i + three, j]
            )
    for last in range(whole, uintp(size)):
        a = vector[last] / factor[last, last]
        vector[last] = a
        squares += a * a
        for j in range(last + one, uintp(size)):
            vector[j] -= a * factor[last, j]
    return squares


@vector_kernel
def _backward(factor: Floats, vector: Floats, size: int) -> None:
    """Solve with the factor in place."""
    one, two, three = uintp(1), uintp(2), uintp(3)
    for row in range(size - 1, size - size % 4 - 1, -1):
        for j in range(uintp(row + 1), uintp(size)):
            vector[row] -= factor[row, j] * vector[j]
        vector[row] /= factor[row, row]
    for first in range(size // 4 - 1, -1, -1):
        i = uintp(4 * first)
        a, b, c, d = vector[i], vector[i + one], vector[i + two], vector[i + three]
        for j in range(i + uintp(4), uintp(size)):
            a -= factor[i, j] * vector[j]
            b -= factor[i + one, j] * vector[j]
            c -= factor[i + two, j] * vector[j]
            d -= factor[i + three, j] * vector[j]
        d *= 1 / factor[i + three, i + three]
        c = (c - d * factor[i + two, i + three]) * (1 / factor[i + two, i + two])
        b -= c * factor[i + one, i + two] + d * factor[i + one, i + three]
        b *= 1 / factor[i + one, i + one]
        a -= b * factor[i, i + one] + c * factor[i, i + two] + d * factor[i, i + three]
        a *= 1 / factor[i, i]
        vector[i], vector[i + one], vector[i + two], vector[i + three] = a, b, c, d


@vector_kernel
def _border(
    factor: Floats, active: Ints, size: int, column: Floats, j: int, ridge: float, work: Floats
) -> float:
    """Write variable ``j`` just past the active set. It may join if the returned pivot allows."""
    for i in range(size):
        work[i] = column[active[i]]
    pivot = column[j] + ridge - _forward(factor, work, size)
    for i in range(size):
        factor[i, size] = work[i]
    factor[size, size] = np.sqrt(abs(pivot))
    active[size] = j
    return pivot


@vector_kernel
def _remove(factor: Floats, active: Ints, size: int, place: int) -> None:
    """Delete a column of the factor, and rotate what is left back into a triangle."""
    one = uintp(1)
    for i in range(size):
        for j in range(uintp(max(place, i - 1)), uintp(size - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(uintp(place), uintp(size - 1)):
        active[i] = active[i + one]
        radius = np.sqrt(factor[i, i] ** 2 + factor[i + one, i] ** 2)
        cosine, sine = factor[i, i] / radius, factor[i + one, i] / radius
        for j in range(i, uintp(size - 1)):
            upper, lower = factor[i, j], factor[i + one, j]
            factor[i, j] = cosine * upper + sine * lower
            factor[i + one, j] = cosine * lower - sine * upper


@vector_kernel
def relative_gap(
    b: Floats,
    gradient: Floats,
    c: Floats,
    energy: float,
    l1: float,
    weights: Floats,
    norms: Floats,
    positive: bool,
) -> float:
    """The duality gap over ``energy / 2``, with the ridge term taken as further rows of data."""
    squares, penalty, pull, magnitude = energy, 0.0, 0.0, np.sqrt(energy)
    for j in range(len(b)):
        squares -= b[j] * (c[j] + gradient[j])
        penalty += l1 * weights[j] * abs(b[j])
        pull += b[j] * gradient[j]
        magnitude += norms[j] * abs(b[j])
    shrink = 1.0
    for j in range(len(b)):
        force = gradient[j] if positive else abs(gradient[j])
        bound = l1 * weights[j] + 10 * _ROUNDING * magnitude * norms[j]
        if force * shrink > bound:
            shrink = bound / force
    gap = (1 - shrink) ** 2 * abs(squares) + 2 * abs(penalty - shrink * pull)
    return gap / energy if energy > 0 else 0.0


@vector_kernel
def _residual_size(features: Features, now: _Iterate, size: int, y: Floats) -> float:
    X, members, active, b = features.X, features.members, now.active, now.b
    squares = 0.0
    for sample in range(len(y)):
        residual = y[sample]
        for i in range(size):
            residual -= X[sample, members[active[i]]] * b[active[i]]
        squares += residual * residual
    return np.sqrt(squares / len(y))


@vector_kernel
def _cholesky(U: Floats, size: int) -> None:
    """Factor the leading block in place, four rows by four. ``size`` is a multiple of four."""
    one, two, three, end = uintp(1), uintp(2), uintp(3), uintp(size)
    for block in range(size // 4):
        i = uintp(4 * block)
        for earlier in range(block):
            k = uintp(4 * earlier)
            for row in (i, i + two):
                a, b, c, d = U[k, row], U[k + one, row], U[k + two, row], U[k + three, row]
                e, f = U[k, row + one], U[k + one, row + one]
                g, h = U[k + two, row + one], U[k + three, row + one]
                for j in range(i, end):
                    w, x, y, z = U[k, j], U[k + one, j], U[k + two, j], U[k + three, j]
                    U[row, j] -= a * w + b * x + c * y + d * z
                    U[row + one, j] -= e * w + f * x + g * y + h * z
        for pivot in range(i, i + uintp(4)):
            for above in range(i, pivot):
                a = U[above, pivot]
                for j in range(pivot, end):
                    U[pivot, j] -= a * U[above, j]
            a = 1 / np.sqrt(U[pivot, pivot])
            for j in range(pivot, end):
                U[pivot, j] *= a


@vector_kernel
def _factorise_most(features: Features, now: _Iterate, l2: float) -> int:
    """Factor all but the last few of many active variables at once; return how many, or 0."""
    active, factor, size = now.active, now.factor, 0
    for j in range(len(now.b)):
        if now.b[j] != 0 and features.made[j] and size + 2 < len(factor):
            active[size] = j
            size += 1
    size = size - size % 4 if size >= 32 else 0
    for i in range(size):
        row = features.gram[active[i]]
        for k in range(i - i % 4, size):
            factor[i, k] = row[uintp(active[k])]
        factor[i, i] += l2 * features.weights[active[i]]
    _cholesky(factor, size)
    for i in range(size):
        if not factor[i, i] ** 2 > _DEPENDENT * abs(features.diagonal[active[i]]):
            return 0
    return size


@vector_kernel
def _factorise(features: Features, now: _Iterate, l2: float) -> int:
    """Make the active set afresh from ``b``, less its dependent columns; return its size."""
    b, signs = now.b, now.signs
    size = _factorise_most(features, now, l2)
    for j in range(len(b)):
        signs[j] = 0.0
    for j in now.active[:size]:
        signs[j] = 1.0 if b[j] > 0 else -1.0
    for j in range(len(b)):
        if b[j] != 0 and signs[j] == 0 and size + 1 < len(now.factor):
            if not features.made[j]:
                _make_row(features, now, j)
            ridge = l2 * features.weights[j]
            pivot = _border(now.factor, now.active, size, features.gram[j], j, ridge, now.work)
            if pivot > _DEPENDENT * abs(features.diagonal[j]):
                signs[j] = 1.0 if b[j] > 0 else -1.0
                size += 1
        if signs[j] == 0:
            b[j] = 0.0
    return size


@inner_kernel
def _step(
    features: Features, now: _Iterate, size: int, entering: int, c: Floats, l1: float, l2: float
) -> tuple[int, int, int]:
    """Go towards the minimum over the active set, as far as the first change of sign.

    If ``entering`` would make the active block singular or indefinite, go along a line on which
    the objective falls instead. Returns the outcome, the new size and who is still to enter.
    """
    b, signs, factor, active, work = now.b, now.signs, now.factor, now.active, now.work
    weights, length, leaving = features.weights, 1.0, -1
    if entering >= 0:
        column, ridge = features.gram[entering], l2 * weights[entering]
        pivot = _border(factor, active, size, column, entering, ridge, work)
        if pivot > _SINGULAR * abs(features.diagonal[entering]):
            size, entering = size + 1, -1
        else:
            length = np.inf
    if entering < 0:
        for i in range(size):
            work[i] = c[active[i]] - l1 * weights[active[i]] * signs[active[i]]
        _forward(factor, work, size)
    _backward(factor, work, size)
    for i in range(size):
        j = active[i]
        work[i] = work[i] - b[j] if entering < 0 else -signs[entering] * work[i]
        keeps_sign = features.positive or l1 * weights[j] > 0
        if keeps_sign and work[i] * signs[j] < 0 and -b[j] / work[i] <= length:
            length, leaving = max(-b[j] / work[i], 0.0), i
    outcome = _ENDLESS
    if length < np.inf:
        outcome = _ARRIVED
        for i in range(size):
            b[active[i]] += length * work[i]
        if entering >= 0:
            b[entering] += length * signs[entering]
        if leaving >= 0:
            outcome = _STUCK if length == 0 and leaving == size - 1 else _BLOCKED
            b[active[leaving]] = signs[active[leaving]] = 0.0
            _remove(factor, active, size, leaving)
            size -= 1
    return outcome, size, entering


@inner_kernel
def _list_near(features: Features, now: _Iterate, level: float) -> int:
    """Shortlist the idle variables whose last gradient was above ``level``; return their number."""
    listed = 0
    for j in range(len(now.b)):
        if now.signs[j] == 0 and abs(now.gradient[j]) > level * features.weights[j] > 0:
            now.shortlist[listed] = j
            listed += 1
    return listed


@inner_kernel
def _rounding_scale(features: Features, now: _Iterate, size: int, energy: float) -> float:
    """The size of the terms of a gradient. Leaves the active coefficients in ``work``."""
    magnitude = np.sqrt(energy)
    for i in range(size):
        now.work[i] = now.b[now.active[i]]
        magnitude += abs(now.work[i]) * features.norms[now.active[i]]
    return magnitude


@inner_kernel
def _recheck(
    features: Features, now: _Iterate, size: int, listed: int, c: Floats, l1: float, slack: float
) -> int:
    """Keep those on the shortlist that break their optimality condition; return their number."""
    shortlist, scores, gram, norms = now.shortlist, now.scores, features.gram, features.norms
    for k in range(listed):
        scores[k] = c[shortlist[k]]
    for i in range(size):
        row, value = uintp(now.active[i]), now.work[i]
        for k in range(listed):
            scores[k] -= value * gram[row, uintp(shortlist[k])]
    kept = 0
    for k in range(listed):
        j = shortlist[k]
        now.gradient[j] = scores[k]
        excess = (scores[k] if features.positive else abs(scores[k])) - l1 * features.weights[j]
        if excess > slack * norms[j] and now.signs[j] == 0:
            shortlist[kept], scores[kept] = j, excess / norms[j]
            kept += 1
    return kept


@inner_kernel
def _list_violators(
    features: Features, now: _Iterate, size: int, c: Floats, l1: float, l2: float, slack: float
) -> int:
    """Shortlist every variable that breaks its optimality condition; return their number."""
    gradient, weights, norms, listed = now.gradient, features.weights, features.norms, 0
    for j in range(len(gradient)):
        gradient[j] = c[j]
    _subtract_rows(features.gram, now.active, now.work, size, gradient)
    for j in range(len(gradient)):
        excess = (gradient[j] if features.positive else abs(gradient[j])) - l1 * weights[j]
        if excess > slack * norms[j] and now.signs[j] == 0:
            if features.diagonal[j] + l2 * weights[j] > 0:
                now.shortlist[listed], now.scores[listed] = j, excess / norms[j]
                listed += 1
            else:  # no minimum lies along this variable, so it is left out
                gradient[j] = 0.0
    return listed


@inner_kernel
def _worst_violator(now: _Iterate, listed: int) -> int:
    """Choose who enters from the shortlist, and give it its sign."""
    best, entering = 0.0, -1
    for k in range(listed):
        if now.scores[k] >= best:
            best, entering = now.scores[k], now.shortlist[k]
    now.signs[entering] = 1.0 if now.gradient[entering] > 0 else -1.0
    return entering


@vector_kernel
def _least_noise(features: Features, alpha: float, energy: float) -> float:
    """The residual below which a square-root lasso counts as interpolating."""
    least = price = 0.0
    for j in range(len(features.norms)):
        least += _LEAST_PENALTY * features.norms[j]
        price += alpha * features.weights[j]
    return (least / price if least < 1e-4 * price else 1e-4) * np.sqrt(energy)


@vector_kernel
def _next_noise(
    features: Features, now: _Iterate, size: int, alpha: float, noise: float, found: float
) -> float:
    """Newton's step towards a ``noise`` level that equals the residual ``found`` at it.

    The squared residual is piecewise linear in the squared level, so the steps end exactly. Short
    strides keep supports small.
    """
    for i in range(size):
        now.work[i] = alpha * features.weights[now.active[i]] * now.signs[now.active[i]]
    slope = _forward(now.factor, now.work, size)
    return max(np.sqrt(max(found**2 - slope * noise**2, 0.0) / max(1 - slope, 1e-12)), found / 10)


@vector_kernel
def _solve(
    features: Features, batch: Batch, q: int, c: Floats, now: _Iterate, size: int, listed: int
) -> tuple[int, int]:
    """Solve problem ``q`` from ``now``. Returns the new size, and how many variables left."""
    target = 0 if batch.is_path else q
    y, energy, alpha, l2 = batch.targets[target], batch.energies[target], batch.l1[q], batch.l2[q]
    noise = found = 1.0
    floor, low, high = 0.0, 0.0, 2 * np.sqrt(energy)
    if batch.is_root:
        floor = _least_noise(features, alpha, energy)
        noise = min(max(_residual_size(features, now, size, y), floor), high / 2)
    state, rounding, departures = SOLVED, _ROUNDING, 0
    entering: Any = np.intp(-1)  # a literal would have each helper compiled twice
    while True:
        batch.steps[q] += 1
        l1 = alpha * noise
        outcome, size, entering = _step(features, now, size, entering, c, l1, l2)
        if outcome == _BLOCKED or outcome == _STUCK:  # noqa: SIM109
            rounding *= 4 if outcome == _STUCK else 1  # only rounding error had let it in
            departures += 1
            continue
        if outcome == _ENDLESS or batch.steps[q] >= batch.max_steps:
            state = UNBOUNDED if outcome == _ENDLESS else EXHAUSTED

        # The last violators come first if they are few, since they are quick to check.
        slack = rounding * _rounding_scale(features, now, size, energy)
        is_short = state == SOLVED and 0 < 8 * listed <= len(now.b)
        listed = _recheck(features, now, size, listed, c, l1, slack) if is_short else 0
        if listed == 0:
            listed = _list_violators(features, now, size, c, l1, l2, slack)
        if listed == 0 and state == SOLVED and batch.is_root:
            found = _residual_size(features, now, size, y)
            low, high = (low, noise) if found < noise else (noise, high)
            if min(abs(found - noise), high - max(low, floor)) > _ROUNDING * np.sqrt(energy):
                noise = max(_next_noise(features, now, size, alpha, noise, found), floor)
                if not low < noise < high:
                    noise = np.sqrt(max(low, floor, high / 100) * high)
                continue
        if listed == 0 or state != SOLVED:
            break
        if size + 2 >= len(now.factor):
            state = FULL
            break
        entering = _worst_violator(now, listed)
        if not features.made[entering]:
            _make_row(features, now, entering)

    b, weights, norms = now.b, features.weights, features.norms
    for j in now.active[:size]:
        now.gradient[j] -= l2 * weights[j] * b[j]
    gap = relative_gap(b, now.gradient, c, energy, l1, weights, norms, features.positive)
    batch.gap[q] = gap + (abs(found - noise) / max(found, noise) if found != noise else 0.0)
    batch.state[q], batch.noise[q] = state, noise
    return size, departures


@vector_kernel
def descend(
    features: Features, batch: Batch, problems: Ints, correlations: Floats, factor: Floats
) -> None:
    """Solve some ``problems`` of the batch on these features, by a primal active-set method.

    Each step either minimises over the active variables, up to the first change of sign, or lets
    in a variable that breaks its optimality condition. The objective falls from any start.

    ``correlations`` has a row for each problem, or one for a path. ``factor`` is workspace, whose
    size limits the active set.
    """
    members, coef, p = features.members, batch.coef, len(features.members)
    length = max(p + 3, len(features.X))
    floats, ints = np.empty((5, length)), np.empty((3, length), np.intp)
    b, signs, gradient = floats[0, :p], floats[1, :p], floats[2, :p]
    now = _Iterate(b, signs, gradient, factor, ints[0], ints[1], floats[3], floats[4], ints[2])
    size, updates, previous = 0, 0, -1
    for place, q in enumerate(problems):
        follows, listed = batch.state[q] == FOLLOW and previous >= 0, 0
        if not follows:
            for j in range(p):
                b[j] = coef[q, members[j]]
        # The last condition bounds the factor's drift.
        if not follows or batch.l2[q] != batch.l2[previous] or updates > 1000:
            size, updates = _factorise(features, now, batch.l2[q]), 0
        if follows and batch.is_path:
            listed = _list_near(features, now, 1.5 * batch.l1[q] - 0.5 * batch.l1[previous])
        c = correlations[0 if batch.is_path else place]
        size, departures = _solve(features, batch, q, c, now, size, listed)
        for j in range(p):
            if coef[q, members[j]] != b[j]:  # pages that stay zero are never written
                coef[q, members[j]] = b[j]
        updates, previous = updates + departures, (-1 if batch.state[q] == UNBOUNDED else q)
        if batch.is_path and (batch.state[q] >= UNBOUNDED or size > batch.max_active):
            return


@vector_kernel
def trace(
    rows: Floats,
    slots: Ints,
    diagonal: Floats,
    norms: Floats,
    weights: Floats,
    positive: bool,
    c: Floats,
    energy: float,
    alpha_min: float,
    max_active: int,
    alphas: Floats,
    coef: Floats,
    gaps: Floats,
    progress: Ints,
    signs: Floats,
    barred: Bools,
    factor: Floats,
    floats: Floats,
    ints: Ints,
) -> int:
    """Follow the lasso from knot to knot as the penalty falls (LARS with the lasso modification).

    Column ``j`` of ``G`` is ``rows[slots[j]]``, or missing if that slot is negative.
    ``progress`` holds the last knot, the size of the active set, the steps taken and the variable
    that is about to enter. The result is RESUME if that variable's column is missing or the arrays
    of knots are full; all arguments must then come back as they were left.
    ``floats[2]`` tells how much further the penalty would have had to fall for each to enter.
    """
    p = len(diagonal)
    gradient, rate, entry, direction, work = floats[0], floats[1], floats[2], floats[3], floats[4]
    active, index = ints[0], ints[1]
    none: Any = np.intp(-1)
    knot, size, steps, entering = progress[0], progress[1], progress[2], progress[3]
    while True:
        progress[0], progress[1], progress[2], progress[3] = knot, size, steps, entering
        if knot + 1 == len(alphas) or size + 1 == len(factor):
            return RESUME
        if entering >= 0:
            if slots[entering] < 0:
                return RESUME
            pivot = _border(factor, active, size, rows[slots[entering]], entering, 0.0, work)
            if pivot < -np.sqrt(_DEPENDENT) * diagonal[entering]:
                return UNBOUNDED
            if pivot <= _DEPENDENT * diagonal[entering]:  # in the span of the active columns
                barred[entering], signs[entering] = True, 0.0
            elif size >= max_active:
                return FULL
            else:
                size += 1
        steps += 1
        if steps > 50 * (len(factor) + 20):
            return EXHAUSTED

        alpha, b = alphas[knot], coef[knot]
        magnitude = np.sqrt(energy)
        for i in range(size):
            j = active[i]
            index[i], work[i], direction[i] = slots[j], b[j], weights[j] * signs[j]
            magnitude += norms[j] * abs(b[j])
        _forward(factor, direction, size)
        _backward(factor, direction, size)
        for j in range(p):
            rate[j] = 0.0
        _subtract_rows(rows, index, direction, size, rate)

        if steps % 16 == 1:  # made afresh now and then, so that it cannot drift
            for j in range(p):
                gradient[j] = c[j]
            _subtract_rows(rows, index, work, size, gradient)

        # A variable enters on the way only if it would break its condition at a penalty of zero.
        for j in range(p):
            final = gradient[j] + alpha * rate[j]
            sign = 1.0 if final > 0 or positive else -1.0
            breaks = sign * final > 10 * _ROUNDING * magnitude * norms[j]
            distance = (alpha * weights[j] - sign * gradient[j]) / (weights[j] + sign * rate[j])
            entry[j] = distance if breaks else np.inf
        # Ties go to the lowest index, which rules out cycling.
        length, entering, leaving, tie = alpha - alpha_min, none, none, _ROUNDING * alpha
        for j in range(p):
            if entry[j] < length and signs[j] == 0 and not barred[j] and diagonal[j] > 0:
                length, entering = (entry[j] if entry[j] > tie else 0.0), j
                if length == 0:
                    break
        changing = entering if entering >= 0 else p
        for i in range(size):
            j = active[i]
            if direction[i] * signs[j] < 0 and (positive or weights[j] > 0):
                distance = -b[j] / direction[i]
                distance = distance if distance > tie else 0.0
                if distance < length or (distance == length and j < changing):
                    length, entering, leaving, changing = distance, -1, i, j

        if length > 0:
            knot += 1
            for j in range(p):
                coef[knot, j] = 0.0
            alphas[knot] = max(alpha - length, alpha_min) if changing < p else alpha_min
            for i in range(size):
                value = b[active[i]] + length * direction[i]
                crossed = value * signs[active[i]] < 0 and (positive or weights[active[i]] > 0)
                coef[knot, active[i]] = 0.0 if crossed else value
        for j in range(p):
            gradient[j] = gradient[j] + length * rate[j] if diagonal[j] > 0 else 0.0
        b = coef[knot]
        gaps[knot] = relative_gap(b, gradient, c, energy, alphas[knot], weights, norms, positive)
        if leaving >= 0:
            b[changing] = signs[changing] = 0.0
            _remove(factor, active, size, leaving)
            size -= 1
            for j in range(p):
                barred[j] = False
        elif entering >= 0:
            signs[entering] = 1.0 if positive or gradient[entering] > 0 else -1.0
        else:
            progress[0] = knot
            return SOLVED
