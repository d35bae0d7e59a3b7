"""`python estimated_steps.py NAME BATCH [--no-xla] [--bfloat16]` trains the demo, a Keras
application, a transformer or a recurrent layer."""

import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import tf_int64  # noqa: F401


def _transformer(x: Any) -> Any:
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(8, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(512)(layers.Dense(2048, "gelu")(x)))
    return x


def _model(name: str) -> Any:
    if hasattr(keras.applications, name):
        return getattr(keras.applications, name)(weights=None)
    x = keras.Input((128, 512))
    if name == "Transformer":
        y = _transformer(x)
    else:
        y = getattr(layers, name)(1024, return_sequences=True)(x)
    return keras.Model(x, layers.Dense(10, "softmax")(layers.GlobalAveragePooling1D()(y)))


def main(name: str, batch: int, jit_compile: bool | str) -> None:
    if name == "demo":
        from tf_int64_verify.demo import gan

        inputs = tf.zeros([batch, gan.NOISE]), tf.zeros([batch, gan.FEATURES])
        gan.Gan(3, "mixed_float16").step(*inputs)
        return
    model = _model(name)
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=jit_compile
    )
    batches = np.zeros([batch, *model.input_shape[1:]], np.float32), np.zeros(batch, np.int32)
    model.fit(tf.data.Dataset.from_tensors(batches).repeat(), steps_per_epoch=2, verbose=0)


if __name__ == "__main__":
    if "--bfloat16" in sys.argv:
        keras.mixed_precision.set_global_policy("mixed_bfloat16")
    main(sys.argv[1], int(sys.argv[2]), False if "--no-xla" in sys.argv else "auto")
