"""Gradients along an axis that is long only when the function runs."""

import numpy as np
import pytest
import tensorflow as tf

from children import on_gpu
from tf_int64._fixes import lengths
from tf_int64._fixes.shape_walk import walk, with_gradient

IMAGES = tf.TensorSpec([1024, 250, 250, 64])

CALLS = {
    "mean": tf.reduce_mean,
    "max": tf.reduce_max,
    "product": lambda x: x * tf.reduce_sum(x),
    "concat": lambda x: tf.concat([x, x * x], 0),
    "slice": lambda x: x[1:],
    "pad": lambda x: tf.pad(x, [[1, 2]]),
    "tile": lambda x: tf.tile(x, [2]),
    "expand": lambda x: tf.squeeze(tf.expand_dims(x, 0), 0),
    "where": lambda x: tf.where(x > 1, x, 0.0),
    "maximum": lambda x: tf.maximum(x, 0.0),
    "clip": lambda x: tf.clip_by_value(x, 0.0, 1.0),
    "gather": lambda x: tf.gather(x, [1, 2]),
}

_NUMBERS = tf.data.Dataset.range(4)
BATCHING = {
    "batch": lambda size: _NUMBERS.batch(size),
    "padded_batch": lambda size: _NUMBERS.padded_batch(tf.constant(size, tf.int64)),
    "rebatch": lambda size: _NUMBERS.batch(2).rebatch([3, size]),
    "concatenate": lambda size: tf.data.Dataset.from_tensors(np.zeros(size)).concatenate(
        tf.data.Dataset.from_tensors(np.zeros(3))
    ),
}


@pytest.fixture(autouse=True)
def no_dataset_yet(monkeypatch):
    monkeypatch.setattr(lengths, "greatest_batch", 1)


def of_flat(call):
    return lambda x: call(tf.reshape(x, [-1]))


def by_graph(call):
    return lambda x: tf.convert_to_tensor(tf.gradients(call(x), x)[0])


@pytest.mark.parametrize("differentiated", [with_gradient, by_graph])
@pytest.mark.parametrize("name", CALLS)
def test_what_a_mask_selects_may_be_long(name, differentiated):
    call = differentiated(lambda x: CALLS[name](tf.boolean_mask(x, x > 0)))
    assert walk(call, [IMAGES], dynamic=False)[-1] == IMAGES.shape


@pytest.mark.parametrize("name", CALLS)
def test_a_flattened_batch_of_a_dataset_may_be_long(name):
    BATCHING["batch"](1024)
    assert walk(with_gradient(of_flat(CALLS[name])), [IMAGES], dynamic=True)[-1] == IMAGES.shape


@pytest.mark.parametrize("name", BATCHING)
def test_only_a_batch_that_is_large_enough_widens_a_gradient(name):
    call = with_gradient(of_flat(CALLS["slice"]))
    BATCHING[name](536)
    with pytest.raises(tf.errors.InvalidArgumentError, match="4096000000"):
        walk(call, [IMAGES], dynamic=True)
    BATCHING[name](537)
    walk(call, [IMAGES], dynamic=True)


def test_a_branch_knows_the_length_of_what_it_captures():
    def call(x):
        selected = tf.boolean_mask(x, x > 0)
        return tf.cond(selected[0] > 1, lambda: selected[1:], lambda: selected[2:])

    graph = tf.function(with_gradient(call)).get_concrete_function(IMAGES).graph.as_graph_def()
    nodes = [node for function in graph.library.function for node in function.node_def]
    types = [node.attr["Index"].type for node in nodes if node.op == "StridedSliceGrad"]
    assert len(types) >= 2 and set(types) == {tf.int64.as_datatype_enum}


def test_a_programs_own_code_keeps_its_types():
    seen = []

    @tf.custom_gradient
    def own(x):
        seen.append(tf.shape(x).dtype)
        return x * 2, lambda dy: seen.append(tf.shape(dy).dtype) or dy

    call = with_gradient(lambda x: own(tf.boolean_mask(x, x > 0)))
    tf.function(call, autograph=False).get_concrete_function(IMAGES)
    assert seen == [tf.int32, tf.int32]


@pytest.mark.parametrize("jit_compile", [False, True])
def test_an_estimate_that_is_too_high_changes_no_value(jit_compile):
    def every_call(x):
        # The gradient of a real FFT can't be built from int64 shapes.
        spectrum = [] if jit_compile else [tf.abs(tf.signal.rfft(x))]
        return sum(tf.reduce_sum(y * y) for y in [*(f(x) for f in CALLS.values()), *spectrum])

    def gradient():
        call = with_gradient(of_flat(every_call))
        traced = tf.function(call, [tf.TensorSpec([None, 4])], False, jit_compile)
        with tf.device("/GPU:0" if jit_compile else "/CPU:0"):
            return traced(tf.reshape(tf.range(-3.0, 9.0), [3, 4]))[1].numpy()

    narrow = gradient()
    BATCHING["batch"](2**40)
    np.testing.assert_array_equal(gradient(), narrow)


@pytest.mark.long
def test_a_step_that_takes_its_own_batch_from_an_iterator():
    script = """
    import tensorflow as tf, tf_int64
    batches = iter(tf.data.Dataset.from_tensor_slices(tf.zeros([2100], tf.float16)).batch(2100))

    @tf.function
    def step(batches):
        x = next(batches)[:, None] + tf.zeros([2**20], tf.float16)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reshape(x, [-1])[-2:] * 3
        return tape.gradient(y, x)[-1, -3:]

    assert step(batches).numpy().tolist() == [0, 3, 3]
    """
    on_gpu(script, "--memory=40")
