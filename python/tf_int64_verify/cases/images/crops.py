"""Crops and projective transforms."""

from functools import partial
from typing import Any

import numpy as np

from ...comparison import Arrays, Call
from ...data import Array, Pattern
from ...problem import Given, Maker, Problem
from ...registry import case, fixed_case, hook_case

_BOXES = 8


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


def _one_plane(make: Maker) -> tuple[Pattern, dict[str, Any], int, int]:
    """An image of one channel, a box of its last three quarters, and a crop's top and step.

    Each side is one more than a multiple of 128, so that a crop of 33 by 33 lies on pixels.
    """
    width = make.pick(2**15, 2**7) + 1
    height = (make.count(width) // 128 + (make.size != "under-2^31")) * 128 + 1
    box = {"boxes": Given(np.array([[0.25, 0, 1, 1]]), "float32"), "box_ind": [0]}
    return make.tensor(1, height, width, 1), box, height // 4, height // 4 * 3 // 32


@hook_case("CropAndResize", "one-plane")
def crop_of_one_plane(make: Maker) -> Problem:
    image, box, top, step = _one_plane(make)
    return Problem(
        {"image": image, **box, "crop_size": [33, 33]},
        (1, 33, 33, 1),
        lambda _, h, w, c: image.at(0, top + step * h, image.shape[2] // 32 * w, c),
        dtype="float32",
    )


@hook_case("CropAndResizeGradImage", "one-plane")
def gradient_of_one_plane(make: Maker) -> Problem:
    image, box, top, step = _one_plane(make)
    dy, width = make.tensor(1, 33, 33, 1, dtype="float32"), image.shape[2]

    def oracle(n: Array, h: Array, w: Array, c: Array) -> Array:
        (row, below), (column, beside) = np.divmod(h - top, step), np.divmod(w, width // 32)
        return np.where((below == 0) & (beside == 0), dy.at(n, row, column, c), 0)

    arguments = {"grads": dy, **box, "image_size": list(image.shape), "T": make.dtype}
    probes = [(top + step * row) * width for row in range(33)]
    return Problem(arguments, image.shape, oracle, probes=probes, mostly_zero=True)


def _transformed(make: Maker, images: Pattern | None = None, **arguments: Any) -> Problem:
    x = images or make.batch(16, 16, 8)
    shift = Given(np.array([[1, 0, 2, 0, 1, -1, 0, 0]]), "float32")
    arguments |= {
        "transforms": shift,
        "output_shape": list(x.shape[1:3]),
        "interpolation": "NEAREST",
    }
    return Problem({"images": x, **arguments}, x.shape, lambda n, h, w, c: x.at(n, h - 1, w + 2, c))


hook_case("ImageProjectiveTransformV2")(_transformed)
hook_case("ImageProjectiveTransformV3")(partial(_transformed, fill_value=0.0))


@hook_case("ImageProjectiveTransformV3", "one-plane", dtypes=("uint8",))
def transform_of_one_plane(make: Maker) -> Problem:
    width = make.pick(2**15 + 1, 129)
    x = make.tensor(1, make.count(width), width, 1, unsigned=True)
    return _transformed(make, x, fill_value=0.0)


def _stray_boxes(draw: Arrays) -> dict[str, Any]:
    """Boxes that are flipped, or reach outside the image, among ordinary ones."""
    return {
        "boxes": draw.uniform(6, 4, low=-0.2, high=1.2),
        "box_ind": np.array([2, 0, 1, 1, 2, 0], "int32"),
    }


@fixed_case("CropAndResize", "stray-bilinear", method="bilinear")
@fixed_case("CropAndResize", "stray-nearest", method="nearest")
def stray_crop(draw: Arrays, method: str) -> Call:
    arguments = {"image": draw.uniform(3, 8, 9, 3), "crop_size": [4, 5], "extrapolation_value": 7}
    return Call({**arguments, **_stray_boxes(draw), "method": method}, tolerance=1e-4)


@fixed_case("CropAndResizeGradImage", "stray-bilinear", method="bilinear")
@fixed_case("CropAndResizeGradImage", "stray-nearest", method="nearest")
def stray_image_gradient(draw: Arrays, method: str) -> Call:
    arguments = {"grads": draw.uniform(6, 4, 5, 3), "image_size": [3, 8, 9, 3], "T": draw.dtype}
    return Call({**arguments, **_stray_boxes(draw), "method": method}, tolerance=1e-4)


@fixed_case("CropAndResizeGradBoxes", "stray")
def stray_boxes_gradient(draw: Arrays) -> Call:
    arguments = {"grads": draw.uniform(6, 4, 5, 3), "image": draw.uniform(3, 8, 9, 3)}
    return Call(arguments | _stray_boxes(draw), tolerance=1e-3)
