"""Non-maximum suppression and box proposals."""

from functools import partial

import numpy as np

from ...comparison import Arrays, Call, on_the_cpu
from ...problem import Given, Maker, Output, Problem
from ...registry import fixed_case
from ..shared.by_sample import case_with_elements
from ..shared.empty import empty_case, ones

_BOXES = {"boxes": ones(3, 4), "scores": ones(3), "max_output_size": 2, "iou_threshold": ones()}
empty_case("NonMaxSuppressionV2", **_BOXES)
empty_case("NonMaxSuppressionV3", "NonMaxSuppressionV4", **_BOXES, score_threshold=ones())


def _best_boxes(options: dict[str, float], make: Maker) -> Problem:
    """A few boxes have a score, which grows with their number. None overlaps another enough."""
    boxes = make.batch(4, striped=True)
    best = make.rows(8, boxes.shape[0])
    scores = {
        "sparse_indices": Given(best, "int64"),
        "output_shape": Given(np.array(boxes.shape[:1]), "int64"),
        "sparse_values": Given(np.arange(1, 9), "float32"),
        "default_value": 0.0,
    }
    arguments = {"boxes": boxes, "scores": Output("SparseToDense", scores), "max_output_size": 8}
    arguments |= {"iou_threshold": 1.0, **options}
    # The host holds a copy of the boxes, and a queue of those above the threshold.
    return Problem(
        arguments, (8,), lambda i: best[::-1][i], dtype="int32", copies=8 if options else 24
    )


for _version in 2, 3, 4:
    case_with_elements(f"NonMaxSuppressionV{_version}", "best", dtypes=("float32",))(
        partial(_best_boxes, {"score_threshold": 0.5} if _version > 2 else {})
    )


@case_with_elements("GenerateBoundingBoxProposals", "large-output", dtypes=("float32",))
def one_box_of_each_image(make: Maker) -> Problem:
    """Each image moves the one anchor by its own number of pixels. The other boxes are zeros."""
    kept, anchor = make.pick(2**20, 500), np.array([100, 100, 116, 116])
    shifts = np.arange(make.count(kept, 4))
    arrays = {
        "scores": np.ones([shifts.size, 1, 1, 1]),
        "bbox_deltas": np.outer(shifts / 16, [1, 1, 0, 0]).reshape(-1, 1, 1, 4),
        "image_info": np.tile([4096, 4096, 1, 4096, 4096], [shifts.size, 1]),
        "anchors": anchor.reshape(1, 1, 4),
    }
    arguments = {name: Given(values, make.dtype) for name, values in arrays.items()}
    options = {"nms_threshold": 0.5, "pre_nms_topn": 1, "min_size": 1.0, "post_nms_topn": kept}
    return Problem(
        arguments | options,
        (shifts.size, kept, 4),
        lambda n, box, side: np.where(box == 0, anchor[side] + n, 0),
        probes=list(shifts * kept * 4),
        mostly_zero=True,
    )


@fixed_case("NonMaxSuppressionV4", "padded")
def suppression(draw: Arrays) -> Call:
    return Call(
        {
            "boxes": draw.uniform(150, 4),
            "scores": draw.uniform(150),
            "max_output_size": 200,
            "iou_threshold": 0.3,
            "score_threshold": 0.1,
            "pad_to_max_output_size": True,
        }
    )


@fixed_case("GenerateBoundingBoxProposals", "no-deltas", needs_patches=True)
def proposals(draw: Arrays) -> Call:
    """It has no CPU kernel. Without deltas, it gives the anchors that survive suppression."""
    corners = draw.uniform(64, 2, high=50)
    anchors = np.concatenate([corners, corners + draw.uniform(64, 2, low=10, high=40)], axis=1)
    scores, kept, overlap = draw.uniform(2, 64), 70, 0.4
    boxes, chances = np.zeros((2, kept, 4)), np.zeros((2, kept))
    for image, score in enumerate(scores):
        (best,) = on_the_cpu(
            "NonMaxSuppressionV2",
            boxes=anchors,
            scores=score,
            max_output_size=kept,
            iou_threshold=overlap,
        )
        boxes[image, : best.size], chances[image, : best.size] = anchors[best], score[best]
    arguments = {
        "scores": scores.reshape(2, 4, 4, 4),
        "bbox_deltas": np.zeros((2, 4, 4, 16), draw.dtype),
        "image_info": np.array([[100, 100, 1, 100, 100]] * 2, draw.dtype),
        "anchors": anchors.reshape(4, 4, 16),
        "nms_threshold": overlap,
        "pre_nms_topn": 64,
        "min_size": 1.0,
        "post_nms_topn": kept,
    }
    return Call(arguments, tolerance=1e-5, expected=[boxes, chances])
