"""The settings of each imaging method and correction, to pass to ``localize``."""

from .auto import Auto
from .base import Method
from .corrections.correction import Correction
from .corrections.entry_errors import relative_error
from .corrections.moment_corrections import ConditionalScore, Corrected
from .corrections.simex import Simex
from .linear.beamformer import Beamformer, BeamformerResult
from .linear.minimum_norm import DSPM, SLORETA, MinimumNorm
from .sparse.com_lasso import ComLasso
from .sparse.mixed_norm import MixedNorm
from .sparse.pointwise import ElasticNet, Lasso
from .sparse.scale_free import PED, SqrtLasso

_LINEAR = (MinimumNorm, DSPM, SLORETA, Beamformer)
_SPARSE = (Lasso, ElasticNet, SqrtLasso, PED, MixedNorm, ComLasso)
METHODS: dict[str, type] = {kind.name: kind for kind in (Auto, *_LINEAR, *_SPARSE)}
CORRECTIONS: dict[str, type] = {kind.name: kind for kind in (Simex, ConditionalScore, Corrected)}
NAMES = tuple(METHODS)

__all__ = [
    "CORRECTIONS",
    "DSPM",
    "METHODS",
    "NAMES",
    "PED",
    "SLORETA",
    "Auto",
    "Beamformer",
    "BeamformerResult",
    "ComLasso",
    "ConditionalScore",
    "Corrected",
    "Correction",
    "ElasticNet",
    "Lasso",
    "Method",
    "MinimumNorm",
    "MixedNorm",
    "Simex",
    "SqrtLasso",
    "relative_error",
]
