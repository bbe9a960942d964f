"""Where further sources might be."""

import numpy as np

from ...._types import Floats
from ....solvers.group import group_path
from .posterior import Model, Point, State

_APART = 0.02  # metres between proposals
_PATH_LOCATIONS = 2000


class Scanner:
    """Scores every grid location as one more source, beside sources that are free to adjust."""

    def __init__(self, model: Model) -> None:
        self.model, self._gain = model, model.components.gain
        self._pairs = np.triu_indices(len(self._gain))
        self._products = np.stack(
            [self._gain[a] * self._gain[b] for a, b in zip(*self._pairs, strict=True)]
        )

    def best(self, state: State, count: int) -> Floats:
        """Return up to ``count`` separate positions, the most promising first."""
        return _separate_peaks(self._scores(state), self.model.fields.space.positions, count)

    def _scores(self, state: State) -> Floats:
        components, levels = self.model.components, state.levels
        weights = components.background.weights(levels.white, levels.diffuse)
        roots = np.sqrt(weights)
        residual = roots * (components.data - (state.gains * state.field) @ components.whitener.T)
        explained = np.empty((*roots.shape, 0))
        if len(state.positions):
            patches = [self.model.fields.patch(position) for position in state.positions]
            point = Point(self.model, state, patches)
            slopes = point.slopes()[: state.positions.size].transpose(1, 0, 2)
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
            for a in np.arange(len(match)):
                pivot = np.maximum(gram[a, a], 1 / amplitude)
                scores += match[a] ** 2 / pivot - np.log(pivot * amplitude)
                factors = gram[a, a + 1 :] / pivot
                match[a + 1 :] -= factors * match[a]
                gram[a + 1 :, a + 1 :] -= factors[:, None] * gram[a, a + 1 :]
        return scores


def group_sparse_positions(model: Model, most: int, known: int) -> Floats:
    """Return a few more than ``known`` positions: clusters of the group lasso's support."""
    components, space = model.components, model.fields.space
    wanted = min(known + 3, most)
    # Halfway to the diffuse noise's whitening, which would leave only the sources' fine detail.
    sharpening = (1 + components.background.spectrum) ** -0.25
    candidates = np.arange(0, len(space.positions), -(-len(space.positions) // _PATH_LOCATIONS))
    blocks = components.gain[:, candidates].transpose(2, 1, 0) * sharpening[:, None, None]
    norms = np.linalg.norm(blocks, axis=(0, 2))
    design = (blocks / np.maximum(norms, 0.1 * norms.max())[:, None]).reshape(len(blocks), -1)
    data = (components.data * sharpening).T
    path = group_path(
        design, data, 10, groups=space.n_orient, eps=0.1, max_active=4 * wanted, tol=1e-3
    )
    power = np.sum(path.coef[-1].reshape(data.shape[1], len(candidates), -1) ** 2, axis=(0, 2))
    return _separate_peaks(np.where(power > 0, power, -np.inf), space.positions[candidates], wanted)


def _separate_peaks(scores: Floats, positions: Floats, count: int) -> Floats:
    chosen: list[Floats] = []
    while len(chosen) < count and np.isfinite(scores.max()):
        chosen.append(positions[scores.argmax()])
        scores[np.linalg.norm(positions - chosen[-1], axis=1) < _APART] = -np.inf
    return np.array(chosen)
