"""Random generators in pieces."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import assert_close, split_at, tensor

SHAPE, SEED = [37, 101], [3, 4]
STATELESS = {
    "uniform": lambda dtype: tf.random.stateless_uniform(SHAPE, SEED, 0, 1000, dtype),
    "normal": lambda dtype: tf.random.stateless_normal(SHAPE, SEED, dtype=dtype),
    "truncated": lambda dtype: tf.random.stateless_truncated_normal(SHAPE, SEED, dtype=dtype),
    "generator": lambda dtype: tf.random.Generator.from_seed(1).normal(SHAPE, dtype=dtype),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in STATELESS for dtype in ("float16", "float32", "float64")]
    + [("uniform", "int64")],
)
def test_pieces_give_the_stream_of_the_cpu(name, dtype):
    with tf.device("/CPU:0"):
        expected = STATELESS[name](dtype)
    with split_at(700) as events:
        got = STATELESS[name](dtype)
    assert_close(got, expected, {"float16": 2**-9, "float32": 2**-18}.get(dtype, 2**-45))
    assert "random" in [event.kind for event in events]


def test_categorical_draws_are_those_of_the_stock_kernel():
    logits = tensor([3, 51]) / 4
    with split_at(700) as events:
        got = tf.random.stateless_categorical(logits, 99, SEED)
    assert_close(got, tf.random.stateless_categorical(logits, 99, SEED))
    assert [event.kind for event in events] == ["random"]


def test_draws_of_many_classes_do_not_repeat_the_last_piece():
    with split_at(2**17):
        drawn = tf.random.categorical(tf.zeros([1, 4096]), 256, seed=5)
    assert np.unique(drawn).size > 235  # 248 are expected.


@pytest.mark.parametrize("draw", [tf.random.uniform, tf.random.normal, tf.random.truncated_normal])
def test_neither_pieces_nor_calls_repeat_each_other(draw):
    with split_at(700):
        both = np.concatenate([draw([3000], dtype=tf.float64, seed=5) for _ in range(2)])
    assert np.unique(both).size == both.size
