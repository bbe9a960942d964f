"""Where further sources might be."""

import numpy as np

from ..._types import Floats
from .fit import Fit, Model, Point

_APART = 0.02  # metres between proposals


class Scanner:
    """Scores every grid location as one more source, beside sources that are free to adjust."""

    def __init__(self, model: Model) -> None:
        self.model, self._gain = model, model.components.gain
        self._pairs = np.triu_indices(len(self._gain))
        self._products = np.stack(
            [self._gain[a] * self._gain[b] for a, b in zip(*self._pairs, strict=True)]
        )

    def best(self, fit: Fit, count: int) -> Floats:
        """Return up to ``count`` separate positions, the most promising first."""
        scores, positions = self._scores(fit), self.model.fields.space.positions
        chosen = []
        while len(chosen) < count and np.isfinite(scores.max()):
            chosen.append(positions[scores.argmax()])
            scores[np.linalg.norm(positions - chosen[-1], axis=1) < _APART] = -np.inf
        return np.array(chosen)

    def _scores(self, fit: Fit) -> Floats:
        components, levels = self.model.components, fit.levels
        weights = components.weights(levels.white, levels.diffuse)
        roots = np.sqrt(weights)
        residual, explained = components.data * roots, np.empty((len(roots), roots.shape[1], 0))
        if len(fit.positions):
            patches = [self.model.fields.patch(position) for position in fit.positions]
            point = Point(self.model, fit.with_positions(fit.positions), patches)
            slopes = point.slopes()[:-6].transpose(1, 0, 2)
            columns = np.sqrt(levels.amplitude)[:, None, None] * point.columns
            span = np.concatenate([columns, slopes], axis=1) * roots[:, None]
            vectors, singular, _ = np.linalg.svd(span.transpose(0, 2, 1), full_matrices=False)
            explained = vectors * (singular / np.sqrt(1 + singular**2))[:, None]
            residual -= (explained @ (residual[:, None] @ explained).transpose(0, 2, 1))[..., 0]

        grams = self._products @ weights.T.astype(np.float32)
        scores = np.zeros(self._gain.shape[1])
        for c, amplitude in enumerate(levels.amplitude):
            probes = np.column_stack([residual[c], explained[c]]) * roots[c, :, None]
            probed = self._gain @ probes.astype(np.float32)
            match, overlap = probed[..., 0].astype(float), probed[..., 1:]
            gram = np.zeros((len(match), *match.shape))
            for a, b, whole in zip(*self._pairs, grams[..., c], strict=True):
                gram[a, b] = whole - np.einsum("lq,lq->l", overlap[a], overlap[b])
                if a == b:  # the prior, and a margin for single-precision rounding
                    gram[a, a] += 1 / amplitude + 1e-5 * whole
            # Gaussian elimination, for all locations at once.
            for a in range(len(match)):
                pivot = np.maximum(gram[a, a], 1 / amplitude)
                scores += match[a] ** 2 / pivot - np.log(pivot * amplitude)
                factors = gram[a, a + 1 :] / pivot
                match[a + 1 :] -= factors * match[a]
                gram[a + 1 :, a + 1 :] -= factors[:, None] * gram[a, a + 1 :]
        return scores
