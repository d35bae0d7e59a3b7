"""A call takes its plan where that can do more than its patched kernel."""

import numpy as np
import pytest
import tensorflow as tf

from tf_int64 import _runtime


@pytest.fixture
def traced():
    _runtime.split_at(500_000)
    _runtime.start_trace()
    yield lambda: [event.op for event in _runtime.take_trace()]
    _runtime.split_at(None)


@pytest.mark.parametrize(("batch", "plans"), [(880_800, []), (880_802, ["FusedBatchNormV3"])])
def test_batch_norm_in_training(batch, plans, traced):
    x = np.resize(np.float32([1, 5]), (batch, 1, 1, 1))
    with tf.device("/GPU:0"):
        y, mean, _ = tf.compat.v1.nn.fused_batch_norm(x, [1.0], [0.0], epsilon=1e-4)
    assert traced() == plans
    np.testing.assert_allclose(mean, [3], rtol=1e-5)
    np.testing.assert_allclose(y, (x - 3) / 2, rtol=1e-4)


def test_the_mean_of_a_segment_whose_length_float16_cannot_hold(traced):
    x, ids = np.zeros((70_000, 8), np.float16), np.zeros(70_000, np.int32)
    x[::100] = 10
    with tf.device("/GPU:0"):
        means = tf.math.segment_mean(x, ids), tf.sparse.segment_mean(x, np.arange(len(x)), ids)
    np.testing.assert_allclose(means, 0.1, rtol=1e-3)
