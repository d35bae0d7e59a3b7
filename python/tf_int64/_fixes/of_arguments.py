"""The functions that put a Python number in int32, where it is a length or a position.

A call that asks for a large tensor comes before any count is known, so the check of int32
arithmetic would take the number for a hash's constant, and let it wrap.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.signal import fft_ops

from . import wide
from .fix import Edit, Fix, Wrapper, wraps

Stock = Callable[..., Any]

_OPS = "tensorflow.python.ops"
_REDUCTIONS = "sum", "prod", "min", "max"
_RESIZES = "images", "images_v2", "bicubic", "bilinear", "nearest_neighbor"
_WITH_BINCOUNT = "bincount_ops", "ragged.ragged_bincount_ops", "sparse_ops"
#: The oldest releases lack the n-dimensional ones.
_TRANSFORMS = [x for x in dir(fft_ops) if re.fullmatch(r"i?(rfft([23]d)?|r?fftnd)", x)]

#: By module and function, the parameters that can only be int32.
_NARROW = {
    "array_ops": {"matrix_diag": "num_rows num_cols k", "repeat": "repeats"},
    **{module: {"bincount": "minlength"} for module in _WITH_BINCOUNT},
    "gen_image_ops": {"resize_area": "size"},
    "histogram_ops": {f"histogram_fixed_width{x}": "nbins" for x in ("", "_bins")},
    "image_ops_impl": {
        **{f"resize_{x}": "size" for x in _RESIZES},
        **{f"crop_and_resize_{x}": "crop_size" for x in ("v1", "v2")},
        **{f"extract_glimpse{x}": "size" for x in ("", "_v2")},
    },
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
#: The same, where parts of the result can't be asked for.
_NARROW_AND_WHOLE = {
    "array_ops": {"matrix_diag_part": "k", "matrix_set_diag": "k"},
    "random_crop_ops": {"random_crop": "size", "stateless_random_crop": "size"},
    "signal.fft_ops": dict.fromkeys(_TRANSFORMS, "fft_length"),
    "signal.spectral_ops": {"stft": "fft_length", "inverse_stft": "fft_length"},
}
#: Upper limits. A program gives a huge one to mean that there is none.
_LIMITS = {
    "combined_non_max_suppression": "max_output_size_per_class",
    "generate_bounding_box_proposals": "pre_nms_topn",
    **{
        f"non_max_suppression{x}": "max_output_size" for x in ("", "_with_overlaps", "_with_scores")
    },
}
_IN_PARTS = "Make the result in parts"


def _check(names: list[str], way_out: str, stock: Stock, *arguments: Any, **options: Any) -> Any:
    for name in names:
        value = arguments[stock.__code__.co_varnames.index(name)]
        wide.fitting(value, tf.int32, f"`{name}`", way_out)
    return stock(*arguments, **options)


def checking(module: str, function: str, names: str, way_out: str = _IN_PARTS) -> Fix:
    """Has the function raise if int32 can't hold one of these parameters."""
    return Wrapper(module, function, functools.partial(_check, names.split(), way_out))


def _cap(name: str, stock: Stock, *arguments: Any) -> Any:
    at = stock.__code__.co_varnames.index(name)
    return stock(*arguments[:at], wide.capped(arguments[at], tf.int32), *arguments[at + 1 :])


FIXES: list[Fix] = [
    Edit(
        "tensorflow.python.framework.constant_op",
        "_eager_fill",
        {"dtypes.int32": "_wide.type_of(*dims)", "types_pb2.DT_INT32": "dims._datatype_enum()"},
    ),
    Edit(
        f"{_OPS}.array_ops",
        "strided_slice",
        first="if type(end) is not ops.EagerTensor:\n"
        " begin, end, strides = _wide.positions(begin, end, strides)",
    ),
    *(
        Edit(
            f"{_OPS}.{module}",
            "bincount",
            {"to_tensor(maxlength": "to_tensor(_wide.capped(maxlength, output_size.dtype)"},
        )
        for module in _WITH_BINCOUNT
    ),
    *(
        Wrapper(f"{_OPS}.image_ops_impl", function, functools.partial(_cap, name))
        for function, name in _LIMITS.items()
    ),
    *(
        checking(f"{_OPS}.{module}", function, names, way_out)
        for table, way_out in [(_NARROW, _IN_PARTS), (_NARROW_AND_WHOLE, "The op takes no more")]
        for module, functions in table.items()
        for function, names in functions.items()
    ),
]


@wraps(FIXES, f"{_OPS}.math_ops", "range")
def _range(stock: Stock, start: Any, limit: Any, delta: Any, dtype: Any, name: str) -> Any:
    if dtype is not None and dtype == tf.int32:
        for end, value in ("`start`", start), ("`limit`", limit):
            wide.fitting(value, tf.int32, end, "Ask for a range in int64")
    return stock(start, limit, delta, dtype, name)


@wraps(FIXES, f"{_OPS}.array_ops", "slice")
def _slice(stock: Stock, x: Any, begin: Any, size: Any, name: str | None) -> Any:
    return stock(x, *wide.positions(begin, size), name)


@wraps(FIXES, f"{_OPS}.gen_array_ops", "unravel_index")
def _unravel(stock: Stock, indices: Any, sides: Any, name: str | None) -> Any:
    return stock(*wide.positions(indices, sides), name)


@wraps(FIXES, f"{_OPS}.gen_math_ops", *(f"unsorted_segment_{x}" for x in _REDUCTIONS))
def _segments(stock: Stock, data: Any, ids: Any, count: Any, name: str | None) -> Any:
    """The kernel takes the count in the type of the ids."""
    if wide.too_great(count):
        ids, count = wide.positions(ids, count)
    return stock(data, ids, count, name)
