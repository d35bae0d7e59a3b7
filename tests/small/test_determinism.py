"""After `enable_op_determinism`, a plan gives the same bits in any order of threads."""

import json

import pytest

from children import needs_no_gpu, simulate

#: `x` is [8, 32, 32, 8], and `ids` repeats the numbers under 4.
CALLS = {
    "sum": "tf.reduce_sum(x, [0, 2])",
    "bias gradient": "tf.raw_ops.BiasAddGrad(out_backprop=x)",
    "batch norm": "tf.compat.v1.nn.fused_batch_norm(x, x[0, 0, 0], x[0, 0, 1])[0]",
    "nearest gradient": "tf.raw_ops.ResizeNearestNeighborGrad(grads=x, size=[5, 7])",
    "bilinear gradient": "tf.raw_ops.ResizeBilinearGrad(grads=x, original_image=x[:, :5, :7])",
    "filter gradient": "tf.raw_ops.Conv2DBackpropFilter("
    "input=x, filter_sizes=[3, 3, 8, 8], out_backprop=x, strides=[1] * 4, padding='SAME')",
    "product": "tf.matmul(*[tf.reshape(x, [-1, 8])] * 2, transpose_a=True)",
    "segment sum": "tf.math.unsorted_segment_sum(x, ids, 4)",
    "long segments": "tf.math.unsorted_segment_sum(tf.reshape(x, [-1]), tf.tile(ids, [8192]), 4)",
    "in place": "tf.raw_ops.InplaceAdd(x=tf.raw_ops.DeepCopy(x=x[:3]), i=ids - 4, v=x)",
    "scatter": "tf.scatter_nd(ids[:, None], x, [4, 32, 32, 8])",
}
SCRIPT = f"""
    import hashlib, json, os, numpy as np, tensorflow as tf, tf_int64
    x = tf.constant(np.random.default_rng(0).normal(size=[8, 32, 32, 8]), tf.float32)
    ids = tf.constant([0, 1, 0, 1, 0, 2, 0, 1])

    def bits(call):
        tf_int64._runtime.start_trace()
        digest = hashlib.sha256(eval(call).numpy()).hexdigest()
        assert tf_int64._runtime.take_trace(), call
        return digest

    found = {{"control": bits({CALLS["scatter"]!r})}}
    tf.config.experimental.enable_op_determinism()
    print(json.dumps(found | {{name: bits(call) for name, call in {CALLS}.items()}}))
    for name, tolerance in ("scatter", 0), ("in place", 0), ("long segments", 1e-4):
        got = eval({CALLS}[name])
        with tf.device("/CPU:0"):
            np.testing.assert_allclose(got, eval({CALLS}[name]), rtol=tolerance)
"""

pytestmark = needs_no_gpu


@pytest.fixture(scope="module")
def orders():
    children = [simulate(SCRIPT, *x, TF_INT64_SPLIT_AT="40000") for x in ([], ["--reverse"])]
    return [json.loads(child.stdout) for child in children]


def test_the_order_shows_in_a_scatter_that_may_use_atomics(orders):
    assert orders[0]["control"] != orders[1]["control"]


@pytest.mark.parametrize("name", CALLS)
def test_the_order_does_not_show(name, orders):
    assert orders[0][name] == orders[1][name]
