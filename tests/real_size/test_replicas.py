"""A gradient above 2^31 elements, on two simulated GPUs."""

import pytest

from children import simulate

SCRIPT = """
    import numpy as np, tensorflow as tf, tf_int64
    strategy = tf.distribute.MirroredStrategy(cross_device_ops={})
    rows = [0, 2**21 - 1, 2**21, 2**21 + 6]

    def step():
        replica = tf.distribute.get_replica_context()
        values = tf.fill([4, 1024], tf.cast(replica.replica_id_in_sync_group + 1, tf.float16))
        gradient = tf.scatter_nd(tf.constant(rows)[:, None], values, [2**21 + 7, 1024])
        small, total = replica.all_reduce("SUM", [values, gradient])
        return small, tf.gather(total, [*rows, 1, 2**21 + 1]), tf.reduce_sum(total)

    first, second = strategy.experimental_local_results(tf.function(lambda: strategy.run(step))())
    for small, found, total in first, second:
        np.testing.assert_array_equal(small, np.full((4, 1024), 3))
        np.testing.assert_array_equal(found, np.outer([3, 3, 3, 3, 0, 0], np.ones(1024)))
        assert total == 3 * 4 * 1024
"""


@pytest.mark.parametrize("ops", ["None", "tf.distribute.NcclAllReduce()"])
def test_a_large_gradient_is_all_reduced(ops):
    simulate(SCRIPT.format(ops), "--gpus=2", "--memory=40")


@pytest.mark.long
def test_stock_wraps_its_size():
    child = simulate(SCRIPT.format(None), "--gpus=2", check=False, TF_INT64_DISABLE="1")
    assert "Got: -2147476480" in child.stderr


BROADCAST = """
    import tensorflow as tf, tf_int64
    from tensorflow.python.ops import nccl_ops
    shape = [2**22 + 1, 1024]
    group = dict(group_size=2, group_key=1, instance_key=1, communication_hint="nccl")

    def by_op(x):
        with tf.device("/GPU:1"):
            spread = nccl_ops.broadcast(tf.identity(x))
        with tf.device("/GPU:0"):
            return tf.gather(spread, shape[0] - 1)

    def by_hint(x):
        with tf.device("/GPU:1"):
            sent = tf.raw_ops.CollectiveBcastSendV2(input=x, **group)
        with tf.device("/GPU:0"):
            spread = tf.raw_ops.CollectiveBcastRecvV2(T=x.dtype, shape=shape, **group)
            with tf.control_dependencies([sent]):
                return tf.gather(spread, shape[0] - 1)

    with tf.device("/GPU:1"):
        last = tf.constant([[shape[0] - 1]], tf.int64)
        x = tf.scatter_nd(last, tf.ones([1, 1024], "half"), shape)
    if EXEMPT:
        tf_int64.exempt("_NcclBroadcastSend", "_NcclBroadcastRecv")
        tf_int64.exempt("CollectiveBcastSendV2", "CollectiveBcastRecvV2")
    for call in by_op, by_hint:
        print(float(tf.function(call, autograph=False)(x)[0]))
"""


@pytest.mark.long
@pytest.mark.parametrize(("exempt", "result"), [(False, "1.0"), (True, "0.0")])
def test_a_broadcast_by_nccl_keeps_the_end_that_the_stock_kernel_loses(exempt, result):
    child = simulate(BROADCAST.replace("EXEMPT", str(exempt)), "--gpus=2", "--memory=40")
    assert child.stdout.split() == [result] * 2
