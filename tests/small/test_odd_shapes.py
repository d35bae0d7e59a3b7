"""Rows that are not whole vectors, on sizes large enough for the kernels that realign them.

Each allocation is exact on the simulator, so a read past either end of an input faults.
"""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from on_device import FLOATS, assert_close, check_plan, split_at, tensor

#: One for each width of element.
widths = st.sampled_from(["uint8", "float16", "float32", "float64"])
reals = st.sampled_from([*FLOATS, "float64"])
thresholds = st.sampled_from([700, 9_000, 10**6])
samplings = st.sampled_from([{}, {"align_corners": True}, {"half_pixel_centers": True}])
long_sides = st.sampled_from([64, 65, 113, 127, 128, 129, 143, 144, 257])


@given(st.integers(1, 3), long_sides, long_sides, widths, thresholds)
def test_transpose_of_long_axes(batch, rows, columns, dtype, threshold):
    x = tensor([batch, rows, columns], dtype)
    with split_at(min(threshold, batch * rows * columns - 1)):
        got = tf.transpose(x, [0, 2, 1])
    np.testing.assert_array_equal(got, x.numpy().transpose(0, 2, 1))


@pytest.mark.parametrize("threshold", [70_000, 700_000])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float64"])
@pytest.mark.parametrize("shape", [[1, 1296, 1040], [1, 1301, 1031], [2, 456, 1040]])
def test_transpose_in_groups_of_tiles(shape, dtype, threshold):
    """The last group reaches past the end of the output's rows."""
    x = tensor(shape, dtype)
    with split_at(threshold):
        got = tf.transpose(x, [0, 2, 1])
    np.testing.assert_array_equal(got, x.numpy().transpose(0, 2, 1))


@given(
    st.sampled_from([2, 3, 5, 21, 63]),
    st.sampled_from([700, 2047, 2720, 5441]),
    st.booleans(),
    widths,
    thresholds,
)
def test_transpose_of_a_short_axis(short, long, is_last, dtype, threshold):
    x = tensor([2, long, short] if is_last else [2, short, long], dtype)
    with split_at(min(threshold, 2 * short * long - 1)):
        got = tf.transpose(x, [0, 2, 1])
    np.testing.assert_array_equal(got, x.numpy().transpose(0, 2, 1))


@given(st.integers(129, 800), st.integers(0, 17), st.integers(1, 17), widths, thresholds)
def test_pad_slice_and_reverse_rows(columns, before, after, dtype, threshold):
    x, margins = tensor([7, columns], dtype), [[1, 0], [before, after]]
    with split_at(min(threshold, 7 * columns - 1)):
        padded = tf.pad(x, margins, constant_values=9)
        part = padded[:0:-1, before:-after]
    np.testing.assert_array_equal(padded, np.pad(x, margins, constant_values=9))
    np.testing.assert_array_equal(part, x.numpy()[::-1])


@given(st.integers(15, 300), st.sampled_from([1, 2, 3]), widths, thresholds)
def test_rows_that_repeat_a_value(columns, channels, dtype, threshold):
    x, shape = tensor([5, 1, channels], dtype.replace("uint8", "bool")), [2, 5, columns, channels]
    with split_at(min(threshold, np.prod(shape) - 1)):
        got = tf.broadcast_to(x, shape)
    np.testing.assert_array_equal(got, np.broadcast_to(x, shape))


@given(st.integers(129, 1500), st.sampled_from(["float16", "float32", "float64"]), thresholds)
def test_gather_and_assign_rows(columns, dtype, threshold):
    table, rows = tensor([9, columns], dtype), tf.constant([8, 0, 3, 4])
    check_plan("Gather", threshold, params=table, indices=tf.constant([8, 0, 9, 3, -1, 8]))
    updates = tensor([4, columns], dtype, seed=1)
    check_plan(
        "ResourceScatterUpdate",
        threshold,
        variables=["resource"],
        resource=table,
        indices=rows,
        updates=updates,
    )


@given(
    st.sampled_from([[5, 1001], [3, 4, 75], [1003, 3], [2, 136, 5], [2, 131, 3], [67, 131]]),
    st.sets(st.integers(-2, -1), min_size=1) | st.just({0, -1}),
    st.booleans(),
    reals,
    st.sampled_from([70, 700, 10**6]),
)
def test_sums(shape, axes, is_norm, dtype, threshold):
    x, axes = tensor(shape, dtype), tuple(axes)
    wide = x.numpy().astype(np.float64)
    with split_at(min(threshold, wide.size - 1)):
        got = (tf.raw_ops.EuclideanNorm if is_norm else tf.raw_ops.Sum)(input=x, axis=axes)
    exact = np.sqrt((wide**2).sum(axes)) if is_norm else wide.sum(axes)
    expected = tf.constant(np.asarray(exact).astype(x.numpy().dtype))
    assert_close(got, expected, is_norm * 2.0 ** (-7 if x.dtype.size == 2 else -22))


@given(st.sampled_from([2, 3, 10, 49, 127, 129, 255, 257, 511, 513]), reals, thresholds)
def test_means_of_short_rows(columns, dtype, threshold):
    """There are rows for several blocks, and the longest are just too long to be staged."""
    x = tensor([40_000 // columns, columns], dtype)
    with split_at(min(threshold, 39_000)):
        got = tf.reduce_mean(x, 1)
    expected = x.numpy().astype(np.float64).mean(1).astype(x.numpy().dtype)
    assert_close(got, tf.constant(expected), 2.0 ** (-7 if x.dtype.size == 2 else -22))


@st.composite
def images(draw):
    """A shape, and a size that may be many times smaller or larger."""
    heights, widths = st.sampled_from([1, 7, 9, 17, 35]), st.sampled_from([3, 43, 111, 350, 901])
    shape = [2, draw(heights), draw(widths), draw(st.sampled_from([1, 2, 3, 5, 21]))]
    return shape, [draw(heights), draw(widths)]


few = settings(max_examples=25)


@few
@given(images(), samplings, reals, thresholds)
def test_resize(problem, sampling, dtype, threshold):
    shape, size = problem
    images = tensor(shape, dtype)
    check_plan("ResizeNearestNeighbor", 10 * threshold, images=images, size=size, **sampling)


@few
@given(images(), samplings, reals, thresholds)
def test_nearest_gradient(problem, sampling, dtype, threshold):
    shape, size = problem
    with tf.device("/GPU:0"):
        exact = tf.raw_ops.ResizeNearestNeighborGrad(grads=tensor(shape), size=size, **sampling)
    with split_at(min(10 * threshold, np.prod(shape) - 1)):
        got = tf.raw_ops.ResizeNearestNeighborGrad(
            grads=tensor(shape, dtype), size=size, **sampling
        )
    assert_close(got, tf.cast(exact, dtype))


@few
@given(images(), samplings, thresholds)
def test_bilinear_gradient(problem, sampling, threshold):
    shape, size = problem
    original = tensor([2, *size, shape[3]])
    check_plan(
        "ResizeBilinearGrad",
        10 * threshold,
        rounds=True,
        grads=tensor(shape),
        original_image=original,
        **sampling,
    )


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("shape", [[2, 8, 8, 3], [3, 7, 5, 3], [1, 13, 11, 6], [3, 7, 5, 1]])
def test_batch_norm(shape, dtype):
    x, values = tensor(shape, dtype), [tensor(shape[-1:], seed=seed) for seed in range(4)]
    scale, offset, mean, variance = *values[:3], tf.abs(values[3]) + 1

    def step():
        with tf.GradientTape() as tape:
            tape.watch([x, scale, offset])
            results = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, variance)
        return [*results, *tape.gradient(results[0], [x, scale, offset], tensor(shape, dtype, 5))]

    expected = step()
    with split_at(100) as events:
        got = step()
    assert {"FusedBatchNormV3", "FusedBatchNormGradV3"} <= {event.op for event in events}
    for ours, stock in zip(got, expected, strict=True):
        assert_close(ours, stock, 2**-8)
