"""Runs one step of the GAN on repeated samples. As a module, it is the demo's child process."""

import argparse
import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tf_int64 import _activation, _overlay

from .gan import FEATURES, NOISE, Gan
from .outcome import CONTROL_PIECES, DISTINCT, SAMPLE_ELEMENTS, Outcome

# Where rounding to float16 moves a LeakyReLU's input across 0, its gradient changes fivefold. With
# offsets of 0 that alone is a 4% error, which would hide a lost piece. So the layer before each one
# starts with half of its channels this far above 0, about four deviations, and half below.
_OFFSETS = {
    "generator/norm_1": 4.0,
    "generator/norm_2": 4.0,
    "discriminator/conv_1": 0.8,
    "discriminator/conv_2": 2.0,
}


def _draw(random: np.random.Generator, layer: str, variable: Any, is_offset: bool) -> Any:
    if is_offset:
        return np.resize([1, -1], variable.shape).astype(np.float32) * _OFFSETS.get(layer, 0)
    if len(variable.shape) == 1:
        return np.ones(variable.shape, np.float32)
    *taps, inputs, outputs = variable.shape
    bound = np.sqrt(6 / (np.prod(taps) * (inputs + outputs)))  # Glorot's, as in Keras.
    return random.uniform(-bound, bound, variable.shape).astype(np.float32)


def _in_less_memory(step: Any) -> Any:
    """`step`, with each convolution's filter gradient before its input gradient.

    The images are then freed before their gradient is allocated, so that the step holds one tensor
    of the largest size at a time. TensorFlow's own order holds two.
    """

    def ordered(*inputs: Any) -> Any:
        results = step.python_function(*inputs)
        ops = tf.compat.v1.get_default_graph().get_operations()
        # Both take the gradient of the convolution's result as their third input.
        of_filters = {op.inputs[2].ref(): op for op in ops if op.type == "Conv2DBackpropFilter"}
        for op in ops:
            if op.type == "Conv2DBackpropInput" and op.inputs[2].ref() in of_filters:
                op._add_control_input(of_filters[op.inputs[2].ref()])
        return results

    return tf.function(ordered)


def run_step(keras_version: int, policy: str, batch: int, start: Outcome | None = None) -> Outcome:
    """One step without dropout, from the weights that `start` began with, or from seeded ones."""
    gan = Gan(keras_version, policy, dropout=0)
    layers, variables = zip(*gan.variables(), strict=True)
    random = np.random.default_rng(0)
    noise = random.standard_normal((DISTINCT, NOISE), np.float32)
    real = random.uniform(-1, 1, (DISTINCT, FEATURES)).astype(np.float32)
    order = random.permutation(batch) % DISTINCT
    for i, variable in enumerate(variables):
        is_offset = i > 0 and layers[i - 1] == layers[i]
        variable.assign(start.before[i] if start else _draw(random, layers[i], variable, is_offset))
    before = [variable.numpy() for variable in variables]
    losses, gradients = _in_less_memory(gan.step)(
        tf.constant(noise[order]), tf.constant(real[order])
    )
    after = [variable.numpy() for variable in variables]
    return Outcome(np.array(losses), list(layers), before, [g.numpy() for g in gradients], after)


@contextlib.contextmanager
def _progress() -> Iterator[None]:
    """Prints each large op as it is queued, and a sign of life in between."""
    started, done = time.monotonic(), threading.Event()

    def large_ops() -> list[str]:
        hook = _activation.hook()
        events = hook.take_trace() if hook else []
        return [f"{event.op} above the limit ({event.kind})" for event in events]

    def watch() -> None:
        printed, finished = started, False
        while not finished:
            finished = done.wait(0.5)
            now = time.monotonic()
            for line in large_ops() or ["running"] * (now - printed > 15):
                print(f"  {now - started:4.0f} s  {line}", flush=True)
                printed = now

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _drop_a_piece() -> None:
    """Leaves the first piece of the batch out of a convolution's filter gradient."""
    if (hook := _activation.hook()) and not _overlay.uses_patches():
        hook.drop_first_piece("Conv2DBackpropFilter")
        return
    # The patched kernels have no such switch, so they are handed a gradient without that piece.
    from tensorflow.python.ops import gen_nn_ops

    whole = gen_nn_ops.conv2d_backprop_filter

    def without_piece(x: Any, sizes: Any, gradient: Any, **attributes: Any) -> Any:
        if x.shape[1:].num_elements() == SAMPLE_ELEMENTS:
            kept = tf.range(x.shape[0]) >= x.shape[0] // CONTROL_PIECES
            gradient *= tf.cast(kept, gradient.dtype)[:, None, None, None]
        return whole(x, sizes, gradient, **attributes)

    gen_nn_ops.conv2d_backprop_filter = without_piece


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=Path)
    parser.add_argument("--keras", type=int, required=True)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--like", type=Path, help="the oracle's step; without it, be the oracle")
    parser.add_argument("--drop", action="store_true", help="leave out a filter gradient's piece")
    options = parser.parse_args()
    if options.like is None:
        tf.config.set_visible_devices([], "GPU")
        run_step(options.keras, "float32", options.batch).save(options.out)
        return
    if not tf.config.list_physical_devices("GPU"):
        raise SystemExit('TensorFlow sees no GPU: pip install "tensorflow[and-cuda]"')
    if hook := _activation.hook():
        hook.start_trace()
    if options.drop:
        _drop_a_piece()
    with _progress():
        outcome = run_step(
            options.keras, "mixed_float16", options.batch, Outcome.load(options.like)
        )
    outcome.save(options.out)


if __name__ == "__main__":
    main()
