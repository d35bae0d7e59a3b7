"""The loop of the GAN's author: halve the batch until a step finishes."""

import numpy as np
import tensorflow as tf

import tf_int64  # noqa: F401
from tf_int64_verify.demo.gan import FEATURES, NOISE, Gan


def train(keras, batch):
    gan = Gan(keras, "mixed_float16")
    before = gan.generator.get_weights()[0]
    while True:
        try:
            noise, real = tf.random.normal([batch, NOISE]), tf.random.uniform([batch, FEATURES])
            losses, _ = gan.step(noise, real)
            break
        except tf.errors.ResourceExhaustedError:
            batch //= 2
    assert np.isfinite(losses).all()
    assert (gan.generator.get_weights()[0] != before).any()
    print(batch)
