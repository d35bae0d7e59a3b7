"""The calls that are recorded. Between them, those of `OURS` launch every kernel of ours."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tf_int64_verify.cases import CASES
from tf_int64_verify.cases.copies.transpose import transposed
from tf_int64_verify.cases.reductions.reduce import summed, sums_of
from tf_int64_verify.data import PERIOD, Array
from tf_int64_verify.problem import FLOATS, SIZES, Builder, Given, Maker, Problem
from tf_int64_verify.registry import Case

#: Stock TensorFlow gives wrong values for these above 2^31 elements, and raises nothing.
STOCK_WRONG = [
    *("Cast/int8", "Exp/map/float16", "L2Loss/bfloat16"),
    *("Mean/all/float16", "Pad/wide-int32/int8", "Relu/float16", "ReluGrad/float16"),
]
#: Of the sample of the patched kernels that the tests build.
PATCHED = ["MatrixBandPart/float16", "ResizeNearestNeighbor/float16", "Roll/long-axis/float16"]
#: The ops whose pieces cuDNN or cuBLAS computes.
OF_LIBRARIES = r"(?!Sparse|Tridiagonal).*(Conv|MatMul|Einsum|Pool|LRN|BatchNorm|CudnnRNN)"
#: This op goes on from sums that the host reads back. Its recording ends there, with the sums.
READS_BACK = "FusedBatchNormGradV3"
#: TensorFlow resizes only real numbers on a GPU, so bytes go through `tf_int64.ops`.
RESIZE_IN_OPS = "ops.resize_nearest"

_REALS = *FLOATS, "float64"
_WIDTHS = "bool", "float16", "float32", "float64"
_INTEGERS = "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64"
_ROWS = 40


def _transpose(sample: tuple[int, ...], make: Maker) -> Problem:
    return transposed(make.batch(*sample), [0, 2, 1, *range(3, len(sample) + 1)])


def _crop(width: int, make: Maker) -> Problem:
    x = make.batch(width + 1)
    arguments = {"input": x, "begin": [0, 1], "size": [-1, width]}
    return Problem(arguments, (x.shape[0], width), lambda i, j: x.at(i, j + 1))


def _rows(width: int, make: Maker) -> tuple[Any, Array]:
    table = make.batch(width, unsigned=make.dtype.startswith("u"))
    return table, make.rows(_ROWS, table.shape[0])


def _gather(width: int, make: Maker) -> Problem:
    table, rows = _rows(width, make)
    arguments = {"params": table, "indices": Given(rows, "int32")}
    return Problem(arguments, (_ROWS, width), lambda i, j: table.at(rows[i], j))


def _scatter(kept: int, width: int, make: Maker) -> Problem:
    """The rows keep `kept` times their old values."""
    table, rows = _rows(width, make)
    updates = make.tensor(_ROWS, width, unsigned=table.unsigned)

    def oracle(i: Array, j: Array) -> Array:
        at = np.searchsorted(rows, i)
        old = table.at(i, j)
        return np.asarray(np.where(rows[at] == i, kept * old + updates.at(at, j), old))

    if kept:
        arguments = {"input": table, "indices": Given(rows[:, None], "int32"), "updates": updates}
    else:
        arguments = {"x": table, "i": Given(rows, "int32"), "v": updates}
    return Problem(arguments, table.shape, oracle, probes=list(rows * width))


def _segment_maxima(make: Maker) -> Problem:
    """No scatter has a GPU kernel for int32. Each segment has one row."""
    data = make.batch(make.pick(2**16, 256))
    ids = np.arange(data.shape[0])[::-1]
    arguments = {"data": data, "segment_ids": Given(ids, "int32"), "num_segments": ids.size}
    return Problem(arguments, data.shape, lambda i, j: data.at(ids[i], j))


def _sum(width: int, axis: int, make: Maker) -> Problem:
    """Along the rows, or over three of them."""
    x = make.batch(3, width)
    return summed(x, [axis], sums_of(x, 3, width, 1) if axis == 1 else sums_of(x, 1, 1, width))


def _sum_of_planes(make: Maker) -> Problem:
    """Each result takes three short rows that lie apart."""
    x = make.batch(3, 2, 7)
    return summed(x, [1, 3], sums_of(x, 3, 2, 7))


def _repeat(make: Maker) -> Problem:
    width = 333
    x = make.tensor(make.count(width), 1)
    shape = x.shape[0], width
    return Problem({"input": x, "shape": list(shape)}, shape, lambda i, _: x.at(i, 0))


def _upsample(side: int, channels: int, make: Maker) -> Problem:
    x = make.tensor(make.count(2 * side, 2 * side, channels), side, side, channels)
    shape = (x.shape[0], 2 * side, 2 * side, channels)
    arguments = {"images": x, "size": [2 * side] * 2, "half_pixel_centers": True}
    return Problem(arguments, shape, lambda n, h, w, c: x.at(n, h // 2, w // 2, c))


def _gradient(is_linear: bool, side: int, channels: int, make: Maker) -> Problem:
    """Of upsampling by 2."""
    dy = make.batch(2 * side, 2 * side, channels, dtype="float32" if is_linear else None)
    shape = (dy.shape[0], side, side, channels)

    def weight(original: Array, step: int) -> Any:
        if not is_linear:
            return step in (0, 1)
        place = np.clip((2 * original + step + 0.5) / 2 - 0.5, 0, side - 1)
        return 1 - np.abs(place - original)

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        steps = [(i, j) for i in range(-1, 3) for j in range(-1, 3)]
        terms = [weight(h, i) * weight(w, j) * dy.at(n, 2 * h + i, 2 * w + j, c) for i, j in steps]
        return np.asarray(sum(terms))

    given = {"original_image": make.tensor(*shape)} if is_linear else {"size": [side, side]}
    return Problem({"grads": dy, "half_pixel_centers": True, **given}, shape, oracle, inexact=True)


def _batch_norm(layout: str, sample: tuple[int, ...], make: Maker) -> Problem:
    """In inference, with a deviation of 2."""
    x, axis = make.batch(*sample), layout.index("C")
    ramp = np.arange(1.0, x.shape[axis] + 1)
    vectors = {"scale": ramp, "offset": -ramp, "mean": ramp[::-1], "variance": 0 * ramp + 3.5}
    arguments: dict[str, Any] = {name: Given(v, "float32") for name, v in vectors.items()}
    arguments |= {"x": x, "epsilon": 0.5, "data_format": layout, "is_training": False}

    def oracle(*index: Array) -> Array:
        c = index[axis]
        return np.asarray(((x.at(*index) - ramp[::-1][c]) / 2 - 1) * ramp[c])

    return Problem(arguments, x.shape, oracle, inexact=True)


def _channel_sums(layout: str, sample: tuple[int, ...], make: Maker) -> Problem:
    """The first that batch norm's gradient reads back: each channel's sums of dy and of dy * x."""
    x, dy, axis = make.batch(*sample), make.batch(*sample), layout.index("C")
    channels, size = x.shape[axis], math.prod(sample)
    rounds, rest = divmod(x.shape[0], PERIOD)

    def oracle(which: Array, c: Array) -> Array:
        terms = np.stack([dy.period(), dy.period() * x.period()])
        starts = np.arange(rest) * size
        # PERIOD samples give each of their places every number once.
        sums = [terms[:, (starts + at) % PERIOD].sum(1) for at in range(size)]
        of_places = (np.array(sums) + rounds * terms.sum(1)).reshape(*sample, 2)
        of_channels = np.moveaxis(of_places, axis - 1, 0).reshape(channels, -1, 2).sum(1)
        return np.asarray(of_channels[c, which], float)

    zeros, ones = (Given(np.full(channels, value), "float32") for value in (0, 1))
    arguments = {"y_backprop": dy, "x": x, "scale": ones, "data_format": layout}
    arguments |= {"reserve_space_1": zeros, "reserve_space_2": ones, "reserve_space_3": zeros}
    return Problem(arguments, (2, channels), oracle, dtype="float32", inexact=True, copies=1)


def _diagonal_matrices(side: int, make: Maker) -> Problem:
    x = make.tensor(make.count(side, side), side)
    return Problem({"diagonal": x}, (*x.shape, side), lambda n, i, j: (i == j) * x.at(n, i))


def _diagonals(make: Maker) -> Problem:
    x = make.batch(33, 33)
    return Problem({"input": x}, x.shape[:2], lambda n, i: x.at(n, i, i))


def _range(make: Maker) -> Problem:
    """TensorFlow divides in the range's own type, so bfloat16 must hold the length."""
    count = SIZES[make.size] * 17 // 16
    delta = 1 if make.dtype == "int64" else 2.0**-10
    arguments = make.scalars(start=0, limit=count * delta, delta=delta)
    return Problem(arguments, (count,), lambda i: i * delta, inexact=make.dtype != "int64")


def _families() -> Iterator[tuple[str, str, Builder, tuple[str, ...] | list[str]]]:
    for sample in (
        (128, 256),
        (131, 129),
        (3, 1001),
        (35, 15),
        (35, 7),
        (1000, 8),
        (1000, 4),
        (1000, 2),
    ):
        yield "Transpose", "x".join(map(str, sample)), partial(_transpose, sample), _WIDTHS
    yield "Transpose", "rows", partial(_transpose, (32, 32, 8)), ["float16"]
    for width in 7, 8, 333:
        yield "Slice", f"{width} columns", partial(_crop, width), _WIDTHS
    yield "Transpose", "long rows", partial(_transpose, (3, 5, 64)), ["float16"]
    for width in 7, 64, 333:
        name = f"{width} columns"
        yield "Gather", name, partial(_gather, width), _WIDTHS
        yield "InplaceUpdate", name, partial(_scatter, 0, width), _WIDTHS
        yield "ScatterNdNonAliasingAdd", name, partial(_scatter, 1, width), [*_REALS, *_INTEGERS]
        for axis in 1, 2:
            yield "Sum", f"{name}, axis {axis}", partial(_sum, width, axis), _REALS
    yield "Sum", "planes", _sum_of_planes, _REALS
    yield "BroadcastTo", "a column", _repeat, _WIDTHS
    for side, channels in (2, 3), (45, 3), (8, 64):
        name = f"side {side}, {channels} channels"
        yield "ResizeNearestNeighbor", name, partial(_upsample, side, channels), _REALS
        yield RESIZE_IN_OPS, name, partial(_upsample, side, channels), ["int8"]
        for op, is_linear in ("ResizeNearestNeighborGrad", False), ("ResizeBilinearGrad", True):
            yield op, name, partial(_gradient, is_linear, side, channels), _REALS
    for layout, image in ("NHWC", (2, 2, 8)), ("NCHW", (3, 4, 4)), ("NCHW", (3, 3, 3)):
        name = f"{layout} {'x'.join(map(str, image))}"
        yield "FusedBatchNormV3", name, partial(_batch_norm, layout, image), FLOATS
        yield READS_BACK, name, partial(_channel_sums, layout, image), FLOATS
    for side in 32, 33:
        yield (
            "MatrixDiag",
            f"side {side}",
            partial(_diagonal_matrices, side),
            [*_WIDTHS, "complex128"],
        )
    yield "MatrixDiagPart", "side 33", _diagonals, [*_WIDTHS, "complex128"]
    yield "UnsortedSegmentMax", "reversed", _segment_maxima, ["int32"]
    yield "Range", "fine", _range, [*_REALS[1:], "int64"]


OURS = [
    Case(op, variant, dtype, build)
    for op, variant, build, dtypes in _families()
    for dtype in dtypes
]


def named(names: list[str]) -> list[Case]:
    by_name = {name: case for name, case in CASES.items() if isinstance(case, Case)}
    return [by_name[name] for name in names]
