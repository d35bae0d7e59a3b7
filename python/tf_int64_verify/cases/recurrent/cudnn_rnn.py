"""cuDNN's recurrent networks, on long inputs and with few units."""

from functools import partial
from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker, Output, Problem
from ...registry import hook_case

_STEPS, _UNITS = 6, 2


class _Lstm:
    """One layer. Its sequences are of several lengths."""

    def __init__(self, time_major: bool, make: Maker) -> None:
        self.time_major, self.width = time_major, make.pick(4000, 40)
        self.batch = make.count(_STEPS, self.width)
        self.x = make.tensor(*self.shape(_STEPS, self.width), scale=1 / 8)
        self.h, self.c = (make.tensor(*self.shape(1, _UNITS), scale=1 / 8) for _ in range(2))
        count = 4 * _UNITS * (self.width + _UNITS + 2)
        self.weights = make.tensor(count, scale=1 / make.pick(256, 32))
        self.lengths = _STEPS - np.arange(self.batch) % 3
        self.arguments: dict[str, Any] = {"input": self.x, "input_h": self.h, "input_c": self.c}
        self.arguments["params"] = self.weights
        self.arguments |= {
            "sequence_lengths": Given(self.lengths, "int32"),
            "time_major": time_major,
        }

    def order(self, step: Any, sample: Any) -> tuple[Any, Any]:
        return (step, sample) if self.time_major else (sample, step)

    def shape(self, steps: int, width: int) -> tuple[int, ...]:
        return (*self.order(steps, self.batch), width)

    def rows(self, x: Pattern, samples: Array) -> Array:
        """These samples of a tensor, as [steps, samples, width]."""
        steps = np.arange(self.order(*x.shape[:2])[0])[:, None, None]
        return x.at(*self.order(steps, samples[:, None]), np.arange(x.shape[2]))

    def on_cpu(self, index: tuple[Array, ...], dy: Pattern | None) -> Array:
        """The output at `index` or, given the output's gradient, the input's."""
        import tensorflow as tf

        step, sample = self.order(*index[:2])
        samples, place = np.unique(sample, return_inverse=True)
        ends = 4 * _UNITS * np.cumsum([self.width, _UNITS])
        *matrices, biases = np.split(self.weights.at(np.arange(self.weights.size)), ends)
        of_x, of_h = (matrix.reshape(4 * _UNITS, -1).T for matrix in matrices)
        with tf.device("/CPU:0"), tf.GradientTape() as tape:
            tape.watch(x := tf.constant(self.rows(self.x, samples)))
            h, c = (tf.constant(self.rows(state, samples)[0]) for state in (self.h, self.c))
            outputs = []
            for t in range(_STEPS):
                i, f, g, o = tf.split(x[t] @ of_x + h @ of_h + biases.reshape(2, -1).sum(0), 4, 1)
                c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
                h = tf.sigmoid(o) * tf.tanh(c)
                outputs.append(h * (t < self.lengths[samples, None]))
            y = tf.stack(outputs)
        with tf.device("/CPU:0"):
            result = y if dy is None else tape.gradient(y, x, tf.constant(self.rows(dy, samples)))
        return np.asarray(result.numpy()[step, place, index[2]])


def _forward(time_major: bool, make: Maker) -> Problem:
    lstm = _Lstm(time_major, make)
    return Problem(
        lstm.arguments,
        lstm.shape(_STEPS, _UNITS),
        lambda *index: lstm.on_cpu(index, None),
        reaches=lambda i, j, _: (i, j, 0 * i),
        inexact=True,
    )


def _backward(time_major: bool, make: Maker) -> Problem:
    lstm = _Lstm(time_major, make)
    dy, none = make.tensor(*lstm.shape(_STEPS, _UNITS)), Given(np.zeros(lstm.h.shape), make.dtype)
    results = ["output", "output_h", "output_c", "reserve_space", "host_reserved"]
    arguments = {name: Output("CudnnRNNV3", lstm.arguments, i) for i, name in enumerate(results)}
    gradients = {"output_backprop": dy, "output_h_backprop": none, "output_c_backprop": none}
    return Problem(
        lstm.arguments | arguments | gradients,
        lstm.x.shape,
        lambda *index: lstm.on_cpu(index, dy),
        inexact=True,
    )


for _variant, _time_major in {"batch-major": False, "time-major": True}.items():
    hook_case("CudnnRNNV3", _variant)(partial(_forward, _time_major))
    hook_case("CudnnRNNBackpropV3", _variant)(partial(_backward, _time_major))
