"""`python each_library.py [NAME...]` compares one call of each kind on a GPU with the CPU's.

It needs only TensorFlow, of any release, and prints each name as it passes.
"""

import sys

import numpy as np
import tensorflow as tf

_random = np.random.default_rng(0)


def real(*shape):
    return _random.normal(size=shape).astype(np.float32)


def with_gradients(forward):
    def call(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = forward(*inputs)
        weights = np.random.default_rng(1).integers(-2, 3, y.shape)
        return y, tape.gradient(y, inputs, tf.constant(weights, y.dtype))

    return call


def compare(call, inputs, reference=None):
    with tf.device("/CPU:0"):
        expected = (reference or call)(*map(tf.constant, inputs))
    with tf.device("/GPU:0"):
        got = call(*map(tf.constant, inputs))
    for one, other in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        assert "GPU" in one.device
        np.testing.assert_allclose(one, other, atol=2**-8 * np.abs(other).max())  # For TF32.


def batch_norm(x, scale, offset):
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset)[0]


def convolution(x, filters):
    return tf.nn.conv2d(x, filters, 1, "SAME")


images, channels = real(3, 9, 8, 4), real(4)
CALLS = {
    "elementwise": (lambda x, y: tf.exp(x) * tf.tanh(y) + x, real(41, 23), real(41, 23)),
    "reduction": (lambda x: tf.reduce_sum(x, 0) + tf.reduce_max(x), real(70, 90)),
    "sort": (lambda x: tf.math.top_k(x, 3000).values, real(2, 3000)),  # CUB, tuned by the PTX.
    "product": (with_gradients(tf.matmul), real(9, 40), real(40, 7)),
    "batched-product": (with_gradients(tf.matmul), real(3, 4, 5), real(3, 5, 6)),
    "convolution": (with_gradients(convolution), images, real(3, 3, 4, 6)),
    "fused-convolution": (
        lambda x, filters, bias: tf.nn.relu(tf.nn.bias_add(convolution(x, filters), bias)),
        images,
        real(3, 3, 4, 4),
        channels,
    ),
    "pooling": (with_gradients(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME")), images),
    "batch-norm": (with_gradients(batch_norm), images, channels, channels),
}


def eager(name):
    call, *inputs = CALLS[name]
    compare(call, inputs)


def compiled(name):
    call, *inputs = CALLS[name]
    function = tf.function(call, jit_compile=True, autograph=False)
    for scale in 1, 2, 3, 4:  # XLA makes a CUDA graph only after some runs, and then updates it.
        compare(function, [scale * x for x in inputs], call)


def lstm(lengths):
    steps, batch, width, units = 5, 3, 6, 4

    def by_cudnn(x, h, c, kernel, recurrent, bias):
        weights = tf.concat([tf.reshape(kernel, [-1]), tf.reshape(recurrent, [-1]), bias, bias], 0)
        states = {"input": x, "input_h": h[None], "input_c": c[None], "params": weights}
        if lengths:
            return tf.raw_ops.CudnnRNNV3(**states, sequence_lengths=lengths)[0]
        return tf.raw_ops.CudnnRNN(**states)[0]

    def by_steps(x, h, c, kernel, recurrent, bias):
        outputs = []
        for step in range(steps):
            gates = x[step] @ tf.transpose(kernel) + h @ tf.transpose(recurrent) + 2 * bias
            enter, keep, candidate, emit = tf.split(gates, 4, 1)
            c = tf.sigmoid(keep) * c + tf.sigmoid(enter) * tf.tanh(candidate)
            h = tf.sigmoid(emit) * tf.tanh(c)
            outputs.append(h * (step < np.array(lengths or [steps] * batch))[:, None])
        return tf.stack(outputs)

    inputs = [real(steps, batch, width), real(batch, units), real(batch, units)]
    inputs += [real(4 * units, width), real(4 * units, units), real(4 * units)]
    compare(with_gradients(by_cudnn), inputs, with_gradients(by_steps))


def two_gpus():
    strategy = tf.distribute.MirroredStrategy(
        ["/GPU:0", "/GPU:1"], tf.distribute.ReductionToOneDevice()
    )
    start, batches = real(5, 3), real(2, 4, 5)
    with strategy.scope():
        weights = tf.Variable(start, aggregation=tf.VariableAggregation.SUM)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.nn.l2_loss(x @ weights)
        weights.assign_sub(tape.gradient(loss, weights))

    shares = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(batches[replica.replica_id_in_sync_group])
    )
    tf.function(lambda x: strategy.run(step, (x,)), autograph=False)(shares)
    expected = start - sum(x.T @ x @ start for x in batches)
    first, second = strategy.experimental_local_results(weights)
    assert first.device != second.device
    for copy in first, second:
        np.testing.assert_allclose(copy.numpy(), expected, atol=2**-8 * np.abs(expected).max())


CHECKS = {
    **{name: (eager, name) for name in CALLS},
    "two-gpus": (two_gpus,),
    "lstm": (lstm, None),
    "ragged-lstm": (lstm, [5, 2, 4]),
    **{f"xla-{name}": (compiled, name) for name in CALLS if name != "sort"},
}

if tf.sysconfig.get_build_info().get("cudnn_version") != "8":
    del CHECKS["lstm"]  # cuDNN 9 needs the lengths.

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        check, *arguments = CHECKS[name]
        check(*arguments)
        print(name, flush=True)
