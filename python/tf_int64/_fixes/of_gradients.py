"""The fixes to TensorFlow's registered gradients."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import wide
from .fix import Edit, Fix, Wrapper, wraps

Gradient = Callable[..., Any]

_OF_ARRAYS, _OF_MATH, _OF_NN = (f"tensorflow.python.ops.{x}_grad" for x in ("array", "math", "nn"))
_OF_VARIABLES = "tensorflow.python.ops.resource_variable_ops"
#: float32 holds every whole number up to this.
_EXACT_IN_FLOAT32 = 2**24

FIXES: list[Fix] = [
    Edit(_OF_ARRAYS, "_GetBatchIndices", {"[dim_value]": "[-1]"}),
    Edit(
        _OF_ARRAYS,
        "_ReshapeGrad",
        {"array_ops.shape(op.inputs[0]": "{}, out_type=_wide.count_type(op.inputs[0])"},
    ),
    Edit(
        _OF_ARRAYS,
        "_GatherV2Grad",
        {
            "params_shape = array_ops.shape(params": (
                "{}, out_type=_wide.gather_type(params, op.inputs[1])"
            ),
            "array_ops.size(indices": "{}, out_type=params_shape.dtype",
            # A reshape can't work out the -1 if another side is 0.
            "[outer_shape, [-1], inner_shape]": (
                "[outer_shape, _wide.entries(indices, batch_dims, params_shape.dtype), inner_shape]"
            ),
            "params_grad = _BatchGatherGrad(": (
                "indices = math_ops.cast(indices, 'int64') "
                "if batch_dims and _wide.may_be_large(params) else indices; {}"
            ),
        },
    ),
    Edit(
        _OF_VARIABLES,
        "_GatherGrad",
        {
            "variable_shape(handle": "{}, _wide.size_type(indices)",
            "array_ops.size(indices": "{}, out_type=params_shape.dtype",
        },
    ),
    Edit(
        _OF_ARRAYS,
        "_ResourceGatherNdGrad",
        {
            "indices = op.inputs[1]": (
                "{}; indices = math_ops.cast(indices, 'int64') "
                "if _wide.held_shape_type(ref) == 'int64' else indices"
            )
        },
    ),
    Edit(
        _OF_ARRAYS,
        "_BatchGatherGrad",
        {
            "array_ops.size(indices)": "_wide.size(indices)",
            "gen_math_ops.prod(outer_shape, [0], False)": (
                "None if indices.dtype == 'int64' else {}"
            ),
            "gather_dim_size *= batch_size": (
                "gather_dim_size = _wide.product(params_shape[:batch_dims + 1]) "
                "if batch_size is None else gather_dim_size * batch_size"
            ),
        },
    ),
    Edit(
        _OF_MATH,
        "SmartBroadcastGradientArgs",
        {
            "array_ops.shape(x)": "array_ops.shape(x, out_type=_wide.shape_type(x, y))",
            "array_ops.shape(y)": "array_ops.shape(y, out_type=_wide.shape_type(x, y))",
        },
    ),
    Edit(
        _OF_MATH,
        "_SumGrad",
        {
            "input_0_shape, dtype=dtypes.int32": "input_0_shape, _wide.type_of(*input_0_shape)",
            "_SafeShapeDiv(input_0_shape, output_shape_kept_dims)": (
                "np.floor_divide(input_0_shape, np.maximum(output_shape_kept_dims, 1)).tolist()"
            ),
            "array_ops.tile(grad, input_shape)": (
                "array_ops.tile(grad, array_ops.shape(op.inputs[0], out_type=dtypes.int64) "
                "if None in input_0_shape else input_shape)"
            ),
        },
    ),
    Edit(_OF_MATH, "_MeanGrad", {"math_ops.reduce_prod(": "_wide.product("}),
    Edit(
        _OF_MATH,
        "_ProdGrad",
        {
            f"math_ops.reduce_prod(array_ops.gather(input_shape, {axes}))": (
                f"_wide.product(array_ops.gather(input_shape, {axes}), "
                "_wide.count_type(op.inputs[0]))"
            )
            for axes in ("reduced", "other")
        },
    ),
]


@wraps(FIXES, _OF_VARIABLES, "variable_shape")
@wraps(FIXES, "tensorflow.python.ops.gen_resource_variable_ops", "variable_shape")
def _variable_shape(stock: Callable[..., Any], handle: Any, out_type: Any, *others: Any) -> Any:
    """Only gradients call these, a loop's among them."""
    is_long = wide.held_shape_type(handle) == tf.int64
    return stock(handle, tf.int64 if is_long else out_type, *others)


class _WithInputs:
    """An op as its gradient sees it, with other inputs."""

    def __init__(self, op: Any, inputs: list[Any]) -> None:
        self._op, self.inputs = op, inputs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._op, name)


def _with_wide_indices(last: int, stock: Gradient, op: Any, grad: Any) -> Any:
    """For a gradient that takes its first input's shape in the type of inputs 1 to `last`."""
    x, *others = op.inputs
    if wide.shape_type(x) == tf.int32:
        return stock(op, grad)
    others[:last] = [tf.cast(indices, tf.int64) for indices in others[:last]]
    return stock(_WithInputs(op, [x, *others]), grad)


FIXES += [
    Wrapper(_OF_ARRAYS, f"_{op}Grad", functools.partial(_with_wide_indices, last))
    for op, last in {"GatherNd": 1, "Pad": 1, "Slice": 1, "StridedSlice": 3, "Tile": 1}.items()
]


@wraps(FIXES, _OF_NN, "_TopKGrad")
def _top_k(stock: Gradient, op: Any, grad: Any, of_indices: Any) -> Any:
    """Stock numbers the elements in int32, and steps from row to row by a width that may be 0."""
    x, columns = op.inputs[0], op.outputs[1]
    if not wide.may_be_large(x) and columns.shape.num_elements():
        return stock(op, grad, of_indices)
    shape = tf.shape(x, tf.int64)
    with wide.host():
        rows, width = tf.reduce_prod(shape[:-1]), shape[-1]
        by_row, flat = tf.stack([rows, tf.shape(columns, tf.int64)[-1]]), tf.stack([rows * width])
    places = tf.reshape(tf.cast(columns, tf.int64), by_row) + tf.range(rows)[:, None] * width
    spread = tf.scatter_nd(tf.reshape(places, [-1, 1]), tf.reshape(grad, [-1]), flat)
    return [tf.reshape(spread, shape), tf.zeros([], tf.int32)]


@wraps(FIXES, _OF_ARRAYS, "_ExtractImagePatchesGrad")
def _image_patches(stock: Gradient, op: Any, grad: Any) -> Any:
    """Stock finds each patch's pixels by taking patches of their numbers, in float32."""
    images = op.inputs[0]
    pixels = images.shape[1:3].num_elements()
    if pixels is not None and pixels < _EXACT_IN_FLOAT32 and images.shape.num_elements() != 0:
        return stock(op, grad)
    window = {name: op.get_attr(name) for name in ("ksizes", "strides", "rates", "padding")}
    batch, height, width, channels = tf.unstack(tf.shape(images, tf.int64), 4)
    # Padding is 0, so the pixels count from 1.
    numbers = tf.reshape(tf.range(1, height * width + 1), [1, height, width, 1])
    sources = tf.raw_ops.ExtractImagePatches(images=tf.cast(numbers, tf.float64), **window)
    sources = tf.reshape(tf.cast(sources, tf.int64) - 1, [-1])
    terms = tf.reshape(grad, [batch, tf.size(sources, tf.int64), channels])
    totals = tf.math.unsorted_segment_sum(tf.transpose(terms, [1, 0, 2]), sources, height * width)
    result = tf.reshape(tf.transpose(totals, [1, 0, 2]), [batch, height, width, channels])
    result.set_shape(images.shape)
    return [result]
