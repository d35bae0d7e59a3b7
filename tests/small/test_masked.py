"""Under XLA, an empty tensor keeps a length that depends on data."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import soft_placement

MASK = np.array([True, False, True, True, False, True, False])

#: Of the rows that the mask keeps.
CALLS = {
    "itself": lambda x: [x, x[:, :0]],
    "shape": tf.shape,
    "row sums": lambda x: tf.reduce_sum(x[:, :0], 1) + 1,
    "product": lambda x: x @ tf.zeros([x.shape[1], 2]) + 1,
    "slices": lambda x: [x[1:, :0], x[:-1, :0], x[-3:, :0], x[5:, :0], x[-4:3, :0]],
    "new axes": lambda x: [x[..., None, :0], x[:, None][:, 0, :0], tf.transpose(x)[:0]],
    "gather of nothing": lambda x: tf.gather(x, tf.zeros([2, 0], tf.int32), axis=-1),
    "gather by coordinates": lambda x: tf.gather_nd(tf.transpose(x), tf.zeros([0, 1], tf.int32)),
}


def _gradient(call):
    def of(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return tape.gradient(y, x)

    return of


def _no_pixels(x):
    return x[:, :0, None, None]


CALLS |= {
    "slice's gradient": _gradient(lambda x: x[:, :0]),
    "pooling's gradient": lambda x: _gradient(lambda y: tf.nn.avg_pool2d(y, 2, 2, "SAME"))(
        _no_pixels(x)
    ),
    "patches": lambda x: tf.image.extract_patches(
        x[:, None, None, :0], [1] * 4, [1] * 4, [1] * 4, "SAME"
    ),
    "spectrum": lambda x: tf.zeros_like(tf.signal.rfft(x[:, :0], [4])),
}
if tf.__version__ >= "2.22":  # Earlier releases raise for these.
    CALLS["two new axes"] = lambda x: x[None, ..., None, :0]
    CALLS["strides"] = lambda x: [x[rows, :0] for rows in np.s_[::3, ::-1, -2:0:-2, 9::-1, 2:-4:-1]]


def compiled(call, *arguments):
    with soft_placement():
        return tf.function(call, jit_compile=True, autograph=False)(*map(tf.constant, arguments))


@pytest.mark.parametrize("columns", [0, 2])
def test_masked_rows_keep_their_number(columns):
    def calls(x):
        return {name: call(x) for name, call in CALLS.items()}

    x = np.ones([len(MASK), columns], "float32")
    got = compiled(lambda x, mask: calls(tf.boolean_mask(x, mask)), x, MASK)
    with tf.device("/CPU:0"):
        expected = calls(tf.constant(x[MASK]))
    for name in CALLS:
        for a, b in zip(tf.nest.flatten(got[name]), tf.nest.flatten(expected[name]), strict=True):
            np.testing.assert_array_equal(a, b, name, strict=True)


@pytest.mark.parametrize(("gather", "shape"), [(tf.gather, [4, 1, 3]), (tf.gather_nd, [4, 3])])
def test_masked_indices_read_zeros_from_an_empty_table(gather, shape):
    got = compiled(lambda x, mask: gather(x, tf.where(mask)), np.ones([0, 3], "float32"), MASK)
    np.testing.assert_array_equal(got, np.zeros(shape, "float32"), strict=True)


def test_the_gradient_of_a_convolution_of_masked_images_with_no_pixels():
    """The CPU's kernel crashes."""
    gradient = _gradient(lambda y: tf.nn.conv2d(y, tf.ones([1, 1, 1, 2]), 2, "SAME"))
    got = compiled(
        lambda x, mask: gradient(tf.boolean_mask(x, mask)), np.ones([7, 0, 3, 1], "f"), MASK
    )
    assert got.shape == [4, 0, 3, 1]
