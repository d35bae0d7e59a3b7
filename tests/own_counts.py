"""A program's own int32 arithmetic beside a large tensor. Each scene is run in a child process."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_int64  # noqa: F401

SHAPE = [1100, 250, 250, 64]
SIZE, STRIDE = 4_400_000_000, 4_000_000


def _sides(x):
    return tf.unstack(tf.shape(x), 4)


def _position(x):
    """The last row, as a number that XLA can't know."""
    return tf.cast(tf.reshape(x[:1, :1, :1, :1], []), tf.int32) + 1099


def _total_of_slices(x):
    per_slice = tf.reduce_prod(tf.shape(x)[1:]) * 500
    return per_slice + per_slice


#: The op that must raise, its true value, and the program. Grappler may use another op.
IDIOMS = [
    ("Prod|Size", SIZE, lambda x: tf.reduce_prod(tf.shape(x))),
    ("Cumprod", SIZE, lambda x: tf.math.cumprod(tf.shape(x))),
    ("Mul", SIZE, lambda x: _sides(x)[0] * _sides(x)[1] * _sides(x)[2] * _sides(x)[3]),
    ("Mul", SIZE, lambda x: tf.multiply(*tf.unstack(tf.shape(tf.reshape(x, [1100, -1]))))),
    ("Mul|Square", STRIDE**2, lambda x: tf.square(tf.reduce_prod(tf.shape(x)[1:]))),
    ("Mul", SIZE - STRIDE, lambda x: tf.range(tf.shape(x)[0]) * tf.reduce_prod(tf.shape(x)[1:])),
    ("Mul", SIZE - STRIDE, lambda x: tf.range(1100) * x.shape[1:].num_elements()),
    ("Mul", SIZE - STRIDE, lambda x: _position(x) * tf.reduce_prod(tf.shape(x)[1:])),
    ("Add.*|Mul", 1000 * STRIDE, _total_of_slices),
    ("Sum", SIZE, lambda x: tf.reduce_sum(tf.fill([1100], STRIDE - 1099) + _position(x))),
    ("Cumsum", SIZE, lambda x: tf.cumsum(tf.fill([1100], STRIDE - 1099) + _position(x))),
    ("Cast", SIZE, lambda x: tf.cast(tf.size(x, tf.int64), tf.int32)),
    ("Cast", SIZE - 1, lambda x: tf.cast(tf.size(x, tf.int64) - 1, tf.int32)),
    ("Cast", SIZE * 7 // 9, lambda x: tf.cast(tf.size(x, tf.int64) * 7 // 9, tf.int32)),
    ("Cast", SIZE // 2, lambda x: tf.cast(tf.cast(tf.size(x, tf.int64), tf.float64) / 2, tf.int32)),
    (
        "Cast",
        SIZE - STRIDE,
        lambda x: tf.cast(tf.range(tf.shape(x, tf.int64)[0]) * STRIDE, tf.int32),
    ),
]

_IDS = np.array([1, 123456789, -987654321, 2**31 - 1, 77], "int32")
_WORDS = np.array([0xDEADBEEF, 0x80000001, 0xC0FFEE00], "int64")


def _polynomial_hash(ids):
    state = ids[:1] * 0 + 17  # NumPy 1 would widen a scalar.
    for letter in range(40):
        state = state * 31 + letter
    return state


#: These wrap on purpose, or not at all. They take NumPy's arrays too.
HARMLESS = [
    lambda ids: ids * 1103515245 + 12345,
    lambda ids: ids * ids + ids,
    lambda ids: _polynomial_hash(ids),
]


def _compilers(x, all_ways):
    """Eagerly, and with and without XLA: each with known shapes or not, or in `all_ways`."""
    yield lambda call: call(x)
    for xla, batch in [(False, None), (True, 1100), *[(False, 1100), (True, None)] * all_ways]:
        spec = [tf.TensorSpec([batch, *SHAPE[1:]], x.dtype)]
        yield lambda call, spec=spec, xla=xla: tf.function(
            call, spec, autograph=False, jit_compile=xla
        )(x)


# An earlier XLA gives every failure of a custom call as an internal error.
WRAPS = (tf.errors.InvalidArgumentError,) + (tf.errors.InternalError,) * (tf.__version__ < "2.20")


def _large():
    """The pages that are not written cost nothing."""
    x = tf.raw_ops.Empty(shape=SHAPE, dtype=tf.bool)
    assert not x[0, 0, 0, 0]
    return x


def idioms_raise(device="/GPU:0", all_ways=False):
    with tf.device(device):
        for run in _compilers(_large(), all_ways):
            for op, value, call in IDIOMS:
                words = rf"({op}): .*({value:,}|{value}).*int64"
                with pytest.raises(WRAPS, match=words):
                    print(op, value, run(call))


def a_side_that_python_has_folded_raises():
    """The compiled function has no op on the large tensor itself."""
    offset = tf.function(lambda x, row: row * x.shape[1:].num_elements(), jit_compile=True)
    assert offset(_large(), tf.constant(2)) == 2 * STRIDE
    with pytest.raises(WRAPS, match=f"Mul: .*{SIZE - STRIDE:,}"):
        print(offset(_large(), tf.constant(1099)))


def hashes_wrap():
    def hashes(x):
        zero = _position(x) - 1099
        ids, words = _IDS + zero, _WORDS + tf.cast(zero, tf.int64)
        strides = tf.math.cumprod(tf.shape(x), exclusive=True, reverse=True)
        others = tf.cast(words, tf.int32), tf.reduce_sum(ids), strides
        return [call(ids) for call in HARMLESS], others

    with np.errstate(over="ignore"):
        others = _WORDS.astype("int32"), _IDS.sum(dtype="int32"), [STRIDE, 16000, 64, 1]
        expected = [*(call(_IDS) for call in HARMLESS), *others]
    for run in _compilers(_large(), all_ways=False):
        for got, right in zip(tf.nest.flatten(run(hashes)), expected, strict=True):
            np.testing.assert_array_equal(got, right)


def constants_of_hashes_wrap():
    _large()
    wrapped = 0x9E3779B9 - 2**32
    assert (
        tf.constant(1) * 0x9E3779B9 == tf.bitwise.bitwise_xor(tf.constant(0), 0x9E3779B9) == wrapped
    )
    assert tf.cast(tf.constant(0x9E3779B9, tf.int64), tf.int32) == wrapped


def a_position_raises():
    place = 2**31 + 123_457
    x = tf.scatter_nd(tf.constant([[place]]), tf.ones([1], tf.float16), [2**31 + 1_000_003])
    for found in tf.argmax(x), tf.where(x > 0):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"Cast: .*{place:,}"):
            tf.cast(found, tf.int32)
    assert keras.ops.nonzero(x)[0] == keras.ops.argmax(x) == place
    assert keras.ops.take(x, tf.constant([place - x.shape[0]])) == 1


def a_small_program_wraps_as_on_stock():
    assert tf.reduce_prod(SHAPE) == SIZE - 2**32
    assert tf.cast(tf.constant(SIZE), tf.int32) == SIZE - 2**32


def totals_raise():
    """Of a mask that is true but for its first 100 rows."""
    rows = tf.range(2200)[:, None] >= 100
    words = r"(Sum|Cumsum).* (2,202,009,600|2[12]\d{8}).*int64"

    def mask():
        return tf.broadcast_to(rows, [2200, 2**20])

    def count(mask):
        return tf.reduce_sum(tf.cast(mask, tf.int32))

    def count_by_rows(mask):
        return tf.reduce_sum(tf.reduce_sum(tf.cast(mask, tf.int32), 1))

    for call in count, count_by_rows:
        with pytest.raises(WRAPS, match=words):
            tf.function(lambda call=call: call(mask()), jit_compile=True)()
    assert tf.function(lambda: count(~mask()), jit_compile=True)() == 100 * 2**20
    with tf.device("/CPU:0"), pytest.raises(tf.errors.InvalidArgumentError, match=words):
        count(mask())
