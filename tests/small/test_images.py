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
    with split_at(1000), pytest.raises(tf.errors.OpError, match="outside"):
        tf.image.crop_and_resize(images, boxes[:1], [40], [3, 4])


@pytest.mark.parametrize("signed_input", [False, True])
@pytest.mark.parametrize("axis", [-1, 0, 2])
def test_quantization_finds_the_range_of_the_whole_input(axis, signed_input):
    x = tensor([6, 70, 5]) * tf.linspace(0.1, 2.0, 70)[:, None]
    unused = tf.zeros([] if axis < 0 else x.shape[axis])
    ranges = {"input_min": unused, "input_max": unused, "signed_input": signed_input}
    check_plan("QuantizeAndDequantizeV2", 1000, input=x, axis=axis, num_bits=4, **ranges)
