"""The Gaussian likelihood of sources that may lie between columns, and its maximum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Floats
from .arrays import column_products, squared
from .between import Between, Place
from .noise import Noise

_MOST_STEPS = 60
_SETTLED = 0.01  # of deviance


class Sources(NamedTuple):
    """Sources, the noise's weights, and the deviance (minus twice the log-likelihood) of both.

    ``whitener`` whitens the covariance that they give.
    """

    places: list[Place]
    power: Floats
    weights: Floats
    deviance: float
    whitener: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """Of a covariance from ``degrees`` real snapshots. No noise weight goes below ``floor``."""

    between: Between
    covariance: np.ndarray
    degrees: float
    noise: Noise
    floor: Floats

    def at(self, places: list[Place], power: Floats, weights: Floats) -> Sources:
        weights, model = np.maximum(weights, self.floor), self.noise.known * 0
        if places:
            fields = np.column_stack([self.between.field(place)[0] for place in places])
            model = (fields * power) @ fields.conj().T
        try:
            root = np.linalg.cholesky(model + self.noise.covariance(weights))
        except np.linalg.LinAlgError:
            return Sources(places, power, weights, np.inf, np.eye(len(model)))
        whitener = np.linalg.inv(root)
        each = np.vdot(whitener, whitener @ self.covariance).real
        each += 2 * np.log(root.diagonal().real).sum()
        strain = self.between.offset_precision * sum(
            place.offset @ place.offset for place in places
        )
        return Sources(places, power, weights, self.degrees * each + strain, whitener)

    def maximised(self, sources: Sources) -> Sources:
        """By Fisher scoring, with Marquardt's damping."""
        damping = 1e-6
        for _ in range(_MOST_STEPS):
            information, slope = self.scoring(sources)
            k, scales = len(sources.power), np.sqrt(information.diagonal().clip(1e-300))
            free = np.ones(len(slope), dtype=bool)
            noise = slice(k, k + len(self.floor))
            free[noise] = (sources.weights > self.floor) | (slope[noise] > 0)
            scaled = (information / np.outer(scales, scales))[free][:, free]
            while True:
                step = np.zeros(len(slope))
                damped = scaled + damping * np.eye(len(scaled))
                step[free] = np.linalg.solve(damped, (slope / scales)[free]) / scales[free]
                if step @ slope < _SETTLED or damping > 1e6:
                    return sources
                trial = self._stepped(sources, step)
                if trial.deviance < sources.deviance:
                    break
                damping = max(10 * damping, 1e-3)
            gain, sources, damping = sources.deviance - trial.deviance, trial, damping / 10 + 1e-9
            if gain < _SETTLED:
                break
        return sources

    def scoring(self, sources: Sources) -> tuple[Floats, Floats]:
        """Fisher's information and the score, for the powers, the noise and then the offsets."""
        whitener, k = sources.whitener, len(sources.power)
        parts = [self.between.field(place) for place in sources.places]
        owners = np.repeat(np.arange(k), [len(place.offset) for place in sources.places])
        stacked = [whitener[:, :0], *(part[0][:, None] for part in parts), *(p[1] for p in parts)]
        right = whitener @ np.hstack(stacked)
        # Each derivative of the whitened covariance is left right^H + right left^H.
        left = right[:, np.append(np.arange(k), owners)]
        right = right * np.append(np.full(k, 0.5), sources.power[owners])
        cross, lefts, rights = right.conj().T @ left, left.conj().T @ left, right.conj().T @ right
        own = 2 * (cross * cross.T + rights * lefts.T).real
        noise, residual = self.noise.transformed(whitener), self.residual(sources)
        mixed = 2 * noise.with_pairs(left, right)
        information = np.block([[own, mixed.T], [mixed, noise.gram()]])
        slope = np.append(2 * column_products(left, residual @ right), noise.with_matrix(residual))
        information, slope = information * self.degrees / 2, slope * self.degrees / 2

        offsets = np.arange(k, len(own))
        information[offsets, offsets] += self.between.offset_precision
        if k:
            strain = np.concatenate([place.offset for place in sources.places])
            slope[offsets] -= self.between.offset_precision * strain
        order = np.concatenate([np.arange(k), np.arange(len(own), len(slope)), offsets])
        return information[order][:, order], slope[order]

    def residual(self, sources: Sources) -> np.ndarray:
        """The whitened covariance less the identity."""
        whitener = sources.whitener
        return whitener @ self.covariance @ whitener.conj().T - np.eye(len(whitener))

    def chi_square(self, sources: Sources) -> float:
        return self.degrees / 2 * float(squared(self.residual(sources)).sum())

    def _stepped(self, sources: Sources, step: Floats) -> Sources:
        k, start = len(sources.power), len(sources.power) + len(self.floor)
        power = np.maximum(sources.power + step[:k], sources.power / 10)
        weights, places = sources.weights + step[k:start], []
        weights = np.where(self.floor > 0, np.maximum(weights, sources.weights / 10), weights)
        for place in sources.places:
            places.append(self.between.moved(place, step[start : start + len(place.offset)]))
            start += len(place.offset)
        return self.at(places, power, weights)
