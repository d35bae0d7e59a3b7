"""The functions that put a Python number in int32, where it is a length or a position.

A call that asks for a large tensor comes before any count is known, so the check of int32
arithmetic would take the number for a hash's constant, and let it wrap.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import wide
from .fix import Fix, Wrapper, wraps

Stock = Callable[..., Any]

_OPS = "tensorflow.python.ops"
_REDUCTIONS = "sum", "prod", "min", "max"

#: By module and function, the parameters that can only be int32.
_NARROW = {
    "array_ops": {"matrix_diag": "num_rows num_cols", "repeat": "repeats"},
    "bincount_ops": {"bincount": "minlength"},
    "histogram_ops": {"histogram_fixed_width": "nbins"},
    "image_ops_impl": {"resize_images_v2": "size"},
    "math_ops": {
        "linspace_nd": "num",
        **{f"sparse_segment_{x}": "num_segments" for x in ("sum", "mean", "sqrt_n")},
    },
    "nn_ops": {"top_k": "k"},
    "numpy_ops.np_array_ops": {"full": "shape", "pad": "pad_width"},
    "numpy_ops.np_math_ops": {"linspace": "num", "tile": "reps"},
    "random_ops": {
        "multinomial_categorical_impl": "num_samples",
        "random_gamma": "shape",
        "random_poisson_v2": "shape",
    },
    "signal.mel_ops": {"linear_to_mel_weight_matrix": "num_mel_bins num_spectrogram_bins"},
    "signal.window_ops": dict.fromkeys(["_check_params", "_raised_cosine_window"], "window_length"),
    "stateless_random_ops": {"stateless_multinomial_categorical_impl": "num_samples"},
}


def _check(names: list[str], stock: Stock, *arguments: Any, **options: Any) -> Any:
    for name in names:
        value = arguments[stock.__code__.co_varnames.index(name)]
        wide.fitting(value, tf.int32, f"`{name}`", "Make the result in parts")
    return stock(*arguments, **options)


def checking(module: str, function: str, names: str) -> Fix:
    """Has the function raise if int32 can't hold one of these parameters."""
    return Wrapper(module, function, functools.partial(_check, names.split()))


FIXES: list[Fix] = [
    checking(f"{_OPS}.{module}", function, names)
    for module, functions in _NARROW.items()
    for function, names in functions.items()
]


@wraps(FIXES, f"{_OPS}.math_ops", "range")
def _range(stock: Stock, start: Any, limit: Any, delta: Any, dtype: Any, name: str) -> Any:
    if dtype is not None and dtype == tf.int32:
        for end, value in ("`start`", start), ("`limit`", limit):
            wide.fitting(value, tf.int32, end, "Ask for a range in int64")
    return stock(start, limit, delta, dtype, name)


def _in_int64(value: Any) -> Any:
    return tf.cast(tf.convert_to_tensor(value, dtype_hint=tf.int64), tf.int64)


@wraps(FIXES, f"{_OPS}.array_ops", "slice")
def _slice(stock: Stock, x: Any, begin: Any, size: Any, name: str | None) -> Any:
    if wide.too_great((begin, size)):
        begin, size = _in_int64(begin), _in_int64(size)
    return stock(x, begin, size, name)


@wraps(FIXES, f"{_OPS}.gen_math_ops", *(f"unsorted_segment_{x}" for x in _REDUCTIONS))
def _segments(stock: Stock, data: Any, ids: Any, count: Any, name: str | None) -> Any:
    """The kernel takes the count in the type of the ids."""
    if wide.too_great(count):
        ids, count = _in_int64(ids), _in_int64(count)
    return stock(data, ids, count, name)
