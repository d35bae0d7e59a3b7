"""Common layers, each at the largest batch that no plan cuts: stock hands it whole to a library."""

import itertools
import math
from collections.abc import Iterator, Sequence

from . import cudnn
from .bundle import Step

_MOST = 2**31 - 1
#: TensorFlow puts the channels last on an A100, but a model may have them first.
_LAYOUTS = (cudnn.HALF, True), (cudnn.BFLOAT16, True), (cudnn.FLOAT, True), (cudnn.FLOAT, False)
#: A sample with its channels first, the filters, and the stride.
_CONVOLUTIONS = [
    ([64, 56, 56], [64, 64, 3, 3], 1),
    ([3, 224, 224], [64, 3, 7, 7], 2),
    ([256, 56, 56], [128, 256, 1, 1], 2),
    ([96, 56, 56], [96, 1, 3, 3], 1),
    ([32, 32, 32, 32], [32, 32, 3, 3, 3], 1),
]
_IMAGE, _VOLUME = [64, 56, 56], [32, 32, 32, 32]
#: Of cudaDataType_t: float32, float16 and bfloat16.
_BLAS_TYPES = 0, 2, 14
_BIAS_AND_RELU = 6


def _batch(*samples: Sequence[int]) -> int:
    return _MOST // max(map(math.prod, samples))


def _convolutions(dtype: int, channels_last: bool) -> Iterator[Step]:
    for sample, filters, stride in _CONVOLUTIONS:
        result, axes = [filters[0], *(n // stride for n in sample[1:])], len(sample) - 1
        batch, padding = _batch(sample, result), [n // 2 for n in filters[2:]]
        shapes = {"dims": [batch, *sample], "filters": filters, "results": [batch, *result]}
        layout = {"dtype": dtype, "channels_last": channels_last}
        window = {"stride": [stride] * axes, "dilation": [1] * axes}
        window |= {"before": padding, "after": padding}
        for step in "forward", "input", "filter":
            yield {"kind": "convolve", **shapes, **layout, **window, "step": step}


def _poolings(dtype: int, channels_last: bool) -> Iterator[Step]:
    modes = cudnn.MAXIMUM, cudnn.AVERAGE
    for sample, mode, backward in itertools.product([_IMAGE, _VOLUME], modes, [False, True]):
        axes = len(sample) - 1
        shapes = {"dims": [_batch(sample), *sample], "pooled": [n // 2 for n in sample[1:]]}
        window = {"window": [2] * axes, "stride": [2] * axes, "padding": [0] * axes}
        form = {"dtype": dtype, "channels_last": channels_last, "mode": mode, "backward": backward}
        yield {"kind": "pool", **shapes, **window, **form}


def _batch_norms(dtype: int, channels_last: bool) -> Iterator[Step]:
    layout = {"dims": [_batch(_IMAGE), *_IMAGE], "dtype": dtype, "channels_last": channels_last}
    steps = [(cudnn.SPATIAL, step) for step in ("inference", "training", "backward")]
    if dtype == cudnn.HALF:
        steps += [(cudnn.PERSISTENT, step) for step in ("training", "backward")]
    for mode, step in steps:
        yield {"kind": "batch_norm", **layout, "mode": mode, "ops": cudnn.NORMALIZE, "step": step}


def _products(dtype: int) -> Iterator[Step]:
    """A dense layer, both of its gradients, and the scores of attention."""
    rows, types = _MOST // 1024, {"types": [dtype] * 3, "tf32": True}
    dense = {"sides": [1024, rows, 1024], "strides": [1024] * 3, "batch": 1}
    forms: list[Step] = [
        dense | {"operations": [0, 0]},
        dense | {"operations": [0, 0], "epilogue": _BIAS_AND_RELU},
        dense | {"operations": [1, 0]},
        dense | {"operations": [0, 1], "sides": [1024, 1024, rows]},
        {"sides": [512, 512, 64], "strides": [64, 64, 512], "batch": 8191, "operations": [1, 0]},
    ]
    return ({"kind": "product", **form, **types} for form in forms)


def _calls() -> Iterator[Step]:
    for calls, layout in itertools.product([_convolutions, _poolings, _batch_norms], _LAYOUTS):
        yield from calls(*layout)
    for backward in False, True:
        image = {"dims": [_batch(_IMAGE), *_IMAGE], "dtype": cudnn.FLOAT}
        yield {"kind": "lrn", **image, "window": 5, "backward": backward}
    for dtype in _BLAS_TYPES:
        yield from _products(dtype)


CALLS = list(_calls())
