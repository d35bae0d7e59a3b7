"""The random generators that the patches touch."""

import numpy as np
import pytest
import tensorflow as tf

from compare import run_on, same_as_cpu


def generator_results(device, op, dtype, size):
    """Two draws from one state, and the state after them."""
    with tf.device(device):
        state = tf.Variable(np.array([1, 2, 3], np.int64))
        arguments = {"resource": state.handle, "algorithm": 1, "shape": [size], "dtype": dtype}
        draws = [getattr(tf.raw_ops, op)(**arguments).numpy() for _ in range(2)]
        return [*draws, state.numpy()]


@pytest.mark.parametrize(
    ("op", "dtype", "size"),
    [
        ("StatefulUniform", tf.float32, 1001),
        ("StatefulUniform", tf.float32, 0),
        ("StatefulUniformFullInt", tf.int64, 1001),
    ],
)
def test_a_stateful_generator_draws_and_advances_as_on_the_cpu(op, dtype, size):
    on_gpu, on_cpu = (generator_results(device, op, dtype, size) for device in ("/GPU:0", "/CPU:0"))
    for got, expected in zip(on_gpu, on_cpu, strict=True):
        np.testing.assert_array_equal(got, expected)


def test_gamma_draws_as_on_the_cpu():
    alpha = np.array([0.5, 1, 3], np.float32)
    same_as_cpu("StatelessRandomGammaV2", 1e-5, shape=[100, 3], seed=[1, 2], alpha=alpha)


def test_truncated_normal_keeps_each_row_within_its_own_bounds():
    # One row for each of the kernel's samplers: normal, uniform and exponential.
    low, high = np.array([[-3, 0.25, 4], [3, 0.5, 9]], np.float32)
    arguments = {"means": np.float32(0), "stdevs": np.float32(1), "minvals": low, "maxvals": high}
    (rows,) = run_on(
        "/GPU:0", "ParameterizedTruncatedNormal", {"shape": [3, 2000], "seed": 1, **arguments}
    )
    assert ((low[:, None] <= rows) & (rows <= high[:, None])).all()
    np.testing.assert_allclose(rows.mean(1), [0, 0.373, 4.226], atol=0.07)


@pytest.mark.parametrize("output_dtype", [tf.int32, tf.int64])
def test_multinomial_follows_each_rows_probabilities(output_dtype):
    chances = np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]], np.float32)
    arguments = {"logits": np.log(chances), "num_samples": 1000, "output_dtype": output_dtype}
    (rows,) = run_on("/GPU:0", "Multinomial", {"seed": 1, **arguments})
    np.testing.assert_allclose([np.bincount(row) / 1000 for row in rows], chances, atol=0.05)
