"""Exact minimisation of ``b'Gb/2 - c'b + sum_j w_j (l1 |b_j| + l2 b_j**2 / 2)``.

Both drivers keep the upper Cholesky factor of the active block of ``G`` up to date. They share a
file because numba's cache does not notice changes to helpers in another.
"""

from typing import Any

import numpy as np
from numpy import uintp  # an unsigned index needs no test for wrap-around, so its loop vectorises

from .._types import Bools, Floats, Ints
from .jit import vector_kernel

# The state of a problem. FOLLOW starts from the solution before it, RESUME from its own.
FOLLOW, RESUME, SOLVED, EXHAUSTED, UNBOUNDED, FULL = range(6)

# Bounds on rounding error, relative to the terms that make up a gradient or a pivot.
_ROUNDING = 1e-13
_SINGULAR = 1e-14
_DEPENDENT = 1e-11
# Of the largest possible gradient. A square-root lasso that needs a smaller penalty interpolates.
_LEAST_PENALTY = 3e-9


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
def _make_row(
    X: Floats, gram: Floats, made: Bools, diagonal: Floats, j: int, index: Ints, work: Floats
) -> None:
    row = gram[j]
    for k in range(len(row)):
        row[k] = 0.0
    for i in range(len(X)):
        index[i], work[i] = i, -X[i, j] / len(X)
    _subtract_rows(X, index, work, len(X), row)
    row[j], made[j] = diagonal[j], True


@vector_kernel
def _forward(factor: Floats, vector: Floats, size: int) -> float:
    """Solve with the transposed factor in place, and return the squared norm of the result."""
    squares = 0.0
    for i in range(uintp(size)):
        value = vector[i] / factor[i, i]
        vector[i] = value
        squares += value * value
        for j in range(i + uintp(1), uintp(size)):
            vector[j] -= value * factor[i, j]
    return squares


@vector_kernel
def _backward(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        total = 0.0
        for j in range(uintp(i + 1), uintp(size)):
            total += factor[i, j] * vector[j]
        vector[i] = (vector[i] - total) / factor[i, i]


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
def _relative_gap(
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
def _residual_size(
    X: Floats, y: Floats, members: Ints, active: Ints, size: int, b: Floats
) -> float:
    squares = 0.0
    for sample in range(len(y)):
        residual = y[sample]
        for i in range(size):
            residual -= X[sample, members[active[i]]] * b[active[i]]
        squares += residual * residual
    return np.sqrt(squares / len(y))


@vector_kernel
def descend(
    X: Floats,
    gram: Floats,
    made: Bools,
    members: Ints,
    diagonal: Floats,
    norms: Floats,
    weights: Floats,
    positive: bool,
    problems: Ints,
    targets: Floats,
    correlations: Floats,
    energies: Floats,
    l1s: Floats,
    l2s: Floats,
    is_root: bool,
    is_path: bool,
    max_active: int,
    max_steps: int,
    coef: Floats,
    states: Ints,
    steps: Ints,
    gaps: Floats,
    noises: Floats,
    factor: Floats,
    floats: Floats,
    ints: Ints,
) -> None:
    """Solve the ``problems`` on the features ``members``, by a primal active-set method.

    Each step either minimises over the active variables, up to the first change of sign, or lets
    in a variable that breaks its optimality condition. The objective falls from any start.

    With ``is_root`` the l1 penalty is multiplied by the size of the residual that it leaves, which
    goes to ``noises``. That solves the square-root lasso.

    A row of ``gram`` that is not yet ``made`` is made from ``X``. ``correlations`` has a row for
    each problem, or one for a path. The last three arguments are workspace.
    """
    p = len(members)
    b, signs, gradient = floats[0, :p], floats[1, :p], floats[2, :p]
    scores, work, active, shortlist, index = floats[3], floats[4], ints[0], ints[1], ints[2]
    size: Any = np.intp(0)  # literals would have each helper compiled twice
    none: Any = np.intp(-1)
    updates, previous, total_norm, total_weight = 0, -1, 0.0, 0.0
    for j in range(p):
        total_norm, total_weight = total_norm + norms[j], total_weight + weights[j]
    for place in range(len(problems)):
        q = problems[place]
        c, l2 = correlations[0 if is_path else place], l2s[q]
        y, energy = targets[0 if is_path else q], energies[0 if is_path else q]
        follows = states[q] == FOLLOW and previous >= 0
        if not follows:
            for j in range(p):
                b[j] = coef[q, members[j]]
        if not follows or l2 != l2s[previous] or updates > 1000:  # the last bounds the drift
            size, updates = np.intp(0), 0
            for j in range(p):
                signs[j] = 0.0
                if b[j] != 0 and size + 1 < len(factor):
                    if not made[j]:
                        _make_row(X, gram, made, diagonal, j, index, work)
                    pivot = _border(factor, active, size, gram[j], j, l2 * weights[j], work)
                    if pivot > _DEPENDENT * abs(diagonal[j]):
                        signs[j] = 1.0 if b[j] > 0 else -1.0
                        size += 1
                if signs[j] == 0:
                    b[j] = 0.0

        noise = found = 1.0
        low, high = 0.0, 2 * np.sqrt(energy)
        least, price = _LEAST_PENALTY * total_norm, l1s[q] * total_weight
        floor = (least / price if least < 1e-4 * price else 1e-4) * np.sqrt(energy)
        if is_root:
            noise = min(max(_residual_size(X, y, members, active, size, b), floor), high / 2)
        state, l1 = SOLVED, l1s[q] * noise
        rounding, listed, entering = _ROUNDING, 0, none
        for j in range(p if is_path and follows else 0):
            if (
                signs[j] == 0
                and abs(gradient[j]) > (1.5 * l1 - 0.5 * l1s[previous]) * weights[j] > 0
            ):
                shortlist[listed] = j  # close to entering at the last penalty
                listed += 1
        while True:
            steps[q] += 1
            # Where to go: to the minimum over the active set; or, for a variable that would make
            # the active block singular or indefinite, along a line on which the objective falls.
            length = 1.0
            if entering >= 0:
                column, ridge = gram[entering], l2 * weights[entering]
                pivot = _border(factor, active, size, column, entering, ridge, work)
                if pivot > _SINGULAR * abs(diagonal[entering]):
                    size, entering = size + 1, none
                else:
                    length = np.inf
            if entering < 0:
                for i in range(size):
                    work[i] = c[active[i]] - l1 * weights[active[i]] * signs[active[i]]
                _forward(factor, work, size)
            _backward(factor, work, size)
            leaving = none
            for i in range(size):
                j = active[i]
                work[i] = work[i] - b[j] if entering < 0 else -signs[entering] * work[i]
                keeps_sign = positive or l1 * weights[j] > 0
                if keeps_sign and work[i] * signs[j] < 0 and -b[j] / work[i] <= length:
                    length, leaving = max(-b[j] / work[i], 0.0), i
            if length == np.inf:
                state = UNBOUNDED
            else:
                for i in range(size):
                    b[active[i]] += length * work[i]
                if entering >= 0:
                    b[entering] += length * signs[entering]
                if leaving >= 0:
                    if length == 0 and leaving == size - 1:  # only rounding error let it in
                        rounding *= 4
                    b[active[leaving]] = signs[active[leaving]] = 0.0
                    _remove(factor, active, size, leaving)
                    size, updates = size - 1, updates + 1
                    continue
                if steps[q] >= max_steps:
                    state = EXHAUSTED

            # Who enters: one of the last violators if any remain, since few are quick to check.
            magnitude = np.sqrt(energy)
            for i in range(size):
                work[i] = b[active[i]]
                magnitude += abs(work[i]) * norms[active[i]]
            slack = rounding * magnitude
            if state != SOLVED or 8 * listed > p:
                listed = 0
            for k in range(listed):
                scores[k] = c[shortlist[k]]
            for i in range(size if listed else 0):
                row, value = uintp(active[i]), work[i]
                for k in range(listed):
                    scores[k] -= value * gram[row, uintp(shortlist[k])]
            candidates, listed = listed, 0
            for k in range(candidates):
                j = shortlist[k]
                gradient[j] = scores[k]
                excess = (scores[k] if positive else abs(scores[k])) - l1 * weights[j]
                if excess > slack * norms[j] and signs[j] == 0:
                    shortlist[listed], scores[listed] = j, excess / norms[j]
                    listed += 1
            if listed == 0:
                for j in range(p):
                    gradient[j] = c[j]
                _subtract_rows(gram, active, work, size, gradient)
                for j in range(p):
                    excess = (gradient[j] if positive else abs(gradient[j])) - l1 * weights[j]
                    if excess > slack * norms[j] and signs[j] == 0:
                        if diagonal[j] + l2 * weights[j] > 0:
                            shortlist[listed], scores[listed] = j, excess / norms[j]
                            listed += 1
                        else:  # no minimum lies along this variable, so it is left out
                            gradient[j] = 0.0
            if listed == 0 and state == SOLVED and is_root:
                # The squared residual is piecewise linear in the squared noise level, so Newton's
                # method ends exactly. A bracket keeps it safe; short strides keep supports small.
                found = _residual_size(X, y, members, active, size, b)
                low, high = (low, noise) if found < noise else (noise, high)
                if min(abs(found - noise), high - max(low, floor)) > _ROUNDING * np.sqrt(energy):
                    for i in range(size):
                        work[i] = l1s[q] * weights[active[i]] * signs[active[i]]
                    slope = _forward(factor, work, size)
                    root = max(found**2 - slope * noise**2, 0.0) / max(1 - slope, 1e-12)
                    noise = max(np.sqrt(root), found / 10, floor)
                    if not low < noise < high:
                        noise = np.sqrt(max(low, floor, high / 100) * high)
                    l1 = l1s[q] * noise
                    continue
            if listed == 0 or state != SOLVED:
                break
            if size + 2 >= len(factor):
                state = FULL
                break
            best = 0.0
            for k in range(listed):
                if scores[k] >= best:
                    best, entering = scores[k], shortlist[k]
            if not made[entering]:
                _make_row(X, gram, made, diagonal, entering, index, work)
            signs[entering] = 1.0 if gradient[entering] > 0 else -1.0

        for i in range(size):
            gradient[active[i]] -= l2 * weights[active[i]] * b[active[i]]
        gaps[q] = _relative_gap(b, gradient, c, energy, l1, weights, norms, positive)
        noises[q] = noise
        if found != noise:
            gaps[q] += abs(found - noise) / max(found, noise)
        for j in range(p):
            if coef[q, members[j]] != b[j]:  # pages that stay zero are never written
                coef[q, members[j]] = b[j]
        states[q], previous = state, (-1 if state == UNBOUNDED else q)
        if is_path and (state >= UNBOUNDED or size > max_active):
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
        gaps[knot] = _relative_gap(b, gradient, c, energy, alphas[knot], weights, norms, positive)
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
