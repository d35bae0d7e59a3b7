"""A length or a position beyond int32, given as a Python number, is never wrapped."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from installed_keras import KERAS_3

N = 2**32 + 8  # In int32 it is 8, for which each of these calls gives a result.
ONE, SEED = [1.0], [1, 2]

REFUSED = {
    "range": lambda n: tf.range(n, dtype=tf.int32),
    "linspace": lambda n: tf.linspace(0.0, 1.0, n),
    "repeat": lambda n: tf.repeat(ONE, n),
    "hann_window": tf.signal.hann_window,
    "kaiser_window": tf.signal.kaiser_window,
    "mel": lambda n: tf.signal.linear_to_mel_weight_matrix(2, n)[:, 0],
    "bincount": lambda n: tf.math.bincount([1], minlength=n),
    "histogram": lambda n: tf.histogram_fixed_width(ONE, [0.0, 2.0], n),
    "resize": lambda n: tf.image.resize(tf.ones([2, 2, 1]), np.array([1, n])),
    "diag": lambda n: tf.linalg.diag(ONE, num_cols=n),
    "top_k": lambda n: tf.math.top_k(tf.ones([9]), n).values,
    "gamma": lambda n: tf.random.gamma([n], 1.0),
    "poisson": lambda n: tf.random.poisson([n], 1.0),
    "categorical": lambda n: tf.random.categorical([ONE], n),
    "stateless_categorical": lambda n: tf.random.stateless_categorical([ONE], n, SEED),
    **{
        name: lambda n, name=name: getattr(tf.sparse, name)(ONE, [0], [0], n)
        for name in ("segment_sum", "segment_mean", "segment_sqrt_n")
    },
    "numpy.full": lambda n: tnp.full([n], 1.0),
    "numpy.tile": lambda n: tnp.tile(ONE, n),
    "numpy.pad": lambda n: tnp.pad(ONE, [[0, n]], "constant")[1:],
    "numpy.geomspace": lambda n: tnp.geomspace(1.0, 2.0, n),
}
_OF_KERAS = {
    "arange": lambda n: KERAS_3.ops.arange(n),
    "pad": lambda n: KERAS_3.ops.pad(ONE, [[0, n]])[1:],
    "blackman": lambda n: KERAS_3.ops.blackman(n),
    "hamming": lambda n: KERAS_3.ops.hamming(n),
    "hanning": lambda n: KERAS_3.ops.hanning(n),
    "kaiser": lambda n: KERAS_3.ops.kaiser(n, 2.0),
}
if KERAS_3:
    REFUSED |= {f"keras.{x}": call for x, call in _OF_KERAS.items() if hasattr(KERAS_3.ops, x)}


@pytest.mark.parametrize("name", REFUSED)
def test_a_length_that_must_be_int32_raises(name):
    with tf.device("/CPU:0"):
        assert tf.size(REFUSED[name](8)) == 8
        for call in REFUSED[name], tf.function(REFUSED[name], autograph=False):
            with pytest.raises(tf.errors.InvalidArgumentError, match="is 4,294,967,304, which"):
                call(N)


@pytest.mark.parametrize("kind", ["sum", "prod", "min", "max"])
def test_an_eager_call_with_that_many_segments(kind):
    reduce = getattr(tf.math, f"unsorted_segment_{kind}")
    with tf.device("/CPU:0"):
        assert reduce(tf.zeros([1, 0]), [0], N).shape == [N, 0]


@pytest.mark.parametrize("mode", [lambda call: call, tf.function], ids=["eager", "function"])
def test_a_slice_of_a_long_axis(mode):
    rows = mode(lambda x, first, count: tf.shape(tf.slice(x, [first, 0], [count, 0]), tf.int64)[0])
    with tf.device("/CPU:0"):
        x = tf.zeros([N + 99, 0])
        assert [rows(x, 0, N), rows(x, N, -1)] == [N, 99]
