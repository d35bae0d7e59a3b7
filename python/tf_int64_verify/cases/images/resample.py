"""Resizing. The nearest-neighbor cases are the GAN's second upsampling, by five."""

from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import FLOATS, Maker, Problem
from ...registry import case, fixed_case


@case("ResizeNearestNeighbor", dtypes=FLOATS)
def resize(make: Maker) -> Problem:
    side = make.pick(250, 10)
    x = make.tensor(make.count(side, side, 64), side // 5, side // 5, 64)
    return Problem(
        {"images": x, "size": [side, side], "half_pixel_centers": True},
        (x.shape[0], side, side, 64),
        lambda n, h, w, c: x.at(n, h // 5, w // 5, c),
        kernel=("resize_nearest", x, False, True),
    )


@case("ResizeNearestNeighborGrad", dtypes=FLOATS)
def resize_gradient(make: Maker) -> Problem:
    side = make.pick(250, 10)
    dy = make.batch(side, side, 64)
    return Problem(
        {"grads": dy, "size": [side // 5, side // 5], "half_pixel_centers": True},
        (dy.shape[0], side // 5, side // 5, 64),
        lambda n, h, w, c: sum(
            (dy.at(n, 5 * h + i // 5, 5 * w + i % 5, c) for i in range(25)), 0 * n
        ),
        reaches=lambda n, h, w, c: (n, h // 5, w // 5, c),
        kernel=("resize_nearest_gradient", dy, False, True),
    )


def _weights(resized: int, original: int) -> Array:
    """How much each resized row takes from each original one, with half-pixel centers."""
    centers = np.clip((np.arange(resized) + 0.5) * original / resized - 0.5, 0, original - 1)
    weights: Array = np.maximum(0, 1 - np.abs(centers[:, None] - np.arange(original)))
    return weights


def _interpolate(x: Pattern, weights: Array, n: Array, h: Array, w: Array, c: Array) -> Any:
    side = range(weights.shape[1])
    return sum(weights[h, i] * weights[w, j] * x.at(n, i, j, c) for i in side for j in side)


def _bilinear(make: Maker, original: int, resized: int) -> Problem:
    side = max(original, resized)
    x = make.tensor(make.count(side, side, 64), original, original, 64)
    return Problem(
        {"images": x, "size": [resized, resized], "half_pixel_centers": True},
        (x.shape[0], resized, resized, 64),
        lambda *index: _interpolate(x, _weights(resized, original), *index),
        reaches=lambda n, h, w, c: (n, h * resized // original, w * resized // original, c),
        dtype="float32",
    )


@case("ResizeBilinear", "shrink")
def bilinear_shrink(make: Maker) -> Problem:
    return _bilinear(make, 16, 2)


@case("ResizeBilinear", "enlarge", dtypes=("float32",))
def bilinear_enlarge(make: Maker) -> Problem:
    return _bilinear(make, 2, 16)


@case("ResizeBilinearGrad", dtypes=("float32",))
def bilinear_gradient(make: Maker) -> Problem:
    dy = make.batch(16, 16, 64)
    x = make.tensor(dy.shape[0], 2, 2, 64)
    return Problem(
        {"grads": dy, "original_image": x, "half_pixel_centers": True},
        x.shape,
        lambda *index: _interpolate(dy, _weights(16, 2).T, *index),
        reaches=lambda n, h, w, c: (n, h // 8, w // 8, c),
    )


@fixed_case("ResizeNearestNeighbor", "uneven")
@fixed_case("ResizeNearestNeighbor", "aligned-corners", align_corners=True)
@fixed_case("ResizeNearestNeighbor", "half-pixel", half_pixel_centers=True)
@fixed_case("ResizeBilinear", "aligned-corners", align_corners=True)
@fixed_case("ResizeBilinear", "half-pixel", half_pixel_centers=True)
@fixed_case("ResizeBilinear", "by-four-channels", channels=40, half_pixel_centers=True)
def uneven_resize(draw: Arrays, channels: int = 3, **sampling: bool) -> Call:
    arguments = {"images": draw.uniform(2, 7, 9, channels), "size": [12, 5], **sampling}
    return Call(arguments, tolerance=1e-5 if draw.op == "ResizeBilinear" else 0)


@fixed_case("ResizeNearestNeighborGrad", "uneven")
@fixed_case("ResizeNearestNeighborGrad", "aligned-corners", align_corners=True)
@fixed_case("ResizeNearestNeighborGrad", "half-pixel", half_pixel_centers=True)
def uneven_nearest_gradient(draw: Arrays, **sampling: bool) -> Call:
    return Call({"grads": draw.uniform(2, 12, 5, 3), "size": [7, 9], **sampling}, tolerance=1e-5)


@fixed_case("ResizeNearestNeighborGrad", "no-pixel")
def gradient_of_nothing(draw: Arrays) -> Call:
    return Call({"grads": draw.uniform(2, 0, 5, 3), "size": [7, 9]})


@fixed_case("ResizeBilinearGrad", "aligned-corners", align_corners=True)
@fixed_case("ResizeBilinearGrad", "half-pixel", half_pixel_centers=True)
@fixed_case("ResizeBilinearGrad", "deterministic", deterministic=True, half_pixel_centers=True)
def uneven_bilinear_gradient(draw: Arrays, deterministic: bool = False, **sampling: bool) -> Call:
    arguments = {"grads": draw.uniform(2, 12, 5, 3), "original_image": draw.uniform(2, 7, 9, 3)}
    return Call({**arguments, **sampling}, tolerance=1e-5, deterministic=deterministic)
