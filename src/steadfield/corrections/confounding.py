"""Whether a selected column only stands in for many others, each too weak to be selected.

The direction in which such confounders could do most harm is the column's own prediction from the
other columns: its proxy. Three accounts of the data are weighed: the effect is the column's, the
proxy's, or some of each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._types import Floats, Ints
from ..selection.working import Working

# Prior odds, against the column alone, of the proxy alone and of both.
_PROXY_ALONE, _BOTH = 4.0, 1.5


@dataclass(frozen=True)
class Accounts:
    """Of one column. Each field is for the column alone, the proxy alone, and both."""

    probabilities: Floats
    coef: Floats
    proxy_coef: Floats
    variances: Floats


def weigh_accounts(
    working: Working, support: Ints, proxies: dict[int, Floats]
) -> dict[int, Accounts]:
    """Of those columns of ``support`` whose proxies add something to it."""
    if not proxies:
        return {}
    rows = working.gram[support]
    inverse = np.linalg.pinv(rows[:, support], hermitian=True)
    loadings = inverse @ rows
    pivots = working.gram.diagonal() - np.einsum("ij,ij->j", loadings, rows)
    found = {}
    for place, column in enumerate(support.tolist()):
        if column in proxies:
            # The inverse and the pivots with this column taken out.
            own, others = inverse[place] / np.sqrt(inverse[place, place]), support != column
            without = (inverse - np.outer(own, own))[np.ix_(others, others)]
            freed = pivots + loadings[place] ** 2 / inverse[place, place]
            if accounts := _weigh(working, support, column, proxies[column], without, freed):
                found[column] = accounts
    return found


def _weigh(
    working: Working, support: Ints, column: int, proxy: Floats, inverse: Floats, pivots: Floats
) -> Accounts | None:
    design, gram, others = working.design, working.gram, support[support != column]
    vectors = np.column_stack(
        [
            design[:, column],
            working.centred(working.transform(proxy.copy())),
            working.response(False),
        ]
    )
    with_columns = vectors.T @ design
    through = with_columns[:, others] @ inverse
    products = vectors.T @ vectors - through @ with_columns[:, others].T
    pair, reach = products[:2, :2], products[:2, 2]
    if np.linalg.det(pair) <= 1e-8 * (vectors[:, 0] @ vectors[:, 0]) ** 2:
        return None

    # The sampler has weighed each single rival, so only the rest of the proxy is a new account.
    rivals = (with_columns[1] - through[1] @ gram[others]) ** 2 / pair[1, 1]
    rivals /= np.maximum(pivots, 1e-8 * gram.diagonal() + 1e-200)
    rivals[support] = 0.0
    diffuse = max(1 - rivals.max(), 1e-12)

    noise = working.inflation[0]
    if working.is_linear:
        free = max(len(design) - len(support) - 2, 1)
        rest = products[2, 2] - reach @ np.linalg.solve(pair, reach)
        noise *= max(rest, 1e-14 * products[2, 2]) / free
    ridge = noise / max((reach[0] / pair[0, 0]) ** 2, noise / pair[0, 0])
    evidence = np.log([1.0, _PROXY_ALONE * diffuse, _BOTH * diffuse])
    coef, variances = np.zeros((3, 2)), np.zeros(3)
    for account, members in enumerate(([0], [1], [0, 1])):
        block = pair[np.ix_(members, members)]
        shrunk = block + ridge * np.eye(len(members))
        evidence[account] += reach[members] @ np.linalg.solve(shrunk, reach[members]) / noise / 2
        evidence[account] -= np.linalg.slogdet(shrunk / ridge)[1] / 2
        coef[account, members] = np.linalg.solve(block, reach[members])
        variances[account] = np.linalg.inv(block)[0, 0] * (members[0] == 0)
    return Accounts(softmax(evidence), coef[:, 0], coef[:, 1], variances)
