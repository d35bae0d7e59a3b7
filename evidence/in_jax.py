"""Products and convolutions that XLA compiles for the card, with Triton where that wins.

TensorFlow is too large to carry to every GPU host, and JAX has the same compiler.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tf_int64_verify.data import Array

# The rows repeat with a prime period, and their sums are exact in float16.
_WIDTH, _PERIOD, _SIDE = 256, 1009, 4


def _numbers(rows: Any, columns: Any) -> Any:
    return (rows % _PERIOD * (columns + 1)) % _PERIOD % 5 - 2


def _matrix(rows: int) -> Any:
    import jax

    def make() -> Any:
        indices = (jax.lax.broadcasted_iota("int32", (rows, _WIDTH), axis) for axis in (0, 1))
        return _numbers(*indices).astype("float16")

    return jax.jit(make)()


def _on_host(rows: Array) -> Array:
    return np.asarray(_numbers(rows[:, None], np.arange(_WIDTH)), np.float64)


def _find_error_in_rows(result: Any, count: int) -> str | None:
    """`result` is the matrix of `count` rows, times the square one."""
    edges = np.arange(0, count, 2**29 // _WIDTH)
    rows = np.unique(np.clip([*edges, *edges - 1, count - 1], 0, None))
    got = np.stack([np.asarray(result[int(row)]) for row in rows])
    wrong = (got != _on_host(rows) @ _on_host(np.arange(_WIDTH))).any(1)
    return f"row {rows[wrong][0]:,} of {count:,} is wrong" if wrong.any() else None


def _product(rows: int) -> str | None:
    import jax

    return _find_error_in_rows(jax.jit(jax.numpy.matmul)(_matrix(rows), _matrix(_WIDTH)), rows)


def _convolution(rows: int) -> str | None:
    """A filter of one pixel makes it the same product."""
    import jax

    def convolve(x: Any, w: Any) -> Any:
        images, layouts = x.reshape(-1, _SIDE, _SIDE, _WIDTH), ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(
            images, w[None, None], (1, 1), "VALID", None, None, layouts
        )
        return y.reshape(-1, _WIDTH)

    return _find_error_in_rows(jax.jit(convolve)(_matrix(rows), _matrix(_WIDTH)), rows)


def _long_contraction(rows: int) -> str | None:
    """As in the gradient of a dense layer's weights."""
    import jax

    def contract(x: Any) -> Any:
        return jax.numpy.matmul(x.T, x, preferred_element_type="float32")

    period = _on_host(np.arange(_PERIOD))
    times = rows // _PERIOD + (np.arange(_PERIOD) < rows % _PERIOD)
    expected = period.T @ (times[:, None] * period)
    error = np.abs(np.asarray(jax.jit(contract)(_matrix(rows))) - expected).max() / expected.max()
    return None if error < 2**-7 else f"off by {error:.2g} of the largest sum"


CHECKS: dict[str, Callable[[int], str | None]] = {
    "A product": _product,
    "A long contraction": _long_contraction,
    "A convolution": _convolution,
}


def rows_above(elements: int) -> int:
    return elements // _WIDTH + _SIDE**2


def is_on_gpu() -> bool:
    import jax

    return bool(jax.default_backend() == "gpu")
