"""The small computations with which the doctor tries a GPU. Each has inputs that count as large."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

#: More elements than this are to take the paths of a large tensor.
THRESHOLD = 1000

_IMAGES, _FILTER = (64, 4, 4, 2), (3, 3, 2, 2)
# cuDNN may choose a transform, which rounds even where the sums are of small whole numbers.
_TOLERANCE = 0.05


def _whole_numbers(shape: tuple[int, ...]) -> Any:
    return tf.constant(np.random.default_rng(0).integers(-2, 3, shape), tf.float32)


def _roll_and_sum() -> Any:
    return tf.reduce_sum(tf.roll(_whole_numbers(_IMAGES), 1, axis=1), axis=0)


def _convolve() -> Any:
    return tf.nn.conv2d(_whole_numbers(_IMAGES), _whole_numbers(_FILTER), 1, "SAME")


@dataclass(frozen=True)
class Trial:
    name: str
    compute: Callable[[], Any]
    #: The ops that the hook must see.
    large_ops: frozenset[str]

    def fault(self, gpu: str, hook: Any) -> str | None:
        """What goes wrong on that device, if anything does."""
        with tf.device("/CPU:0"):
            expected = self.compute().numpy()
        if hook:
            hook.start_trace()
        try:
            with tf.device(gpu):
                result = self.compute().numpy()
        except tf.errors.OpError as error:
            return f"raised {type(error).__name__}: {' '.join(error.message.split())[:300]}"
        if not np.allclose(result, expected, rtol=0, atol=_TOLERANCE):
            return "returned wrong values"
        if hook and not self.large_ops <= {event.op for event in hook.take_trace()}:
            return "did not run in pieces"
        return None


TRIALS = (
    Trial("op", _roll_and_sum, frozenset({"Roll", "Sum"})),
    Trial("convolution", _convolve, frozenset({"Conv2D"})),
)
