"""A count of a large tensor that int32 can't hold raises, and other arithmetic is left alone."""

import numpy as np
import pytest
import tensorflow as tf

from children import on_gpu
from on_device import split_at

LARGE_CARD = "--memory=40"


def test_counts_raise_and_hashes_wrap():
    scenes = "a_small_program_wraps_as_on_stock(); idioms_raise(); hashes_wrap()"
    scenes += "; constants_of_hashes_wrap()"
    # Another test runs beside this one, and its tensors are zeros, which need none of the share.
    on_gpu(f"from own_counts import *; {scenes}", LARGE_CARD, "--host-memory=5")


@pytest.mark.long
@pytest.mark.parametrize(
    "scene",
    [
        "idioms_raise('/CPU:0', True)",
        "idioms_raise('/GPU:0', True)",
        "totals_raise()",
        "a_position_raises()",
    ],
)
def test_on_the_cpu_and_in_totals_and_positions(scene):
    on_gpu(f"from own_counts import *; {scene}", LARGE_CARD)


@pytest.mark.long
@pytest.mark.parametrize("scene", ["idioms_raise()", "totals_raise()"])
def test_stock_wraps(scene):
    script = f"from own_counts import *; {scene}"
    assert "DID NOT RAISE" in on_gpu(script, LARGE_CARD, check=False, TF_INT64_DISABLE="1").stderr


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
