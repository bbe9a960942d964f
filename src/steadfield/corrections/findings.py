"""What the draws say: which columns to report, their credible sets, and their confounders."""

import numpy as np

from .._types import Floats, Ints
from ..selection.averaging import Posterior, SupportSpace
from ..selection.credible import PURITY, credible_sets
from ..selection.pruning import independent_columns
from .confounding import Accounts, weigh_accounts
from .neighbours import ColumnModel

# A false column misleads more than a missing one, and among many effects more are near the line.
_REPORTED, _REPORTED_OF_MANY = 0.6, 0.75
# A credible set has no room for more than this probability that its effect is a proxy's.
_DOUBTED = 0.03
# Above this probability that its proxy has an effect too, a column is treated as a kept one is.
_CONFOUNDED = 0.9


class Findings:
    """Columns are places among the sampled ones, whose uncalibrated values are ``sampled``.

    Attributes
    ----------
    inclusion : (sampled columns,)
    accounts : dict
        For each likely column that others predict, whether they explain its effect.
    sets : list of int arrays
    support, stand_ins : int arrays
        The likely columns that stay, in the user's order, and those that their proxies displace.
    adjusted : int array
        The columns that are to be estimated beside whatever predicts them.
    """

    def __init__(
        self, search: SupportSpace, posterior: Posterior, model: ColumnModel, sampled: Floats
    ) -> None:
        self.search, self.posterior, self.model, self._sampled = search, posterior, model, sampled
        self._least = _REPORTED_OF_MANY if posterior.is_diffuse else _REPORTED
        draws, terms = posterior.draws, search.terms
        self.inclusion, present = draws.inclusion.copy(), draws.variances > 0
        self.inclusion[posterior.forced] = 1.0
        present[:, np.setdiff1d(posterior.forced, search.kept)] = True
        sets = credible_sets(present, self.inclusion, posterior.working.gram, terms)
        self._likely = likely = self._likely_columns(sets)
        self._regressions = model.regress(likely)
        self.accounts = self._weigh_accounts()

        doubt = np.zeros(len(terms))
        for j, accounts in self.accounts.items():
            doubt[j] = accounts.probabilities[1]
        self.inclusion *= 1 - doubt
        self.sets = []
        for members in sets:
            if doubt[members].max() < _DOUBTED:
                self.sets.append(members)
            elif (close := self.close_neighbours(members[doubt[members].argmax()])).size:
                # If the effect is the proxy's, it is theirs.
                self.sets.append(np.append(members, close[~np.isin(close, members)]))
        leads = np.isin(terms[likely], [terms[members[0]] for members in self.sets])
        stays = (self.inclusion[likely] > self._least) | leads
        self.support = likely[stays][np.argsort(model.columns[likely[stays]])]
        self.stand_ins = likely[~stays & (doubt[likely] > 0.5)]
        confounded = [j for j, a in self.accounts.items() if a.probabilities[2] > _CONFOUNDED]
        self.adjusted = np.intersect1d(self.support, [*search.kept, *confounded]).astype(np.intp)

    def proxy_coef(self, column: int) -> Floats:
        """The coefficients (p,) of a likely column's prediction from the others."""
        return self.model.coefficients(self._regressions, int(np.argmax(self._likely == column)))

    def confounders(self) -> tuple[Ints, list[Floats]]:
        """Double selection: the columns that predict an adjusted one, or their fit if too many."""
        outcome, support, terms = self.posterior.working.outcome, self.support, self.search.terms
        information = outcome.loss.information(outcome.y)
        places, proxies = [np.empty(0, np.intp)], []
        if len(support) < len(terms):
            for t in np.flatnonzero(np.isin(self._likely, self.adjusted)).tolist():
                predictors, proxy = self.model.predictors(self._regressions, t, information)
                places.append(predictors)
                proxies += [] if proxy is None else [proxy]
        others = np.flatnonzero(np.isin(terms, terms[np.concatenate(places)]))
        if (others := np.setdiff1d(others, support)).size:
            others = self._independent(np.append(support, others))[len(support) :]
        room = max(len(outcome.y) // 2 - len(support), 0)
        others, proxies = others[:room], proxies[: max(room - len(others), 0)]
        if proxies:
            fitted = np.append(support, others)
            block = np.column_stack([self._sampled[:, fitted], *proxies])
            proxies = [block[:, j] for j in independent_columns(block) if j >= len(fitted)]
        return others, proxies

    def close_neighbours(self, column: int) -> Ints:
        """The few strongly correlated columns that make up nearly all of a proxy, if any do.

        With a likely background they too may only stand in for it.
        """
        t = int(np.argmax(self._likely == column))
        if self._regressions.is_dense[t] or np.mean(self.posterior.draws.backgrounds > 0) > 0.5:
            return np.empty(0, np.intp)
        places = self.model.predictors(self._regressions, t, np.inf)[0]
        correlations = self.model.correlations[column, places]
        shares = correlations * self.proxy_coef(column)[self.model.columns[places]]
        close = (np.abs(correlations) > PURITY) & ~np.isin(places, self._likely)
        return places[close & (shares[close].sum() > 0.8 * shares.sum())]

    def _likely_columns(self, sets: list[Ints]) -> Ints:
        """Kept columns, the leads of credible sets and other likely ones, if independent."""
        terms, kept, inclusion = self.search.terms, self.search.kept, self.inclusion
        chosen = inclusion > self._least
        chosen[[members[0] for members in sets]] = True
        likely = np.flatnonzero(np.isin(terms, terms[chosen]))
        rank = inclusion[likely].round(6) + np.isin(likely, kept)
        room = max(self.model.free - 1, len(kept))
        return self._independent(likely[np.argsort(-rank, kind="stable")])[:room]

    def _independent(self, places: Ints) -> Ints:
        return places[independent_columns(self._sampled[:, places])] if places.size else places

    def _weigh_accounts(self) -> dict[int, Accounts]:
        proxies, terms = {}, self.search.terms
        for t, j in enumerate(self._likely.tolist()):
            if j in self.posterior.forced or np.count_nonzero(terms == terms[j]) > 1:
                continue
            places, proxy = self.model.predictors(self._regressions, t, np.inf)
            if proxy is None and places.size:
                coef = self.proxy_coef(j)[self.model.columns[places]]
                proxy = self.search.X[:, places] @ coef
            if proxy is not None:
                proxies[j] = proxy
        return weigh_accounts(self.posterior.working, self._likely, proxies)
