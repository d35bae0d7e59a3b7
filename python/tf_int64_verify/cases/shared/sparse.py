"""Sparse tensors for the fixed cases."""

import math

import numpy as np

from ...comparison import Arrays
from ...data import Array


def sparse_tensor(draw: Arrays, *shape: int, count: int = 150) -> tuple[Array, Array, Array]:
    """Its sorted indices, its values and its shape."""
    flat = np.sort(draw.distinct(count, among=math.prod(shape), dtype="int64"))
    indices = np.stack(np.unravel_index(flat, shape), axis=1)
    return indices, draw.integers(count, low=1, high=8), np.array(shape)
