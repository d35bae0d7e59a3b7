"""A segment op keeps one more offset than it has segments, so those alone can be large."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import split_at

SEGMENTS = 200
#: A reduction of the data by their ids, and what it makes of 2 and 8.
REDUCTIONS = {
    "sum": (tf.math.segment_sum, 10),
    "prod": (tf.math.segment_prod, 16),
    "min": (tf.math.segment_min, 2),
    "max": (tf.math.segment_max, 8),
    "mean": (tf.math.segment_mean, 5),
    "sparse sum": (lambda data, ids: tf.sparse.segment_sum(data, [0, 1, 2], ids), 10),
    "sparse mean": (lambda data, ids: tf.sparse.segment_mean(data, [0, 1, 2], ids), 5),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_result_just_at_the_limit(name):
    reduce, last = REDUCTIONS[name]
    data, ids = np.float16([3, 2, 8]), [0, SEGMENTS - 1, SEGMENTS - 1]
    with split_at(SEGMENTS):
        result = reduce(data, ids)
    assert result.shape == [SEGMENTS]
    assert (result[0], result[-1]) == (3, last)


@pytest.mark.parametrize("op", ["SparseSegmentMeanGradV2", "SparseSegmentSqrtNGradV2"])
@pytest.mark.parametrize("shape", [(328, 0), (SEGMENTS, 1)])
def test_a_gradient_with_no_other_large_tensor(op, shape):
    grad = np.full(shape, 8, np.float16)
    with split_at(SEGMENTS):
        rows, indices = getattr(tf.raw_ops, op)(
            grad=grad, indices=[6, 1, 3, 4], segment_ids=[SEGMENTS - 1] * 4, dense_output_dim0=7
        )
    np.testing.assert_array_equal(indices, [1, 3, 4, 6])
    np.testing.assert_array_equal(rows, np.full((4, shape[1]), 2 if "Mean" in op else 4))
