"""An oracle for formulas that NumPy lacks: the op's CPU kernel, on just the checked elements."""

from typing import Any

import numpy as np

from .data import Array
from .problem import Given


def evaluate(
    op: str, dtype: str, variables: tuple[str, ...] = (), output: int = 0, **arguments: Any
) -> Array:
    """The op's output or, if it has `variables`, the first of those afterwards.

    Arrays become tensors of `dtype`, but float16 is computed in float32 and rounded at the end.
    """
    import tensorflow as tf

    wide = "float32" if dtype == "float16" else dtype
    with tf.device("/CPU:0"):
        given = {
            name: tf.constant(value.astype(wide)) if isinstance(value, np.ndarray) else value
            for name, value in arguments.items()
        }
        held = {name: tf.Variable(given[name]) for name in variables}
        result = getattr(tf.raw_ops, op)(**given | {k: v.handle for k, v in held.items()})
        values = (held[variables[0]] if held else tf.nest.flatten(result)[output]).numpy()
    with np.errstate(over="ignore"):
        rounded = values.astype(dtype) if values.dtype == wide else values
    return np.asarray(rounded, np.result_type(rounded, np.float64))


def key_and_counter(seed: list[int]) -> tuple[int, int]:
    """Philox's key and its 128-bit counter for a stateless op's seed."""
    import tensorflow as tf

    with tf.device("/CPU:0"):
        (key,), (low, high) = (
            x.numpy() for x in tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed)
        )
    return int(key), int(low) + (int(high) << 64)


def draw(op: str, key: int, counter: int, count: int, arguments: dict[str, Any]) -> Array:
    """`count` numbers from a stateless generator that takes a key and a counter."""
    import tensorflow as tf

    words = np.array([key, counter % 2**64, (counter >> 64) % 2**64], np.uint64)
    given = {
        k: v.values.astype(v.dtype) if isinstance(v, Given) else v for k, v in arguments.items()
    }
    with tf.device("/CPU:0"):
        drawn = getattr(tf.raw_ops, op)(
            shape=[count], key=words[:1], counter=words[1:], alg=1, **given
        )
    return np.asarray(drawn, np.float64)


def bucket_of(numbers: Array, buckets: int) -> Array:
    """The hash of each whole number's digits."""
    import tensorflow as tf

    with tf.device("/CPU:0"):
        digits = tf.as_string(numbers.astype(np.int64))
        return np.asarray(tf.strings.to_hash_bucket_fast(digits, buckets))
