"""The cases, one module for each kind of plan. Oracles use NumPy alone."""

from ..problem import CASES
from . import convolution, elementwise, movement, passing, patched, reduction, resize

__all__ = [
    "CASES",
    "convolution",
    "elementwise",
    "movement",
    "passing",
    "patched",
    "reduction",
    "resize",
]
