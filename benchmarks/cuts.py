"""A child process: a cut op's rate per element, over stock's at a quarter of the size."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import switch
from .timing import compare, emit, timer

#: Each takes float16 of [batch, 32, 32, 64], and a filter of [3, 3, 64, 64].
OPS: dict[str, Callable[[Any, Any], Any]] = {
    "Relu": lambda x, _: tf.nn.relu(x),
    "Mul": lambda x, _: x * x,
    "Mul by a row": lambda x, weights: x * weights[0, 0, 0],
    "BiasAdd": lambda x, weights: tf.nn.bias_add(x, weights[0, 0, 0]),
    "Softmax": lambda x, _: tf.nn.softmax(x),
    "MatMul": lambda x, weights: tf.reshape(x, [-1, 64]) @ weights[0, 0],
    "MaxPool": lambda x, _: tf.nn.max_pool2d(x, 2, 2, "VALID"),
    "Conv2D": lambda x, weights: tf.nn.conv2d(x, weights, 1, "SAME"),
}

#: Each has a function that makes its input of a size, and its call. Stock's size is 1/64 of ours,
#: since its FFT has too little workspace for a quarter.
OF_LIBRARIES: dict[str, tuple[Callable[[int], Any], Callable[[Any], Any]]] = {
    "RFFT": (lambda n: tf.ones([n // 512, 512]), tf.signal.rfft),
    "Cholesky": (lambda n: tf.eye(32, batch_shape=[n // 1024]), tf.linalg.cholesky),
    "Unique": (lambda n: tf.reshape(tf.ones([n // 512, 512], tf.int8), [-1]), tf.unique),
}


def operands(elements: int) -> tuple[Any, Any, Any]:
    """An input of this size, one of a quarter of it, and the filter."""
    large, quarter = (tf.ones([n // 2**16, 32, 32, 64], tf.half) for n in (elements, elements // 4))
    return large, quarter, tf.ones([3, 3, 64, 64], tf.half)


def main(rounds: int, elements: int) -> None:
    large, quarter, weights = operands(elements)
    for name, op in OPS.items():
        ours, stock = (
            timer(functools.partial(op, x, weights), tf.test.experimental.sync_devices)
            for x in (large, quarter)
        )
        emit(name, compare(switch.on_stock(stock), ours, rounds, scale=4))
    del large, quarter, ours, stock
    for name, (make, call) in OF_LIBRARIES.items():
        ours, stock = (
            timer(functools.partial(call, make(n)), tf.test.experimental.sync_devices)
            for n in (elements, elements // 64)
        )
        emit(name, compare(switch.on_stock(stock), ours, rounds, scale=64))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
