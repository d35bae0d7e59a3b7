"""The fixes to int32 arithmetic in TensorFlow's Python, apart from its gradients."""

import numbers
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import empty, wide
from .fix import Edit, Fix, Wrapper, wraps

Stock = Callable[..., Any]

_OPS = "tensorflow.python.ops"
_ARRAYS, _RAW = f"{_OPS}.array_ops", f"{_OPS}.gen_array_ops"
_FRAMEWORK = "tensorflow.python.framework"
# A call would cost an eager `tf.shape` several percent of its time.
_IS_SMALL = "type(input) is ops.EagerTensor and sum(input._shape_tuple()) < 2**31"
_SHAPE_TYPE = {"dtypes.int32": f"{{}} if {_IS_SMALL} else _wide.shape_type(input)"}

#: Counts that the program receives: int32 can't be widened there, so it raises.
_COUNTS = [
    Edit(
        _ARRAYS,
        "size_internal",
        {
            "np.prod(input._shape_tuple(), dtype=np_out_type)": (
                "np_out_type(_wide.fitting(input.shape.num_elements(), out_type, 'The size'))"
            ),
            "input_shape.num_elements()": "_wide.fitting({}, out_type, 'The size')",
            "input.dense_shape": "_wide.sparse_shape(input, out_type)",
        },
    ),
    Edit(
        _ARRAYS,
        "shape_internal",
        {
            "input_shape.as_list()": "_wide.fitting({}, out_type, 'A side')",
            "input.dense_shape": "_wide.sparse_sides(input, out_type)",
        },
    ),
    Edit(
        f"{_FRAMEWORK}.constant_op",
        "_constant_impl",
        first="if type(value) is int and value >= 2**31: _wide.require_fit(value, dtype)",
    ),
    # The cast is left to its kernel, which raises.
    Edit(
        f"{_FRAMEWORK}.tensor_util",
        "_ConstantValue",
        {
            "pre_cast.astype(cast_dtype.as_numpy_dtype)": (
                "None if _wide.would_wrap(pre_cast, cast_dtype) else {}"
            )
        },
    ),
]

#: One axis of 2^31 elements or more.
_LONG_AXES = [
    *(
        Edit(_ARRAYS, name, {"shape_internal(tensor": "{}, out_type=_wide.count_type(tensor)"})
        for name in ("array_like_impl", "ones_like_impl")
    ),
    Edit(_ARRAYS, "shape", _SHAPE_TYPE),
    Edit(
        _ARRAYS,
        "shape_v2",
        # Passing over `shape`, which would only hand the call on, pays for the test.
        _SHAPE_TYPE
        | {"shape(input, name, out_type)": "shape_internal(input, name, out_type=out_type)"},
    ),
    Edit(_ARRAYS, "reshape", first="shape = _wide.stack(shape)"),
    Edit(_RAW, "tile", first="multiples = _wide.stack(multiples)"),
    Edit(_RAW, "broadcast_to", first="shape = _wide.stack(shape)"),
    Edit(_ARRAYS, "fill", first="if type(dims) is not ops.EagerTensor: dims = _wide.stack(dims)"),
    *(
        Edit(
            _ARRAYS,
            name,
            {
                "ops.convert_to_tensor(shape, dtype=dtypes.int32)": (
                    "{} if (_stacked := _wide.stack(shape)) is shape else _stacked"
                ),
                "output = fill(": "output = (_wide.fill if dtype is dtypes.int32 else fill)(",
            },
        )
        for name in ("ones", "zeros")
    ),
    Edit(
        f"{_OPS}.math_ops",
        "reduced_shape",
        {
            "np.array(constant_input_shape, dtype=np.int32)": (
                "np.array(constant_input_shape, _wide.type_of(*constant_input_shape).name)"
            )
        },
    ),
]

#: Products of dimensions that the program never sees.
_PRODUCTS = [
    Edit(
        _ARRAYS,
        "boolean_mask",
        {
            "concat([shape(tensor)[:axis], [leading_size], "
            "shape(tensor)[axis + ndims_mask:]], 0)": (
                "_wide.merged_shape(tensor, axis, ndims_mask)"
            ),
            "gen_math_ops.prod(shape(tensor)[axis:axis + ndims_mask], [0])": "None",
            "gather(reshaped_tensor": "gather(_wide.kept_private(reshaped_tensor)",
        },
    ),
    Edit(
        _ARRAYS,
        "repeat_with_axis",
        {
            "shape(data, out_type=repeats.dtype)": "shape(data)",
            "concat([data_shape[:axis], [repeats * data_shape[axis]], "
            "data_shape[axis + 1:]], axis=0)": (
                "_wide.merged_shape(data, axis, 1, repeats) "
                "if _wide.repeat_may_be_large(data, repeats) else {}"
            ),
        },
    ),
    Edit(
        f"{_OPS}.math_ops",
        "tensordot",
        {
            "reduce_prod(free_dims)": "_wide.product(free_dims)",
            "reduce_prod(axes_dims)": "_wide.product(axes_dims)",
            "array_ops_stack.stack(": "_wide.stack(",
        },
    ),
    Edit(
        f"{_OPS}.image_ops_impl",
        "per_image_standardization",
        {
            "math_ops.reduce_prod(array_ops.shape(image)[-3:])": (
                "_wide.product(array_ops.shape(image)[-3:], _wide.count_type(image))"
            )
        },
    ),
    Edit(f"{_OPS}.bincount_ops", "bincount", {"array_ops.size(arr)": "_wide.size(arr)"}),
    Edit(f"{_OPS}.sparse_ops", "bincount", {"array_ops.size(arr)": "_wide.size(arr)"}),
    Edit(f"{_OPS}.clip_ops", "clip_by_average_norm", {"array_ops.size(t)": "_wide.size(t)"}),
    Wrapper(f"{_OPS}.losses.losses_impl", "_num_elements", wide.size_in_own_type),
    Edit(f"{_OPS}.metrics_impl", "mean", {"array_ops.size(values)": "_wide.size(values)"}),
]

#: Gradients are laid end to end for their all-reduce, so it is their total that counts.
_PACKS = [
    Edit(
        "tensorflow.python.distribute.cross_device_utils",
        "CollectiveReplicaLauncher.batch_all_reduce",
        {"math_ops.reduce_prod(s)": "_wide.product(s, _wide.total_type(pack))"},
    ),
    Edit(
        "tensorflow.python.distribute.cross_device_ops",
        "_ConcatAndSplitPacker.pack",
        {
            "array_ops.size(g)": "array_ops.size(g, out_type=_wide.total_type(flat_grads))",
            "array_ops.size(concat_grads)": "_wide.size(concat_grads)",
            "split(concat_grads, split_sizes)": (
                "split(concat_grads, "
                "ops.convert_to_tensor(split_sizes, _wide.count_type(concat_grads)))"
            ),
        },
    ),
]

FIXES: list[Fix] = [*_COUNTS, *_LONG_AXES, *_PRODUCTS, *_PACKS]


@wraps(FIXES, _ARRAYS, "one_hot")
def _one_hot(stock: Stock, indices: Any, depth: Any, *others: Any) -> Any:
    return stock(indices, wide.fitting(depth, tf.int32, "The depth", "Use tf.scatter_nd"), *others)


@wraps(FIXES, f"{_FRAMEWORK}.ops", "_create_graph_constant")
def _graph_constant(
    stock: Stock, value: Any, dtype: Any, shape: Any, name: str, verifies: bool, *others: Any
) -> Any:
    """An eager constant of several numbers is cast by the kernel, which checks them.

    A graph would spell a repeated number out on the host, and can't hold 2 GiB of them.
    """
    wide.require_fit(value, dtype)
    if isinstance(value, numbers.Number) and not verifies and wide.is_huge(shape):
        sides = tf.TensorShape(shape).as_list()
        one = stock(value, dtype, None, None, False, *others)
        return tf.fill(tf.constant(sides, wide.type_of(*sides)), one, name)
    return stock(value, dtype, shape, name, verifies, *others)


@wraps(FIXES, _RAW, "scatter_nd")
def _scatter(stock: Stock, indices: Any, updates: Any, shape: Any, *others: Any) -> Any:
    """The op takes its shape in the type of its indices."""
    return stock(wide.indices_into(indices, shape), updates, shape, *others)


@wraps(FIXES, "tensorflow.python.eager.backprop", "_fast_fill")
def _fill_for_tape(stock: Stock, value: Any, shape: Any, dtype: Any) -> Any:
    if isinstance(shape, list | tuple) and wide.type_of(*shape) == tf.int64:
        return tf.fill(tf.constant(shape, tf.int64), tf.constant(value, dtype))
    return stock(value, shape, dtype)


@wraps(FIXES, f"{_OPS}.stateful_random_ops", "Generator._prepare_key_counter")
def _move_generator_on(stock: Stock, generator: Any, shape: Any) -> Any:
    """A wrapped count moves the generator too little, or back, and it then repeats itself."""
    return stock(generator, wide.product(shape))


@wraps(FIXES, f"{_OPS}.nn_impl", "fused_batch_norm")
def _keep_statistics(
    stock: Stock,
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any,
    variance: Any,
    epsilon: float,
    data_format: str,
    is_training: bool,
    name: str | None,
    factor: float,
) -> Any:
    """An empty batch leaves the moving statistics as they were."""
    x = tf.convert_to_tensor(x, name="input")
    y, new_mean, new_variance = stock(
        x, scale, offset, mean, variance, epsilon, data_format, is_training, name, factor
    )
    is_empty = empty.detect(x) if is_training and factor != 1 else None
    return y, empty.choose(is_empty, mean, new_mean), empty.choose(is_empty, variance, new_variance)
