"""The TensorFlow calls whose kernels are counted. Each takes the size of its largest tensor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

raw = tf.raw_ops


@dataclass(frozen=True)
class Case:
    #: Of one sample of each large input. The first size of each is the batch.
    samples: list[tuple[int, ...]]
    call: Callable[..., Any]
    #: How many times larger than its first input the largest tensor is.
    growth: float = 1
    dtype: Any = tf.half
    is_aligned: bool = True
    #: Indices for the call's last argument, made from the batch.
    indices: Callable[[int], Any] | None = None
    #: Whether the stock kernel counts in 64 bits, so that it can be run at our size.
    stock_is_wide: bool = False

    def inputs(self, elements: int) -> list[Any]:
        """Their memory is never written, so the host holds none of it."""
        batch = int(elements / self.growth) // math.prod(self.samples[0])
        tensors = [raw.Empty(shape=[batch, *x], dtype=self.dtype) for x in self.samples]
        return tensors + ([tf.identity(self.indices(batch))] if self.indices else [])


def _shuffled(count: int) -> Any:
    return np.random.default_rng(0).permutation(count).astype(np.int32)


def _upsample(x: Any) -> Any:
    return raw.ResizeNearestNeighbor(images=x, size=[2 * x.shape[1], 2 * x.shape[2]])


def _nearest_gradient(x: Any) -> Any:
    return raw.ResizeNearestNeighborGrad(grads=x, size=[x.shape[1] // 2, x.shape[2] // 2])


def _bilinear_gradient(x: Any) -> Any:
    original = raw.Empty(
        shape=[x.shape[0], x.shape[1] // 2, x.shape[2] // 2, x.shape[3]], dtype=x.dtype
    )
    return raw.ResizeBilinearGrad(grads=x, original_image=original, half_pixel_centers=True)


def _batch_norm(x: Any) -> Any:
    scale = raw.Empty(shape=x.shape[-1:], dtype=tf.float32)
    return tf.compat.v1.nn.fused_batch_norm(x, scale, scale)[0]


def _patches(x: Any) -> Any:
    return tf.image.extract_patches(x, [1, 16, 16, 1], [1, 16, 16, 1], [1] * 4, "VALID")


def _add_rows(x: Any, rows: Any) -> Any:
    return raw.InplaceAdd(x=x, i=rows, v=x)


def _odd(samples: list[tuple[int, ...]], call: Callable[..., Any], **others: Any) -> Case:
    return Case(samples, call, is_aligned=False, **others)


def _to_planes(x: Any) -> Any:
    return tf.transpose(x, [0, 3, 1, 2])


_MARGINS = [[0, 0], [1, 1], [1, 1], [0, 0]]

CASES = {
    "Transpose a matrix": Case([(65536,)], tf.transpose),
    "NHWC to NCHW": Case([(64, 64, 64)], _to_planes),
    "Swap attention heads": Case([(128, 16, 64)], lambda x: tf.transpose(x, [0, 2, 1, 3])),
    "Tile": Case([(1, 1024)], lambda x: tf.tile(x, [1, 16, 1]), 16, stock_is_wide=True),
    "BroadcastTo": Case(
        [(1, 1024)], lambda x: tf.broadcast_to(x, [len(x), 16, 1024]), 16, stock_is_wide=True
    ),
    "Pad": Case([(62, 62, 64)], lambda x: tf.pad(x, _MARGINS), (64 / 62) ** 2, stock_is_wide=True),
    "Slice": Case([(64, 64, 64)], lambda x: x[:, 1:-1, 1:-1], stock_is_wide=True),
    "Concat": Case([(1024,)] * 2, lambda *x: tf.concat(x, 1), 2),
    "Upsample": Case([(32, 32, 64)], _upsample, 4),
    "Its gradient": Case([(64, 64, 64)], _nearest_gradient),
    "Bilinear gradient": Case([(64, 64, 64)], _bilinear_gradient, dtype=tf.float32),
    "Sum all": Case([(65536,)], tf.reduce_sum),
    "Sum each row": Case([(4096,)], lambda x: tf.reduce_sum(x, 1)),
    "Sum each column": Case([(64,)], lambda x: tf.reduce_sum(x, 0)),
    "Batch norm": Case([(64, 64, 64)], _batch_norm),
    "Gather rows": Case([(1024,)], lambda x, i: raw.Gather(params=x, indices=i), indices=_shuffled),
    "Add to rows": Case([(1024,)], _add_rows, indices=_shuffled),
    "Set rows": Case([(1024,)], lambda x, i: raw.InplaceUpdate(x=x, i=i, v=x), indices=_shuffled),
    "OneHot": Case(
        [(1,)],
        lambda _, i: tf.one_hot(i, 1024, dtype=tf.half),
        1024,
        indices=lambda n: _shuffled(n) % 1024,
        stock_is_wide=True,
    ),
    "Patches": Case([(224, 224, 8)], _patches, stock_is_wide=True),
    "Band": Case([(1024, 1024)], lambda x: tf.linalg.band_part(x, -1, 0)),
    "Range": Case(
        [(1024,)], lambda x: tf.range(0.0, 1.0 * x.shape.num_elements(), 1.0), dtype=tf.float32
    ),
    "Transpose 50,257 columns": _odd([(50257,)], tf.transpose),
    "NHWC to NCHW, 3 channels": _odd([(224, 224, 3)], _to_planes),
    "NCHW to NHWC, 3 channels": _odd([(3, 224, 224)], lambda x: tf.transpose(x, [0, 2, 3, 1])),
    "Pad, 3 channels": _odd([(222, 222, 3)], lambda x: tf.pad(x, _MARGINS), growth=1.02),
    "Upsample, 3 channels": _odd([(112, 112, 3)], _upsample, growth=4),
    "Its gradient, 3 channels": _odd([(224, 224, 3)], _nearest_gradient),
    "Upsample 111 columns, 3 channels": _odd([(111, 111, 3)], _upsample, growth=4),
    "Its gradient, 111 columns": _odd([(222, 222, 3)], _nearest_gradient),
    "Sum each row of 50,257": _odd([(50257,)], lambda x: tf.reduce_sum(x, 1)),
    "Sum each of 50,257 columns": _odd([(50257,)], lambda x: tf.reduce_sum(x, 0)),
    "Sum each of 3 columns": _odd([(1024, 3)], lambda x: tf.reduce_sum(x, [0, 1])),
    "Batch norm, 3 channels": _odd([(224, 224, 3)], _batch_norm),
    "Gather rows of 50,257": _odd(
        [(50257,)], lambda x, i: raw.Gather(params=x, indices=i), indices=_shuffled
    ),
    "Set rows of 50,257": _odd(
        [(50257,)], lambda x, i: raw.InplaceUpdate(x=x, i=i, v=x), indices=_shuffled
    ),
}
