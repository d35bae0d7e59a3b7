"""The corrections to int32 arithmetic in TensorFlow's and Keras's Python."""

import contextlib
import re
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from children import on_gpu
from installed_keras import KERAS_2, KERAS_3, needs_keras_3
from int32_scenes import IMAGES, SCENES, VECTOR, VOLUMES
from tf_int64 import _fixes, _runtime
from tf_int64._fixes import (
    lengths,
    libraries,
    of_arguments,
    of_open_axes,
    of_selections,
    of_tracing,
)
from tf_int64._fixes.shape_walk import walk, with_gradient

#: A second Keras 2, which another test may have imported, is left out.
FIXES = [fix for fix in _fixes.FIXES if KERAS_3 or not fix.module.startswith("tf_keras")]

WRAPPED = OverflowError, ValueError, TypeError, tf.errors.InvalidArgumentError


POSITIONS = "nonzero", "argmax", "argmin", "count_nonzero"


CONSTANTS = "_constant_impl", "_create_graph_constant"
#: The function in which `keras` counts a loss's values.
LOSS = "reduce_values" if KERAS_3 else "losses_utils._num_elements"


def fix_of(name):
    """One of the function's fixes. `without` takes the others away with it."""
    (found,) = {repr(fix): fix for fix in FIXES if repr(fix).endswith(f".{name}")}.values()
    return found


@contextlib.contextmanager
def without(*fixes):
    fixed = [fix.function().__code__ for fix in fixes]
    for fix in fixes:
        fix.function().__code__ = fix.stock
    try:
        yield
    finally:
        for fix, code in zip(fixes, fixed, strict=True):
            fix.function().__code__ = code


def forms(shape):
    """A long first axis can't be unknown: `tf.shape` would be int32, and raise."""
    return [False, True] if shape[0] < 2**31 else [False]


def test_every_fix_is_applied_and_has_a_test():
    assert all(fix.stock for fix in FIXES)
    tested = [*SCENES, "size_internal", "shape_internal", "one_hot", "_fast_fill", *CONSTANTS]
    tested += ["_ConstantValue", "_ExtractImagePatchesGrad", *(POSITIONS if KERAS_3 else ())]
    # These have files of tests of their own.
    elsewhere = [*of_tracing.FIXES, *of_open_axes.FIXES, *of_arguments.FIXES, *of_selections.FIXES]
    elsewhere += map(fix_of, ["fused_batch_norm", "batch_all_reduce", "pack"])
    elsewhere += map(fix_of, ["_GatherGrad", "_ResourceGatherNdGrad"])
    elsewhere += [fix for fix in FIXES if fix.name == "variable_shape"]
    elsewhere += [fix for fix in FIXES if repr(fix).endswith(("numpy.tile", "numpy.signbit"))]
    for library in filter(None, (KERAS_2, KERAS_3)):
        groups = libraries.groups(library.__name__, library.__version__)
        for name in "new_backend", "errors", "lengths", "empty_batches", "unequal_shares":
            elsewhere += groups[name]
    assert set(map(repr, [*map(fix_of, tested), *elsewhere])) == set(map(repr, FIXES))


@pytest.mark.parametrize("name", SCENES)
def test_no_count_wraps(name):
    call, shape = SCENES[name]
    for dynamic in forms(shape):
        walk(call, [tf.TensorSpec(shape)], dynamic)


@pytest.mark.parametrize("name", SCENES)
def test_the_fix_is_still_needed(name, monkeypatch):
    monkeypatch.setattr(lengths, "may_be_long", lambda x: False)  # As where none is estimated.
    call, shape = SCENES[name]
    with without(fix_of(name)), pytest.raises(WRAPPED):
        for dynamic in forms(shape):
            walk(call, [tf.TensorSpec(shape)], dynamic)


#: They keep state between calls.
_STATEFUL = "_prepare_key_counter", "mean", "update_state", "confusion_matrix_variables"


@pytest.mark.parametrize("name", [name for name in SCENES if not name.endswith(_STATEFUL)])
def test_a_small_program_sees_the_same_bits_types_and_static_shapes(name):
    call, shape = SCENES[name]
    shape = [1 if side == 1 else 10 for side in shape]
    x = tf.constant(np.random.default_rng(0).normal(size=shape), tf.float32)

    def seen():
        with tf.device("/CPU:0"):
            traced = tf.function(call, autograph=False).get_concrete_function(
                tf.TensorSpec([None, *shape[1:]] if len(shape) > 1 else shape)
            )
            results = tf.nest.flatten([call(x), traced(x)])
        static = [(y.dtype, str(y.shape)) for y in traced.outputs]
        return static, [(y.dtype, y.shape, y.numpy().tobytes()) for y in results]

    with without(*FIXES):
        stock = seen()
    assert seen() == stock


_ALONG_AN_AXIS = {
    "repeat": lambda x, axis: tf.repeat(x, 3, axis),
    "repeat unevenly": lambda x, axis: tf.repeat(x, list(range(x.shape[axis])), axis),
    "mask": lambda x, axis: tf.boolean_mask(x, np.arange(x.shape[axis]) % 2 == 0, axis),
    "tensordot": lambda x, axis: tf.tensordot(x, tf.ones([x.shape[axis], 2]), [[axis], [0]]),
    "gather": lambda x, axis: tf.gather(x, [[1, 2]], axis=axis),
    "batched gather": lambda x, axis: tf.gather(
        x, tf.ones([tf.shape(x)[0], 3], tf.int32), axis=axis, batch_dims=1
    ),
    "top": lambda x, axis: tf.math.top_k(x, axis).values,
    "mean": tf.reduce_mean,
    "product": tf.reduce_prod,
    "sum": tf.reduce_sum,
    "like": lambda x, _: x * tf.ones_like(x[..., :1]),
    "standardized": lambda x, _: tf.image.per_image_standardization(x),
}


@pytest.mark.parametrize("axis", [1, 3])
@pytest.mark.parametrize("name", _ALONG_AN_AXIS)
def test_a_batch_of_unknown_size_leaves_the_other_sides_known(name, axis):
    """A layer that follows, such as Dense after Flatten, can't be built without them."""

    def shapes():
        call = with_gradient(lambda x: _ALONG_AN_AXIS[name](x, axis))
        traced = tf.function(call, autograph=False)
        return traced.get_concrete_function(tf.TensorSpec([None, 4, 5, 6])).output_shapes

    with without(*FIXES):
        stock = shapes()
    assert shapes() == stock


def _gradient_if_any(call):
    return lambda x: (with_gradient(call) if x.dtype.is_floating else call)(x)


_ANY_TYPE = {
    "like": lambda x: (
        tf.compat.v1.ones_like(x),
        tf.zeros_like(x, tf.int32),
        tf.ones_like(x, bool),
    ),
    "filled": lambda x: tf.zeros([tf.size(x, tf.int64)], x.dtype),
    "mask": _gradient_if_any(lambda x: tf.boolean_mask(x, tf.ones(tf.shape(x), bool))),
    "repeat": _gradient_if_any(lambda x: tf.repeat(x, 2)),
    "sum": _gradient_if_any(lambda x: tf.reduce_sum(tf.reshape(x, [tf.shape(x)[0], -1]))),
    "gather": _gradient_if_any(lambda x: tf.gather(x, [[1], [0]], batch_dims=1)),
    "top": _gradient_if_any(lambda x: tf.math.top_k(x, 2).values),
}


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "bfloat16", "complex64"])
@pytest.mark.parametrize("name", _ANY_TYPE)
def test_what_stock_can_place_on_the_gpu_still_can_be(name, dtype):
    """An int64 shape may select a kernel that is not registered for every type."""

    def placed():
        traced = tf.function(_ANY_TYPE[name], autograph=False)
        graph = traced.get_concrete_function(tf.TensorSpec([None, None], dtype)).graph
        return {op.type for op in graph.get_operations() if not op.device and not on_gpu_too(op)}

    try:
        with without(*FIXES):
            on_cpu_alone = placed()
    except TypeError:
        with pytest.raises(TypeError):
            placed()
    else:
        assert placed() <= on_cpu_alone


def on_gpu_too(op):
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(
            op.node_def.attr[limit.name].type in limit.allowed_values.list.type
            for limit in kernel.constraint
        )
        for kernel in kernels.get_registered_kernels_for_op(op.type).kernel
    )


@pytest.mark.parametrize("name", [LOSS, "_MeanGrad", "tensordot", "repeat_with_axis"])
def test_xla_compiles_the_corrected_graph(name):
    call, shape = SCENES[name]
    shape = [1 if side == 1 else 4 for side in shape]
    with tf.device("/CPU:0"):
        x, spec = tf.random.stateless_normal(shape, [1, 2]), tf.TensorSpec([None, *shape[1:]])
        compiled = tf.function(call, [spec], autograph=False, jit_compile=True)
        for got, expected in zip(compiled(x), call(x), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_xla_divides_a_loss_by_the_true_count():
    def program():
        loss = tf.function(lambda x: keras.losses.MeanSquaredError()(x, 2 * x), jit_compile=True)
        with tf.device("/CPU:0"):
            return loss.experimental_get_compiler_ir(tf.TensorSpec(VOLUMES))(stage="optimized_hlo")

    assert re.search(r"constant\(3\.10440\d*e-10", program())  # 1 / (3 * 2^30)
    with without(fix_of(LOSS)), pytest.raises(Exception, match="3,221,225,472"):
        program()


def test_a_generator_moves_on_by_all_that_it_drew():
    def state_after(shape):
        generator = tf.random.Generator.from_seed(1)
        generator._prepare_key_counter(tf.constant(shape))
        return int(generator.state[0]) - 1

    assert (state_after([3, 5]), state_after([2**16, 2**16])) == (256 * 15, 256 * 2**32)
    with without(fix_of("Generator._prepare_key_counter")):
        assert (state_after([3, 5]), state_after([2**16, 2**16])) == (256 * 15, 0)


def test_a_sparse_gradient_keeps_its_types():
    def types(x):
        (slices,) = tf.gradients(tf.gather(x, [1]), x)
        found.append((slices.indices.dtype, slices.dense_shape.dtype))

    found = []
    tf.function(types).get_concrete_function(tf.TensorSpec([None, 3]))
    with without(*FIXES):
        tf.function(types).get_concrete_function(tf.TensorSpec([None, 3]))
    assert found[0] == found[1]


def _static(call, spec):
    traced = tf.function(lambda x: call(x)).get_concrete_function(spec)
    return tf.get_static_value(traced.outputs[0].op.inputs[0])


@pytest.mark.parametrize(
    ("name", "call", "spec", "wrapped"),
    [
        ("size_internal", tf.size, tf.TensorSpec(IMAGES), -198967296),
        ("shape_internal", lambda x: tf.shape(x, tf.int32), tf.TensorSpec(VECTOR), [5]),
    ],
)
def test_a_count_that_int32_cannot_hold_raises(name, call, spec, wrapped):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"out_type=tf\.int64"):
        _static(call, spec)
    with without(fix_of(name), *map(fix_of, CONSTANTS)):
        assert _static(call, spec) == wrapped


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [[0, 4, 3], [2, 4, 0]])
@pytest.mark.parametrize("batched", [False, True])
def test_the_gradient_of_a_gather_from_nothing(batched, shape, dynamic):
    def gather(x):
        columns = tf.ones([tf.shape(x)[0], 2], tf.int32) if batched else [[1, 2]]
        return tf.gather(x, columns, axis=1, batch_dims=int(batched))

    assert _on_cpu_with_gradient(gather, tf.ones(shape), dynamic).shape == shape


def test_a_constant_does_not_wrap_a_count_but_may_wrap_any_other_number():
    _static(lambda x: tf.constant(1), tf.TensorSpec(IMAGES))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"4,096,000,000.*tf\.int64"):
        tf.constant(4_096_000_000, tf.int32)
    assert tf.constant(2654435761, tf.int32) == 2654435761 - 2**32

    def traced():
        return _static(lambda x: tf.constant([3, 4_096_000_000], tf.int32), tf.TensorSpec(IMAGES))

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"4,096,000,000.*tf\.int64"):
        traced()
    with without(*map(fix_of, CONSTANTS)):
        assert traced().tolist() == [3, -198967296]


def test_a_cast_that_wraps_has_no_static_value():
    def narrowed(x):
        return tf.cast(tf.size(x, tf.int64), tf.int32)

    assert _static(narrowed, tf.TensorSpec([3, 5])) == 15
    assert _static(narrowed, tf.TensorSpec(IMAGES)) is None
    with without(fix_of("_ConstantValue")):
        assert _static(narrowed, tf.TensorSpec(IMAGES)) == -198967296


@needs_keras_3
@pytest.mark.parametrize("name", POSITIONS)
def test_keras_gives_positions_in_int64_only_on_a_long_axis(name):
    def type_for(shape):
        traced = tf.function(lambda x: getattr(keras.ops, name)(x))
        return traced.get_concrete_function(tf.TensorSpec(shape)).outputs[0].dtype

    assert [type_for(shape) for shape in (VECTOR, [7], [None])] == [tf.int64, tf.int32, tf.int32]
    with without(fix_of(name)):
        assert type_for(VECTOR) == tf.int32


def _on_cpu_with_gradient(call, x, dynamic):
    spec = tf.TensorSpec([None] * x.shape.rank if dynamic else x.shape)
    with tf.device("/CPU:0"):
        return tf.function(with_gradient(call), [spec], autograph=False)(x)[1]


def test_the_gradient_of_patches_of_more_pixels_than_float32_can_number():
    def half_of_squares(x):
        window = [1, 16, 16, 1]
        return tf.nn.l2_loss(tf.image.extract_patches(x, window, window, [1] * 4, "VALID"))

    with tf.device("/CPU:0"):
        x = tf.random.stateless_normal([1, 4096, 4352, 1], [1, 2])
    np.testing.assert_array_equal(_on_cpu_with_gradient(half_of_squares, x, False), x)
    with without(fix_of("_ExtractImagePatchesGrad")):
        assert np.sum(_on_cpu_with_gradient(half_of_squares, x, False).numpy() != x) > 100_000


def test_the_gradient_of_patches_of_an_unknown_size_is_as_on_stock():
    def patches(x):
        return tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME") ** 2

    x = tf.constant(np.random.default_rng(0).integers(9, size=[2, 7, 6, 3]), tf.float32)
    with without(fix_of("_ExtractImagePatchesGrad")):
        expected = _on_cpu_with_gradient(patches, x, True)
    np.testing.assert_array_equal(_on_cpu_with_gradient(patches, x, True), expected)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [[0], [3, 0], [0, 3], [2, 3]])
def test_the_gradient_of_the_top_none(shape, dynamic):
    got = _on_cpu_with_gradient(lambda x: tf.math.top_k(x, 0).values, tf.ones(shape), dynamic)
    np.testing.assert_array_equal(got, np.zeros(shape, "float32"), strict=True)


def test_the_size_of_a_sparse_tensor():
    x, small = (tf.SparseTensor([[1, 1]], [1.0], [65536, n]) for n in (32769, 7))
    traced = tf.function(lambda x: tf.size(x), input_signature=[tf.SparseTensorSpec([None, None])])
    for size in tf.size, traced:
        assert size(small) == 7 * 65536
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"out_type=tf\.int64"):
            size(x)
    assert tf.size(x, tf.int64) == 65536 * 32769
    assert tf.size(tf.compat.v1.SparseTensorValue([[1, 1]], [1.0], [3, 7])) == 21


def test_the_shape_of_a_sparse_tensor_with_a_hashed_width():
    x, small = (tf.SparseTensor([[1, 1]], [2], [3, n]) for n in (2**32 + 8, 7))
    traced = tf.function(
        lambda x: tf.shape(x), input_signature=[tf.SparseTensorSpec(None, x.dtype)]
    )
    assert tf.shape(x).numpy().tolist() == [3, 2**32 + 8]
    for shape in traced, lambda x: tf.shape(x, tf.int32):
        np.testing.assert_array_equal(shape(small), np.int32([3, 7]), strict=True)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"out_type=tf\.int64"):
            shape(x)


def test_the_values_of_a_sparse_tensor_with_a_hashed_width_are_counted():
    x = tf.SparseTensor([[1, 2**40 - 1]], [1], [2, 2**40])
    with tf.device("/CPU:0"):
        assert tf.math.bincount(x, axis=-1).numpy().tolist() == [[0, 0], [0, 1]]


def test_a_depth_that_int32_cannot_hold_raises():
    with pytest.raises(tf.errors.InvalidArgumentError, match="depth is 4,294,967,301"):
        tf.one_hot([1], VECTOR[0])
    with without(fix_of("one_hot")):
        assert tf.one_hot([1], VECTOR[0]).shape == [1, 5]


def test_the_eager_tape_starts_from_ones_with_a_long_axis():
    x = tf.zeros([0, *VECTOR])
    assert with_gradient(tf.identity)(x)[1].shape == x.shape
    _runtime.forget_counts()
    with without(fix_of("_fast_fill")):
        assert with_gradient(tf.identity)(x)[1].shape == [0, 5]


@needs_keras_3
def test_autograph_converts_the_corrected_source():
    reduce_values = tf.function(sys.modules["keras.src.losses.loss"].reduce_values)
    graph = reduce_values.get_concrete_function(tf.TensorSpec([None, *IMAGES[1:]])).graph
    assert [op.outputs[0].dtype for op in graph.get_operations() if op.type == "Size"] == [tf.int64]


@needs_keras_3
def test_keras_is_corrected_when_it_is_imported_later():
    script = """
    import sys, tf_int64
    assert "tf_keras" not in sys.modules
    import tf_keras
    assert all(fix.stock for fix in tf_int64._fixes.FIXES if fix.module.startswith("tf_keras"))
    """
    on_gpu(script)
