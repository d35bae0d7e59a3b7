"""A length or a position beyond int32, given as a Python number, is never wrapped."""

import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from installed_keras import KERAS_3
from on_device import soft_placement

N = 2**32 + 8  # In int32 it is 8, for which each of these calls gives a result.
ONE, SEED = [1.0], [1, 2]

REFUSED = {
    "range": lambda n: tf.range(n, dtype=tf.int32),
    "linspace": lambda n: tf.linspace(0.0, 1.0, n),
    "repeat": lambda n: tf.repeat(ONE, n),
    "hann_window": tf.signal.hann_window,
    "kaiser_window": tf.signal.kaiser_window,
    "mel": lambda n: tf.signal.linear_to_mel_weight_matrix(2, n)[:, 0],
    "bincount": lambda n: tf.math.bincount([1], minlength=n),
    "histogram": lambda n: tf.histogram_fixed_width(ONE, [0.0, 2.0], n),
    "resize": lambda n: tf.image.resize(tf.ones([2, 2, 1]), np.array([1, n])),
    "diag": lambda n: tf.linalg.diag(ONE, num_cols=n),
    "top_k": lambda n: tf.math.top_k(tf.ones([9]), n).values,
    "gamma": lambda n: tf.random.gamma([n], 1.0),
    "poisson": lambda n: tf.random.poisson([n], 1.0),
    "categorical": lambda n: tf.random.categorical([ONE], n),
    "stateless_categorical": lambda n: tf.random.stateless_categorical([ONE], n, SEED),
    **{
        name: lambda n, name=name: getattr(tf.sparse, name)(ONE, [0], [0], n)
        for name in ("segment_sum", "segment_mean", "segment_sqrt_n")
    },
    "histogram_bins": lambda n: tf.histogram_fixed_width_bins(ONE * 8, [0.0, 2.0], n),
    "rfft": lambda n: tf.signal.rfft([ONE] * 8, [n])[:, 0],
    "irfft": lambda n: tf.signal.irfft([1j], [n]),
    "irfft2d": lambda n: tf.signal.irfft2d([[1j]], [1, n]),
    "stft": lambda n: tf.signal.stft(ONE * 8, 1, 1, n)[:, 0],
    "inverse_stft": lambda n: tf.signal.inverse_stft([[1j]], 8, 1, n),
    "random_crop": lambda n: tf.image.random_crop(ONE * 9, [n]),
    "stateless_crop": lambda n: tf.image.stateless_random_crop(ONE * 9, [n], SEED),
    "crop_and_resize": lambda n: tf.image.crop_and_resize([[[ONE]]], [ONE * 4], [0], [1, n]),
    "glimpse": lambda n: tf.image.extract_glimpse([[[ONE]]], [1, n], [ONE * 2]),
    **{
        name: lambda n, name=name: getattr(tf.compat.v1.image, name)(tf.ones([1] * 4), [1, n])
        for name in ("resize_images", "resize_area", "resize_bicubic", "resize_bilinear")
    },
    "diag_offset": lambda n: tf.linalg.diag(ONE, k=n)[0, 1:],
    "diag_part": lambda n: tf.linalg.diag_part(tf.ones([16, 16]), k=n),
    "set_diag": lambda n: tf.linalg.set_diag(tf.ones([1, 9]), ONE, k=n)[0, 1:],
    "ragged_bincount": lambda n: tf.math.bincount(tf.ragged.constant([[1]]), minlength=n),
    "numpy.full": lambda n: tnp.full([n], 1.0),
    "numpy.tile": lambda n: tnp.tile(ONE, n),
    "numpy.pad": lambda n: tnp.pad(ONE, [[0, n]], "constant")[1:],
    "numpy.geomspace": lambda n: tnp.geomspace(1.0, 2.0, n),
}
_OF_KERAS = {
    "arange": lambda n: KERAS_3.ops.arange(n),
    "pad": lambda n: KERAS_3.ops.pad(ONE, [[0, n]])[1:],
    "blackman": lambda n: KERAS_3.ops.blackman(n),
    "hamming": lambda n: KERAS_3.ops.hamming(n),
    "hanning": lambda n: KERAS_3.ops.hanning(n),
    "kaiser": lambda n: KERAS_3.ops.kaiser(n, 2.0),
}
if KERAS_3:
    REFUSED |= {f"keras.{x}": call for x, call in _OF_KERAS.items() if hasattr(KERAS_3.ops, x)}


@pytest.mark.parametrize("name", REFUSED)
def test_a_length_that_must_be_int32_raises(name):
    with tf.device("/CPU:0"):
        assert tf.size(REFUSED[name](8)) == 8
        for call in REFUSED[name], tf.function(REFUSED[name], autograph=False):
            with pytest.raises(tf.errors.InvalidArgumentError, match="is 4,294,967,304, which"):
                call(N)


@pytest.mark.parametrize("kind", ["sum", "prod", "min", "max"])
def test_an_eager_call_with_that_many_segments(kind):
    reduce = getattr(tf.math, f"unsorted_segment_{kind}")
    with tf.device("/CPU:0"):
        assert reduce(tf.zeros([1, 0]), [0], N).shape == [N, 0]


@pytest.mark.parametrize("mode", [lambda call: call, tf.function], ids=["eager", "function"])
def test_a_slice_of_a_long_axis(mode):
    rows = mode(lambda x, first, count: tf.shape(tf.slice(x, [first, 0], [count, 0]), tf.int64)[0])
    with tf.device("/CPU:0"):
        x = tf.zeros([N + 99, 0])
        assert [rows(x, 0, N), rows(x, N, -1)] == [N, 99]


BOXES = np.float32([[i, 0, i + 1, 1] for i in range(12)])
#: Each gives 12 results unless its limit is lower.
LIMITED = {
    "strided_slice": lambda n: tf.strided_slice(ONE * 12, [0], [n]),
    "bincount": lambda n: tf.math.bincount([11], maxlength=n),
    "ragged_bincount": lambda n: tf.math.bincount(tf.ragged.constant([[11]]), maxlength=n),
    "sparse_bincount": lambda n: tf.math.bincount(tf.SparseTensor([[0]], [11], [1]), maxlength=n),
    "suppression": lambda n: tf.image.non_max_suppression(BOXES, ONE * 12, n),
    "with_scores": lambda n: tf.image.non_max_suppression_with_scores(BOXES, ONE * 12, n)[0],
    "overlaps": lambda n: tf.image.non_max_suppression_overlaps(tf.eye(12), ONE * 12, n),
    "proposals": lambda n: tf.where(
        tf.image.generate_bounding_box_proposals(
            [[[ONE * 12]]],
            tf.zeros([1, 1, 1, 48]),
            [[99.0, 99, 1, 99, 99]],
            4 * BOXES.reshape(1, 1, -1),
            0.7,
            n,
            1,
        )[1]
    ),
    "combined": lambda n: tf.range(
        tf.image.combined_non_max_suppression(BOXES[None, :, None], [[ONE] * 12], n, 20)[3][0]
    ),
}


@pytest.mark.parametrize("name", LIMITED)
def test_a_huge_upper_limit_is_none(name):
    with soft_placement():
        for call in LIMITED[name], tf.function(LIMITED[name], autograph=False):
            assert [len(call(n)) for n in (8, N, sys.maxsize)] == [8, 12, 12]


@pytest.mark.parametrize(
    "suppress",
    [
        lambda n: tf.image.combined_non_max_suppression(BOXES[None, :, None], [[ONE] * 12], 5, n),
        lambda n: tf.image.non_max_suppression_padded(tf.constant(BOXES), tf.ones([12]), n),
    ],
    ids=["combined", "padded"],
)
def test_a_length_that_stock_refuses_keeps_its_error(suppress):
    with pytest.raises(TypeError, match="has type int64 that does not match"):
        tf.function(suppress, autograph=False).get_concrete_function(N)


def test_an_index_is_unravelled_along_a_long_axis():
    with tf.device("/CPU:0"):
        assert tf.unravel_index(20, [2, N]).numpy().tolist() == [0, 20]


@pytest.mark.parametrize("mode", [lambda call: call, tf.function], ids=["eager", "function"])
def test_a_constant_keeps_a_long_axis(mode):
    with tf.device("/CPU:0"):
        assert mode(lambda: tf.constant(0.5, shape=[N, 0]))().shape == [N, 0]


def test_a_graph_does_not_spell_out_a_huge_constant():
    huge = tf.function(lambda: tf.constant(0.5, tf.half, [N])).get_concrete_function()
    filled = huge.outputs[0].op.inputs[0]
    assert (filled.op.type, filled.shape, filled.dtype) == ("Fill", [N], tf.half)
    assert tf.get_static_value(filled.op.inputs[1]) == 0.5
