"""cuDNN's recurrent networks: the plan, and the simulator's model of them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from checking import normal
from children import needs_no_gpu
from on_device import assert_close, soft_placement, split_at

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
BATCH, STEPS, INPUTS, UNITS, LAYERS = 11, 5, 6, 3, 2


def network(cell, time_major, dtype="float32", lengths=None, directions=2):
    """Two layers, and their inputs."""
    lengths = STEPS - np.arange(BATCH) % 4 if lengths is None else np.array(lengths)
    inputs_of_all = INPUTS + directions * UNITS
    weights = directions * GATES[cell] * UNITS * (inputs_of_all + LAYERS * (UNITS + 2))
    states = directions * LAYERS, len(lengths), UNITS
    shapes = [(max(lengths), len(lengths), INPUTS), states, states]
    shapes = [(a, b, c) if time_major else (b, a, c) for a, b, c in shapes] + [(weights,)]

    def call(x, h, c, weights):
        y, h, c, *_ = tf.raw_ops.CudnnRNNV3(
            input=x,
            input_h=h,
            input_c=c if cell == "lstm" else tf.zeros([], dtype),
            params=weights,
            sequence_lengths=lengths.astype("int32"),
            rnn_mode=cell,
            direction="bidirectional" if directions == 2 else "unidirectional",
            time_major=time_major,
        )
        return tf.concat([tf.reshape(x, [-1]) for x in (y, h, c)[: 2 + (cell == "lstm")]], 0)

    return call, [
        tf.constant(normal(i, *shape, scale=0.4), dtype) for i, shape in enumerate(shapes)
    ]


def with_gradients(call, inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = call(*inputs)
    weights = tf.constant(normal(9, *y.shape), y.dtype)
    gradients = tape.gradient(y, inputs, weights, unconnected_gradients="zero")
    return [y, *gradients], weights


@pytest.mark.parametrize(("cell", "time_major"), [("lstm", True), ("lstm", False), ("gru", False)])
@pytest.mark.parametrize("threshold", [300, 2000], ids=["large input", "large reserve"])
def test_the_plan_equals_the_stock_kernel(cell, time_major, threshold):
    call, inputs = network(cell, time_major)
    with tf.device("/GPU:0"):
        expected, _ = with_gradients(call, inputs)
    with split_at(threshold) as events:
        got, _ = with_gradients(call, inputs)
    assert [event.op for event in events if "Cudnn" in event.op] == [
        "CudnnRNNV3",
        "CudnnRNNBackpropV3",
    ]
    for ours, stock in zip(got, expected, strict=True):
        assert_close(ours, stock, 2**-9)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("threshold", [None, 2000, 300])
def test_gradients_in_bfloat16(cell, threshold):
    """The stock kernel computes them from unwritten memory."""
    call, inputs = network(cell, time_major=True, dtype="bfloat16")
    with split_at(threshold):
        got, _ = with_gradients(call, inputs)
    with tf.device("/GPU:0"):
        wide = [tf.cast(x, "float32") for x in inputs]
        expected, _ = with_gradients(network(cell, time_major=True)[0], wide)
    for ours, right in zip(got, expected, strict=True):
        assert_close(tf.cast(ours, "float32"), right, 2**-4)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_an_lstm_layer_learns_in_mixed_bfloat16(library):
    def gradient(policy):
        weights = {
            f"{x}_initializer": library.initializers.GlorotUniform(1)
            for x in ("kernel", "recurrent")
        }
        layer = library.layers.LSTM(UNITS, dtype=policy, **weights)
        with soft_placement(), tf.GradientTape() as tape:
            y = layer(tf.constant(normal(0, BATCH, STEPS, INPUTS), "float32"), training=True)
        return tape.gradient(y, layer.trainable_variables[0])

    assert_close(gradient("mixed_bfloat16"), gradient("float32"), 2**-3)


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize(
    ("cell", "time_major", "dtype"),
    [("lstm", True, "float64"), ("gru", False, "float64"), ("lstm", False, "float16")],
)
def test_stretches_of_time_equal_the_whole(cell, time_major, dtype, directions):
    """A stretch has 64 steps. The sequences end in different ones."""
    call, inputs = network(cell, time_major, dtype, [3, 130, 64, 65, 129], directions)
    with tf.device("/GPU:0"):
        expected, _ = with_gradients(call, inputs)
    with split_at(64 * directions * LAYERS * UNITS):
        got, _ = with_gradients(call, inputs)
    for ours, stock in zip(got, expected, strict=True):
        assert_close(ours, stock, 2**-5 if dtype == "float16" else 2**-40)


def test_a_layer_takes_more_steps_than_cudnn():
    layer, x = keras.layers.LSTM(UNITS, return_state=True), normal(1, 2, 65536 + 3, 2)
    with soft_placement(), split_at(None) as events:
        _, *got = layer(tf.constant(x))
        _, *halfway = layer(tf.constant(x[:, :65535]))
        _, *expected = layer(tf.constant(x[:, 65535:]), initial_state=halfway)
    assert [event.op for event in events] == ["CudnnRNNV3"]
    for ours, right in zip(got, expected, strict=True):
        assert_close(ours, right, 2**-20)


@pytest.mark.parametrize("version", ["", "V2"])
def test_older_versions_take_an_empty_batch(version):
    x, state, weights = tf.zeros([STEPS, 0, INPUTS]), tf.zeros([1, 0, UNITS]), tf.ones([132])
    inputs = {"input": x, "input_h": state, "input_c": state, "params": weights}
    with tf.device("/GPU:0"):
        results = getattr(tf.raw_ops, f"CudnnRNN{version}")(**inputs)._asdict()
        gradients = getattr(tf.raw_ops, f"CudnnRNNBackprop{version}")(
            **inputs,
            **results,
            **{f"{name}_backprop": results[name] for name in ("output", "output_h", "output_c")},
        )
    assert results["output"].shape == (STEPS, 0, UNITS)
    assert [gradient.shape for gradient in gradients] == [x.shape for x in inputs.values()]
    np.testing.assert_array_equal(gradients.params_backprop, np.zeros(132))


@needs_no_gpu
@pytest.mark.parametrize("cell", GATES)
def test_the_simulators_gradients_are_the_slopes_of_its_results(cell):
    call, inputs = network(cell, True, "float64")
    with tf.device("/GPU:0"):
        (y, *gradients), weights = with_gradients(call, inputs)
        for i, gradient in enumerate(gradients):
            step = normal(20 + i, *gradient.shape).astype(float) * 1e-7
            moved = call(*inputs[:i], inputs[i] + step, *inputs[i + 1 :])
            slope = np.sum((moved - y).numpy() * weights.numpy())
            assert slope == pytest.approx(np.sum(gradient.numpy() * step), rel=1e-4, abs=1e-14)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_a_layer_takes_large_short_and_empty_batches(library, name):
    layer = getattr(library.layers, name)(UNITS, return_sequences=True)
    layer.build((None, STEPS, INPUTS))

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
        return y, *tape.gradient(y, [x, *layer.trainable_variables], tf.cos(y))

    spec = [tf.TensorSpec([None, STEPS, INPUTS])]
    dynamic, static = (tf.function(step, input_signature=x, autograph=False) for x in (spec, None))
    for on_gpu, batch in (dynamic, BATCH), (dynamic, 1), (dynamic, 0), (static, 0):
        x = tf.constant(normal(batch, batch, STEPS, INPUTS))
        with soft_placement():
            with split_at(300) as events:
                got = on_gpu(x)
            with tf.device("/CPU:0"):
                expected = step(x) if batch else [tf.zeros(y.shape) for y in got]
        assert ("CudnnRNNBackpropV3" in {event.op for event in events}) == (batch != 1)
        assert got[0].shape == (batch, STEPS, UNITS)
        for ours, right in zip(got, expected, strict=True):
            assert_close(ours, right, 2**-8)
