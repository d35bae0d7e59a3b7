"""The GAN trains above 2^31 elements."""

import re

import pytest

from children import COMMAND, run, simulate


@pytest.mark.parametrize(("keras", "batch"), [(2, 1024), (3, 576)])
def test_demo(keras, batch):
    said = run(COMMAND, "demo", f"--keras={keras}", f"--batch={batch}").stdout
    print(said)
    assert int(re.search(r"PASS: batch (\d+) agrees", said)[1]) >= 576
    assert "Conv2DBackpropFilter above the limit" in said
    assert "exceeds the tolerance" in said


BACK_OFF = """
    import numpy as np, tensorflow as tf
    import tf_int64
    from tf_int64.demo.gan import FEATURES, NOISE, Gan

    gan, batch = Gan({keras}, "mixed_float16"), 10240
    before = gan.generator.get_weights()[0]
    while True:
        try:
            noise, real = tf.random.normal([batch, NOISE]), tf.random.uniform([batch, FEATURES])
            losses, _ = gan.step(noise, real)
            break
        except tf.errors.ResourceExhaustedError:
            batch //= 2
    assert np.isfinite(losses).all() and (gan.generator.get_weights()[0] != before).any()
    print(batch)
"""


def test_halving_the_batch_on_an_18_gib_card_ends_at_640():
    assert (
        simulate(BACK_OFF.format(keras=2), "--memory=18", TF_FORCE_GPU_ALLOW_GROWTH="false").stdout
        == "640\n"
    )
