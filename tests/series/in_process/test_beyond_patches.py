"""A call that a patched kernel refuses takes its plan, if that can do more."""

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
