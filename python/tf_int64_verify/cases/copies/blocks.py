"""Blocks of pixels that move to the batch or to the channels, and patches."""

from functools import partial

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu
from ...problem import Maker, Problem
from ...registry import case, fixed_case, hook_case


def _depth_to_space(layout: str, make: Maker) -> Problem:
    side = make.pick(100, 5)
    arguments = {"block_size": 2, "data_format": layout}
    if layout == "NCHW":
        x = make.batch(12, side, side)
        return Problem(
            {"input": x, **arguments},
            (x.shape[0], 3, 2 * side, 2 * side),
            lambda n, c, h, w: x.at(n, h % 2 * 6 + w % 2 * 3 + c, h // 2, w // 2),
        )
    x = make.batch(side, side, 12)
    return Problem(
        {"input": x, **arguments},
        (x.shape[0], 2 * side, 2 * side, 3),
        lambda n, h, w, c: x.at(n, h // 2, w // 2, h % 2 * 6 + w % 2 * 3 + c),
    )


def _space_to_depth(layout: str, make: Maker) -> Problem:
    side = make.pick(100, 5)
    arguments = {"block_size": 2, "data_format": layout}
    if layout == "NCHW":
        x = make.batch(3, 2 * side, 2 * side, unsigned=True)
        return Problem(
            {"input": x, **arguments},
            (x.shape[0], 12, side, side),
            lambda n, c, h, w: x.at(n, c % 3, 2 * h + c // 6, 2 * w + c // 3 % 2),
        )
    x = make.batch(2 * side, 2 * side, 3, unsigned=True)
    return Problem(
        {"input": x, **arguments},
        (x.shape[0], side, side, 12),
        lambda n, h, w, c: x.at(n, 2 * h + c // 6, 2 * w + c // 3 % 2, c % 3),
    )


for _layout in ("NHWC", "NCHW"):
    case("DepthToSpace", _layout)(partial(_depth_to_space, _layout))
    case("SpaceToDepth", _layout, dtypes=("uint8",))(partial(_space_to_depth, _layout))


@case("SpaceToBatchND")
def space_to_batch(make: Maker) -> Problem:
    batch = make.count(100, 8)
    x = make.tensor(batch, 97, 8)
    return Problem(
        {"input": x, "block_shape": [2], "paddings": [[1, 2]]},
        (2 * batch, 50, 8),
        lambda n, i, c: x.at(n % batch, 2 * i + n // batch - 1, c),
    )


@case("BatchToSpaceND")
def batch_to_space(make: Maker) -> Problem:
    batch = make.count(100, 8)
    x = make.tensor(2 * batch, 50, 8)
    return Problem(
        {"input": x, "block_shape": [2], "crops": [[1, 2]]},
        (batch, 97, 8),
        lambda n, i, c: x.at((i + 1) % 2 * batch + n, (i + 1) // 2, c),
    )


@hook_case("SpaceToBatch")
def squares_to_batch(make: Maker) -> Problem:
    x = make.batch(8, 8, 16)
    count = x.shape[0]
    return Problem(
        {"input": x, "paddings": [[0, 0], [0, 0]], "block_size": 2},
        (4 * count, 4, 4, 16),
        lambda n, h, w, c: x.at(n % count, 2 * h + n // count // 2, 2 * w + n // count % 2, c),
    )


@hook_case("BatchToSpace")
def batch_to_squares(make: Maker) -> Problem:
    count = make.count(8, 8, 16)
    x = make.tensor(4 * count, 4, 4, 16)
    return Problem(
        {"input": x, "crops": [[0, 0], [0, 0]], "block_size": 2},
        (count, 8, 8, 16),
        lambda n, h, w, c: x.at((h % 2 * 2 + w % 2) * count + n, h // 2, w // 2, c),
    )


@case("ExtractImagePatches")
def patches(make: Maker) -> Problem:
    side, ones = make.pick(50, 4), [1, 1, 1, 1]
    x = make.tensor(make.count(side, side, 9 * 32), side, side, 32)
    return Problem(
        {"images": x, "ksizes": [1, 3, 3, 1], "strides": ones, "rates": ones, "padding": "SAME"},
        (*x.shape[:3], 9 * 32),
        lambda n, h, w, k: x.at(n, h + k // 96 - 1, w + k // 32 % 3 - 1, k % 32),
    )


@hook_case("ExtractImagePatches", "unpadded")
def unpadded_patches(make: Maker) -> Problem:
    side, window = make.pick(50, 4), {"ksizes": [1, 3, 2, 1], "strides": [1, 1, 2, 1]}
    x = make.tensor(make.count(side, side, 6 * 32), side + 4, 2 * side, 32)
    return Problem(
        {"images": x, **window, "rates": [1, 2, 1, 1], "padding": "VALID"},
        (x.shape[0], side, side, 6 * 32),
        lambda n, h, w, k: x.at(n, h + k // 64 * 2, 2 * w + k // 32 % 2, k % 32),
    )


@case("ExtractImagePatches", "long-axis")
def image_patches(make: Maker) -> Problem:
    x, ones = make.batch(1, 1, 1), [1] * 4
    return Problem(
        {"images": x, "ksizes": ones, "strides": ones, "rates": ones, "padding": "VALID"},
        x.shape,
        x.at,
    )


@case("ExtractVolumePatches", "long-axis")
def volume_patches(make: Maker) -> Problem:
    x, ones = make.batch(1, 1, 1, 1), [1] * 5
    return Problem({"input": x, "ksizes": ones, "strides": ones, "padding": "VALID"}, x.shape, x.at)


@fixed_case("DepthToSpace", "NCHW-blocks-of-3", block=3)
@fixed_case("DepthToSpace", "NCHW-blocks-of-5", block=5)
@fixed_case("SpaceToDepth", "NCHW-blocks-of-3", block=3)
@fixed_case("SpaceToDepth", "NCHW-blocks-of-5", block=5)
def channels_first(draw: Arrays, block: int) -> Call:
    """The CPU has only NHWC."""
    deep = draw.normal(2, 3, 4, 2 * block**2)
    (wide,) = on_the_cpu("DepthToSpace", input=deep, block_size=block)
    x, y = (deep, wide) if draw.op == "DepthToSpace" else (wide, deep)
    arguments = {"input": np.moveaxis(x, -1, 1), "block_size": block, "data_format": "NCHW"}
    return Call(arguments, expected=[np.moveaxis(y, -1, 1)])


@fixed_case(
    "DepthToSpace",
    "empty-long-axis",
    before=(0, 1, 2**31, 4),
    after=(0, 2, 2**32, 1),
)
@fixed_case(
    "SpaceToDepth",
    "empty-long-axis",
    before=(0, 2, 2**32, 1),
    after=(0, 1, 2**31, 4),
)
def empty_blocks(draw: Arrays, before: tuple[int, ...], after: tuple[int, ...]) -> Call:
    return Call({"input": draw.normal(*before), "block_size": 2}, expected=[np.zeros(after)])


@fixed_case("SpaceToBatch", "padded")
def padded_to_batch(draw: Arrays) -> Call:
    return Call({"input": draw.normal(2, 6, 8, 3), "paddings": [[1, 2], [0, 1]], "block_size": 3})


@fixed_case("BatchToSpace", "cropped")
def cropped_from_batch(draw: Arrays) -> Call:
    return Call({"input": draw.normal(18, 3, 3, 3), "crops": [[1, 2], [0, 1]], "block_size": 3})


_LONG_DEPTH = 2**32 + 3


@fixed_case("ExtractImagePatches", "empty-long-axis")
def empty_image_patches(draw: Arrays) -> Call:
    window = {"ksizes": [1, 2, 2, 1], "strides": [1] * 4, "rates": [1] * 4, "padding": "VALID"}
    x = draw.normal(0, 2, 2, _LONG_DEPTH)
    return Call({"images": x, **window}, expected=[np.zeros((0, 1, 1, 4 * _LONG_DEPTH))])


@fixed_case("ExtractVolumePatches", "empty-long-axis")
def empty_volume_patches(draw: Arrays) -> Call:
    window = {"ksizes": [1, 2, 2, 2, 1], "strides": [1] * 5, "padding": "VALID"}
    x = draw.normal(0, 2, 2, 2, _LONG_DEPTH)
    return Call({"input": x, **window}, expected=[np.zeros((0, 1, 1, 1, 8 * _LONG_DEPTH))])
