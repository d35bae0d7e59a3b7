"""Compares an op on the overlay with TensorFlow's CPU kernel."""

import numpy as np
import tensorflow as tf

import tf_int64  # noqa: F401


def run_on(device, op, arguments):
    """The op's outputs as a flat list. Without soft placement, so the device is the one named."""
    tf.config.set_soft_device_placement(False)

    def upload(value):
        if isinstance(value, list):
            return [upload(item) for item in value]
        return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value

    with tf.device(device):
        outputs = getattr(tf.raw_ops, op)(**{name: upload(v) for name, v in arguments.items()})
    return [output.numpy() for output in tf.nest.flatten(outputs)]


def same_as_cpu(op, tolerance=0, **arguments):
    on_gpu, on_cpu = (run_on(device, op, arguments) for device in ("/GPU:0", "/CPU:0"))
    for got, expected in zip(on_gpu, on_cpu, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if tolerance:
            wide = np.complex128 if np.iscomplexobj(got) else np.float64
            np.testing.assert_allclose(
                got.astype(wide), expected.astype(wide), tolerance, tolerance
            )
        else:
            np.testing.assert_array_equal(got, expected)
