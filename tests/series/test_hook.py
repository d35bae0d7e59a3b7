"""The hook on the oldest release, alone and beside the overlay. The first import compiles it."""

import subprocess
import sys

import pytest

from commands import tf_int64
from tf_int64 import _host
from tf_int64_sim import launcher
from tf_int64_verify import schedule

pytestmark = pytest.mark.sample

COUNTS = """
import pytest, tensorflow as tf, tf_int64
from tf_int64 import _overlay, _runtime
assert _overlay.loaded() and all(passed for _, passed in _runtime.self_test())
x = tf.raw_ops.Empty(shape=[2**16 + 1, 2**15], dtype=tf.float16)
with pytest.raises(tf.errors.InvalidArgumentError, match="2,147,516,416"):
    tf.size(x)
with pytest.raises(tf.errors.ResourceExhaustedError, match="right only up to"):
    tf.nn.conv2d(tf.reshape(x, [1, 1, -1, 1]), tf.reshape(x, [1, -1, 1, 1]), 1, "VALID")
count = lambda x, more: tf.shape(x)[0] * (tf.shape(x)[1] + more)
for call in count, tf.function(count, jit_compile=True):
    with pytest.raises(tf.errors.OpError, match="int64"):
        call(x, tf.constant(0))
"""


def test_each_kind_of_plan_and_each_kernel_is_right():
    cases = schedule.PLANS_AND_KERNELS.values()
    child = tf_int64("verify", *cases, "--size=small", "--mode=eager", TF_INT64_OVERLAY="0")
    assert child.stdout.endswith(f"{len(cases)} right\n"), child.stdout + child.stderr


@pytest.mark.large
def test_a_form_that_only_a_later_stock_kernel_gets_right_takes_its_plan():
    case = "UnsortedSegmentSum/float16", "--size=2^32", "--mode=eager"
    child = tf_int64("verify", *case, TF_INT64_OVERLAY="0")
    assert child.stdout.endswith("1 right\n"), child.stdout + child.stderr


def test_a_large_tensor_is_counted_and_guarded_beside_the_overlay():
    variables = _host.child_environment(launcher.Machine(), stock=False)
    child = subprocess.run([sys.executable, "-c", COUNTS], env=variables, capture_output=True)
    assert child.returncode == 0, child.stderr.decode()[-3000:]


UNDER_THE_LIMIT = """
import tensorflow as tf
size = 2**31 - 2**24 - 8
mask = tf.sparse.to_dense(tf.SparseTensor([[size - 1]], tf.ones([1], tf.int8), [size]))
assert tf.reduce_any(tf.cast(mask, tf.bool))
assert tf.where(mask).numpy().tolist() == [[size - 1]]
first = tf.constant([0], tf.int64)
assert tf.raw_ops.SparseFillEmptyRowsGrad(reverse_index_map=first, grad_values=mask)[1] == 1
assert tf.reduce_sum(tf.raw_ops.Empty(shape=[size], dtype=tf.float16, init=True)) == 0
"""


@pytest.mark.large
def test_an_old_cub_does_not_overflow_just_under_the_limit():
    variables = _host.child_environment(launcher.Machine(), stock=False) | {"TF_INT64_OVERLAY": "0"}
    command = sys.executable, "-c", UNDER_THE_LIMIT
    child = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr[-3000:]
