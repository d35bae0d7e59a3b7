"""A plan's int32 total is right or raises."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import split_at


@pytest.mark.parametrize(
    "total",
    [
        lambda x: tf.cumsum(x)[-1],
        lambda x: tf.cumsum(tf.reshape(x, [-1, 2]), reverse=True)[0, 0] * 2,
        lambda x: tf.math.unsorted_segment_sum(x, tf.zeros_like(x), 1)[0],
    ],
    ids=["running", "running by columns", "segments"],
)
def test_a_plans_int32_total_is_right_or_raises(total):
    fitting, too_large = (tf.constant(np.full(2000, term, "int32")) for term in (2**20, 2**22))
    with split_at(500):
        assert total(fitting) == 2000 * 2**20
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"reaches \d+, which int32"):
            total(too_large)
