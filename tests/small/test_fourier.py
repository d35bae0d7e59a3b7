"""Fourier transforms by batch, axis by axis, and by the factors of one long axis."""

import numpy as np
import pytest
import tensorflow as tf

from on_device import assert_close, soft_placement, split_at

REFERENCES = {"FFT": "fftn", "IFFT": "ifftn", "RFFT": "rfftn", "IRFFT": "irfftn"}
#: The batch, the lengths, and the threshold.
FORMS = {
    "batch": ([7, 9], [30], 1000),
    "batch of images": ([23], [6, 10], 2000),
    "batch of volumes": ([23], [3, 4, 5], 2000),
    "one image": ([], [34, 50], 1000),
    "odd volumes": ([2], [9, 14, 15], 1000),
    "one column": ([], [900, 1], 500),
    "long axis": ([2], [6 * 131], 500),
    "long odd axis": ([], [45 * 35], 500),
    "long square axis": ([], [32 * 32], 500),
    "long axis of odd and even factors": ([], [31 * 34], 500),
    "twice a prime": ([], [2 * 521], 500),
    "long prime axis": ([], [1031], 500),
    "long first axis": ([], [1200, 4], 500),
}


def signal(kind, shape, double=False):
    x = np.random.default_rng(0).normal(size=[*shape, 2])
    x = x[..., 0] if kind == "RFFT" else x.view(np.complex128)[..., 0]
    return x if double else x.astype(np.float32 if kind == "RFFT" else np.complex64)


def call_and_reference(kind, batch, lengths, double=False, spare=0):
    sides = [*lengths[:-1], lengths[-1] // 2 + 1] if kind == "IRFFT" else lengths
    x = signal(kind, [*batch, *(side + spare for side in sides)], double)
    axes = range(-len(lengths), 0)
    expected = getattr(np.fft, REFERENCES[kind])(x.astype(np.result_type(x, "f8")), lengths, axes)
    if not double:
        expected = expected.astype(np.float32 if kind == "IRFFT" else np.complex64)
    others = {"fft_length": lengths} if "R" in kind else {}
    if "R" in kind:
        others["Treal" if kind == "IRFFT" else "Tcomplex"] = expected.dtype
    op = kind + ["", "2D", "3D"][len(lengths) - 1]
    return (
        op,
        lambda x: getattr(tf.raw_ops, op)(input=tf.identity(x), **others),
        x,
        tf.constant(expected),
    )


@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("form", FORMS)
def test_a_large_transform_is_numpys(kind, form):
    *sizes, threshold = FORMS[form]
    op, call, x, expected = call_and_reference(kind, *sizes, spare=2 * ("R" in kind))
    with split_at(threshold) as events:
        given = tf.constant(x)
        assert_close(call(given), expected, 1e-4)
    assert [(event.op, event.kind) for event in events] == [(op, "fourier")]
    np.testing.assert_array_equal(given, x)  # cuFFT may overwrite an input.


@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("form", ["one image", "long axis"])
def test_double_precision_is_kept(kind, form):
    *sizes, threshold = FORMS[form]
    _, call, x, expected = call_and_reference(kind, *sizes, double=True)
    with split_at(threshold):
        assert_close(call(x), expected, 1e-12)


@pytest.mark.parametrize("kind", REFERENCES)
@pytest.mark.parametrize("form", ["batch", "odd volumes"])
def test_under_xla(kind, form):
    *sizes, threshold = FORMS[form]
    op, call, x, expected = call_and_reference(kind, *sizes, spare="R" in kind)
    with split_at(threshold) as events:
        assert_close(tf.function(call, jit_compile=True)(x), expected, 1e-4)
    assert (op, "fourier") in [(event.op, event.kind) for event in events]


@pytest.mark.skipif(not hasattr(tf.raw_ops, "RFFTND"), reason="this release lacks the op")
def test_more_axes_than_cufft_takes():
    """The stock kernel overruns an array of three."""
    x = signal("RFFT", [2, 3, 4, 5, 6])
    with tf.device("/GPU:0"):
        spectrum = tf.raw_ops.RFFTND(input=x, fft_length=[3, 4, 5, 6], axes=[1, 2, 3, -1])
        back = tf.raw_ops.IRFFTND(input=spectrum, fft_length=[3, 4, 5, 6], axes=[1, 2, 3, 4])
    np.testing.assert_allclose(spectrum, np.fft.rfftn(x, axes=[1, 2, 3, 4]), atol=1e-4)
    np.testing.assert_allclose(back, x, atol=1e-5)


def test_an_input_shorter_than_the_transform_is_rejected_as_on_stock():
    with split_at(100), pytest.raises(tf.errors.InvalidArgumentError, match="length of at least"):
        tf.raw_ops.RFFT(input=tf.ones([50, 8]), fft_length=[16])


@pytest.mark.parametrize("others", [{"fft_length": [-4]}, {"Tcomplex": tf.complex128}])
def test_an_invalid_transform_is_not_called_too_large(others):
    with split_at(100), pytest.raises(tf.errors.InvalidArgumentError):
        tf.raw_ops.RFFT(input=tf.ones([50, 8]), **{"fft_length": [8]} | others)


@pytest.mark.parametrize(("lengths", "sides"), [([0, 8], [0, 5]), ([4, 0], [4, 0])])
def test_a_length_of_zero_gives_no_points(lengths, sides):
    with split_at(100):
        assert tf.raw_ops.RFFT2D(input=tf.ones([50, 4, 8]), fft_length=lengths).shape[1:] == sides


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_spectrogram_and_its_gradient(jit_compile):
    def with_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            magnitudes = tf.abs(tf.signal.stft(x, 50, 20, 64))
        return magnitudes, tape.gradient(magnitudes, x)

    x = signal("RFFT", [9, 700])
    with tf.device("/CPU:0"):
        expected = with_gradient(tf.constant(x))
    with soft_placement(), split_at(5000) as events:
        got = tf.function(with_gradient, jit_compile=jit_compile)(x)
    assert any(event.kind == "fourier" for event in events)
    for ours, cpus in zip(got, expected, strict=True):
        assert_close(ours, cpus, 5e-3)
