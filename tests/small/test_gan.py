"""The GAN's step at a threshold that makes the same ops large as batch 1024 does.

The demo covers Keras 3 in mixed_float16 at its real size.
"""

import pytest
import tensorflow as tf

from children import simulate
from on_device import split_at
from tf_int64_verify.demo.outcome import DISTINCT, differences
from tf_int64_verify.demo.step import run_step

CONVOLUTIONS = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"}
UPSAMPLING = {2: {"ResizeNearestNeighbor", "ResizeNearestNeighborGrad"}, 3: {"Tile", "Sum"}}


@pytest.fixture(scope="module", params=[2, pytest.param(3, marks=pytest.mark.long)])
def oracle(request):
    tf.config.set_soft_device_placement(True)
    with tf.device("/CPU:0"):
        outcome = run_step(request.param, "float32", DISTINCT)
    yield request.param, outcome
    tf.config.set_soft_device_placement(False)


# In bfloat16, stock TensorFlow is itself 0.11 from the oracle.
@pytest.mark.parametrize(
    ("policy", "tolerance"),
    [("float32", 0.005), pytest.param("mixed_bfloat16", 0.15, marks=pytest.mark.long)],
)
def test_step(oracle, policy, tolerance):
    keras, expected = oracle
    with split_at(21_000_000) as events:
        step = run_step(keras, policy, DISTINCT, expected)
    errors = differences(step, expected)
    assert {name: error for name, error in errors.items() if error > tolerance} == {}
    transposes = {"Transpose"} if policy == "float32" else set()
    assert {event.op for event in events} >= CONVOLUTIONS | UPSAMPLING[keras] | transposes


@pytest.mark.long
def test_a_back_off_loop_survives_a_full_card_and_the_guard():
    # The guard stops batch 256 in batch norm, and 128 needs over 2 GiB.
    variables = {"TF_INT64_SPLIT_AT": "21000000", "TF_FORCE_GPU_ALLOW_GROWTH": "false"}
    child = simulate("import back_off; back_off.train(2, 256)", "--memory=3.75", **variables)
    assert child.stdout == "64\n"
