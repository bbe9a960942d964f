"""The settings of each imaging method and correction, to pass to ``localize``."""

from ..auto import Auto
from .base import Method
from .beamformer import Beamformer, BeamformerResult
from .com_lasso import ComLasso
from .correction import Correction
from .entry_errors import relative_error
from .minimum_norm import DSPM, SLORETA, MinimumNorm
from .mixed_norm import MixedNorm
from .moment_corrections import ConditionalScore, Corrected
from .pointwise import ElasticNet, Lasso
from .scale_free import PED, SqrtLasso
from .simex import Simex

_LINEAR = (MinimumNorm, DSPM, SLORETA, Beamformer)
_SPARSE = (Lasso, ElasticNet, SqrtLasso, PED, MixedNorm, ComLasso)
METHODS: dict[str, type] = {"auto": Auto} | {kind.name: kind for kind in (*_LINEAR, *_SPARSE)}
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
