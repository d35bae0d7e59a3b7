"""The patched image kernels against the CPU's."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu

SAMPLINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def values(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def crops():
    """Boxes that are flipped, or reach outside the image, among ordinary ones."""
    return {
        "boxes": values(6, 4, seed=1) * np.float32(1.4) - np.float32(0.2),
        "box_ind": np.array([2, 0, 1, 1, 2, 0], np.int32),
    }


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_nearest_neighbor(sampling):
    same_as_cpu("ResizeNearestNeighbor", images=values(2, 7, 9, 3), size=[12, 5], **sampling)
    same_as_cpu(
        "ResizeNearestNeighborGrad", 1e-5, grads=values(2, 12, 5, 3), size=[7, 9], **sampling
    )


@pytest.mark.parametrize("sampling", SAMPLINGS[1:])
def test_bilinear(sampling):
    x, dy = values(2, 7, 9, 3), values(2, 12, 5, 3)
    same_as_cpu("ResizeBilinear", 1e-5, images=x, size=[12, 5], **sampling)
    same_as_cpu("ResizeBilinearGrad", 1e-5, grads=dy, original_image=x, **sampling)


def test_bilinear_by_four_channels():
    x = values(2, 7, 9, 40)
    same_as_cpu("ResizeBilinear", 1e-5, images=x, size=[12, 5], half_pixel_centers=True)


def test_deterministic_bilinear_gradient():
    from tensorflow.python.framework import config

    x, dy = values(2, 7, 9, 3), values(2, 12, 5, 3)
    config.enable_op_determinism()
    try:
        same_as_cpu("ResizeBilinearGrad", 1e-5, grads=dy, original_image=x, half_pixel_centers=True)
    finally:
        config.disable_op_determinism()


def test_gradient_of_an_empty_resize_is_zero():
    same_as_cpu("ResizeNearestNeighborGrad", grads=values(2, 0, 5, 3), size=[7, 9])


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop(method):
    image, dy = values(3, 8, 9, 3), values(6, 4, 5, 3)
    common = crops() | {"method": method}
    same_as_cpu(
        "CropAndResize", 1e-4, image=image, crop_size=[4, 5], extrapolation_value=7, **common
    )
    same_as_cpu(
        "CropAndResizeGradImage", 1e-4, grads=dy, image_size=image.shape, T=tf.float32, **common
    )


def test_crop_boxes_gradient():
    image, dy = values(3, 8, 9, 3), values(6, 4, 5, 3)
    same_as_cpu("CropAndResizeGradBoxes", 1e-3, grads=dy, image=image, **crops())


def test_crop_refuses_an_axis_that_it_would_truncate():
    arguments = {
        "image": np.zeros((0, 1, 1, 2**32 + 3), np.float32),
        "boxes": np.zeros((0, 4), np.float32),
        "box_ind": np.zeros(0, np.int32),
        "crop_size": [1, 1],
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"axis 3 .* longer than 2147483647"):
        run_on("/GPU:0", "CropAndResize", arguments)


@pytest.mark.parametrize(
    ("op", "amount"),
    [
        ("AdjustHue", "delta"),
        ("AdjustSaturation", "scale"),
        ("AdjustContrastv2", "contrast_factor"),
    ],
)
def test_colors(op, amount):
    same_as_cpu(op, 1e-4, images=values(2, 20, 21, 3), **{amount: 0.3})


def test_patches_keep_a_long_axis():
    long, window = 2**32 + 3, {"padding": "VALID"}
    image = {"images": np.zeros((0, 2, 2, long), np.float32), "rates": [1] * 4}
    image |= {"ksizes": [1, 2, 2, 1], "strides": [1] * 4}
    volume = {"input": np.zeros((0, 2, 2, 2, long), np.float32)}
    volume |= {"ksizes": [1, 2, 2, 2, 1], "strides": [1] * 5}
    assert run_on("/GPU:0", "ExtractImagePatches", image | window)[0].shape[-1] == 4 * long
    assert run_on("/GPU:0", "ExtractVolumePatches", volume | window)[0].shape[-1] == 8 * long


def test_non_max_suppression():
    same_as_cpu(
        "NonMaxSuppressionV4",
        boxes=values(150, 4),
        scores=values(150, seed=1),
        max_output_size=200,
        iou_threshold=0.3,
        score_threshold=0.1,
        pad_to_max_output_size=True,
    )


def test_non_max_suppression_refuses_more_boxes_than_shared_memory_holds():
    count = 48 * 1024 * 8 + 1
    arguments = {"boxes": values(count, 4), "scores": values(count)}
    arguments |= {"max_output_size": 10, "iou_threshold": 0.5}
    with pytest.raises(tf.errors.ResourceExhaustedError, match=f"{count} candidate boxes"):
        run_on("/GPU:0", "NonMaxSuppressionV2", arguments)


def test_box_proposals_without_deltas_are_the_anchors_that_survive_suppression():
    """The op has no CPU kernel."""
    corner = values(64, 2) * 50
    anchors = np.concatenate([corner, corner + 10 + values(64, 2, seed=1) * 30], axis=1)
    scores, kept = values(2, 4, 4, 4, seed=2), 70
    arguments = {
        "scores": scores,
        "bbox_deltas": np.zeros((2, 4, 4, 16), np.float32),
        "image_info": np.tile(np.float32([100, 100, 1, 100, 100]), (2, 1)),
        "anchors": anchors.reshape(4, 4, 16),
        "nms_threshold": 0.4,
        "pre_nms_topn": 64,
        "min_size": 1.0,
        "post_nms_topn": kept,
    }
    boxes, chances = run_on("/GPU:0", "GenerateBoundingBoxProposals", arguments)
    for image, score in enumerate(scores.reshape(2, 64)):
        with tf.device("/CPU:0"):
            best = tf.image.non_max_suppression(anchors, score, kept, 0.4).numpy()
        rest = (0, kept - best.size)
        np.testing.assert_array_equal(chances[image], np.pad(score[best], rest))
        np.testing.assert_allclose(boxes[image], np.pad(anchors[best], (rest, (0, 0))), atol=1e-4)
