"""Makes and checks real-size tensors. As a script, it makes the calls that its input names."""

import gc
import math
import pkgutil
import sys

import numpy as np
import tensorflow as tf

from tf_int64 import _dlpack
from tf_int64_verify import check, device
from tf_int64_verify.data import Pattern, encode
from tf_int64_verify.problem import Problem


def marked(shape, dtype, places=None, values=None):
    """A tensor, its marks' coordinates and their values. Marks straddle each end and 2^31."""
    size, random = math.prod(shape), np.random.default_rng(0)
    if places is None:
        edges = np.arange(2**31, size, 2**31)
        places = np.unique([0, size - 1, *edges, *edges - 1, *random.integers(size, size=200)])
    values = random.integers(1, 9, len(places)) if values is None else np.asarray(values)
    x = _dlpack.tensorflow_empty(shape, tf.as_dtype(dtype))
    start, stored = _dlpack.view(x).address, encode(values, dtype)
    device.fill_at(start, size * stored.itemsize, 0)
    for i, place in enumerate(places):
        device.upload(start + int(place) * stored.itemsize, stored[i : i + 1])
    return x, np.unravel_index(np.array(places, np.int64), shape), values


def patterned(shape, dtype, seed=1):
    x, pattern = _dlpack.tensorflow_empty(shape, tf.as_dtype(dtype)), Pattern(shape, dtype, seed)
    device.write(x, pattern, dtype)
    return x, pattern


def read(x, coordinates):
    return device.read(x, np.ravel_multi_index(coordinates, x.shape), x.dtype.name)


def agrees(result, shape, oracle, inexact=False):
    problem = Problem({}, shape, oracle, inexact=inexact)
    assert check.find_error(problem, result, [], result.dtype.name) is None


def holds_only(x, coordinates, values, rtol=0):
    """`x` has these positive values, and they make up its sum."""
    np.testing.assert_allclose(read(x, coordinates), values, rtol=rtol)
    np.testing.assert_allclose(float(tf.reduce_sum(x)), np.sum(values), rtol=2**-9)


def gradient(call, x, dynamic=False):
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return y, tape.gradient(y, x)

    spec = tf.TensorSpec([None, *x.shape[1:]] if dynamic else x.shape, x.dtype)
    return tf.function(run, input_signature=[spec], autograph=False)(x)


if __name__ == "__main__":
    for name in sys.stdin:
        call = pkgutil.resolve_name(name.strip())
        print("starting", flush=True)
        with tf.device("/GPU:0"):
            call()
        gc.collect()
        print("right", flush=True)
