"""Resizes, contrast and crops in which one channel is large, and a range that is not given."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import check_plan, split_at, tensor


@pytest.mark.parametrize("sampling", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize(
    ("shape", "size", "dtype"),
    [
        ([2, 7, 5, 3], [41, 30], "float32"),
        ([1, 50, 61, 1], [9, 4], "float16"),
        ([1, 2, 3, 1], [1, 1500], "float32"),
    ],
)
def test_a_bilinear_resize_of_large_planes(shape, size, dtype, sampling):
    check_plan(
        "ResizeBilinear", 1000, rounds=True, images=tensor(shape, dtype), size=size, **sampling
    )


def test_the_contrast_of_large_planes():
    images = tensor([2, 40, 30, 3]) + tf.constant([0.0, 5.0, 9.0])
    check_plan("AdjustContrastv2", 1000, rounds=True, images=images, contrast_factor=1.7)


def test_crops_of_a_batch_whose_channel_is_large():
    images = tensor([40, 6, 7, 2])
    boxes = tf.constant(np.random.default_rng(0).uniform(-0.1, 1.1, [25, 4]), tf.float32)
    given = {"boxes": boxes, "box_ind": tf.constant([39, 0, 0, 5, 21] * 5)}
    check_plan("CropAndResize", 1000, rounds=True, image=images, crop_size=[3, 4], **given)
    given["grads"] = tensor([25, 3, 4, 2], seed=1)
    check_plan("CropAndResizeGradBoxes", 1000, rounds=True, image=images, **given)
    check_plan(
        "CropAndResizeGradImage", 1000, rounds=True, image_size=images.shape, T=tf.float32, **given
    )
    with split_at(1000), pytest.raises(tf.errors.OutOfRangeError, match="outside"):
        tf.image.crop_and_resize(images, boxes[:1], [40], [3, 4])


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize(
    ("sides", "size", "dtype"),
    [((40, 31), (5, 1), "float32"), ((1, 1100), (3, 7), "float16"), ((6, 7), (30, 37), "float32")],
)
@pytest.mark.parametrize("first_side", [0.1, np.nan])
def test_crops_whose_planes_are_large(sides, size, dtype, method, first_side):
    images = tensor([3, *sides, 2], dtype)
    boxes = np.random.default_rng(0).uniform(-0.2, 1.2, [3, 4]).astype(np.float32)
    boxes[1, 0] = first_side
    given = {
        "boxes": tf.constant(boxes),
        "box_ind": tf.constant([2, 0, 2]),
        "method": method,
        "rounds": True,
    }
    check_plan("CropAndResize", 1000, image=images, crop_size=size, extrapolation_value=7, **given)
    given["grads"] = tensor([3, *size, 2], seed=1)
    check_plan("CropAndResizeGradImage", 1000, image_size=images.shape, T=dtype, **given)
    if method == "bilinear":
        check_plan("CropAndResizeGradBoxes", 1000, image=images, **given)


@pytest.mark.parametrize(
    ("sides", "size", "plans"),
    [((40, 31), (4, 5), 0), ((4, 5), (2, 600), 0), ((30, 31), (4, 5), 1)],
)
def test_a_transform_of_large_planes_runs_whole(sides, size, plans):
    shift = tf.constant([[1.0, 0, 2, 0, 1, -1, 0, 0]])
    arguments = {"images": tensor([2, *sides, 1]), "transforms": shift, "output_shape": size}
    with split_at(1000) as events:
        tf.raw_ops.ImageProjectiveTransformV2(interpolation="NEAREST", **arguments)
    assert len(events) == plans


@pytest.mark.parametrize("signed_input", [False, True])
@pytest.mark.parametrize("axis", [-1, 0, 2])
def test_quantization_finds_the_range_of_the_whole_input(axis, signed_input):
    x = tensor([6, 70, 5]) * tf.linspace(0.1, 2.0, 70)[:, None]
    unused = tf.zeros([] if axis < 0 else x.shape[axis])
    ranges = {"input_min": unused, "input_max": unused, "signed_input": signed_input}
    check_plan("QuantizeAndDequantizeV2", 1000, input=x, axis=axis, num_bits=4, **ranges)
