"""Image ops: resizing, cropping, colors and patches."""

from typing import Any

import numpy as np

from ...data import Array, Pattern
from ...problem import Given, Maker, Problem, case

_BOXES = 8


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


@case("ResizeBilinear", "enlarge", ("float32",))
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


def _whole_images(count: int) -> Given:
    return Given(np.tile([0, 0, 1, 1], (count, 1)), "float32")


@case("CropAndResize")
def crop(make: Maker) -> Problem:
    depth = make.pick(4096, 16)
    image = make.tensor(9, 17, 17, depth)
    chosen = make.tensor(make.count(9, 9, depth), dtype="int32", unsigned=True)
    return Problem(
        {
            "image": image,
            "boxes": _whole_images(chosen.size),
            "box_ind": chosen,
            "crop_size": [9, 9],
            "method": "nearest",
        },
        (chosen.size, 9, 9, depth),
        lambda n, h, w, c: image.at(chosen.at(n).astype(np.int64), 2 * h, 2 * w, c),
        dtype="float32",
    )


@case("CropAndResizeGradImage")
def crop_image_gradient(make: Maker) -> Problem:
    shape = (make.count(3, 3, 64), 3, 3, 64)
    chosen = make.rows(_BOXES, shape[0])
    dy = make.tensor(_BOXES, 2, 2, 64, dtype="float32")

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        box = np.searchsorted(chosen, n)
        corner = (chosen[box] == n) & (h != 1) & (w != 1)
        return np.where(corner, dy.at(box, h // 2, w // 2, c), 0)

    return Problem(
        {
            "grads": dy,
            "boxes": _whole_images(_BOXES),
            "box_ind": Given(chosen, "int32"),
            "image_size": list(shape),
            "T": make.dtype,
        },
        shape,
        oracle,
        probes=list(chosen * 3 * 3 * 64),
    )


@case("CropAndResizeGradBoxes")
def crop_boxes_gradient(make: Maker) -> Problem:
    image = make.batch(2, 2, 64)
    chosen = make.rows(_BOXES, image.shape[0])
    dy = make.tensor(_BOXES, 1, 1, 64, dtype="float32")

    def oracle(box: Array, edge: Array) -> Any:
        # The crop is the image's center, which moves half as far as an edge of the box.
        n, c = chosen[box, None], np.arange(64)
        diagonal = image.at(n, 1, 1, c) - image.at(n, 0, 0, c)
        across = image.at(n, 1, 0, c) - image.at(n, 0, 1, c)
        slope = (diagonal + np.where(edge[:, None] % 2, -across, across)) / 2
        return np.sum(dy.at(box[:, None], 0, 0, c) * slope, axis=1) / 2

    return Problem(
        {
            "grads": dy,
            "image": image,
            "boxes": _whole_images(_BOXES),
            "box_ind": Given(chosen, "int32"),
        },
        (_BOXES, 4),
        oracle,
        dtype="float32",
    )


def _colors(x: Pattern, n: Array, w: Array) -> Array:
    return np.stack([x.at(n, w, c) for c in range(3)])


@case("AdjustHue")
def opposite_hue(make: Maker) -> Problem:
    x = make.batch(100, 3, unsigned=True)
    return Problem(
        {"images": x, "delta": 0.5},
        x.shape,
        lambda n, w, c: _colors(x, n, w).max(0) + _colors(x, n, w).min(0) - x.at(n, w, c),
        inexact=True,
    )


@case("AdjustSaturation")
def half_saturation(make: Maker) -> Problem:
    x = make.batch(100, 3, unsigned=True)
    return Problem(
        {"images": x, "scale": 0.5},
        x.shape,
        lambda n, w, c: (_colors(x, n, w).max(0) + x.at(n, w, c)) / 2,
        inexact=True,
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
